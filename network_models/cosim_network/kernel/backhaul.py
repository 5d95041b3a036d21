"""Data on the wired side: hops between sites, the cloud link, migration, and results on their way back."""

import math

from cosim_network.compiling import inner, rare
from cosim_network.kernel.cpus import book
from cosim_network.kernel.state import CLOUD, MANY, State, Task
from cosim_network.kernel.stations import backlog
from cosim_network.kernel.uplink import sender_of
from cosim_network.memory import NONE, FloatGrid
from cosim_network.radio.rates import downlink_bps
from cosim_network.randomness import uniform
from cosim_network.workload.tasks import Arrival


@inner
def hop(state: State, task: Task, destination: int, bits: float) -> float:
    """Send a task's data one hop on, and return when it arrives; infinity if no route is left.

    Every site reaches the cloud directly. Each site's sender serves one transfer at a time.
    """
    if destination == CLOUD or task.site == CLOUD:
        sent_s = state.now_s + bits / state.cloud_bps
        if destination == CLOUD and state.cloud_link_shared:
            sent_s = state.cloud_free_s = max(state.now_s, state.cloud_free_s) + bits / state.cloud_bps
        if destination == CLOUD:
            task.energy_j += state.cloud_power_w * bits / state.cloud_bps
        task.site = destination
        return sent_s + state.cloud_latency_s
    next_site = state.next_site[destination, task.site]
    if next_site < 0:
        return math.inf
    router = state.routers[task.site]
    router.sender_free_s = max(state.now_s, router.sender_free_s) + bits / state.backhaul_bps
    task.site = next_site
    return router.sender_free_s + state.backhaul_latency_s


@inner
def wire_s(state: State, origin: int, destination: int, bits: float) -> float:
    """How long data takes between two sites, or a site and the cloud, if nothing queues; infinity without a route."""
    if origin == destination:
        return 0.0
    if min(origin, destination) == CLOUD:
        return state.cloud_latency_s + bits / state.cloud_bps
    hops = state.hop_count[destination, origin]
    return math.inf if hops < 0 else hops * (state.backhaul_latency_s + bits / state.backhaul_bps)


@inner
def travels(state: State, bits: float) -> bool:
    """Whether an output of this size takes any time to get to where it is needed."""
    return bits > 0 or state.empty_results_return


@inner
def output_bits(state: State, task: Arrival) -> float:
    """A task's result, or all that it passes to its children."""
    vertex, bits = state.vertices[task.node], task.result_bits
    for index in range(vertex.first_child, vertex.first_child + vertex.children):
        bits += state.edges[index].bits
    return bits


@inner
def output_s(state: State, origin: int, destination: int, device: int, bits: float) -> float:
    """As `wire_s`, for the output of a task, where a destination of NONE is the device itself."""
    if not travels(state, bits):
        return 0.0
    if destination != NONE:
        return wire_s(state, origin, destination, bits)
    site = state.radio.terminals[device].site
    return math.inf if site == NONE else wire_s(state, origin, site, bits) + bits / downlink_bps(state.radio, device)


@inner
def delivered(state: State, task: Task) -> bool:
    """Whether a result has reached its device. One sent by a site that no longer serves it is sent again."""
    return task.site == NONE or (task.downlinked and state.radio.terminals[task.device].site == task.site)


@inner
def return_hop(state: State, task: Task) -> float:
    """Send a result one hop towards where its device is now; infinity if it cannot be reached."""
    site = state.radio.terminals[task.device].site
    task.downlinked = site == task.site
    if site == NONE:
        return math.inf
    if site != task.site:
        return hop(state, task, site, task.result_bits)
    router, airtime_s = state.routers[site], task.result_bits / downlink_bps(state.radio, task.device)
    router.downlink_free_s = max(state.now_s, router.downlink_free_s) + airtime_s
    return max(router.downlink_free_s, state.senders[sender_of(state, task.device, False)].resume_s + airtime_s)


@rare
def migrate(state: State, task: Task, shares: FloatGrid) -> bool:
    """Reassign an edge task by its server's shares, if the server drawn can take it. A task moves once."""
    if task.migrated:
        return False
    column, draw = 0, uniform(state.migration_key, 2 * task.task_id + (task.arrived_s >= 0))
    while column < shares.shape[1] - 1 and draw >= shares[task.host, column]:
        draw -= shares[task.host, column]
        column += 1
    site = state.nodes[task.host].site
    server = state.cell_servers[site, column]
    if server == NONE or column == 0:
        return False
    target = state.nodes[server]
    room_cycles = target.rate * (1 if target.cores == MANY else target.cores) * state.migration_horizon_s - backlog(
        target, state.now_s
    )
    if target.down or task.work_cycles > room_cycles or state.hop_count[target.site, site] < 0:
        return False
    book(state, task, -1)
    task.server, task.host, task.site, task.migrated = server, server, site, True
    book(state, task, +1)
    return True
