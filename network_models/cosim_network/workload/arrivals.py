"""Poisson, periodic and counted arrivals of applications.

A rate's draws are keyed by step, device and type, so one device's tasks do not depend on who else is on the map.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import numpy as np
from numba import njit

from cosim_network.randomness import fold, generator, uniform
from cosim_network.workload.dags import Graph
from cosim_network.workload.settings import Amount, DeviceKind, Exponential, WorkloadSettings
from cosim_network.workload.tasks import Tasks

MAX_TASKS_PER_STEP = 5_000_000

_AMOUNT = ("f8", (3,))  # lowest, width of the uniform part, mean of the exponential part
_TYPE = np.dtype(
    [
        ("rate_hz", "f8", (3,)),  # per device class
        ("periodic", "i4"),
        ("per_bit", "i4"),
        ("first_dag", "i4"),
        ("dags", "i4"),
        *[(name, *_AMOUNT) for name in ("size_bits", "work", "result_bits", "deadline_s", "priority")],
    ]
)


def _amount(value: Amount, scale: float = 1.0) -> Any:
    if isinstance(value, Exponential):
        return np.array([0, 0, value.exponential]) * scale
    low, high = value if isinstance(value, tuple) else (value, value)
    return np.array([low, high - low, 0]) * scale


class Arrivals:
    """Creates each step's tasks from the workload's types. `dags[t]` holds the first nodes of type t's pool."""

    def __init__(self, settings: WorkloadSettings, graph: Graph, dags: Sequence[Sequence[int]]) -> None:
        self._graph = graph
        self._slotted = settings.timing == "slotted"
        self._first_nodes = np.array([node for pool in dags for node in pool], np.int32)
        self._types = np.zeros(len(settings.types), _TYPE)
        self._counted = []
        for index, kind in enumerate(settings.types.values()):
            runs_on = np.array([name in kind.devices for name in get_args(DeviceKind)])
            if kind.per_step:
                self._counted.append((index, runs_on, [round(count * settings.rate_scale) for count in kind.per_step]))
            self._types[index] = (
                runs_on * (0 if kind.per_step else kind.rate_hz * settings.rate_scale),
                kind.arrivals == "periodic",
                kind.cycles is None,
                sum(map(len, dags[:index])),
                len(dags[index]),
                _amount(kind.size_bits, settings.size_scale),
                _amount(kind.cycles_per_bit if kind.cycles is None else kind.cycles),
                _amount(kind.result_bits),
                _amount(settings.deadline_s or kind.deadline_s),
                _amount(kind.priority),
            )
        mean_size = [graph.nodes["app_size"][list(pool)].mean() for pool in dags]
        self._tasks_hz = np.array(mean_size, float) @ self._types["rate_hz"]
        self._most_counted = sum(max(counts) * mean_size[index] for index, _, counts in self._counted)

    def create(
        self, key: np.uint64, step: int, time_s: float, step_s: float, device: Any, kind: Any, device_key: Any
    ) -> Tasks:
        """The tasks of one step, in order of arrival and as yet without ids."""
        if len(device) * self._tasks_hz.max() * step_s + self._most_counted > MAX_TASKS_PER_STEP:
            expected = self._tasks_hz[kind].sum() * step_s + self._most_counted
            if expected > MAX_TASKS_PER_STEP:
                raise ValueError(f"{expected:.3g} tasks a step are more than the limit of {MAX_TASKS_PER_STEP:,}")
        drawn = _applications(self._types, key, step, step_s, kind, device_key)
        if self._counted:
            drawn = map(np.concatenate, zip(drawn, *self._dealt(key, step, kind), strict=True))
        offset_s, row, type_index, app_key = drawn
        order = np.argsort(offset_s, kind="stable" if self._counted else None)
        created_s = np.full(len(order), time_s) if self._slotted else time_s + offset_s
        apps = order, created_s, row, type_index, app_key
        return _tasks(self._types, self._graph.nodes, self._first_nodes, device, *apps)

    def _dealt(self, key: np.uint64, step: int, kind: Any) -> Iterator[tuple[Any, ...]]:
        """What `_applications` gives, for each type with `per_step`. All such types share one round of turns."""
        turn = sum(step // len(each) * sum(each) + sum(each[: step % len(each)]) for *_, each in self._counted)
        for index, runs_on, counts in self._counted:
            rows = np.flatnonzero(runs_on[kind]).astype(np.int32)
            count = counts[step % len(counts)] if len(rows) else 0
            keys = generator(key, "per step", index, step).integers(2**64, size=count, dtype=np.uint64)
            chosen = rows[(turn + np.arange(count)) % max(len(rows), 1)]
            yield np.zeros(count), chosen, np.full(count, index, np.int32), keys
            turn += count


@njit(cache=True, nogil=True)
def _applications(types: Any, key: Any, step: int, step_s: float, kind: Any, device_key: Any) -> Any:
    """Each application's time within the step, device row, type and random key."""
    expected = 0.0
    for type_index in range(len(types)):
        for row in range(len(kind)):
            expected += types[type_index].rate_hz[kind[row]] * step_s + types[type_index].periodic
    room = int(expected + 10 * math.sqrt(expected)) + 100  # ten standard deviations are never reached
    offset_s, app_key = np.empty(room), np.empty(room, np.uint64)
    rows, type_indices = np.empty(room, np.int32), np.empty(room, np.int32)

    count = 0
    for type_index in range(len(types)):
        periodic = types[type_index].periodic
        for row in range(len(kind)):
            per_step = types[type_index].rate_hz[kind[row]] * step_s
            if per_step == 0:
                continue
            stream = fold(key ^ device_key[row], type_index)
            step_key = fold(stream, step + 1)
            # Time runs in mean gaps between arrivals, from the start of the step.
            gaps = (uniform(stream, 0) - step * per_step) % 1.0 if periodic else -math.log(uniform(step_key, 0))
            number = 0
            while gaps < per_step and count < room:
                number += 1
                offset_s[count], app_key[count] = gaps / per_step * step_s, fold(step_key, 2 * number)
                rows[count], type_indices[count] = row, type_index
                count += 1
                gaps += 1.0 if periodic else -math.log(uniform(step_key, 2 * number + 1))
    return offset_s[:count], rows[:count], type_indices[:count], app_key[:count]


@njit(cache=True, inline="always")
def _draw(amount: Any, key: Any, number: int) -> float:
    if amount[2]:
        return -amount[2] * math.log(uniform(key, number))
    return amount[0] + amount[1] * uniform(key, number) if amount[1] else amount[0]


@njit(cache=True, nogil=True)
def _tasks(
    types: Any, nodes: Any, first_nodes: Any, device: Any, order: Any, created_s: Any, rows: Any,
    type_indices: Any, app_key: Any,
) -> Tasks:  # fmt: skip
    """Unfold applications into their tasks."""
    first_node = np.empty(len(order), np.int32)
    count = 0
    for app in range(len(order)):
        kind = types[type_indices[app]]
        first_node[app] = first_nodes[kind.first_dag + int(uniform(app_key[app], 0) * kind.dags)]
        count += nodes[first_node[app]].app_size

    whole, real = np.empty((5, count), np.int32), np.empty((6, count))
    tasks = Tasks(
        np.empty(count, np.int64), whole[0], whole[1], whole[2], whole[3], whole[4],
        real[0], real[1], real[2], real[3], real[4], real[5],
    )  # fmt: skip
    row = 0
    for app in order:
        kind, key = types[type_indices[app]], app_key[app]
        deadline_s = created_s[app] + _draw(kind.deadline_s, key, 1)
        priority = _draw(kind.priority, key, 2)
        for position in range(nodes[first_node[app]].app_size):
            node = nodes[first_node[app] + position]
            size_bits, cycles, number = node.size_bits, node.cycles, 3 * position + 3
            if math.isnan(size_bits):
                size_bits = _draw(kind.size_bits, key, number)
            if math.isnan(cycles):
                cycles = _draw(kind.work, key, number + 1) * (size_bits if kind.per_bit else 1.0)
            tasks.device[row], tasks.device_row[row], tasks.site[row] = device[rows[app]], rows[app], -1
            tasks.type[row], tasks.node[row] = type_indices[app], first_node[app] + position
            tasks.size_bits[row], tasks.cycles[row], tasks.priority[row] = size_bits, cycles, priority
            tasks.result_bits[row] = 0.0 if node.children else _draw(kind.result_bits, key, number + 2)
            tasks.created_s[row], tasks.deadline_s[row] = created_s[app], deadline_s
            row += 1
    return tasks
