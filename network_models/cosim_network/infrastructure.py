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
    """The full speed of one core."""
    min_speed: float = Field(0.1, ge=1e-3, le=1)
    """The lowest share of that speed that an action can choose."""
    cores: Cores | Several[Cores] = 1
    """The number of cores. A task uses only one."""
    kappa: NonNegativeFloat | Several[NonNegativeFloat] = 1e-27
    """The switched capacitance. A cycle at the speed f takes kappa times f² joules."""
    discipline: DeviceDiscipline | Several[DeviceDiscipline] = "fifo"
    """The order of service: fifo, priority, earliest_deadline or processor_sharing."""
    buffer_tasks: NonNegativeInt | None = None
    """How many tasks may wait before more are dropped. With null, there is no limit."""
    idle_power_w: NonNegativeFloat = 0
    """The power that the device draws besides that for its tasks."""
    battery_j: PositiveFloat | None = None
    """If given, the device has a battery of this capacity, and stops when that is empty."""
    charge: float = Field(1, ge=0, le=1)
    """The share of the capacity that the battery holds at first."""
    restart_charge: float = Field(0.1, gt=0, lt=1)
    """The share at which a stopped device starts again."""
    harvest_w: Range = 0.0
    """The power that charges the battery, as a number or a range `[a, b]` to draw from each second."""


class EdgeCpu(Settings):
    """The edge servers' processors. A list of values is dealt out to the servers in turn."""

    cpu_hz: PositiveFloat | Several[PositiveFloat] = 10e9
    """The full speed of one core."""
    min_speed: float = Field(0.1, ge=1e-3, le=1)
    """The lowest share of that speed that an action can choose."""
    cores: Cores | Several[Cores] = 1
    """The number of cores. A task uses only one."""
    kappa: NonNegativeFloat | Several[NonNegativeFloat] = 1e-29
    """The switched capacitance. A cycle at the speed f takes kappa times f² joules."""
    discipline: Discipline | Several[Discipline] = "fifo"
    """With fifo, priority or earliest_deadline, each core runs one task to its end. With processor_sharing, the tasks
    present share the CPU. With equal_split, each of a step's tasks keeps its slice for the whole step. With parallel,
    every task gets the full speed."""
    buffer_tasks: NonNegativeInt | None = 1000
    """How many tasks may wait before more are dropped. With null, there is no limit."""
    memory_bits: PositiveFloat | None = 64e9
    """The room for tasks' input, beyond which they are dropped. With null, there is no limit."""
    idle_power_w: NonNegativeFloat = 0
    """The power that a working server draws besides that for its tasks."""


Cpu = DeviceCpu | EdgeCpu


class Cloud(Settings):
    """The cloud, which has no queue, and the link to it."""

    cpu_hz: PositiveFloat = 20e9
    """The speed that each task gets."""
    kappa: NonNegativeFloat = 1e-29
    """The switched capacitance. A cycle at the speed f takes kappa times f² joules."""
    rate_bps: PositiveFloat = 100e6
    """The rate of the link to the cloud."""
    latency_s: NonNegativeFloat = 0.1
    """The one-way delay of that link."""
    shared_link: bool = True
    """Whether all uploads queue for one link. If not, each has the full rate."""
    via: Literal["serving", "base_station"] = "serving"
    """With serving, uploads for the cloud go to the serving site. With base_station, they go to one if it is in
    range."""


class ComputeSettings(Settings):
    """Where tasks can run."""

    vehicle: DeviceCpu = DeviceCpu()
    """A vehicle's processor and battery. For speed, cores, kappa and discipline, a list is dealt out in turn."""
    pedestrian: DeviceCpu = DeviceCpu()
    """A pedestrian's processor."""
    field: DeviceCpu = DeviceCpu()
    """A field device's processor."""
    classes: dict[VehicleClass, DeviceCpu] = {}
    """A processor for one of SUMO's vehicle classes, such as bus."""
    edge: EdgeCpu = EdgeCpu()
    """The edge servers. For speed, cores, kappa and discipline, a list is dealt out in turn."""
    cloud: Cloud = Cloud()
    """The cloud, which has no queue, and the link to it."""
    dispatch_cycles: NonNegativeFloat = 0
    """The overhead of each task on an edge server. Grouped tasks pay it only once."""
    common_work: float = Field(0, ge=0, le=1)
    """The share of its cycles that a grouped task skips after another of its subtype."""
    empty_results_return: bool = True
    """An offloaded task's output must travel to where it is needed even if it has no size. Some papers leave the
    way back out, as false does."""
    splits: bool = True
    """Whether a task can be split. If not, any share above 0 offloads all of it."""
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
    """The weight of each second of a task's cost."""
    energy_weight: NonNegativeFloat = 0
    """The weight of each joule. A task that misses is charged at least `failure_factor` times the energy of running on
    its device."""
    energy_of: Literal["device", "all"] = "device"
    """With device, only the energy of the task's own device counts. With all, it counts wherever it is spent."""

    @model_validator(mode="after")
    def _weighs_something(self) -> Self:
        if not (self.delay_weight or self.energy_weight):
            raise ValueError("delay_weight and energy_weight cannot both be 0")
        return self


class BackhaulSettings(Settings):
    """The wired links between sites."""

    rate_bps: PositiveFloat | None = 1e9
    """The rate at which each site sends, one transfer at a time. With null, sending takes no time."""
    latency_s: NonNegativeFloat = 0.001
    """The delay of each hop."""
    migration_horizon_s: PositiveFloat = 1
    """A server takes a migrating task only while its backlog stays within this much CPU time."""


class ObservationSettings(Settings):
    """What policies get to see."""

    candidates: int = Field(4, ge=1, le=64)
    """How many nearby servers are offered to each device, and to each server."""
    staleness_s: float = Field(0, ge=0, le=3600)
    """Agents see the load of servers and cells as it was this long ago, in whole updates of the links."""
    load_window_s: float = Field(1, gt=0, le=3600)
    """The load that agents see is a mean over this time, in whole updates of the links."""
    load_weights: tuple[PositiveFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0.4, 0.3, 0.1, 0.2)
    """The relative weights of CPU, queue, memory and bandwidth use in a server's load."""


class PlacementSettings(Settings):
    """The edge servers, and the price of moving one."""

    servers: int | None = Field(None, ge=1)
    """The number of servers, which are spread evenly over the RSUs."""
    server_share: float = Field(1, gt=0, le=1)
    """The share of the RSUs that have a server, if `servers` is null."""
    downtime_s: NonNegativeFloat = 0
    """How long a moved server is offline. Its tasks move with it and wait."""
    cost_per_m: NonNegativeFloat = 0
    """The cost of moving a server by one metre in a straight line."""
