"""The floor: what would remain of cost and misses if every task had the system to itself.

It keeps the system idle by dropping every task, and notes the best that the estimator finds for each. Wherever it
simplifies, it does so in the task's favour: a parent's output and a split task's fixed delays cost nothing.
"""

import math

from cosim_agents.agent import RuleAgent
from cosim_agents.speeds import cheapest_hz
from cosim_network.compiling import entry, inner, rare
from cosim_network.estimating import Rule
from cosim_network.kernel.cpus import cycle_energy_j, own_node, speed_of
from cosim_network.kernel.endings import objective
from cosim_network.kernel.foresight import NOWHERE, begin, foresee, option, options, parents_done_s
from cosim_network.kernel.state import LOCAL, Batch, State, Station
from cosim_network.memory import Shared, opener
from cosim_network.observations import System
from cosim_network.tally import ratio

AGENTS = {"floor": "Floor"}
_GOLDEN = (math.sqrt(5) - 1) / 2


class _Sums(Shared):
    tasks: int
    in_time: int
    cost_s: float
    device_energy_j: float
    objective: float


_sums_at = opener(_Sums)


class Floor(RuleAgent):
    """A bound for comparisons, and no policy: each task's best if it had the system to itself."""

    @staticmethod
    def objection(system: System) -> str:
        """Why it would be no bound in this `system`, or empty text."""
        if system.services or system.compute.common_work or system.compute.dispatch_cycles:
            return "There is no floor with services, common_work or dispatch_cycles, where tasks help each other."
        if system.objective.energy_weight and system.objective.energy_of == "all":
            return "The floor weighs only the devices' energy, so it needs `objective.energy_of: device`."
        return ""

    def compiled(self) -> Rule:
        self._sums = _Sums()
        return Rule(_note_each, parts=("timeout_s",), memory=self._sums)

    def figures(self) -> dict[str, float]:
        """Those of a run's summary that it gives in place of the run's own."""
        sums = self._sums
        return {
            "success_rate": ratio(sums.in_time, sums.tasks),
            "mean_cost_s": ratio(sums.cost_s, sums.tasks),
            "mean_device_energy_j": ratio(sums.device_energy_j, sums.tasks),
            "mean_objective": ratio(sums.objective, sums.tasks),
        }


@inner
def _with_share(
    home: Station, cycles: float, away: tuple[float, float], weights: tuple[float, float], share: float
) -> tuple[float, float, float]:
    """The weighed cost, the time and the energy at the best speed. `away` is the time and energy of offloading all."""
    away_s, away_j = (share * away[0], share * away[1]) if share else (0.0, 0.0)
    kept = (1 - share) * cycles
    speed = speed_of(home, min(cheapest_hz(home, weights[0], weights[1]), kept / max(away_s, 1e-300)))
    time_s, energy_j = max(away_s, kept / speed / home.rate), away_j + kept / speed * cycle_energy_j(home, speed)
    return weights[0] * time_s + weights[1] * energy_j, time_s, energy_j


@rare
def _best(
    home: Station, cycles: float, away: tuple[float, float], weights: tuple[float, float], splits: bool
) -> tuple[float, float, float]:
    """As `_with_share`, at the best share. The cost has one minimum, so a golden-section search finds it."""
    best = _with_share(home, cycles, away, weights, 0.0)
    if away[0] == math.inf:
        return best
    low, high = 0.0 if splits else 1.0, 1.0
    while high - low > 1e-3:
        left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
        falls = _with_share(home, cycles, away, weights, left)[0] > _with_share(home, cycles, away, weights, right)[0]
        low, high = (left, high) if falls else (low, right)
    other = _with_share(home, cycles, away, weights, (low + high) / 2)
    return other if other[0] < best[0] else best


@entry
def _note_each(state: State, batch: Batch) -> int:
    sums = _sums_at(state.rule_memory)
    begin(state)
    for row in range(batch.count):
        task, choice = batch.tasks[row], batch.choices[row]
        spent_s = state.now_s - task.created_s + parents_done_s(state, batch, row)
        batch.alone, away_s, away_j = True, math.inf, math.inf
        for column in range(1, options(state)):
            target = option(state, task.device, column)
            if target != NOWHERE:
                forecast = foresee(state, batch, row, target)
                away_s, away_j = min(away_s, forecast.finish_s), min(away_j, forecast.device_energy_j)
        batch.alone, home, away = False, state.nodes[own_node(state, task.device)], (away_s, away_j)
        _, soonest_s, energy_j = _best(home, task.cycles, away, (1.0, 0.0), state.splits)
        time_s, allowed_s = soonest_s, task.deadline_s - task.created_s
        missed = spent_s + soonest_s > allowed_s
        if state.energy_weight and not missed:
            weights = state.delay_weight, state.energy_weight
            _, time_s, energy_j = _best(home, task.cycles, away, weights, state.splits)

        cost_s = min(spent_s + time_s, state.failure_factor * allowed_s)
        sums.tasks, sums.in_time = sums.tasks + 1, sums.in_time + (not missed)
        sums.cost_s, sums.device_energy_j = sums.cost_s + cost_s, sums.device_energy_j + energy_j
        sums.objective += objective(state, task.device, task.cycles, cost_s, 0.0 if missed else energy_j, missed)
        choice.target, choice.timeout_s = LOCAL, 0.0
        choice.finish_s = task.created_s - state.now_s + spent_s + soonest_s
    return 0
