"""What an agent sees: named arrays, with a row per task, device, server or site."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_network.infrastructure import BackhaulSettings, ComputeSettings, PlacementSettings
from cosim_network.radio.channel import Links
from cosim_network.radio.settings import RadioSettings
from cosim_network.tdma.interface import SlotChoice, SlotResult
from cosim_network.tdma.settings import SlotSettings
from cosim_network.workload.dags import Graph
from cosim_network.workload.settings import TaskType
from cosim_network.workload.tasks import Tasks

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Flags = NDArray[np.bool_]
Point = Literal["placement", "admission", "offloading", "migration", "slots"]


class Devices(NamedTuple):
    """A row per device on the map."""

    device: Ints
    """Its number, which stays the same for the whole run."""
    kind: NDArray[np.int8]
    """0 for a vehicle, 1 for a pedestrian, 2 for a field device."""
    x_m: Floats
    y_m: Floats
    speed_mps: Floats
    heading_deg: Floats
    """Clockwise from north."""


class Access(NamedTuple):
    """What each device can reach; a row per device, and a column per candidate server."""

    cpu_hz: Floats
    backlog_cycles: Floats
    """Work assigned to its own CPU and not yet done."""
    upload_backlog_bits: Floats
    site: Ints
    """The serving site, or -1 without coverage."""
    cell: Ints
    """The serving RSU or, if no RSU serves it, the nearest one; 0 if all are down."""
    rate_bps: Floats
    """Uplink rate to the serving site, with the whole band."""
    downlink_bps: Floats
    time_in_cell_s: Floats
    """Until it leaves the serving site's range, at its present speed and heading; at most an hour."""
    cloud_site: Ints
    """The site that takes its uploads for the cloud, or -1."""
    cloud_rate_bps: Floats
    candidates: Ints
    """Nearby servers, the nearest first; -1 where there are too few."""
    candidate_site: Ints
    """The site that takes the upload for each candidate."""
    candidate_rate_bps: Floats
    candidate_hops: Ints
    """Backhaul hops from there to the candidate."""
    mask: Flags
    """Whether the candidate is up and can be reached."""


NO_ACCESS = Access._make(np.empty(0) for _ in Access._fields)


class Servers(NamedTuple):
    """A row per edge server. Each `use` is a mean over the last step, between 0 and 1."""

    site: Ints
    cpu_hz: Floats
    up: Flags
    offline_s: Floats
    """Time until a server that was moved works again."""
    neighbours: Ints
    """The server itself and then those nearest to it; -1 where there are too few."""
    backlog_cycles: Floats
    """Work assigned to it and not yet done, including tasks on their way and, at migration, those just offloaded."""
    arrived_cycles: Floats
    """Work offloaded to it in the last step, before any migration."""
    waiting_tasks: Ints
    cpu_use: Floats
    queue_use: Floats
    memory_use: Floats
    bandwidth_use: Floats
    load: Floats
    """The weighted sum of the four uses."""


class Cells(NamedTuple):
    """A row per site: RSUs first, then base stations."""

    up: Flags
    servers: Ints
    """The servers nearest to it; -1 where there are too few."""
    bandwidth_use: Floats
    airtime_backlog_s: Floats
    """Time that the whole band needs for the uploads now waiting in the cell."""
    free_channels: Ints = np.empty(0, np.int32)
    """Those of `radio.channels` that no upload holds; empty without that limit, and at placement and migration."""


class System(NamedTuple):
    """What stays the same for a whole run."""

    step_s: float
    steps: int
    servers: int
    candidates: int
    site_xy_m: Floats
    is_base_station: Flags
    bounds_m: tuple[float, float, float, float]
    """West, south, east and north edge of the study area."""
    type_names: tuple[str, ...]
    types: Mapping[str, TaskType]
    """The settings of the types that the scenario generates."""
    graph: Graph
    radio: RadioSettings
    compute: ComputeSettings
    backhaul: BackhaulSettings
    placement: PlacementSettings
    slotted: bool
    """Whether a step's tasks are all created at its start."""
    slots: SlotSettings | None = None


class Observation(NamedTuple):
    """One request for a decision."""

    point: Point
    step: int
    time_s: float
    tasks: Tasks
    """The tasks to decide on, for this agent's device classes."""
    devices: Devices
    access: Access
    """Empty at placement, which comes before the step's links are known."""
    servers: Servers
    cells: Cells
    cloud_backlog_s: float
    """Time that a shared link to the cloud needs for the uploads now waiting for it."""
    hops: Ints
    """Backhaul hops between any two sites; -1 where no route is left."""
    system: System
    slots: SlotChoice | None = None
    """The choices that are due, at the slots point."""

    def copied(self) -> "Observation":
        """With columns of its own, so that changing them does not change the simulation."""
        return self._replace(**_copies(self, "tasks", "devices", "access", "servers", "cells"))


class Events(NamedTuple):
    """Events of one kind, a row each. A part that does not apply is -1."""

    kind: str
    time_s: ArrayLike
    origin: ArrayLike
    """A site; its length is the number of events."""
    destination: ArrayLike = -1
    device: ArrayLike = -1
    task_id: ArrayLike = -1
    server: ArrayLike = -1


class StepResult(NamedTuple):
    """What a step led to. The last step's outcomes include all work that was still in flight."""

    step: int
    time_s: float
    """The start of the step."""
    last: bool
    created: Tasks
    outcomes: NDArray[np.void]
    """A record for each task that ended, with its `task_id` and the `step` that decided it."""
    devices: Devices
    access: Access
    links: Links
    servers: Servers
    """As the step ended, and never stale."""
    events: list[Events]
    moving_cost: float
    system: System
    totals: dict[str, float]
    """The step's row of the `steps` table, including its `reward`."""
    slots: SlotResult | None = None

    def copied(self) -> "StepResult":
        """With columns of its own, so that changing them changes neither the simulation nor its traces."""
        tables = _copies(self, "created", "devices", "access", "links", "servers")
        return self._replace(outcomes=self.outcomes.copy(), totals=dict(self.totals), **tables)


def _copies(holder: tuple[Any, ...], *names: str) -> dict[str, Any]:
    tables = {name: getattr(holder, name) for name in names}
    return {name: table._make(map(np.ndarray.copy, table)) for name, table in tables.items()}
