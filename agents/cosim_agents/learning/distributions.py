"""PPO's action distributions, each built from the actor's outputs."""

import numpy as np

from cosim_agents.learning.policy import log_softmax
from cosim_agents.learning.state import Reals
from cosim_network.memory import Flags, Longs

_LOG_ROOT_2PI = float(np.log(2 * np.pi) / 2)


class Categorical:
    """One of the allowed actions, from logits."""

    def __init__(self, outputs: Reals, mask: Flags | None) -> None:
        self._log_p = log_softmax(outputs, mask)
        self._rows = np.arange(len(outputs))

    def mode(self) -> Longs:
        return self._log_p.argmax(1)

    def sample(self, rng: np.random.Generator) -> Longs:
        return (self._log_p + rng.gumbel(size=self._log_p.shape)).argmax(1)

    def log_prob(self, action: Longs) -> Reals:
        return self._log_p[self._rows, action]

    def entropy(self) -> Reals:
        return -np.vecdot(np.exp(self._log_p), self._log_p)

    def gradient(self, action: Longs, weight: Reals, entropy_weight: float) -> Reals:
        """Of each row's `weight * log_prob + entropy_weight * entropy`, with respect to the outputs."""
        surprise = self._log_p + self.entropy()[:, None]
        gradient = -np.exp(self._log_p) * (weight[:, None] + entropy_weight * surprise)
        gradient[self._rows, action] += weight
        return gradient


class Gaussian:
    """Independent, unbounded normal actions. The outputs are their means, then their raw spreads."""

    def __init__(self, outputs: Reals) -> None:
        width = outputs.shape[1] // 2
        self._mean = outputs[:, :width]
        # Squashing keeps the standard deviation within e^-4 to e^2; it starts at e^-1.
        self._squashed = np.tanh(outputs[:, width:])
        self._log_std = 3 * self._squashed - 1
        self._std = np.exp(self._log_std)

    def mode(self) -> Reals:
        return self._mean

    def sample(self, rng: np.random.Generator) -> Reals:
        return self._mean + self._std * rng.standard_normal(self._mean.shape, np.float32)

    def log_prob(self, action: Reals) -> Reals:
        z = (action - self._mean) / self._std
        return -(z**2 / 2 + self._log_std + _LOG_ROOT_2PI).sum(1)

    def entropy(self) -> Reals:
        return (self._log_std + 0.5 + _LOG_ROOT_2PI).sum(1)

    def gradient(self, action: Reals, weight: Reals, entropy_weight: float) -> Reals:
        """Of each row's `weight * log_prob + entropy_weight * entropy`, with respect to the outputs."""
        z = (action - self._mean) / self._std
        by_mean = weight[:, None] * z / self._std
        by_log_std = weight[:, None] * (z**2 - 1) + entropy_weight
        return np.concatenate([by_mean, by_log_std * 3 * (1 - self._squashed**2)], 1)
