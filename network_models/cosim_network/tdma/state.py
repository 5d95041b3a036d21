"""The records that the compiled slot loop works on."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim_network.dense import Dense, Matrix
from cosim_network.memory import Flags, Int8, Int32, Longs, Record, Rows, Shared

IDLE = -1
"""In place of a device: nobody."""
UNANSWERED = -2

ASK, EARLIEST_DEADLINE, QUIET_GAP, RANDOM, ANY_DEVICE, FEATURE_NETWORK, DEVICE_NETWORK = range(7)
RULES = {"earliest_deadline": EARLIEST_DEADLINE, "quiet_gap": QUIET_GAP, "random": RANDOM, "any_device": ANY_DEVICE}

DELIVERED, EXPIRED, OUT_OF_RETRIES = range(3)
PACKET_STATUSES = ("delivered", "expired", "out_of_retries")


class Buffer(Record):
    """A field device and its one packet."""

    access_point: int
    media: bool
    period_slots: int
    deadline_slots: int
    burst_slots: int
    probability: float  # of a packet in a period, in this step
    loss: float  # chance that a transmission is lost, in this step
    arrived_slot: int  # of its latest packet; -1 before the first
    slots_left: int  # transmissions that the packet still needs; 0 for an empty buffer
    failures: int  # in a row
    transmissions: int
    last_delay_slots: int  # of the packet before; 0 if there was none
    delivered_slots: int  # in this step


class Source(Record):
    """A device's future, which no agent sees."""

    arrival_key: np.uint64
    loss_key: np.uint64
    next_slot: int  # the next in which a packet may appear


class Point(Record):
    """An access point, whose devices are `first` to `stop`."""

    first: int
    stop: int
    key: np.uint64
    cycle_slots: int  # after which all its devices' periods begin together again
    slot: int
    sending: int  # the device whose burst holds the channel
    answer: int


class Counts(Record):
    """An access point's sums since the step began."""

    slots: float
    slots_used: float
    slots_wasted: float  # left empty although something waited
    sensitive_packets: float  # those that ended, as with bursts
    sensitive_delivered: float
    expired_in_burst: float
    delay_slots: float
    delay_periods: float
    waited_periods: float  # the same delay, but counted slot by slot while packets wait
    jitter_pairs: float
    jitter_slots: float
    jitter_periods: float
    bursts: float
    bursts_delivered: float
    offered_slots: float  # what the ended packets and bursts would have needed without loss
    delivered_slots: float


class Packet(Record):
    """A packet or burst that has ended."""

    device: Int32
    transmissions: Int32
    arrived_slot: int
    ended_slot: int
    delay_slots: Int32
    status: Int8


class SlotLog(NamedTuple):
    """A row for each choice of a network and each further slot of a burst, by access point and then by time."""

    access_point: Longs
    features: Matrix
    """The network's inputs."""
    action: Longs
    forced: Flags
    """Whether a running burst left no choice."""
    counts: Rows[Counts]
    """Those of the access point before the slot."""


class State(Shared):
    """Everything that lasts from one call of the loop to the next."""

    buffers: Rows[Buffer]
    sources: Rows[Source]
    access_points: Rows[Point]
    counts: Rows[Counts]
    retries: int
    every_slot: bool  # whether the scheduler also decides the slots that hold no real choice
    stop_slot: int

    rule: int
    network: Dense
    epsilon: float

    asking: Flags  # these three have a row for each access point
    candidates: Annotated[NDArray[np.int64], "i8", 2]
    features: Matrix

    packets: Rows[Packet]  # room for those that end in this step, or none if they are not kept
    ended: int  # its rows in use

    log_access_point: Longs  # room for the columns of a `SlotLog`, or none
    log_features: Matrix
    log_action: Longs
    log_forced: Flags
    log_counts: Rows[Counts]
    logged: int  # their rows in use
