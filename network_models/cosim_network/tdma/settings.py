"""The `slots` section of a scenario."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from cosim_network.settings import Settings

Chance = Annotated[float, Field(ge=0, le=1)]
SlotCount = Annotated[int, Field(ge=1, le=1_000_000)]


class Processing(Settings):
    """The task that a device's data becomes, on the server nearest to its access point."""

    cycles_per_bit: PositiveFloat = 50
    """The work for each delivered bit."""
    period_s: PositiveFloat = 1
    """The time between a device's tasks. Each holds the data delivered since the one before."""
    deadline_s: PositiveFloat = 1
    """The time allowed from the task's creation."""
    priority: float = 2
    """Under the discipline priority, the smallest goes first."""


class Stream(Settings):
    """What one kind of field device sends."""

    kind: Literal["sensitive", "media"] = "sensitive"
    """A sensitive packet takes one slot. A media burst holds the channel until it ends."""
    period_slots: SlotCount = 10
    """At most one packet appears in each period, early enough that its deadline falls within the period."""
    deadline_slots: SlotCount = 5
    """The slots allowed, counting the one in which the packet appears."""
    burst_slots: SlotCount = 1
    """The slots that a media burst takes if none is lost."""
    probability: Chance = 0.5
    """The chance that a period has a packet."""
    busy_probability: Chance | None = None
    """If given, that chance moves to this value as the road nearby fills up."""
    task: Processing | None = None
    """If given, the delivered data becomes tasks for the nearest server."""

    @model_validator(mode="after")
    def _can_be_delivered(self) -> Self:
        if self.kind == "sensitive" and self.burst_slots > 1:
            raise ValueError("a sensitive packet takes one slot; burst_slots needs `kind: media`")
        if not self.burst_slots <= self.deadline_slots <= self.period_slots:
            raise ValueError("deadline_slots must be at least burst_slots, and at most period_slots")
        return self


class SlotSettings(Settings):
    """Time slots at each RSU that has field devices, in a band of their own."""

    slot_s: float = Field(256e-6, ge=1e-5, le=1)
    """The length of a slot, in which one device can send."""
    slot_bits: PositiveFloat = 12_112
    """The data that a slot carries."""
    streams: dict[str, Stream] = Field(
        {"sensor": Stream(), "camera": Stream(kind="media", period_slots=40, deadline_slots=25, burst_slots=8)},
        min_length=1,
    )
    """What the devices send, dealt out in turn at each RSU. By default there are a sensor and a camera."""
    loss: Chance = 0
    """The chance that a transmission is lost, whatever the radio."""
    radio_loss: bool = True
    """Whether a transmission is also lost when its link fades too much for `slot_bits`."""
    retries: int = Field(2, ge=0, le=1_000_000)
    """How often a lost transmission may be repeated."""
    sensing_radius_m: PositiveFloat = 100
    """Vehicles and pedestrians within this distance count as a device's traffic."""
    busy_road_users: int = Field(20, ge=1)
    """How many of them bring a stream to its `busy_probability`."""
    delay_weight: Chance = 0.5
    """The weight of delay and jitter in the figure LTT. The rest of the weight goes to lost bursts."""
