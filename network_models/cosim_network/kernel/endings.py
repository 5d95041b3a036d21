"""The one way out of the kernel: every task ends here, once, with one status."""

import math

from cosim_network.compiling import copy_start, entry, inner, rare
from cosim_network.kernel.agenda import enter_stage
from cosim_network.kernel.batteries import count_time
from cosim_network.kernel.cpus import own_node, stop_running
from cosim_network.kernel.state import (
    BACKHAUL,
    CLOUD,
    CLOUD_CPU,
    CLOUD_LINK,
    DEVICE_CPU,
    DEVICE_QUEUE,
    DONE,
    DROPPED,
    LATE,
    LOCAL,
    OFFLINE,
    PARENTS,
    PEER,
    PEER_CPU,
    PEER_QUEUE,
    QUEUE,
    RETURN,
    RUN,
    SERVED,
    STAGE_COUNT,
    UNFINISHED,
    State,
    Task,
)
from cosim_network.kernel.stations import settle
from cosim_network.kernel.uplink import leave_sender, release_channel, withdraw
from cosim_network.memory import NONE


@rare
def _delayed_by(state: State, task: Task) -> int:
    """What took longest: for a task that mostly waited for its parents, what took longest for the last of them."""
    while True:
        longest = 0
        for stage in range(1, STAGE_COUNT):
            if task.spent_s[stage] > task.spent_s[longest]:
                longest = stage
        vertex, last = state.vertices[task.node], task
        for index in range(vertex.first_parent, vertex.first_parent + vertex.parents * (longest == PARENTS)):
            parent = state.tasks[task.first + state.edges[index].other]
            if last.task_id == task.task_id or parent.finished_s > last.finished_s:
                last = parent
        if last.task_id == task.task_id or last.finished_s - task.decided_s < task.spent_s[PARENTS] / 2:
            break
        task = last
    if task.server == PEER and QUEUE <= longest <= RUN and not task.ended_at_home:
        return PEER_QUEUE if longest == QUEUE else PEER_CPU
    if (task.server == LOCAL or task.ended_at_home) and QUEUE <= longest <= RUN:
        return task.kept_home if task.kept_home != NONE else DEVICE_QUEUE if longest == QUEUE else DEVICE_CPU
    if task.server == CLOUD and BACKHAUL <= longest <= RETURN:
        return CLOUD_CPU if longest == RUN else CLOUD_LINK
    return longest


@inner
def objective(state: State, device: int, cycles: float, cost_s: float, energy_j: float, missed: bool) -> float:
    """A task's cost and energy, weighed. One that misses is charged more energy than its device would have taken."""
    if missed and state.energy_weight:
        energy_j = max(
            energy_j, state.failure_factor * cycles * state.nodes[own_node(state, device)].energy_per_cycle_j
        )
    return state.delay_weight * cost_s + state.energy_weight * energy_j


@rare
def join_parts(state: State, slot: int) -> int:
    """Join a split task whose part in this slot ended last, and return its slot. It has that part's stages."""
    last = state.tasks[slot]
    whole_slot, home_slot = (last.twin, slot) if last.server == LOCAL else (slot, last.twin)
    whole, home = state.tasks[whole_slot], state.tasks[home_slot]
    if last.server == LOCAL:
        for stage in range(STAGE_COUNT):
            whole.spent_s[stage] = home.spent_s[stage]
        whole.stage, whole.since_s, whole.parked, whole.ended_at_home = home.stage, home.since_s, home.parked, True
        whole.arrived_s, whole.started_s = home.arrived_s, home.started_s
    whole.energy_j += home.energy_j
    whole.device_energy_j += home.device_energy_j
    whole.cause, whole.twin = home.cause if whole.cause == NONE else whole.cause, NONE
    home.status, state.taken[home_slot] = DONE, False
    state.live -= 1
    state.twins -= 1
    return whole_slot


@inner
def end_task(state: State, slot: int) -> None:
    """Give a task its status and cost, and hand it out. The last of an application frees its slots."""
    task, now_s = state.tasks[slot], state.now_s
    enter_stage(task, task.stage, now_s)
    release_channel(state, task)
    task.finished_s = now_s
    if task.status == NONE:
        task.status = DROPPED if task.cause != NONE else LATE if now_s > task.deadline_s else DONE
    if task.status != DONE and task.status != DROPPED:
        task.cause = _delayed_by(state, task)

    # A late task never costs more than a failed one, so nothing is gained by giving up on it.
    failure_cost_s = state.failure_factor * (task.deadline_s - task.created_s)
    task.cost_s = min(now_s - task.created_s if task.status <= LATE else math.inf, failure_cost_s)
    energy_j = task.energy_j if state.weighs_all_energy else task.device_energy_j
    task.objective = objective(state, task.device, task.cycles, task.cost_s, energy_j, task.status != DONE)

    first = state.tasks[task.first]
    first.worst_status = max(first.worst_status, task.status)
    first.open_tasks -= 1
    if first.open_tasks == 0:
        task.app_status, device = first.worst_status, state.devices[task.device]
        if task.app_status <= LATE and task.created_s > device.fresh_s and state.update_s < math.inf:
            count_time(state, device)
            device.fresh_s = task.created_s
        for member in range(task.first, task.first + state.vertices[task.node].app_size):
            state.taken[member] = False
    copy_start(state.outcomes[state.ended], task)
    state.ended += 1
    state.live -= 1


@entry
def end_unfinished(state: State) -> None:
    """End every task that still lives, and pay for its bits and cycles so far. The kernel cannot go on after this."""
    for task in state.tasks[: state.slots]:
        if task.status == NONE and task.sender != NONE:
            withdraw(state, task.sender)
            leave_sender(state.senders[task.sender], task, state.now_s)
        if task.status == NONE and task.stage == RUN:
            node = state.nodes[task.host]
            settle(node, state.now_s)
            while node.count[SERVED]:
                stop_running(state, node, False)
    for slot in range(state.slots):
        task = state.tasks[slot]
        if task.status == NONE and (task.twin == NONE or task.server != LOCAL):
            if task.twin != NONE:
                join_parts(state, task.twin if task.part_ended else slot)
            task.stage, task.status = OFFLINE if task.parked else task.stage, UNFINISHED
            end_task(state, slot)
