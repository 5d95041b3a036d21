"""The event loop, and the life of a task: parents, upload, backhaul, queue, run, return.

At any moment a living task is in exactly one place: waiting for a parent, in the ready or parked list,
on the agenda, or in one line. That is why none is lost or runs twice.
"""

import math

from cosim_network.kernel.agenda import drop, enter_stage, make_ready, open_agenda, proceed_at, take_event
from cosim_network.kernel.backhaul import delivered, edge_delay_s, hop, log_hop, migrate, return_hop, site_of
from cosim_network.kernel.boundary import close_step, replan_servers
from cosim_network.kernel.compiling import entry, inner
from cosim_network.kernel.cpus import arrive, book, bring_to_life, cpu_of, fill_seats, finish_run
from cosim_network.kernel.endings import end_task
from cosim_network.kernel.prefetching import CACHED_TASKS, look_ahead
from cosim_network.kernel.state import (
    BACKHAUL,
    DECISION,
    FILL_SEATS,
    LEFT_MAP,
    LOCAL,
    NO_ROUTE,
    NONE,
    OFFLINE,
    PARENT_FAILED,
    PARENTS,
    PROCEED,
    RADIO_WAKES,
    RETURN,
    RUN,
    UPLOAD,
    Array,
    Record,
    State,
)
from cosim_network.kernel.stations import plan_next_end, settle
from cosim_network.kernel.uplink import finish_upload, queue_upload, start_sending


@entry
def run_step(state: State, until_s: float, present: Array, radiated_j: Array, use: Array) -> None:
    """Simulate up to and including `until_s`. The next step carries on from there."""
    replan_servers(state)
    open_agenda(state.clock[0], state.agenda, until_s)
    _advance(state)
    close_step(state, present, radiated_j, use)


@inner
def _advance(state: State) -> None:
    clock, stations = state.clock[0], state.stations
    crowded = clock.live > CACHED_TASKS
    while True:
        radio = cpu = cell = NONE
        if clock.ready_first != NONE:
            action, index = PROCEED, clock.ready_first
            clock.ready_first = state.tasks[index].right
        else:
            action, index = take_event(clock, state.agenda)
            if action == NONE:
                return
            if crowded and clock.heap_size == 0:
                look_ahead(state)

        if action == PROCEED:
            radio, cpu = _proceed(state, index)
        elif action == RADIO_WAKES:
            radio = index
        elif action == FILL_SEATS:
            cpu = index
            stations[index].filling = stations[index].updated_s > clock.now_s  # it was moved again
            settle(stations[index], clock.now_s)
        elif stations[index].due_s == clock.now_s:
            stations[index].due_s = math.inf
            settle(stations[index], clock.now_s)
            if index < clock.first_server:
                cell, radio = index, finish_upload(state, index)
            else:
                cpu = index
                finish_run(state, stations[index])

        if radio != NONE:
            start_sending(state, radio)
        if cell != NONE:
            plan_next_end(clock, state.tasks, state.agenda, stations[cell], cell)
        if cpu != NONE:
            fill_seats(state, cpu)


@inner
def _proceed(state: State, slot: int) -> tuple[int, int]:
    """Move a task on from the stage it has completed. Returns a radio and a CPU that now have work."""
    clock, task = state.clock[0], state.tasks[slot]
    on_map = state.devices[task.device].row != NONE
    stage = task.stage
    if task.unborn:
        for sibling in range(task.first, task.first + state.nodes[task.node].app_size):
            bring_to_life(state, state.tasks[sibling])
    if task.parked:
        task.spent_s[OFFLINE] += clock.now_s - task.since_s
        task.since_s = clock.now_s

    if task.cause != NONE or stage >= RUN:
        if stage != RETURN:
            _leave_cpu(state, task)
        if task.cause == NONE and task.site != NONE and task.result_bits > 0 and not delivered(state, task):
            if on_map:
                enter_stage(task, RETURN, clock.now_s)
                _wait_until(state, slot, return_hop(state, task))
                return NONE, NONE
            task.cause = LEFT_MAP
        end_task(state, slot)
        return NONE, NONE

    if stage <= PARENTS:
        if not on_map and task.site == NONE:
            drop(clock, state.tasks, slot, LEFT_MAP)
            return NONE, NONE
        has_parents = state.nodes[task.node].parents > 0
        if stage == DECISION and has_parents:
            # Until its inputs are on their way, its time counts as waiting for parents all the same.
            task.stage = PARENTS
            inputs_s = _fetch_inputs(state, task)
            if inputs_s > clock.now_s:
                task.stage = PARENTS if inputs_s < math.inf else DECISION
                _wait_until(state, slot, inputs_s)
                return NONE, NONE
        task.parked = False
        if task.server != LOCAL and task.site == NONE:
            if task.unsent_bits > 0 or not has_parents:
                enter_stage(task, UPLOAD, clock.now_s)
                queue_upload(state, slot)
                return task.device, NONE
            task.site = site_of(state, task)

    if task.server != LOCAL:
        if clock.migrating and task.server >= 0 and task.site == site_of(state, task):
            migrate(state, task, state.migration_shares)
        origin, destination = task.site, site_of(state, task)
        if origin != destination:
            enter_stage(task, BACKHAUL, clock.now_s)
            arrival_s = hop(state, task, destination, task.size_bits + task.input_bits)
            if arrival_s == math.inf:
                drop(clock, state.tasks, slot, NO_ROUTE)
                return NONE, NONE
            if task.migrated and clock.hops < len(state.hops):
                log_hop(state, task, origin, arrival_s)
            proceed_at(state, slot, arrival_s)
            return NONE, NONE
    return NONE, arrive(state, slot)


@inner
def _wait_until(state: State, slot: int, time_s: float) -> None:
    """Let a task proceed at `time_s` or, if that is never, try again when the next step begins."""
    clock, task = state.clock[0], state.tasks[slot]
    task.parked = time_s == math.inf
    if task.parked:
        task.spent_s[max(task.stage, PARENTS)] += clock.now_s - task.since_s
        task.since_s = clock.now_s
        task.right, clock.parked = clock.parked, slot
    else:
        proceed_at(state, slot, time_s)


@inner
def _fetch_inputs(state: State, task: Record) -> float:
    """When the outputs of a task's finished parents are where it runs. Those on the device join its upload."""
    clock, node = state.clock[0], state.nodes[task.node]
    ready_s = clock.now_s
    task.input_bits = 0.0
    for index in range(node.first_parent, node.first_parent + node.parents):
        edge = state.edges[index]
        parent = state.tasks[task.first + edge.other]
        if edge.bits == 0 or parent.server == task.server:
            continue
        if parent.server == LOCAL:
            task.input_bits += edge.bits
        else:
            sent_s = clock.now_s if task.parked else parent.finished_s
            ready_s = max(ready_s, sent_s + edge_delay_s(state, parent, task, edge.bits))
    task.unsent_bits = task.size_bits + task.input_bits
    return ready_s


@inner
def _leave_cpu(state: State, task: Record) -> None:
    """A task has run, or never will: release its children, which fail with it."""
    clock, node = state.clock[0], state.nodes[task.node]
    book(state.stations[cpu_of(clock, task)], task, -1)
    for index in range(node.first_child, node.first_child + node.children):
        slot = task.first + state.edges[index].other
        child = state.tasks[slot]
        if task.cause != NONE:
            child.cause = PARENT_FAILED
        child.pending_parents -= 1
        if child.pending_parents == 0:
            make_ready(clock, state.tasks, slot)
