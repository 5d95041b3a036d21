"""The decision clock: gathering the tasks that are due, and taking them in once they are decided."""

import math

from cosim_network.compiling import entry, fetch_early, inner, rare
from cosim_network.kernel.agenda import log, make_ready
from cosim_network.kernel.backhaul import output_bits
from cosim_network.kernel.batteries import count_time
from cosim_network.kernel.caches import bound_target, note_use
from cosim_network.kernel.cpus import book, host_of, own_node, speed_of
from cosim_network.kernel.state import (
    DECISION,
    DONE,
    LOCAL,
    NO_CHANNEL,
    NO_COVERAGE,
    PEER,
    PEER_LOST,
    REFUSED,
    STAGE_COUNT,
    TIMEOUT,
    UAV_LANDED,
    Batch,
    Choice,
    State,
)
from cosim_network.kernel.survey import home_site
from cosim_network.kernel.uplink import sender_of
from cosim_network.memory import NONE
from cosim_network.workload.tasks import Arrival


@inner
def time_of(state: State, elapsed_ns: int) -> float:
    """All clocks count whole nanoseconds from the start, so that their ticks meet exactly."""
    return state.start_s + elapsed_ns / 1e9


@inner
def plan_decision(state: State) -> None:
    """Find the next tick at which a task waits. The ticks before it cost nothing."""
    state.decision_s = math.inf
    if state.inbox_next < len(state.inbox):
        due_s = state.decision_s = max(state.inbox[state.inbox_next].created_s, state.now_s)
        interval_ns = state.decision_interval_ns
        if interval_ns:
            tick = int((due_s - state.start_s) * 1e9 / interval_ns)
            while time_of(state, tick * interval_ns) < due_s:
                tick += 1
            state.decision_s = time_of(state, tick * interval_ns)


@inner
def _undecided(choice: Choice) -> None:
    choice.target, choice.kept_home, choice.group = LOCAL, NONE, NONE
    choice.work_cycles = choice.priority = choice.power_w = choice.cpu_hz = choice.target_cpu_hz = math.nan
    choice.share = 1.0
    choice.target_wait_s = choice.home_wait_s = choice.air_wait_s = math.inf
    choice.urgency, choice.timeout_s, choice.bandwidth_weight, choice.cpu_weight = 0.0, math.inf, 1.0, 1.0


@entry
def clear_choices(batch: Batch) -> None:
    """Leave each of a batch's tasks on its device, with every other part as the scenario has it."""
    for row in range(batch.count):
        _undecided(batch.choices[row])


@inner
def _fetch_device(state: State, device: int) -> None:
    """Have the processor fetch the records that a decision reads."""
    fetch_early(state.nodes[own_node(state, device)])
    fetch_early(state.senders[sender_of(state, device, False)])
    fetch_early(state.radio.terminals[device])
    fetch_early(state.radio.links[device, 0])


@rare
def gather(state: State) -> None:
    """Move the tasks that exist by now from the inbox into the batch.

    Some leave no choice, and start at once: their device has stopped, or their input is at a site already.
    """
    batch, first = state.batch, NONE
    while state.inbox_next < len(state.inbox) and state.inbox[state.inbox_next].created_s <= state.now_s:
        batch.tasks[batch.count] = state.inbox[state.inbox_next]
        task, choice = batch.tasks[batch.count], batch.choices[batch.count]
        state.inbox_next += 1
        _fetch_device(state, task.device)
        task.device_row = state.devices[task.device].row
        _undecided(choice)
        if task.site == NONE and state.devices[task.device].stopped == NONE:
            batch.count += 1
        else:
            choice.target = LOCAL if task.site == NONE else state.cell_servers[task.site, 0]
            first = _admit(state, task, choice, first)


@inner
def admit(state: State) -> None:
    """Start the batch's tasks on their way."""
    batch, first = state.batch, NONE
    for row in range(batch.count):
        first = _admit(state, batch.tasks[row], batch.choices[row], first)
    batch.count = 0


@inner
def share_of(state: State, device: int, choice: Choice) -> float:
    """The part of a task that really leaves its device."""
    if choice.target == LOCAL or choice.target == own_node(state, device) or choice.share == 0:
        return 0.0
    return choice.share if state.splits else 1.0


@inner
def offloaded_cycles(state: State, task: Arrival, choice: Choice) -> float:
    """The cycles that the offloaded part of a task really takes."""
    if math.isnan(choice.work_cycles):
        cycles = share_of(state, task.device, choice) * task.cycles
        return cycles + state.dispatch_cycles * (0 <= choice.target < state.cloud)
    return choice.work_cycles


@inner
def may_ask(state: State, device: int, peer: int) -> bool:
    """Whether the scenario lets one device send tasks to another."""
    return state.sidelink.asks[device] and state.sidelink.helps[peer]


@inner
def power_of(state: State, choice: Choice) -> float:
    """The power that a task is really sent with."""
    return state.power_w if math.isnan(choice.power_w) else min(choice.power_w, state.max_power_w)


