"""What an agent sees: tables with a row per task, device, server or site."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cosim_network.explaining import explained
from cosim_network.infrastructure import BackhaulSettings, ComputeSettings, ObjectiveSettings, PlacementSettings
from cosim_network.kernel.state import Batch, State
from cosim_network.memory import Flags, Floats, Ints, Longs
from cosim_network.outcomes import Events, Outcomes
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
    """A row for each device that is on the map."""

    device: Ints
    """Its number, which stays the same for the whole run."""
    kind: NDArray[np.int8]
    """0 for a vehicle, 1 for a pedestrian, and 2 for a field device."""
    x_m: Floats
    """Its position from west to east."""
    y_m: Floats
    """Its position from south to north."""
    speed_mps: Floats
    """Its speed."""
    heading_deg: Floats
    """Its direction, clockwise from north."""
    vehicle_class: NDArray[np.int8]
    """Its class in SUMO, as an index into `VEHICLE_CLASSES`."""
    parked: Flags
    """Whether it is a parked vehicle, or a person indoors."""


class Access(Table):
    """What each device has and can reach, in the same rows as `devices`.

    The last five columns have a value for each of the device's candidates, which are the servers nearest to it.
    """

    cpu_hz: Floats
    """The full speed of one of the device's cores."""
    cores: Ints
    """The number of its cores."""
    backlog_cycles: Floats
    """The work that is assigned to its own CPU and not yet done."""
    upload_backlog_bits: Floats
    """The data that it has yet to upload."""
    battery_j: Floats
    """What its battery holds. It is infinite if the device has none."""
    age_s: Floats
    """The age of its information, which is the time since the newest of its finished applications was created.

    Until one has finished, its first application counts. It is NaN until that has been decided.
    """
    service: Ints
    """The service that its latest task needed, or -1."""
    state_server: Ints
    """The server that holds its state, or -1."""
    site: Ints
    """The site that serves it, or -1 without coverage."""
    cell: Ints
    """The RSU that serves it, or else the nearest one. It is 0 if all are down."""
    rate_bps: Floats
    """The rate of its uplink to the serving site, with the whole band."""
    downlink_bps: Floats
    """The rate of its downlink from the serving site, with the whole band."""
    snr_db: Floats
    """The uplink's ratio of signal to noise, or NaN without coverage."""
    sinr_db: Floats
    """The uplink's ratio of signal to noise and interference, or NaN without coverage."""
    disturbed_sites: Ints
    """The six nearest other sites on the channel of its own, or -1. Without `radio.interference`, there are none."""
    disturbance: Floats
    """How loud each of them hears it send, as a multiple of the noise and interference that it has now."""
    time_in_cell_s: Floats
    """The time until it leaves the serving site's range, at its present speed and heading. It is at most an hour."""
    cloud_site: Ints
    """The site that takes its uploads for the cloud, or -1."""
    cloud_rate_bps: Floats
    """The rate of its uplink to that site, with the whole band."""
    candidates: Ints
    """The numbers of the nearby servers, the nearest first. Where there are too few, it holds -1."""
    candidate_site: Ints
    """The site that takes the upload for each candidate."""
    candidate_rate_bps: Floats
    """The rate of the uplink to that site, with the whole band."""
    candidate_hops: Ints
    """The number of backhaul hops from that site to the candidate."""
    mask: Flags
    """Whether the candidate is up and can be reached."""


class Peers(Table):
    """The nearest devices that would compute for a task's device, in the same rows as `tasks`.

    Each column has a value for each peer, and so none in a scenario without a sidelink.
    """

    target: Longs
    """What to answer in order to send the task to this peer. Where there are too few peers, it is `LOCAL`."""
    mask: Flags
    """Whether there is a peer, and the sidelink reaches it."""
    device: Longs
    """The peer's number, or -1."""
    rate_bps: Floats
    """The rate of the sidelink to it, with the whole band."""
    contact_s: Floats
    """The time until the two are out of range, at their present speeds and headings. It is at most an hour."""
    cpu_hz: Floats
    """The full speed of one of the peer's cores."""
    backlog_cycles: Floats
    """The work that is assigned to the peer's CPU and not yet done."""


class Servers(Table):
    """A row for each edge server. A server's number is its row.

    Each use is a mean between 0 and 1. In an observation it is taken over `observation.load_window_s`, and in a step's
    result over that step.
    """

    site: Ints
    """The site at which it stands."""
    cpu_hz: Floats
    """The full speed of one of its cores."""
    cores: Ints
    """The number of its cores."""
    up: Flags
    """Whether its site works."""
    offline_s: Floats
    """The time until it works again after a move."""
    neighbours: Ints
    """The server itself, and then those nearest to it. Where there are too few, it holds -1."""
    backlog_cycles: Floats
    """The work that is assigned to it and not yet done, including tasks on their way."""
    arrived_cycles: Floats
    """The work that is offloaded to it per step, before any migration. It is a mean over the same time as the uses."""
    waiting_tasks: Ints
    """The number of tasks in its queue."""
    cpu_use: Floats
    """The share of its CPU that was busy."""
    queue_use: Floats
    """The share of its buffer that waiting tasks filled."""
    memory_use: Floats
    """The share of its memory that the tasks' input filled."""
    bandwidth_use: Floats
    """The share of its site's band that was in use."""
    load: Floats
    """The sum of the four uses, weighted by `observation.load_weights`."""


