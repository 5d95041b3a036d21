"""The Q-network: a convolution along the slots, and then hidden layers over its output and the task's features."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from cosim_agents.agent import Arrays
from cosim_agents.dqn_tsao.state import OWN_FEATURES, SLOT_FEATURES, SLOTS
from cosim_agents.learning.policy import Policy, check_sizes

if TYPE_CHECKING:
    import torch

CHOICES = 4
FILTERS, KERNEL_SLOTS = 16, 2
_POSITIONS = SLOTS - KERNEL_SLOTS + 1
_WIDTH = OWN_FEATURES + _POSITIONS * FILTERS
# The columns under the kernel at each of its positions.
_WINDOWS = OWN_FEATURES + SLOT_FEATURES * np.arange(_POSITIONS)[:, None] + np.arange(KERNEL_SLOTS * SLOT_FEATURES)


def q_module(hidden: Sequence[int]) -> "torch.nn.Module":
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


class ConvolutionalPolicy(Policy):
    """Acts on that module's weights without torch."""

    def __init__(self, weights: Arrays, n_inputs: int, n_actions: int) -> None:
        check_sizes(weights, n_inputs, n_actions)
        self._kernel, self._bias = weights["network.kernel.weight"].T, weights["network.kernel.bias"]
        dense = {name.replace(".dense", ""): array.T for name, array in weights.items() if ".dense." in name}
        super().__init__(dense | {"sizes.inputs_actions": np.array([_WIDTH, n_actions])}, _WIDTH, n_actions)

    def outputs(self, obs: np.ndarray) -> np.ndarray:
        filtered = np.maximum(obs[:, _WINDOWS] @ self._kernel + self._bias, 0).reshape(len(obs), -1)
        return super().outputs(np.concatenate([obs[:, :OWN_FEATURES], filtered], axis=1))
