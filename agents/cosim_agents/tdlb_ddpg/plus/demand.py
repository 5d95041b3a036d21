"""Whom a task may hold up: its descendants, and the others that are likely to want one of its resources."""

import numpy as np

from cosim_agents.periods import period_s
from cosim_network.compiling import allocating, entry, inner
from cosim_network.kernel.state import Batch, State
from cosim_network.memory import NONE, Floats, Record, Rows, Shared, rows_of
from cosim_network.observations import System
from cosim_network.workload.dags import Graph

MEMORY = 0.7
"""The part of a resource's usual demand that carries over from one period to the next."""


class Claims(Record):
    """Sums of the stakes of the tasks that want one resource."""

    joined: float  # in this period so far
    usual: float  # in each of the last periods
    total: float  # this and the next are of a device's tasks in this decision
    undecided: float


class Demand(Shared):
    """The claims on every resource."""

    stake: Floats  # of each node of the graph
    devices: Rows[Claims]  # by their numbers
    servers: Rows[Claims]
    links: Rows[Claims]  # each site's band, and then the link to the cloud
    total: float  # this and the next are of all tasks in this decision
    undecided: float
    slotted: bool
    period_s: float
    period: int


def no_demand(system: System) -> Demand:
    """The demand before a run's first task."""
    return Demand(
        stake=stakes(system.graph),
        servers=rows_of(Claims, system.servers),
        links=rows_of(Claims, len(system.site_xy_m) + 1),
        slotted=system.slotted,
        period_s=period_s(system),
        period=NONE,
    )


@entry
def open_decision(state: State, batch: Batch, demand: Demand) -> None:
    """Bring the usual demand up to date, and sum the stakes of the tasks that are to be decided."""
    period = int((state.now_s - state.start_s) / demand.period_s + 1e-6)
    if demand.period == NONE and demand.slotted:  # a guess: half of the tasks go to the RSUs, an eighth to the cloud
        for shared in (demand.servers, demand.links):
            for claims in shared:
                claims.usual = batch.count / 2 / len(demand.servers)
        demand.links[-1].usual = batch.count / 8
    elif period > demand.period:
        memory = MEMORY if demand.slotted or demand.period > 0 else 0.0
        idle = MEMORY ** float(period - demand.period - 1)
        for resources in (demand.devices, demand.servers, demand.links):
            for claims in resources:
                claims.usual, claims.joined = idle * (memory * claims.usual + (1 - memory) * claims.joined), 0.0
    demand.period, demand.total = period, 0.0
    for row in range(batch.count):
        demand.devices[batch.tasks[row].device].total = 0.0
    for row in range(batch.count):
        own, stake = demand.devices[batch.tasks[row].device], demand.stake[batch.tasks[row].node]
        own.joined += stake
        own.total = own.undecided = own.total + stake
        demand.total = demand.undecided = demand.total + stake


# In slots, a task holds up those that are decided after it, and those of the next slot if its line lasts until then.
# In continuous time, it holds up those that arrive while it waits or is served. Divisors only centre a feature.


@inner
def coming(demand: Demand, shared: Claims, busy_s: float) -> float:
    """The stakes that are expected to join a shared resource behind a task that keeps it busy for this long."""
    return shared.usual * (demand.undecided / demand.total / 4 if demand.slotted else busy_s / demand.period_s)


@inner
def coming_later(demand: Demand, shared: Claims, wait_s: float) -> float:
    """Those that a task holds up there because the line is already this long."""
    return shared.usual * (_spill(demand, wait_s) / 4 if demand.slotted else wait_s / demand.period_s)


@inner
def own_later(demand: Demand, own: Claims, wait_s: float, busy_s: float) -> float:
    """The stakes of its device's later tasks that a task holds up, at the device's CPU or radio."""
    return own.total * _spill(demand, wait_s) if demand.slotted else own.usual * (wait_s + busy_s) / demand.period_s


@inner
def _spill(demand: Demand, wait_s: float) -> float:
    """From 0 to 1, how likely a line is to last into the next slot."""
    return min(wait_s / demand.period_s, 1.0) ** 2


@allocating
def stakes(graph: Graph) -> Floats:
    """For each node, how many tasks a delay of it holds up: itself, and its part of each descendant."""
    stake = np.ones(len(graph.nodes))
    for index in range(len(stake) - 1, -1, -1):
        node = graph.nodes[index]
        for edge in graph.edges[node.first_child : node.first_child + node.children]:
            child = index - node.position + edge.other
            stake[index] += stake[child] / graph.nodes[child].parents
    return stake
