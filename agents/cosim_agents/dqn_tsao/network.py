"""The Q-network: a convolution along the slots, and then hidden layers over its output and the task's features."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cosim_agents.agent import Arrays
from cosim_agents.dqn_tsao.state import FEATURES, OWN_FEATURES, SLOT_FEATURES, SLOTS
from cosim_agents.learning.policy import Policy, check_sizes

CHOICES = 4
FILTERS, KERNEL_SLOTS = 16, 2
_POSITIONS = SLOTS - KERNEL_SLOTS + 1
_WIDTH = OWN_FEATURES + _POSITIONS * FILTERS
# The columns under the kernel at each of its positions.
_WINDOWS = OWN_FEATURES + SLOT_FEATURES * np.arange(_POSITIONS)[:, None] + np.arange(KERNEL_SLOTS * SLOT_FEATURES)


def q_module(hidden: Sequence[int]) -> Any:
    """The network in torch, for training."""
    import torch

    class Convolutional(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.kernel = torch.nn.Linear(KERNEL_SLOTS * SLOT_FEATURES, FILTERS)
            self.dense = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in pairwise([_WIDTH, *hidden, CHOICES]))

        def forward(self, rows: torch.Tensor) -> torch.Tensor:
            windows = rows[:, OWN_FEATURES:].unfold(1, KERNEL_SLOTS * SLOT_FEATURES, SLOT_FEATURES)
            x = torch.cat([rows[:, :OWN_FEATURES], self.kernel(windows).relu().flatten(1)], 1)
            for index, layer in enumerate(self.dense):
                x = layer(x.relu() if index else x)
            return x

    return Convolutional()


class TrainedNetwork:
    """Acts on that module's weights without torch."""

    def __init__(self, weights: Arrays) -> None:
        check_sizes(weights, FEATURES, CHOICES)
        self._kernel, self._bias = weights["network.kernel.weight"].T, weights["network.kernel.bias"]
        dense = {name.replace(".dense", ""): array.T for name, array in weights.items() if ".dense." in name}
        self._dense = Policy(dense | {"sizes.inputs_actions": np.array([_WIDTH, CHOICES])}, _WIDTH, CHOICES)

    def choose(self, rows: Any, mask: Any) -> Any:
        """The best allowed choice of each row."""
        filtered = np.maximum(rows[:, _WINDOWS] @ self._kernel + self._bias, 0).reshape(len(rows), -1)
        return self._dense.choose(np.hstack([rows[:, :OWN_FEATURES], filtered]), mask)
