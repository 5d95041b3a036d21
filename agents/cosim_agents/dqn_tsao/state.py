"""What the network sees of an application: itself, its rivals now, and its site's slots up to a forecast one.

Energies are in units of the mean application's energy on its device, and counts in units of channels, so that
one network serves any number of sites, channels and devices.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from cosim_agents.dqn_tsao.pool import OFFLOAD, ON_DEVICE, TO_EDGE, Pool
from cosim_agents.learning.journal import Journal
from cosim_network.admission import places_in_line
from cosim_network.memory import Floats, Longs
from cosim_network.observations import Observation

OWN_FEATURES = 15
SLOTS, SLOT_FEATURES = 4, 3
FEATURES = OWN_FEATURES + SLOTS * SLOT_FEATURES
LONGEST_PERIOD = 4

Demand = NDArray[np.complex128]
"""One slot's new applications that would save energy by offloading, as the `_keys` of each."""


def _keys(site: Longs, priority: Floats, saving_j: Floats, own: float) -> Demand:
    """Three rows in which applications sort by site and then by `own`, by priority, and by falling saving.

    Complex numbers sort by their real part first, so one search ranks an application within its site.
    """
    keys = np.empty((SLOT_FEATURES, len(site)), complex)
    keys.real, keys.imag[0], keys.imag[1], keys.imag[2] = site, own, priority, -saving_j
    return keys


class History:
    """The latest slots' demand, and a forecast of the next slot's: a repeat of one of them.

    A slot's demand is what has arrived since the step before, up to the step's first decision.
    """

    def __init__(self, sites: int) -> None:
        self._sites, self._nobody = sites + 1, np.empty((SLOT_FEATURES, 0), complex)
        self._slots = deque([self._nobody] * LONGEST_PERIOD, LONGEST_PERIOD)  # the latest first
        self._step, self._arrived = -1, Journal()
        self._squared_error, self._trials = np.zeros((2, LONGEST_PERIOD))
        # Each feature of each slot has a range of site numbers to itself.
        self._offsets = self._sites * np.arange(SLOTS * SLOT_FEATURES).reshape(SLOTS, SLOT_FEATURES, 1)

    def add(self, step: int, site: Longs, priority: Floats, saving_j: Floats) -> None:
        """Note the demand that is new at a tick of this step."""
        new = _keys(site, priority, saving_j, own=0)
        if step == self._step:
            self._arrived.note(keys=new.T)
            return
        earlier = self._arrived.take()["keys"].T if self._arrived else self._nobody
        for passed in range(self._step + 1, step + 1):
            self._close(np.hstack([earlier, new]) if passed == step else earlier)
            earlier = self._nobody
        window = self._slots[2], self._slots[1], self._slots[0], self.forecast()
        self._window = np.sort(np.hstack([slot + at for slot, at in zip(window, self._offsets, strict=True)]), None)
        self._site_starts = self._window.real.searchsorted(self._offsets + np.arange(self._sites))

    def forecast(self) -> Demand:
        """The slot one period before the next, for the period that would have predicted best so far."""
        error = np.where(self._trials > 0, self._squared_error / np.maximum(self._trials, 1), np.inf)
        return self._slots[int(error.argmin())]

    def ranks(self, site: Longs, priority: Floats, saving_j: Floats) -> Longs:
        """In the last three slots and the forecast: the site's demand, and how much of it goes first by each order."""
        found = self._window.searchsorted(_keys(site, priority, saving_j, own=1) + self._offsets)
        return (found - self._site_starts[:, :, site]).reshape(-1, len(site))

    def _close(self, slot: Demand) -> None:
        self._step += 1
        now, *past = (np.bincount(each[0].real.astype(int), minlength=self._sites) for each in (slot, *self._slots))
        known = np.arange(LONGEST_PERIOD) < self._step
        self._squared_error += known * np.square(past - now).sum(axis=1)
        self._trials += known
        self._slots.appendleft(slot)


class Observer:
    """Turns one run's pools into rows of features."""

    def __init__(self, sites: int, forecast: bool) -> None:
        self._history = History(sites) if forecast else None
        self._seen_until_s, self._apps, self._local_j = -np.inf, 0, 0.0

    @property
    def unit_j(self) -> float:
        """The mean energy on the device of the applications so far."""
        return self._local_j / self._apps if self._local_j else 1.0

    def features(self, observation: Observation, pool: Pool) -> NDArray[np.float32]:
        """A row per application."""
        apps, site, best_j, step_s = pool.apps, pool.site, pool.best_saving_j, observation.system.step_s
        new, self._seen_until_s = apps.created_s > self._seen_until_s, observation.time_s
        local_j, keen = pool.energy_j[:, ON_DEVICE], best_j > 0
        self._apps, self._local_j = self._apps + int(np.count_nonzero(new)), self._local_j + float(local_j @ new)

        limited, channels = pool.free < np.inf, observation.system.radio.channels or 1
        rivals, free = np.bincount(site, keen)[site], pool.free + 0.5
        features = np.zeros((FEATURES, apps.rows))
        features[0:2] = pool.saving_j[:, OFFLOAD].T
        features[2] = local_j
        features[3] = pool.cost_j[:, ON_DEVICE] - local_j
        features[4] = np.bincount(site, best_j)[site] / np.maximum(rivals, 1)
        features[:5] /= self.unit_j
        features[5] = (pool.left_s - pool.delay_s[:, ON_DEVICE]) / (4 * step_s)
        features[6:8] = pool.delay_s[:, OFFLOAD].T / np.maximum(pool.left_s, 1e-9)
        features[8] = pool.upload_s[:, TO_EDGE] / step_s
        features[9] = np.minimum(observation.access.time_in_cell_s[apps.device_row] / (10 * step_s), 1)
        features[10] = pool.priority / 10
        if (rivals > keen).any():  # at most ticks, each application is alone at its site
            features[11] = places_in_line(site, keen, pool.priority) / free
            features[12] = places_in_line(site, keen, -best_j) / free
        features[13] = rivals / free
        features[14] = np.maximum(1 - pool.free / channels, 0)
        if self._history:
            fresh = new & keen
            self._history.add(observation.step, site[fresh], pool.priority[fresh], best_j[fresh])
            features[OWN_FEATURES:] = self._history.ranks(site, pool.priority, best_j) * (limited / channels)
        return np.minimum(np.maximum(features.T, -1), 4, dtype=np.float32)
