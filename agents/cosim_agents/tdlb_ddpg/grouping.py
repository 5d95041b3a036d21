"""Part 2: unite the DAGs of one type in one cell (Eq. 13), by Table 2, and find the cycles that this makes."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from cosim_agents.tdlb_ddpg.classification import Classes
from cosim_network.workload.dags import Graph
from cosim_network.workload.tasks import Tasks

ALONE, MERGE, BATCH = range(3)

# A row for each compute grade, C1 to C4, and a column for each data grade, D1 to D4.
TABLE_2 = np.array(
    [
        [BATCH, BATCH, BATCH, ALONE],
        [BATCH, BATCH, BATCH, ALONE],
        [BATCH, BATCH, MERGE, ALONE],
        [ALONE, ALONE, ALONE, ALONE],
    ],
    np.int8,
)
LARGE_DATA = 3


class Groups(NamedTuple):
    """A row per task."""

    group: Any
    """The number of its cell and type; -1 if it stays alone."""
    batch: Any
    """The action's `group`. A server runs a batch as one whatever cells it came from, and a merged group by itself."""
    atom: Any
    """The number of the cycle of small tasks that it lies on, or -1."""
    on_large_cycle: Any
    critical_path: Any
    """Tasks on the longest path of its group, where a cycle counts as one; at least those of its application."""


def unmerged(tasks: Tasks, graph: Graph) -> Groups:
    """Every task by itself."""
    none = np.full(tasks.rows, -1, np.int32)
    return Groups(none, none, none, np.zeros(tasks.rows, bool), _longest_chain(tasks.node, graph))


def merged(tasks: Tasks, graph: Graph, cell: Any, classes: Classes) -> Groups:
    """The groups of tasks whose devices are in these cells. A united graph has a vertex for each subtype."""
    types, subtypes = int(tasks.type.max()) + 1, int(graph.nodes["subtype"].max()) + 1
    group, batch, vertex = _sort_into_groups(tasks, graph, cell, classes, types, subtypes)
    union = united_graph(tasks.node, graph, vertex, (int(cell.max()) + 1) * types * subtypes)
    component = connected_components(union, connection="strong")[1]
    path = _longest_paths(union.indptr, union.indices, component).reshape(-1, subtypes).max(axis=1)
    chain = _longest_chain(tasks.node, graph)
    return Groups(group, batch, *_cycles_and_paths(group, vertex, component, classes.data, path, chain))


def united_graph(node: Any, graph: Graph, vertex: Any, vertices: int) -> csr_array:
    """Eq. 13: [parent, child] counts the dependencies between tasks at these vertices; -1 takes no part."""
    parents, children = _dependencies(node, graph, vertex)
    return csr_array((np.ones(len(parents)), (parents, children)), shape=(vertices, vertices))


@njit(cache=True)
def _sort_into_groups(tasks: Tasks, graph: Graph, cell: Any, classes: Classes, types: int, subtypes: int) -> Any:
    group, batch, vertex = np.full((3, len(cell)), -1, np.int32)
    for row in range(len(cell)):
        mode = TABLE_2[classes.compute[row] - 1, classes.data[row] - 1]
        if mode != ALONE:
            group[row] = cell[row] * types + tasks.type[row]
            batch[row] = 0 if mode == BATCH else 1 + cell[row]
            vertex[row] = group[row] * subtypes + graph.nodes[tasks.node[row]].subtype
    return group, batch, vertex


@njit(cache=True)
def _dependencies(task_node: Any, graph: Graph, vertex: Any) -> Any:
    room = 0
    for index in task_node:
        room += graph.nodes[index].parents
    ends, count = np.empty((2, room), np.int32), 0
    for row in range(len(vertex)):
        node = graph.nodes[task_node[row]]
        for index in range(node.first_parent, node.first_parent + node.parents):
            ends[0, count], ends[1, count] = vertex[row - node.position + graph.edges[index].other], vertex[row]
            count += min(ends[0, count], ends[1, count]) >= 0
    return ends[0, :count], ends[1, :count]


@njit(cache=True)
def _longest_paths(first_edge: Any, child: Any, component: Any) -> Any:
    """For each vertex, the components on the longest path that ends there."""
    length, growing = np.ones(len(component), np.int32), True
    while growing:
        growing = False
        for parent in range(len(component)):
            for edge in range(first_edge[parent], first_edge[parent + 1]):
                before, after = component[parent], component[child[edge]]
                if before != after and length[after] <= length[before]:
                    length[after], growing = length[before] + 1, True
    return length[component]


@njit(cache=True)
def _longest_chain(task_node: Any, graph: Graph) -> Any:
    """For each task, the tasks on its application's longest path."""
    chain, longest = np.empty(len(task_node), np.int32), 0
    for row in range(len(chain)):
        node = graph.nodes[task_node[row]]
        longest = max(longest, node.depth) if node.position else 1
        if node.position == node.app_size - 1:
            for member in range(row - node.position, row + 1):
                chain[member] = longest
    return chain


@njit(cache=True)
def _cycles_and_paths(group: Any, vertex: Any, component: Any, data: Any, group_path: Any, chain: Any) -> Any:
    """A component of several subtypes is a cycle, and a large one if any of its tasks is."""
    members, large = np.bincount(component), np.zeros(len(component), np.bool_)
    for row in range(len(group)):
        if group[row] >= 0:
            large[component[vertex[row]]] |= data[row] >= LARGE_DATA
            group_path[group[row]] = max(group_path[group[row]], chain[row])
    atom, on_large_cycle = np.full(len(group), -1, np.int32), np.zeros(len(group), np.bool_)
    for row in range(len(group)):
        if group[row] >= 0:
            chain[row], cycle = group_path[group[row]], component[vertex[row]]
            if members[cycle] > 1:
                atom[row], on_large_cycle[row] = -1 if large[cycle] else cycle, large[cycle]
    return atom, on_large_cycle, chain
