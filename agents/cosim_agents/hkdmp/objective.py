"""The paper's objective and measures, which scenarios name as their `reward` and `metrics`."""

import math
from typing import Any

import numpy as np

from cosim_network.observations import Floats, StepResult

DELAY_WEIGHT = 0.5
"""The paper's eta."""


def weighed(delay_s: Any, energy_j: Any) -> Floats:
    """A task's cost: eta * delay + (1 - eta) * energy."""
    return DELAY_WEIGHT * delay_s + (1 - DELAY_WEIGHT) * energy_j


def task_costs(outcomes: Any) -> Floats:
    """The cost of each task that ended. One that failed counts the scenario's penalty as its delay."""
    return weighed(outcomes["cost_s"].astype(float), outcomes["energy_j"])


class TaskCost:
    """The cost of the tasks that ended in a slot, over the number that an average slot has created so far."""

    def __init__(self) -> None:
        self._created = 0

    def __call__(self, result: StepResult) -> float:
        self._created += result.created.rows
        return float(task_costs(result.outcomes).sum()) / max(self._created / (result.step + 1), 1)


class SlotCost(TaskCost):
    """The objective: the mean cost of a slot's tasks, plus that of moving servers."""

    def __call__(self, result: StepResult) -> float:
        return super().__call__(result) + result.moving_cost


class Reward(SlotCost):
    """Minus the objective."""

    def __call__(self, result: StepResult) -> float:
        return -super().__call__(result)


def task_imbalance(result: StepResult) -> float:
    """The standard deviation, over the servers, of the number of tasks that ended on each."""
    server = result.outcomes["server"]
    counts = np.bincount(server[server >= 0], minlength=result.system.servers)
    return math.sqrt(max(counts @ counts / len(counts) - (counts.sum() / len(counts)) ** 2, 0))
