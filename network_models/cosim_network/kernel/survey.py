"""Reading the kernel's state into the arrays that agents observe. Nothing here changes it."""

import math

import numpy as np

from cosim_network.compiling import entry, inner, rare
from cosim_network.kernel.batteries import level_j
from cosim_network.kernel.cpus import own_node, running_energy_j
from cosim_network.kernel.state import MANY, Gauge, State
from cosim_network.kernel.stations import backlog
from cosim_network.kernel.uplink import queued_bits, sender_of, way_across, way_up
from cosim_network.memory import NONE, Flags, FloatGrid, Floats, IntGrid, Ints, Rows
from cosim_network.radio.association import position
from cosim_network.radio.interference import disturbance
from cosim_network.radio.rates import downlink_bps, faded_db, serving_bps
from cosim_network.radio.sidelink import peer_of
from cosim_network.radio.state import HELD
from cosim_network.tables import Column
from cosim_network.workload.tasks import Arrival

MAX_TIME_IN_CELL_S = 3600.0
_REACH_FLOATS = ("rate_bps", "downlink_bps", "time_in_cell_s", "cloud_rate_bps", "snr_db", "sinr_db", "cpu_hz")
_REACH_INTS = ("site", "cell", "cloud_site", "cores")
_CANDIDATE_INTS = ("candidates", "candidate_site", "candidate_hops", "mask")
QUEUES = ("backlog_cycles", "upload_backlog_bits", "battery_j", "age_s", "service", "state_server")
USES = ("cpu_use", "queue_use", "memory_use", "bandwidth_use")
PEER_COLUMNS = ("target", "device", "rate_bps", "contact_s", "cpu_hz", "backlog_cycles")


def reach(state: State) -> dict[str, Column]:
    """The columns of `Access` that change only when the links are updated."""
    count, candidates = len(state.radio.present), state.cell_servers.shape[1]
    floats, ints = np.zeros((len(_REACH_FLOATS), count)), np.empty((len(_REACH_INTS), count), np.int32)
    grids, rates_bps = np.empty((len(_CANDIDATE_INTS) * count, candidates), np.int32), np.zeros((count, candidates))
    _fill_reach(state, floats, ints, grids, rates_bps)
    names = *_REACH_FLOATS, *_REACH_INTS, *_CANDIDATE_INTS
    columns = dict(zip(names, (*floats, *ints, *grids.reshape(len(_CANDIDATE_INTS), count, candidates)), strict=True))
    return columns | {"mask": columns["mask"] > 0, "candidate_rate_bps": rates_bps}


@inner
def cell_of(state: State, device: int) -> int:
    """The RSU that serves a device or, if none does, the nearest one."""
    radio = state.radio
    if 0 <= radio.terminals[device].site < radio.first_station:
        return radio.terminals[device].site
    for link in radio.links[device]:
        if 0 <= link.site < radio.first_station:
            return link.site
    return _nearest_rsu(state, device)


@rare
def _nearest_rsu(state: State, device: int) -> int:
    """For a device whose links all lead to UAVs. It is 0 if none is on."""
    radio, nearest, least_m2 = state.radio, 0, math.inf
    x_m, y_m = position(radio, radio.terminals[device], radio.now_s)
    for site in range(radio.first_station):
        square_m2 = (radio.sites[site].x_m - x_m) ** 2 + (radio.sites[site].y_m - y_m) ** 2
        if radio.site_on[site] and square_m2 < least_m2:
            nearest, least_m2 = site, square_m2
    return nearest


@inner
def home_site(state: State, device: int) -> int:
    """The site whose nearest servers are a device's: the UAV that serves it, or else its cell."""
    site = state.radio.terminals[device].site
    return site if site >= state.first_uav else cell_of(state, device)


@inner
def candidate(state: State, device: int, column: int) -> int:
    """One of the servers that are offered to a device, or NONE."""
    if not state.direct_access:
        return state.cell_servers[home_site(state, device), column]
    # Only sites with a server are on, and each is its own nearest.
    site = state.radio.links[device, column].site if column < len(state.radio.found) + HELD else NONE
    return NONE if site == NONE else state.cell_servers[site, 0]


