"""Line 14 of Algorithm 1: from slots to transitions.

The paper works out a slot's response times by formula, at once. Here they are those that the tasks really had, so a
slot's transitions are ready when its last task has ended.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cosim_agents.learning.journal import Journal
from cosim_agents.tdlb_ddpg.reward import rsu_rewards, squared_loads
from cosim_agents.tdlb_ddpg.state import Group
from cosim_network.compiling import entry
from cosim_network.dense import Matrix
from cosim_network.kernel.state import Outcome
from cosim_network.memory import NONE, Flags, Floats, Ints, Longs, Rows
from cosim_network.observations import StepResult, System


class Transitions(NamedTuple):
    """A row for each cell and type of task that was decided in two successive slots."""

    state: Matrix
    choice: Longs
    reward: Floats
    next_state: Matrix | None  # this and the last are None where the reward holds all later effects
    allowed: Flags
    next_allowed: Flags | None


class _Slot:
    """One step's decisions, and what has become of its tasks so far."""

    def __init__(self, result: StepResult, tasks: Journal, groups: Journal, rng: np.random.Generator) -> None:
        decided, rows, system = tasks.take(), groups.take(), result.system
        self.step, cells = result.step, len(system.site_xy_m)
        self.squared_load = squared_loads(result.servers.load, result.moment.state.cell_servers)
        self.tasks = np.bincount(decided["device"])  # this and the next three are of each device
        self.open_tasks, self.cost_s = self.tasks.copy(), np.zeros(len(self.tasks))
        self.cell = np.zeros_like(self.tasks)
        self.cell[decided["device"]] = decided["cell"]

        # Rows of one cell and type share their noise and their reward, so one of them, taken at random, is enough.
        order, self.row_of_key = rng.permutation(len(rows["key"])), np.full(cells * len(system.type_names), NONE)
        self.row_of_key[rows["key"][order]] = order
        self.keys = np.flatnonzero(self.row_of_key != NONE)
        self.state, self.choice, self.allowed = (
            rows[name][self.row_of_key[self.keys]] for name in ("state", "choice", "allowed")
        )
        self.row_of_key[self.keys] = np.arange(len(self.keys))

    def rewards(self) -> tuple[Floats, Flags]:
        """Eq. 9 for each vehicle and Eq. 21 for each cell, and whether the cell had any task."""
        active, cells = self.tasks > 0, len(self.squared_load)
        vehicles = np.bincount(self.cell[active], minlength=cells)
        response_s = np.bincount(self.cell[active], self.cost_s[active] / self.tasks[active], cells)
        return rsu_rewards(response_s / np.maximum(vehicles, 1), self.squared_load), vehicles > 0


class Experience:
    """Collects one episode's decisions, and gives them back as transitions."""

    def __init__(self, system: System, rng: np.random.Generator) -> None:
        self._types, self._rng = len(system.type_names), rng
        self._tasks, self._groups, self._slots = Journal(), Journal(), deque[_Slot]()
        self.slot_rewards: list[float] = []
        """The mean over the cells, for each slot whose tasks have ended."""

    def note(self, device: Ints, cell: Ints, groups: Rows[Group], state: Matrix, choice: Longs, allowed: Flags) -> None:
        """Keep one decision: the `device` and `cell` of each task, and a row of the rest for each group."""
        self._tasks.note(device=device.copy(), cell=cell)
        key = groups["cell"] * self._types + groups["type"]
        self._groups.note(key=key, state=state, choice=choice, allowed=allowed)

    def after(self, result: StepResult) -> Iterator[Transitions]:
        """The transitions that a step's `result` completes. The last slot has no next state, and gives none."""
        slots = self._slots
        if self._tasks:
            slots.append(_Slot(result, self._tasks, self._groups, self._rng))
        for slot in slots:
            _add_costs(result.outcomes, slot.step, slot.open_tasks, slot.cost_s)
        while slots and (result.last or (slots[0].step < result.step and not slots[0].open_tasks.any())):
            slot = slots.popleft()
            reward, busy = slot.rewards()
            self.slot_rewards.append(float(reward[busy].mean()))
            if slots and (following := slots[0]).step == slot.step + 1:
                successor = following.row_of_key[slot.keys]
                rows = np.flatnonzero(successor != NONE)
                if len(rows):
                    yield Transitions(
                        state=slot.state[rows],
                        choice=slot.choice[rows],
                        reward=reward[slot.keys[rows] // self._types],
                        next_state=following.state[successor[rows]],
                        allowed=slot.allowed[rows],
                        next_allowed=following.allowed[successor[rows]],
                    )


@entry
def _add_costs(outcomes: Rows[Outcome], step: int, open_tasks: Longs, cost_s: Floats) -> None:
    """A task's cost is its response time, but at most what a failure is charged."""
    for outcome in outcomes:
        if outcome.step == step and 0 <= outcome.device < len(cost_s) and open_tasks[outcome.device]:
            open_tasks[outcome.device] -= 1
            cost_s[outcome.device] += outcome.cost_s
