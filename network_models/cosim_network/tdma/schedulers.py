"""The ways to make a choice inside the slot loop. A rule returns a device, and a network one of its outputs."""

from cosim_network.compiling import inner
from cosim_network.dense import Vector, forward
from cosim_network.memory import Longs, Rows
from cosim_network.randomness import uniform
from cosim_network.tdma.device_state import PER_DEVICE
from cosim_network.tdma.features import (
    ACTIONS,
    CANDIDATES,
    FEATURES,
    FIRST_BURST,
    due_slot,
    exposed_packets,
    spare_slots,
)
from cosim_network.tdma.state import IDLE, Buffer, Point, State


@inner
def earliest_deadline(buffers: Rows[Buffer], candidates: Longs) -> int:
    """The device whose deadline is nearest. A sensitive packet wins a tie."""
    sensitive, burst = candidates[0], candidates[FIRST_BURST]
    if sensitive == IDLE or (burst != IDLE and due_slot(buffers[burst]) < due_slot(buffers[sensitive])):
        return burst
    return sensitive


@inner
def quiet_gap(buffers: Rows[Buffer], point: Point, candidates: Longs) -> int:
    """Earliest deadline first, but a burst with time to spare waits until it can make no packet expire."""
    if candidates[0] != IDLE:
        return earliest_deadline(buffers, candidates)
    burst = candidates[FIRST_BURST]
    if spare_slots(buffers, point, candidates) > 1 and exposed_packets(buffers, point, buffers[burst].slots_left) > 0:
        return IDLE
    return burst


@inner
def at_random(buffers: Rows[Buffer], point: Point, waiting: int) -> int:
    """Any of the `waiting` devices that have a packet."""
    skip = int(uniform(point.key, point.slot) * waiting)
    for device in range(point.first, point.stop):
        if buffers[device].slots_left:
            if skip == 0:
                return device
            skip -= 1
    return IDLE


@inner
def any_device(point: Point) -> int:
    """Any of the devices, whether or not it has a packet."""
    return point.first + int(uniform(point.key, point.slot) * (point.stop - point.first))


@inner
def best_device(state: State, point: Point) -> int:
    """The place of the device with the highest output or, with the chance epsilon, of any. The inputs are set."""
    units, devices = state.network.units, state.network.widths[0] // PER_DEVICE
    if uniform(point.key, point.slot * 2) < state.epsilon:
        return int(uniform(point.key, point.slot * 2 + 1) * devices)
    forward(state.network)
    best = 0
    for place in range(1, devices):
        if units[-1, place] > units[-1, best]:
            best = place
    return best


@inner
def best_candidate(state: State, point: Point, candidates: Longs, features: Vector) -> int:
    """The open column with the highest output or, with the chance epsilon, any."""
    units = state.network.units
    if uniform(point.key, point.slot * 8) < state.epsilon:
        for column in range(ACTIONS):
            units[-1, column] = uniform(point.key, point.slot * 8 + 1 + column)
    else:
        for index in range(FEATURES):
            units[0, index] = features[index]
        forward(state.network)
    best = CANDIDATES
    for column in range(CANDIDATES):
        if candidates[column] != IDLE and units[-1, column] > units[-1, best]:
            best = column
    return best
