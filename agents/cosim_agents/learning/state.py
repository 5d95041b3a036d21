"""Named arrays: the form in which transitions arrive, and in which weights and checkpoints leave."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Arrays = dict[str, np.ndarray]
"""Each has a type of its own."""
Singles = NDArray[np.float32]
Reals = NDArray[np.floating]
"""Of any precision. Networks take these, and give `Singles`."""


class Stateful(Protocol):
    """A part of a learner. Arrays whose name contains `rows.` may have any length."""

    def state(self) -> Arrays: ...

    def load(self, state: Arrays) -> None: ...


def gather(parts: Mapping[str, Stateful]) -> Arrays:
    """Copy the parts' states into one dict, with keys `part.name`."""
    return {f"{name}.{key}": np.array(a) for name, part in parts.items() for key, a in part.state().items()}


def scatter(parts: Mapping[str, Stateful], state: Arrays) -> None:
    """Undo `gather`. Keys, shapes and values are checked before any part changes."""
    check(state, gather(parts))
    for name, part in parts.items():
        part.load(section(state, name))


def section(state: Arrays, name: str) -> Arrays:
    """The arrays whose keys start with `name.`, without that prefix."""
    return {key.removeprefix(f"{name}."): a for key, a in state.items() if key.startswith(f"{name}.")}


def check(state: Arrays, template: Arrays) -> None:
    """Raise a ValueError that names the keys or shape differing from the template, or a non-finite array."""
    if missing := sorted(template.keys() - state.keys()):
        raise ValueError(f"the saved arrays lack {', '.join(missing)}")
    if extra := sorted(state.keys() - template.keys()):
        raise ValueError(f"the saved arrays hold {', '.join(extra)}, which these settings do not use")
    for key, expected in template.items():
        found = state[key]
        shape = found.shape[:1] + expected.shape[1:] if "rows." in key else expected.shape
        if found.shape != shape:
            raise ValueError(f"{key} has shape {found.shape}, but {shape} is needed")
        if not np.isfinite(found).all():
            raise ValueError(f"{key} holds a value that is not finite")


def column(*width: int, dtype: DTypeLike = np.float32) -> NDArray[np.generic]:
    """A column without rows, which declares the shape and type of each."""
    return np.empty((0, *width), dtype)


def as_rows(columns: Arrays, count: int, values: Mapping[str, ArrayLike | None]) -> Arrays:
    """Copy `values` into `count` finite rows shaped like `columns`. A scalar fills its column."""
    rows = {}
    for name, like in columns.items():
        shape = (count, *like.shape[1:])
        if values[name] is None:
            raise ValueError(f"{name} is needed, with shape {shape}")
        array = np.array(values[name], like.dtype)
        if array.ndim == 0:
            array = np.full(shape, array)
        elif array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}, but {shape} is needed")
        if array.dtype.kind == "f" and np.count_nonzero(np.isfinite(array)) < array.size:
            raise ValueError(f"{name} holds a value that is not finite")
        rows[name] = array
    return rows


class Progress:
    """A learner's random stream and its count of updates."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.Generator(np.random.PCG64(seed))
        self.updates = 0

    def state(self) -> Arrays:
        pcg = self.rng.bit_generator.state
        words = [*divmod(pcg["state"]["state"], 2**64), *divmod(pcg["state"]["inc"], 2**64)]
        rng = np.array([*words, pcg["has_uint32"], pcg["uinteger"]], np.uint64)
        return {"rng": rng, "updates": np.array(self.updates)}

    def load(self, state: Arrays) -> None:
        state_high, state_low, inc_high, inc_low, has_uint32, uinteger = state["rng"].tolist()
        self.rng.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": state_high << 64 | state_low, "inc": inc_high << 64 | inc_low},
            "has_uint32": has_uint32,
            "uinteger": uinteger,
        }
        self.updates = int(state["updates"])
