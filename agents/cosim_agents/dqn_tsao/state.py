"""The paper's state: a task's priority, cycles and size (Algorithm 1), and the next slot's environment (Eq. 12).

Eq. 12 has the priorities and the savings of the next slot's tasks, and the state of its channels. They are laid out
along the channels, in the order in which those tasks would get them, and averaged over `PARTS` stretches, so that one
network serves any number of channels. Nobody knows the next slot's tasks, so they are those of the forecast.
"""

import numpy as np

from cosim_agents.dqn_tsao.history import NOBODY, Demand, History
from cosim_agents.dqn_tsao.network import SERIES, Shape
from cosim_agents.dqn_tsao.pool import Pool
from cosim_agents.learning.state import Singles
from cosim_network.admission import places_in_line
from cosim_network.memory import FloatGrid, Floats, Longs
from cosim_network.observations import Observation, System

PARTS = 6
_PRIORITY, _GIGACYCLES, _MEGABYTES, _FREE_NOW, _NEXT_SLOT = range(5)


class PaperState:
    """The network's inputs in one run. Without `forecast`, the next slot looks empty."""

    shape = Shape(own=_NEXT_SLOT, positions=PARTS)

    def __init__(self, system: System, history: History, forecast: bool) -> None:
        self._history, self._forecast, self._slot = history, forecast, -1
        self._sites, self._channels = len(system.site_xy_m), system.radio.channels or 1
        self._parts_after = np.arange(PARTS)[::-1]

    def features(self, observation: Observation, pool: Pool) -> Singles:
        """A row per application, as things stand before any of them has acted."""
        if pool.slot.number != self._slot:
            self._slot, self._booked = pool.slot.number, np.zeros(self._sites + 1)
            self._next_slot = self._along_channels(self._history.forecast() if self._forecast else NOBODY)
        features = np.empty((pool.apps.rows, self.shape.inputs), np.float32)
        features[:, _PRIORITY] = pool.priority
        features[:, _GIGACYCLES] = pool.apps.cycles / 1e9
        features[:, _MEGABYTES] = pool.apps.size_bits / 8e6
        features[:, _NEXT_SLOT:] = self._next_slot[pool.site]
        self.show_channels(features, slice(None), pool.site, pool.free)
        return features

    def show_channels(self, features: Singles, rows: Longs | slice, site: Longs, free: Floats) -> None:
        """Bring these rows up to date. Second applications book the next slot's channels from the last one on."""
        features[rows, _FREE_NOW] = np.minimum(free / self._channels, 1)
        parts = self._booked[site, None] * (PARTS / self._channels) - self._parts_after
        features[rows, _NEXT_SLOT + SERIES - 1 :: SERIES] = np.minimum(np.maximum(parts, 0), 1)

    def book(self, site: Longs) -> None:
        """Note that one more task will apply again at each of these sites, which differ."""
        self._booked[site] += site < self._sites

    def _along_channels(self, demand: Demand) -> FloatGrid:
        site, priority = demand[0].astype(int), demand[1]
        place = places_in_line(site, np.ones(len(site), bool), priority)
        served = (place < self._channels) & (site < self._sites)
        grid = np.zeros((self._sites + 1, PARTS, SERIES))
        np.add.at(grid[:, :, :2], (site[served], place[served] * PARTS // self._channels), demand[1:, served].T)
        return grid.reshape(len(grid), -1) / max(self._channels / PARTS, 1)
