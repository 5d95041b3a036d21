"""A scenario's tasks, step by step: from its types, the user's trace and the user's function."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from itertools import islice

import numpy as np

from cosim.errors import CosimError
from cosim.loop.population import Population
from cosim.plugins import OwnFunctions
from cosim.workload.files import read_dag, read_trace
from cosim_network.actions import ActionError, column
from cosim_network.observations import Devices
from cosim_network.randomness import generator, key_of
from cosim_network.workload.arrivals import Arrivals
from cosim_network.workload.dags import Dag, build_graph, generated_dags
from cosim_network.workload.settings import WorkloadSettings
from cosim_network.workload.tasks import NO_TASKS, Tasks, concatenate

SINGLE_TASK = 0
"""The node of a task that is an application by itself."""

_NEEDED = ("device_row", "size_bits", "cycles", "deadline_s")
_OPTIONAL = ("result_bits", "priority")


class Workload:
    """The part of a workload that is the same for every seed. `other_types` name tasks from elsewhere."""

    def __init__(self, settings: WorkloadSettings, other_types: Sequence[str] = ()) -> None:
        self.settings = settings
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

        names = [*settings.types, *(trace.type_names if trace else ()), *["custom"] * bool(settings.function)]
        self.type_names = tuple(dict.fromkeys([*names, *other_types]))
        self.trace, self.trace_device_ids = NO_TASKS, []
        if trace:
            type_index = np.array([self.type_names.index(name) for name in trace.type_names], np.int32)
            self.trace = trace.tasks._replace(type=type_index[trace.tasks.type], node=trace.tasks.node + next(nodes))
            self.trace_device_ids = trace.device_ids


class TaskStream:
    """One run's tasks."""

    def __init__(
        self, workload: Workload, functions: OwnFunctions, population: Population, seed: int, step_s: float
    ) -> None:
        self._workload, self._population, self._seed, self._step_s = workload, population, seed, step_s
        self._key = key_of(seed, "tasks")
        self._function = functions.load(workload.settings.function) if workload.settings.function else None
        self._trace_steps = np.floor((workload.trace.created_s / step_s).round(9))
        self._next_id = 0

    def create(self, step: int, time_s: float, devices: Devices, others: Tasks) -> Tasks:
        """The tasks created in this step, with `others` from elsewhere, in order of time and with ids."""
        keys = self._population.key[devices.device]
        try:
            drawn = self._workload.arrivals.create(
                self._key, step, time_s, self._step_s, devices.device, devices.kind, keys
            )
        except ValueError as error:
            raise CosimError(f"The workload is too large: {error}.") from None
        tasks = concatenate([others, self._called(step, time_s, devices), drawn, self._traced(step, time_s, devices)])
        if tasks is not drawn and len(self._trace_steps):
            tasks = tasks.take(np.argsort(tasks.created_s, kind="stable"))
        self._next_id += tasks.rows
        return tasks._replace(task_id=np.arange(self._next_id - tasks.rows, self._next_id))

    def _traced(self, step: int, time_s: float, devices: Devices) -> Tasks:
        if not len(self._trace_steps):
            return NO_TASKS
        workload, population = self._workload, self._population
        tasks = workload.trace.take(np.arange(*np.searchsorted(self._trace_steps, [step, step + 1])))
        ids = [workload.trace_device_ids[index] for index in tasks.device.tolist()]
        numbers = np.array([population.number_of(name) for name in ids], np.int32)
        if len(devices.device):
            anyone = generator(self._seed, "trace", step).choice(devices.device, tasks.rows)
            first_rows = np.arange(tasks.rows) - workload.graph.nodes["position"][tasks.node]
            numbers = np.where(np.array(ids, str) == "", anyone[first_rows], numbers)
        created_s = time_s + np.maximum((tasks.created_s - step * self._step_s).round(9), 0)
        return tasks._replace(
            device=numbers,
            device_row=population.rows(numbers),
            created_s=created_s,
            deadline_s=created_s + (tasks.deadline_s - tasks.created_s),
        )

    def _called(self, step: int, time_s: float, devices: Devices) -> Tasks:
        if self._function is None:
            return NO_TASKS
        given = self._function(step, deepcopy(devices), generator(self._seed, "workload function", step))
        try:
            if not isinstance(given, Mapping) or not {*_NEEDED} <= given.keys() <= {*_NEEDED, *_OPTIONAL}:
                raise ActionError(f"it must be a dict of {', '.join(_NEEDED)} and, if wanted, {', '.join(_OPTIONAL)}")
            count = np.size(given["device_row"])
            columns = {name: column(name, values, (count,), name == "device_row") for name, values in given.items()}
            if any((values < 0).any() for values in columns.values()) or not columns["deadline_s"].all():
                raise ActionError("no value may be negative, and deadline_s must be above 0")
            if (columns["device_row"] >= len(devices.device)).any():
                raise ActionError(f"device_row must be below the number of devices, {len(devices.device)}")
        except ActionError as error:
            raise CosimError(f"The workload function's result is wrong: {error}.") from None
        columns["deadline_s"] = columns["deadline_s"] + time_s
        kind, device = self._workload.type_names.index("custom"), devices.device[columns["device_row"]]
        return Tasks.of(count, device=device, type=kind, node=SINGLE_TASK, created_s=time_s, **columns)
