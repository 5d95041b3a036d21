"""A small neural network's forward pass, for policies that decide inside compiled code."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from cosim_network.compiling import inner
from cosim_network.memory import Longs, Shared

Vector = Annotated[NDArray[np.float32], "f4", 1]
Matrix = Annotated[NDArray[np.float32], "f4", 2]


class Dense(Shared):
    """Layers with ReLUs between. Layer i is `weights[i, :widths[i], :widths[i + 1]]`, and its bias the last row."""

    weights: Annotated[NDArray[np.float32], "f4", 3]
    widths: Longs
    units: Matrix  # a row for the inputs, and one for each layer's outputs


def dense_of(layers: Sequence[tuple[NDArray[np.floating], NDArray[np.floating]]]) -> Dense:
    """From each layer's weights, which have a row per input, and its bias."""
    widths = [*(len(weight) for weight, _ in layers[:1]), *(len(bias) for _, bias in layers)]
    widest = max(widths, default=0)
    weights = np.zeros((len(layers), widest + 1, widest), np.float32)
    for packed, (weight, bias) in zip(weights, layers, strict=True):
        packed[: len(weight), : len(bias)], packed[-1, : len(bias)] = weight, bias
    return Dense(weights=weights, widths=np.array(widths, np.int64), units=np.zeros((len(widths), widest)))


@inner
def forward(network: Dense) -> None:
    """From the inputs in the first row of `units` to the outputs in the last."""
    weights, widths, units = network.weights, network.widths, network.units
    for layer in range(len(weights)):
        inputs, outputs, width = units[layer], units[layer + 1], widths[layer + 1]
        for unit in range(width):
            outputs[unit] = weights[layer, -1, unit]
        for index in range(widths[layer]):
            value = inputs[index]
            if value > 0 or (value < 0 and layer == 0):
                for unit in range(width):
                    outputs[unit] += value * weights[layer, index, unit]
