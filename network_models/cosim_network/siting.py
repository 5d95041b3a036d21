"""The estimator for placement: what tasks could expect of servers at sites where none may stand yet."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cosim_network.compiling import entry, inner, rare
from cosim_network.kernel.backhaul import travels, wire_s
from cosim_network.kernel.cpus import own_node
from cosim_network.kernel.state import EACH, MANY, SPLIT, State
from cosim_network.memory import NONE, FloatGrid, Floats, IntGrid, Rows
from cosim_network.observations import Devices, Moment
from cosim_network.radio.nearest import ANYWHERE_M, search
from cosim_network.radio.propagation import mean_loss, tile_of
from cosim_network.radio.rates import rate_down_bps, rate_up_bps
from cosim_network.radio.state import Radio
from cosim_network.tables import Table
from cosim_network.workload.tasks import Arrival, Tasks

TAKING_TURNS = 0.5
"""Of the tasks that take turns with one, this share goes first."""


class SiteEstimate(Table):
    """A row per task. Each column has a value for its own device, and then one for each site."""

    delay_s: Floats
    """Including the way back. This and the energy are infinite where the site is out of reach."""
    energy_j: Floats
    """Wherever it is spent."""
    device_energy_j: Floats
    """The part that the task's own device spends."""
    airtime_s: Floats
    """Its upload, with the whole band."""
    run_s: Floats
    """Its time on a core."""


class Rivalry(NamedTuple):
    """By what share of its own amount a task's figure grows with each other task that wants the same server."""

    airtime: float
    run: float
    sending_energy: float


def estimate_at_sites(moment: Moment, tasks: Tasks, devices: Devices, sites: ArrayLike) -> SiteEstimate:
    """The delay and energy of each task if it were alone, on its device or on a server at one of some RSUs.

    It uses the radio's own path loss, buildings, shadowing and present interference, and the mean speed of a server.
    A site that is switched off is given the mean interference of the servers' sites.
    Where fading is drawn, it takes the link without it. Under `serving` access a device sends by its strongest site.

    Args:
        moment: That of an observation at any point, or of a step's result.
        tasks: The tasks, each as if its parents had finished.
        devices: Where their devices are. A task's `device_row` is its row in this table.
        sites: The RSUs, as one row for all devices or as a row for each.
    """
    sites = np.array(np.broadcast_to(sites, (devices.rows, np.shape(sites)[-1])), np.int32, order="C")
    rsus, records = len(moment.state.radio.rsus.point), tasks.records
    if ((sites < 0) | (sites >= rsus)).any():
        raise ValueError(f"sites must be RSUs from 0 to {rsus - 1}")
    if ((records["device_row"] < 0) | (records["device_row"] >= devices.rows)).any():
        raise ValueError("each task's device_row must be a row of the devices")
    shape = tasks.rows, 1 + sites.shape[1]
    figures = np.empty((len(SiteEstimate.columns), math.prod(shape)))
    _fill(moment.state, records, devices.x_m, devices.y_m, sites, figures)
    return SiteEstimate(dict(zip(SiteEstimate.columns, figures.reshape(len(figures), *shape), strict=True)).__getitem__)


def rivalry(moment: Moment) -> Rivalry:
    """How the tasks of one instant share a cell's band and a server, in the system of this `moment`.

    It is exact where both are split equally for a slot, and each server has one core.
    """
    state = moment.state
    servers, airtime = state.nodes[: state.cloud], {EACH: 0.0, SPLIT: 1.0}.get(state.cells["sharing"][0], TAKING_TURNS)
    run = np.where(servers["sharing"] == SPLIT, 1, TAKING_TURNS) / servers["cores"] * (servers["cores"] < MANY)
    # On a slice of the band a device sends for longer. Taking turns, it is silent while it waits.
    return Rivalry(airtime, float(run.mean()), float(airtime == 1))


@rare
def _link(radio: Radio, index: int, x_m: float, y_m: float, rise_db: float) -> tuple[float, float, float]:
    """The loss from a place to a site, and the rates up and down with the whole band, which are 0 if it is unusable.

    A site that is off hears no interference, so it is taken to get `rise_db` of it over the noise.
    """
    site = radio.sites[index]
    square_m2 = (site.x_m - x_m) ** 2 + (site.y_m - y_m) ** 2
    if square_m2 > site.range_m2:
        return math.inf, 0.0, 0.0
    blocked, loss_db = mean_loss(radio, index, tile_of(radio, x_m), tile_of(radio, y_m), square_m2)
    sinr_db = (site.lossless_sinr_db if radio.site_on[index] else site.lossless_snr_db - rise_db) - loss_db
    if sinr_db < radio.min_sinr_db:
        return math.inf, 0.0, 0.0
    return loss_db, rate_up_bps(radio, site, blocked, sinr_db), rate_down_bps(radio, site, blocked, loss_db)


@inner
def _strongest(radio: Radio, x_m: float, y_m: float) -> int:
    """The RSU that would serve a place, or else its base station, or NONE."""
    best, best_db = NONE, math.inf
    for tier in (radio.rsus, radio.stations):
        if best == NONE:
            search(tier, radio.site_on, x_m, y_m, ANYWHERE_M)
            for site in tier.nearest:
                loss_db = math.inf if site == NONE else _link(radio, site, x_m, y_m, 0.0)[0]
                if loss_db < best_db:
                    best, best_db = site, loss_db
    return best


@entry
def _fill(state: State, tasks: Rows[Arrival], x_m: Floats, y_m: Floats, sites: IntGrid, figures: FloatGrid) -> None:
    edge_hz, cycle_j, rise_db, columns = 0.0, 0.0, 0.0, 1 + sites.shape[1]
    servers = state.cloud - len(state.radio.flights)  # those on RSUs
    for server in state.nodes[:servers]:
        edge_hz, cycle_j = edge_hz + server.rate / servers, cycle_j + server.energy_per_cycle_j / servers
        radio_site = state.radio.sites[server.site]
        rise_db += (radio_site.lossless_snr_db - radio_site.lossless_sinr_db) / servers
    for row in range(len(tasks)):
        task = tasks[row]
        own, at = state.nodes[own_node(state, task.device)], row * columns
        figures[0, at] = figures[4, at] = task.cycles / own.rate
        figures[1, at] = figures[2, at] = task.cycles * own.energy_per_cycle_j
        figures[3, at] = 0.0

        east_m, north_m, cycles = x_m[task.device_row], y_m[task.device_row], task.cycles + state.dispatch_cycles
        cell, up_bps, down_bps = NONE if state.direct_access else _strongest(state.radio, east_m, north_m), 0.0, 0.0
        if cell != NONE:
            _, up_bps, down_bps = _link(state.radio, cell, east_m, north_m, rise_db)
        for site in sites[task.device_row]:
            at += 1
            if state.direct_access:
                cell, (_, up_bps, down_bps) = site, _link(state.radio, site, east_m, north_m, rise_db)
            figures[0, at] = figures[1, at] = figures[2, at] = math.inf
            figures[3, at], figures[4, at] = 0.0, cycles / edge_hz
            if up_bps == 0 or state.hop_count[site, cell] < 0:
                continue
            airtime_s = figures[3, at] = task.size_bits / up_bps
            figures[0, at] = airtime_s + wire_s(state, cell, site, task.size_bits) + figures[4, at]
            if state.vertices[task.node].children == 0 and travels(state, task.result_bits):
                figures[0, at] += wire_s(state, site, cell, task.result_bits) + task.result_bits / down_bps
            figures[2, at] = state.power_w * airtime_s
            figures[1, at] = figures[2, at] + cycles * cycle_j
