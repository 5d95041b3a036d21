"""What changes between two steps: new links, devices that left, outages, moves, and new tasks."""

import math

from cosim_network.kernel.agenda import drop, make_ready, proceed_at, schedule
from cosim_network.kernel.backhaul import migrate
from cosim_network.kernel.compiling import entry, inner
from cosim_network.kernel.cpus import bring_to_life, drop_all, rank
from cosim_network.kernel.lines import join, take_first
from cosim_network.kernel.state import (
    DECISION,
    DONE,
    FILL_SEATS,
    LEFT_MAP,
    NONE,
    OUTAGE,
    SERVED,
    SPLIT,
    STAGES,
    WAITING,
    Array,
    Record,
    State,
)
from cosim_network.kernel.stations import plan_next_end, settle
from cosim_network.kernel.uplink import leave_radio, start_sending, stop_sending

_STAGE_COUNT = len(STAGES)


@inner
def close_step(state: State, present: Array, radiated_j: Array, use: Array) -> None:
    """Take all uploads off the air, and read out what each device radiated and each site and server did."""
    clock = state.clock[0]
    for index in range(clock.cloud + 1):
        station = state.stations[index]
        settle(station, clock.now_s)
        use[0, index], use[1, index], use[2, index] = (station.served, station.waiting_area, station.memory_area)
        use[3, index] = station.offered
        station.offered = station.served = station.waiting_area = station.memory_area = station.reserved = 0.0
        if index < clock.first_server:
            while station.count[SERVED]:
                stop_sending(state, station, False)
            station.due_s = math.inf
    for index in present:
        radiated_j[index] = state.devices[index].radiated_j
        state.devices[index].radiated_j = 0.0


@entry
def open_step(state: State, before: Array, present: Array, interruption_s: Array, server_down: Array) -> None:
    """Apply new links and outages. Work on a device that has left, or a server that has failed, is lost."""
    clock, tasks = state.clock[0], state.tasks
    clock.step_start_s = clock.now_s
    for index in before:
        state.devices[index].row = NONE
    for row, index in enumerate(present):
        device = state.devices[index]
        device.row = row
        device.resume_s = max(device.resume_s, clock.now_s + interruption_s[row])
        settle(state.stations[clock.cloud + 1 + index], clock.now_s)
        start_sending(state, index)

    for index in before:
        device = state.devices[index]
        if device.row != NONE:
            continue
        drop_all(state, state.stations[clock.cloud + 1 + index], LEFT_MAP)
        while device.sending != NONE or device.count[WAITING]:
            slot = take_first(tasks, device, WAITING) if device.sending == NONE else device.sending
            device.sending = NONE
            leave_radio(device, tasks[slot], clock.now_s)
            drop(clock, tasks, slot, LEFT_MAP)

    for server, down in enumerate(server_down):
        cpu = state.stations[clock.first_server + server]
        cpu.down = down
        if down:
            drop_all(state, cpu, OUTAGE)

    while clock.parked != NONE:
        slot = clock.parked
        clock.parked = tasks[slot].right
        make_ready(clock, tasks, slot)


@entry
def review_queues(state: State, waiting_shares: Array) -> None:
    """Rank the servers' waiting tasks by their urgency now, and migrate some if there are shares for it."""
    clock, tasks = state.clock[0], state.tasks
    for index in range(clock.first_server, clock.cloud):
        cpu = state.stations[index]
        staying = last = NONE
        while cpu.count[WAITING]:
            slot = take_first(tasks, cpu, WAITING)
            if len(waiting_shares) and migrate(state, tasks[slot], waiting_shares):
                cpu.held_bits -= tasks[slot].size_bits
                make_ready(clock, tasks, slot)
                continue
            tasks[slot].right = NONE
            if last == NONE:
                staying = slot
            else:
                tasks[last].right = slot
            last = slot
        while staying != NONE:
            slot, staying = staying, tasks[staying].right
            tasks[slot].key = rank(clock, cpu, tasks[slot])
            join(tasks, cpu, WAITING, slot)


