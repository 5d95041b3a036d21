"""The Q-network: a convolution along three series, and hidden layers over its output and the task's own features."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cosim_agents.learning.arithmetic import pass_relu, sum_rows
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.networks import Network, activations
from cosim_agents.learning.normaliser import Normaliser
from cosim_agents.learning.policy import Policy, check_sizes
from cosim_agents.learning.settings import DQNSettings
from cosim_agents.learning.state import Arrays, Reals, Singles, scatter

SERIES, FILTERS, KERNEL = 3, 16, 2


class Shape(NamedTuple):
    """A row of inputs has the task's `own` features, and then a value of each series at each of the `positions`."""

    own: int
    positions: int

    @property
    def inputs(self) -> int:
        """The length of a row."""
        return self.own + self.positions * SERIES


class Convolutional(Network):
    """The kernel and the dense layers, each with a ReLU after it but the last. Weights have a row per output."""

    def __init__(self, shape: Shape, hidden: Sequence[int], actions: int, seed: int) -> None:
        starts = shape.own + SERIES * np.arange(shape.positions - KERNEL + 1)
        self._shape, self._windows = shape, (starts[:, None] + np.arange(KERNEL * SERIES)).ravel()
        widths = pairwise([shape.own + len(starts) * FILTERS, *hidden, actions])
        sizes = {"kernel": (KERNEL * SERIES, FILTERS)} | {f"dense.{i}": size for i, size in enumerate(widths)}
        rng, initial = np.random.default_rng(seed), {}
        for name, (inputs, outputs) in sizes.items():
            initial[f"{name}.weight"] = rng.uniform(-1, 1, (outputs, inputs)) / np.sqrt(inputs)
            initial[f"{name}.bias"] = rng.uniform(-1, 1, outputs) / np.sqrt(inputs)
        super().__init__(initial)
        parameters, gradients = self._parameters, self._views(self.gradient)
        self._layers = [(parameters[f"{name}.weight"].T, parameters[f"{name}.bias"]) for name in sizes]
        self._gradients = [(gradients[f"{name}.weight"], gradients[f"{name}.bias"]) for name in sizes]

    def __call__(self, rows: Reals) -> Singles:
        windows, filtered = activations(self._layers[:1], rows.take(self._windows, 1).reshape(-1, KERNEL * SERIES))
        convolved = np.concatenate([rows[:, : self._shape.own], np.maximum(filtered, 0).reshape(len(rows), -1)], axis=1)
        self._inputs = [windows, *activations(self._layers[1:], convolved)]
        return self._inputs.pop()

    def backward(self, output_gradient: Reals) -> None:
        deltas = self._deltas(output_gradient)[1]
        for x, delta, (weight, bias) in zip(self._inputs, deltas, self._gradients, strict=True):
            delta.T.dot(x, weight)
            sum_rows(delta, bias)

    def input_gradient(self, output_gradient: Reals) -> Singles:
        own, deltas = self._deltas(output_gradient)
        gradient = np.pad(own, ((0, 0), (0, self._shape.inputs - self._shape.own)))
        np.add.at(gradient.T, self._windows, deltas[0].dot(self._layers[0][0].T).reshape(len(own), -1).T)
        return gradient

    def _deltas(self, output_gradient: Reals) -> tuple[Singles, list[Singles]]:
        """The gradient with respect to the task's own features, and to each layer's outputs."""
        deltas, own = [np.ascontiguousarray(output_gradient, np.float32)], self._shape.own
        for i in range(len(self._layers) - 1, 1, -1):
            deltas.append(deltas[-1].dot(self._layers[i][0].T))
            pass_relu(deltas[-1], self._inputs[i])
        convolved = deltas[-1].dot(self._layers[1][0].T)
        deltas.append((convolved[:, own:] * (self._inputs[1][:, own:] > 0)).reshape(-1, FILTERS))
        return convolved[:, :own], deltas[::-1]


class ConvolutionalDQN(DQN):
    """Trains that network, on the CPU whatever the device."""

    def __init__(self, shape: Shape, actions: int, settings: DQNSettings, seed: int) -> None:
        self._shape = shape
        super().__init__(shape.inputs, actions, settings, seed=seed)

    def _networks(self, copies: int, *_: object, **__: object) -> list[Network]:
        seed = int(self._rng.integers(2**63))
        return [Convolutional(self._shape, self._hidden, self.n_actions, seed) for _ in range(copies)]


class ConvolutionalPolicy(Policy):
    """Acts on its weights."""

    def __init__(self, shape: Shape, actions: int, settings: DQNSettings, weights: Arrays) -> None:
        check_sizes(weights, shape.inputs, actions)
        self._network = Convolutional(shape, settings.hidden, actions, seed=0)
        self.normaliser = Normaliser(shape.inputs, settings.normalise)
        arrays = {name: array for name, array in weights.items() if not name.startswith("sizes.")}
        scatter({"network": self._network, "inputs": self.normaliser}, arrays)

    def outputs(self, obs: np.ndarray) -> np.ndarray:
        return self._network(self.normaliser(obs))
