"""Line 8: grade each task by the paper's Table 1, and find those that bypass the actor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosim_agents.tdlb_ddpg.marks import AT_RSU, IN_CLOUD, ON_DEVICE, UNDECIDED, Mark
from cosim_network.compiling import entry, inner
from cosim_network.memory import IntGrid, Rows
from cosim_network.workload.dags import Vertex
from cosim_network.workload.tasks import Arrival


class TypeGrades(NamedTuple):
    """A row of Table 1. A pair is the lowest and the highest grade among the type's subtypes."""

    compute: tuple[int, int]
    data: tuple[int, int]
    priority: int
    targets: tuple[int, ...]


TABLE_1 = {
    "autonomous_driving": TypeGrades((2, 3), (1, 2), 1, (ON_DEVICE, AT_RSU)),
    "vehicle_networking": TypeGrades((1, 2), (1, 2), 2, (AT_RSU, IN_CLOUD)),
    "environment_perception": TypeGrades((2, 3), (2, 3), 2, (AT_RSU,)),
    "vehicle_control": TypeGrades((1, 2), (1, 1), 1, (ON_DEVICE,)),
    "security": TypeGrades((1, 2), (1, 2), 1, (ON_DEVICE, AT_RSU)),
    "infotainment": TypeGrades((1, 2), (2, 3), 3, (ON_DEVICE, IN_CLOUD)),
    "health_monitoring": TypeGrades((2, 3), (2, 3), 2, (IN_CLOUD,)),
    "post_processing": TypeGrades((3, 4), (4, 4), 2, (IN_CLOUD,)),
    "background": TypeGrades((1, 2), (4, 4), 3, (IN_CLOUD,)),
}

# Types that the table does not name are graded task by task. Grades 2, 3 and 4 begin at these amounts.
COMPUTE_CYCLES = (1e7, 1e8, 2e9)
DATA_BITS = (1e5, 4e6, 16e6)
URGENT_S, PATIENT_S = 1.0, 10.0


def grade_table(type_names: Sequence[str]) -> IntGrid:
    """Compute, data, priority and bypass, in two rows for each type: its lowest grades and its highest.

    They are 0 for a type that Table 1 does not name.
    """
    table = np.zeros((len(type_names), 2, 4), np.int32)
    for grades, name in zip(table, type_names, strict=True):
        if row := TABLE_1.get(name):
            bypass = row.targets[0] if row.targets in ((ON_DEVICE,), (IN_CLOUD,)) else UNDECIDED
            grades.T[:] = row.compute, row.data, (row.priority,) * 2, (bypass,) * 2
    return table.reshape(-1, 4)


@entry
def classify(tasks: Rows[Arrival], vertices: Rows[Vertex], table: IntGrid, marks: Rows[Mark]) -> None:
    """Mark each task's grades and its bypass. A type's subtypes take its lowest and highest grades in turn."""
    for row in range(len(tasks)):
        task, mark = tasks[row], marks[row]
        grades = table[2 * task.type + vertices[task.node].subtype % 2]
        if grades[0]:
            mark.compute, mark.data, mark.priority, mark.bypass = grades[0], grades[1], grades[2], grades[3]
        else:
            _grade_by_numbers(task, mark)


@inner
def _grade_by_numbers(task: Arrival, mark: Mark) -> None:
    """As in Table 1, tiny urgent tasks stay, and huge patient ones go to the cloud."""
    mark.compute = mark.data = 1
    for grade in range(3):
        mark.compute += task.cycles >= COMPUTE_CYCLES[grade]
        mark.data += task.size_bits >= DATA_BITS[grade]
    mark.priority = round(min(max(task.priority, 1.0), 3.0))
    # A deadline is a time on the run's clock, so the time allowed carries that clock's rounding.
    allowed_s, greatest = task.deadline_s - task.created_s, max(mark.compute, mark.data)
    if greatest == 1 and allowed_s <= URGENT_S + 1e-9:
        mark.bypass = ON_DEVICE
    elif greatest == 4 and allowed_s >= PATIENT_S - 1e-9:
        mark.bypass = IN_CLOUD
