"""The ways to make a real choice inside the slot loop. Each returns a device, or a column of the candidates."""

from typing import Any

from cosim_network.compiling import inner
from cosim_network.randomness import uniform
from cosim_network.tdma.features import (
    ACTIONS,
    CANDIDATES,
    FEATURES,
    FIRST_BURST,
    due_slot,
    exposed_packets,
    spare_slots,
)
from cosim_network.tdma.state import IDLE, Scheduler


@inner
def earliest_deadline(buffers: Any, candidates: Any) -> int:
    """The device whose deadline is nearest. A sensitive packet wins a tie."""
    sensitive, burst = candidates[0], candidates[FIRST_BURST]
    if sensitive == IDLE or (burst != IDLE and due_slot(buffers[burst]) < due_slot(buffers[sensitive])):
        return burst
    return sensitive


@inner
def quiet_gap(buffers: Any, point: Any, candidates: Any) -> int:
    """Earliest deadline first, but a burst with time to spare waits until it can make no packet expire."""
    if candidates[0] != IDLE:
        return earliest_deadline(buffers, candidates)
    burst = candidates[FIRST_BURST]
    if spare_slots(buffers, point, candidates) > 1 and exposed_packets(buffers, point, buffers[burst].slots_left) > 0:
        return IDLE
    return burst


@inner
def at_random(buffers: Any, point: Any, waiting: int) -> int:
    """Any of the `waiting` devices that have a packet."""
    skip = int(uniform(point.key, point.slot) * waiting)
    for device in range(point.first, point.stop):
        if buffers[device].slots_left:
            if skip == 0:
                return device
            skip -= 1
    return IDLE


@inner
def by_network(scheduler: Scheduler, point: Any, candidates: Any, features: Any, units: Any) -> int:
    """The open column with the highest output or, with the chance epsilon, any. `units` is room for each layer."""
    weights, widths = scheduler.weights, scheduler.widths
    if uniform(point.key, point.slot * 8) < scheduler.epsilon:
        for column in range(ACTIONS):
            units[-1, column] = uniform(point.key, point.slot * 8 + 1 + column)
    else:
        for index in range(FEATURES):
            units[0, index] = features[index]
        for layer in range(len(weights)):
            inputs, outputs, width = units[layer], units[layer + 1], widths[layer + 1]
            for unit in range(width):
                outputs[unit] = weights[layer, -1, unit]
            for index in range(widths[layer]):
                value = inputs[index]
                if value > 0:  # the ReLU; no feature is negative
                    for unit in range(width):
                        outputs[unit] += value * weights[layer, index, unit]
    best = CANDIDATES
    for column in range(CANDIDATES):
        if candidates[column] != IDLE and units[-1, column] > units[-1, best]:
            best = column
    return best
