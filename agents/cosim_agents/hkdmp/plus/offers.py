"""What a device knows at our lower level: the servers on offer, and the crowd to expect on each."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from cosim_agents.hkdmp.prices import FIRST_CANDIDATE, Prices, greedy_columns, prices_of
from cosim_network.estimating import estimate
from cosim_network.memory import Flags, FloatGrid, Floats, IntGrid, Ints, Longs
from cosim_network.observations import Observation, System
from cosim_network.siting import Rivalry, rivalry

CHOICES = 3
"""The servers offered to a task: those of its candidates that would serve it most cheaply if it were alone."""
ACTIONS = 1 + CHOICES
INPUTS = 3 + 5 * CHOICES
RECENT_S = 1.0
"""In continuous time, the pace at which tasks come to a server is a mean with this time constant."""
_RATIO_LIMIT = math.exp(2.5)
_CONTRAST = 4  # choices a tenth apart in cost must look different after scaling


class Offer(NamedTuple):
    """A row per task, with its `CHOICES` servers as columns."""

    prices: Prices
    server: IntGrid
    """-1 stands for none."""
    mask: Flags
    """The allowed actions: first the device, then the servers."""
    later_harm: FloatGrid
    """What it would cost the tasks that arrive while it is there."""
    inputs: FloatGrid

    def cheapest(self) -> Longs:
        """The action for which each task would be charged least, as its inputs tell."""
        return self.inputs[:, [2, *range(3 + CHOICES, 3 + 2 * CHOICES)]].argmax(1)


class Offers:
    """Makes the offers of one run. Without `crowding`, they say nothing of other devices."""

    def __init__(self, system: System, crowding: bool, externality: bool) -> None:
        self._slotted, self._switches = system.slotted, (crowding, externality)
        self._candidates = range(FIRST_CANDIDATE, FIRST_CANDIDATE + system.candidates)
        self._pace = np.zeros((2, system.servers))  # tasks a second, and the sum of their `per_sharer`
        self._time_s = -math.inf
        self._rivals: Rivalry | None = None

    def make(self, observation: Observation) -> Offer:
        """The offer for an observation's tasks."""
        tasks, estimated = observation.tasks, estimate(observation)
        self._rivals = self._rivals or rivalry(observation.moment)
        self._pace *= math.exp((self._time_s - observation.time_s) / RECENT_S)
        self._time_s = observation.time_s
        prices = prices_of(estimated, tasks, self._candidates, self._rivals)
        times_s = tasks.deadline_s - observation.time_s, estimated.delay_s, estimated.airtime_s, estimated.run_s
        local, alone, per_sharer, server, mask, later_harm, inputs = _offer(
            *prices, estimated.target, *times_s, tasks.device_row, self._pace, *self._switches
        )
        return Offer(Prices(local, alone, per_sharer), server, mask, later_harm, inputs)

    def take(self, offer: Offer, choice: Longs) -> Longs:
        """Note each task's action, and return its target."""
        return _take(offer.server, offer.prices.per_sharer, choice, self._pace, 0.0 if self._slotted else 1 / RECENT_S)


@njit(cache=True)
def _take(server: IntGrid, per_sharer: FloatGrid, choice: Longs, pace: FloatGrid, weight_hz: float) -> Longs:
    target = np.full(len(choice), -1)
    for row, action in enumerate(choice):
        if action:
            target[row] = server[row, action - 1]
            pace[0, target[row]] += weight_hz
            pace[1, target[row]] += weight_hz * per_sharer[row, action - 1]
    return target


