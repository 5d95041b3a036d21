"""The paper's replay buffer, whose batches take the transitions with a raised priority first."""

import numpy as np
from numpy.typing import ArrayLike

from cosim_agents.learning.buffers import BoostedReplay
from cosim_agents.learning.state import Arrays
from cosim_network.memory import Longs


class PriorityFirstReplay(BoostedReplay):
    """Fills a batch by priority, and the rest of it evenly. Sampling a transition resets its priority."""

    _any_raised = False  # saves searching the buffer for each batch

    def raise_priority(self, ids: ArrayLike, gain: ArrayLike = 1.0) -> None:
        super().raise_priority(ids, gain)
        self._any_raised = True

    def load(self, state: Arrays) -> None:
        super().load(state)
        self._any_raised = True

    def _draw(self, count: int) -> tuple[Longs, float]:
        slots = self._rng.integers(len(self), size=count)
        if self._any_raised:
            raised = np.flatnonzero(self._priority[: len(self)] > 1)
            first = raised[np.argsort(-self._priority[raised], kind="stable")[:count]]
            slots[: len(first)], self._priority[first] = first, 1
            self._any_raised = len(raised) > count
        return slots, 1.0
