"""What an agent sees: tables with a row per task, device, server or site."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cosim_network.infrastructure import BackhaulSettings, ComputeSettings, ObjectiveSettings, PlacementSettings
from cosim_network.kernel.state import Batch, Event, Outcome, State
from cosim_network.memory import Flags, Floats, Ints, Longs, Rows, joined
from cosim_network.radio.settings import RadioSettings, SidelinkSettings
from cosim_network.services import ServiceSettings, ServiceTable
from cosim_network.tables import Table
from cosim_network.tdma.interface import SlotChoice, SlotResult
from cosim_network.tdma.settings import SlotSettings
from cosim_network.uavs import Uavs, UavSettings
from cosim_network.workload.dags import Graph
from cosim_network.workload.settings import TaskType
from cosim_network.workload.tasks import Tasks

Point = Literal["placement", "admission", "offloading", "migration", "flight", "caching", "following", "slots"]


class Devices(Table):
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
    vehicle_class: NDArray[np.int8]
    """Its class in SUMO, as an index into `cosim.VEHICLE_CLASSES`."""
    parked: Flags
    """Whether it is a parked vehicle, or a person indoors."""


class Access(Table):
    """What each device can reach; a row per device, and a column per candidate server."""

    cpu_hz: Floats
    """The full speed of one of its cores."""
    cores: Ints
    backlog_cycles: Floats
    """Work assigned to its own CPU and not yet done."""
    upload_backlog_bits: Floats
    battery_j: Floats
    """What its battery holds; infinite if it has none."""
    age_s: Floats
    """The age of its information: the time since the newest of its finished applications was created, or else its
    first. NaN until one has been decided."""
    service: Ints
    """That of its latest task, or -1."""
    state_server: Ints
    """The server that holds its state, or -1."""
    site: Ints
    """The serving site, or -1 without coverage."""
    cell: Ints
    """The serving RSU or, if no RSU serves it, the nearest one; 0 if all are down."""
    rate_bps: Floats
    """Uplink rate to the serving site, with the whole band."""
    downlink_bps: Floats
    snr_db: Floats
    """The uplink's ratio of signal to noise; NaN without coverage."""
    sinr_db: Floats
    """The same with the interference added to the noise."""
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


class Peers(Table):
    """The nearest devices that would compute for a task's own; a row per task, and a column per peer."""

    target: Longs
    """What to answer in order to send the task there; `LOCAL` where there are too few peers."""
    mask: Flags
    """Whether there is a peer, and the sidelink reaches it."""
    device: Longs
    """Its number, or -1."""
    rate_bps: Floats
    """With the zone's whole band."""
    contact_s: Floats
    """Until the two are out of range, at their present speeds and headings; at most an hour."""
    cpu_hz: Floats
    backlog_cycles: Floats


class Servers(Table):
    """A row per edge server. Each `use` is a mean between 0 and 1.

    In an observation it is over `observation.load_window_s`, and in a step's result over that step.
    """

    site: Ints
    cpu_hz: Floats
    """Of one core."""
    cores: Ints
    up: Flags
    offline_s: Floats
    """Time until a server that was moved works again."""
    neighbours: Ints
    """The server itself and then those nearest to it; -1 where there are too few."""
    backlog_cycles: Floats
    """Work assigned to it and not yet done, including tasks on their way."""
    arrived_cycles: Floats
    """Work offloaded to it in a step, before any migration, at the pace of the same time as the uses."""
    waiting_tasks: Ints
    cpu_use: Floats
    queue_use: Floats
    memory_use: Floats
    bandwidth_use: Floats
    load: Floats
    """The weighted sum of the four uses."""


class Cells(Table):
    """A row per site: RSUs first, then base stations, then UAVs."""

    up: Flags
    servers: Ints
    """The servers nearest to it; -1 where there are too few."""
    bandwidth_use: Floats
    airtime_backlog_s: Floats
    """Time that the whole band needs for the uploads now waiting in the cell."""
    free_channels: Ints
    """Those of `radio.channels` that no upload holds; empty without that limit."""


class System(NamedTuple):
    """What stays the same for a whole run."""

    step_s: float
    steps: int
    decision_interval_s: float
    update_interval_s: float
    """Of the links."""
    servers: int
    candidates: int
    site_xy_m: Floats
    """Where each site stands, or a UAV's home. RSUs come first, then base stations, then UAVs."""
    is_base_station: Flags
    """False for the RSUs. A UAV counts as a flying base station."""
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
    objective: ObjectiveSettings
    sidelink: SidelinkSettings | None = None
    slots: SlotSettings | None = None
    uavs: UavSettings | None = None
    services: ServiceSettings | None = None

    @property
    def ground_servers(self) -> int:
        """How many of the servers stand on RSUs. Those of the UAVs follow them."""
        return self.servers - (self.uavs.count if self.uavs else 0)

    @property
    def peers(self) -> int:
        """How many peers are offered for each task."""
        return self.sidelink.peers if self.sidelink else 0


class Moment(Protocol):
    """The simulator at the instant of an observation."""

    @property
    def state(self) -> State:
        """The kernel as it is now, for estimates that need no links."""

    def batch_of(self, tasks: Tasks) -> tuple[State, Batch]:
        """The kernel, and these tasks as an undecided batch for its estimator."""


class Observation(NamedTuple):
    """One request for a decision."""

    point: Point
    step: int
    time_s: float
    tasks: Tasks
    """The tasks to decide on. At placement and flight, those created in the last step's time."""
    devices: Devices
    access: Access
    """Empty at placement, which comes before the step's links are known."""
    servers: Servers
    cells: Cells
    peers: Peers
    """It has no columns without a sidelink, and at placement."""
    uavs: Uavs
    services: ServiceTable
    """It has rows only at the caching point."""
    cloud_backlog_s: float
    """Time that a shared link to the cloud needs for the uploads now waiting for it."""
    hops: Ints
    """Backhaul hops between any two sites; -1 where no route is left."""
    system: System
    moment: Moment
    """What `cosim.estimate` reads."""
    slots: SlotChoice | None = None
    """The choices that are due, at the slots point."""


class StepResult(NamedTuple):
    """What a step led to. The last step's outcomes include all work that was still in flight."""

    step: int
    time_s: float
    """The start of the step."""
    last: bool
    created: Tasks
    """Their `device_row` is one of `devices`, or -1 for a device that was not on the map as the step began."""
    outcomes: Rows[Outcome]
    """A record for each task that ended, with its `task_id` and the `step` that decided it."""
    devices: Devices
    access: Access
    """This and `devices` are as the step began."""
    servers: Servers
    """As the step ended, and never stale."""
    uavs: Uavs
    """As the step began."""
    events: Rows[Event]
    moving_cost: float
    system: System
    totals: dict[str, float]
    """The step's row of the `steps` table, including its `reward`."""
    moment: Moment
    """What `estimate_at_sites` reads."""
    slots: SlotResult | None = None

    def copied(self) -> "StepResult":
        """With columns of its own, so that changing them changes neither the simulation nor its traces."""
        return self._replace(
            created=Tasks(joined([self.created.records])),
            outcomes=joined([self.outcomes]),
            devices=self.devices.replace(),
            access=self.access.replace(),
            servers=self.servers.replace(),
            uavs=self.uavs.replace(),
            events=joined([self.events]),
            totals=dict(self.totals),
        )
