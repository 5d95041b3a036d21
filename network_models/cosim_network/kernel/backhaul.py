"""Data on the wired side: hops between sites, the cloud link, migration, and results on their way back."""

import math

from cosim_network.kernel.compiling import inner
from cosim_network.kernel.cpus import book
from cosim_network.kernel.state import CLOUD, LOCAL, NONE, Record, State
from cosim_network.randomness import uniform


@inner
def site_of(state: State, task: Record) -> int:
    """Where an offloaded task runs: its server's site, or CLOUD."""
    if task.server == CLOUD:
        return CLOUD
    return state.stations[state.clock[0].first_server + task.server].site


@inner
def serving_site(state: State, device: Record) -> int:
    """The site that reaches a device on the map now, or NONE."""
    column = state.serving[device.row]
    return NONE if column == NONE else state.link_site[device.row, column]


@inner
def hop(state: State, task: Record, destination: int, bits: float) -> float:
    """Send a task's data one hop on, and return when it arrives; infinity if no route is left.

    Every site reaches the cloud directly. Each site's sender serves one transfer at a time.
    """
    clock = state.clock[0]
    if destination == CLOUD or task.site == CLOUD:
        sent_s = clock.now_s + bits / clock.cloud_bps
        if destination == CLOUD and clock.cloud_link_shared:
            sent_s = clock.cloud_free_s = max(clock.now_s, clock.cloud_free_s) + bits / clock.cloud_bps
        if destination == CLOUD:
            task.energy_j += clock.cloud_power_w * bits / clock.cloud_bps
        task.site = destination
        return sent_s + clock.cloud_latency_s
    next_site = state.next_site[destination, task.site]
    if next_site < 0:
        return math.inf
    sender = state.sites[task.site]
    sender.sender_free_s = max(clock.now_s, sender.sender_free_s) + bits / clock.backhaul_bps
    task.site = next_site
    return sender.sender_free_s + clock.backhaul_latency_s


@inner
def delivered(state: State, task: Record) -> bool:
    """Whether a result has reached its device. One sent by a site that no longer serves it is sent again."""
    device = state.devices[task.device]
    return task.downlinked and device.row != NONE and serving_site(state, device) == task.site


@inner
def return_hop(state: State, task: Record) -> float:
    """Send a result one hop towards where its device is now; infinity if it cannot be reached."""
    device = state.devices[task.device]
    site = serving_site(state, device)
    task.downlinked = site == task.site
    if site == NONE:
        return math.inf
    if site != task.site:
        return hop(state, task, site, task.result_bits)
    sender = state.sites[site]
    airtime_s = task.result_bits / state.downlink_bps[device.row]
    sender.downlink_free_s = max(state.clock[0].now_s, sender.downlink_free_s) + airtime_s
    return max(sender.downlink_free_s, device.resume_s + airtime_s)


@inner
def edge_delay_s(state: State, parent: Record, child: Record, bits: float) -> float:
    """How long an offloaded parent's output takes to reach its child; infinity if it cannot now."""
    clock, device = state.clock[0], state.devices[child.device]
    delay_s = 0.0
    if child.server == LOCAL:
        destination = serving_site(state, device)
        if destination == NONE:
            return math.inf
        delay_s = bits / state.downlink_bps[device.row]
    else:
        destination = site_of(state, child)
    origin = site_of(state, parent)
    if origin == destination:
        return delay_s
    if min(origin, destination) == CLOUD:
        return delay_s + clock.cloud_latency_s + bits / clock.cloud_bps
    hops = state.hop_count[destination, origin]
    return math.inf if hops < 0 else delay_s + hops * (clock.backhaul_latency_s + bits / clock.backhaul_bps)


@inner
def migrate(state: State, task: Record, shares: Record) -> bool:
    """Reassign an edge task by its server's shares, if the server drawn can take it. A task moves once."""
    clock = state.clock[0]
    if task.migrated:
        return False
    column, draw = 0, uniform(clock.migration_key, 2 * task.task_id + (task.arrived_s >= 0))
    while column < shares.shape[1] - 1 and draw >= shares[task.server, column]:
        draw -= shares[task.server, column]
        column += 1
    server = state.neighbours[task.server, column]
    if server == NONE or column == 0:
        return False
    origin = state.stations[clock.first_server + task.server]
    target = state.stations[clock.first_server + server]
    backlog = target.backlog - target.rate * max(clock.now_s - target.updated_s, 0.0) * (target.weight > 0)
    if target.down or backlog + task.work_cycles > target.rate * clock.migration_horizon_s:
        return False
    if state.hop_count[target.site, origin.site] < 0:
        return False
    book(origin, task, -1)
    book(target, task, +1)
    task.server, task.site, task.migrated = server, origin.site, True
    return True


@inner
def log_hop(state: State, task: Record, origin: int, time_s: float) -> None:
    """Record a hop of a migrating task."""
    clock = state.clock[0]
    entry = state.hops[clock.hops]
    entry.time_s, entry.task_id, entry.origin, entry.destination = time_s, task.task_id, origin, task.site
    clock.hops += 1
