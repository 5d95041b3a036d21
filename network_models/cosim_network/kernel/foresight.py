"""The estimator: when a task would finish at a target, and what energy it would take.

It works from the kernel's own links, routes and formulas, so it is exact for a task that has the system to itself.
Otherwise each resource is a line of work that a task joins at its end. Work that will come later only lengthens a
line, so a task that waits for its parents does not block the idle time before it.

To decide a batch: `begin`, and then for each task, parents first, `foresee` some choices and `commit` one of them.
All times count from now.
"""

import math
from typing import NamedTuple

from cosim_network.compiling import inner, rare
from cosim_network.kernel.backhaul import output_bits, output_s, travels, wire_s
from cosim_network.kernel.caches import expected_ready_s, expected_target, plan_request
from cosim_network.kernel.cpus import cycle_energy_j, host_of, own_node, speed_of
from cosim_network.kernel.deciding import may_ask, offloaded_cycles, power_of, share_of
from cosim_network.kernel.endings import objective
from cosim_network.kernel.state import CLOUD, EACH, LOCAL, Batch, State, Station
from cosim_network.kernel.stations import backlog
from cosim_network.kernel.survey import candidate, contact_s
from cosim_network.kernel.uplink import queued_bits, sender_of, way_across, way_up
from cosim_network.memory import NONE
from cosim_network.radio.rates import serving_bps
from cosim_network.radio.sidelink import peer_of

NOWHERE = -4
"""The target of an option that does not exist."""


class Forecast(NamedTuple):
    """One way to run a task."""

    finish_s: float
    """Infinite if it cannot be done."""
    target: int
    cell: int
    airtime_s: float
    """With the whole band."""
    link_s: float
    """On the link to the cloud."""
    run_s: float
    """On the target."""
    energy_j: float
    device_energy_j: float
    home_s: float = 0.0
    """The run of the part of a split task that stays on its device."""
    service_ready_s: float = 0.0
    """When its service can run on the target, on the run's clock."""


@inner
def begin(state: State) -> None:
    """Forget what was committed for another batch."""
    state.plan += 1
    state.cloud_planned_s = max(state.cloud_free_s - state.now_s, 0.0)


@inner
def options(state: State) -> int:
    """How many targets a task is offered."""
    return 2 + state.cell_servers.shape[1] + state.sidelink.peers.shape[1]


@inner
def option(state: State, device: int, column: int) -> int:
    """One of a device's targets: itself, the cloud, its candidate servers and then its peers; or NOWHERE."""
    if column < 2:
        return CLOUD if column else LOCAL
    rank = column - 2 - state.cell_servers.shape[1]
    if rank >= 0:
        peer = peer_of(state.sidelink, state.radio, device, rank)
        return NOWHERE if peer == NONE else own_node(state, peer)
    server = candidate(state, device, column - 2)
    return NOWHERE if server == NONE else server


@inner
def _stale_row(state: State) -> int:
    return max(state.updates - 1 - state.stale_updates, 0) % len(state.history)


@inner
def node_wait_s(state: State, host: int) -> float:
    """Until a node could begin one more task."""
    node = state.nodes[host]
    paused_s = max(node.updated_s - state.now_s, 0.0)
    if node.plan != state.plan:
        cycles, node.planned_tasks = backlog(node, state.now_s), node.assigned
        if state.stale_updates and host < state.cloud:
            gauge = state.history[_stale_row(state), len(state.routers) + host]
            cycles, node.planned_tasks = gauge.backlog, gauge.assigned
        node.plan, node.planned_s = state.plan, paused_s + cycles / (node.rate * node.cores)
    return node.planned_s if node.planned_tasks >= node.cores else paused_s


@inner
def cell_wait_s(state: State, cell: int) -> float:
    """Until a cell has carried what waits in it; 0 if each device has a band of its own."""
    band = state.cells[cell]
    if band.plan != state.plan:
        stale = state.stale_updates > 0 and cell < len(state.routers)
        seen_s = state.history[_stale_row(state), cell].backlog if stale else backlog(band, state.now_s)
        band.plan, band.planned_s = state.plan, seen_s
    return 0.0 if band.sharing == EACH else band.planned_s


