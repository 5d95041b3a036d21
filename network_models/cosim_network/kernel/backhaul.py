"""Data on the wired side: hops between sites, the cloud link, migration, and results on their way back."""

import math

from cosim_network.compiling import inner, optional, rare
from cosim_network.kernel.cpus import book
from cosim_network.kernel.state import CLOUD, MANY, State, Task
from cosim_network.kernel.stations import backlog
from cosim_network.kernel.uplink import sender_of
from cosim_network.memory import NONE, FloatGrid
from cosim_network.radio.rates import downlink_bps
from cosim_network.randomness import uniform
from cosim_network.workload.tasks import Arrival


@inner
def _next_leg(state: State, site: int, destination: int) -> tuple[int, int, float]:
    """The next place on the way, which is NONE if no route is left, the site whose sender it takes, and the rate.

    Every site on the ground reaches the cloud directly, over a link that counts as the sender CLOUD.
    """
    if site >= state.first_uav:
        return state.routers[site].anchor, site, state.routers[site].air_bps
    if destination >= state.first_uav:
        uav, destination = destination, state.routers[destination].anchor
        if site == destination or destination == NONE:
            return uav if site == destination else NONE, uav, state.routers[uav].air_bps
    if site == CLOUD or destination == CLOUD:
        return destination, CLOUD, state.cloud_bps
    return state.next_site[destination, site], site, state.backhaul_bps


@inner
def hop(state: State, task: Task, destination: int, bits: float) -> float:
    """Send a task's data one hop on, and return when it arrives; infinity if no route is left.

    Each site's sender serves one transfer at a time.
    """
    next_site, sender, rate_bps = _next_leg(state, task.site, destination)
    if next_site == NONE:
        return math.inf
    task.site = next_site
    if sender != CLOUD:
        router = state.routers[sender]
        router.sender_free_s = max(state.now_s, router.sender_free_s) + bits / rate_bps
        return router.sender_free_s + state.backhaul_latency_s
    sent_s = state.now_s + bits / rate_bps
    if next_site == CLOUD:
        task.energy_j += state.cloud_power_w * bits / rate_bps
        if state.cloud_link_shared:
            sent_s = state.cloud_free_s = max(state.now_s, state.cloud_free_s) + bits / rate_bps
    return sent_s + state.cloud_latency_s


@rare
def stream(state: State, site: int, destination: int, bits: float, at_s: float, really: bool) -> float:
    """When a large transfer that begins at `at_s` has arrived; infinity if no route is left.

    It flows through all the senders on its way at once, and each is busy with it for as long as its own rate needs.
    Unless it is `really` sent, they stay as they are.
    """
    sent_s, latency_s = at_s, 0.0
    if wire_s(state, site, destination, bits) == math.inf:
        return math.inf
    while site != destination:
        site, sender, rate_bps = _next_leg(state, site, destination)
        free_s = state.routers[sender].sender_free_s if sender != CLOUD else state.cloud_free_s
        free_s = max(at_s, free_s) + bits / rate_bps
        sent_s, latency_s = (
            max(sent_s, free_s),
            latency_s + (state.cloud_latency_s if sender == CLOUD else state.backhaul_latency_s),
        )
        if really and sender != CLOUD:
            state.routers[sender].sender_free_s = free_s
        elif really and state.cloud_link_shared:
            state.cloud_free_s = free_s
    return sent_s + latency_s


@inner
def _from_the_air(state: State, site: int, bits: float) -> tuple[int, float]:
    """A site's place on the ground, and the time from there or to there."""
    if site < state.first_uav:
        return site, 0.0
    return state.routers[site].anchor, state.backhaul_latency_s + bits / state.routers[site].air_bps


@inner
def wire_s(state: State, origin: int, destination: int, bits: float) -> float:
    """How long data takes between two sites, or a site and the cloud, if nothing queues; infinity without a route."""
    if origin == destination:
        return 0.0
    down_s = up_s = 0.0
    if max(origin, destination) >= state.first_uav:
        (origin, down_s), (destination, up_s) = (
            _from_the_air(state, origin, bits),
            _from_the_air(state, destination, bits),
        )
        if origin == NONE or destination == NONE:
            return math.inf
    if min(origin, destination) == CLOUD:
        return down_s + up_s + state.cloud_latency_s + bits / state.cloud_bps
    hops = state.hop_count[destination, origin]
    return math.inf if hops < 0 else down_s + up_s + hops * (state.backhaul_latency_s + bits / state.backhaul_bps)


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


@inner
def receiver(state: State, site: int, column: int, work_cycles: float) -> int:
    """That neighbour of the server at a site, or NONE if it cannot be reached or has no room for this work."""
    server = state.cell_servers[site, column]
    if server == NONE:
        return NONE
    target = state.nodes[server]
    capacity_cycles = target.rate * (1 if target.cores == MANY else target.cores) * state.migration_horizon_s
    fits = work_cycles <= capacity_cycles - backlog(target, state.now_s)
    return server if fits and not target.closed and state.hop_count[target.site, site] >= 0 else NONE


@optional
def migrate(state: State, task: Task, shares: FloatGrid) -> bool:
    """Reassign an edge task by its server's shares, if the server drawn can take it. A task moves once,
    and one that needs its user's state never."""
    if task.migrated or (task.service != NONE and state.services.stateful[task.service]):
        return False
    column, draw = 0, uniform(state.migration_key, 2 * task.task_id + (task.arrived_s >= 0))
    while column < shares.shape[1] - 1 and draw >= shares[task.host, column]:
        draw -= shares[task.host, column]
        column += 1
    site = state.nodes[task.host].site
    server = receiver(state, site, column, task.work_cycles) if column else NONE
    if server == NONE:
        return False
    book(state, task, -1)
    task.server, task.host, task.site, task.migrated = server, server, site, True
    book(state, task, +1)
    return True
