"""A scenario's tasks, step by step: from its types, the user's trace and the user's function."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from cosim.errors import CosimError
from cosim.loop.population import Population
from cosim.plugins import OwnFunctions, load_object
from cosim.workload.files import read_dag, read_trace
from cosim_network.actions import ActionError, column
from cosim_network.memory import Longs
from cosim_network.observations import Devices
from cosim_network.randomness import generator, key_of, uniforms
from cosim_network.vehicle_classes import classes_named
from cosim_network.workload.arrivals import Arrivals, Span
from cosim_network.workload.dags import Dag, build_graph, generated_dags
from cosim_network.workload.settings import WorkloadSettings
from cosim_network.workload.tasks import NO_TASKS, Tasks, concatenate

SINGLE_TASK = 0
"""The node of a task that is an application by itself."""

_NEEDED = ("device_row", "size_bits", "cycles", "deadline_s")
_OPTIONAL = ("result_bits", "priority", "type", "offset_s")


class Workload:
    """The part of a workload that is the same for every seed. `other_types` name tasks from elsewhere."""

    def __init__(self, settings: WorkloadSettings, other_types: Sequence[str] = ()) -> None:
        self.settings = settings
        self.may_own_any = np.array(classes_named(["vehicle", "pedestrian", "field"]))
        """For each class of devices, whether it may be given a task for which the trace names none."""
        pools = [
            [read_dag(kind.dag.file, kind.dag.edge_bits, settings.size_scale)]
            if kind.dag.file
            else generated_dags(kind.dag, kind.subtypes, generator("dags", name))
            for name, kind in settings.types.items()
        ]
        trace = read_trace(settings.trace) if settings.trace else None
        self.graph, first_nodes = build_graph(
            [Dag(1), *(dag for pool in pools for dag in pool), *(trace.dags if trace else ())]
        )
        nodes = iter(first_nodes[1:])
        self.arrivals = Arrivals(settings, self.graph, [list(islice(nodes, len(pool))) for pool in pools])

        self.function_types = _types_of(settings.function)
        names = [*settings.types, *(trace.type_names if trace else ()), *self.function_types]
        self.type_names = tuple(dict.fromkeys([*names, *other_types]))
        self.trace, self.trace_device_ids = NO_TASKS, []
        if trace:
            type_index = np.array([self.type_names.index(name) for name in trace.type_names], np.int32)
            self.trace = trace.tasks.replace(type=type_index[trace.tasks.type], node=trace.tasks.node + next(nodes))
            self.trace_device_ids = trace.device_ids


def _types_of(function: str | None) -> Sequence[str]:
    """The types that a workload function lists. Agents and tables need them all before its first task."""
    names = getattr(load_object(function), "types", ["custom"]) if function else []
    if function and not (isinstance(names, list | tuple) and names and all(isinstance(name, str) for name in names)):
        raise CosimError(f'The `types` of {function} must be a list of names, such as ["video", "map"].')
    return names


class TaskStream:
    """One run's tasks. Rates are drawn a frame of the traffic at a time, so the step's length does not change them."""

    def __init__(self, workload: Workload, functions: OwnFunctions, population: Population, seed: int) -> None:
        self._workload, self._population, self._seed = workload, population, seed
        self._key = key_of(seed, "tasks")
        self._function = functions.load(workload.settings.function) if workload.settings.function else None
        self._trace_ns = (workload.trace.created_s * 1e9).round()
        self._ahead, self._next_id, self._traced_rows, self._busy_s = NO_TASKS, 0, 0, 0.0

    def begin_frame(self, frame: Span, devices: Devices) -> None:
        """Draw the tasks that arrive in continuous time."""
        if not self._workload.arrivals.slotted:
            self._add(self._drawn(frame, devices, by_rates=True, counted=False))

    def begin_step(self, step: Span, devices: Devices, others: Tasks) -> None:
        """Add the tasks that come with a step, and `others` from elsewhere."""
        arrivals = self._workload.arrivals
        drawn = self._drawn(step, devices, arrivals.slotted, True) if arrivals.slotted or arrivals.counted else NO_TASKS
        self._add(others, self._called(step, devices), drawn)

    def until(self, start_s: float, stop_ns: int, devices: Devices) -> Tasks:
        """The next tasks, with ids and in order of time, that are created before `stop_ns` after `start_s`."""
        if len(self._trace_ns):
            self._add(self._traced(start_s, stop_ns, devices))
        ahead = self._ahead.records
        count = bisect_left(ahead["created_s"], start_s + stop_ns / 1e9)
        ahead["task_id"][:count] = np.arange(self._next_id, self._next_id + count)
        self._ahead, self._next_id = Tasks(ahead[count:]), self._next_id + count
        return Tasks(ahead[:count])

    def strangers(self) -> list[str]:
        """The ids in the part of the trace that was used, for which no device has appeared."""
        used = np.unique(self._workload.trace.device[: self._traced_rows]).tolist()
        ids = (self._workload.trace_device_ids[index] for index in used)
        return [name for name in ids if name and self._population.is_stand_in(name)]

    def _add(self, *batches: Tasks) -> None:
        in_order = not (self._ahead.rows or any(batch.rows for batch in batches[:-1]))
        if any(batch.rows for batch in batches):
            tasks = concatenate([self._ahead, *batches])
            self._ahead = tasks if in_order else tasks.take(np.argsort(tasks.records["created_s"], kind="stable"))

    def _drawn(self, span: Span, devices: Devices, by_rates: bool, counted: bool) -> Tasks:
        arrivals, before_s = self._workload.arrivals, self._busy_s
        busy_s = arrivals.busy_s(span) * by_rates
        self._busy_s += busy_s
        try:
            return arrivals.create(
                self._key, span, (before_s, busy_s), counted, devices, self._population.key[devices.device]
            )
        except ValueError as error:
            raise CosimError(f"The workload is too large: {error}.") from None

    def _traced(self, start_s: float, stop_ns: int, devices: Devices) -> Tasks:
        workload, first = self._workload, self._traced_rows
        self._traced_rows = int(np.searchsorted(self._trace_ns, stop_ns))
        tasks = workload.trace.take(slice(first, self._traced_rows))
        ids = [workload.trace_device_ids[index] for index in tasks.device.tolist()]
        numbers = np.array([self._population.number_of(name) for name in ids], np.int32)
        if "" in ids and len(anyone := devices.device[workload.may_own_any[devices.vehicle_class] & ~devices.parked]):
            app = first + np.arange(tasks.rows) - workload.graph.nodes["position"][tasks.node]
            drawn = anyone[(uniforms(key_of(self._seed, "trace"), app) * len(anyone)).astype(int)]
            numbers = np.where(np.array(ids, str) == "", drawn, numbers)
        created_s = start_s + self._trace_ns[first : self._traced_rows] / 1e9
        return tasks.replace(
            device=numbers, created_s=created_s, deadline_s=created_s + (tasks.deadline_s - tasks.created_s)
        )

    def _called(self, step: Span, devices: Devices) -> Tasks:
        if self._function is None:
            return NO_TASKS
        given = self._function(step.number, devices.replace(), generator(self._seed, "workload function", step.number))
        try:
            if not hasattr(given, "keys") or not {*_NEEDED} <= {*given.keys()} <= {*_NEEDED, *_OPTIONAL}:
                raise ActionError(f"it must be a dict of {', '.join(_NEEDED)} and, if wanted, {', '.join(_OPTIONAL)}")
            count = np.size(given["device_row"])
            given = {**given, "type": self._type_numbers(given.get("type", self._workload.function_types[0]))}
            whole = "device_row", "type"
            columns = {name: column(name, values, (count,), name in whole) for name, values in given.items()}
            if any((values < 0).any() for values in columns.values()) or not columns["deadline_s"].all():
                raise ActionError("no value may be negative, and deadline_s must be above 0")
            if (columns["device_row"] >= len(devices.device)).any():
                raise ActionError(f"device_row must be below the number of devices, {len(devices.device)}")
            if (columns.get("offset_s", np.zeros(0)) >= step.length_s).any():
                raise ActionError(f"offset_s must be below step_s, which is {step.length_s:g}")
        except ActionError as error:
            raise CosimError(f"The workload function's result is wrong: {error}.") from None
        spread_s = 0 if self._workload.arrivals.slotted else step.length_s
        drawn_s = generator(self._seed, "workload function's times", step.number).uniform(0, spread_s, count)
        created_s = step.start_s + columns.pop("offset_s", drawn_s)
        columns["deadline_s"] = columns["deadline_s"] + created_s
        device = devices.device[columns["device_row"]]
        return Tasks.of(count, device=device, node=SINGLE_TASK, created_s=created_s, **columns)

    def _type_numbers(self, types: ArrayLike) -> Longs:
        known, (names, which) = self._workload.type_names, np.unique(np.asarray(types, str), return_inverse=True)
        if unknown := [name for name in names.tolist() if name not in known]:
            raise ActionError(
                f"the type {unknown[0]!r} is none of {', '.join(known)}. "
                f"List its own types on the function, as in `my_tasks.types = {unknown[:3]}`"
            )
        return np.array([known.index(name) for name in names], int)[which]
