"""Computing, on any node."""

import math

from cosim_network.compiling import inner, rare
from cosim_network.kernel.agenda import drop, enter_stage, schedule
from cosim_network.kernel.lines import join, take_all, take_first
from cosim_network.kernel.state import (
    BUFFER_FULL,
    BY_ARRIVAL,
    BY_DEADLINE,
    BY_PRIORITY,
    CLOUD,
    EACH,
    FILL_SEATS,
    LOCAL,
    OUTAGE,
    PEER,
    PEER_LOST,
    QUEUE,
    RUN,
    RUN_ENDS,
    SERVED,
    SPLIT,
    UAV_LANDED,
    WAITING,
    State,
    Station,
    Task,
)
from cosim_network.kernel.stations import begin_service, end_service, plan_next_end, settle, work_left
from cosim_network.kernel.uplink import expiry_cause, loss_cause
from cosim_network.memory import NONE

URGENCY_EPSILON_S = 0.01


@inner
def own_node(state: State, device: int) -> int:
    """A device's number among the nodes."""
    return state.cloud + 1 + device


@inner
def host_of(state: State, target: int, device: int) -> int:
    """The node that a target names."""
    if target == LOCAL:
        return own_node(state, device)
    return state.cloud if target == CLOUD else target


@inner
def speed_of(node: Station, cpu_hz: float) -> float:
    """A speed that an action asks for, within the node's range, as a share of its full speed. NaN asks for that."""
    return 1.0 if math.isnan(cpu_hz) else min(max(cpu_hz / node.rate, node.min_speed), 1.0)


@inner
def cycle_energy_j(node: Station, speed: float) -> float:
    """What each of a task's `work_cycles` takes at this speed: it holds fewer real ones, and each is cheaper."""
    return node.energy_per_cycle_j * speed**3


@inner
def book(state: State, task: Task, sign: int) -> None:
    """Count a task's remaining work in its host's backlog (+1), or no longer (-1)."""
    node = state.nodes[task.host]
    node.assigned += sign
    node.backlog += sign * task.work_cycles
    node.assigned_weight += sign * (task.cpu_weight if node.cores == 1 else 1.0)
    if node.assigned == 0:  # so that rounding errors do not pile up
        node.backlog = node.assigned_weight = 0.0


@inner
def rank(state: State, node: Station, task: Task) -> float:
    """A task's key in the waiting line. An agent's own priorities come before the discipline."""
    if task.ranked:
        slack_s = task.deadline_s - state.ranked_s
        return task.priority - (task.urgency / (slack_s + URGENCY_EPSILON_S) if slack_s >= 0 else 0.0)
    if node.order == BY_DEADLINE:
        return task.deadline_s
    return task.priority if node.order == BY_PRIORITY else 0.0


@inner
def failure_of(state: State, server: Station) -> int:
    """Why a server that is down drops its tasks."""
    return UAV_LANDED if server.site >= state.first_uav and not state.routers[server.site].failed else OUTAGE


@inner
def arrive(state: State, slot: int) -> bool:
    """Put a task in its host's line. Returns whether `fill_seats` must follow."""
    task = state.tasks[slot]
    node = state.nodes[task.host]
    held_tasks = node.count[WAITING] + node.count[SERVED] + 1 - node.cores
    if node.down or held_tasks > node.buffer_tasks or node.held_bits + task.part * task.size_bits > node.memory_bits:
        down = PEER_LOST if task.server == PEER else state.devices[task.device].stopped
        down = down if task.server < 0 else failure_of(state, node)
        drop(state, slot, down if node.down else BUFFER_FULL)
        return False

    settle(node, state.now_s)
    enter_stage(task, QUEUE, state.now_s)
    task.arrived_s = state.now_s
    node.held_bits += task.part * task.size_bits
    join(state, node, WAITING, slot, rank(state, node, task))
    if node.filling or node.count[SERVED] >= node.seats:
        return False
    if node.sharing == EACH and (task.ranked or node.order != BY_ARRIVAL):
        # Others may arrive at this same instant, and the best of them must go first.
        node.filling = True
        schedule(state.agenda, state.now_s, FILL_SEATS, task.host)
        return False
    return True


@inner
def fill_seats(state: State, index: int) -> None:
    """Start waiting tasks on a settled node while it has room."""
    node = state.nodes[index]
    while not node.filling and node.count[WAITING] and node.count[SERVED] < node.seats:
        slot = take_first(state, node, WAITING)
        task = state.tasks[slot]
        if task.expires_s < state.now_s:
            node.held_bits -= task.part * task.size_bits
            drop(state, slot, expiry_cause(task))
            continue
        enter_stage(task, RUN, state.now_s)
        task.started_s = state.now_s
        begin_service(state, node, slot, task.work_cycles)
    if node.sharing == SPLIT:
        node.reserved = max(node.reserved, node.weight)
    plan_next_end(state, node, RUN_ENDS, index)


@inner
def stop_running(state: State, node: Station, complete: bool) -> int:
    """Take a settled node's first task out of service, pay for its cycles, and return its slot."""
    slot = node.root[SERVED]
    task = state.tasks[slot]
    cycles_left = end_service(state, node) * (not complete)
    energy_j = (task.work_cycles - cycles_left) * cycle_energy_j(node, task.speed)
    node.spent_j += energy_j
    task.work_cycles = cycles_left
    task.energy_j += energy_j
    if task.server == LOCAL:
        task.device_energy_j += energy_j
    node.held_bits -= task.part * task.size_bits
    return slot


@rare
def running_energy_j(state: State, node: Station) -> float:
    """What the tasks in service have taken so far, and will pay when they stop."""
    count, energy_j = node.count[SERVED], 0.0
    following = take_all(state, node, SERVED)
    node.count[SERVED] = count  # which sets the pace
    slot = following
    while slot != NONE:
        task = state.tasks[slot]
        energy_j += (task.work_cycles - work_left(node, task, state.now_s)) * cycle_energy_j(node, task.speed)
        slot = task.right
    node.count[SERVED] = 0
    while following != NONE:
        slot, following = following, state.tasks[following].right
        join(state, node, SERVED, slot, state.tasks[slot].key)
    return energy_j


@rare
def drop_all(state: State, node: Station, cause: int, device: int) -> None:
    """Drop everything that runs or waits on a node, which is this device's or, for NONE, a server."""
    settle(node, state.now_s)
    while node.count[SERVED] or node.count[WAITING]:
        slot = stop_running(state, node, False) if node.count[SERVED] else take_first(state, node, WAITING)
        drop(state, slot, loss_cause(state.tasks[slot], cause, device))
    node.held_bits, node.due_s = 0.0, math.inf
