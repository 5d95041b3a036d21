"""What happens next: a binary heap of timed events, and a list of tasks that proceed right now."""

from cosim_network.kernel.compiling import inner
from cosim_network.kernel.state import NONE, PROCEED, Array, Record, State


@inner
def _sift_up(agenda: Array, hole: int, time_s: float, code: int) -> None:
    while hole > 0:
        parent = (hole - 1) >> 1
        if agenda[parent].time_s <= time_s:
            break
        agenda[hole] = agenda[parent]
        hole = parent
    agenda[hole].time_s = time_s
    agenda[hole].code = code


@inner
def schedule(clock: Record, agenda: Array, time_s: float, action: int, index: int) -> None:
    """Add an event. Events are never cancelled; whoever handles one checks that it still holds."""
    _sift_up(agenda, clock.events, time_s, index << 2 | action)
    clock.events += 1


@inner
def take_event(clock: Record, agenda: Array) -> tuple[int, int]:
    """Move the clock to the earliest event, and return its action and index."""
    clock.now_s = agenda[0].time_s
    code = agenda[0].code
    clock.events -= 1
    last = clock.events
    hole, child = 0, 1
    while child < last:
        child += agenda[child + 1].time_s < agenda[child].time_s
        agenda[hole] = agenda[child]
        hole, child = child, 2 * child + 1
    _sift_up(agenda, hole, agenda[last].time_s, agenda[last].code)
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
