"""The multilayer perceptron, and the optimiser of any network.

At these sizes the overhead of a call outweighs its arithmetic. So a network's parameters are one flat
vector, which Adam or a soft update changes in a single call, and the MLP needs neither autograd nor torch.
A learner states its loss by the gradient with respect to the network's outputs.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from cosim_agents.learning.arithmetic import adam_step, add_bias, blend, pass_relu, sum_rows
from cosim_agents.learning.state import Arrays, Reals, Singles

Layers = Sequence[tuple[Singles, Singles]]
"""Pairs of weight[inputs, outputs] and bias[outputs], with a ReLU between layers."""


def activations(layers: Layers, rows: Reals) -> list[Singles]:
    """The inputs of each layer, and then the outputs of the last."""
    values = [np.asarray(rows, np.float32)]
    for depth, (weight, bias) in enumerate(layers, 1):
        values.append(values[-1].dot(weight))
        add_bias(values[-1], bias, depth < len(layers))
    return values


class Network(ABC):
    """A function from float32 rows to float32 rows, whose named parameters are views of `flat`."""

    def __init__(self, initial: Arrays) -> None:
        self._shapes = {name: array.shape for name, array in initial.items()}
        self._ends = list(accumulate(array.size for array in initial.values()))
        self.flat: Singles = np.concatenate([array.ravel() for array in initial.values()], dtype=np.float32)
        self.gradient = np.zeros_like(self.flat)
        self._parameters = self._views(self.flat)

    @abstractmethod
    def __call__(self, rows: Reals) -> Singles:
        """The outputs. `backward` and `input_gradient` refer to the latest call."""

    @abstractmethod
    def backward(self, output_gradient: Reals) -> None:
        """Set `gradient` to a loss's gradient, given that with respect to the outputs."""

    @abstractmethod
    def input_gradient(self, output_gradient: Reals) -> Singles:
        """A loss's gradient with respect to the inputs, given that with respect to the outputs."""

    def follow(self, other: "Network", fraction: float = 1.0) -> None:
        """Move the parameters this fraction of the way to those of `other`."""
        blend(self.flat, other.flat, fraction)

    def state(self) -> Arrays:
        return self._parameters

    def load(self, state: Arrays) -> None:
        for name, view in self._parameters.items():
            view[...] = state[name]

    def _views(self, flat: Singles) -> Arrays:
        pieces = np.split(flat, self._ends[:-1])
        return {name: piece.reshape(shape) for (name, shape), piece in zip(self._shapes.items(), pieces, strict=True)}


class MLP(Network):
    """Linear layers of the given sizes with ReLUs between them. `last_gain` scales the first outputs."""

    def __init__(self, sizes: Sequence[int], seed: int, last_gain: float = 1.0) -> None:
        rng, initial = np.random.default_rng(seed), {}
        for i, (inputs, outputs) in enumerate(pairwise(sizes)):
            bound = (last_gain if i == len(sizes) - 2 else 1.0) / np.sqrt(inputs)
            initial[f"{i}.weight"] = rng.uniform(-bound, bound, (inputs, outputs))
            initial[f"{i}.bias"] = rng.uniform(-bound, bound, outputs)
        super().__init__(initial)
        parameters, gradients = list(self._parameters.values()), list(self._views(self.gradient).values())
        self.layers: Layers = list(zip(parameters[::2], parameters[1::2], strict=True))
        self._gradients = list(zip(gradients[::2], gradients[1::2], strict=True))
        self._inputs: list[Singles] = []

    def __call__(self, rows: Reals) -> Singles:
        self._inputs = activations(self.layers, rows)
        return self._inputs.pop()

    def backward(self, output_gradient: Reals) -> None:
        for x, delta, (weight, bias) in zip(self._inputs, self._deltas(output_gradient), self._gradients, strict=True):
            x.T.dot(delta, weight)
            sum_rows(delta, bias)

    def input_gradient(self, output_gradient: Reals) -> Singles:
        return self._deltas(output_gradient)[0].dot(self.layers[0][0].T)

    def _deltas(self, output_gradient: Reals) -> list[Singles]:
        """The gradient with respect to each linear layer's outputs."""
        deltas = [np.ascontiguousarray(output_gradient, np.float32)]
        for i in range(len(self.layers) - 1, 0, -1):
            deltas.append(deltas[-1].dot(self.layers[i][0].T))
            pass_relu(deltas[-1], self._inputs[i])
        return deltas[::-1]


class Adam:
    """Adam on a network's flat parameters. Gradients longer than `max_norm` are shortened to it."""

    def __init__(self, network: Network, learning_rate: float, max_norm: float | None = None) -> None:
        self.learning_rate = learning_rate
        self._network, self._max_norm = network, max_norm
        self._mean, self._square = np.zeros_like(network.flat), np.zeros_like(network.flat)
        self._steps = 0

    def step(self, output_gradient: Reals) -> None:
        """Descend a loss, given its gradient with respect to the network's latest outputs."""
        network = self._network
        network.backward(output_gradient)
        if self._max_norm and (norm := float(network.gradient.dot(network.gradient)) ** 0.5) > self._max_norm:
            network.gradient *= self._max_norm / norm
        self._steps += 1
        adam_step(network.flat, network.gradient, self._mean, self._square, self.learning_rate, self._steps)

    def state(self) -> Arrays:
        return {"mean": self._mean, "square": self._square, "steps": np.array(self._steps)}

    def load(self, state: Arrays) -> None:
        self._mean[:], self._square[:], self._steps = state["mean"], state["square"], int(state["steps"])
