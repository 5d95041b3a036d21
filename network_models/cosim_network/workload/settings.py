"""The `workload` section of a scenario."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from cosim_network.profiles import Profile
from cosim_network.settings import Settings
from cosim_network.vehicle_classes import VehicleClass

MAX_APP_TASKS = 10_000
DeviceKind = Literal["vehicle", "pedestrian", "field"]


class Exponential(Settings):
    """An exponentially distributed amount."""

    exponential: PositiveFloat
    """Its mean."""


def _ordered(value: object) -> object:
    if isinstance(value, tuple) and value[0] > value[1]:
        raise ValueError(f"a range is [lowest, highest], so write [{value[1]:g}, {value[0]:g}]")
    return value


Amount = Annotated[NonNegativeFloat | tuple[NonNegativeFloat, NonNegativeFloat] | Exponential, AfterValidator(_ordered)]
Range = Annotated[NonNegativeFloat | tuple[NonNegativeFloat, NonNegativeFloat], AfterValidator(_ordered)]
Duration = Annotated[PositiveFloat | tuple[PositiveFloat, PositiveFloat], AfterValidator(_ordered)]
TaskCount = Annotated[int, Field(ge=1, le=MAX_APP_TASKS)]


class DagSettings(Settings):
    """The tasks of one application, and which of them wait for which."""

    shape: Literal["chain", "fork_join", "random"] = "chain"
    """In a chain, tasks run one after another. In fork_join, the middle ones run side by side. With random, each has
    one or two earlier parents."""
    tasks: Annotated[TaskCount | tuple[TaskCount, TaskCount], AfterValidator(_ordered)] = 1
    """The number of tasks in an application, or a range `[a, b]`."""
    edge_bits: NonNegativeFloat = 0
    """The data that a parent passes to each child, which travels only if they run apart."""
    file: Path | None = None
    """Your own DAG in place of `shape` and `tasks`, as a YAML, JSON, Pegasus DAX, WfCommons or daggen file."""


class TaskType(Settings):
    """One kind of application. An amount is a number, a uniform range [a, b], or {exponential: mean}."""

    devices: list[Literal[DeviceKind, VehicleClass]] = ["vehicle"]
    """The devices that run it: pedestrian, field, vehicle for every road motor vehicle, or a SUMO class such as bus."""
    while_parked: bool = False
    """Whether parked vehicles and persons indoors run it too."""
    arrivals: Literal["poisson", "periodic"] = "poisson"
    """Whether arrivals are poisson, or periodic with a random phase for each device."""
    rate_hz: float = Field(1, ge=0, le=10_000)
    """How many applications each device creates a second."""
    per_step: Annotated[list[Annotated[int, Field(ge=0, le=1_000_000)]], Field(min_length=1)] | None = None
    """If given, the devices together create exactly this many applications as each step begins. `[60, 30]`
    alternates."""
    size_bits: Amount = 1e6
    """Each task's input, which is uploaded if it is offloaded."""
    cycles_per_bit: Amount = 100.0
    """Each task's work per bit of input."""
    cycles: Amount | None = None
    """Each task's work, in place of `cycles_per_bit`."""
    result_bits: Amount = 0.0
    """The result that each of an application's last tasks sends back to the device."""
    deadline_s: Duration = 1.0
    """The time allowed for the whole application, as a number or a range."""
    priority: Amount = 2.0
    """Under the discipline priority, the smallest goes first."""
    subtypes: int = Field(1, ge=1, le=100)
    """The number of kinds of task within the type. Only tasks of one subtype have work in common."""
    dag: DagSettings = DagSettings()
    """The tasks of one application, and which of them wait for which."""


class WorkloadSettings(Settings):
    """The tasks that devices create. Types, a trace and a function may be combined."""

    timing: Literal["continuous", "slotted"] = "continuous"
    """With continuous, each task is created at its own time. With slotted, all are created as their step begins."""
    types: dict[str, TaskType] = {}
    """The task types by name. Sizes, cycles and priorities may be a number, a uniform range `[a, b]`, or `{exponential:
    mean}`."""
    rate_scale: NonNegativeFloat = 1
    """Multiplies every type's `rate_hz` and `per_step`."""
    profile: Profile = []
    """Scales every `rate_hz` over time. `[[0, 1], [600, 2]]` doubles it in ten minutes."""
    size_scale: PositiveFloat = 1
    """Multiplies every type's `size_bits`, and so the cycles that follow from them."""
    deadline_s: PositiveFloat | None = None
    """One deadline for every type, in place of their own."""
    trace: Path | None = None
    """A CSV file of your own tasks."""
    function: str | None = None
    """Your own `file.py:function` that returns each step's tasks."""

    @property
    def arrives_within_steps(self) -> bool:
        """Whether a task can arrive at other times than a step's start, and so needs a decision clock."""
        return self.timing == "continuous" or self.trace is not None

    @model_validator(mode="after")
    def _few_enough_types(self) -> Self:
        if len(self.types) > 1000:
            raise ValueError("at most 1000 task types are supported")
        return self
