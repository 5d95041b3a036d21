"""The paper's three baselines, three stronger rules, and chance."""

import numpy as np

from cosim_agents.dqn_tsao.pool import LATER, ON_DEVICE, TO_CLOUD, TO_EDGE, Pool
from cosim_agents.dqn_tsao.scheduler import Decisions, Scheduler, Selection
from cosim_network.memory import Flags, Longs
from cosim_network.observations import Observation


class OneSlot(Scheduler):
    """DQN-TSAO's baseline edge-cloud: the least energy among device, edge and cloud, with no waiting."""

    def choose(self, pool: Pool, rows: Selection, allowed: Flags) -> Longs:
        return np.where(allowed[:, :LATER], pool.cost_j[rows], np.inf).argmin(axis=1)


class CloudOnly(OneSlot):
    """DQN-TSAO's baseline: as one-slot, without the edge servers."""

    barred = (TO_EDGE,)


class EdgeOnly(OneSlot):
    """DQN-TSAO's baseline: as one-slot, without the cloud."""

    barred = (TO_CLOUD,)


class Defer(OneSlot):
    """Our rule: as one-slot, but a task that gets no channel applies again while its deadline allows."""

    def worth_waiting_j(self) -> float:
        """The saving above which a refused task waits."""
        return 0.0

    def choose(self, pool: Pool, rows: Selection, allowed: Flags) -> Longs:
        choice = super().choose(pool, rows, allowed)
        refused = (choice == ON_DEVICE) & (pool.best_saving_j[rows] > self.worth_waiting_j())
        return np.where(refused & allowed[:, LATER], LATER, choice)


class DeferAboveMean(Defer):
    """Our rule: as defer, but a refused task waits only if it saves more than the pool's mean.

    The pool is all that have applied in this slot so far.
    """

    def reset(self) -> None:
        super().reset()
        self._slot, self._apps, self._saving_j = -1, 0, 0.0

    def decide(self, pool: Pool) -> Decisions:
        if pool.slot.number != self._slot:
            self._slot, self._apps, self._saving_j = pool.slot.number, 0, 0.0
        self._apps += pool.apps.rows
        self._saving_j += pool.best_saving_j.sum()
        return super().decide(pool)

    def worth_waiting_j(self) -> float:
        return self._saving_j / max(self._apps, 1)


class LargestSaving(Defer):
    """Our rule: as defer, but channels go to the tasks that save the most energy, whatever their importance."""

    def survey(self, observation: Observation, barred: tuple[int, ...]) -> Pool:
        pool = super().survey(observation, barred)
        return pool._replace(priority=-pool.best_saving_j)


class RandomAdmission(Scheduler):
    """Our rule: pick evenly among device, edge, cloud and waiting, as far as channels and the deadline allow."""

    def choose(self, pool: Pool, rows: Selection, allowed: Flags) -> Longs:
        return np.where(allowed, self.rng.random(allowed.shape), -1).argmax(axis=1)
