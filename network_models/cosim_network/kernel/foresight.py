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
from cosim_network.kernel.backhaul import output_s, wire_s
from cosim_network.kernel.cpus import host_of
from cosim_network.kernel.deciding import power_of, work_cycles
from cosim_network.kernel.state import CLOUD, EACH, LOCAL, Batch, State
from cosim_network.kernel.stations import backlog
from cosim_network.kernel.survey import candidate
from cosim_network.kernel.uplink import queued_bits, way_up
from cosim_network.memory import NONE

NOWHERE = -3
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
    energy_j: float
    device_energy_j: float


@inner
def begin(state: State) -> None:
    """Forget what was committed for another batch."""
    state.plan += 1
    state.cloud_planned_s = max(state.cloud_free_s - state.now_s, 0.0)


@inner
def options(state: State) -> int:
    """How many targets a task is offered."""
    return 2 + state.cell_servers.shape[1]


@inner
def option(state: State, device: int, column: int) -> int:
    """One of a device's targets: itself, the cloud, and then its candidate servers; or NOWHERE."""
    if column < 2:
        return CLOUD if column else LOCAL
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
        seen_s = state.history[_stale_row(state), cell].backlog if state.stale_updates else backlog(band, state.now_s)
        band.plan, band.planned_s = state.plan, seen_s
    return 0.0 if band.sharing == EACH else band.planned_s


@inner
def sender_wait_s(state: State, device: int, rate_bps: float) -> float:
    """Until a device has sent what it holds."""
    sender = state.senders[device]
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
def _inputs(state: State, batch: Batch, row: int, target: int, site: int) -> tuple[float, float]:
    """When the outputs of a task's parents can be at a target, and the bits of those that its device must upload."""
    task = batch.tasks[row]
    vertex, ready_s, bits = state.vertices[task.node], 0.0, 0.0
    for index in range(vertex.first_parent, vertex.first_parent + vertex.parents * (not batch.alone)):
        edge = state.edges[index]
        parent = batch.choices[row - vertex.position + edge.other]
        there_s = parent.finish_s
        if parent.target == LOCAL:
            bits += edge.bits
        elif parent.target != target:
            origin = state.nodes[host_of(state, parent.target, task.device)].site
            there_s += output_s(state, origin, site, task.device, edge.bits)
        ready_s = max(ready_s, there_s)
    return ready_s, bits


@inner
def earliest_s(state: State, batch: Batch, row: int, target: int, ready_s: float) -> float:
    """A time before which a task that is ready at `ready_s` cannot finish at a target. It is quick to work out."""
    task = batch.tasks[row]
    host = host_of(state, target, task.device)
    way_s = state.cloud_latency_s * (target == CLOUD and task.size_bits > 0)
    return max(ready_s + way_s, node_wait_s(state, host)) + task.cycles / state.nodes[host].rate


@rare
def foresee(state: State, batch: Batch, row: int, target: int) -> Forecast:
    """What would become of a task at a target, with the other parts of its choice as they stand."""
    task, choice = batch.tasks[row], batch.choices[row]
    choice.target, device = target, task.device
    host, vertex = host_of(state, target, device), state.vertices[task.node]
    node, cycles = state.nodes[host], work_cycles(state, task, choice)
    run_s, run_j = cycles / node.rate, cycles * node.energy_per_cycle_j
    there_s, input_bits = _inputs(state, batch, row, target, node.site)
    if target == LOCAL:
        return Forecast(max(there_s, node_wait_s(state, host)) + run_s, target, NONE, 0.0, 0.0, run_s, run_j, run_j)

    bits, power_w = task.size_bits + input_bits, power_of(state, choice)
    cell, rate_bps = way_up(state, device, host, power_w)
    if rate_bps == 0 or node.down:
        return Forecast(math.inf, target, NONE, 0.0, 0.0, run_s, math.inf, math.inf)
    airtime_s, link_s = bits / rate_bps, bits / state.cloud_bps if target == CLOUD else 0.0
    if bits or vertex.parents == 0:
        there_s = max(there_s, sender_wait_s(state, device, rate_bps), cell_wait_s(state, cell)) + airtime_s
        if target == CLOUD and state.cloud_link_shared:
            there_s = max(there_s, state.cloud_planned_s)
        there_s += wire_s(state, cell, node.site, bits)
    finish_s = max(there_s, node_wait_s(state, host)) + run_s
    if vertex.children == 0:
        finish_s += output_s(state, node.site, NONE, device, task.result_bits)
    sending_j = power_w * airtime_s
    energy_j = sending_j + state.cloud_power_w * link_s + run_j
    return Forecast(finish_s, target, cell, airtime_s, link_s, run_s, energy_j, sending_j)


@inner
def commit(state: State, batch: Batch, row: int, forecast: Forecast) -> None:
    """Make a forecast the task's choice, and lengthen the lines that it joins."""
    device, choice = batch.tasks[row].device, batch.choices[row]
    choice.target, choice.finish_s = forecast.target, forecast.finish_s
    if forecast.finish_s < math.inf:
        node = state.nodes[host_of(state, forecast.target, device)]
        node.planned_s += forecast.run_s / node.cores
        node.planned_tasks += 1
        state.cloud_planned_s += forecast.link_s
        if forecast.cell != NONE:
            state.senders[device].planned_s += forecast.airtime_s
            state.cells[forecast.cell].planned_s += forecast.airtime_s
