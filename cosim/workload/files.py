"""Users' own tasks: a DAG file for a task type, and a CSV trace of tasks."""

import math
import re
from functools import lru_cache
from pathlib import Path
from sys import intern
from typing import NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat

from cosim.errors import CosimError
from cosim.scenario.yaml_files import read_mapping, validated
from cosim.workload.dag_formats import read_listed_tasks
from cosim.workload.dag_formats.tasks import ListedTask
from cosim_maps.csv_files import csv_records, letters, number, read_text
from cosim_network.settings import Settings
from cosim_network.workload.dags import Dag, dependency_order
from cosim_network.workload.settings import MAX_APP_TASKS
from cosim_network.workload.tasks import Tasks

MAX_TRACE_MB = 200
MAX_TRACE_TYPES = 1000
_NEEDED = ("time_s", "size_bits", "cycles", "deadline_s")
_DEFAULTS = {"result_bits": 0.0, "edge_bits": 0.0, "priority": 2.0}
_AMOUNTS = (*_NEEDED, *_DEFAULTS)
_LABELS = ("device_id", "type", "app", "task", "parents")


class _DagTask(Settings):
    size_bits: NonNegativeFloat | None = None
    cycles: NonNegativeFloat | None = None
    parents: list[str | int] | dict[str | int, NonNegativeFloat] = []


class _DagFile(Settings):
    tasks: dict[str | int, _DagTask | None] = Field(min_length=1, max_length=MAX_APP_TASKS)


def read_dag(path: Path, edge_bits: float, size_scale: float = 1) -> Dag:
    """The DAG in a file of any format. A parent that is listed without its bits passes `edge_bits`."""
    try:
        tasks = read_listed_tasks(path) or _own_tasks(path)
        order, edges = _ordered({name: task.parents for name, task in tasks.items()})
    except ValueError as error:
        raise CosimError(f"{path}: {error}.") from None
    edges = [(parent, child, edge_bits if math.isnan(bits) else bits) for parent, child, bits in edges]
    size_bits = [tasks[name].size_bits * size_scale for name in order]
    return Dag(len(order), edges, None, size_bits, [tasks[name].cycles for name in order])


def _own_tasks(path: Path) -> dict[str, ListedTask]:
    """Those of our own YAML or JSON format."""
    tasks = {}
    for name, given in validated(_DagFile, *read_mapping(path)).tasks.items():
        task = given or _DagTask()
        parents = task.parents if isinstance(task.parents, dict) else dict.fromkeys(task.parents, math.nan)
        size_bits, cycles = (math.nan if value is None else value for value in (task.size_bits, task.cycles))
        tasks[str(name)] = ListedTask(size_bits, cycles, {str(parent): bits for parent, bits in parents.items()})
    return tasks


def _ordered(parents: dict[str, dict[str, float]]) -> tuple[list[str], list[tuple[int, int, float]]]:
    order = dependency_order({name: list(edges) for name, edges in parents.items()})
    position = {name: index for index, name in enumerate(order)}
    return order, [(position[parent], position[name], bits) for name in order for parent, bits in parents[name].items()]


class Trace(NamedTuple):
    """A trace in order of time. Times count from step 0, and `node`, `type` and `device` index the lists."""

    tasks: Tasks
    dags: list[Dag]
    type_names: list[str]
    device_ids: list[str]
    """An empty id stands for any device."""


class _Row(NamedTuple):
    time_s: float
    size_bits: float
    cycles: float
    deadline_s: float
    result_bits: float
    edge_bits: float
    priority: float
    device_id: str
    type: str
    app: str
    task: str
    parents: str
    line: str


