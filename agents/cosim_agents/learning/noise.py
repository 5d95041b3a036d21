"""Exploration noise for continuous actions."""

import numpy as np

from cosim_agents.learning.state import Arrays, Singles


class OrnsteinUhlenbeck:
    """One process per row, with mean 0, variance 1, and correlation (1 - theta)^k over k draws.

    Each starts in its stationary distribution, so rows may join at any time. Theta 1 is white noise.
    """

    def __init__(self, width: int, theta: float, rng: np.random.Generator) -> None:
        self._theta, self._rng = theta, rng
        self._values = np.empty((0, width), np.float32)

    def restart(self) -> None:
        """Forget every process."""
        self._values = self._values[:0]

    def draw(self, rows: int) -> Singles:
        """Advance the processes of the first so many rows."""
        shocks = self._normal(rows)
        if self._theta == 1:
            return shocks
        if rows > len(self._values):
            self._values = np.concatenate([self._values, self._normal(rows - len(self._values))])
        memory = 1 - self._theta
        self._values[:rows] = memory * self._values[:rows] + (1 - memory**2) ** 0.5 * shocks
        return self._values[:rows].copy()

    def state(self) -> Arrays:
        return {"rows.values": self._values}

    def load(self, state: Arrays) -> None:
        self._values = state["rows.values"].copy()

    def _normal(self, count: int) -> Singles:
        return self._rng.standard_normal((count, self._values.shape[1]), np.float32)
