"""The paper's three baselines, two stronger rules, and chance."""

import numpy as np

from cosim_agents.dqn_tsao.pool import LATER, ON_DEVICE, TO_CLOUD, TO_EDGE, Pool
from cosim_agents.dqn_tsao.scheduler import Scheduler, Selection
from cosim_network.memory import Flags, Longs
from cosim_network.observations import Observation


class OneSlot(Scheduler):
    """Least energy among device, edge and cloud; a task that gets no channel runs on its device."""

    def choose(self, pool: Pool, rows: Selection, allowed: Flags) -> Longs:
        return np.where(allowed[:, :LATER], pool.cost_j[rows], np.inf).argmin(axis=1)


class CloudOnly(OneSlot):
    """As one-slot, without the edge servers."""

    barred = (TO_EDGE,)


class EdgeOnly(OneSlot):
    """As one-slot, without the cloud."""

    barred = (TO_CLOUD,)


class Defer(OneSlot):
    """As one-slot, but a task that gets no channel applies again for as long as its deadline allows."""

    def choose(self, pool: Pool, rows: Selection, allowed: Flags) -> Longs:
        choice = super().choose(pool, rows, allowed)
        refused = (choice == ON_DEVICE) & (pool.best_saving_j[rows] > 0)
        return np.where(refused & allowed[:, LATER], LATER, choice)


class LargestSaving(Defer):
    """As defer, but channels go to the tasks that save the most energy, whatever their importance."""

    def survey(self, observation: Observation, barred: tuple[int, ...]) -> Pool:
        pool = super().survey(observation, barred)
        return pool._replace(priority=-pool.best_saving_j)


class RandomAdmission(Scheduler):
    """Pick evenly among device, edge, cloud and waiting, as far as channels and the deadline allow."""

    def choose(self, pool: Pool, rows: Selection, allowed: Flags) -> Longs:
        return np.where(allowed, self.rng.random(allowed.shape), -1).argmax(axis=1)
