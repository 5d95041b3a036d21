"""The event loop. It runs the links' clock and the decision clock, and can pause at any instant and go on."""

import math

from cosim_network.compiling import call, entry, inner, rare, stopwatch_ns
from cosim_network.kernel.agenda import make_ready, open_agenda, take_next
from cosim_network.kernel.batteries import check_battery
from cosim_network.kernel.changes import reconnect, silence
from cosim_network.kernel.cpus import fill_seats, stop_running
from cosim_network.kernel.deciding import admit, gather, plan_decision, time_of
from cosim_network.kernel.life import proceed
from cosim_network.kernel.state import BATTERY_CHECK, FILL_SEATS, PROCEED, RUN_ENDS, SENDER_WAKES, UPLOAD_ENDS, State
from cosim_network.kernel.stations import plan_next_end, read_gauges, settle
from cosim_network.kernel.uplink import finish_upload, start_sending
from cosim_network.memory import NONE
from cosim_network.radio.sidelink import update_sidelink

ARRIVED, DECIDE, CROWDED = range(3)


@entry
def advance(state: State, until_s: float, deciding: bool) -> int:
    """Take in the batch, do what is due now, and simulate up to and including `until_s`.

    Updates and decisions that are due at a later `until_s` are left to the next call, so that the caller can first
    bring what is new at that instant. It stops early with DECIDE if the batch needs choices, and with CROWDED if the
    agenda or the events need room. An `until_s` in the past lets no time pass, and moves no task on. Without
    `deciding`, which needs such a time, no task is decided.
    """
    while True:
        stop = ARRIVED if state.interrupted else _do_what_is_due(state, deciding)
        if stop != ARRIVED or until_s < state.now_s:
            return stop
        if state.agenda.end_s == -math.inf:
            open_agenda(state, state.update_s if state.update_s < math.inf else until_s)
        stop_s = min(until_s, state.agenda.end_s, state.decision_s)
        state.interrupted = not _run_until(state, stop_s)
        if state.interrupted:
            return CROWDED
        if stop_s == state.update_s:
            read_gauges(state, state.history[state.updates % len(state.history)])
        if stop_s == until_s:
            return ARRIVED


@inner
def _do_what_is_due(state: State, deciding: bool) -> int:
    if _crowded(state, room_needed(state)):
        return CROWDED
    if state.update_s <= state.now_s:
        state.updates += 1
        state.update_s, state.links_changed = time_of(state, state.updates * state.update_interval_ns), True
    if state.links_changed:
        silence(state)
        elapsed_s = state.now_s - state.radio.now_s
        call(state.connect, (state.radio, state.now_s))
        if len(state.sidelink.zones):
            update_sidelink(state.sidelink, state.radio, elapsed_s)
        reconnect(state)
    while True:
        admit(state)
        plan_decision(state)
        if state.decision_s > state.now_s or not deciding:
            return ARRIVED
        gather(state)
        if state.batch.count and not state.rule:
            return DECIDE
        if state.batch.count:
            state.deciding_ns -= stopwatch_ns()
            call(state.rule, (state, state.batch))
            state.deciding_ns += stopwatch_ns()


@entry
def room_needed(state: State) -> int:
    """The most appointments and events that an update of the links and a decision can add."""
    return 6 * (len(state.radio.present) + len(state.cells)) + len(state.inbox) + 16


@inner
def _crowded(state: State, needed: int) -> bool:
    return state.agenda.pending + needed > len(state.agenda.pool) or state.logged + needed > len(state.events)


@rare
def _run_until(state: State, stop_s: float) -> bool:
    """Handle all that is due up to `stop_s`. Returns False if it had to stop for lack of room."""
    while not _crowded(state, 8):
        sender = node = cell = NONE
        if state.ready_first != NONE:
            action, index = PROCEED, state.ready_first
            state.ready_first = state.tasks[index].right
        else:
            action, index = take_next(state, stop_s)
        if action == NONE:
            state.now_s = stop_s
            return True

        if action == PROCEED:
            sender, node = proceed(state, index)
        elif action == SENDER_WAKES:
            sender = index
        elif action == BATTERY_CHECK and state.batteries[index].due_s == state.now_s:
            check_battery(state, index)
        elif action == UPLOAD_ENDS and state.cells[index].due_s == state.now_s:
            state.cells[index].due_s = math.inf
            settle(state.cells[index], state.now_s)
            cell, sender = index, finish_upload(state, index)
        elif action == FILL_SEATS or (action == RUN_ENDS and state.nodes[index].due_s == state.now_s):
            node, station = index, state.nodes[index]
            settle(station, state.now_s)
            if action == FILL_SEATS:
                station.filling = station.updated_s > state.now_s  # it was moved again
            else:
                station.due_s = math.inf
                make_ready(state, stop_running(state, station, True))

        if sender != NONE:
            start_sending(state, sender)
        if cell != NONE:
            plan_next_end(state, state.cells[cell], UPLOAD_ENDS, cell)
        if node != NONE:
            fill_seats(state, node)
    return False
