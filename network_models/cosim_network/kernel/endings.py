"""The one way out of the kernel: every task ends here, once, with one status."""

import math

from cosim_network.compiling import copy_start, entry, inner, rare
from cosim_network.kernel.agenda import enter_stage
from cosim_network.kernel.cpus import stop_running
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
    QUEUE,
    RETURN,
    RUN,
    SERVED,
    STAGE_COUNT,
    UNFINISHED,
    UPLOAD,
    State,
    Task,
)
from cosim_network.kernel.stations import settle
from cosim_network.kernel.uplink import clear_air, leave_sender, release_channel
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
    if task.server == LOCAL and QUEUE <= longest <= RUN:
        return task.kept_home if task.kept_home != NONE else DEVICE_QUEUE if longest == QUEUE else DEVICE_CPU
    if task.server == CLOUD and BACKHAUL <= longest <= RETURN:
        return CLOUD_CPU if longest == RUN else CLOUD_LINK
    return longest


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

    first = state.tasks[task.first]
    first.worst_status = max(first.worst_status, task.status)
    first.open_tasks -= 1
    if first.open_tasks == 0:
        task.app_status = first.worst_status
        for member in range(task.first, task.first + state.vertices[task.node].app_size):
            state.taken[member] = False
    copy_start(state.outcomes[state.ended], task)
    state.ended += 1
    state.live -= 1


@entry
def end_unfinished(state: State) -> None:
    """End every task that still lives, and pay for its bits and cycles so far. The kernel cannot go on after this."""
    for slot in range(state.slots):
        task = state.tasks[slot]
        if task.status != NONE:
            continue
        if task.stage == UPLOAD:
            sender = state.senders[task.device]
            if sender.cell != NONE:
                clear_air(state, sender.cell)
            leave_sender(sender, task, state.now_s)
        if task.stage == RUN:
            node = state.nodes[task.host]
            settle(node, state.now_s)
            while node.count[SERVED]:
                stop_running(state, node, False)
        if task.parked:
            task.stage = OFFLINE
        task.status = UNFINISHED
        end_task(state, slot)