def read_trace(path: Path) -> Trace:
    """The tasks in a CSV file. Rows with the same `app` form one application."""
    spellings: dict[str, tuple[str, ...]] = {name: (letters(name),) for name in (*_AMOUNTS, *_LABELS)}
    spellings |= {
        "device_id": ("deviceid", "device", "vehicleid", "vehicle"),
        "app": ("app", "appid", "application"),
        "task": ("task", "taskid"),
        "parents": ("parents", "parent", "parentid", "parentids"),
        "type": ("type", "tasktype"),
        "result_bits": ("resultbits", "resultsizebits"),
    }
    apps: dict[object, list[_Row]] = {}
    for line, cells in csv_records(path, read_text(path, MAX_TRACE_MB), spellings, [_NEEDED]):
        amounts = [_amount(name, cells.get(name, ""), path, line) for name in _AMOUNTS]
        row = _Row._make([*amounts, *[intern(cells.get(name, "")) for name in _LABELS], line])
        apps.setdefault((row.device_id, row.app) if row.app else line, []).append(row)
    if not apps:
        raise CosimError(f"{path} lists no tasks.")

    first_nodes: dict[Dag, int] = {}
    ordered: list[_Row] = []
    node: list[int] = []
    nodes = 0
    for rows in sorted(apps.values(), key=lambda rows: rows[0].time_s):
        order, dag = _application(rows, path)
        if (first := first_nodes.setdefault(dag, nodes)) == nodes:
            nodes += dag.size
        ordered += [rows[index] for index in order]
        node += range(first, first + dag.size)
    senders = [first + parent for dag, first in first_nodes.items() for parent, _, _ in dag.edges]

    column = {name: np.array([row[index] for row in ordered]) for index, name in enumerate(_AMOUNTS)}
    types: dict[str, int] = {}
    devices: dict[str, int] = {}
    tasks = Tasks.of(
        len(ordered),
        device=[devices.setdefault(row.device_id, len(devices)) for row in ordered],
        type=[types.setdefault(row.type or "trace", len(types)) for row in ordered],
        node=node,
        result_bits=np.where(np.isin(node, senders), 0, column["result_bits"]),
        created_s=column["time_s"],
        deadline_s=column["time_s"] + column["deadline_s"],
        **{name: column[name] for name in ("size_bits", "cycles", "priority")},
    )
    if len(types) > MAX_TRACE_TYPES:
        raise CosimError(f"{path} has {len(types):,} types of task, and the limit is {MAX_TRACE_TYPES}.")
    return Trace(tasks, list(first_nodes), list(types), list(devices))


def _amount(name: str, cell: str, path: Path, line: str) -> float:
    if not cell and name in _DEFAULTS:
        return _DEFAULTS[name]
    if cell.isdecimal() and len(cell) < 20 and name != "deadline_s":  # most cells, and much quicker
        return float(cell)
    where = f"{path}, {line}"
    value = number(where, name, cell, not name.endswith("_s"))
    if value < 0 or (name == "deadline_s" and value == 0):
        raise CosimError(
            f"{where}: {name} is {cell}, but must be {'above 0' if name == 'deadline_s' else '0 or more'}."
        )
    if name.endswith(("_bits", "cycles")) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell):
        raise CosimError(f"{where}: write {name} {cell} without a thousands separator.")
    return value


def _application(rows: list[_Row], path: Path) -> tuple[list[int], Dag]:
    """The order of an application's rows in which parents come first, and its DAG."""
    first = row = rows[0]
    try:
        for row in rows:
            if row.parents and not row.app:
                raise ValueError("a task with parents needs an `app` that it shares with them")
            if (row.time_s, row.deadline_s) != (first.time_s, first.deadline_s):
                raise ValueError(f"the tasks of application {row.app} must share time_s and deadline_s")
        row = first
        return _shape(tuple([(each.task if each.app else "", each.parents, each.edge_bits) for each in rows]))
    except ValueError as error:
        raise CosimError(f"{path}, {row.line}: {error}.") from None


@lru_cache(1024)
def _shape(tasks: tuple[tuple[str, str, float], ...]) -> tuple[list[int], Dag]:
    if len(tasks) > MAX_APP_TASKS:
        raise ValueError(f"an application may have at most {MAX_APP_TASKS:,} tasks")
    parents: dict[str, dict[str, float]] = {}
    for index, (name, listed, bits) in enumerate(tasks):
        if name in parents:
            raise ValueError(f"this application has two tasks called {name}")
        parents[name or f"(unnamed {index + 1})"] = dict.fromkeys(re.findall(r"[^\s,;|]+", listed), bits)
    order, edges = _ordered(parents)
    row_of = {name: index for index, name in enumerate(parents)}
    return [row_of[name] for name in order], Dag(len(order), tuple(edges))