@njit(cache=True)
def _offer(
    local: Floats, every_alone: FloatGrid, every_per_sharer: FloatGrid, target: Longs, slack_s: Floats,
    delay_s: FloatGrid, airtime_s: FloatGrid, run_s: FloatGrid, device_row: Ints, pace: FloatGrid,
    crowding: bool, externality: bool,
) -> tuple[Floats, FloatGrid, FloatGrid, IntGrid, Flags, FloatGrid, FloatGrid]:  # fmt: skip
    rows, shape, local = len(local), (len(local), CHOICES), np.maximum(local, 1e-9)
    alone, per_sharer, later, later_harm = np.full(shape, np.inf), np.zeros(shape), np.zeros(shape), np.zeros(shape)
    server, mask = np.full(shape, -1, np.int32), np.zeros((rows, ACTIONS), np.bool_)
    for row in range(rows):
        mask[row, 0] = True
        for place in range(every_alone.shape[1]):  # the paper's limit on delay: no server that is late, and slower
            if delay_s[row, FIRST_CANDIDATE + place] > max(slack_s[row], delay_s[row, 0]):
                every_alone[row, place] = np.inf
        for rank in range(CHOICES):
            column = every_alone[row].argmin()
            if every_alone[row, column] < np.inf:
                at, mask[row, 1 + rank] = (row, FIRST_CANDIDATE + column), True
                alone[row, rank], every_alone[row, column] = every_alone[row, column], np.inf
                server[row, rank], per_sharer[row, rank] = target[at], every_per_sharer[row, column]
                later[row, rank] = pace[0, target[at]] * (airtime_s[at] + run_s[at])
                later_harm[row, rank] = pace[1, target[at]] * (airtime_s[at] + run_s[at])

    # Devices that choose in one instant each expect the others to settle where they are charged least.
    crowd, harm = np.zeros(shape), np.zeros(shape)
    if crowding:
        columns, _ = greedy_columns(Prices(local, alone, per_sharer), server, pace.shape[1], not externality)
        expected, amount = np.full(rows, -1, np.int32), np.zeros(rows)
        for row, column in enumerate(columns):
            if column >= 0:
                expected[row], amount[row] = server[row, column], per_sharer[row, column]
        crowd, harm = others(expected, server, np.ones(rows)), others(expected, server, amount)

    # Costs are ratios to the task's local cost, or to that of its cheapest choice.
    inputs, charged, own_s = np.zeros((rows, INPUTS)), np.empty(ACTIONS), np.bincount(device_row, run_s[:, 0])
    for row in range(rows):
        charged[0] = local[row]
        for rank in range(CHOICES):
            met, harmed = (
                crowd[row, rank] + crowding * later[row, rank],
                harm[row, rank] + crowding * later_harm[row, rank],
            )
            crowded = alone[row, rank] + met * per_sharer[row, rank]
            charged[1 + rank] = max(crowded + externality * harmed, 1e-9)
            if mask[row, 1 + rank]:
                inputs[row, 3 + rank] = 1
                inputs[row, 3 + 2 * CHOICES + rank] = math.log(
                    min(max(crowded / local[row], 1 / _RATIO_LIMIT), _RATIO_LIMIT)
                )
                inputs[row, 3 + 3 * CHOICES + rank] = math.log1p(min(harmed / local[row], _RATIO_LIMIT))
                inputs[row, 3 + 4 * CHOICES + rank] = math.log1p(met)
        for action in range(ACTIONS):
            inputs[row, 2 + CHOICES + action if action else 2] = (charged.min() / charged[action]) ** _CONTRAST
        task_s = max(run_s[row, 0], 1e-9)
        inputs[row, 0] = math.log1p((delay_s[row, 0] - run_s[row, 0]) / task_s)  # its device's backlog
        inputs[row, 1] = math.log1p((own_s[device_row[row]] - run_s[row, 0]) / task_s)  # its siblings
    return local, alone, per_sharer, server, mask, later_harm, inputs


@njit(cache=True)
def others(chosen: Ints, server: IntGrid, amount: Floats) -> FloatGrid:
    """For each entry of `server`, the total amount of the other tasks that chose it; 0 for -1, which is none."""
    totals, found = np.bincount(chosen + 1, amount), np.zeros(server.shape)
    for row, column in np.ndindex(server.shape):
        if 0 <= server[row, column] < len(totals) - 1:
            found[row, column] = max(
                totals[server[row, column] + 1] - (server[row, column] == chosen[row]) * amount[row], 0
            )
    return found
