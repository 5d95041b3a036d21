"""Computing, on a device, an edge server or the cloud."""

import math

from cosim_network.kernel.agenda import drop, enter_stage, make_ready, schedule
from cosim_network.kernel.compiling import inner
from cosim_network.kernel.lines import join, take_first, take_ticket
from cosim_network.kernel.state import (
    BUFFER_FULL,
    BY_DEADLINE,
    BY_PRIORITY,
    CLOUD,
    FILL_SEATS,
    LOCAL,
    NONE,
    OUTAGE,
    QUEUE,
    RUN,
    SERVED,
    SPLIT,
    WAITING,
    Record,
    State,
)
from cosim_network.kernel.stations import begin_service, end_service, plan_next_end, settle, share_weight
from cosim_network.kernel.uplink import expiry_cause

URGENCY_EPSILON_S = 0.01


@inner
def cpu_of(clock: Record, task: Record) -> int:
    """The station that a task runs on."""
    if task.server == LOCAL:
        return clock.cloud + 1 + task.device
    return clock.cloud if task.server == CLOUD else clock.first_server + task.server


@inner
def book(cpu: Record, task: Record, sign: int) -> None:
    """Count a task's remaining work in a CPU's backlog (+1), or no longer (-1)."""
    cpu.backlog += sign * task.work_cycles
    cpu.assigned_weight += sign * task.cpu_weight


@inner
def bring_to_life(state: State, task: Record) -> None:
    """Count a task that has just come to exist."""
    cpu = state.stations[cpu_of(state.clock[0], task)]
    book(cpu, task, +1)
    cpu.offered += task.work_cycles
    task.unborn = False


@inner
def rank(clock: Record, cpu: Record, task: Record) -> float:
    """A task's key in the waiting line. An agent's own priorities come before the discipline."""
    if task.ranked:
        slack_s = task.deadline_s - clock.step_start_s
        return task.priority - (task.urgency / (slack_s + URGENCY_EPSILON_S) if slack_s >= 0 else 0.0)
    if cpu.order == BY_DEADLINE:
        return task.deadline_s
    return task.priority if cpu.order == BY_PRIORITY else 0.0


@inner
def arrive(state: State, slot: int) -> int:
    """Put a task in its CPU's line. Returns the station if `fill_seats` must follow, else NONE."""
    clock, task = state.clock[0], state.tasks[slot]
    index = cpu_of(clock, task)
    cpu = state.stations[index]
    if cpu.down:
        drop(clock, state.tasks, slot, OUTAGE)
        return NONE
    held_tasks = cpu.count[WAITING] + cpu.count[SERVED]
    if held_tasks > cpu.buffer_tasks or cpu.held_bits + task.size_bits > cpu.memory_bits:
        drop(clock, state.tasks, slot, BUFFER_FULL)
        return NONE

    settle(cpu, clock.now_s)
    enter_stage(task, QUEUE, clock.now_s)
    task.arrived_s = clock.now_s
    cpu.held_bits += task.size_bits
    take_ticket(clock, task, rank(clock, cpu, task))
    join(state.tasks, cpu, WAITING, slot)
    if cpu.filling or cpu.count[SERVED] >= cpu.seats:
        return NONE
    if cpu.seats == 1 and (task.ranked or cpu.order == BY_PRIORITY or cpu.order == BY_DEADLINE):
        # Others may arrive at this same instant, and the best of them must go first.
        cpu.filling = True
        schedule(clock, state.agenda, clock.now_s, FILL_SEATS, index)
        return NONE
    return index


@inner
def fill_seats(state: State, index: int) -> None:
    """Start waiting tasks on a settled CPU while it has room."""
    clock, tasks, cpu = state.clock[0], state.tasks, state.stations[index]
    while not cpu.filling and cpu.count[WAITING] and cpu.count[SERVED] < cpu.seats:
        slot = take_first(tasks, cpu, WAITING)
        task = tasks[slot]
        if task.expires_s < clock.now_s:
            cpu.held_bits -= task.size_bits
            drop(clock, tasks, slot, expiry_cause(task))
            continue
        enter_stage(task, RUN, clock.now_s)
        task.started_s = clock.now_s
        begin_service(clock, tasks, cpu, slot, task.work_cycles, share_weight(cpu, task.cpu_weight))
    if cpu.sharing == SPLIT:
        cpu.reserved = max(cpu.reserved, cpu.weight)
    plan_next_end(clock, tasks, state.agenda, cpu, index)


@inner
def stop_running(state: State, cpu: Record, complete: bool) -> int:
    """Take a settled CPU's first task out of service, pay for its cycles, and return its slot."""
    slot = cpu.root[SERVED]
    task = state.tasks[slot]
    cycles_left = end_service(state.tasks, cpu, share_weight(cpu, task.cpu_weight))
    if complete:
        cycles_left = 0.0
    energy_j = (task.work_cycles - cycles_left) * cpu.energy_per_cycle_j
    task.work_cycles = cycles_left
    task.energy_j += energy_j
    if task.server == LOCAL:
        task.device_energy_j += energy_j
    cpu.held_bits -= task.size_bits
    return slot


@inner
def finish_run(state: State, cpu: Record) -> None:
    """End the run that is due on a settled CPU. `fill_seats` must follow."""
    make_ready(state.clock[0], state.tasks, stop_running(state, cpu, True))


@inner
def drop_all(state: State, cpu: Record, cause: int) -> None:
    """Drop everything that runs or waits on a CPU."""
    clock, tasks = state.clock[0], state.tasks
    settle(cpu, clock.now_s)
    while cpu.count[SERVED]:
        drop(clock, tasks, stop_running(state, cpu, False), cause)
    while cpu.count[WAITING]:
        drop(clock, tasks, take_first(tasks, cpu, WAITING), cause)
    cpu.held_bits = 0.0
    cpu.due_s = math.inf
