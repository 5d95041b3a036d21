"""Greedy and HEFT: give each task in turn to the target where it is estimated to finish first."""

from typing import Any

import numpy as np
from numba import njit

from cosim_agents.agent import Agent
from cosim_agents.finish_times import PLACED, Lines, at_edge, book, entry, in_cloud, inputs_of, on_device, open_lines
from cosim_network import settings
from cosim_network.actions import LOCAL, Offloading
from cosim_network.observations import Access, Observation
from cosim_network.workload.dags import Graph
from cosim_network.workload.tasks import Tasks

AGENTS = {"greedy": "Greedy", "heft": "Heft"}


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
    placed, world = np.empty(len(order), PLACED), (observation.tasks, observation.system.graph, observation.access)
    _assign(*world, order, open_lines(observation), observation.hops, observation.servers.site, placed)
    return placed["target"]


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


@entry
def _assign(
    tasks: Tasks, graph: Graph, access: Access, order: Any, lines: Lines, hops: Any, server_site: Any, placed: Any
) -> None:
    wires = lines.wires
    for row in order:
        device, created_s = tasks.device_row[row], max(tasks.created_s[row] - wires.now_s, 0.0)
        inputs = inputs_of(tasks, graph, access, wires, placed, row, created_s)
        best, cycles = on_device(tasks, access, lines, inputs, row), tasks.cycles[row] + wires.dispatch_cycles
        for column in range(access.mask.shape[1]):
            server, inputs_s = access.candidates[device, column], inputs.edge_s
            if access.mask[device, column] and lines.server_free_s[server] - inputs.ready_s < best.takes_s:
                if inputs.last_target >= 0 and inputs.last_bits:
                    parent_hops = hops[server_site[server], server_site[inputs.last_target]]
                    inputs_s += parent_hops * (wires.hop_latency_s + inputs.last_bits * wires.hop_bit_s)
                option = at_edge(tasks, access, lines, inputs, row, column, cycles, inputs_s)
                if option.takes_s < best.takes_s:
                    best = option
        if max(inputs.cloud_s, lines.link_free_s[-1]) + wires.cloud_latency_s - inputs.ready_s < best.takes_s:
            option = in_cloud(tasks, access, lines, inputs, row)
            if option.takes_s < best.takes_s:
                best = option
        placed[row].target, placed[row].finish_s = best.target, inputs.ready_s + best.takes_s
        book(lines, device, best, created_s)
