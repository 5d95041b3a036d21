"""Greedy and HEFT: give each task in turn to the target where it is estimated to finish first."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cosim_agents.agent import Agent
from cosim_network import settings
from cosim_network.actions import CLOUD, LOCAL, Offloading
from cosim_network.observations import Access, Observation
from cosim_network.workload.dags import Graph
from cosim_network.workload.tasks import Tasks

AGENTS = {"greedy": "Greedy", "heft": "Heft"}


class Wires(NamedTuple):
    """The constants of an estimate, as times per bit or cycle and fixed delays."""

    now_s: float
    hop_bit_s: float
    hop_latency_s: float
    cloud_bit_s: float
    cloud_latency_s: float
    cloud_cycle_s: float
    dispatch_cycles: float
    band_is_shared: bool
    cloud_link_is_shared: bool
    servers_queue: bool


class Greedy(Agent):
    """Least estimated finish time, counting the work that it has just assigned."""

    online = True

    class Settings(settings.Settings):
        merge: bool = False
        """Group the tasks that go to one server, which earns the scenario's savings from merging."""

    def act(self, observation: Observation) -> Offloading:
        target = earliest_finish(observation, np.arange(observation.tasks.rows))
        return Offloading(target, group=0 if self.settings.merge else None)


class Heft(Agent):
    """Heterogeneous earliest finish time: place and run tasks in order of the work that hangs on them."""

    def act(self, observation: Observation) -> Offloading:
        tasks, access = observation.tasks, observation.access
        if not tasks.rows:
            return Offloading(LOCAL)
        speeds_hz = access.cpu_hz.mean(), observation.servers.cpu_hz.mean(), self.system.compute.cloud.cpu_hz
        rates_bps = access.rate_bps[access.rate_bps > 0]
        bit_s = 1 / rates_bps.mean() if len(rates_bps) else 0.0
        rank_s = _upward_rank_s(tasks, self.system.graph, sum(1 / hz for hz in speeds_hz) / 3, bit_s)
        order = np.argsort(-rank_s, kind="stable")
        # Queues serve earlier steps' tasks first, so that none starves, and then follow the list.
        priority = np.empty(tasks.rows)
        priority[order] = observation.step + np.arange(tasks.rows) / tasks.rows
        return Offloading(earliest_finish(observation, order), priority=priority)


def earliest_finish(observation: Observation, order: Any) -> Any:
    """A target for each task, chosen in this order, in which parents come before their children."""
    system, servers = observation.system, observation.servers
    cloud = system.compute.cloud
    wires = Wires(
        observation.time_s,
        1 / (system.backhaul.rate_bps or math.inf),
        float(system.backhaul.latency_s),
        1 / cloud.rate_bps,
        float(cloud.latency_s),
        1 / cloud.cpu_hz,
        float(system.compute.dispatch_cycles),
        system.radio.sharing != "dedicated",
        cloud.shared_link,
        system.compute.edge.discipline != "parallel",
    )
    server_free_s = servers.offline_s + wires.servers_queue * servers.backlog_cycles / servers.cpu_hz
    free_s = server_free_s, observation.cells.airtime_backlog_s.copy(), observation.cloud_backlog_s
    hops = observation.hops, servers.site
    return _assign(
        observation.tasks, order, system.graph, observation.access, 1 / servers.cpu_hz, *free_s, *hops, wires
    )


@njit(cache=True)
def _upward_rank_s(tasks: Tasks, graph: Graph, cycle_s: float, bit_s: float) -> Any:
    """Mean time from each task's start to its application's end."""
    rank_s = np.zeros(len(tasks.node))
    for row in range(len(rank_s) - 1, -1, -1):
        node = graph.nodes[tasks.node[row]]
        for edge in graph.edges[node.first_child : node.first_child + node.children]:
            rank_s[row] = max(rank_s[row], edge.bits * bit_s + rank_s[row - node.position + edge.other])
        rank_s[row] += tasks.cycles[row] * cycle_s + tasks.size_bits[row] * bit_s
    return rank_s


