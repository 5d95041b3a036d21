"""What an agent at the `slots` point sees and answers.

It is asked at the first real choice of each step. A `SlotRule` or `SlotNetwork` makes that choice and all
others until the step ends. A device for each access point, or `IDLE`, makes only the present ones. For an agent
with `every_slot = True`, each slot in which no burst is running counts as a choice.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_network.explaining import explained
from cosim_network.tdma.state import IDLE, Counts, SlotLog

__all__ = ["IDLE", "SlotChoice", "SlotNetwork", "SlotResult", "SlotRule", "slot_figures", "summed"]


@explained
class SlotChoice(NamedTuple):
    """What an agent sees at the `slots` point, with a row for each access point.

    Access points do not disturb each other, so each waits at a slot of its own. To decide only these slots, answer with
    a device or `IDLE` for each. A `SlotRule` or a `SlotNetwork` decides all slots until the step ends.
    """

    asking: NDArray[np.bool_]
    """False where no choice is left in this step. The answer there is ignored."""
    slot: NDArray[np.int64]
    """The number of the slot that is to be filled, counted from the start of the run."""
    candidates: NDArray[np.int64]
    """The devices of the three most urgent sensitive packets and two most urgent bursts, then `IDLE`."""
    features: NDArray[np.float32]
    """The numbers that a `SlotNetwork` sees by default."""
    counts: NDArray[np.void]
    """A record for each access point, with the step's sums so far, such as its delivered packets."""
    buffers: NDArray[np.void]
    """A record for each field device, by its number, with what it has to send."""


@explained
class SlotRule(NamedTuple):
    """A rule that is built into the simulator, as an action at the `slots` point. It holds until the step ends."""

    name: Literal["earliest_deadline", "quiet_gap", "random", "any_device"]
    """`quiet_gap` follows the earliest deadline, but delays a burst while it might make a packet expire. `random` picks
    among the devices that have something to send, and `any_device` among all."""


@explained
class SlotNetwork(NamedTuple):
    """A neural network that runs inside the simulator, as an action at the `slots` point. It holds until the step ends.

    It is given the `features` of a `SlotChoice`, and gives a score to each column of its `candidates`.
    """

    layers: Sequence[tuple[ArrayLike, ArrayLike]]
    """A pair of weight[inputs, outputs] and bias[outputs] for each layer. There is a ReLU between layers."""
    epsilon: float = 0.0
    """The chance of taking a random one of the open actions."""
    log: bool = False
    """Whether the step's result should hold its choices."""
    by_device: bool = False
    """Whether it instead sees the 4N + 1 numbers of RB-DQN's paper, and gives a score to each of the N devices.

    N is `system.most_field_devices`. Choosing an empty buffer leaves the slot empty.
    """


@explained
class SlotResult(NamedTuple):
    """What a step's slots led to."""

    counts: NDArray[np.void]
    """A record for each access point, with the step's sums, such as its delivered packets."""
    packets: NDArray[np.void]
    """A record for each packet or burst that ended, if the scenario has the `packets` table."""
    log: SlotLog
    """The choices that a `SlotNetwork` made, if it asked for them with `log`."""


def summed(counts: NDArray[np.void]) -> dict[str, float]:
    """Each count, over all access points."""
    return dict(zip(Counts.dtype.names or (), counts.view(float).reshape(len(counts), -1).sum(0).tolist(), strict=True))


def slot_figures(sums: dict[str, float], delay_weight: float) -> dict[str, float]:
    """The figures of the `steps` table and the summary. A mean over nothing is NaN, and adds nothing to LTT."""

    def mean(total: str, count: str, otherwise: float = np.nan) -> float:
        return sums[total] / sums[count] if sums[count] else otherwise

    lateness = mean("delay_periods", "sensitive_packets", 0) + mean("jitter_periods", "jitter_pairs", 0)
    return {
        "sensitive_packets": int(sums["sensitive_packets"]),
        "media_bursts": int(sums["bursts"]),
        "delay_slots": mean("delay_slots", "sensitive_packets"),
        "jitter_slots": mean("jitter_slots", "jitter_pairs"),
        "sensitive_delivery_ratio": mean("sensitive_delivered", "sensitive_packets"),
        "media_delivery_ratio": mean("bursts_delivered", "bursts"),
        "slot_use": mean("slots_used", "slots"),
        "ltt": delay_weight * lateness + (1 - delay_weight) * (1 - mean("bursts_delivered", "bursts", 1)),
    }
