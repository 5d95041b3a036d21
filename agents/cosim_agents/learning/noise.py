"""Exploration noise for continuous actions."""

import numpy as np

from cosim_agents.learning.state import Arrays


class OrnsteinUhlenbeck:
    """One process per agent, with mean 0, variance 1, and correlation (1 - theta)^k over k draws.

    Each starts in its stationary distribution, so agents may join at any time. Theta 1 is white noise.
    """

    def __init__(self, width: int, theta: float, rng: np.random.Generator) -> None:
        self._theta, self._rng = theta, rng
        self._values = np.empty((0, width), np.float32)

    def draw(self, agents: np.ndarray) -> np.ndarray:
        """Advance the processes of these agents, which are distinct and numbered from 0."""
        shocks = self._normal(len(agents))
        if self._theta == 1:
            return shocks
        if (joined := agents.max(initial=-1) + 1 - len(self._values)) > 0:
            self._values = np.concatenate([self._values, self._normal(joined)])
        memory = 1 - self._theta
        self._values[agents] = memory * self._values[agents] + (1 - memory**2) ** 0.5 * shocks
        return self._values[agents]

    def state(self) -> Arrays:
        return {"rows.values": self._values}

    def load(self, state: Arrays) -> None:
        self._values = state["rows.values"].copy()

    def _normal(self, count: int) -> np.ndarray:
        return self._rng.standard_normal((count, self._values.shape[1]), np.float32)
