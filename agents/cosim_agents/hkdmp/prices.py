"""The paper's cost model in closed form: what a task will cost on its device, or on a server that n tasks share.

It is exact in the paper's setting, where band and CPU are split equally and nothing carries over between
slots. Anywhere else it is an estimate.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from cosim_agents.finish_times import server_wait_s
from cosim_agents.hkdmp.objective import weighed
from cosim_network.observations import Devices, Floats, Observation, System
from cosim_network.radio.path_loss import MODELS, Paths
from cosim_network.radio.propagation import choose_model
from cosim_network.workload.tasks import Tasks

# How much of its own service time a task loses to each other one. Where tasks take turns, half go first.
_LOSS_PER_SHARER = {"split": 1.0, "equal_split": 1.0, "dedicated": 0.0, "parallel": 0.0}
_TAKING_TURNS = 0.5
_SWEEPS = 4
_OFFER = np.dtype([("column", "i4"), ("server", "i4"), ("alone", "f8"), ("per_sharer", "f8")])


class Prices(NamedTuple):
    """A row per task, and a column per place. Among n tasks there, it costs `alone + (n - 1) * per_sharer`."""

    local: Floats
    alone: Floats
    """Infinite where the place is out of reach."""
    per_sharer: Floats


class Pricer:
    """Prices the tasks of one system."""

    def __init__(self, system: System) -> None:
        self._system, radio, compute = system, system.radio, system.compute
        self.rsu_xy_m = system.site_xy_m[~system.is_base_station]
        self._rsus = KDTree(self.rsu_xy_m)
        cpus = compute.vehicle, compute.pedestrian, compute.field
        self._device_hz = np.array([cpu.cpu_hz for cpu in cpus])
        self._device_cycle_j = np.array([cpu.kappa for cpu in cpus]) * self._device_hz**2
        self._band_loss = _LOSS_PER_SHARER.get(radio.sharing, _TAKING_TURNS)
        self._cpu_loss = _LOSS_PER_SHARER.get(compute.edge.discipline, _TAKING_TURNS)
        self._hop_bit_s = 1 / (system.backhaul.rate_bps or np.inf)
        self._mean_edge_hz = float(np.resize(compute.edge.cpu_hz, system.servers).mean())
        # An agent cannot call a user's own path loss, so free space stands in for it.
        self._loss_db = choose_model(radio, radio.path_loss if radio.path_loss in MODELS else "friis", None).loss_db
        noise_dbw = radio.noise_density_dbm_hz - 30 + radio.noise_figure_db + 10 * np.log10(radio.bandwidth_hz)
        self._lossless_snr_db = 10 * np.log10(radio.device_power_w) + radio.antenna_gain_db - noise_dbw

    def on_candidates(self, observation: Observation) -> Prices:
        """A column for each candidate server of the task's device, from the slot's real links and backlogs."""
        tasks, access, servers = observation.tasks, observation.access, observation.servers
        rows = tasks.device_row
        server, site = access.candidates[rows], access.candidate_site[rows]
        wait_s = server_wait_s(observation)[server] + (self._band_loss > 0) * observation.cells.airtime_backlog_s[site]
        rate_bps = access.candidate_rate_bps[rows] * access.mask[rows]
        hops = access.candidate_hops[rows]
        prices = self._prices(tasks, observation.devices, rate_bps, hops, servers.cpu_hz[server], wait_s)
        return prices._replace(local=prices.local + weighed((access.backlog_cycles / access.cpu_hz)[rows], 0))

    def on_sites(self, tasks: Tasks, devices: Devices, sites: Any, hops: Any = None) -> Prices:
        """A column for an idle server on each of these RSUs, from distances alone.

        `sites` is one row for all devices, or a row for each. `serving` access needs `hops`.
        """
        position = devices.x_m + 1j * devices.y_m
        rsu = self.rsu_xy_m[:, 0] + 1j * self.rsu_xy_m[:, 1]
        rows = tasks.device_row
        if self._system.radio.access == "direct":
            rate_bps, hops = self._rate_bps(abs(position[:, None] - rsu[sites]))[rows], 0
        else:
            serving = self._rsus.query(np.column_stack([devices.x_m, devices.y_m]))[1]
            hops = hops[serving[:, None], sites][rows]
            rate_bps = self._rate_bps(abs(position - rsu[serving]))[rows, None] * (hops >= 0)
        return self._prices(tasks, devices, rate_bps, hops, self._mean_edge_hz, 0.0)

    def _rate_bps(self, ground_m: Floats) -> Floats:
        """Over the whole band, without fading. Where a path may be blocked, it is taken to be."""
        radio = self._system.radio
        distance_m = np.maximum(np.hypot(ground_m, radio.rsu_height_m - radio.device_height_m), 1)
        clear = np.full(ground_m.shape, radio.line_of_sight == "always")
        paths = Paths(distance_m, ground_m, clear, radio.rsu_height_m, radio.device_height_m, radio.frequency_hz)
        snr_db = self._lossless_snr_db - self._loss_db(paths)
        usable = (ground_m <= radio.rsu_range_m) & (radio.min_snr_db is None or snr_db >= radio.min_snr_db)
        efficiency = np.minimum(np.log2(1 + 10 ** (snr_db / 10)), radio.max_spectral_efficiency_bps_hz or np.inf)
        return usable * radio.bandwidth_hz * efficiency

    def _prices(self, tasks: Tasks, devices: Devices, rate_bps: Floats, hops: Any, cpu_hz: Any, wait_s: Any) -> Prices:
        system = self._system
        bits, cycles = tasks.size_bits[:, None], tasks.cycles[:, None] + system.compute.dispatch_cycles
        reachable = rate_bps > 0
        airtime_s, run_s = bits / np.where(reachable, rate_bps, np.inf), cycles / cpu_hz
        sending_j = system.radio.device_power_w * airtime_s
        delay_s = wait_s + airtime_s + run_s + hops * (system.backhaul.latency_s + bits * self._hop_bit_s)
        alone = weighed(delay_s, sending_j + system.compute.edge.kappa * cpu_hz**2 * cycles)
        # On a slice of the band a device sends for longer; taking turns, it is silent while it waits.
        extra_j = sending_j * (system.radio.sharing == "split")
        per_sharer = weighed(self._band_loss * airtime_s + self._cpu_loss * run_s, extra_j)
        kind = devices.kind[tasks.device_row]
        sibling_cycles = np.bincount(tasks.device_row, tasks.cycles)[tasks.device_row] - tasks.cycles
        local_s = (tasks.cycles + _TAKING_TURNS * sibling_cycles) / self._device_hz[kind]
        local = weighed(local_s, tasks.cycles * self._device_cycle_j[kind])
        return Prices(local, np.where(reachable, alone, np.inf), per_sharer)


@njit(cache=True)
def greedy_columns(prices: Prices, server: Any, servers: int, selfish: bool) -> tuple[Any, float]:
    """Each task's column (-1 for its device), and their total cost. `server` names the server behind each price.

    The largest task goes first to where it adds least to the total or, if `selfish`, where it costs least itself.
    Then each may change its mind a few times. A server of -1 is none, and a tie goes to the lowest number.
    """
    order = np.argsort(-prices.local)
    local, (offers, first) = prices.local[order], _offers(prices, server, order)
    taken = np.full(len(order), -1)
    sharers, harm = np.zeros(servers), np.zeros(servers)  # harm: what one more task costs those already there
    for _ in range(_SWEEPS):
        changed = False
        for turn, before in enumerate(taken):
            if before >= 0:
                sharers[offers[before].server] -= 1
                harm[offers[before].server] -= offers[before].per_sharer
            best, least = -1, local[turn]
            for index in range(first[turn], first[turn + 1]):
                offer = offers[index]
                added = offer.alone + sharers[offer.server] * offer.per_sharer + (not selfish) * harm[offer.server]
                if added < least or (added == least and best >= 0 and offer.server < offers[best].server):
                    best, least = index, added
            if best >= 0:
                sharers[offers[best].server] += 1
                harm[offers[best].server] += offers[best].per_sharer
            taken[turn] = best
            changed |= best != before
        if not changed:
            break
    column, cost = np.full(len(order), -1), prices.local.copy()
    for turn, row in enumerate(order):
        if taken[turn] >= 0:
            offer = offers[taken[turn]]
            column[row], cost[row] = offer.column, offer.alone + (sharers[offer.server] - 1) * offer.per_sharer
    return column, cost.sum()


@njit(cache=True)
def _offers(prices: Prices, server: Any, order: Any) -> tuple[Any, Any]:
    """The prices that beat the device, task by task in this order, and where each task's begin.

    Read in one sweep, they keep a large city's search from waiting for memory.
    """
    cheaper = (server >= 0) & (prices.alone < prices.local[:, None])
    first = np.append(0, cheaper.sum(1)[order].cumsum())
    offers, turns = np.empty(first[-1], _OFFER), np.empty_like(order)
    turns[order] = np.arange(len(order))
    for row, index in enumerate(first[turns]):
        for column in range(server.shape[1]):
            if cheaper[row, column]:
                offer, index = offers[index], index + 1
                offer.column, offer.server = column, server[row, column]
                offer.alone, offer.per_sharer = prices.alone[row, column], prices.per_sharer[row, column]
    return offers, first
