"""What the method's parts note about each task of a decision, for the parts that follow."""

import numpy as np

from cosim_network.compiling import entry
from cosim_network.memory import NONE, Int8, Int32, Longs, Record, Rows
from cosim_network.workload.dags import Graph, Vertex
from cosim_network.workload.tasks import Arrival, Tasks

ON_DEVICE, AT_RSU, IN_CLOUD = range(3)
"""The actor's three choices."""
CHOICES, UNDECIDED = 3, -1


class Mark(Record):
    """A row per task."""

    compute: Int8  # 1 to 4, for C1 to C4
    data: Int8  # 1 to 4, for D1 to D4
    priority: Int8  # 1 to 3, for P1 (the highest) to P3
    bypass: Int8  # ON_DEVICE or IN_CLOUD where nothing else is recommended, and otherwise UNDECIDED
    cell: Int32
    group: Int32  # a number for its cell and type; NONE if it stays alone
    batch: Int32  # the action's `group`: a server runs a batch as one whatever its cells, and a merged group by itself
    atom: Int32  # the number of the cycle of small tasks that it lies on, or NONE
    on_large_cycle: bool
    critical_path: Int32  # tasks on its group's longest path, where a cycle counts as one; at least its application's
    depth: Int32  # in its own DAG
    row: Int32  # of the state that stands for it, unless it bypasses the actor
    leader: Int32  # this and the rest serve `plus`: the task whose choice it copies, which may be its own
    choice: Int8  # the actor's, or UNDECIDED
    sample: Int32  # the sample that it fills in, or NONE


def new_marks(tasks: Tasks, graph: Graph) -> Rows[Mark]:
    """Marks that leave every task by itself, to be decided by the actor."""
    marks: Rows[Mark] = np.zeros(tasks.rows, Mark.dtype)  # type: ignore[assignment]
    _begin_marks(tasks.records, graph.nodes, marks)
    return marks


def decision_order(marks: Rows[Mark]) -> Longs:
    """The rows in about the order in which they will reach the queues: by depth in their DAG."""
    return marks["depth"].argsort(kind="stable")


@entry
def _begin_marks(tasks: Rows[Arrival], vertices: Rows[Vertex], marks: Rows[Mark]) -> None:
    longest = 1
    for row in range(len(tasks)):
        mark, vertex = marks[row], vertices[tasks[row].node]
        mark.group = mark.batch = mark.atom = mark.sample = NONE
        mark.bypass = mark.choice = UNDECIDED
        mark.leader, mark.depth = row, vertex.depth
        longest = max(longest, vertex.depth) if vertex.position else 1
        if vertex.position == vertex.app_size - 1:
            for member in range(row - vertex.position, row + 1):
                marks[member].critical_path = longest
