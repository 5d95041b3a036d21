"""What an agent answers at each decision point, and the checks that it makes sense."""

import math
from typing import Final, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_network.compiling import entry
from cosim_network.explaining import explained
from cosim_network.kernel import state as kernel
from cosim_network.kernel.state import Batch, State
from cosim_network.memory import Floats
from cosim_network.tables import Column

LOCAL: Final = kernel.LOCAL
"""The target that runs a task on its own device. It is -1."""
CLOUD: Final = kernel.CLOUD
"""The target that sends a task to the cloud. It is -2."""


class ActionError(ValueError):
    """An action that cannot be carried out."""


@explained
class Offloading(NamedTuple):
    """Where tasks run, and how: the action at the `offloading` point.

    Each part is an array with an entry for each of `observation.tasks`, or one value for all. A part that is left out
    stays as the scenario has it. If you only choose targets, you may return them in place of an `Offloading`.

    No number in any action may be NaN or beyond 1e18 in size, and powers, weights and speeds must be at least
    1e-18. If a part cannot act in the scenario, as a `cpu_weight` cannot in a FIFO queue, the run warns you once.

    Example:
        ```python
        return cosim.Offloading(cosim.CLOUD, share=0.5, power_w=0.1)
        ```
    """

    target: ArrayLike
    """Where the task runs: `LOCAL`, `CLOUD`, the number of any edge server, or one of `observation.peers.target`."""
    group: ArrayLike | None = None
    """Tasks that share a group number, a type and a server are dispatched together. A task with -1 stays alone."""
    priority: ArrayLike | None = None
    """Its place in the CPU's queue, whatever the discipline. The smallest goes first."""
    urgency: ArrayLike | None = None
    """Moves a task that has a priority forward as its deadline nears.

    The queue is ordered by priority - urgency / (time to the deadline + 0.01 s). Past the deadline, urgency counts for
    nothing.
    """
    timeout_s: ArrayLike | None = None
    """The task is dropped if it has not started after this long. With 0, it is dropped at once."""
    power_w: ArrayLike | None = None
    """The transmit power of its upload, up to `radio.max_device_power_w`."""
    bandwidth_weight: ArrayLike | None = None
    """Its weight against other uploads, where `radio.sharing` is `shared` or `split`."""
    cpu_weight: ArrayLike | None = None
    """Its weight against other tasks, on a CPU whose discipline is `processor_sharing` or `equal_split`."""
    share: ArrayLike | None = None
    """The part, from 0 to 1, that goes to the target. The rest runs on the device at the same time."""
    cpu_hz: ArrayLike | None = None
    """The speed at which its own device runs it, or the part that stays there. It is kept within that CPU's range."""
    target_cpu_hz: ArrayLike | None = None
    """The speed at which the target runs the part that is offloaded. It is kept within that CPU's range."""


@explained
class Placement(NamedTuple):
    """Where the edge servers stand: the action at the `placement` point."""

    site: ArrayLike
    """The number of an RSU for each server on the ground. No two servers may share one."""


@explained
class Admission(NamedTuple):
    """Which applications are decided now: the action at the `admission` point.

    Each part is an array with an entry for each of `observation.tasks`, or one value for all. An application follows
    the entry of its first task.
    """

    wait: ArrayLike
    """True holds the application back, unless that would last past its deadline or the run's end."""
    priority: ArrayLike | None = None
    """Under `radio.channels`, the smallest gets a channel first. By default, an application gains as it ages."""
    wait_s: ArrayLike | None = None
    """For how long it is held back, rounded up to a tick of the decision clock.

    By default it waits for the next slot, which is the run's next whole second, or the next step under slotted timing.
    """


@explained
class Migration(NamedTuple):
    """Which shares of their tasks the servers pass on: the action at the `migration` point.

    Each part has the shape of `observation.servers.neighbours`, with a row for each server. The first column is the
    share that the server keeps. Each row is scaled to sum to 1, and a row of zeros keeps everything.
    """

    arriving: ArrayLike
    """The shares for the tasks that reach the server in this step."""
    waiting: ArrayLike | None = None
    """The shares for the tasks that wait in its queue now. By default they stay."""


@explained
class Flight(NamedTuple):
    """The UAVs' velocities in this step: the action at the `flight` point.

    Each part is an array with an entry for each UAV, or one value for all. A UAV that is returning or charging ignores
    it, and none flies faster than `uavs.max_speed_mps`.
    """

    east_mps: ArrayLike
    """The velocity towards the east."""
    north_mps: ArrayLike
    """The velocity towards the north."""


@explained
class Caching(NamedTuple):
    """Which services the servers keep and fetch in this step: the action at the `caching` point."""

    keep: Literal["lru", "lfu"] | ArrayLike = "lru"
    """What a service is worth to a server. One that arrives takes the place only of those that are worth less.

    "lru" goes by its last use, and "lfu" by its number of uses. An array gives your own scores, with a row for each
    service and a column for each server.
    """
    fetch: ArrayLike | None = None
    """True for each service and server, if the server should fetch it now. It does so if it would keep it."""


@explained
class Following(NamedTuple):
    """When users' states follow them to another server: the action at the `following` point."""

    max_hops: ArrayLike
    """A number of backhaul hops for each device, or one for all.

    When a handover leaves a device further than this from its state, the state moves to the device's nearest server.
    """


LARGEST = 1e18
"""No part of an action may be larger, nor a positive one smaller than its inverse, so that sums stay finite."""

_POSITIVE = ("wait_s", "power_w", "bandwidth_weight", "cpu_weight", "cpu_hz", "target_cpu_hz")
OffloadingLike = Offloading | ArrayLike


def column(name: str, values: ArrayLike, shape: tuple[int, ...], whole: bool = False) -> Column:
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
    if name == "timeout_s" and lowest < 0:
        raise ActionError("`timeout_s` must be 0 or more")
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
            if name in ("share", "timeout_s"):  # so that it takes no channel, and leads no group
                choices["target"][choices[name] == 0] = LOCAL
    if not state.splits:
        choices["share"] = 1


def checked_shares(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Shares along the last axis, scaled to sum to 1. A row of zeros means the first column."""
    shares = column(name, values, shape)
    if (shares < 0).any():
        raise ActionError(f"`{name}` holds a negative share")
    total = shares.sum(axis=-1, keepdims=True)
    shares = shares / np.where(total > 0, total, 1)
    shares[..., :1] += total == 0
    return shares
