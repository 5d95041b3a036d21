"""A small network for each device. They are compiled, since a call from Python would cost more than its work."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from cosim_agents.learning.arithmetic import adam_step, add_bias, pass_relu, sum_rows
from cosim_agents.learning.networks import MLP
from cosim_agents.learning.state import Arrays, Singles
from cosim_network.memory import Flags, FloatGrid, Longs

compiled = njit(cache=True, error_model="numpy")


class Networks(NamedTuple):
    """MLPs of the same `sizes`. Each has a row of `parameters`, laid out as `MLP.flat`."""

    sizes: Longs
    parameters: Singles

    @classmethod
    def new(cls, members: int, sizes: Sequence[int], rng: np.random.Generator, last_gain: float = 1.0) -> "Networks":
        """So many `members`, each with first weights of its own."""
        seeds = rng.integers(2**63, size=members).tolist()
        return cls(np.array(sizes), np.stack([MLP(sizes, seed, last_gain).flat for seed in seeds]))

    def copy(self) -> "Networks":
        return Networks(self.sizes, self.parameters.copy())

    def state(self) -> Arrays:
        return {"parameters": self.parameters}

    def load(self, state: Arrays) -> None:
        self.parameters[:] = state["parameters"]


class Adams(NamedTuple):
    """Adam's state for each member of some `Networks`."""

    mean: Singles
    square: Singles
    steps: Longs
    learning_rate: float

    @classmethod
    def new(cls, networks: Networks, learning_rate: float) -> "Adams":
        zeros = np.zeros_like(networks.parameters)
        return cls(zeros, zeros.copy(), np.zeros(len(zeros), np.int64), learning_rate)

    def state(self) -> Arrays:
        return {"mean": self.mean, "square": self.square, "steps": self.steps}

    def load(self, state: Arrays) -> None:
        for name, array in self.state().items():
            array[:] = state[name]


@compiled
def _layer(sizes: Longs, flat: Singles, layer: int) -> tuple[Singles, Singles]:
    """Views of a layer's weight and bias."""
    start = 0
    for earlier in range(layer):
        start += (sizes[earlier] + 1) * sizes[earlier + 1]
    inputs, outputs = sizes[layer], sizes[layer + 1]
    end = start + inputs * outputs
    return flat[start:end].reshape(inputs, outputs), flat[end : end + outputs]


@compiled
def forward(networks: Networks, member: int, rows: Singles) -> list[Singles]:
    """The inputs of each of a member's layers, and then the outputs of the last."""
    values, layers = [rows], len(networks.sizes) - 1
    for layer in range(layers):
        weight, bias = _layer(networks.sizes, networks.parameters[member], layer)
        values.append(np.dot(values[-1], weight))
        add_bias(values[-1], bias, layer + 1 < layers)
    return values


@compiled
def descend(networks: Networks, adams: Adams, member: int, values: list[Singles], slope: Singles) -> None:
    """One step of Adam on a loss with this `slope` in the outputs, which `forward` gave among its `values`."""
    sizes, parameters = networks.sizes, networks.parameters[member]
    gradient = np.empty(len(parameters), np.float32)
    for layer in range(len(sizes) - 2, -1, -1):
        by_weight, by_bias = _layer(sizes, gradient, layer)
        np.dot(values[layer].T, slope, by_weight)
        sum_rows(slope, by_bias)
        if layer:
            slope = np.dot(slope, _layer(sizes, parameters, layer)[0].T)
            pass_relu(slope, values[layer])
    adams.steps[member] += 1
    adam_step(parameters, gradient, adams.mean[member], adams.square[member], adams.learning_rate, adams.steps[member])


@compiled
def input_slope(networks: Networks, member: int, values: list[Singles], slope: Singles) -> Singles:
    """A loss's slope in the inputs, given that in the outputs."""
    for layer in range(len(networks.sizes) - 2, -1, -1):
        slope = np.dot(slope, _layer(networks.sizes, networks.parameters[member], layer)[0].T)
        if layer:
            pass_relu(slope, values[layer])
    return slope


@compiled
def beside(left: Singles, right: Singles) -> Singles:
    """`np.hstack`, which is slow in compiled code."""
    both = np.empty((len(left), left.shape[1] + right.shape[1]), np.float32)
    for row in range(len(both)):
        start, rest = both[row], both[row, left.shape[1] :]
        for column in range(left.shape[1]):
            start[column] = left[row, column]
        for column in range(right.shape[1]):
            rest[column] = right[row, column]
    return both


@compiled
def best_actions(actors: Networks, member: Longs, states: Singles, allowed: Flags, noise: FloatGrid) -> Longs:
    """For each row, the allowed action whose logit under its `member`, plus its `noise`, is greatest."""
    best = np.zeros(len(states), np.int64)
    for row in range(len(states)):
        logits = forward(actors, member[row], states[row : row + 1])[-1][0]
        for action in range(len(logits)):
            if allowed[row, action] and logits[action] + noise[row, action] > logits[best[row]] + noise[row, best[row]]:
                best[row] = action
    return best
