"""The Q-network: a convolution along three series, and hidden layers over its output and the task's own features."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cosim_agents.learning.networks import activations
from cosim_agents.learning.normaliser import Normaliser
from cosim_agents.learning.policy import Policy, check_sizes
from cosim_agents.learning.state import Arrays, section

if TYPE_CHECKING:
    import torch

SERIES, FILTERS, KERNEL = 3, 16, 2


class Shape(NamedTuple):
    """A row of inputs has the task's `own` features, and then a value of each series at each of the `positions`."""

    own: int
    positions: int

    @property
    def inputs(self) -> int:
        """The length of a row."""
        return self.own + self.positions * SERIES

    @property
    def convolved(self) -> int:
        """Its length after the convolution."""
        return self.own + (self.positions - KERNEL + 1) * FILTERS


def q_module(shape: Shape, hidden: Sequence[int], actions: int) -> "torch.nn.Module":
    """The network in torch, for training."""
    import torch

    class Convolutional(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.kernel = torch.nn.Linear(KERNEL * SERIES, FILTERS)
            widths = [shape.convolved, *hidden, actions]
            self.dense = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in pairwise(widths))

        def forward(self, rows: torch.Tensor) -> torch.Tensor:
            windows = rows[:, shape.own :].unfold(1, KERNEL * SERIES, SERIES)
            x = torch.cat([rows[:, : shape.own], self.kernel(windows).relu().flatten(1)], 1)
            for index, layer in enumerate(self.dense):
                x = layer(x.relu() if index else x)
            return x

    return Convolutional()


class ConvolutionalPolicy(Policy):
    """Acts on that module's weights without torch."""

    def __init__(self, weights: Arrays, shape: Shape, actions: int) -> None:
        check_sizes(weights, shape.inputs, actions)
        self._own, self._filters = shape.own, [(weights["network.kernel.weight"].T, weights["network.kernel.bias"])]
        starts = shape.own + SERIES * np.arange(shape.positions - KERNEL + 1)
        self._windows = (starts[:, None] + np.arange(KERNEL * SERIES)).ravel()
        dense = {name.replace(".dense", ""): array.T for name, array in weights.items() if ".dense." in name}
        sizes = {"sizes.inputs_actions": np.array([shape.convolved, actions])}
        super().__init__(dense | sizes, shape.convolved, actions)
        seen = section(weights, "inputs")
        self.normaliser = Normaliser(shape.inputs, "min-max" if seen else "none")
        self.normaliser.load(seen)

    def outputs(self, obs: np.ndarray) -> np.ndarray:
        obs = self.normaliser(obs)
        filtered = activations(self._filters, obs.take(self._windows, 1).reshape(-1, KERNEL * SERIES))[-1]
        convolved = np.concatenate([obs[:, : self._own], np.maximum(filtered, 0).reshape(len(obs), -1)], axis=1)
        return activations(self.layers, convolved)[-1]
