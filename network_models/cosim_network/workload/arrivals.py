"""Poisson, periodic and counted arrivals of applications.

A rate's draws are keyed by time, device and type, so one device's tasks do not depend on who else is on the map.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim_network.compiling import entry, inner
from cosim_network.memory import NONE, Floats, Int32, Ints, Longs, Record, Rows, empty_rows, joined, rows_of
from cosim_network.observations import Devices
from cosim_network.profiles import factor_at
from cosim_network.randomness import Key, fold, generator, uniform
from cosim_network.vehicle_classes import VEHICLE_CLASSES, classes_named
from cosim_network.workload.dags import Graph, Vertex
from cosim_network.workload.settings import Amount, Exponential, WorkloadSettings
from cosim_network.workload.tasks import Arrival, Tasks

MAX_TASKS_AT_ONCE = 5_000_000
_CLASSES = len(VEHICLE_CLASSES)

Distribution = Annotated[list[float], ("f8", (3,))]
"""Its lowest value, the width of its uniform part, and the mean of its exponential part."""


class _Type(Record):
    rate_hz: Annotated[list[float], ("f8", (2 * _CLASSES,))]  # for each class on the move, and then parked
    periodic: Int32
    per_bit: Int32
    first_dag: Int32
    dags: Int32
    size_bits: Distribution
    work: Distribution
    result_bits: Distribution
    deadline_s: Distribution
    priority: Distribution


class _Application(Record):
    offset_s: float
    key: np.uint64
    row: Int32
    type: Int32
    node: Int32


class Span(NamedTuple):
    """A stretch of time for which tasks are drawn at once: a frame of the traffic or, under slotted timing, a step."""

    number: int
    start_s: float
    length_s: float


def _distribution(value: Amount, scale: float = 1.0) -> Floats:
    if isinstance(value, Exponential):
        return np.array([0, 0, value.exponential]) * scale
    low, high = value if isinstance(value, tuple) else (value, value)
    return np.array([low, high - low, 0]) * scale


class Arrivals:
    """Creates tasks from the workload's types. `dags[t]` holds the first nodes of type t's pool."""

    def __init__(self, settings: WorkloadSettings, graph: Graph, dags: Sequence[Sequence[int]]) -> None:
        self._graph, self._profile, self.slotted = graph, settings.profile, settings.timing == "slotted"
        self._first_nodes = np.array([node for pool in dags for node in pool], np.int32)
        self._types = rows_of(_Type, len(settings.types))
        self.counted = []
        for index, kind in enumerate(settings.types.values()):
            runs_on = np.outer([True, kind.while_parked], classes_named(kind.devices)).ravel()
            if kind.per_step:
                self.counted.append((index, runs_on, [round(count * settings.rate_scale) for count in kind.per_step]))
            self._types[index] = (
                runs_on * (0 if kind.per_step else kind.rate_hz * settings.rate_scale),
                kind.arrivals == "periodic",
                kind.cycles is None,
                sum(map(len, dags[:index])),
                len(dags[index]),
                _distribution(kind.size_bits, settings.size_scale),
                _distribution(kind.cycles_per_bit if kind.cycles is None else kind.cycles),
                _distribution(kind.result_bits),
                _distribution(settings.deadline_s or kind.deadline_s),
                _distribution(kind.priority),
            )
        self._mean_size = np.array([graph.nodes["app_size"][list(pool)].mean() for pool in dags], float)
        self._tasks_hz = self._mean_size @ self._types["rate_hz"]
        self._most_counted = sum(max(counts) * self._mean_size[index] for index, _, counts in self.counted)

    def busy_s(self, span: Span) -> float:
        """How much of the types' rates a span gets: its length, times the profile's factor in its middle."""
        return span.length_s * float(
            factor_at(self._profile, (span.number + 0.5) * span.length_s) if self._profile else 1
        )

    def create(
        self, key: Key, span: Span, busy_s: tuple[float, float], counted: bool, devices: Devices, keys: NDArray[Key]
    ) -> Tasks:
        """A span's tasks, in order of arrival and as yet without ids.

        `busy_s` is that of all earlier spans and then its own. The types with `per_step` take part if `counted`.
        """
        role = devices.vehicle_class + np.int64(_CLASSES) * devices.parked
        expected = self._tasks_hz.take(role).sum() * busy_s[1] + counted * self._most_counted
        if expected > MAX_TASKS_AT_ONCE:
            raise ValueError(
                f"{expected:.3g} tasks in {span.length_s:g} s are more than the limit of {MAX_TASKS_AT_ONCE:,}"
            )
        # Ten standard deviations are never reached.
        apps = empty_rows(_Application, int(expected + 10 * math.sqrt(expected)) + 100 + len(role) * len(self._types))
        apps = apps[: _draw_applications(self._types, key, span.number, span.length_s, *busy_s, role, keys, apps)]
        if counted and self.counted:
            apps = joined([apps, *self._dealt(key, span.number, role)])
        order = np.argsort(apps["offset_s"], kind="stable" if counted else None)
        tasks = empty_rows(Arrival, _choose_dags(self._types, self._graph.nodes, self._first_nodes, apps))
        _unfold(self._types, self._graph.nodes, devices.device, apps, order, span.start_s, not counted, tasks)
        return Tasks(tasks)

    def _dealt(self, key: Key, step: int, role: Longs) -> Iterator[Rows[_Application]]:
        """The applications of each type with `per_step`. All such types share one round of turns."""
        turn = sum(step // len(each) * sum(each) + sum(each[: step % len(each)]) for *_, each in self.counted)
        for index, runs_on, counts in self.counted:
            if not (count := counts[step % len(counts)]) or not len(rows := np.flatnonzero(runs_on[role])):
                continue
            keys = generator(key, "per step", index, step).integers(2**64, size=count, dtype=np.uint64)
            yield rows_of(_Application, count, key=keys, row=rows[(turn + np.arange(count)) % len(rows)], type=index)
            turn += count


@entry
def _draw_applications(
    types: Rows[_Type], key: Key, span: int, length_s: float, before_s: float, busy_s: float, role: Longs,
    device_key: NDArray[Key], apps: Rows[_Application],
) -> int:  # fmt: skip
    count = 0
    for index, kind in enumerate(types):
        for row in range(len(role)):
            rate_hz = kind.rate_hz[role[row]]
            if rate_hz == 0:
                continue
            stream = fold(key ^ device_key[row], index)
            span_key, number = fold(stream, span + 1), 0
            # Time runs in mean gaps between arrivals, from the start of the span.
            gaps = (uniform(stream, 0) - before_s * rate_hz) % 1.0 if kind.periodic else -math.log(uniform(span_key, 0))
            while gaps < rate_hz * busy_s and count < len(apps):
                app, count, number = apps[count], count + 1, number + 1
                app.offset_s, app.key = gaps / (rate_hz * busy_s) * length_s, fold(span_key, 2 * number)
                app.row, app.type = row, index
                gaps += 1.0 if kind.periodic else -math.log(uniform(span_key, 2 * number + 1))
    return count


@entry
def _choose_dags(types: Rows[_Type], vertices: Rows[Vertex], first_nodes: Ints, apps: Rows[_Application]) -> int:
    """Returns the number of tasks."""
    count = 0
    for app in apps:
        app.node = first_nodes[types[app.type].first_dag + int(uniform(app.key, 0) * types[app.type].dags)]
        count += vertices[app.node].app_size
    return count


@inner
def _draw(amount: Distribution, key: Key, number: int) -> float:
    if amount[2]:
        return -amount[2] * math.log(uniform(key, number))
    return amount[0] + amount[1] * uniform(key, number) if amount[1] else amount[0]


@entry
def _unfold(
    types: Rows[_Type], vertices: Rows[Vertex], device: Ints, apps: Rows[_Application], order: Longs, start_s: float,
    spread: bool, tasks: Rows[Arrival],
) -> None:  # fmt: skip
    """Turn applications into their tasks. Unless they are `spread`, all are created at the start."""
    row = 0
    for index in order:
        app = apps[index]
        kind, key, created_s = types[app.type], app.key, start_s + app.offset_s * spread
        deadline_s, priority = created_s + _draw(kind.deadline_s, key, 1), _draw(kind.priority, key, 2)
        for position in range(vertices[app.node].app_size):
            task, vertex, number, row = tasks[row], vertices[app.node + position], 3 * position + 3, row + 1
            task.size_bits, task.cycles = vertex.size_bits, vertex.cycles
            if math.isnan(task.size_bits):
                task.size_bits = _draw(kind.size_bits, key, number)
            if math.isnan(task.cycles):
                task.cycles = _draw(kind.work, key, number + 1) * (task.size_bits if kind.per_bit else 1.0)
            task.device, task.device_row, task.site, task.service = device[app.row], app.row, NONE, NONE
            task.type, task.node, task.priority = app.type, app.node + position, priority
            task.result_bits = 0.0 if vertex.children else _draw(kind.result_bits, key, number + 2)
            task.created_s, task.deadline_s = created_s, deadline_s
