"""What happened in a step: the tasks that ended, and other events."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from cosim_network.kernel import state
from cosim_network.memory import Flags, Floats, Ints, Longs
from cosim_network.tables import RecordTable

DONE: Final = state.DONE
"""The status of a task that finished by its deadline. It is 0."""
LATE: Final = state.LATE
"""The status of a task that finished after its deadline. It is 1."""
DROPPED: Final = state.DROPPED
"""The status of a task that was given up, for instance because a buffer was full. It is 2."""
UNFINISHED: Final = state.UNFINISHED
"""The status of a task that was still under way when the run ended. It is 3."""
PEER: Final = state.PEER
"""The `server` of an outcome whose task ran on another device. It is -3."""
STATUSES: Final[tuple[str, ...]] = state.STATUSES
"""The names of the statuses, so that `STATUSES[DONE]` is "done"."""
CAUSES: Final[tuple[str, ...]] = state.CAUSES
"""The names of the causes for which a task misses its deadline. An outcome's `cause` is an index into them."""
EVENT_KINDS: Final[tuple[str, ...]] = state.EVENT_KINDS
"""The names of the kinds of events. An event's `kind` is an index into them."""

Codes = NDArray[np.int8]
Singles = NDArray[np.float32]


class Outcomes(RecordTable[state.Outcome]):
    """A row for each task that ended in a step. It is used as a `Table` is, and is also a NumPy array of records.

    A task often ends some steps after it was decided, so join it to your decision by its `task_id`. Points in time
    are on the run's clock. The last nine columns divide the task's life into stages.
    """

    task_id: Longs
    """The task's number, as in `observation.tasks`."""
    created_s: Floats
    """When it was created."""
    decided_s: Floats
    """When its target was chosen."""
    deadline_s: Floats
    """When it should have been done."""
    finished_s: Floats
    """When it ended, for whatever reason."""
    size_bits: Floats
    """The size of its input."""
    cycles: Floats
    """Its work."""
    step: Ints
    """The step in which it was decided."""
    type: Ints
    """Its type, as an index into `system.type_names`."""
    first_server: Ints
    """Its `server` before any migration."""
    cost_s: Singles
    """Its response time, up to `compute.failure_factor` times the time allowed. A task that failed costs that limit."""
    arrived_s: Floats
    """When it reached its CPU, or NaN if it never did."""
    started_s: Floats
    """When it began to run, or NaN if it never did."""
    energy_j: Singles
    """The energy that was spent on it anywhere."""
    device_energy_j: Singles
    """The part of that energy which its own device spent."""
    objective: Singles
    """Its cost and its energy, as the scenario's `objective` weighs them."""
    share: Singles
    """The part of it that was offloaded, from 0 to 1."""
    device: Ints  # type: ignore[assignment]
    """The number of the device that created it."""
    server: Ints
    """The edge server on which it ended, or else `LOCAL`, `CLOUD` or `PEER`."""
    peer: Ints
    """The number of the device that it was sent to, or -1."""
    node: Ints
    """Its place in its application, as an index into `system.graph.nodes`."""
    service: Ints
    """The service that it needed, or -1."""
    status: Codes
    """`DONE`, `LATE`, `DROPPED` or `UNFINISHED`."""
    cause: Codes
    """Why it missed its deadline, as an index into `CAUSES`. It is -1 for a task that is done."""
    app_status: Codes
    """The status of its whole application if this task ended it, and otherwise -1."""
    migrated: Flags
    """Whether it moved from one server to another."""
    cache_hit: Codes
    """1 if its service was ready on its server, 0 if it was not, and -1 if it asked no server for one."""
    decision_s: Singles
    """The time for which it waited to be decided."""
    parents_s: Singles
    """The time for which it waited for its parents and their data."""
    upload_s: Singles
    """The time that its upload took, including the wait for the device's earlier uploads."""
    backhaul_s: Singles
    """The time that it spent on the links between sites, and on the link to the cloud."""
    queue_s: Singles
    """The time for which it waited for a CPU."""
    run_s: Singles
    """The time for which it ran."""
    return_s: Singles
    """The time that its result took to come back."""
    offline_s: Singles
    """The time for which it waited because its device had no usable link."""
    service_s: Singles
    """The time for which it waited for its service or its user's state."""


class Events(RecordTable[state.Event]):
    """A row for each event of a step, such as a handover. It is used as a `Table` is, and is also a NumPy array.

    A column that does not apply to an event holds -1.
    """

    time_s: Floats
    """When it happened, on the run's clock."""
    task_id: Longs
    """The task that it concerns."""
    kind: Ints
    """What happened, as an index into `EVENT_KINDS`."""
    device: Ints  # type: ignore[assignment]
    """The number of the device that it concerns."""
    server: Ints
    """The server that it concerns."""
    origin: Ints
    """The site at which it happened, or which the device, task or server left."""
    destination: Ints
    """The site that was reached, or the other end of a link."""
