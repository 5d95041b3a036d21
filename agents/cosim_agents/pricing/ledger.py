"""A policy's own record of the work that it has sent to each CPU and band, and how long that work may wait.

The simulator shows only how long a line is. From this record follow the part of it that a new task must wait for, the
tasks that it would overtake, and how fast others arrive. Any agent could keep the same record of its decisions.
"""

import math
from typing import Annotated, NamedTuple

from cosim_network.compiling import inner
from cosim_network.memory import Record

GRADES = 12
"""Of patience. Each is twice the one before, and a task of the last overtakes none."""
_LEAST_PATIENCE_S = 1 / 64
_MEMORY_S = 1.0
_MOST_BUSY = 0.9  # since a policy turns away from a line that grows, and does not let it grow for ever


class Line(Record):
    """One CPU, band or link."""

    free_s: Annotated[list[float], ("f8", (GRADES,))]  # when all work up to each grade will be done
    noted_s: float
    tasks: float  # this and the next are sums that fade with time
    work_s: float


class Queue(NamedTuple):
    """A line as a new task finds it."""

    backlog_s: float
    ahead_s: float
    """The work that it must wait for."""
    overtaken: float
    """The tasks that it goes before."""
    coming_hz: float
    """For each second of backlog, the tasks that will arrive before the line is next idle."""


@inner
def grade_of(patience_s: float) -> int:
    """The grade of a task that may wait this long."""
    return int(min(max(math.log2(patience_s / _LEAST_PATIENCE_S), 0.0), GRADES - 1))


@inner
def _fading(line: Line, now_s: float) -> float:
    return _MEMORY_S / (_MEMORY_S + now_s - line.noted_s)


@inner
def busy(line: Line, now_s: float) -> float:
    """The work that a line has lately been given, per second."""
    return line.work_s * _fading(line, now_s) / _MEMORY_S


@inner
def queue_at(line: Line, now_s: float, backlog_s: float, grade: int, interrupts: bool) -> Queue:
    """What a task of this grade finds. Unless it `interrupts`, it also waits for the task that is being served."""
    if line.work_s == 0:
        return Queue(backlog_s, backlog_s, 0.0, 0.0)
    mean_s, use = line.work_s / line.tasks, min(busy(line, now_s), _MOST_BUSY)
    ahead_s = min(backlog_s, max(line.free_s[grade] - now_s, 0.0) + (0.0 if interrupts else mean_s))
    ahead_s = backlog_s if grade == GRADES - 1 else ahead_s
    return Queue(backlog_s, ahead_s, (backlog_s - ahead_s) / mean_s, use / ((1 - use) * mean_s))


@inner
def note(line: Line, now_s: float, work_s: float, grade: int) -> None:
    """Record a task that has been sent to a line."""
    fading, line.noted_s = _fading(line, now_s), now_s
    line.tasks, line.work_s = line.tasks * fading + 1, line.work_s * fading + work_s
    for later in range(grade, GRADES):
        line.free_s[later] = max(line.free_s[later], now_s) + work_s
