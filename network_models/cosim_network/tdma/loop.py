"""The slot loop: packets appear, one device sends, and packets that can no longer be in time expire.

A real choice exists when no burst is running, and a burst or several packets wait. A sensitive packet
that waits alone is sent at once, unless the scheduler decides `every_slot`.
"""

from cosim_network.compiling import entry, inner
from cosim_network.memory import NONE, Longs, Rows
from cosim_network.randomness import uniform
from cosim_network.tdma.device_state import describe_devices
from cosim_network.tdma.features import ACTIONS, FEATURES, FIRST_BURST, describe, due_slot, rank
from cosim_network.tdma.schedulers import (
    any_device,
    at_random,
    best_candidate,
    best_device,
    earliest_deadline,
    quiet_gap,
)
from cosim_network.tdma.state import (
    ANY_DEVICE,
    ASK,
    DELIVERED,
    DEVICE_NETWORK,
    EARLIEST_DEADLINE,
    EXPIRED,
    IDLE,
    OUT_OF_RETRIES,
    QUIET_GAP,
    RANDOM,
    UNANSWERED,
    Buffer,
    Counts,
    Point,
    Source,
    State,
)


@entry
def run_slots(state: State) -> int:
    """Run each access point up to `stop_slot`, or until it must ask for a choice. Return how many ask."""
    asking = 0
    for index in range(len(state.access_points)):
        point = state.access_points[index]
        while point.slot < state.stop_slot:
            device = _next_sender(state, index)
            if device == UNANSWERED:
                break
            _use_slot(state, point, state.counts[index], device)
        state.asking[index] = point.slot < state.stop_slot
        if state.asking[index]:
            asking += 1
        else:
            for column in range(ACTIONS):
                state.candidates[index, column] = IDLE
            for column in range(FEATURES):
                state.features[index, column] = 0
    return asking


@entry
def take_answers(state: State, devices: Longs) -> int:
    """Note each asking access point's sender. Return the first that was given another's device, or else `NONE`."""
    for index in range(len(devices)):
        point, device = state.access_points[index], devices[index]
        if state.asking[index] and device != IDLE and not point.first <= device < point.stop:
            return index
    for index in range(len(devices)):
        if state.asking[index]:
            state.access_points[index].answer = devices[index]
    return NONE


@inner
def _next_sender(state: State, index: int) -> int:
    buffers, point, rule = state.buffers, state.access_points[index], state.rule
    waiting, latest = 0, IDLE
    for device in range(point.first, point.stop):
        if state.sources[device].next_slot == point.slot:
            _draw_packet(buffers[device], state.sources[device], point.slot)
        if buffers[device].slots_left:
            waiting, latest = waiting + 1, device

    forced, logging = point.sending != IDLE, len(state.log_action) > 0
    if forced and not logging:
        return point.sending
    if not state.every_slot and (waiting == 0 or (waiting == 1 and not buffers[latest].media)):
        return latest
    if point.answer != UNANSWERED:
        answer, point.answer = point.answer, UNANSWERED
        return answer
    if waiting == 0 and rule != ASK and not logging:
        return IDLE
    if rule == RANDOM:
        return at_random(buffers, point, waiting)
    if rule == ANY_DEVICE:
        return any_device(point)
    if rule == DEVICE_NETWORK:
        inputs = state.network.units[0, : state.network.widths[0]]
        describe_devices(buffers, point, inputs)
        action = point.sending - point.first if forced else best_device(state, point)
        device = point.first + action
    else:
        candidates, inputs = state.candidates[index], state.features[index]
        rank(buffers, point, candidates)
        if rule == EARLIEST_DEADLINE:
            return earliest_deadline(buffers, candidates)
        if rule == QUIET_GAP:
            return quiet_gap(buffers, point, candidates)
        describe(buffers, point, candidates, state.retries, inputs)
        if rule == ASK:
            return UNANSWERED
        action = FIRST_BURST if forced else best_candidate(state, point, candidates, inputs)
        device = candidates[action]
    if logging:
        row = state.logged
        state.logged += 1
        state.log_access_point[row], state.log_action[row], state.log_forced[row] = index, action, forced
        state.log_counts[row] = state.counts[index]
        for column in range(len(inputs)):
            state.log_features[row, column] = inputs[column]
    return device if device < point.stop else IDLE


