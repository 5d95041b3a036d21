"""The applications that admission holds back, until their time has come."""

import heapq
import math

import numpy as np

from cosim_agents.periods import period_s
from cosim_network.kernel.building import nanoseconds
from cosim_network.kernel.state import State
from cosim_network.memory import Flags, Floats
from cosim_network.observations import System
from cosim_network.workload.tasks import Tasks, concatenate

SHORTEST_WAIT_NS = 1_000_000
"""Without a decision clock, ever shorter waits would keep time from passing."""


class Waiting:
    """Held tasks by the time at which they are due, which counts nanoseconds from the run's start."""

    def __init__(self, system: System, state: State) -> None:
        self._state, self._slot_ns = state, nanoseconds(period_s(system))
        self._position = system.graph.nodes["position"]
        self._end_ns = system.steps * nanoseconds(system.step_s)
        self._held: dict[int, list[Tasks]] = {}
        self._times: list[int] = []
        self.tasks = 0
        """How many are held."""

    @property
    def next_s(self) -> float:
        """When the first is due, on the run's clock."""
        return self._state.start_s + self._times[0] / 1e9 if self._times else math.inf

    def hold(self, tasks: Tasks, wait: Flags, wait_s: Floats) -> Flags:
        """Hold those that want to `wait`, if they would be back before their deadline and the run's end.

        Each follows its application's first task. A `wait_s` of NaN lasts until the next slot. Returns which are held.
        """
        state, tick_ns = self._state, self._state.decision_interval_ns or 1
        now_ns = nanoseconds(state.now_s - state.start_s)
        due_ns = now_ns + np.maximum(np.rint(wait_s * 1e9), SHORTEST_WAIT_NS)
        due_ns[np.isnan(due_ns)] = (now_ns // self._slot_ns + 1) * self._slot_ns
        due_ns = -(-due_ns // tick_ns) * tick_ns
        wait = wait & (due_ns < self._end_ns) & (state.start_s + due_ns / 1e9 < tasks.deadline_s)
        first = np.arange(tasks.rows) - self._position[tasks.node]
        wait, due_ns = wait[first], due_ns[first]
        rows = np.flatnonzero(wait)
        rows = rows[np.argsort(due_ns[rows], kind="stable")]
        times, starts = np.unique(due_ns[rows], return_index=True)
        for time_ns, together in zip(map(int, times), np.split(rows, starts[1:]), strict=False):
            if time_ns not in self._held:
                heapq.heappush(self._times, time_ns)
            self._held.setdefault(time_ns, []).append(tasks.take(together))
        self.tasks += len(rows)
        return wait

    def release(self, until_s: float) -> Tasks:
        """Give up those that are due by then, the earliest first."""
        due: list[Tasks] = []
        while self._times and self.next_s <= until_s:
            due += self._held.pop(heapq.heappop(self._times))
        released = concatenate(due)
        self.tasks -= released.rows
        return released

    def close(self) -> Tasks:
        """Give up all, and hold none from now on."""
        self._end_ns = 0
        return self.release(math.inf)