@inner
def _allocate(state: State, size: int) -> int:
    """The first of the next `size` free slots in a row. Tasks that lie close together are faster to go through."""
    if state.next_slot > 2 * state.live + 64:  # most slots behind it are free again
        state.next_slot = 0
    first = slot = state.next_slot
    while slot < min(first + size, state.slots):
        slot += 1
        if state.taken[slot - 1]:
            first = slot
    state.next_slot = first + size
    state.slots = max(state.slots, state.next_slot)
    for slot in range(first, first + size):
        state.taken[slot] = True
    return first


@rare
def _admit(state: State, new: Arrival, choice: Choice, first: int) -> int:
    """Take in one task. `first` is the first slot of the previous task's application, and its own is returned."""
    vertex, now_s = state.vertices[new.node], state.now_s
    if vertex.position == 0:
        first = _allocate(state, vertex.app_size)
        if choice.kept_home == NO_CHANNEL:
            log(state, REFUSED, now_s, new.device, new.task_id, state.radio.terminals[new.device].site, NONE)
    slot = first + vertex.position
    task = state.tasks[slot]
    fetch_early(state.tasks[min(slot + 4, len(state.tasks) - 1)])
    task.first, task.open_tasks, task.unsent_tasks, task.pending_parents = first, vertex.app_size, 0, vertex.parents
    task.stage, task.worst_status = DECISION, DONE
    task.status = task.app_status = task.cause = NONE
    task.migrated = task.parked = task.downlinked = task.begun = task.unsent = False
    task.part_ended = task.ended_at_home = task.parted = False
    task.twin = task.sender = task.cache_hit = NONE
    task.arrived_s = task.started_s = math.nan
    task.energy_j = task.device_energy_j = task.input_bits = 0.0

    task.task_id, task.step, task.node = new.task_id, state.step, new.node
    task.device, task.type, task.site, task.service = new.device, new.type, new.site, new.service
    task.size_bits, task.cycles, task.result_bits = new.size_bits, new.cycles, new.result_bits
    task.created_s, task.deadline_s = new.created_s, new.deadline_s
    task.decided_s = task.since_s = now_s
    for stage in range(STAGE_COUNT):
        task.spent_s[stage] = 0.0
    task.spent_s[DECISION] = now_s - new.created_s

    task.kept_home = NO_COVERAGE if state.radio.terminals[new.device].site == NONE else choice.kept_home
    task.ranked = not math.isnan(choice.priority)
    task.priority = choice.priority if task.ranked else new.priority
    task.urgency, task.power_w = choice.urgency, power_of(state, choice)
    task.bandwidth_weight, task.cpu_weight = choice.bandwidth_weight, choice.cpu_weight
    task.expires_s = min(now_s + choice.timeout_s, new.deadline_s if state.drop_late else math.inf)
    state.any_urgency |= task.ranked and choice.urgency != 0
    device = state.devices[new.device]
    if math.isnan(device.fresh_s):
        count_time(state, device)
        device.fresh_s = new.created_s

    shed = choice.timeout_s == 0
    share = 0.0 if shed else share_of(state, new.device, choice)
    if shed:
        task.cause = TIMEOUT
    elif new.service != NONE:
        choice.target = bound_target(state, new, choice.target if share else LOCAL)
        note_use(state, new, choice.target, state.cell_servers[home_site(state, new.device), 0])
    task.share, task.comes_home = share, share > 0 and (share < 1 or choice.target > state.cloud)
    if share == 0:
        _assign(state, slot, LOCAL, 1.0, 0.0 if shed else new.cycles, choice.cpu_hz)
        return first
    if share < 1:
        task.twin = _allocate(state, 1)
        state.tasks[task.twin] = task
        state.tasks[task.twin].twin = slot
        state.twins += 1
        _assign(state, task.twin, LOCAL, 1 - share, (1 - share) * new.cycles, choice.cpu_hz)
    if task.comes_home:
        task.result_bits = share * output_bits(state, new)
    _assign(state, slot, choice.target, share, offloaded_cycles(state, new, choice), choice.target_cpu_hz)
    if task.server == PEER and not may_ask(state, new.device, task.peer):
        task.cause = PEER_LOST
    if state.nodes[task.host].closed and not state.nodes[task.host].down:  # its UAV is on its way home
        task.cause = UAV_LANDED
    task.unsent = task.server != PEER and new.site == NONE
    if task.unsent:
        device.unsent_apps += state.tasks[first].unsent_tasks == 0
        state.tasks[first].unsent_tasks += 1
    return first


@rare
def _assign(state: State, slot: int, target: int, part: float, cycles: float, cpu_hz: float) -> None:
    """Bring a task, or one part of it, to life at a target."""
    task = state.tasks[slot]
    task.host, task.part, task.unsent_bits = host_of(state, target, task.device), part, part * task.size_bits
    task.server = task.first_server = PEER if target > state.cloud else target
    task.peer = target - own_node(state, 0) if target > state.cloud else NONE
    task.speed = speed_of(state.nodes[task.host], cpu_hz)
    task.work_cycles = cycles / task.speed
    if task.host < state.cloud:
        state.least_cycles = min(state.least_cycles, task.work_cycles)
    book(state, task, +1)
    state.nodes[task.host].offered += task.work_cycles
    state.live += 1
    if task.pending_parents == 0:
        make_ready(state, slot)
