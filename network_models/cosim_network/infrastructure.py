"""Settings of the CPUs and of the wires between them."""

from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from cosim_network.settings import Settings
from cosim_network.vehicle_classes import VehicleClass
from cosim_network.workload.settings import Range

Discipline = Literal["fifo", "priority", "earliest_deadline", "equal_split", "processor_sharing", "parallel"]
DeviceDiscipline = Literal["fifo", "priority", "earliest_deadline", "processor_sharing"]
Cores = Annotated[int, Field(ge=1, le=100_000)]
Value = TypeVar("Value")
Several = Annotated[list[Value], Field(min_length=1, max_length=10_000)]


def each(values: object) -> list[object]:
    """The values of a setting that takes one or a list."""
    return values if isinstance(values, list) else [values]


class DeviceCpu(Settings):
    """The processor and battery of one class of devices. A list of values is dealt out to the devices in turn."""

    cpu_hz: PositiveFloat | Several[PositiveFloat] = 1e9
    """Cycles a second of one core, at its full speed."""
    min_speed: float = Field(0.1, ge=1e-3, le=1)
    """The share of that speed to which an action can slow a task down."""
    cores: Cores | Several[Cores] = 1
    """Tasks that run at once at full speed. One task never uses more than one core."""
    kappa: NonNegativeFloat | Several[NonNegativeFloat] = 1e-27
    """Switched capacitance: a cycle at the speed f takes kappa * f^2 joules."""
    discipline: DeviceDiscipline | Several[DeviceDiscipline] = "fifo"
    """The order of service."""
    buffer_tasks: NonNegativeInt | None = None
    """Tasks held besides those that run; more are dropped. null is no limit."""
    idle_power_w: NonNegativeFloat = 0
    """Power that the device draws all the time, besides that for its tasks."""
    battery_j: PositiveFloat | None = None
    """Its battery's capacity; null is no limit. A device whose battery is empty stops."""
    charge: float = Field(1, ge=0, le=1)
    """The share of the capacity that the battery holds at first."""
    restart_charge: float = Field(0.1, gt=0, lt=1)
    """The share at which a device that has stopped starts again."""
    harvest_w: Range = 0.0
    """Power that charges the battery: a number, or a range [a, b] from which it is drawn for each second."""


class EdgeCpu(Settings):
    """The edge servers' processors. A list of values is dealt out to the servers in turn."""

    cpu_hz: PositiveFloat | Several[PositiveFloat] = 10e9
    """Cycles a second of one core, at its full speed."""
    min_speed: float = Field(0.1, ge=1e-3, le=1)
    """The share of that speed to which an action can slow a task down."""
    cores: Cores | Several[Cores] = 1
    """Tasks that run at once at full speed. One task never uses more than one core."""
    kappa: NonNegativeFloat | Several[NonNegativeFloat] = 1e-29
    """Switched capacitance: a cycle at the speed f takes kappa * f^2 joules."""
    discipline: Discipline | Several[Discipline] = "fifo"
    """fifo, priority and earliest_deadline run one task on each core, without preemption. equal_split divides
    the CPU among a step's tasks for the whole step, processor_sharing among those present at each instant,
    and parallel gives every task the full speed."""
    buffer_tasks: NonNegativeInt | None = 1000
    """Tasks held besides those that run; more are dropped. null is no limit."""
    memory_bits: PositiveFloat | None = 64e9
    """Room for the input of waiting and running tasks; more are dropped. null is no limit."""
    idle_power_w: NonNegativeFloat = 0
    """Power that a server draws while its RSU is up, besides that for its tasks."""


Cpu = DeviceCpu | EdgeCpu


class Cloud(Settings):
    """The cloud, which has no queue, and the link to it."""

    cpu_hz: PositiveFloat = 20e9
    """Cycles a second that each task gets."""
    kappa: NonNegativeFloat = 1e-29
    """Switched capacitance: a cycle takes kappa * cpu_hz^2 joules."""
    rate_bps: PositiveFloat = 100e6
    """Rate of the link to the cloud."""
    latency_s: NonNegativeFloat = 0.1
    """One-way delay of that link."""
    shared_link: bool = True
    """All uploads to the cloud queue for one link; if false, each has the full rate to itself."""
    via: Literal["serving", "base_station"] = "serving"
    """Whether tasks for the cloud are uploaded to the serving site, or to a base station if one is in range."""


