"""What happens next: timed events, and a list of tasks that proceed right now.

A step is cut into short buckets of time. An event goes unsorted into its bucket, and only the present
bucket is kept in order, in a binary heap. One more bucket, the last, holds everything after the step.
"""

import math

from numba.cpython.unsafe.numbers import trailing_zeros

from cosim_network.kernel.compiling import inner
from cosim_network.kernel.state import NONE, PROCEED, Agenda, Array, Record, State


@inner
def _sift_up(heap: Array, hole: int, time_s: float, code: int) -> None:
    while hole > 0:
        parent = (hole - 1) >> 1
        if heap[parent].time_s <= time_s:
            break
        heap[hole] = heap[parent]
        hole = parent
    heap[hole].time_s, heap[hole].code = time_s, code


@inner
def _file(clock: Record, agenda: Agenda, time_s: float, code: int) -> None:
    bucket = len(agenda.first) - 1
    if time_s <= clock.until_s:
        bucket = min(int((time_s - clock.step_start_s) * clock.buckets_per_s), clock.buckets - 1)
        if bucket <= clock.bucket:
            _sift_up(agenda.heap, clock.heap_size, time_s, code)
            clock.heap_size += 1
            return
        agenda.filled[bucket >> 6] |= 1 << (bucket & 63)
    entry = clock.free_event
    if entry == NONE:
        entry = clock.events
        clock.events += 1
    else:
        clock.free_event = agenda.events[entry].next
    event = agenda.events[entry]
    event.time_s, event.code, event.next = time_s, code, agenda.first[bucket]
    agenda.first[bucket] = entry


@inner
def _take_out(clock: Record, agenda: Agenda, entry: int) -> tuple[float, int, int]:
    """Free a bucket's entry, and return its time, its code and the next entry."""
    event = agenda.events[entry]
    following, event.next, clock.free_event = event.next, clock.free_event, entry
    return event.time_s, event.code, following


@inner
def schedule(clock: Record, agenda: Agenda, time_s: float, action: int, index: int) -> None:
    """Add an event. Events are never cancelled; whoever handles one checks that it still holds."""
    _file(clock, agenda, time_s, index << 2 | action)


@inner
def open_agenda(clock: Record, agenda: Agenda, until_s: float) -> None:
    """Lay out the buckets of a step, a few for each event, and sort in the events known so far."""
    clock.until_s, clock.bucket = until_s, NONE
    clock.buckets = min(16 * clock.live + 1, len(agenda.first) - 1)
    clock.buckets_per_s = clock.buckets / max(until_s - clock.step_start_s, 1e-9)
    entry, agenda.first[-1] = agenda.first[-1], NONE
    while entry != NONE:
        time_s, code, entry = _take_out(clock, agenda, entry)
        _file(clock, agenda, time_s, code)


@inner
def take_event(clock: Record, agenda: Agenda) -> tuple[int, int]:
    """Move the clock to the step's next event, and return its action and index; NONE when none is left."""
    heap = agenda.heap
    if clock.heap_size == 0:
        word = max(clock.bucket, 0) >> 6
        while agenda.filled[word] == 0:
            word += 1
            if word << 6 >= clock.buckets:
                clock.now_s, clock.until_s = clock.until_s, -math.inf
                return NONE, NONE
        clock.bucket = (word << 6) + trailing_zeros(agenda.filled[word])  # type: ignore[call-arg,operator]
        agenda.filled[word] &= agenda.filled[word] - 1
        entry, agenda.first[clock.bucket] = agenda.first[clock.bucket], NONE
        if agenda.events[entry].next == NONE:  # the usual case: alone in its bucket
            clock.now_s, code, _ = _take_out(clock, agenda, entry)
            return code & 3, code >> 2
        while entry != NONE:
            time_s, code, entry = _take_out(clock, agenda, entry)
            _sift_up(heap, clock.heap_size, time_s, code)
            clock.heap_size += 1

    clock.now_s, code = heap[0].time_s, heap[0].code
    clock.heap_size -= 1
    last, hole, child = clock.heap_size, 0, 1
    while child < last:
        child += heap[child + 1].time_s < heap[child].time_s
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    _sift_up(heap, hole, heap[last].time_s, heap[last].code)
    return code & 3, code >> 2


@inner
def make_ready(clock: Record, tasks: Array, slot: int) -> None:
    """Let a task proceed at the current instant, after those already ready."""
    tasks[slot].right = NONE
    if clock.ready_first == NONE:
        clock.ready_first = slot
    else:
        tasks[clock.ready_last].right = slot
    clock.ready_last = slot


@inner
def proceed_at(state: State, slot: int, time_s: float) -> None:
    """Let a task proceed at `time_s`."""
    clock = state.clock[0]
    if time_s > clock.now_s:
        schedule(clock, state.agenda, time_s, PROCEED, slot)
    else:
        make_ready(clock, state.tasks, slot)


@inner
def drop(clock: Record, tasks: Array, slot: int, cause: int) -> None:
    """End a task that is in no line and has no event."""
    tasks[slot].cause = cause
    make_ready(clock, tasks, slot)


@inner
def enter_stage(task: Record, stage: int, now_s: float) -> None:
    """Book the time since the task's last change to the stage it leaves."""
    task.spent_s[task.stage] += now_s - task.since_s
    task.since_s = now_s
    task.stage = stage
