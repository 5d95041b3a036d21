"""An access point's state in a fixed size, whatever its number of devices.

The candidates are its three most urgent sensitive packets and its two most urgent bursts. An action
is one of these five, or a sixth that leaves the slot empty.
"""

import numpy as np

from cosim_network.compiling import inner
from cosim_network.dense import Matrix, Vector
from cosim_network.memory import Flags, Longs, Rows
from cosim_network.tdma.state import IDLE, Buffer, Point

FIRST_BURST, CANDIDATES = 3, 5
ACTIONS = CANDIDATES + 1
PER_CANDIDATE = 8
_HORIZONS = (1, 2, 3, 4, 6, 8, 10, 12)  # in sixths of the access point's longest burst
_SHARED = CANDIDATES * PER_CANDIDATE
_FORECASTS = _SHARED + 8
FEATURES = _FORECASTS + len(_HORIZONS)


def allowed(features: Matrix) -> Flags:
    """The actions that are open in each row of features."""
    mask = np.ones((len(features), ACTIONS), bool)
    mask[:, :CANDIDATES] = features[:, :_SHARED:PER_CANDIDATE] > 0
    mask[features[:, _SHARED] > 0] = np.arange(ACTIONS) == FIRST_BURST
    return mask


@inner
def due_slot(buffer: Buffer) -> int:
    """The first slot that is too late for a device's packet."""
    return buffer.arrived_slot + buffer.deadline_slots


@inner
def rank(buffers: Rows[Buffer], point: Point, candidates: Longs) -> None:
    """Fill in the candidates of each kind by deadline. A running burst comes first."""
    for column in range(ACTIONS):
        candidates[column] = IDLE
    for device in range(point.first, point.stop):
        if buffers[device].slots_left:
            first, stop = (FIRST_BURST, CANDIDATES) if buffers[device].media else (0, FIRST_BURST)
            moving, shifting = device, device == point.sending
            for column in range(first, stop):
                other = candidates[column]
                if other == IDLE:
                    candidates[column] = moving
                    break
                if shifting or (other != point.sending and due_slot(buffers[moving]) < due_slot(buffers[other])):
                    candidates[column], moving, shifting = moving, other, True


@inner
def describe(buffers: Rows[Buffer], point: Point, candidates: Longs, retries: int, features: Vector) -> None:
    """Fill in the features, each between 0 and 1, from the past and the devices' known periods alone."""
    slot = point.slot
    for index in range(FEATURES):
        features[index] = 0
    for column in range(CANDIDATES):
        if candidates[column] != IDLE:
            buffer, at = buffers[candidates[column]], column * PER_CANDIDATE
            features[at] = 1
            features[at + 1] = 1 - _squashed((due_slot(buffer) - slot - buffer.slots_left) / 4)
            features[at + 2] = _squashed(buffer.slots_left / 4)
            features[at + 3] = (slot - buffer.arrived_slot) / buffer.deadline_slots
            features[at + 4] = slot - buffer.arrived_slot + 1 < buffer.last_delay_slots and not buffer.media
            features[at + 5] = buffer.failures / (retries + 1)
            features[at + 6] = buffer.loss
            features[at + 7] = _squashed(16 / buffer.period_slots)

    longest = 1
    for device in range(point.first, point.stop):
        longest = max(longest, buffers[device].burst_slots)
    for device in range(point.first, point.stop):
        buffer = buffers[device]
        load = buffer.probability * buffer.burst_slots / buffer.period_slots
        if buffer.media:
            features[_SHARED + 1] += buffer.slots_left / longest
            features[_SHARED + 2] += 2 * load
            features[_SHARED + 3] += _expected_packets(buffer, slot, longest)
        else:
            features[_SHARED + 4] += buffer.slots_left / 2
            features[_SHARED + 5] += 4 * load
            sooner = 0.0
            for index, horizon in enumerate(_HORIZONS):
                expected = _expected_packets(buffer, slot, (horizon * longest + 3) // 6)
                features[_FORECASTS + index] += 5 * (expected - sooner)
                sooner = expected
    if candidates[FIRST_BURST] != IDLE:
        features[_SHARED + 6] = 10 * exposed_packets(buffers, point, buffers[candidates[FIRST_BURST]].slots_left)
        features[_SHARED + 7] = 2 / max(spare_slots(buffers, point, candidates) + 0.5, 0.1)
    for index in range(_SHARED + 1, FEATURES):
        features[index] = _squashed(max(features[index], 0))
    features[_SHARED] = point.sending != IDLE


@inner
def spare_slots(buffers: Rows[Buffer], point: Point, candidates: Longs) -> float:
    """How long the candidate bursts can wait and then, one after the other, still be in time."""
    end, spare = point.slot, np.inf
    for column in range(FIRST_BURST, CANDIDATES):
        if candidates[column] != IDLE:
            end += buffers[candidates[column]].slots_left
            spare = min(spare, due_slot(buffers[candidates[column]]) - end)
    return spare


@inner
def exposed_packets(buffers: Rows[Buffer], point: Point, burst_slots: int) -> float:
    """How many sensitive packets should both appear and expire during a burst that starts now."""
    expected = 0.0
    for device in range(point.first, point.stop):
        buffer = buffers[device]
        if not buffer.media and burst_slots > buffer.deadline_slots:
            expected += _expected_packets(buffer, point.slot, burst_slots - buffer.deadline_slots)
    return expected


@inner
def _squashed(amount: float) -> float:
    return amount / (1 + amount)


@inner
def _expected_packets(buffer: Buffer, slot: int, ahead: int) -> float:
    """How many packets a device should yield in the `ahead` slots after this one."""
    period, chance = buffer.period_slots, buffer.probability
    openings, phase = period - buffer.deadline_slots + 1, slot % period
    expected, end = 0.0, phase + 1 + ahead
    if buffer.arrived_slot < slot - phase and phase + 1 < openings:
        expected = chance * (min(end, openings) - phase - 1) / (openings - chance * (phase + 1))
    if end > period:
        expected += chance * (end // period - 1 + min(end % period, openings) / openings)
    return expected
