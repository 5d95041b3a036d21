"""What an agent answers at each decision point, and the checks that it makes sense."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_network.kernel.state import CLOUD, LOCAL

__all__ = ["CLOUD", "LOCAL", "ActionError", "Admission", "Migration", "Offloading", "Placement"]


class ActionError(ValueError):
    """An action that cannot be carried out."""


class Offloading(NamedTuple):
    """An entry per task, or one value for all. A bare array stands for `Offloading(target)`."""

    target: ArrayLike
    """`LOCAL`, `CLOUD`, or the number of any edge server."""
    group: ArrayLike | None = None
    """Tasks with one group number (0 or more), type and server are dispatched together; -1 stays alone."""
    priority: ArrayLike | None = None
    """Smaller goes first in the CPU's queue, whatever its discipline."""
    urgency: ArrayLike | None = None
    """With a priority: each step, urgency / (time to the deadline + 0.01 s) is taken off it."""
    timeout_s: ArrayLike | None = None
    """Drop the task if it has not started after this long."""
    power_w: ArrayLike | None = None
    """Transmit power for its upload."""
    bandwidth_weight: ArrayLike | None = None
    """Its weight in a shared or split band."""
    cpu_weight: ArrayLike | None = None
    """Its weight on a CPU under processor sharing or equal split."""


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


LARGEST = 1e18
"""No part of an action may be larger, nor a positive one smaller than its inverse, so that sums stay finite."""

_EMPTY = np.empty(0)
_DEFAULTS = {"group": -1, "priority": np.nan, "urgency": 0, "timeout_s": np.inf, "bandwidth_weight": 1, "cpu_weight": 1}
_POSITIVE = ("timeout_s", "power_w", "bandwidth_weight", "cpu_weight")


def column(name: str, values: ArrayLike, shape: tuple[int, ...], whole: bool = False) -> NDArray[Any]:
    """One part of an action, as a new or unchanged array of this shape, free of NaN."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            raise TypeError
    except (TypeError, ValueError, RuntimeError):
        hint = "; a tensor needs .detach().cpu()" if hasattr(values, "detach") else ""
        raise ActionError(f"`{name}` must hold numbers, not {values!r:.60}{hint}") from None
    if array.dtype.kind == "b" and whole and name != "wait":
        raise ActionError(f"`{name}` must hold numbers, not True and False")
    if array.shape != shape:
        if array.ndim:
            raise ActionError(f"`{name}` has the shape {array.shape}, and must have {shape}")
        array = np.full(shape, array)
    if array.size:
        lowest, highest = float(array.min()), float(array.max())
        if not (lowest >= -LARGEST and (highest <= LARGEST or name == "timeout_s")):
            raise ActionError(f"`{name}` holds NaN, infinity or a number beyond {LARGEST:g}")
        if name in _POSITIVE and lowest < 1 / LARGEST:
            raise ActionError(f"`{name}` must be above 0, by at least {1 / LARGEST:g}")
        if whole and array.dtype.kind == "f" and (array % 1).any():
            raise ActionError(f"`{name}` must hold whole numbers")
        if name == "wait" and not 0 <= lowest <= highest <= 1:
            raise ActionError("`wait` must hold True and False")
    return np.require(array, np.int64 if whole else np.float64, ["C", "W"])


def checked_offloading(action: Any, tasks: int, servers: int) -> Offloading:
    """The action with every part an array, which is empty where it was left out."""
    action = action if isinstance(action, Offloading) else Offloading(action)
    target = column("target", action.target, (tasks,), whole=True)
    if tasks and not CLOUD <= target.min() <= target.max() < servers:
        wrong = target[(target < CLOUD) | (target >= servers)][0]
        raise ActionError(f"target {wrong} is not LOCAL (-1), CLOUD (-2) or a server from 0 to {servers - 1}")
    parts = zip(Offloading._fields[1:], action[1:], strict=True)
    return Offloading(target, *(_EMPTY if part is None else column(name, part, (tasks,)) for name, part in parts))


def combine(parts: list[tuple[NDArray[np.intp], Offloading]], tasks: int, power_w: float) -> Offloading:
    """One action from several agents' checked actions for their own rows. Other rows run locally."""
    defaults = {"target": LOCAL, "power_w": power_w} | _DEFAULTS
    columns = []
    for name in Offloading._fields:
        given = [(rows, getattr(action, name)) for rows, action in parts if len(getattr(action, name))]
        merged = np.full(tasks if given or name == "target" else 0, defaults[name], int if name == "target" else float)
        for rows, values in given:
            if name == "group":  # two agents' group numbers must not meet
                values = np.where(values < 0, -1, values + merged.max() + 1)
            merged[rows] = values
        columns.append(merged)
    return Offloading(*columns)


def checked_shares(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Shares along the last axis, scaled to sum to 1. A row of zeros means the first column."""
    shares = column(name, values, shape)
    if (shares < 0).any():
        raise ActionError(f"`{name}` holds a negative share")
    total = shares.sum(axis=-1, keepdims=True)
    shares = shares / np.where(total > 0, total, 1)
    shares[..., :1] += total == 0
    return shares
