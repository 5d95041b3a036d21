"""Whom a task may hold up: its descendants, and the others that are likely to want the same resource."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cosim_network.observations import Floats, Observation
from cosim_network.workload.dags import Graph

MEMORY = 0.7
"""The part of a shared resource's usual demand that carries over from one step to the next."""

_OWN = np.dtype([("total", "f8"), ("undecided", "f8")])
_SHARED = np.dtype([("joined", "f8"), ("usual", "f8")])


class Demand(NamedTuple):
    """Sums of tasks' stakes in one step."""

    stake: Floats
    """That of each node of the graph."""
    devices: Any
    """Of each device's tasks, and then of all: their `total`, and what is still `undecided`."""
    servers: Any
    """What has `joined` each so far, and the `usual` amount in the last steps."""
    links: Any
    """The same for each site's band, and then for the link to the cloud."""


def open_demand(observation: Observation, stake: Floats, before: Demand | None) -> Demand:
    """Before this step's first decision, with the usual amounts that follow from the step before."""
    tasks, system = observation.tasks, observation.system
    devices = np.zeros(len(observation.access.cpu_hz) + 1, _OWN)
    _sum_by_device(tasks.node, tasks.device_row, stake, devices)
    servers, links = np.zeros(system.servers, _SHARED), np.zeros(len(system.site_xy_m) + 1, _SHARED)
    if before is None:  # a guess: half of the tasks go to the RSUs, and an eighth to the cloud
        servers["usual"] = links["usual"] = tasks.rows / 2 / system.servers
        links["usual"][-1] = tasks.rows / 8
    else:
        for now, then in ((servers, before.servers), (links, before.links)):
            now["usual"] = MEMORY * then["usual"] + (1 - MEMORY) * then["joined"]
    return Demand(stake, devices, servers, links)


@njit(cache=True)
def _sum_by_device(node: Any, device_row: Any, stake: Floats, devices: Any) -> None:
    for row in range(len(node)):
        for own in (devices[device_row[row]], devices[-1]):
            own.total += stake[node[row]]
            own.undecided = own.total


@njit(cache=True)
def stakes(graph: Graph) -> Any:
    """For each node, how many tasks a delay of it holds up: itself, and its part of each descendant."""
    stake = np.ones(len(graph.nodes))
    for index in range(len(stake) - 1, -1, -1):
        node = graph.nodes[index]
        for edge in graph.edges[node.first_child : node.first_child + node.children]:
            child = index - node.position + edge.other
            stake[index] += stake[child] / graph.nodes[child].parents
    return stake
