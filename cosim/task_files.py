"""Users' own tasks: a DAG file for a task type, and a CSV trace of tasks."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat

from cosim.errors import CosimError
from cosim.scenario.yaml_files import read_mapping, validated
from cosim_maps.csv_files import csv_records, letters, number, read_text
from cosim_network.settings import Settings
from cosim_network.workload.dags import Dag, dependency_order
from cosim_network.workload.settings import MAX_APP_TASKS
from cosim_network.workload.tasks import Tasks

MAX_TRACE_MB = 200
_NEEDED = ("time_s", "size_bits", "cycles", "deadline_s")
_DEFAULTS = {"result_bits": 0.0, "edge_bits": 0.0, "priority": 2.0}
_LABELS = ("device_id", "type", "app", "task", "parents")


class _DagTask(Settings):
    size_bits: NonNegativeFloat | None = None
    cycles: NonNegativeFloat | None = None
    parents: list[str | int] | dict[str | int, NonNegativeFloat] = []


class _DagFile(Settings):
    tasks: dict[str | int, _DagTask | None] = Field(min_length=1, max_length=MAX_APP_TASKS)


def read_dag(path: Path, edge_bits: float, size_scale: float = 1) -> Dag:
    """The DAG in a YAML or JSON file. A parent that is listed without its bits passes `edge_bits`."""
    tasks = {str(name): task or _DagTask() for name, task in validated(_DagFile, *read_mapping(path)).tasks.items()}
    parents = {
        name: {
            str(parent): task.parents[parent] if isinstance(task.parents, dict) else edge_bits
            for parent in task.parents
        }
        for name, task in tasks.items()
    }
    order, edges = _ordered(parents, str(path))
    size_bits, cycles = (
        [math.nan if (value := getattr(tasks[name], key)) is None else value for name in order]
        for key in ("size_bits", "cycles")
    )
    return Dag(len(order), edges, None, [bits * size_scale for bits in size_bits], cycles)


def _ordered(parents: dict[str, dict[str, float]], where: str) -> tuple[list[str], list[tuple[int, int, float]]]:
    try:
        order = dependency_order({name: list(edges) for name, edges in parents.items()})
    except ValueError as error:
        raise CosimError(f"{where}: {error}.") from None
    position = {name: index for index, name in enumerate(order)}
    return order, [(position[parent], position[name], bits) for name in order for parent, bits in parents[name].items()]


class Trace(NamedTuple):
    """A trace in order of time. Times count from step 0, and `node`, `type` and `device` index the lists."""

    tasks: Tasks
    dags: list[Dag]
    type_names: list[str]
    device_ids: list[str]
    """An empty id stands for any device."""


def read_trace(path: Path) -> Trace:
    """The tasks in a CSV file. Rows with the same `app` form one application."""
    spellings: dict[str, tuple[str, ...]] = {name: (letters(name),) for name in (*_NEEDED, *_DEFAULTS, *_LABELS)}
    spellings |= {
        "device_id": ("deviceid", "device", "vehicleid", "vehicle"),
        "app": ("app", "appid", "application"),
        "task": ("task", "taskid"),
        "parents": ("parents", "parent", "parentid", "parentids"),
        "type": ("type", "tasktype"),
        "result_bits": ("resultbits", "resultsizebits"),
    }
    apps: dict[object, list[dict[str, Any]]] = {}
    for line, cells in csv_records(path, read_text(path, MAX_TRACE_MB), spellings, [_NEEDED]):
        row = _trace_row(f"{path}, {line}", cells)
        apps.setdefault((row["device_id"], row["app"]) if row["app"] else line, []).append(row)
    if not apps:
        raise CosimError(f"{path} lists no tasks.")

    first_nodes: dict[Dag, int] = {}
    types: dict[str, int] = {}
    devices: dict[str, int] = {}
    records, nodes = [], 0
    for rows in sorted(apps.values(), key=lambda rows: rows[0]["time_s"]):
        rows, dag = _application(rows)
        if first_nodes.setdefault(dag, nodes) == nodes:
            nodes += dag.size
        senders = {parent for parent, _, _ in dag.edges}
        for position, row in enumerate(rows):
            labels = (devices.setdefault(row["device_id"], len(devices)), types.setdefault(row["type"], len(types)))
            result_bits = 0.0 if position in senders else row["result_bits"]
            amounts = row["size_bits"], row["cycles"], result_bits, row["priority"]
            times_s = row["time_s"], row["time_s"] + row["deadline_s"]
            records.append((*labels, first_nodes[dag] + position, *amounts, *times_s))
    names = ("device", "type", "node", "size_bits", "cycles", "result_bits", "priority", "created_s", "deadline_s")
    tasks = Tasks.of(len(records), **dict(zip(names, np.array(records).T, strict=True)))
    return Trace(tasks, list(first_nodes), list(types), list(devices))


def _trace_row(where: str, cells: dict[str, str]) -> dict[str, Any]:
    row: dict[str, Any] = {name: cells.get(name, "") for name in _LABELS} | {"where": where}
    row["type"] = row["type"] or "trace"
    for name in (*_NEEDED, *_DEFAULTS):
        given = cells.get(name) or name in _NEEDED
        row[name] = number(where, name, cells[name], not name.endswith("_s")) if given else _DEFAULTS[name]
        if row[name] < 0 or (name == "deadline_s" and row[name] == 0):
            raise CosimError(f"{where}: {name} is {cells[name]}, but must be above 0.")
        if name.endswith(("_bits", "cycles")) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cells.get(name, "")):
            raise CosimError(f"{where}: write {name} {cells[name]} without a thousands separator.")
    return row


def _application(rows: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], Dag]:
    """An application's rows with parents first, and its DAG."""
    by_name: dict[str, dict[str, Any]] = {}
    for row in rows:
        if row["parents"] and not row["app"]:
            raise CosimError(f"{row['where']}: a task with parents needs an `app` that it shares with them.")
        if (row["time_s"], row["deadline_s"]) != (rows[0]["time_s"], rows[0]["deadline_s"]):
            raise CosimError(f"{row['where']}: the tasks of application {row['app']} must share time_s and deadline_s.")
        if by_name.setdefault(row["task"] or row["where"], row) is not row:
            raise CosimError(f"{row['where']}: application {row['app']} has two tasks called {row['task']}.")
    if len(rows) > MAX_APP_TASKS:
        raise CosimError(f"{rows[0]['where']}: an application may have at most {MAX_APP_TASKS:,} tasks.")
    parents = {
        name: dict.fromkeys(re.findall(r"[^\s,;|]+", row["parents"]), row["edge_bits"]) for name, row in by_name.items()
    }
    order, edges = _ordered(parents, rows[0]["where"])
    return [by_name[name] for name in order], Dag(len(order), tuple(edges))
