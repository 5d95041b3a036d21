"""The `slots` section of a scenario."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from cosim_network.settings import Settings

Chance = Annotated[float, Field(ge=0, le=1)]
SlotCount = Annotated[int, Field(ge=1, le=1_000_000)]


class Processing(Settings):
    """The task that a device's data becomes, on the server nearest to its access point."""

    cycles_per_bit: PositiveFloat = 50
    """Work for each bit that was delivered."""
    period_s: PositiveFloat = 1
    """Time between a device's tasks. Each holds what the device has delivered since the one before."""
    deadline_s: PositiveFloat = 1
    """Time allowed, from the task's creation."""
    priority: float = 2
    """Smaller goes first, where a server's discipline is priority."""


class Stream(Settings):
    """What one kind of field device sends."""

    kind: Literal["sensitive", "media"] = "sensitive"
    """A delay-sensitive packet takes one slot. A media burst holds the channel until it ends."""
    period_slots: SlotCount = 10
    """At most one packet appears in each period, at a random slot that leaves its deadline within the period."""
    deadline_slots: SlotCount = 5
    """Slots allowed, counting the one in which it appears."""
    burst_slots: SlotCount = 1
    """media: slots that a burst takes if none is lost."""
    probability: Chance = 0.5
    """Chance that a period has a packet."""
    busy_probability: Chance | None = None
    """That chance rises or falls to this as the road nearby fills up; null ignores the traffic."""
    task: Processing | None = None
    """{cycles_per_bit: 50, deadline_s: 1} turns delivered data into tasks; null does not."""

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
    """Length of a slot, in which one device can send."""
    slot_bits: PositiveFloat = 12_112
    """Data that a slot carries."""
    streams: dict[str, Stream] = Field(
        {"sensor": Stream(), "camera": Stream(kind="media", period_slots=40, deadline_slots=25, burst_slots=8)},
        min_length=1,
    )
    """Streams by name, dealt out in turn to the field devices of each RSU."""
    loss: Chance = 0
    """Chance that a slot's transmission is lost, whatever the radio."""
    radio_loss: bool = True
    """A transmission is also lost when its slot fades below the SINR that `slot_bits` need."""
    retries: int = Field(2, ge=0, le=1_000_000)
    """Times that a lost transmission may be repeated before its packet or burst is given up."""
    sensing_radius_m: PositiveFloat = 100
    """Vehicles and pedestrians within this distance of a device count as its traffic."""
    busy_road_users: int = Field(20, ge=1)
    """The number of them at which a stream reaches its `busy_probability`."""
    delay_weight: Chance = 0.5
    """LTT is this times (delay + jitter, in periods), plus the remainder times the share of bursts lost."""
