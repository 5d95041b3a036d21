"""Part 2: unite the DAGs of one type in one cell (Eq. 13), by Table 2, and find the cycles that this makes."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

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
    """A number for its cell and type; -1 if it stays alone."""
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
    """The groups of tasks whose devices are in these cells."""
    subtype = graph.nodes["subtype"].copy().take(tasks.node)
    group, batch = _sort_into_groups(tasks.type, cell, classes.compute, classes.data)
    cycle, path = condensed(united_graphs(tasks.node, graph, group, subtype))
    chain = _longest_chain(tasks.node, graph)
    return Groups(group, batch, *_by_task(group, subtype, classes.data, cycle, path, chain))


@njit(cache=True)
def _sort_into_groups(task_type: Any, cell: Any, compute: Any, data: Any) -> Any:
    group, batch = np.full(len(cell), -1, np.int32), np.full(len(cell), -1, np.int32)
    number, groups = np.full((cell.max() + 1, task_type.max() + 1), -1, np.int32), 0
    for row in range(len(cell)):
        mode = TABLE_2[compute[row] - 1, data[row] - 1]
        if mode != ALONE:
            if number[cell[row], task_type[row]] < 0:
                number[cell[row], task_type[row]], groups = groups, groups + 1
            group[row], batch[row] = number[cell[row], task_type[row]], 0 if mode == BATCH else 1 + cell[row]
    return group, batch


@njit(cache=True)
def united_graphs(task_node: Any, graph: Graph, group: Any, subtype: Any) -> Any:
    """Eq. 13: [group, subtype, subtype] counts how often a task of the second waits for one of the first."""
    repeats = np.zeros((group.max() + 1, subtype.max() + 1, subtype.max() + 1), np.int32)
    for row in range(len(group)):
        node = graph.nodes[task_node[row]]
        for index in range(node.first_parent, node.first_parent + node.parents * (group[row] >= 0)):
            parent = row - node.position + graph.edges[index].other
            repeats[group[row], subtype[parent], subtype[row]] += group[parent] >= 0
    return repeats


@njit(cache=True)
def condensed(repeats: Any) -> tuple[Any, Any]:
    """For each group and subtype the lowest subtype on its cycle, or -1; and each group's longest path."""
    groups, size = repeats.shape[:2]
    reaches, cycle, length = repeats > 0, np.full((groups, size), -1), np.ones((groups, size), np.int32)
    path = np.ones(groups, np.int32)
    for group in range(groups):
        for via, start in np.ndindex(size, size):
            for end in range(size * reaches[group, start, via]):
                reaches[group, start, end] |= reaches[group, via, end]
        for one, other in np.ndindex(size, size):
            if one != other and cycle[group, one] < 0 and reaches[group, one, other] and reaches[group, other, one]:
                cycle[group, one] = min(one, other)
        growing = True
        while growing:
            growing = False
            for start, end in np.ndindex(size, size):
                leads_on = reaches[group, start, end] and start != end and not reaches[group, end, start]
                if leads_on and length[group, end] <= length[group, start]:
                    length[group, end], growing = length[group, start] + 1, True
                    path[group] = max(path[group], length[group, end])
    return cycle, path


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
def _by_task(group: Any, subtype: Any, data: Any, cycle: Any, path: Any, chain: Any) -> Any:
    """The last three columns of `Groups`. A cycle is large if any of its tasks is."""
    atom, large = np.full(len(group), -1, np.int32), np.zeros(cycle.size + 1, np.bool_)
    for row in range(len(group)):
        if group[row] >= 0:
            path[group[row]] = max(path[group[row]], chain[row])
            if cycle[group[row], subtype[row]] >= 0:
                atom[row] = group[row] * cycle.shape[1] + cycle[group[row], subtype[row]]
                large[atom[row]] |= data[row] >= LARGE_DATA
    on_large_cycle = np.empty(len(group), np.bool_)
    for row in range(len(group)):
        on_large_cycle[row] = large[atom[row]]
        atom[row] = -1 if on_large_cycle[row] else atom[row]
        chain[row] = chain[row] if group[row] < 0 else path[group[row]]
    return atom, on_large_cycle, chain
