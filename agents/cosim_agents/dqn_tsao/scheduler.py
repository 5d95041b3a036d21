"""The course of a decision, which the method and its baselines share."""

from typing import NamedTuple

import numpy as np

from cosim_agents.agent import Agent
from cosim_agents.dqn_tsao.bookings import Bookings
from cosim_agents.dqn_tsao.pool import LATER, OFFLOAD, TO_CLOUD, TO_EDGE, Pool, pool_of
from cosim_network.actions import CLOUD, LOCAL, Admission
from cosim_network.admission import places_in_line
from cosim_network.memory import Flags, Longs
from cosim_network.observations import Observation

Selection = Longs | slice
_ALL = slice(None)


class Decisions(NamedTuple):
    """A row per application of a pool."""

    choice: Longs
    allowed: Flags
    """The choices that it had when its turn came."""
    first_refused: Flags
    """Whether it was the first that asked in vain for a channel at its site."""
    wish: Longs
    """What it chose before it knew whether a channel was left."""


class Scheduler(Agent):
    """Applications choose, channels go by priority, and those refused choose again: to wait, or to run locally."""

    points = ("admission", "offloading")
    barred: tuple[int, ...] = ()
    """The choices that it never makes."""

    def reset(self) -> None:
        self._admitted_ids = self._targets = np.empty(0, int)
        self._bookings = Bookings(self.system)

    def choose(self, pool: Pool, rows: Selection, allowed: Flags) -> Longs:
        """An allowed choice for each of these rows of the pool. `allowed` has only those rows."""
        raise NotImplementedError

    def with_channel(self, pool: Pool) -> Flags:
        """The choices of each application, if a channel is left for it."""
        return pool.possible

    def survey(self, observation: Observation, barred: tuple[int, ...]) -> Pool:
        """The pool, for a subclass to study or amend."""
        return pool_of(observation, barred)

    def decide(self, pool: Pool) -> Decisions:
        """The choices at one tick."""
        allowed = self.with_channel(pool)
        wish = self.choose(pool, _ALL, allowed)
        if pool.free.min() >= len(wish):  # as at most ticks, nobody can be refused
            return Decisions(wish, allowed, np.zeros(len(wish), bool), wish)
        asks = (wish == TO_EDGE) | (wish == TO_CLOUD)
        place = places_in_line(pool.site, asks, pool.priority)
        full, choice = place >= pool.free, wish.copy()
        allowed = np.where(full[:, None], pool.possible, allowed)
        allowed[full, OFFLOAD] = False
        if len(refused := np.flatnonzero(asks & full)):
            choice[refused] = self.choose(pool, refused, allowed[refused])
        return Decisions(choice, allowed, asks & (place == pool.free), wish)

    def admission(self, pool: Pool, waits: Flags) -> Admission:
        """The action by which these applications wait."""
        return self._bookings.admission(pool, waits, pool.priority)

    def act(self, observation: Observation) -> Admission | Longs | int:
        tasks = observation.tasks
        if not tasks.rows:
            return Admission(False) if observation.point == "admission" else LOCAL
        if observation.point == "admission":
            pool = self.survey(observation, self.barred)
            choice = self.decide(pool).choice
            action = self.admission(pool, choice >= LATER)
            admitted = np.logical_not(action.wait)
            self._admitted_ids, self._targets = tasks.task_id[admitted], _targets(pool, choice)[admitted]
            return action
        if np.array_equal(tasks.task_id, self._admitted_ids):
            return self._targets
        # Another agent admitted these, so they cannot wait, and its priorities will settle who gets a channel.
        pool = self.survey(observation, (*self.barred, LATER))
        return _targets(pool, self.choose(pool, _ALL, self.with_channel(pool)))


def _targets(pool: Pool, choice: Longs) -> Longs:
    return np.where(choice == TO_EDGE, pool.server, np.where(choice == TO_CLOUD, CLOUD, LOCAL))[pool.of_task]
