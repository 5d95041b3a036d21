"""The paper's objective and measures, which scenarios name as their `reward` and `metrics`."""

import math

import numpy as np

from cosim_agents.periods import period_s
from cosim_network.kernel.state import Outcome
from cosim_network.memory import Floats, Rows
from cosim_network.observations import StepResult

DELAY_WEIGHT = 0.5
"""The paper's eta. A task costs eta * delay + (1 - eta) * energy."""


def task_costs(outcomes: Rows[Outcome]) -> Floats:
    """The cost of each task that ended. One that failed counts the scenario's penalty as its delay."""
    return DELAY_WEIGHT * outcomes["cost_s"].astype(float) + (1 - DELAY_WEIGHT) * outcomes["energy_j"]


class TaskCost:
    """The cost of the tasks that ended in a step, over the number that an average step has created so far."""

    def __init__(self) -> None:
        self._created = 0

    def __call__(self, result: StepResult) -> float:
        self._created += result.created.rows
        cost = DELAY_WEIGHT * result.totals["cost_s"] + (1 - DELAY_WEIGHT) * result.totals["energy_j"]
        return cost / max(self._created / (result.step + 1), _slots(result))


class SlotCost(TaskCost):
    """The objective: the mean cost of a slot's tasks, plus that of moving servers."""

    def __call__(self, result: StepResult) -> float:
        return super().__call__(result) + result.moving_cost / _slots(result)


class Reward(SlotCost):
    """Minus the objective, for each slot that a step stands for."""

    def __call__(self, result: StepResult) -> float:
        return -super().__call__(result) * _slots(result)


def _slots(result: StepResult) -> float:
    return result.system.step_s / period_s(result.system)


def task_imbalance(result: StepResult) -> float:
    """The standard deviation, over the servers, of the number of tasks that ended on each in a step."""
    server, servers = result.outcomes["server"], result.system.servers
    counts = np.bincount(server[server >= 0]).tolist()
    return math.sqrt(max(sum(count * count for count in counts) / servers - (sum(counts) / servers) ** 2, 0))