@inner
def reachable(state: State, device: int, host: int) -> bool:
    """Whether a node other than its own is up, and a device has a way to it."""
    if host > state.cloud:
        return way_across(state, device, host - own_node(state, 0), state.power_w)[1] > 0
    cell, rate_bps = way_up(state, device, host, state.power_w)
    node = state.nodes[host]
    return rate_bps > 0 and not node.closed and (host == state.cloud or state.hop_count[node.site, cell] >= 0)


@inner
def _time_within_s(
    east_m: float, north_m: float, heading: tuple[float, float], speed_mps: float, radius_m2: float
) -> float:
    """Until a point that lies so far from a circle's centre leaves it. `heading` is a vector of length 1."""
    past_m = east_m * heading[0] + north_m * heading[1]
    half_chord_m = math.sqrt(max(radius_m2 - east_m**2 - north_m**2 + past_m**2, 0.0))
    return min(max(half_chord_m - past_m, 0.0) / max(speed_mps, 1e-9), MAX_TIME_IN_CELL_S)


@inner
def _polar(east_mps: float, north_mps: float) -> tuple[tuple[float, float], float]:
    """A velocity's heading and speed."""
    speed_mps = max(math.sqrt(east_mps**2 + north_mps**2), 1e-9)
    return (east_mps / speed_mps, north_mps / speed_mps), speed_mps


@inner
def time_in_cell_s(state: State, number: int) -> float:
    radio, device = state.radio, state.devices[number]
    site, (x_m, y_m) = radio.sites[radio.terminals[number].site], position(radio, radio.terminals[number], radio.now_s)
    east_m, north_m = x_m - site.x_m, y_m - site.y_m
    if radio.terminals[number].site < state.first_uav:
        return _time_within_s(east_m, north_m, (device.east, device.north), device.speed_mps, site.range_m2)
    path = radio.flights[radio.terminals[number].site - state.first_uav]
    east_mps, north_mps = device.east * device.speed_mps, device.north * device.speed_mps
    heading, speed_mps = _polar(east_mps - path.east_mps, north_mps - path.north_mps)
    return _time_within_s(east_m, north_m, heading, speed_mps, site.range_m2)


@inner
def contact_s(state: State, one: int, other: int) -> float:
    """Until two devices are out of each other's range, at their present speeds and headings; at most an hour."""
    radio, a, b = state.radio, state.devices[one], state.devices[other]
    x_m, y_m = position(radio, radio.terminals[one], state.now_s)
    to_x_m, to_y_m = position(radio, radio.terminals[other], state.now_s)
    east_mps, north_mps = b.east * b.speed_mps - a.east * a.speed_mps, b.north * b.speed_mps - a.north * a.speed_mps
    heading, speed_mps = _polar(east_mps, north_mps)
    return _time_within_s(to_x_m - x_m, to_y_m - y_m, heading, speed_mps, state.sidelink.range_m**2)


@entry
def fill_peers(state: State, tasks: Rows[Arrival], columns: Floats) -> None:
    """For each of `PEER_COLUMNS`, a row per task and a column per peer. Where there is none, they stay as they are."""
    for row, task in enumerate(tasks):
        for rank in range(columns.shape[2]):
            peer = peer_of(state.sidelink, state.radio, task.device, rank)
            if peer != NONE:
                own, node = columns[:, row, rank], state.nodes[own_node(state, peer)]
                own[0], own[1], own[2] = (
                    own_node(state, peer),
                    peer,
                    way_across(state, task.device, peer, state.power_w)[1],
                )
                own[3], own[4], own[5] = contact_s(state, task.device, peer), node.rate, backlog(node, state.now_s)


