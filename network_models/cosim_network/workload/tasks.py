"""A batch of tasks, as columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Tasks(NamedTuple):
    """A row per task. An application's tasks are adjacent, with parents before their children."""

    task_id: NDArray[np.int64]
    device: NDArray[np.int32]
    """The device's number, which stays the same for the whole run."""
    device_row: NDArray[np.int32]
    """The device's row in this step's `devices`."""
    type: NDArray[np.int32]
    """Index into `system.type_names`."""
    node: NDArray[np.int32]
    """Index into `system.graph.nodes`, which holds its place in the DAG."""
    site: NDArray[np.int32]
    """-1, or the site where its input already is. It then goes to the nearest server, undecided."""
    size_bits: NDArray[np.float64]
    cycles: NDArray[np.float64]
    result_bits: NDArray[np.float64]
    priority: NDArray[np.float64]
    created_s: NDArray[np.float64]
    deadline_s: NDArray[np.float64]
    """The time, on the run's clock, by which it should be done."""

    @property
    def rows(self) -> int:
        """The number of tasks."""
        return len(self.task_id)

    def take(self, rows: NDArray[Any]) -> "Tasks":
        """These rows, given as indices or as a mask. They must hold whole applications."""
        return Tasks._make(column[rows] for column in self)

    @classmethod
    def of(cls, rows: int, **columns: ArrayLike) -> Self:
        """A batch from columns or single values. Ids, rows and the site default to -1, all else to 0."""
        values = {"task_id": -1, "device_row": -1, "site": -1} | columns
        return cls._make(np.full(rows, values.get(name, 0), kind) for name, kind in _DTYPES.items())


_DTYPES = dict(zip(Tasks._fields, [np.int64] + [np.int32] * 5 + [np.float64] * 6, strict=True))
NO_TASKS = Tasks.of(0)


def concatenate(batches: Sequence[Tasks]) -> Tasks:
    """The batches one after another."""
    filled = [batch for batch in batches if batch.rows]
    if len(filled) < 2:
        return filled[0] if filled else NO_TASKS
    return Tasks._make(np.concatenate(columns) for columns in zip(*filled, strict=True))
