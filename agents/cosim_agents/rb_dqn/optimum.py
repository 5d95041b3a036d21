"""The schedule with the lowest long-run LTT, by dynamic programming over a few devices.

Given who sends, devices change independently. So the value of a slot is an array with an axis for each
device, and a slot's expectation is one matrix product per axis. Slots repeat with the devices' periods.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim_agents.agent import Agent
from cosim_network.memory import Flags
from cosim_network.observations import Observation
from cosim_network.tdma.interface import IDLE

Values = NDArray[np.float32]
Senders = NDArray[np.int8]

MAX_CYCLE_SLOTS, MAX_DEVICE_STATES, MAX_STATES = 1000, 1000, 50_000_000
_TOO_LARGE = "an access point has too many states for the optimum; it suits about three devices with short periods"
_CHANGING = "the optimum needs chances of packets and of loss that stay the same from step to step"


class Device(NamedTuple):
    """What stays the same about a device, by the names of its `Buffer` record."""

    media: bool
    period_slots: int
    deadline_slots: int
    burst_slots: int
    probability: float
    loss: float


class Situation(NamedTuple):
    """A device at the moment of a choice. Whatever cannot matter any more is 0."""

    arrived: bool = False
    """Whether this period's packet has appeared."""
    age: int = 0
    slots_left: int = 0
    failures: int = 0
    last_delay: int = 0


class Phase(NamedTuple):
    """One slot of a device's period. `moves` and `costs` are for staying silent, and for being given the slot."""

    numbers: dict[Situation, int]
    moves: Values
    costs: Values
    waiting: Flags
    sending: Flags


class Solution(NamedTuple):
    """`choices[slot % len(choices)]` maps the devices' situations to the sender, or to `IDLE`."""

    ltt: float
    choices: list[Senders]
    phases: list[list[Phase]]


class OptimalSlots(Agent):
    """Our bound: the lowest expected LTT, by dynamic programming; for about three devices with fixed chances."""

    points = ("slots",)

    def reset(self) -> None:
        settings = self.system.slots
        assert settings is not None
        if settings.radio_loss or any(each.busy_probability is not None for each in settings.streams.values()):
            raise ValueError(f"{_CHANGING}, so slots.radio_loss: false and no busy_probability")
        self._chances: list[list[float]] = []

    def act(self, observation: Observation) -> list[int]:
        choice, settings = observation.slots, self.system.slots
        assert choice is not None and settings is not None
        buffers = choice.buffers
        chances = [buffers["probability"].tolist(), buffers["loss"].tolist()]
        if not self._chances:
            devices = [Device(*fields) for fields in buffers[list(Device._fields)].tolist()]
            self._members = [np.flatnonzero(buffers["access_point"] == row).tolist() for row in range(len(choice.slot))]
            prices = _prices(devices, settings.delay_weight, len(self._members))
            self._solutions = [solve(tuple(devices[i] for i in own), settings.retries, prices) for own in self._members]
            self._chances = chances
        if chances != self._chances:
            raise ValueError(_CHANGING)
        rows, senders = buffers[_SEEN].tolist(), [IDLE] * len(choice.slot)
        for point in np.flatnonzero(choice.asking).tolist():
            slot, members, solution = int(choice.slot[point]), self._members[point], self._solutions[point]
            place = tuple(
                phases[slot % len(phases)].numbers[_situation(slot, *rows[device])]
                for device, phases in zip(members, solution.phases, strict=True)
            )
            best = solution.choices[slot % len(solution.choices)][place]
            senders[point] = IDLE if best == IDLE else members[best]
        return senders


_SEEN = ["media", "period_slots", "arrived_slot", "slots_left", "failures", "last_delay_slots"]


def _situation(slot: int, media: bool, period: int, arrived: int, left: int, failures: int, last: int) -> Situation:
    packet = (slot - arrived, left, failures) if left else (0, 0, 0)
    return Situation(arrived >= slot - slot % period, *packet, 0 if media else last)


def _prices(devices: list[Device], delay_weight: float, access_points: int) -> tuple[float, float]:
    """What a period of delay or jitter, and a lost burst, must cost for the mean cost of a slot to be LTT."""
    sensitive, bursts = (
        sum(each.probability / each.period_slots for each in devices if each.media == media) / access_points
        for media in (False, True)
    )
    return delay_weight / (sensitive or 1), (1 - delay_weight) / (bursts or 1)


@lru_cache(maxsize=8)
def solve(devices: tuple[Device, ...], retries: int, prices: tuple[float, float]) -> Solution:
    """Relative value iteration over whole cycles of the periods, until the mean cost is known to within 1e-4."""
    cycle = math.lcm(*(device.period_slots for device in devices))
    if cycle > MAX_CYCLE_SLOTS or len(devices) > 16:
        raise ValueError(_TOO_LARGE)
    phases = [_phases(device, retries, prices[device.media]) for device in devices]
    slots = [[own[slot % len(own)] for own in phases] for slot in range(cycle)]
    if sum(math.prod(len(phase.numbers) for phase in slot) for slot in slots) > MAX_STATES:
        raise ValueError(_TOO_LARGE)
    value = np.zeros([len(phase.numbers) for phase in slots[0]], np.float32)
    for _ in range(100):
        before, choices = value, []
        for slot in reversed(slots):
            value, choice = _best(slot, [device.media for device in devices], value)
            choices.append(choice)
        gain = (value - before) / cycle
        if np.ptp(gain) < 1e-4:
            return Solution(float(gain.mean()), choices[::-1], phases)
    raise ValueError("the optimum's value iteration did not settle")


