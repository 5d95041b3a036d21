"""Part 1: grade each task by the paper's Table 1, and find those that bypass the actor."""

from typing import Any, NamedTuple

import numpy as np

from cosim_network.observations import System
from cosim_network.workload.tasks import Tasks

ON_DEVICE, AT_RSU, IN_CLOUD = range(3)
"""The actor's three choices."""
UNDECIDED = -1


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


class Classes(NamedTuple):
    """A row per task."""

    compute: Any
    """1 to 4, for C1 to C4."""
    data: Any
    """1 to 4, for D1 to D4."""
    priority: Any
    """1 to 3, for P1 (the highest) to P3."""
    bypass: Any
    """`ON_DEVICE` or `IN_CLOUD` where nothing else is recommended, and otherwise `UNDECIDED`."""


class Classifier:
    """Grades the tasks of one scenario. A type's subtypes take its lowest and highest grades in turn."""

    def __init__(self, system: System) -> None:
        self._parity = system.graph.nodes["subtype"] % 2
        self._named = np.array([name in TABLE_1 for name in system.type_names], bool)
        table = np.zeros((len(Classes._fields), len(self._named), 2), np.int8)
        for index in np.flatnonzero(self._named):
            row = TABLE_1[system.type_names[index]]
            bypass = row.targets[0] if row.targets in ((ON_DEVICE,), (IN_CLOUD,)) else UNDECIDED
            table[:, index] = row.compute, row.data, (row.priority,) * 2, (bypass,) * 2
        self._table = table.reshape(len(table), -1)

    def __call__(self, tasks: Tasks) -> Classes:
        if not self._named.any():
            return Classes(*graded_by_numbers(tasks))
        grades = self._table.take(2 * tasks.type + self._parity.take(tasks.node), axis=1)
        if not self._named.all():
            grades = np.where(self._named.take(tasks.type), grades, graded_by_numbers(tasks))
        return Classes(*grades)


def graded_by_numbers(tasks: Tasks) -> Any:
    """The columns of `Classes`. As in Table 1, tiny urgent tasks stay, and huge patient ones go to the cloud."""
    grades = np.ones((len(Classes._fields), tasks.rows), np.int8)
    compute, data, priority, bypass = grades
    for cycles, bits in zip(COMPUTE_CYCLES, DATA_BITS, strict=True):
        compute += tasks.cycles >= cycles
        data += tasks.size_bits >= bits
    priority[:] = tasks.priority.round().clip(1, 3)
    allowed_s, greatest = tasks.deadline_s - tasks.created_s, np.maximum(compute, data)
    bypass[:] = UNDECIDED
    bypass[(greatest == 1) & (allowed_s <= URGENT_S)] = ON_DEVICE
    bypass[(greatest == 4) & (allowed_s >= PATIENT_S)] = IN_CLOUD
    return grades
