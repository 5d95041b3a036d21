"""The records that the compiled slot loop works on."""

from typing import Any, NamedTuple

import numpy as np

IDLE = -1
"""In place of a device: nobody."""
UNANSWERED = -2

ASK, EARLIEST_DEADLINE, QUIET_GAP, RANDOM, NETWORK = range(5)
RULES = {"earliest_deadline": EARLIEST_DEADLINE, "quiet_gap": QUIET_GAP, "random": RANDOM}

DELIVERED, EXPIRED, OUT_OF_RETRIES = range(3)
PACKET_STATUSES = ("delivered", "expired", "out_of_retries")

BUFFER = np.dtype(
    [
        ("access_point", "i8"),
        ("media", "?"),
        ("period_slots", "i8"),
        ("deadline_slots", "i8"),
        ("burst_slots", "i8"),
        ("probability", "f8"),  # of a packet in a period, in this step
        ("loss", "f8"),  # chance that a transmission is lost, in this step
        ("arrived_slot", "i8"),  # of its latest packet; -1 before the first
        ("slots_left", "i8"),  # transmissions that the packet still needs; 0 for an empty buffer
        ("failures", "i8"),  # in a row
        ("transmissions", "i8"),
        ("last_delay_slots", "i8"),  # of the packet before; 0 if there was none
        ("delivered_slots", "i8"),  # in this step
    ],
    align=True,
)
"""A field device and its one packet."""

SOURCE = np.dtype([("arrival_key", "u8"), ("loss_key", "u8"), ("next_slot", "i8")])
"""A device's future, which no agent sees. `next_slot` is the next in which a packet may appear."""

ACCESS_POINT = np.dtype(
    [("first", "i8"), ("stop", "i8"), ("key", "u8"), ("slot", "i8"), ("sending", "i8"), ("answer", "i8")]
)
"""Its devices are `first` to `stop`. `sending` is the one whose burst holds the channel."""

COUNTS = np.dtype(
    [
        (name, "f8")
        for name in (
            "slots",
            "slots_used",
            "sensitive_packets",  # those that ended, as with bursts
            "sensitive_delivered",
            "expired_in_burst",
            "delay_slots",
            "delay_periods",
            "waited_periods",  # the same delay, but counted slot by slot while packets wait
            "jitter_pairs",
            "jitter_slots",
            "jitter_periods",
            "bursts",
            "bursts_delivered",
            "offered_slots",  # what the ended packets and bursts would have needed without loss
            "delivered_slots",
        )
    ]
)
"""An access point's sums since the step began."""

PACKET = np.dtype(
    [
        ("device", "i4"),
        ("transmissions", "i4"),
        ("arrived_slot", "i8"),
        ("ended_slot", "i8"),
        ("delay_slots", "i4"),
        ("status", "i1"),
    ],
    align=True,
)


class SlotLog(NamedTuple):
    """A row for each choice of a network and each further slot of a burst, by access point and then by time."""

    access_point: Any
    features: Any
    action: Any
    forced: Any
    """Whether a running burst left no choice."""
    counts: Any
    """The access point's `COUNTS` before the slot."""


class Scheduler(NamedTuple):
    """How real choices are made. Layer i is `weights[i, :widths[i], :widths[i + 1]]`, with its bias in the last row."""

    rule: int
    weights: Any
    widths: Any
    epsilon: float


class State(NamedTuple):
    """Everything that lasts from one call of the loop to the next."""

    buffers: Any
    sources: Any
    access_points: Any
    counts: Any
    candidates: Any
    features: Any
    retries: int
    packets: Any
    """Room for the packets that end in this step, or none if they are not kept."""
    filled: Any
    """The rows in use of `packets`, and of the log."""
