"""Everything that a scenario can say."""

from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import ConfigDict, Field, JsonValue, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from cosim.scenario.sites import Count, SiteSettings
from cosim.traffic.settings import TrafficSettings
from cosim_network.infrastructure import (
    BackhaulSettings,
    ComputeSettings,
    ObjectiveSettings,
    ObservationSettings,
    PlacementSettings,
)
from cosim_network.observations import Point
from cosim_network.outages import OutageSettings
from cosim_network.radio.settings import RadioSettings, SidelinkSettings
from cosim_network.services import ServiceSettings
from cosim_network.settings import Settings
from cosim_network.tdma.settings import SlotSettings
from cosim_network.uavs import UavSettings
from cosim_network.workload.settings import DeviceKind, TaskType, WorkloadSettings

Table = Literal["steps", "devices", "servers", "tasks", "events", "uavs", "packets"]
TABLES: tuple[Table, ...] = get_args(Table)

# Training draws its seeds from above this, so no evaluation ever meets a world that was trained on.
MAX_SEED = 999_999_999


class FieldSettings(Settings):
    """Fixed devices, such as sensors and cameras, scattered around RSUs."""

    per_rsu: Count | Annotated[list[Count], Field(min_length=1)] = 0
    """The number of devices at each RSU. A list is dealt out to the RSUs in turn."""
    radius_m: PositiveFloat = 50
    """Their greatest distance from the RSU."""


class AgentEntry(Settings):
    """One agent. Any other key is a setting of that agent."""

    model_config = ConfigDict(extra="allow")

    use: str | None = None
    """A shipped name, a folder from `cosim train`, or `file.py:Class`. With null, it is the label."""
    weights: Path | None = None
    """A folder from `cosim train`. With null, a shipped learner uses its shipped weights."""
    points: list[Point] | None = None
    """The decision points that it takes. With null, it takes all of its own."""
    devices: list[DeviceKind] | None = None
    """The kinds of devices whose tasks it admits and offloads. With null, these are all."""


class Scenario(Settings):
    """Everything that a run simulates. Its fields are the keys of a scenario file.

    `load_scenario` makes one from a name, a file or a dict. It never changes, so to vary it, pass it on with `set`.
    """

    description: str = ""
    """One line on what the scenario is for."""
    map: str | None = "helsinki"
    """A map that `cosim list` names, an OSM or GraphML file, a folder from `cosim import`, a .net.xml or a .sumocfg."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """The seed of traffic, tasks, fading, outages and each agent."""
    steps: int = Field(120, ge=1, le=100_000_000)
    """The number of steps."""
    step_s: float = Field(1, ge=0.01, le=3600)
    """The length of a step. Traces, placement, migration, feedback and rewards come once a step."""
    decision_interval_s: float = Field(0.01, ge=0, le=3600)
    """How often agents are asked about new tasks. With 0, they are asked at each arrival."""
    drain_s: NonNegativeFloat = 60
    """How long tasks may take to finish after the last step, while positions and links stand still."""
    agents: dict[str, AgentEntry] = {"greedy": AgentEntry()}
    """The agents by label, which by default is greedy alone. Where two take the same decision, the later one has it.
    Any other key of an agent is one of its own settings."""
    shipped_weights: Literal["city", "paper"] = "city"
    """Whether shipped learners use the weights trained on their city scenario or on their paper scenario."""
    reward: str | None = None
    """Your own `file.py:function` of a step's result. With null, the reward is minus the tasks' objective and the
    slots' LTT."""
    metrics: dict[str, str] = {}
    """Your own columns of the steps table, each as `name: file.py:function` of a step's result."""
    tables: list[Table] = [table for table in TABLES if table != "packets"]
    """The tables to write. With `slots`, you may add packets."""
    traffic: TrafficSettings = TrafficSettings()
    """The vehicles and pedestrians, and what moves them."""
    field: FieldSettings = FieldSettings()
    """Fixed devices around the RSUs, such as sensors and cameras."""
    slots: SlotSettings | None = None
    """Time slots in which field devices send packets to their RSU. `slots: {}` turns them on."""
    sites: SiteSettings = SiteSettings()
    """Where the roadside units (RSUs) and base stations stand."""
    placement: PlacementSettings = PlacementSettings()
    """The edge servers on the RSUs."""
    radio: RadioSettings = RadioSettings()
    """The links between devices and sites."""
    sidelink: SidelinkSettings | None = None
    """Links between devices, for offloading to peers. `sidelink: {}` turns them on."""
    backhaul: BackhaulSettings = BackhaulSettings()
    """The wired links between sites."""
    compute: ComputeSettings = ComputeSettings()
    """The processors, their queues and their energy."""
    objective: ObjectiveSettings = ObjectiveSettings()
    """How a task's delay is weighed against its energy, in rewards and rankings."""
    workload: WorkloadSettings = Field(WorkloadSettings(), validate_default=True)
    """The tasks that devices create. Types, a trace and a function may be combined."""
    uavs: UavSettings | None = None
    """Flying sites, each with a server. `uavs: {}` turns them on."""
    services: ServiceSettings | None = None
    """Programs that a server must hold in order to run a task. `services: {}` turns them on."""
    outages: OutageSettings = OutageSettings()
    """Failures of sites and backhaul links. A site fails together with its server."""
    observation: ObservationSettings = ObservationSettings()
    """What agents see."""
    training_variants: dict[str, Annotated[list[dict[str, JsonValue]], Field(min_length=1)]] = {}
    """Named lists of changes, such as {place: [{map: porto}, {map: highway}]}. Each training episode draws one from
    each list. A run uses none."""

    @field_validator("agents", mode="before")
    @classmethod
    def _entries_may_be_empty(cls, agents: object) -> object:
        return {label: entry or {} for label, entry in agents.items()} if isinstance(agents, dict) else agents

    @field_validator("workload")
    @classmethod
    def _some_tasks(cls, workload: WorkloadSettings) -> WorkloadSettings:
        if "types" in workload.model_fields_set or workload.trace or workload.function:
            return workload
        return workload.model_copy(update={"types": {"task": TaskType()}})

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if self.traffic.mobility == "random_direction":
            if self.map is not None:
                raise ValueError("random_direction traffic takes no map; use a -city scenario, or set `map: null`")
            if self.sites.grid is None:
                raise ValueError("random_direction traffic has no roads, so it needs `sites.grid`")
        elif self.map is None and self.traffic.fcd_file is None:
            raise ValueError("SUMO traffic needs a map")
        if self.sites.grid and (self.sites.rsus or self.sites.base_stations):
            raise ValueError("sites.grid takes the place of sites.rsus and sites.base_stations; set one to null")
        return self

    @model_validator(mode="after")
    def _slots_fit(self) -> Self:
        if self.slots is None:
            if "packets" in self.tables:
                raise ValueError("the packets table needs a `slots` section")
        elif self.slots.slot_s > self.step_s:
            raise ValueError("slots.slot_s must not be longer than step_s")
        return self