def _best(slot: list[Phase], media: list[bool], following: Values) -> tuple[Values, Senders]:
    """Each joint situation's least expected cost from this slot on, and the sender that attains it."""
    expected = {IDLE: following}
    for device, phase in enumerate(slot):  # each product takes the first axis, and puts this slot's last
        expected[device] = expected[IDLE]
        for sender, value in expected.items():
            sends = int(sender == device)
            expected[sender] = np.tensordot(value, phase.moves[sends], (0, 1)) + phase.costs[sends]
    waiting = np.meshgrid(*(phase.waiting for phase in slot), indexing="ij", sparse=True)
    sending = np.meshgrid(*(phase.sending for phase in slot), indexing="ij", sparse=True)
    busy = sum(sending) > 0
    lone_packet = sum(waits * (1 + burst) for waits, burst in zip(waiting, media, strict=True)) == 1
    best = np.where(busy | lone_packet, np.inf, expected[IDLE])
    choice = np.full(best.shape, IDLE, np.int8)
    for device in range(len(slot)):
        better = (sending[device] | (waiting[device] & ~busy)) & (expected[device] < best)
        best, choice = np.where(better, expected[device], best), np.where(better, np.int8(device), choice)
    return best, choice


def _phases(device: Device, retries: int, price: float) -> list[Phase]:
    """Every situation that a device can reach in each slot of its period, and how each leads to the next."""
    period = device.period_slots
    reached: list[dict[Situation, int]] = [{} for _ in range(period)]
    entries: list[list[tuple[int, int, int, float, float]]] = [[] for _ in range(period)]
    unexplored: list[tuple[int, Situation]] = []

    def number(phase: int, situation: Situation) -> int:
        if situation not in reached[phase]:
            if len(reached[phase]) == MAX_DEVICE_STATES or len(reached[phase]) ** 2 * period > MAX_STATES:
                raise ValueError(_TOO_LARGE)
            reached[phase][situation] = len(reached[phase])
            unexplored.append((phase, situation))
        return reached[phase][situation]

    for _, first in _arrivals(device, 0, Situation()):
        number(0, first)
    while unexplored:
        phase, now = unexplored.pop()
        for sends in (0, 1):
            for chance, cost, after in _slot(device, retries, now, bool(sends)):
                for further, then in _arrivals(device, (phase + 1) % period, after):
                    column = number((phase + 1) % period, then)
                    entries[phase].append((sends, reached[phase][now], column, chance * further, price * cost))

    phases = []
    for phase, index in enumerate(reached):
        moves = np.zeros((2, len(index), len(reached[(phase + 1) % period])), np.float32)
        costs = np.zeros((2, len(index)), np.float32)
        for sends, row, column, chance, cost in entries[phase]:
            moves[sends, row, column] += chance
            costs[sends, row] += chance * cost
        begun = [device.media and 0 < each.slots_left < device.burst_slots + each.failures for each in index]
        phases.append(Phase(index, moves, costs, np.array([each.slots_left > 0 for each in index]), np.array(begun)))
    return phases


def _slot(device: Device, retries: int, now: Situation, sends: bool) -> Iterator[tuple[float, float, Situation]]:
    """The chance, cost and result of each way that a slot can go."""
    if not now.slots_left:
        yield 1, 0, now
        return
    tries = [(1 - device.loss, now.slots_left - 1, 0), (device.loss, now.slots_left, now.failures + 1)]
    age = now.age + 1
    for chance, left, failures in tries if sends else [(1, now.slots_left, now.failures)]:
        if left and failures <= retries and age + left <= device.deadline_slots:
            yield chance, 0, Situation(True, age, left, failures, now.last_delay)
        elif device.media:
            yield chance, left > 0, Situation(True)
        else:
            delay = device.period_slots if left else age
            jitter = abs(delay - now.last_delay) if now.last_delay else 0
            yield chance, (delay + jitter) / device.period_slots, Situation(True, last_delay=delay)


def _arrivals(device: Device, phase: int, before: Situation) -> Iterator[tuple[float, Situation]]:
    """The chance of each situation once this slot's packet has had its turn to appear."""
    before = before if phase else before._replace(arrived=False)
    openings = device.period_slots - device.deadline_slots + 1
    chance = (
        0.0 if before.arrived or phase >= openings else device.probability / (openings - device.probability * phase)
    )
    if chance > 0:
        yield chance, Situation(True, 0, device.burst_slots, 0, before.last_delay)
    if chance < 1:
        yield 1 - chance, before
