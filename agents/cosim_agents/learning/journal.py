"""Joining outcomes to the decisions that led to them, which were taken some steps earlier."""

import numpy as np
from numpy.typing import NDArray

from cosim_agents.learning.state import Arrays
from cosim_network.memory import Flags, Longs


class Journal:
    """Rows that arrive a few at a time, and are read together."""

    def __init__(self) -> None:
        self._entries: list[Arrays] = []

    def __bool__(self) -> bool:
        return bool(self._entries)

    def note(self, **columns: NDArray[np.generic]) -> None:
        """Keep these rows, without copying them. Every call must name the same columns."""
        self._entries.append(columns)

    def take(self) -> Arrays:
        """All rows since the last `take`, in their order. There must have been a `note`."""
        entries, self._entries = self._entries, []
        return {name: np.concatenate([entry[name] for entry in entries]) for name in entries[0]}


def last_rows(ids: NDArray[np.integer], wanted: NDArray[np.integer]) -> Longs:
    """For each of `wanted`, such as the outcomes' task ids, the last row of `ids` that holds it, or -1."""
    order = np.append(np.argsort(ids, kind="stable"), -1)
    rows = order[ids.searchsorted(wanted, "right", order[:-1]) - 1]
    return np.where(np.append(ids, 0)[rows] == wanted, rows, -1)


def successors(owner: NDArray[np.integer]) -> tuple[Longs, Flags]:
    """For each row, the next one of the same owner or else itself, and whether it is its owner's last."""
    order, following = np.argsort(owner, kind="stable"), np.arange(len(owner))
    goes_on = owner[order[1:]] == owner[order[:-1]]
    following[order[:-1][goes_on]] = order[1:][goes_on]
    return following, following == np.arange(len(owner))
