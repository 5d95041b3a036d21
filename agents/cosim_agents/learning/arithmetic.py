"""The learners' elementwise arithmetic, compiled: on small arrays, a NumPy call costs more than its work.

Those that return no array change an argument in place.
"""

import numpy as np
from numba import njit

from cosim_agents.learning.state import Singles
from cosim_network.memory import Flags, Floats

_compiled = njit(cache=True, error_model="numpy")
_ZERO = np.float32(0)
# The moments of idle units would decay into denormal numbers, on which many CPUs crawl.
_NEGLIGIBLE = np.float32(1e-25)


@_compiled
def add_bias(outputs: Singles, bias: Singles, rectify: bool) -> None:
    """Add the bias to each row, and with `rectify` apply the ReLU."""
    floor = _ZERO if rectify else np.float32(-np.inf)
    for row in range(outputs.shape[0]):
        for unit in range(outputs.shape[1]):
            value = outputs[row, unit] + bias[unit]
            outputs[row, unit] = floor if value < floor else value


@_compiled
def pass_relu(gradient: Singles, activations: Singles) -> None:
    """Turn a gradient with respect to a ReLU's outputs into that with respect to its inputs."""
    for row in range(gradient.shape[0]):
        for unit in range(gradient.shape[1]):
            gradient[row, unit] *= np.float32(activations[row, unit] > 0)


@_compiled
def sum_rows(rows: Singles, total: Singles) -> None:
    for unit in range(len(total)):
        total[unit] = 0
    for row in range(rows.shape[0]):
        for unit in range(rows.shape[1]):
            total[unit] += rows[row, unit]


@_compiled
def blend(follower: Singles, leader: Singles, fraction: float) -> None:
    """Move `follower` this fraction of the way to `leader`."""
    kept, taken = np.float32(1 - fraction), np.float32(fraction)
    for i in range(len(follower)):
        follower[i] = kept * follower[i] + taken * leader[i]


@_compiled
def adam_step(parameters: Singles, gradient: Singles, mean: Singles, square: Singles, rate: float, step: int) -> None:
    """Step number `step`, counted from 1, of Adam (Kingma and Ba 2015) with its usual constants."""
    size, unbias = np.float32(rate / (1 - 0.9**step)), np.float32(1 / (1 - 0.999**step))
    for i in range(len(parameters)):
        first = np.float32(0.9) * mean[i] + np.float32(0.1) * gradient[i]
        second = np.float32(0.999) * square[i] + np.float32(0.001) * gradient[i] * gradient[i]
        mean[i] = _ZERO if abs(first) < _NEGLIGIBLE else first
        square[i] = _ZERO if second < _NEGLIGIBLE else second
        parameters[i] -= size * first / (np.sqrt(second * unbias) + np.float32(1e-8))


@_compiled
def rescaled(rows: Singles, shift: Singles, scale: Singles, limit: float) -> Singles:
    """`clip((rows - shift) * scale, -limit, limit)`."""
    result, top = np.empty(rows.shape, np.float32), np.float32(limit)
    for row in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            value = (rows[row, i] - shift[i]) * scale[i]
            result[row, i] = top if value > top else -top if value < -top else value
    return result


@_compiled
def softmax(logits: Singles, mask: Flags) -> Singles:
    """Shares that sum to 1 over the entries that each row of `mask` allows."""
    shares = np.zeros(logits.shape, np.float32)
    for row in range(logits.shape[0]):
        top, total = np.float32(-np.inf), _ZERO
        for i in range(logits.shape[1]):
            if mask[row, i]:
                top = max(top, logits[row, i])
        for i in range(logits.shape[1]):
            if mask[row, i]:
                shares[row, i] = np.exp(logits[row, i] - top)
                total += shares[row, i]
        for i in range(logits.shape[1]):
            shares[row, i] /= total
    return shares


@_compiled
def widen(low: Floats, high: Floats, rows: Singles) -> bool:
    """Stretch each column's range to hold `rows`, and tell whether any grew."""
    grew = False
    for row in range(rows.shape[0]):
        for i in range(rows.shape[1]):
            if not low[i] <= rows[row, i] <= high[i]:
                low[i], high[i], grew = min(low[i], rows[row, i]), max(high[i], rows[row, i]), True
    return grew
