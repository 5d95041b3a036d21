"""What happens next: timed appointments, and a list of tasks that proceed right now.

The time until the links' next update is cut into short buckets. An appointment goes unsorted into its bucket, and only
the present bucket is kept in order, in a binary heap. One more bucket, the last, holds everything later.
"""

import math
from collections.abc import Callable
from typing import cast

from numba.cpython.unsafe.numbers import trailing_zeros

from cosim_network.compiling import fetch_early, inner, rare
from cosim_network.kernel.state import PARENTS, PROCEED, RUN_ENDS, SERVED, UPLOAD_ENDS, Agenda, Appointment, State, Task
from cosim_network.memory import NONE

_ACTION_BITS = 3
_ACTION = (1 << _ACTION_BITS) - 1
_BUCKETS_PER_APPOINTMENT = 4
_lowest_bit = cast(Callable[[int], int], trailing_zeros)


@inner
def _precedes(appointment: Appointment, time_s: float, code: int) -> bool:
    """Ties go by number, so that siblings keep their order, however the buckets are laid out."""
    return (appointment.time_s < time_s) | ((appointment.time_s == time_s) & (appointment.code < code))


@inner
def _push(agenda: Agenda, hole: int, time_s: float, code: int) -> None:
    heap = agenda.heap
    while hole > 0:
        parent = (hole - 1) >> 1
        if _precedes(heap[parent], time_s, code):
            break
        heap[hole] = heap[parent]
        hole = parent
    heap[hole].time_s, heap[hole].code = time_s, code


@rare
def _file(agenda: Agenda, time_s: float, code: int) -> None:
    bucket = len(agenda.first) - 1
    agenda.pending += 1
    if time_s <= agenda.end_s:
        bucket = min(int((time_s - agenda.start_s) * agenda.buckets_per_s), agenda.buckets - 1)
        if bucket <= agenda.bucket:
            _push(agenda, agenda.heap_size, time_s, code)
            agenda.heap_size += 1
            return
        agenda.filled[bucket >> 6] |= 1 << (bucket & 63)
    entry = agenda.free
    if entry == NONE:
        entry = agenda.used
        agenda.used += 1
    else:
        agenda.free = agenda.pool[entry].next
    appointment = agenda.pool[entry]
    appointment.time_s, appointment.code, appointment.next = time_s, code, agenda.first[bucket]
    agenda.first[bucket] = entry


@inner
def _take_out(agenda: Agenda, entry: int) -> tuple[float, int, int]:
    """Free a bucket's entry, and return its time, its code and the next entry."""
    appointment = agenda.pool[entry]
    following, appointment.next, agenda.free = appointment.next, agenda.free, entry
    return appointment.time_s, appointment.code, following


@inner
def schedule(agenda: Agenda, time_s: float, action: int, index: int) -> None:
    """Add an appointment. None is ever cancelled; whoever handles one checks that it still holds."""
    _file(agenda, time_s, index << _ACTION_BITS | action)


@rare
def open_agenda(state: State, end_s: float) -> None:
    """Lay out buckets until `end_s`, a few for each appointment to be expected, and sort in those that still hold."""
    agenda = state.agenda
    agenda.start_s, agenda.end_s, agenda.bucket = state.now_s, end_s, NONE
    agenda.buckets = min(_BUCKETS_PER_APPOINTMENT * max(agenda.taken, state.live) + 1, len(agenda.first) - 1)
    agenda.buckets_per_s, agenda.taken = agenda.buckets / max(end_s - state.now_s, 1e-9), 0
    entry, agenda.first[-1], agenda.pending = agenda.first[-1], NONE, 0
    while entry != NONE:
        time_s, code, entry = _take_out(agenda, entry)
        action, index = code & _ACTION, code >> _ACTION_BITS
        if action == UPLOAD_ENDS and state.cells[index].due_s != time_s:
            continue
        if action != RUN_ENDS or state.nodes[index].due_s == time_s:
            _file(agenda, time_s, code)