@inner
def _draw_packet(buffer: Buffer, source: Source, slot: int) -> None:
    """See whether this period has a packet, and draw the slot at which the next one may."""
    period = slot // buffer.period_slots
    if uniform(source.arrival_key, 2 * period + 1) < buffer.probability:
        buffer.arrived_slot, buffer.slots_left = slot, buffer.burst_slots
        buffer.failures = buffer.transmissions = 0
    _draw_opening(buffer, source, period + 1)


@inner
def _draw_opening(buffer: Buffer, source: Source, period: int) -> None:
    openings = buffer.period_slots - buffer.deadline_slots + 1
    source.next_slot = period * buffer.period_slots + int(uniform(source.arrival_key, 2 * period) * openings)


@entry
def draw_first_openings(buffers: Rows[Buffer], sources: Rows[Source]) -> None:
    """Draw the slot at which each device's first packet may appear."""
    for device in range(len(buffers)):
        _draw_opening(buffers[device], sources[device], 0)


@inner
def _use_slot(state: State, point: Point, counts: Counts, sender: int) -> None:
    in_burst, waited, used = False, False, sender != IDLE and state.buffers[sender].slots_left > 0
    if used and state.buffers[sender].media:
        in_burst, point.sending = True, sender
    for device in range(point.first, point.stop):
        buffer = state.buffers[device]
        if buffer.slots_left == 0:
            continue
        waited = True
        if not buffer.media:
            counts.waited_periods += 1 / buffer.period_slots
        if device == sender:
            buffer.transmissions += 1
            if uniform(state.sources[device].loss_key, point.slot) < buffer.loss:
                buffer.failures += 1
            else:
                buffer.slots_left, buffer.failures = buffer.slots_left - 1, 0
        if buffer.slots_left == 0:
            status = DELIVERED
        elif buffer.failures > state.retries:
            status = OUT_OF_RETRIES
        elif point.slot + 1 + buffer.slots_left > due_slot(buffer):
            status = EXPIRED
            counts.expired_in_burst += in_burst and not buffer.media
        else:
            continue
        _end_packet(state, point, counts, device, status)
    counts.slots += 1
    counts.slots_used += used
    counts.slots_wasted += waited and not used
    point.slot += 1


@inner
def _end_packet(state: State, point: Point, counts: Counts, device: int, status: int) -> None:
    buffer, delivered = state.buffers[device], status == DELIVERED
    period, age = buffer.period_slots, point.slot + 1 - buffer.arrived_slot
    delay = age if delivered else period
    if buffer.media:
        counts.bursts += 1
        counts.bursts_delivered += delivered
    else:
        counts.sensitive_packets += 1
        counts.sensitive_delivered += delivered
        counts.delay_slots += delay
        counts.delay_periods += delay / period
        counts.waited_periods += (delay - age) / period
        if buffer.last_delay_slots:
            counts.jitter_pairs += 1
            counts.jitter_slots += abs(delay - buffer.last_delay_slots)
            counts.jitter_periods += abs(delay - buffer.last_delay_slots) / period
    counts.offered_slots += buffer.burst_slots
    counts.delivered_slots += delivered * buffer.burst_slots
    buffer.delivered_slots += delivered * buffer.burst_slots
    buffer.slots_left, buffer.last_delay_slots = 0, delay
    if point.sending == device:
        point.sending = IDLE
    if len(state.packets):
        packet = state.packets[state.ended]
        state.ended += 1
        packet.device, packet.transmissions, packet.status = device, buffer.transmissions, status
        packet.arrived_slot, packet.ended_slot, packet.delay_slots = buffer.arrived_slot, point.slot, delay