@inner
def sender_wait_s(state: State, index: int, rate_bps: float) -> float:
    """Until a sender has sent what it holds."""
    sender = state.senders[index]
    if sender.plan != state.plan:
        waiting_s = 0.0 if sender.sending == NONE else queued_bits(state, sender) / rate_bps
        sender.plan, sender.planned_s = state.plan, max(sender.resume_s - state.now_s, 0.0) + waiting_s
    return sender.planned_s


@inner
def parents_done_s(state: State, batch: Batch, row: int) -> float:
    """When the last of a task's parents is expected to finish."""
    vertex, done_s = state.vertices[batch.tasks[row].node], 0.0
    for index in range(vertex.first_parent, vertex.first_parent + vertex.parents * (not batch.alone)):
        done_s = max(done_s, batch.choices[row - vertex.position + state.edges[index].other].finish_s)
    return done_s


@inner
def _inputs(state: State, batch: Batch, row: int, host: int, part: float) -> tuple[float, float]:
    """When this part of the outputs of a task's parents can be at a node, and the bits that its device must upload."""
    task = batch.tasks[row]
    vertex, ready_s, bits = state.vertices[task.node], 0.0, 0.0
    for index in range(vertex.first_parent, vertex.first_parent + vertex.parents * (not batch.alone)):
        edge = state.edges[index]
        parent = batch.choices[row - vertex.position + edge.other]
        there_s, at_home = parent.finish_s, parent.target == LOCAL or parent.target > state.cloud
        at_home |= state.splits and parent.share < 1
        if at_home or host > state.cloud:
            bits += part * edge.bits
        if not at_home:
            origin = state.nodes[host_of(state, parent.target, task.device)].site
            there_s += output_s(state, origin, state.nodes[host].site, task.device, part * edge.bits)
        ready_s = max(ready_s, there_s)
    return ready_s, bits


@inner
def earliest_s(state: State, batch: Batch, row: int, target: int, ready_s: float) -> float:
    """A time before which a whole task that is ready at `ready_s` cannot finish at a target. It is a quick bound."""
    task = batch.tasks[row]
    host = host_of(state, expected_target(state, task, target), task.device)
    way_s = state.cloud_latency_s * (target == CLOUD and task.size_bits > 0)
    return max(ready_s + way_s, node_wait_s(state, host)) + task.cycles / state.nodes[host].rate


@inner
def _at_home(state: State, batch: Batch, row: int, part: float) -> tuple[float, float, float]:
    """The end, the run and the energy of this part of a task on its own device."""
    task = batch.tasks[row]
    host = own_node(state, task.device)
    node, speed = state.nodes[host], speed_of(state.nodes[host], batch.choices[row].cpu_hz)
    cycles, wait_s = part * task.cycles / speed, min(node_wait_s(state, host), batch.choices[row].home_wait_s)
    start_s = max(_inputs(state, batch, row, host, part)[0], wait_s)
    return start_s + cycles / node.rate, cycles / node.rate, cycles * cycle_energy_j(node, speed)


@rare
def _back_from_peer(state: State, device: int, peer: int, bits: float, ready_s: float) -> tuple[float, float]:
    """The time that a result takes if it is ready then, and the peer's energy for it."""
    if not travels(state, bits):
        return 0.0, 0.0
    together = ready_s < contact_s(state, device, peer)
    rate_bps = way_across(state, peer, device, state.power_w)[1] if together else 0.0
    if rate_bps:
        return bits / rate_bps, state.power_w * bits / rate_bps
    site, rate_bps = state.radio.terminals[peer].site, serving_bps(state.radio, peer)
    if site == NONE or not state.relays:
        return math.inf, 0.0
    return bits / rate_bps + output_s(state, site, NONE, device, bits), state.power_w * bits / rate_bps


