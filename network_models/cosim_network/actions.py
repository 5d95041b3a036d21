"""What an agent answers at each decision point, and the checks that it makes sense."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_network.compiling import entry
from cosim_network.kernel.state import CLOUD, LOCAL, Batch, State
from cosim_network.memory import Floats

__all__ = [
    "CLOUD",
    "LOCAL",
    "ActionError",
    "Admission",
    "Caching",
    "Flight",
    "Following",
    "Migration",
    "Offloading",
    "Placement",
]


class ActionError(ValueError):
    """An action that cannot be carried out."""


class Offloading(NamedTuple):
    """An entry per task, or one value for all. A bare array stands for `Offloading(target)`."""

    target: ArrayLike
    """`LOCAL`, `CLOUD`, the number of any edge server, or one of `observation.peers.target`."""
    group: ArrayLike | None = None
    """Tasks with one group number (0 or more), type and server are dispatched together; -1 stays alone."""
    priority: ArrayLike | None = None
    """Smaller goes first in the CPU's queue, whatever its discipline."""
    urgency: ArrayLike | None = None
    """With a priority: urgency / (time to the deadline + 0.01 s) is taken off it."""
    timeout_s: ArrayLike | None = None
    """Drop the task if it has not started after this long."""
    power_w: ArrayLike | None = None
    """Transmit power for its upload, up to `radio.max_device_power_w`."""
    bandwidth_weight: ArrayLike | None = None
    """Its weight in a shared or split band."""
    cpu_weight: ArrayLike | None = None
    """Its weight on a CPU under processor sharing or equal split."""
    share: ArrayLike | None = None
    """The part, from 0 to 1, that goes to the target. The rest runs on the device at the same time."""
    cpu_hz: ArrayLike | None = None
    """The speed at which its own device runs it, or its part there. It is kept within that CPU's range."""
    target_cpu_hz: ArrayLike | None = None
    """The same for the part that is offloaded."""


class Placement(NamedTuple):
    """Where the servers stand."""

    site: ArrayLike
    """An RSU for each server, all different."""


class Admission(NamedTuple):
    """Which applications are decided now. Each follows the entry of its first task."""

    wait: ArrayLike
    """True holds the application back until the next step, if there is one before its deadline."""
    priority: ArrayLike | None = None
    """Under `radio.channels`, the smaller gets a channel first. None is the ageing priority."""


class Migration(NamedTuple):
    """A row per server of shares over `servers.neighbours`, whose first column is the server itself."""

    arriving: ArrayLike
    """For the tasks that reach the server in this step."""
    waiting: ArrayLike | None = None
    """For those that wait in its queue now."""


class Flight(NamedTuple):
    """An entry per UAV, or one value for all. A UAV that is returning or charging ignores it."""

    east_mps: ArrayLike
    north_mps: ArrayLike


class Caching(NamedTuple):
    """What the servers keep in this step, and what they fetch ahead of any task."""

    keep: Literal["lru", "lfu"] | ArrayLike = "lru"
    """What a service is worth to a server: by its last use, by its number of uses, or by these scores, with a row per
    service and a column per server. A service that arrives takes the place only of those that are worth less."""
    fetch: ArrayLike | None = None
    """True for each service and server, if the server should fetch it now. It does if it would keep it."""


class Following(NamedTuple):
    """When users' states follow them."""

    max_hops: ArrayLike
    """An entry per device, or one value for all. At a handover that leaves a state more backhaul hops away than this,
    it moves to the device's nearest server."""


LARGEST = 1e18
"""No part of an action may be larger, nor a positive one smaller than its inverse, so that sums stay finite."""

_POSITIVE = ("timeout_s", "power_w", "bandwidth_weight", "cpu_weight", "cpu_hz", "target_cpu_hz")
OffloadingLike = Offloading | ArrayLike


def column(name: str, values: ArrayLike, shape: tuple[int, ...], whole: bool = False) -> NDArray[Any]:
    """One part of an action, as a new array of this shape, free of NaN."""
    array = _checked(name, values, shape, whole)[0]
    return np.full(shape, array, np.int64 if whole else np.float64)


def _checked(name: str, values: ArrayLike, shape: tuple[int, ...], whole: bool) -> tuple[Floats, float, float]:
    """The values, which have this shape or none, with the lowest and the highest of them."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            raise TypeError
    except (TypeError, ValueError, RuntimeError):
        hint = "; a tensor needs .detach().cpu()" if hasattr(values, "detach") else ""
        raise ActionError(f"`{name}` must hold numbers, not {values!r:.60}{hint}") from None
    if array.dtype.kind == "b" and whole and name != "wait":
        raise ActionError(f"`{name}` must hold numbers, not True and False")
    if array.shape != shape and array.ndim:
        raise ActionError(f"`{name}` has the shape {array.shape}, and must have {shape}")
    array = array.astype(np.float64)
    lowest, highest, fractions = _extent(array.ravel())
    if not (lowest >= -LARGEST and (highest <= LARGEST or name in ("timeout_s", "max_hops"))):
        raise ActionError(f"`{name}` holds NaN, infinity or a number beyond {LARGEST:g}")
    if name in _POSITIVE and lowest < 1 / LARGEST:
        raise ActionError(f"`{name}` must be above 0, by at least {1 / LARGEST:g}")
    if name == "share" and (lowest < 0 or highest > 1):
        raise ActionError("`share` must lie between 0 and 1")
    if whole and fractions:
        raise ActionError(f"`{name}` must hold whole numbers")
    if name == "wait" and (lowest < 0 or highest > 1):
        raise ActionError("`wait` must hold True and False")
    return array, lowest, highest


@entry
def _extent(values: Floats) -> tuple[float, float, bool]:
    """The lowest value, which is NaN if any is, the highest, and whether any is not whole."""
    lowest, highest, fractions = math.inf, -math.inf, False
    for value in values:
        if math.isnan(value):
            return value, value, True
        lowest, highest, fractions = min(lowest, value), max(highest, value), fractions | (value != np.floor(value))
    return lowest, highest, fractions


def write_choices(action: OffloadingLike, batch: Batch, state: State) -> None:
    """Check an offloading action, and make it the choices of a batch."""
    choices, shape = batch.choices[: batch.count], (batch.count,)
    target, *parts = action if isinstance(action, Offloading) else (action,)
    target, lowest, highest = _checked("target", target, shape, whole=True)
    if lowest < CLOUD or highest >= state.cloud:
        peers = len(state.sidelink.asks)
        wrong = target[(target < CLOUD) | (target == state.cloud) | (target > state.cloud + peers)]
        if wrong.size:
            known = f"LOCAL (-1), CLOUD (-2){', a peer' * bool(peers)} or a server from 0 to {state.cloud - 1}"
            raise ActionError(f"target {wrong[0]:.0f} is not {known}")
    choices["target"] = target
    for name, part in zip(Offloading._fields[1:], parts, strict=False):
        if part is not None:
            choices[name] = _checked(name, part, shape, whole=False)[0]
            if name == "share":
                choices["target"][choices["share"] == 0] = LOCAL


def checked_shares(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Shares along the last axis, scaled to sum to 1. A row of zeros means the first column."""
    shares = column(name, values, shape)
    if (shares < 0).any():
        raise ActionError(f"`{name}` holds a negative share")
    total = shares.sum(axis=-1, keepdims=True)
    shares = shares / np.where(total > 0, total, 1)
    shares[..., :1] += total == 0
    return shares