@inner
def _fetch_ahead(state: State) -> None:
    """Have the processor fetch what the next buckets need. In a large city, that is no longer in its cache."""
    agenda, word = state.agenda, max(state.agenda.bucket, 0) >> 6
    buckets = agenda.filled[word]
    if not buckets:
        return
    code = agenda.pool[agenda.first[(word << 6) + _lowest_bit(buckets)]].code
    action, slot = code & _ACTION, code >> _ACTION_BITS
    if action == RUN_ENDS:
        fetch_early(state.nodes[slot])
        slot = state.nodes[slot].root[SERVED]
    elif action == UPLOAD_ENDS:
        slot = state.cells[slot].root[SERVED]
    if 0 <= slot < state.slots:
        fetch_early(state.tasks[slot])
    buckets &= buckets - 1
    if buckets:
        fetch_early(agenda.pool[agenda.first[(word << 6) + _lowest_bit(buckets)]])


@inner
def take_next(state: State, until_s: float) -> tuple[int, int]:
    """Move the clock to the next appointment, and return its action and index; NONE if there is none by `until_s`."""
    agenda = state.agenda
    heap, time_s, code = agenda.heap, math.inf, NONE
    if agenda.heap_size == 0:
        word = max(agenda.bucket, 0) >> 6
        while agenda.filled[word] == 0:
            word += 1
            if word << 6 >= agenda.buckets:
                agenda.end_s = agenda.end_s if until_s < agenda.end_s else -math.inf
                return NONE, NONE
        agenda.bucket = (word << 6) + _lowest_bit(agenda.filled[word])
        agenda.filled[word] &= agenda.filled[word] - 1
        entry, agenda.first[agenda.bucket] = agenda.first[agenda.bucket], NONE
        if agenda.pool[entry].next == NONE and agenda.pool[entry].time_s <= until_s:  # the usual case
            time_s, code, entry = _take_out(agenda, entry)
        while entry != NONE:
            later_s, other, entry = _take_out(agenda, entry)
            _push(agenda, agenda.heap_size, later_s, other)
            agenda.heap_size += 1
    if code == NONE:
        time_s, code = heap[0].time_s, heap[0].code
        if time_s > until_s:
            return NONE, NONE
        agenda.heap_size -= 1
        last, hole, child = agenda.heap_size, 0, 1
        while child < last:
            child += _precedes(heap[child + 1], heap[child].time_s, heap[child].code)
            heap[hole] = heap[child]
            hole, child = child, 2 * child + 1
        _push(agenda, hole, heap[last].time_s, heap[last].code)
    _fetch_ahead(state)
    state.now_s = time_s
    agenda.pending -= 1
    agenda.taken += 1
    return code & _ACTION, code >> _ACTION_BITS


@inner
def make_ready(state: State, slot: int) -> None:
    """Let a task proceed at the current instant, after those already ready."""
    state.tasks[slot].right = NONE
    if state.ready_first == NONE:
        state.ready_first = slot
    else:
        state.tasks[state.ready_last].right = slot
    state.ready_last = slot


@inner
def proceed_at(state: State, slot: int, time_s: float) -> None:
    """Let a task proceed at `time_s` or, if that is never, try again at the links' next update."""
    task = state.tasks[slot]
    task.parked = time_s == math.inf
    if task.parked:
        enter_stage(task, task.stage, state.now_s)
        task.right, state.parked = state.parked, slot
    elif time_s > state.now_s:
        schedule(state.agenda, time_s, PROCEED, slot)
    else:
        make_ready(state, slot)


@inner
def drop(state: State, slot: int, cause: int) -> None:
    """End a task that is in no line and has no appointment."""
    state.tasks[slot].cause = cause
    make_ready(state, slot)


@inner
def enter_stage(task: Task, stage: int, now_s: float) -> None:
    """Book the time since the task's last change to the stage it leaves. Once decided, it waits for its parents."""
    task.spent_s[max(task.stage, PARENTS)] += now_s - task.since_s
    task.since_s = now_s
    task.stage = stage


@inner
def log(state: State, kind: int, time_s: float, device: int, task_id: int, origin: int, destination: int) -> None:
    """Add a row to the events table."""
    event = state.events[state.logged]
    event.kind, event.time_s, event.device, event.task_id = kind, time_s, device, task_id
    event.server, event.origin, event.destination = NONE, origin, destination
    state.logged += 1
