"""What the network sees of an application: itself, its rivals now, and its site's slots up to a forecast one.

Energies are in units of the mean application's energy on its device, and counts in units of channels, so that
one network serves any number of sites, channels and devices.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from cosim_agents.dqn_tsao.costs import OFFLOAD, ON_DEVICE, TO_EDGE, Pool
from cosim_network.admission import places_in_line
from cosim_network.observations import Floats, Observation

OWN_FEATURES = 15
SLOTS, SLOT_FEATURES = 4, 3
FEATURES = OWN_FEATURES + SLOTS * SLOT_FEATURES
LONGEST_PERIOD = 4


class Demand(NamedTuple):
    """The new applications of one slot that would save energy by offloading."""

    count: Any
    """For each site."""
    by_priority: Any
    """Sorted numbers site + i * priority: complex numbers sort by their real part first."""
    by_saving: Any


class History:
    """The latest slots' demand, and a forecast of the next slot's: a repeat of one of them."""

    def __init__(self, sites: int) -> None:
        self._nobody = Demand(np.zeros(sites + 1, int), np.empty(0, complex), np.empty(0, complex))
        self._slots = deque([self._nobody] * LONGEST_PERIOD, LONGEST_PERIOD)  # the latest first
        self._step = -1
        self._squared_error, self._trials = np.zeros((2, LONGEST_PERIOD))

    def add(self, step: int, site: Any, priority: Floats, saving_j: Floats) -> None:
        """Note a slot's demand. Slots that were passed over had none."""
        count = np.bincount(site, minlength=len(self._nobody.count))
        demand = Demand(count, np.sort(site + 1j * priority), np.sort(site - 1j * saving_j))
        while self._step < step:
            self._step += 1
            slot = demand if self._step == step else self._nobody
            known = np.arange(LONGEST_PERIOD) < self._step
            self._squared_error += known * np.square([past.count - slot.count for past in self._slots]).sum(axis=1)
            self._trials += known
            self._slots.appendleft(slot)

    def forecast(self) -> Demand:
        """The slot one period before the next, for the period that would have predicted best so far."""
        error = np.where(self._trials > 0, self._squared_error / np.maximum(self._trials, 1), np.inf)
        return self._slots[int(error.argmin())]

    def window(self) -> list[Demand]:
        """The last two slots, this one, and the forecast."""
        return [self._slots[2], self._slots[1], self._slots[0], self.forecast()]


class Observer:
    """Turns one run's pools into rows of features."""

    def __init__(self, sites: int, forecast: bool) -> None:
        self._history = History(sites) if forecast else None
        self._newest_id, self._apps, self._local_j = -1, 0, 0.0

    @property
    def unit_j(self) -> float:
        """The mean energy on the device of the applications so far."""
        return self._local_j / self._apps if self._local_j else 1.0

    def features(self, observation: Observation, pool: Pool) -> Any:
        """A row per application."""
        apps, guess, site, step_s = pool.apps, pool.estimate, pool.site, observation.system.step_s
        new, local_j = apps.task_id > self._newest_id, guess.energy_j[:, ON_DEVICE]
        self._newest_id = max(self._newest_id, int(apps.task_id.max()))
        self._apps, self._local_j = self._apps + int(new.sum()), self._local_j + float(local_j[new].sum())

        saving_j = pool.saving_j
        best_j = saving_j.max(axis=1)
        keen = best_j > 0
        limited, channels = pool.free < np.inf, observation.system.radio.channels or 1
        rivals, free = np.bincount(site, keen)[site], pool.free + 0.5
        energies_j = [
            *saving_j[:, OFFLOAD].T,
            local_j,
            pool.cost_j[:, ON_DEVICE] - local_j,
            np.bincount(site, best_j)[site] / np.maximum(rivals, 1),
        ]
        ratios = [
            (pool.left_s - guess.delay_s[:, ON_DEVICE]) / (4 * step_s),
            *(guess.delay_s[:, OFFLOAD].T / np.maximum(pool.left_s, 1e-9)),
            guess.upload_s[:, TO_EDGE] / step_s,
            np.minimum(observation.access.time_in_cell_s[apps.device_row] / (10 * step_s), 1),
            pool.priority / 10,
            places_in_line(site, keen, pool.priority) / free,
            places_in_line(site, keen, -best_j) / free,
            rivals / free,
            np.where(limited, 1 - pool.free / channels, 0),
        ]
        features = np.zeros((FEATURES, apps.rows), np.float32)
        features[:OWN_FEATURES] = [*(each / self.unit_j for each in energies_j), *ratios]
        if self._history:
            fresh = new & keen
            self._history.add(observation.step, site[fresh], pool.priority[fresh], best_j[fresh])
            series = features[OWN_FEATURES:].reshape(SLOTS, SLOT_FEATURES, -1)
            for slot, demand in zip(series, self._history.window(), strict=True):
                earlier_sites = (demand.count.cumsum() - demand.count)[site]
                slot[0] = demand.count[site]
                slot[1] = demand.by_priority.searchsorted(site + 1j * pool.priority) - earlier_sites
                slot[2] = demand.by_saving.searchsorted(site - 1j * best_j) - earlier_sites
            series *= limited / channels
        return features.T.clip(-1, 4)
