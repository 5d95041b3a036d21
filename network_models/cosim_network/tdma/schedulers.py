"""The ways to make a real choice inside the slot loop. Each returns a device, or a column of the candidates."""

from cosim_network.compiling import inner
from cosim_network.dense import Vector, forward
from cosim_network.memory import Ints, Rows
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
from cosim_network.tdma.state import IDLE, Buffer, Point, Scheduler


@inner
def earliest_deadline(buffers: Rows[Buffer], candidates: Ints) -> int:
    """The device whose deadline is nearest. A sensitive packet wins a tie."""
    sensitive, burst = candidates[0], candidates[FIRST_BURST]
    if sensitive == IDLE or (burst != IDLE and due_slot(buffers[burst]) < due_slot(buffers[sensitive])):
        return burst
    return sensitive


@inner
def quiet_gap(buffers: Rows[Buffer], point: Point, candidates: Ints) -> int:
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
def by_network(scheduler: Scheduler, point: Point, candidates: Ints, features: Vector) -> int:
    """The open column with the highest output or, with the chance epsilon, any."""
    units = scheduler.network.units
    if uniform(point.key, point.slot * 8) < scheduler.epsilon:
        for column in range(ACTIONS):
            units[-1, column] = uniform(point.key, point.slot * 8 + 1 + column)
    else:
        for index in range(FEATURES):
            units[0, index] = features[index]
        forward(scheduler.network)
    best = CANDIDATES
    for column in range(CANDIDATES):
        if candidates[column] != IDLE and units[-1, column] > units[-1, best]:
            best = column
    return best
