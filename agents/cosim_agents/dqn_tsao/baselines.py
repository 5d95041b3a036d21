"""The paper's three baselines, two stronger rules, and chance."""

from typing import Any

import numpy as np

from cosim_agents.dqn_tsao.costs import LATER, ON_DEVICE, TO_CLOUD, TO_EDGE, Pool
from cosim_agents.dqn_tsao.scheduler import Scheduler
from cosim_network.observations import Flags, Observation


class OneSlot(Scheduler):
    """Least energy among device, edge and cloud; a task that gets no channel runs on its device."""

    def choose(self, pool: Pool, rows: Any, allowed: Flags) -> Any:
        return np.where(allowed[:, :LATER], pool.cost_j[rows], np.inf).argmin(axis=1)


class CloudOnly(OneSlot):
    """As one-slot, without the edge servers."""

    def survey(self, observation: Observation) -> Pool:
        pool = super().survey(observation)
        pool.possible[:, TO_EDGE] = False
        return pool


class EdgeOnly(OneSlot):
    """As one-slot, without the cloud."""

    def survey(self, observation: Observation) -> Pool:
        pool = super().survey(observation)
        pool.possible[:, TO_CLOUD] = False
        return pool


class Defer(OneSlot):
    """As one-slot, but a task that gets no channel applies again for as long as its deadline allows."""

    def choose(self, pool: Pool, rows: Any, allowed: Flags) -> Any:
        choice = super().choose(pool, rows, allowed)
        refused = (choice == ON_DEVICE) & (pool.saving_j[rows].max(axis=1) > 0)
        return np.where(refused & allowed[:, LATER], LATER, choice)


class LargestSaving(Defer):
    """As defer, but channels go to the tasks that save the most energy, whatever their importance."""

    def survey(self, observation: Observation) -> Pool:
        pool = super().survey(observation)
        return pool._replace(priority=-pool.saving_j.max(axis=1))


class RandomAdmission(Scheduler):
    """Pick evenly among device, edge, cloud and waiting, as far as channels and the deadline allow."""

    def choose(self, pool: Pool, rows: Any, allowed: Flags) -> Any:
        return np.where(allowed, self.rng.random(allowed.shape), -1).argmax(axis=1)