class Cells(Table):
    """A row for each site. The RSUs come first, then the base stations, and then the UAVs."""

    up: Flags
    """Whether it works."""
    servers: Ints
    """The servers nearest to it. Where there are too few, it holds -1."""
    bandwidth_use: Floats
    """The share of its band that was in use, over `observation.load_window_s`."""
    airtime_backlog_s: Floats
    """The time that the whole band needs for the uploads that now wait in the cell."""
    free_channels: Ints
    """How many of its `radio.channels` no upload holds. The column is empty in a scenario without that limit."""


@explained
class System(NamedTuple):
    """What stays the same for a whole run. An agent has it as `self.system`."""

    step_s: float
    """The length of a step."""
    steps: int
    """The number of steps."""
    decision_interval_s: float
    """The time between the ticks at which agents are asked about new tasks. It is 0 if they are asked at once."""
    update_interval_s: float
    """The time between updates of the radio links."""
    servers: int
    """The number of edge servers, including those on UAVs."""
    candidates: int
    """How many nearby servers are offered for each device."""
    site_xy_m: Floats
    """A row of x and y for each site: RSUs first, then base stations, and then the UAVs' homes."""
    is_base_station: Flags
    """False for each RSU, and True for each base station and UAV."""
    bounds_m: tuple[float, float, float, float]
    """The west, south, east and north edges of the study area."""
    type_names: tuple[str, ...]
    """The names of the task types. A task's `type` is an index into them."""
    types: Mapping[str, TaskType]
    """The settings of the task types that the scenario generates, by name."""
    graph: Graph
    """Which of an application's tasks wait for which."""
    radio: RadioSettings
    """The scenario's `radio` section."""
    compute: ComputeSettings
    """The scenario's `compute` section."""
    backhaul: BackhaulSettings
    """The scenario's `backhaul` section."""
    placement: PlacementSettings
    """The scenario's `placement` section."""
    slotted: bool
    """Whether a step's tasks are all created at its start."""
    objective: ObjectiveSettings
    """The scenario's `objective` section."""
    sidelink: SidelinkSettings | None = None
    """The scenario's `sidelink` section, if it has one."""
    slots: SlotSettings | None = None
    """The scenario's `slots` section, if it has one."""
    uavs: UavSettings | None = None
    """The scenario's `uavs` section, if it has one."""
    services: ServiceSettings | None = None
    """The scenario's `services` section, if it has one."""
    most_field_devices: int = 0
    """The number of field devices at the RSU that has the most."""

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


@explained
class Observation(NamedTuple):
    """What an agent sees when it is asked for a decision. If you keep one, it stays as it was."""

    point: Point
    """The decision that is asked for, such as "offloading"."""
    step: int
    """The number of the step, from 0."""
    time_s: float
    """The time now, on the run's clock."""
    tasks: Tasks
    """The tasks to decide on. At placement and flight, these are the tasks that were created in the last step."""
    devices: Devices
    """The devices on the map. A task's device is in the row `tasks.device_row`."""
    access: Access
    """The devices' CPUs and links. It is empty at placement, which comes before the step's links are known."""
    servers: Servers
    """The edge servers and their load."""
    cells: Cells
    """The sites and the use of their bands."""
    peers: Peers
    """The devices that each task could be sent to. There are none without a sidelink, and none at placement."""
    uavs: Uavs
    """The UAVs, if the scenario has any."""
    services: ServiceTable
    """The services and where they are cached. It has rows only at the caching point."""
    cloud_backlog_s: float
    """The time that a shared link to the cloud needs for the uploads that now wait for it."""
    hops: Ints
    """The number of backhaul hops between any two sites, as a square array. It is -1 where no route is left."""
    system: System
    """What stays the same for the whole run."""
    moment: Moment
    """The link to the simulator that `estimate` uses. An agent has no need to read it."""
    slots: SlotChoice | None = None
    """The choices that are due at the slots point, and None at the others."""


@explained
class StepResult(NamedTuple):
    """What a step led to. Rewards, metrics and an agent's `hear`, `learn` and `steer` are given it."""

    step: int
    """The number of the step, from 0."""
    time_s: float
    """The start of the step, on the run's clock."""
    last: bool
    """Whether it is the run's last step."""
    created: Tasks
    """The tasks that were created in the step. Their `device_row` is -1 if the device came after the step began."""
    outcomes: Outcomes
    """The tasks that ended in the step. Those of the last step include all that were still under way."""
    devices: Devices
    """The devices as the step began."""
    access: Access
    """The devices' CPUs and links as the step began."""
    servers: Servers
    """The servers as the step ended. `observation.staleness_s` does not apply to them."""
    uavs: Uavs
    """The UAVs as the step began."""
    events: Events
    """The step's handovers, migrations, outages and other events."""
    moving_cost: float
    """The cost of the servers' moves in the step, by `placement.cost_per_m`."""
    system: System
    """What stays the same for the whole run."""
    totals: dict[str, float]
    """The step's row of the `steps` table, including its `reward`."""
    moment: Moment
    """The link to the simulator that estimates use. An agent has no need to read it."""
    slots: SlotResult | None = None
    """What the step's time slots led to, if the scenario has any."""

    def copied(self) -> "StepResult":
        """A result with columns of its own, so that changing them changes neither the simulation nor its traces."""
        return self._replace(
            created=self.created.replace(),
            outcomes=self.outcomes.replace(),
            devices=self.devices.replace(),
            access=self.access.replace(),
            servers=self.servers.replace(),
            uavs=self.uavs.replace(),
            events=self.events.replace(),
            totals=dict(self.totals),
        )