class ComputeSettings(Settings):
    """Where tasks can run."""

    vehicle: DeviceCpu = DeviceCpu()
    """A vehicle's processor."""
    pedestrian: DeviceCpu = DeviceCpu()
    """A pedestrian's processor."""
    field: DeviceCpu = DeviceCpu()
    """A field device's processor."""
    classes: dict[VehicleClass, DeviceCpu] = {}
    """Processors for some of SUMO's classes, in place of the three above: {bus: {cpu_hz: 5e9, cores: 4}}."""
    edge: EdgeCpu = EdgeCpu()
    """The edge servers."""
    cloud: Cloud = Cloud()
    """The cloud."""
    dispatch_cycles: NonNegativeFloat = 0
    """Overhead of each task on an edge server. Tasks that are grouped in a decision pay it once per type and server."""
    common_work: float = Field(0, ge=0, le=1)
    """Share of a task's cycles that a grouped task skips after another of its subtype on the same server."""
    empty_results_return: bool = True
    """An offloaded task's output must travel to where it is needed even if it has no size. Some papers leave the
    way back out, as false does."""
    drop_late: bool = False
    """Drop a task that is past its deadline when its turn to be sent or run comes."""
    failure_factor: float = Field(2, gt=1)
    """A dropped or unfinished task costs this many times its deadline, and no late task costs more."""

    @property
    def device_cpus(self) -> list[DeviceCpu]:
        """Those of the three kinds of devices, and then those of `classes`."""
        return [self.vehicle, self.pedestrian, self.field, *self.classes.values()]


class ObjectiveSettings(Settings):
    """How a task's delay is weighed against its energy, for rewards and for ranking."""

    delay_weight: NonNegativeFloat = 1
    """Weight of each second of the task's cost."""
    energy_weight: NonNegativeFloat = 0
    """Weight of each joule. A task that misses is charged at least failure_factor times the energy that it would
    take on its device, so that giving up saves nothing."""
    energy_of: Literal["device", "all"] = "device"
    """Whether the energy is that of the task's own device, or all that is spent on the task anywhere."""

    @model_validator(mode="after")
    def _weighs_something(self) -> Self:
        if not (self.delay_weight or self.energy_weight):
            raise ValueError("delay_weight and energy_weight cannot both be 0")
        return self


class BackhaulSettings(Settings):
    """The wired links between sites."""

    rate_bps: PositiveFloat | None = 1e9
    """Rate of each site's sender, which serves one transfer at a time; null takes no time."""
    latency_s: NonNegativeFloat = 0.001
    """Delay of each hop."""
    migration_horizon_s: PositiveFloat = 1
    """A server takes a migrating task only while its backlog stays within this much CPU time."""


class ObservationSettings(Settings):
    """What policies get to see."""

    candidates: int = Field(4, ge=1, le=64)
    """The number of nearby servers offered for each device, and of neighbours for each server."""
    staleness_s: float = Field(0, ge=0, le=3600)
    """Policies see the servers' and cells' load as it was this long ago, rounded up to whole updates of the links."""
    load_window_s: float = Field(1, gt=0, le=3600)
    """The uses in a load that policies see are means over this time, rounded to whole updates of the links."""
    load_weights: tuple[PositiveFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0.4, 0.3, 0.1, 0.2)
    """Weights of CPU, queue, memory and bandwidth use in a server's load; they are scaled to sum to 1."""


class PlacementSettings(Settings):
    """The edge servers, and the price of moving one."""

    servers: int | None = Field(None, ge=1)
    """The number of servers, spread evenly over the RSUs; null leaves it to server_share."""
    server_share: float = Field(1, gt=0, le=1)
    """The share of the RSUs that have a server, which suits any map."""
    downtime_s: NonNegativeFloat = 0
    """Time that a moved server is offline. Its tasks move with it and wait."""
    cost_per_m: NonNegativeFloat = 0
    """Cost of moving a server, per metre of straight distance."""
