"""Reading the kernel's state into the arrays that agents observe."""

import math

import numpy as np

from cosim_network.kernel.compiling import entry
from cosim_network.kernel.state import CLOUD, NONE, Array, State
from cosim_network.kernel.uplink import link_for
from cosim_network.observations import Access, Devices

MAX_TIME_IN_CELL_S = 3600.0


def survey(state: State, devices: Devices, cell_servers: Array, site_circles_m: Array) -> tuple[Access, Array]:
    """What each device can reach, and each cell's airtime backlog. A circle is a site's x, y and range."""
    count, shape = len(devices.device), (len(devices.device), cell_servers.shape[1])
    reals, ints, grids = np.zeros((7, count)), np.empty((3, count), np.int32), np.empty((3, *shape), np.int32)
    access = Access(
        reals[0], reals[1], reals[2], ints[0], ints[1], reals[3], reals[4], reals[5], ints[2], reals[6],
        grids[0], grids[1], np.zeros(shape), grids[2], np.zeros(shape, bool),
    )  # fmt: skip
    airtime_backlog_s = np.zeros(len(cell_servers))
    _fill(state, devices, cell_servers, site_circles_m, access, airtime_backlog_s)
    return access, airtime_backlog_s


@entry
def _fill(state: State, devices: Devices, cell_servers: Array, circles_m: Array, out: Access, airtime_s: Array) -> None:
    clock = state.clock[0]
    rsu_columns = state.link_site.shape[1] - 1
    for row, index in enumerate(devices.device):
        cpu, serving = state.stations[clock.cloud + 1 + index], state.serving[row]
        out.cpu_hz[row], out.backlog_cycles[row] = cpu.rate, max(cpu.backlog, 0.0)
        out.upload_backlog_bits[row] = max(state.devices[index].queued_bits, 0.0)
        out.cell[row] = max(state.link_site[row, serving if 0 <= serving < rsu_columns else 0], 0)
        out.site[row] = out.cloud_site[row] = NONE
        if serving != NONE:
            site = out.site[row] = state.link_site[row, serving]
            out.rate_bps[row], out.downlink_bps[row] = (state.link_rate_bps[row, serving], state.downlink_bps[row])
            airtime_s[site] += out.upload_backlog_bits[row] / out.rate_bps[row]

            east_m, north_m = devices.x_m[row] - circles_m[site, 0], devices.y_m[row] - circles_m[site, 1]
            heading = math.radians(devices.heading_deg[row])
            past_m = east_m * math.sin(heading) + north_m * math.cos(heading)
            half_chord_m = math.sqrt(max(circles_m[site, 2] ** 2 - east_m**2 - north_m**2 + past_m**2, 0.0))
            time_s = max(half_chord_m - past_m, 0.0) / max(devices.speed_mps[row], 1e-9)
            out.time_in_cell_s[row] = min(time_s, MAX_TIME_IN_CELL_S)
        link = link_for(state, CLOUD, row)
        if link != NONE:
            out.cloud_site[row], out.cloud_rate_bps[row] = (state.link_site[row, link], state.link_rate_bps[row, link])

        for column in range(cell_servers.shape[1]):
            server = cell_servers[out.cell[row], column]
            if clock.direct_access:  # only sites with a server are on, and each is its own nearest
                site = state.link_site[row, column] if column < rsu_columns else NONE
                server = NONE if site == NONE else cell_servers[site, 0]
            out.candidates[row, column] = server
            out.candidate_site[row, column] = out.candidate_hops[row, column] = NONE
            link = NONE if server == NONE else link_for(state, server, row)
            if link != NONE:
                site, host = state.link_site[row, link], state.stations[clock.first_server + server]
                out.candidate_site[row, column] = site
                out.candidate_rate_bps[row, column] = state.link_rate_bps[row, link]
                out.candidate_hops[row, column] = state.hop_count[host.site, site]
                out.mask[row, column] = not host.down and state.hop_count[host.site, site] >= 0
