"""A batch of tasks, as records for the kernel and as columns for agents."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from cosim_network.memory import NONE, Floats, Int32, Ints, Longs, Record, Rows, as_bytes, joined, rows_of
from cosim_network.tables import Column, Table


class Arrival(Record):
    """A row of `Tasks`."""

    task_id: int
    device: Int32
    device_row: Int32
    type: Int32
    node: Int32
    site: Int32
    service: Int32
    size_bits: float
    cycles: float
    result_bits: float
    priority: float
    created_s: float
    deadline_s: float


class Tasks(Table):
    """A row per task. An application's tasks are adjacent, with parents before their children."""

    task_id: Longs
    device: Ints
    """The device's number, which stays the same for the whole run."""
    device_row: Ints
    """The device's row in the observation's `devices` and `access`."""
    type: Ints
    """Index into `system.type_names`."""
    node: Ints
    """Index into `system.graph.nodes`, which holds its place in the DAG."""
    site: Ints
    """-1, or the site where its input already is. It then goes to the nearest server, undecided."""
    service: Ints
    """The service that it needs on an edge server, or -1."""
    size_bits: Floats
    cycles: Floats
    result_bits: Floats
    priority: Floats
    created_s: Floats
    deadline_s: Floats
    """The time, on the run's clock, by which it should be done."""

    def __init__(self, records: Rows[Arrival]) -> None:
        self.records, self._read = records, records.__getitem__

    @property
    def rows(self) -> int:
        """The number of tasks."""
        return len(self.records)

    def take(self, rows: Column | slice) -> Self:
        """These `rows`, given as indices, a mask or a slice. They must hold whole applications."""
        return type(self)(as_bytes(self.records)[rows].view(Arrival.dtype))  # type: ignore[arg-type]

    def replace(self, **columns: ArrayLike) -> Self:
        """The same tasks with these `columns`, or single values, in place of their own."""
        records = joined([self.records])
        for name, values in columns.items():
            records[name] = values
        return type(self)(records)

    @classmethod
    def of(cls, rows: int, **columns: ArrayLike) -> Self:
        """So many `rows` from `columns` or single values.

        Ids, rows, the site and the service default to -1, all else to 0.
        """
        return cls(
            rows_of(Arrival, rows, **{"task_id": NONE, "device_row": NONE, "site": NONE, "service": NONE} | columns)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.records,)


NO_TASKS = Tasks.of(0)


def concatenate(batches: Sequence[Tasks]) -> Tasks:
    """The batches one after another."""
    filled = [batch for batch in batches if batch.rows]
    if len(filled) < 2:
        return filled[0] if filled else NO_TASKS
    return Tasks(joined([batch.records for batch in filled]))