@entry
def move_server(state: State, server: int, site: int, downtime_s: float) -> None:
    """Put a server on another site. Its tasks go with it, and wait while it is offline."""
    clock = state.clock[0]
    cpu = state.stations[clock.first_server + server]
    cpu.site = site
    cpu.updated_s = max(cpu.updated_s, clock.now_s + downtime_s)
    cpu.filling = True
    schedule(clock, state.agenda, cpu.updated_s, FILL_SEATS, clock.first_server + server)


@inner
def replan_servers(state: State) -> None:
    """Fix this step's equal splits, and plan anew for servers whose rate or pause has changed."""
    clock = state.clock[0]
    for index in range(clock.first_server, clock.cloud):
        cpu = state.stations[index]
        if cpu.sharing == SPLIT:
            cpu.reserved = cpu.assigned_weight
        plan_next_end(clock, state.tasks, state.agenda, cpu, index)


@inner
def _allocate(state: State, size: int) -> int:
    """The first of the next `size` free slots in a row. Tasks that lie in order are faster to go through."""
    clock = state.clock[0]
    first = slot = clock.next_slot
    while slot < min(first + size, clock.slots):
        slot += 1
        if state.taken[slot - 1]:
            first = slot
    clock.next_slot = first + size
    clock.slots = max(clock.slots, clock.next_slot)
    return first


@inner
def _optional(column: Array, row: int, default: float) -> float:
    return column[row] if len(column) else default


@entry
def admit(state: State, batch: Record, choices: Record, step: int, slots: Array) -> None:
    """Take in decided tasks, and note their `slots`. `choices` holds an action's columns; those left out are empty."""
    clock = state.clock[0]
    if clock.next_slot > 2 * clock.live:  # most slots behind it are free again
        clock.next_slot = 0
    first = NONE
    for row in range(len(batch.task_id)):
        node = state.nodes[batch.node[row]]
        if node.position == 0:
            first = _allocate(state, node.app_size)
        slot = slots[row] = first + node.position
        task, state.taken[slot] = state.tasks[slot], True
        task.first, task.open_tasks, task.pending_parents = first, node.app_size, node.parents
        task.stage, task.worst_status = DECISION, DONE
        task.status = task.app_status = task.cause = NONE
        task.migrated = task.parked = task.downlinked = False
        task.arrived_s = task.started_s = math.nan
        task.energy_j = task.device_energy_j = task.input_bits = 0.0

        task.task_id, task.step, task.node = batch.task_id[row], step, batch.node[row]
        task.device, task.type, task.site = batch.device[row], batch.type[row], batch.site[row]
        task.size_bits = task.unsent_bits = batch.size_bits[row]
        task.cycles, task.result_bits = batch.cycles[row], batch.result_bits[row]
        task.created_s, task.deadline_s = batch.created_s[row], batch.deadline_s[row]
        task.decided_s = task.since_s = max(clock.now_s, task.created_s)
        for stage in range(_STAGE_COUNT):
            task.spent_s[stage] = 0.0
        task.spent_s[DECISION] = task.decided_s - task.created_s

        task.server = task.first_server = choices.target[row]
        task.work_cycles = choices.work_cycles[row]
        priority = _optional(choices.priority, row, math.nan)
        task.ranked = not math.isnan(priority)
        task.priority = priority if task.ranked else batch.priority[row]
        task.urgency = _optional(choices.urgency, row, 0.0)
        task.power_ratio = _optional(choices.power_w, row, clock.power_w) / clock.power_w
        task.bandwidth_weight = _optional(choices.bandwidth_weight, row, 1.0)
        task.cpu_weight = _optional(choices.cpu_weight, row, 1.0)
        task.expires_s = task.decided_s + _optional(choices.timeout_s, row, math.inf)
        if clock.drop_late:
            task.expires_s = min(task.expires_s, task.deadline_s)

        task.unborn = True
        if task.decided_s == clock.now_s:
            bring_to_life(state, task)
        clock.live += 1
        if node.parents == 0:
            proceed_at(state, slot, task.decided_s)
