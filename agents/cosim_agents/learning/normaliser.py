"""Rescaling of a network's inputs by their least and greatest values so far."""

import numpy as np

from cosim_agents.learning.arithmetic import rescaled, widen
from cosim_agents.learning.settings import Scaling
from cosim_agents.learning.state import Arrays, Reals, Singles

LIMIT = 10.0


class Normaliser:
    """Maps rows to `clip((x - shift) * scale, -LIMIT, LIMIT)`, or leaves them alone if `kind` is "none".

    A feature that has never varied is shifted but not scaled.
    """

    def __init__(self, width: int, kind: Scaling) -> None:
        self.kind = kind
        self.shift = np.zeros(width, np.float32)
        self.scale = np.ones(width, np.float32)
        self._seen = {} if kind == "none" else {"count": np.zeros(()), "low": np.zeros(width), "high": np.zeros(width)}

    def __call__(self, rows: Reals) -> Singles:
        rows = self._checked(rows)
        return rows if self.kind == "none" else rescaled(rows, self.shift, self.scale, LIMIT)

    def observe(self, rows: Reals) -> None:
        """Count `rows` into the statistics."""
        if self.kind == "none" or not len(rows):
            return
        rows, seen = self._checked(rows), self._seen
        if not seen["count"]:
            seen["low"][:], seen["high"][:] = np.inf, -np.inf
        seen["count"] += len(rows)
        if widen(seen["low"], seen["high"], rows):
            self._refresh()

    def state(self) -> Arrays:
        return self._seen

    def load(self, state: Arrays) -> None:
        self._seen = {name: np.array(array, np.float64) for name, array in state.items()}
        self._refresh()

    def _checked(self, rows: Reals) -> Singles:
        rows = np.ascontiguousarray(rows, np.float32)
        if rows.shape[1:] != self.shift.shape:
            raise ValueError(f"inputs have shape {rows.shape}, but (rows, {len(self.shift)}) is needed")
        return rows

    def _refresh(self) -> None:
        seen = self._seen
        if self.kind == "none":
            return
        self.shift[:], spread = seen["low"], seen["high"] - seen["low"]
        # A spread within float32's rounding of the values is no spread.
        self.scale[:] = 1 / np.where(spread > 1e-7 * np.abs(self.shift) + 1e-30, spread, 1.0)