@njit(cache=True, nogil=True, error_model="numpy")
def _assign(
    tasks: Tasks, order: Any, graph: Graph, access: Access, server_cycle_s: Any, server_free_s: Any,
    cell_free_s: Any, cloud_free_s: float, hops: Any, server_site: Any, wires: Wires,
) -> Any:  # fmt: skip
    """Each resource is a line of work that ends at its `free_s`, in seconds from now.

    A task joins a line's end when it gets there. Work that will come later only lengthens the line, so a
    task that waits for its parents does not block the idle time before it.
    """
    cpu_free_s = access.backlog_cycles / access.cpu_hz
    radio_free_s = access.upload_backlog_bits / np.maximum(access.rate_bps, 1.0)
    target, finish_s = np.empty(len(order), np.int64), np.empty(len(order))
    for row in order:
        device, node = tasks.device_row[row], graph.nodes[tasks.node[row]]
        cycles, result_bits = tasks.cycles[row], tasks.result_bits[row]
        created_s = max(tasks.created_s[row] - wires.now_s, 0.0)
        downlink_bit_s = 1 / max(access.downlink_bps[device], 1.0)

        # When its inputs can be on the device, in the cloud, and at the edge; those on the device go up.
        local_s = cloud_s = edge_s = created_s
        bits, last_server, last_bits = tasks.size_bits[row], LOCAL, 0.0
        for index in range(node.first_parent, node.first_parent + node.parents):
            edge = graph.edges[index]
            parent = row - node.position + edge.other
            where, done_s = target[parent], finish_s[parent]
            wan_s = wires.cloud_latency_s + edge.bits * wires.cloud_bit_s if edge.bits else 0.0
            if where == LOCAL:
                bits += edge.bits
            down_s = 0.0 if where == LOCAL else edge.bits * downlink_bit_s + wan_s * (where == CLOUD)
            local_s = max(local_s, done_s + down_s)
            cloud_s = max(cloud_s, done_s + wan_s * (where >= 0))
            if done_s + wan_s * (where == CLOUD) >= edge_s:
                edge_s, last_server, last_bits = done_s + wan_s * (where == CLOUD), where, edge.bits

        best, best_s = LOCAL, max(local_s, cpu_free_s[device]) + cycles / access.cpu_hz[device]
        best_site, best_airtime_s = -1, 0.0
        hop_s = wires.hop_latency_s + bits * wires.hop_bit_s
        return_s = result_bits * downlink_bit_s
        for column in range(access.mask.shape[1]):
            server, site = access.candidates[device, column], access.candidate_site[device, column]
            if not access.mask[device, column] or server_free_s[server] >= best_s:
                continue
            airtime_s, ready_s = bits / access.candidate_rate_bps[device, column], edge_s
            if last_server >= 0 and last_bits:
                parent_hops = hops[server_site[server], server_site[last_server]]
                ready_s += parent_hops * (wires.hop_latency_s + last_bits * wires.hop_bit_s)
            sent_s = max(ready_s, radio_free_s[device], cell_free_s[site] * wires.band_is_shared) + airtime_s
            start_s = max(sent_s + access.candidate_hops[device, column] * hop_s, server_free_s[server])
            end_s = start_s + (cycles + wires.dispatch_cycles) * server_cycle_s[server] + return_s
            if end_s < best_s:
                best, best_s, best_site, best_airtime_s = server, end_s, site, airtime_s
        site = access.cloud_site[device]
        if site >= 0 and max(cloud_s, cloud_free_s) + wires.cloud_latency_s < best_s:
            airtime_s = bits / access.cloud_rate_bps[device]
            sent_s = max(cloud_s, radio_free_s[device], cell_free_s[site] * wires.band_is_shared) + airtime_s
            start_s = max(sent_s, cloud_free_s) + bits * wires.cloud_bit_s + wires.cloud_latency_s
            end_s = start_s + cycles * wires.cloud_cycle_s + return_s + wires.cloud_latency_s * (result_bits > 0)
            if end_s < best_s:
                best, best_s, best_site, best_airtime_s = CLOUD, end_s, site, airtime_s

        target[row], finish_s[row] = best, best_s
        if best == LOCAL:
            cpu_free_s[device] = max(cpu_free_s[device], created_s) + cycles / access.cpu_hz[device]
            continue
        radio_free_s[device] = max(radio_free_s[device], created_s) + best_airtime_s
        cell_free_s[best_site] = max(cell_free_s[best_site], created_s) + best_airtime_s
        if best == CLOUD:
            cloud_free_s = (max(cloud_free_s, created_s) + bits * wires.cloud_bit_s) * wires.cloud_link_is_shared
        elif wires.servers_queue:
            run_s = (cycles + wires.dispatch_cycles) * server_cycle_s[best]
            server_free_s[best] = max(server_free_s[best], created_s) + run_s
    return target
