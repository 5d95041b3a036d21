"""An access point's state in a fixed size, whatever its number of devices.

The candidates are its three most urgent sensitive packets and its two most urgent bursts. An action
is one of these five, or a sixth that leaves the slot empty.
"""

from typing import Any

import numpy as np

from cosim_network.kernel.compiling import inner
from cosim_network.tdma.state import IDLE

FIRST_BURST, CANDIDATES = 3, 5
ACTIONS = CANDIDATES + 1
PER_CANDIDATE = 8
_HORIZONS = (0.25, 0.5, 1.0, 2.0)  # in lengths of the access point's longest burst
_SHARED = CANDIDATES * PER_CANDIDATE
_FORECASTS = _SHARED + 6
FEATURES = _FORECASTS + len(_HORIZONS)


def allowed(features: Any) -> Any:
    """The actions that are open in each row of features."""
    mask = np.ones((len(features), ACTIONS), bool)
    mask[:, :CANDIDATES] = features[:, :_SHARED:PER_CANDIDATE] > 0
    mask[features[:, _SHARED] > 0] = np.arange(ACTIONS) == FIRST_BURST
    return mask


@inner
def due_slot(buffer: Any) -> int:
    """The first slot that is too late for a device's packet."""
    return buffer.arrived_slot + buffer.deadline_slots


@inner
def rank(buffers: Any, point: Any, candidates: Any) -> None:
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
def describe(buffers: Any, point: Any, candidates: Any, retries: int, features: Any) -> None:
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
            features[_SHARED + 3] += expected_packets(buffer, slot, longest)
        else:
            features[_SHARED + 4] += buffer.slots_left / 2
            features[_SHARED + 5] += 4 * load
            for index, horizon in enumerate(_HORIZONS):
                features[_FORECASTS + index] += expected_packets(buffer, slot, int(horizon * longest + 0.5))
    for index in range(_SHARED + 1, FEATURES):
        features[index] = _squashed(features[index])
    features[_SHARED] = point.sending != IDLE


@inner
def _squashed(amount: float) -> float:
    return amount / (1 + amount)


@inner
def expected_packets(buffer: Any, slot: int, ahead: int) -> float:
    """How many packets a device should yield in the `ahead` slots after this one."""
    period, chance = buffer.period_slots, buffer.probability
    openings, phase = period - buffer.deadline_slots + 1, slot % period
    expected, end = 0.0, phase + 1 + ahead
    if buffer.arrived_slot < slot - phase and phase + 1 < openings:
        expected = chance * (min(end, openings) - phase - 1) / (openings - chance * (phase + 1))
    if end > period:
        expected += chance * (end // period - 1 + min(end % period, openings) / openings)
    return expected
