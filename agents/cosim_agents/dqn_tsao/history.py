"""The demand of a run's latest slots, and a forecast of the next."""

from collections import deque

import numpy as np

from cosim_agents.dqn_tsao.pool import ON_DEVICE, Pool
from cosim_network.memory import FloatGrid

LONGEST_PERIOD = 4

Demand = FloatGrid
"""One slot's new applications that would save energy by offloading, as three rows: site, priority and saving."""
NOBODY: Demand = np.empty((3, 0))


class History:
    """A slot's demand is what has arrived since the slot before, up to its own first decision."""

    def __init__(self, sites: int) -> None:
        self.slot = -1
        self.slots = deque([NOBODY] * LONGEST_PERIOD, LONGEST_PERIOD)
        """The latest first."""
        self._sites, self._arrived = sites + 1, [NOBODY]
        self._squared_error, self._trials = np.zeros((2, LONGEST_PERIOD))
        self._seen_until_s, self._apps, self._local_j = -np.inf, 0, 0.0

    @property
    def unit_j(self) -> float:
        """The mean energy on the device of the applications so far."""
        return self._local_j / self._apps if self._local_j else 1.0

    def observe(self, pool: Pool) -> None:
        """Note those of a tick's applications that are new."""
        new, self._seen_until_s = pool.apps.created_s > self._seen_until_s, pool.time_s
        self._apps += int(np.count_nonzero(new))
        self._local_j += float(pool.energy_j[:, ON_DEVICE] @ new)
        demand = np.array([pool.site, pool.priority, pool.best_saving_j])
        self.add(pool.slot.number, demand[:, new & (pool.best_saving_j > 0)])

    def add(self, slot: int, new: Demand) -> None:
        """Note the demand that is new at a tick of this slot."""
        while self.slot + 1 < slot:  # slots without a decision
            self._close()
        self._arrived.append(new)
        if self.slot < slot:
            self._close()

    def forecast(self) -> Demand:
        """The slot one period before the next, for the period that would have predicted best so far."""
        error = np.where(self._trials > 0, self._squared_error / np.maximum(self._trials, 1), np.inf)
        return self.slots[int(error.argmin())]

    def _close(self) -> None:
        demand, self._arrived, self.slot = np.hstack(self._arrived), [NOBODY], self.slot + 1
        now, *past = (np.bincount(each[0].astype(int), minlength=self._sites) for each in (demand, *self.slots))
        known = np.arange(LONGEST_PERIOD) < self.slot
        self._squared_error += known * np.square(past - now).sum(axis=1)
        self._trials += known
        self.slots.appendleft(demand)
