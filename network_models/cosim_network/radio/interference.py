"""Uplink interference between cells that share a channel."""

import math

import numpy as np
from numba import njit

from cosim_network.radio.association import NEPERS_PER_DB
from cosim_network.radio.nearest import SiteGrid
from cosim_network.radio.propagation import Propagation
from cosim_network.randomness import Key, fold, uniform

NEAR_CELLS = 6
"""Every device's own path is followed to this many of the co-channel sites nearest to its cell."""
FAR_CELLS = 34
"""Towards this many more, one of the cell's devices stands for them all."""
COLOURING_NEIGHBOURS = 16
COLOURING_PASSES = 3


def neighbours(
    site_xy_m: np.ndarray, sites: np.ndarray, site_on: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `sites`, the nearest `count` others of them that are on (or -1), and their distances."""
    found, ground_m = np.empty((len(sites), count + 1), np.int32), np.empty((len(sites), count + 1))
    x_m, y_m = site_xy_m[sites].T.copy()
    SiteGrid(site_xy_m, sites).nearest(site_on, x_m, y_m, found, ground_m, 0, count + 1)
    others = np.argsort(found == sites[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(found, others, 1), np.take_along_axis(ground_m, others, 1)


def colour(site_xy_m: np.ndarray, sites: np.ndarray, channels: int) -> np.ndarray:
    """A channel for each of `sites`: in turn, each takes the one on which its neighbours are farthest."""
    near, ground_m = neighbours(site_xy_m, sites, np.ones(len(site_xy_m), bool), COLOURING_NEIGHBOURS)
    weights = np.maximum(ground_m, 1.0) ** -4
    channel = np.full(len(site_xy_m), channels)
    for _ in range(COLOURING_PASSES):
        for site, others, weight in zip(sites, near, weights, strict=True):
            channel[site] = np.bincount(channel[others], weight, channels)[:channels].argmin()
    return channel[sites]


class Interference:
    """The power that sites of one kind receive from the devices of each other's cells."""

    def __init__(
        self, site_xy_m: np.ndarray, sites: np.ndarray, channels: int, paths: Propagation, shadowing: bool
    ) -> None:
        self.channel = colour(site_xy_m, sites, min(channels, len(sites)))
        self._site_xy_m = site_xy_m
        self._sites = sites
        self._paths = paths
        # Shadowing is not followed on paths that are not links. Its mean, in watts, is above 1.
        self._mean_shadowing = np.exp(shadowing * (NEPERS_PER_DB * np.array(paths.model.sigma_db)) ** 2 / 2)
        self._victims = np.full((len(site_xy_m), NEAR_CELLS + FAR_CELLS), -1, np.int32)
        self._victims_for = b""

    def received_w(
        self,
        sight_key: Key,
        step_key: Key,
        key: np.ndarray,
        x_m: np.ndarray,
        y_m: np.ndarray,
        radiated_w: np.ndarray,
        site_on: np.ndarray,
        serving_site: np.ndarray,
        link_site: np.ndarray,
        link_gain: np.ndarray,
    ) -> np.ndarray:
        """The interference at every site, before antenna gain; 0 at sites of the other kind."""
        if site_on.tobytes() != self._victims_for:
            self._victims_for = site_on.tobytes()
            for channel in range(self.channel.max() + 1):
                sites = self._sites[self.channel == channel]
                self._victims[sites], _ = neighbours(self._site_xy_m, sites, site_on, self._victims.shape[1])
        received_w, device, site, power_w = _spread(
            self._victims, step_key, key, radiated_w, serving_site, link_site, link_gain
        )
        if len(site):
            site_x_m, site_y_m = self._site_xy_m.T
            square_m2 = (x_m.take(device) - site_x_m.take(site)) ** 2
            square_m2 += (y_m.take(device) - site_y_m.take(site)) ** 2
            distance_m = np.sqrt(np.maximum(square_m2 + self._paths.rise_m**2, 1.0))
            loss_db, clear = self._paths.loss_db(sight_key, x_m, y_m, device, site, np.sqrt(square_m2), distance_m)
            power_w *= np.exp(-NEPERS_PER_DB * loss_db) * np.where(clear, *self._mean_shadowing)
            received_w += np.bincount(site, power_w, len(received_w))
        return received_w


@njit(cache=True)
def _spread(
    victims: np.ndarray,
    step_key: Key,
    key: np.ndarray,
    radiated_w: np.ndarray,
    serving_site: np.ndarray,
    link_site: np.ndarray,
    link_gain: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The power received over known links, and the device, site and power of the paths left to follow."""
    sites, devices = len(victims), len(key)
    received_w, cell_w = np.zeros(sites), np.zeros(sites)
    stand_in, soonest = np.empty(sites, np.int32), np.empty(sites)
    for row in range(devices):
        cell = serving_site[row]
        if cell >= 0 and radiated_w[row] > 0 and victims[cell, 0] >= 0:
            # A race of exponential clocks picks a device in proportion to its power, in any order of
            # rows. That makes the far cells' sum right on average.
            clock = -math.log(uniform(fold(step_key, key[row]), 0)) / radiated_w[row]
            if cell_w[cell] == 0 or clock < soonest[cell]:
                stand_in[cell], soonest[cell] = row, clock
            cell_w[cell] += radiated_w[row]

    most = devices * NEAR_CELLS + sites * FAR_CELLS
    device, site, power_w = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most)
    count = 0
    for row in range(devices):
        cell = serving_site[row]
        if cell < 0 or cell_w[cell] == 0 or not radiated_w[row] > 0:
            continue
        for rank in range(victims.shape[1] if stand_in[cell] == row else NEAR_CELLS):
            victim = victims[cell, rank]
            if victim < 0:
                break
            sent_w = radiated_w[row] if rank < NEAR_CELLS else cell_w[cell]
            gain = 0.0
            for link in range(link_site.shape[1]):
                if link_site[row, link] == victim:
                    gain = link_gain[row, link]
            received_w[victim] += sent_w * gain
            if gain == 0:
                device[count], site[count], power_w[count] = row, victim, sent_w
                count += 1
    return received_w, device[:count], site[:count], power_w[:count]