@rare
def foresee(state: State, batch: Batch, row: int, target: int) -> Forecast:
    """What would become of a task at a target, with the other parts of its choice as they stand."""
    task, choice = batch.tasks[row], batch.choices[row]
    choice.target = target = expected_target(state, task, target)
    device = task.device
    if choice.timeout_s == 0:
        return Forecast(math.inf, LOCAL, NONE, 0.0, 0.0, 0.0, math.inf, math.inf, 0.0, 0.0)
    share, home_end_s, home_s, home_j = share_of(state, device, choice), 0.0, 0.0, 0.0
    if share < 1:
        home_end_s, home_s, home_j = _at_home(state, batch, row, 1 - share)
    if share == 0:
        return Forecast(home_end_s, LOCAL, NONE, 0.0, 0.0, home_s, home_j, home_j, 0.0, 0.0)

    host, vertex, power_w = host_of(state, target, device), state.vertices[task.node], power_of(state, choice)
    node, peer = state.nodes[host], max(host - own_node(state, 0), NONE)
    speed = speed_of(node, choice.target_cpu_hz)
    cycles, (there_s, bits) = offloaded_cycles(state, task, choice) / speed, _inputs(state, batch, row, host, share)
    cell, rate_bps = way_up(state, device, host, power_w) if peer == NONE else way_across(state, device, peer, power_w)
    if rate_bps == 0 or node.down or node.closed or not (peer == NONE or may_ask(state, device, peer)):
        return Forecast(math.inf, target, NONE, 0.0, 0.0, cycles / node.rate, math.inf, math.inf, 0.0, 0.0)

    bits += share * task.size_bits
    airtime_s, link_s, run_s = bits / rate_bps, bits / state.cloud_bps if target == CLOUD else 0.0, cycles / node.rate
    if bits or vertex.parents == 0 or peer != NONE:
        sender_s = sender_wait_s(state, sender_of(state, device, peer != NONE), rate_bps)
        there_s = max(there_s, sender_s, min(cell_wait_s(state, cell), choice.air_wait_s)) + airtime_s
        if target == CLOUD and state.cloud_link_shared:
            there_s = max(there_s, state.cloud_planned_s)
        if peer == NONE:
            there_s += wire_s(state, cell, node.site, bits)
        elif there_s > contact_s(state, device, peer):
            there_s = math.inf
    ready_s = 0.0
    if task.service != NONE and host < state.cloud and there_s < math.inf:
        ready_s = expected_ready_s(state, task, host, state.now_s + there_s)
        there_s = max(there_s, ready_s - state.now_s)
    finish_s, back_s, back_j = max(there_s, min(node_wait_s(state, host), choice.target_wait_s)) + run_s, 0.0, 0.0
    if peer != NONE:
        back_s, back_j = _back_from_peer(state, device, peer, share * output_bits(state, task), finish_s)
    elif vertex.children == 0 or share < 1:
        back_s = output_s(state, node.site, NONE, device, share * output_bits(state, task))
    device_j = home_j + power_w * airtime_s
    energy_j = device_j + state.cloud_power_w * link_s + cycles * cycle_energy_j(node, speed) + back_j
    return Forecast(
        max(finish_s + back_s, home_end_s), target, cell, airtime_s, link_s, run_s, energy_j, device_j, home_s, ready_s
    )


@inner
def weighed(state: State, batch: Batch, row: int, forecast: Forecast) -> float:
    """The scenario's objective for a forecast, but with no cap on the delay, so that of two misses the sooner wins."""
    task, end_s = batch.tasks[row], state.now_s + forecast.finish_s
    if forecast.finish_s == math.inf:
        return math.inf
    energy_j = forecast.energy_j if state.weighs_all_energy else forecast.device_energy_j
    return objective(state, task.device, task.cycles, end_s - task.created_s, energy_j, end_s > task.deadline_s)


@inner
def _lengthen(node: Station, run_s: float) -> None:
    node.planned_s += run_s / node.cores
    node.planned_tasks += 1


@inner
def commit(state: State, batch: Batch, row: int, forecast: Forecast) -> None:
    """Make a forecast's target the task's choice, and lengthen the lines that it joins."""
    device, choice = batch.tasks[row].device, batch.choices[row]
    choice.target, choice.finish_s = forecast.target, forecast.finish_s
    if forecast.finish_s < math.inf:
        _lengthen(state.nodes[host_of(state, forecast.target, device)], forecast.run_s)
        if forecast.home_s:
            _lengthen(state.nodes[own_node(state, device)], forecast.home_s)
        state.cloud_planned_s += forecast.link_s
        if batch.tasks[row].service != NONE and 0 <= forecast.target < state.cloud:
            plan_request(state, batch.tasks[row], forecast.target, forecast.service_ready_s)
        if forecast.cell != NONE:
            state.senders[sender_of(state, device, forecast.target > state.cloud)].planned_s += forecast.airtime_s
            state.cells[forecast.cell].planned_s += forecast.airtime_s
