"""Application DAGs as two flat tables that every task of the same shape shares."""

import math
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from cosim_network.compiling import entry
from cosim_network.explaining import explained
from cosim_network.memory import Int32, Ints, Longs, Record, Rows
from cosim_network.workload.settings import DagSettings


class Vertex(Record):
    """A task's place in its application."""

    position: Int32  # parents come before their children
    app_size: Int32
    first_parent: Int32
    parents: Int32
    first_child: Int32
    children: Int32
    subtype: Int32
    depth: Int32  # tasks on the longest path that ends here
    size_bits: float  # NaN where the task's type decides
    cycles: float


class Edge(Record):
    """To a parent or a child."""

    other: int  # its position
    bits: float


class Dag(NamedTuple):
    """One application. Each edge is (parent, child, bits), and a parent's position is the smaller."""

    size: int
    edges: Sequence[tuple[int, int, float]] = ()
    subtypes: Sequence[int] | None = None
    size_bits: Sequence[float] | None = None
    cycles: Sequence[float] | None = None


@explained
class Graph(NamedTuple):
    """The DAGs of all of a workload's applications, as two NumPy arrays of records.

    `system.graph.nodes[tasks.node]` gives each task's place in its application.
    """

    nodes: Rows[Vertex]
    """A record for each place in a DAG.

    It has the task's `position` in its application, the `app_size`, its `subtype`, and the `depth` of the longest path
    that ends there. Its edges to parents are `parents` records of `edges` from `first_parent` on, and those to
    children are `children` records from `first_child` on.
    """
    edges: Rows[Edge]
    """A record for each end of an edge, with the position of the `other` task and the `bits` that pass between them."""


def build_graph(dags: Sequence[Dag]) -> tuple[Graph, list[int]]:
    """The tables for these DAGs, and each one's first node."""
    nodes: list[tuple[float, ...]] = []
    edges: list[tuple[int, float]] = []
    first_nodes = []
    for dag in dags:
        first_nodes.append(len(nodes))
        parents: list[list[tuple[int, float]]] = [[] for _ in range(dag.size)]
        children: list[list[tuple[int, float]]] = [[] for _ in range(dag.size)]
        for parent, child, bits in dag.edges:
            parents[child].append((parent, bits))
            children[parent].append((child, bits))
        depth: list[int] = []
        for task in range(dag.size):
            depth.append(1 + max((depth[parent] for parent, _ in parents[task]), default=0))
            ranges = len(edges), len(parents[task]), len(edges) + len(parents[task]), len(children[task])
            subtype = dag.subtypes[task] if dag.subtypes else 0
            amounts = [column[task] if column else math.nan for column in (dag.size_bits, dag.cycles)]
            nodes.append((task, dag.size, *ranges, subtype, depth[task], *amounts))
            edges += parents[task] + children[task]
    return Graph(np.array(nodes, Vertex.dtype), np.array(edges, Edge.dtype)), first_nodes  # type: ignore[arg-type]


def dependency_order(parents: dict[str, list[str]]) -> list[str]:
    """Task names with every parent before its children. Raises ValueError on a cycle or an unknown name."""
    for name, names in parents.items():
        for parent in names:
            if parent not in parents:
                raise ValueError(f"task {name!r} has the parent {parent!r}, which is not one of the tasks")
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise ValueError(f"these tasks wait for each other in a cycle: {' -> '.join(error.args[1])}") from None


def generated_dags(settings: DagSettings, subtypes: int, rng: np.random.Generator) -> list[Dag]:
    """A pool of DAGs to draw applications from, holding each size equally often."""
    low, high = settings.tasks if isinstance(settings.tasks, tuple) else (settings.tasks, settings.tasks)
    sizes = np.unique(np.linspace(low, high, 32).round().astype(int)).tolist()
    varied = settings.shape == "random" or subtypes > 1
    return [
        Dag(
            size,
            [(parent, child, settings.edge_bits) for parent, child in _edges(settings.shape, size, rng)],
            np.resize(rng.permutation(subtypes), size).tolist(),
        )
        for size in sizes
        for _ in range(max(1, min(32, 2000 // sum(sizes))) if varied else 1)
    ]


def _edges(shape: str, size: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    if shape == "chain" or size < 3:
        return [(task - 1, task) for task in range(1, size)]
    if shape == "fork_join":
        return [edge for task in range(1, size - 1) for edge in ((0, task), (task, size - 1))]
    return [(parent, task) for task in range(1, size) for parent in sorted(set(rng.integers(task, size=2).tolist()))]


def family(graph: Graph, node: Ints, task_id: Longs) -> tuple[Longs, Ints, Longs]:
    """Each task's application (its first task's id), and its parents' ids as offsets into one array."""
    app_id, offsets = np.empty(len(node), np.int64), np.zeros(len(node) + 1, np.int32)
    _count_parents(graph.nodes, node, task_id, app_id, offsets)
    _list_parents(graph.nodes, graph.edges, node, app_id, offsets, parents := np.empty(offsets[-1], np.int64))
    return app_id, offsets, parents


@entry
def _count_parents(vertices: Rows[Vertex], node: Ints, task_id: Longs, app_id: Longs, offsets: Ints) -> None:
    for row in range(len(node)):
        app_id[row] = task_id[row] - vertices[node[row]].position
        offsets[row + 1] = offsets[row] + vertices[node[row]].parents


@entry
def _list_parents(
    vertices: Rows[Vertex], edges: Rows[Edge], node: Ints, app_id: Longs, offsets: Ints, parents: Longs
) -> None:
    for row in range(len(node)):
        first_edge = vertices[node[row]].first_parent - offsets[row]
        for index in range(offsets[row], offsets[row + 1]):
            parents[index] = app_id[row] + edges[first_edge + index].other
