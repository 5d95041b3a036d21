"""The course of a slot, which the method and its baselines share."""

from typing import Any, NamedTuple

import numpy as np

from cosim_agents.agent import Agent
from cosim_agents.dqn_tsao.costs import LATER, OFFLOAD, TO_CLOUD, TO_EDGE, Pool, pool_of
from cosim_network.actions import CLOUD, LOCAL, Admission
from cosim_network.admission import places_in_line
from cosim_network.observations import Flags, Floats, Observation


class Decisions(NamedTuple):
    """A row per application of a pool."""

    choice: Any
    allowed: Flags
    """The choices that it had when its turn came."""
    displaced_j: Floats
    """If it took a channel: the saving of the first application that was refused at its site."""


class Scheduler(Agent):
    """Applications choose, channels go by priority, and those refused choose again: to wait, or to run locally."""

    points = ("admission", "offloading")

    def reset(self) -> None:
        self._admitted: tuple[Any, Any] = np.empty(0), np.empty(0)

    def choose(self, pool: Pool, rows: Any, allowed: Flags) -> Any:
        """An allowed choice for each of these rows of the pool. `allowed` has only those rows."""
        raise NotImplementedError

    def allowed(self, pool: Pool, has_channel: Flags) -> Flags:
        """The choices of each application, given whether a channel is left for it."""
        allowed = pool.possible.copy()
        allowed[:, OFFLOAD] &= has_channel[:, None]
        return allowed

    def survey(self, observation: Observation) -> Pool:
        """The pool, for a subclass to study or amend."""
        return pool_of(observation)

    def decide(self, pool: Pool) -> Decisions:
        """One slot's choices."""
        everyone = np.arange(pool.apps.rows)
        choice = self.choose(pool, everyone, self.allowed(pool, np.ones(len(everyone), bool)))
        asks = (choice == TO_EDGE) | (choice == TO_CLOUD)
        place = places_in_line(pool.site, asks, pool.priority)
        has_channel = place < pool.free
        allowed = self.allowed(pool, has_channel)

        first_refused = np.flatnonzero(asks & (place == pool.free))
        lost_j = np.zeros(len(self.system.site_xy_m) + 1)
        lost_j[pool.site[first_refused]] = pool.saving_j[first_refused, choice[first_refused]]
        if len(refused := np.flatnonzero(asks & ~has_channel)):
            choice[refused] = self.choose(pool, refused, allowed[refused])
        return Decisions(choice, allowed, lost_j[pool.site] * (asks & has_channel))

    def act(self, observation: Observation) -> Any:
        tasks = observation.tasks
        if not tasks.rows:
            return Admission(False) if observation.point == "admission" else LOCAL
        if observation.point == "admission":
            pool = self.survey(observation)
            choice = self.decide(pool).choice
            wait = (choice == LATER)[pool.of_task]
            self._admitted = tasks.task_id[~wait], _targets(pool, choice)[~wait]
            return Admission(wait, pool.priority[pool.of_task])
        if np.array_equal(tasks.task_id, self._admitted[0]):
            return self._admitted[1]
        # Another agent admitted these, so they cannot wait, and its priorities will settle who gets a channel.
        pool = self.survey(observation)
        pool.possible[:, LATER] = False
        everyone = np.arange(pool.apps.rows)
        return _targets(pool, self.choose(pool, everyone, self.allowed(pool, np.ones(len(everyone), bool))))


def _targets(pool: Pool, choice: Any) -> Any:
    return np.choose(choice, [LOCAL, pool.estimate.server, CLOUD, LOCAL])[pool.of_task]
