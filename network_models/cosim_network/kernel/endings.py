"""The one way out of the kernel: every task ends here, once, with one status."""

import math

from cosim_network.kernel.compiling import entry, inner
from cosim_network.kernel.cpus import cpu_of, stop_running
from cosim_network.kernel.state import (
    DONE,
    DROPPED,
    LATE,
    NONE,
    OFFLINE,
    PARENTS,
    RUN,
    SERVED,
    STAGES,
    UNFINISHED,
    UPLOAD,
    Record,
    State,
)
from cosim_network.kernel.stations import settle
from cosim_network.kernel.uplink import leave_radio

_STAGE_COUNT = len(STAGES)


@inner
def _longest_stage(task: Record) -> int:
    longest = 0
    for stage in range(1, _STAGE_COUNT):
        if task.spent_s[stage] > task.spent_s[longest]:
            longest = stage
    return longest


@inner
def end_task(state: State, slot: int) -> None:
    """Give a task its status and cost, and hand it out. The last of an application frees its slots."""
    clock, task = state.clock[0], state.tasks[slot]
    task.spent_s[max(task.stage, PARENTS)] += clock.now_s - task.since_s
    task.finished_s = clock.now_s
    if task.status == NONE:
        task.status = DROPPED if task.cause != NONE else LATE if clock.now_s > task.deadline_s else DONE
    if task.status != DONE and task.status != DROPPED:
        task.cause = _longest_stage(task)

    # A late task never costs more than a failed one, so nothing is gained by giving up on it.
    failure_cost_s = clock.failure_factor * (task.deadline_s - task.created_s)
    task.cost_s = min(clock.now_s - task.created_s if task.status <= LATE else math.inf, failure_cost_s)

    first = state.tasks[task.first]
    first.worst_status = max(first.worst_status, task.status)
    first.open_tasks -= 1
    if first.open_tasks == 0:
        task.app_status = first.worst_status
        for member in range(task.first, task.first + state.nodes[task.node].app_size):
            state.taken[member] = False
    state.outcomes[clock.outcomes] = state.task_outcomes[slot]
    clock.outcomes += 1
    clock.live -= 1


@entry
def end_unfinished(state: State) -> None:
    """End every task that still lives. The kernel cannot go on after this."""
    clock = state.clock[0]
    for slot in range(clock.slots):
        task = state.tasks[slot]
        if task.status != NONE:
            continue
        if task.stage == UPLOAD:
            leave_radio(state.devices[task.device], task, clock.now_s)
        if task.stage == RUN:  # pay for the cycles spent so far
            cpu = state.stations[cpu_of(clock, task)]
            settle(cpu, clock.now_s)
            while cpu.count[SERVED]:
                stop_running(state, cpu, False)
        if task.parked:
            task.stage = OFFLINE
        task.status = UNFINISHED
        end_task(state, slot)