@entry
def _fill_reach(state: State, floats: FloatGrid, ints: IntGrid, grids: IntGrid, rates_bps: FloatGrid) -> None:
    radio, count = state.radio, len(state.radio.present)
    for row in range(count):
        device = radio.present[row]
        terminal = radio.terminals[device]
        cell, floats[3, row] = way_up(state, device, state.cloud, state.power_w)
        ints[0, row], ints[1, row], ints[2, row] = terminal.site, cell_of(state, device), cell
        node = state.nodes[own_node(state, device)]
        floats[4, row], floats[5, row], floats[6, row], ints[3, row] = math.nan, math.nan, node.rate, node.cores
        if terminal.site != NONE:
            site, loss_db = radio.sites[terminal.site], faded_db(radio, device, radio.links[device, terminal.serving])
            floats[0, row], floats[1, row] = serving_bps(radio, device), downlink_bps(radio, device)
            floats[2, row] = time_in_cell_s(state, device)
            floats[4, row], floats[5, row] = site.lossless_snr_db - loss_db, site.lossless_sinr_db - loss_db
        for column in range(rates_bps.shape[1]):
            server, site_up, hops, usable = candidate(state, device, column), NONE, NONE, False
            if server != NONE:
                site_up, rates_bps[row, column] = way_up(state, device, server, state.power_w)
            if site_up != NONE:
                hops = state.hop_count[state.nodes[server].site, site_up]
                usable = hops >= 0 and not state.nodes[server].closed
            grids[row, column], grids[count + row, column] = server, site_up
            grids[2 * count + row, column], grids[3 * count + row, column] = hops, usable


@entry
def fill_queues(state: State, queues: FloatGrid) -> None:
    """A row for each of `QUEUES`, and a column for each device on the map."""
    for row, device in enumerate(state.radio.present):
        queues[0, row] = backlog(state.nodes[own_node(state, device)], state.now_s)
        queues[1, row] = queued_bits(state, state.senders[sender_of(state, device, False)])
        queues[2, row] = level_j(state, device)[0] if len(state.batteries) else math.inf
        queues[3, row] = state.now_s - state.devices[device].fresh_s
        queues[4, row] = queues[5, row] = NONE
        if len(state.services.users):
            user = state.services.users[device]
            queues[4, row], queues[5, row] = user.service, NONE if user.state_of == NONE else user.server


@entry
def fill_disturbances(state: State, sites: IntGrid, ratios: FloatGrid) -> None:
    """A row for each device on the map, and a column for each site that it may disturb."""
    for row, device in enumerate(state.radio.present):
        for rank in range(sites.shape[1]):
            sites[row, rank], ratios[row, rank] = disturbance(state.radio, device, rank)


@entry
def fill_uses(
    state: State, before: Rows[Gauge], after: Rows[Gauge], span_s: float, servers: FloatGrid, cells: Floats
) -> None:
    """The means between two readings: a row of the `servers` for each of `USES` and one of the cycles offered a
    second, and the use of the `cells`' bands."""
    for site in range(len(cells)):
        cells[site] = _share((after[site].served - before[site].served) / span_s)
    for server in range(state.cloud):
        node, old, new = state.nodes[server], before[len(cells) + server], after[len(cells) + server]
        full_hz = node.rate * (node.cores if node.cores < MANY else 1)
        servers[0, server] = _share((new.served - old.served) / span_s / full_hz)
        servers[1, server] = _share((new.waiting_area - old.waiting_area) / span_s / (node.buffer_tasks or math.inf))
        servers[2, server] = _share((new.memory_area - old.memory_area) / span_s / node.memory_bits)
        servers[3, server], servers[4, server] = cells[node.site], (new.offered - old.offered) / span_s


@inner
def _share(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@entry
def fill_spent_j(state: State, servers: Ints, spent_j: Floats) -> None:
    """All that these servers' tasks have taken so far, including those that still run."""
    for row, server in enumerate(servers):
        spent_j[row] = state.nodes[server].spent_j + running_energy_j(state, state.nodes[server])


@entry
def fill_free_channels(state: State, competing: Flags, channels: int, free: Ints) -> None:
    """At each site, those that no application holds, as it does while it has something left to upload.

    Only the rows of the devices that are `competing` count. A holder that is handed over takes a channel of its new
    site, even if that leaves the site with too many.
    """
    for site in range(len(free)):
        free[site] = channels
    for row, device in enumerate(state.radio.present):
        held = state.devices[device].unsent_apps * competing[row]
        if held and state.radio.terminals[device].site != NONE:
            site = state.radio.terminals[device].site
            free[site] = max(free[site] - held, 0)


@entry
def fill_sinr(state: State, site: Ints, sinr: Floats) -> None:
    """The linear SINR of the first devices, each at its own site, before fading; left as it is without a link."""
    radio = state.radio
    for device in range(len(site)):
        for link in radio.links[device]:
            if link.site == site[device] and radio.site_on[link.site]:
                sinr[device] = 10 ** ((radio.sites[link.site].lossless_sinr_db - link.loss_db) / 10)
