"""Our state, for the switch `estimates`: an application's costs, its rivals now, and its site's latest slots.

Energies are in units of the mean application's energy on its device, and counts in units of channels, so that
one network serves any number of sites, channels and devices.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_agents.dqn_tsao.history import History
from cosim_agents.dqn_tsao.network import SERIES, Shape
from cosim_agents.dqn_tsao.pool import OFFLOAD, ON_DEVICE, TO_EDGE, Pool
from cosim_agents.learning.state import Singles
from cosim_network.admission import places_in_line
from cosim_network.memory import Floats, Longs
from cosim_network.observations import Observation, System


def _keys(site: ArrayLike, priority: Floats, saving_j: Floats, own: float) -> NDArray[np.complex128]:
    """Three rows in which applications sort by site and then by `own`, by priority, and by falling saving.

    Complex numbers sort by their real part first, so one search ranks an application within its site.
    """
    keys = np.empty((SERIES, len(priority)), complex)
    keys.real, keys.imag[0], keys.imag[1], keys.imag[2] = site, own, priority, -saving_j
    return keys


class CostState:
    """The network's inputs in one run. Without `forecast`, it sees no slot but the present."""

    shape = Shape(own=15, positions=4)

    def __init__(self, system: System, history: History, forecast: bool) -> None:
        self._history, self._forecast, self._slot = history, forecast, -1
        self._sites, self._channels = len(system.site_xy_m) + 1, system.radio.channels or 1
        # Each series of each slot has a range of site numbers to itself.
        self._offsets = self._sites * np.arange(self.shape.positions * SERIES).reshape(-1, SERIES, 1)

    def ranks(self, site: Longs, priority: Floats, saving_j: Floats) -> Longs:
        """In the last three slots and the forecast: the site's demand, and how much of it goes first by each order."""
        history = self._history
        if history.slot != self._slot:
            slots = history.slots[2], history.slots[1], history.slots[0], history.forecast()
            keys = [_keys(each[0], each[1], each[2], own=0) + at for each, at in zip(slots, self._offsets, strict=True)]
            self._slot, self._window = history.slot, np.sort(np.hstack(keys), None)
            self._site_starts = self._window.real.searchsorted(self._offsets + np.arange(self._sites))
        found = self._window.searchsorted(_keys(site, priority, saving_j, own=1) + self._offsets)
        return (found - self._site_starts[:, :, site]).reshape(-1, len(site))

    def features(self, observation: Observation, pool: Pool) -> Singles:
        """A row per application."""
        apps, site, best_j, slot_s = pool.apps, pool.site, pool.best_saving_j, pool.slot.length_s
        local_j, keen = pool.energy_j[:, ON_DEVICE], best_j > 0
        rivals, free = np.bincount(site, keen)[site], pool.free + 0.5
        features = np.zeros((self.shape.inputs, apps.rows))
        features[0:2] = pool.saving_j[:, OFFLOAD].T
        features[2] = local_j
        features[3] = pool.cost_j[:, ON_DEVICE] - local_j
        features[4] = np.bincount(site, best_j)[site] / np.maximum(rivals, 1)
        features[:5] /= self._history.unit_j
        features[5] = (pool.left_s - pool.delay_s[:, ON_DEVICE]) / (4 * slot_s)
        features[6:8] = pool.delay_s[:, OFFLOAD].T / np.maximum(pool.left_s, 1e-9)
        features[8] = pool.upload_s[:, TO_EDGE] / slot_s
        features[9] = np.minimum(observation.access.time_in_cell_s[apps.device_row] / (10 * slot_s), 1)
        features[10] = pool.priority / 10
        if (rivals > keen).any():  # at most ticks, each application is alone at its site
            features[11] = places_in_line(site, keen, pool.priority) / free
            features[12] = places_in_line(site, keen, -best_j) / free
        features[13] = rivals / free
        features[14] = np.maximum(1 - pool.free / self._channels, 0)
        if self._forecast:
            limited = pool.free < np.inf
            features[self.shape.own :] = self.ranks(site, pool.priority, best_j) * (limited / self._channels)
        return np.minimum(np.maximum(features.T, -1), 4, dtype=np.float32)
