"""Line 9: unite the DAGs of one type in one cell (Eq. 13), by Table 2, and find the cycles that this makes."""

import numpy as np
from numpy.typing import NDArray

from cosim_agents.tdlb_ddpg.marks import Mark
from cosim_network.compiling import allocating, entry
from cosim_network.kernel.state import Batch, State
from cosim_network.kernel.survey import cell_of
from cosim_network.memory import NONE, IntGrid, Ints, Longs, Rows
from cosim_network.workload.dags import Edge, Vertex
from cosim_network.workload.tasks import Arrival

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


@entry
def note_cells(state: State, batch: Batch, marks: Rows[Mark]) -> None:
    """Mark the cell of each task's device."""
    for row in range(batch.count):
        marks[row].cell = cell_of(state, batch.tasks[row].device)


@allocating
def unite(tasks: Rows[Arrival], vertices: Rows[Vertex], edges: Rows[Edge], marks: Rows[Mark]) -> None:
    """Mark each task's group, batch, cycle and critical path, given its cell and its grades."""
    number, groups, subtypes = {(NONE, NONE): NONE}, 0, 1
    for row in range(len(tasks)):
        mark, key = marks[row], (int(np.int64(marks[row].cell)), int(np.int64(tasks[row].type)))
        mode = TABLE_2[mark.compute - 1, mark.data - 1]
        if mode != ALONE:
            if key not in number:
                number[key], groups = groups, groups + 1
            mark.group, mark.batch = number[key], 0 if mode == BATCH else 1 + mark.cell
        subtypes = max(subtypes, vertices[tasks[row].node].subtype + 1)
    repeats = np.zeros((groups, subtypes, subtypes), np.int32)
    count_repeats(tasks, vertices, edges, marks, repeats)
    cycle, path = condensed(repeats)

    large = np.zeros(cycle.size + 1, np.bool_)  # a cycle is large if any of its tasks is; the last stands for none
    for row in range(len(tasks)):
        mark, subtype = marks[row], vertices[tasks[row].node].subtype
        if mark.group != NONE:
            path[mark.group] = max(path[mark.group], mark.critical_path)
            if cycle[mark.group, subtype] != NONE:
                mark.atom = mark.group * subtypes + cycle[mark.group, subtype]
                large[mark.atom] |= mark.data >= LARGE_DATA
    for mark in marks:
        mark.on_large_cycle = large[mark.atom]
        mark.atom = NONE if mark.on_large_cycle else mark.atom
        mark.critical_path = mark.critical_path if mark.group == NONE else path[mark.group]


@allocating
def count_repeats(
    tasks: Rows[Arrival], vertices: Rows[Vertex], edges: Rows[Edge], marks: Rows[Mark], repeats: NDArray[np.int32]
) -> None:
    """Eq. 13: [group, subtype, subtype] counts how often a task of the second waits for one of the first."""
    for row in range(len(tasks)):
        vertex, group = vertices[tasks[row].node], marks[row].group
        for index in range(vertex.first_parent, vertex.first_parent + vertex.parents * (group != NONE)):
            parent = row - vertex.position + edges[index].other
            repeats[group, vertices[tasks[parent].node].subtype, vertex.subtype] += marks[parent].group != NONE


@allocating
def condensed(repeats: NDArray[np.int32]) -> tuple[IntGrid, Ints]:
    """For each group and subtype the lowest subtype on its cycle, or -1; and each group's longest path."""
    groups, size = repeats.shape[:2]
    reaches, cycle, length = repeats > 0, np.full((groups, size), NONE, np.int32), np.ones((groups, size), np.int32)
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


def first_of_group(group: Ints, order: Longs) -> Longs:
    """For each task, the row of its group that is decided first; its own if it stays alone."""
    _, first, member = np.unique(group[order], return_index=True, return_inverse=True)
    leader = np.empty_like(order)
    leader[order] = np.where(group[order] < 0, order, order[first][member])
    return leader
