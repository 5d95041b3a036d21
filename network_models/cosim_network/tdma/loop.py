"""The slot loop: packets appear, one device sends, and packets that can no longer be in time expire.

A real choice exists when no burst is running, and a burst or several packets wait. A sensitive packet
that waits alone is sent at once.
"""

from cosim_network.compiling import entry, inner
from cosim_network.memory import Rows
from cosim_network.randomness import uniform
from cosim_network.tdma.features import FEATURES, FIRST_BURST, describe, due_slot, rank
from cosim_network.tdma.schedulers import at_random, by_network, earliest_deadline, quiet_gap
from cosim_network.tdma.state import (
    ASK,
    DELIVERED,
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
    Scheduler,
    SlotLog,
    Source,
    State,
)


@entry
def run_slots(state: State, scheduler: Scheduler, log: SlotLog, stop_slot: int) -> int:
    """Run each access point up to `stop_slot`, or until it must ask for a choice. Return how many ask."""
    asking = 0
    for index in range(len(state.access_points)):
        point = state.access_points[index]
        while point.slot < stop_slot:
            device = _next_sender(state, index, scheduler, log)
            if device == UNANSWERED:
                asking += 1
                break
            _use_slot(state, point, state.counts[index], device)
    return asking


@inner
def _next_sender(state: State, index: int, scheduler: Scheduler, log: SlotLog) -> int:
    buffers, point, rule = state.buffers, state.access_points[index], scheduler.rule
    waiting, latest = 0, IDLE
    for device in range(point.first, point.stop):
        if state.sources[device].next_slot == point.slot:
            _draw_packet(buffers[device], state.sources[device], point.slot)
        if buffers[device].slots_left:
            waiting, latest = waiting + 1, device

    forced, logging = point.sending != IDLE, len(log.action) > 0
    if forced and not logging:
        return point.sending
    if waiting == 0 or (waiting == 1 and not buffers[latest].media):
        return latest
    if point.answer != UNANSWERED:
        answer, point.answer = point.answer, UNANSWERED
        return answer
    if rule == RANDOM:
        return at_random(buffers, point, waiting)
    candidates, features = state.candidates[index], state.features[index]
    rank(buffers, point, candidates)
    if rule == EARLIEST_DEADLINE:
        return earliest_deadline(buffers, candidates)
    if rule == QUIET_GAP:
        return quiet_gap(buffers, point, candidates)
    describe(buffers, point, candidates, state.retries, features)
    if rule == ASK:
        return UNANSWERED
    action = FIRST_BURST if forced else by_network(scheduler, point, candidates, features)
    if logging:
        row = state.filled[1]
        state.filled[1] += 1
        log.access_point[row], log.action[row], log.forced[row] = index, action, forced
        log.counts[row] = state.counts[index]
        for feature in range(FEATURES):
            log.features[row, feature] = features[feature]
    return candidates[action]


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
    in_burst = False
    if sender != IDLE and state.buffers[sender].slots_left and state.buffers[sender].media:
        in_burst, point.sending = True, sender
    for device in range(point.first, point.stop):
        buffer = state.buffers[device]
        if buffer.slots_left == 0:
            continue
        if not buffer.media:
            counts.waited_periods += 1 / buffer.period_slots
        if device == sender:
            counts.slots_used += 1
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
        packet = state.packets[state.filled[0]]
        state.filled[0] += 1
        packet.device, packet.transmissions, packet.status = device, buffer.transmissions, status
        packet.arrived_slot, packet.ended_slot, packet.delay_slots = buffer.arrived_slot, point.slot, delay
