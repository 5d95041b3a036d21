"""A batch of tasks, as records for the kernel and as columns for agents."""

from collections.abc import Sequence
from typing import Self

from numpy.typing import ArrayLike

from cosim_network.memory import NONE, Floats, Int32, Ints, Longs, Record, Rows, as_bytes, joined, rows_of
from cosim_network.tables import Selection, Table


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
    """A row for each task. The tasks of an application are adjacent, with parents before their children.

    Args:
        records: The rows as the simulator holds them. `Tasks.of` makes tasks from columns.
    """

    task_id: Longs
    """Its number, which is unique in the run."""
    device: Ints
    """The number of the device that created it, which stays the same for the whole run."""
    device_row: Ints
    """That device's row in the observation's `devices` and `access`."""
    type: Ints
    """Its type, as an index into `system.type_names`."""
    node: Ints
    """Its place in its application, as an index into `system.graph.nodes`."""
    site: Ints
    """-1, or the site at which its input already is. Such a task goes to the nearest server without a decision."""
    service: Ints
    """The service that it needs on an edge server, or -1."""
    size_bits: Floats
    """The size of its input, which is uploaded if it is offloaded."""
    cycles: Floats
    """Its work."""
    result_bits: Floats
    """The size of the result that it sends back."""
    priority: Floats
    """The priority of its type. Under the discipline `priority`, the smallest goes first."""
    created_s: Floats
    """When it was created, on the run's clock."""
    deadline_s: Floats
    """When it should be done, on the run's clock."""

    def __init__(self, records: "Rows[Arrival]") -> None:
        self.records, self._read = records, records.__getitem__

    @property
    def rows(self) -> int:
        """The number of tasks."""
        return len(self.records)

    def take(self, rows: "Selection") -> Self:
        """A table of some of the tasks. To be estimated, it must hold whole applications.

        Args:
            rows: Their indices, a slice, or True and False for each row.
        """
        return type(self)(as_bytes(self.records)[rows].view(Arrival.dtype))  # type: ignore[arg-type]

    def replace(self, **columns: "ArrayLike") -> Self:
        """A copy of the table in which some columns have other values.

        Args:
            **columns: The new values by name, as an array or as one value for all rows.
        """
        self._check(*columns)
        records = joined([self.records])
        for name, values in columns.items():
            records[name] = values
        return type(self)(records)

    @classmethod
    def of(cls, rows: int, **columns: "ArrayLike") -> Self:
        """Tasks with values of your own, for instance to test an agent.

        Args:
            rows: The number of tasks.
            **columns: The values by name, as an array or as one value for all. `task_id`, `device_row`, `site` and
                `service` default to -1, and the others to 0.
        """
        return cls(
            rows_of(Arrival, rows, **{"task_id": NONE, "device_row": NONE, "site": NONE, "service": NONE} | columns)
        )

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.records,)


NO_TASKS = Tasks.of(0)


def concatenate(batches: Sequence[Tasks]) -> Tasks:
    """The batches one after another."""
    filled = [batch for batch in batches if batch.rows]
    if len(filled) < 2:
        return filled[0] if filled else NO_TASKS
    return Tasks(joined([batch.records for batch in filled]))
