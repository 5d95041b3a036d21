"""Uplink interference between cells that share a channel, averaged over a window of time."""

import math

import numpy as np

from cosim_network.compiling import inner, rare
from cosim_network.memory import NONE, FloatGrid, IntGrid, Ints
from cosim_network.radio.propagation import mean_loss
from cosim_network.radio.state import Radio, Terminal
from cosim_network.randomness import fold, uniform

NEAR_CELLS = 6
"""Every device's own path is followed to this many of the co-channel sites nearest to its cell."""
FAR_CELLS = 34
"""Towards this many more, one of the cell's devices stands for them all."""
COLOURING_NEIGHBOURS = 16
COLOURING_PASSES = 3
NEPERS_PER_DB = math.log(10) / 10


def other_columns(nearest: IntGrid) -> IntGrid:
    """In rows of each point's nearest points, all columns but its own, which a point on the same spot may precede."""
    return np.argsort(nearest == np.arange(len(nearest))[:, None], axis=1, kind="stable")[:, :-1]


def neighbours(site_xy_m: FloatGrid, sites: Ints, count: int) -> tuple[IntGrid, FloatGrid]:
    """For each of `sites`, the nearest `count` others of them (or NONE), and their distances."""
    from scipy.spatial import KDTree

    ground_m, found = KDTree(site_xy_m[sites]).query(site_xy_m[sites], range(1, count + 2))
    others = other_columns(found)
    return np.append(sites, NONE)[np.take_along_axis(found, others, 1)], np.take_along_axis(ground_m, others, 1)


def colour(site_xy_m: FloatGrid, sites: Ints, channels: int) -> Ints:
    """A channel for each of `sites`: in turn, each takes the one on which its neighbours are farthest."""
    near, ground_m = neighbours(site_xy_m, sites, COLOURING_NEIGHBOURS)
    weights = np.maximum(ground_m, 1.0) ** -4
    channel = np.full(len(site_xy_m), channels, np.int32)
    for _ in range(COLOURING_PASSES):
        for site, others, weight in zip(sites, near, weights, strict=True):
            channel[site] = np.bincount(channel[others], weight, channels)[:channels].argmin()
    return channel[sites]


def victims(site_xy_m: FloatGrid, tiers: list[Ints], channels: int) -> IntGrid:
    """For each site, the nearest others of its tier on its channel, and then NONE."""
    found = np.full((len(site_xy_m), NEAR_CELLS + FAR_CELLS), NONE, np.int32)
    for tier in tiers:
        if len(tier) > channels:
            channel = colour(site_xy_m, tier, channels)
            for sites in (tier[channel == each] for each in np.unique(channel)):
                found[sites] = neighbours(site_xy_m, sites, found.shape[1])[0]
    return found


@inner
def window_weight(radio: Radio, elapsed_s: float) -> float:
    """The weight in a mean of the interval that has just ended.

    At first the mean is over the time so far, so that a run does not begin quieter than it goes on.
    """
    window_s = radio.interference_window_s
    return math.expm1(-elapsed_s / window_s) / math.expm1((radio.start_s - radio.now_s) / window_s)


@inner
def _gain_to(radio: Radio, terminal: Terminal, index: int) -> float:
    """The share of a device's power that the path from its tile to a site lets through."""
    site, x_m, y_m = radio.sites[index], terminal.tile_x * radio.tile_m, terminal.tile_y * radio.tile_m
    square_m2 = (site.x_m - x_m) ** 2 + (site.y_m - y_m) ** 2
    return math.exp(-NEPERS_PER_DB * mean_loss(radio, index, terminal.tile_x, terminal.tile_y, square_m2)[1])


@rare
def disturbance(radio: Radio, device: int, rank: int) -> tuple[int, float]:
    """One of the nearest other sites on a device's channel, or NONE, and how loud it hears the device send.

    That is a multiple of the noise and interference that the site has now.
    """
    terminal = radio.terminals[device]
    index = radio.victims[terminal.site, rank] if len(radio.victims) and terminal.site != NONE else NONE
    if index == NONE or not radio.site_on[index]:
        return NONE, 0.0
    return index, _gain_to(radio, terminal, index) * math.exp(NEPERS_PER_DB * radio.sites[index].lossless_sinr_db)


@rare
def _disturb(radio: Radio, device: int, first: int, stop: int, energy_j: float) -> None:
    """Let the victims of a device's cell from rank `first` to `stop` hear this energy from where the device was."""
    terminal = radio.terminals[device]
    for rank in range(first, stop):
        index = radio.victims[terminal.radiated_to, rank]
        if index == NONE:
            return
        if radio.site_on[index]:
            radio.sites[index].heard_j += energy_j * _gain_to(radio, terminal, index)


@rare
def hear(radio: Radio, elapsed_s: float) -> None:
    """Take what the devices have radiated since the last update into each site's mean interference."""
    key = fold(radio.interference_key, radio.updates)
    for device in radio.present:
        terminal = radio.terminals[device]
        if terminal.radiated_j > 0:
            _disturb(radio, device, 0, NEAR_CELLS, terminal.radiated_j)
            # A race of exponential clocks picks a device in proportion to its energy, in any order of
            # devices. That makes the far cells' sum right on average.
            cell, clock = radio.sites[terminal.radiated_to], -math.log(uniform(key, terminal.key)) / terminal.radiated_j
            if cell.radiated_j == 0 or clock < cell.soonest:
                cell.stand_in, cell.soonest = device, clock
            cell.radiated_j += terminal.radiated_j
            terminal.radiated_j = 0.0
    for cell in radio.sites:
        if cell.radiated_j > 0:
            _disturb(radio, cell.stand_in, NEAR_CELLS, NEAR_CELLS + FAR_CELLS, cell.radiated_j)
    weight = window_weight(radio, elapsed_s)
    for site in radio.sites:
        site.interference_w += weight * (radio.antenna_gain * site.heard_j / elapsed_s - site.interference_w)
        noise_w = radio.noise_w_per_hz * site.bandwidth_hz
        site.lossless_sinr_db = site.lossless_snr_db - 10 * math.log10(1 + site.interference_w / noise_w)
        site.heard_j = site.radiated_j = 0.0
