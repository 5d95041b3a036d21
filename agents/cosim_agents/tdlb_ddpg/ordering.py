"""Part 5: order the queues by the global priority index, GPI (Eq. 17-18)."""

from typing import Any

import numpy as np

from cosim_agents.tdlb_ddpg.lines import LEVELS
from cosim_network.kernel.cpus import URGENCY_EPSILON_S


def queue_rank(priority: Any, critical_path: Any, weights: tuple[float, float, float]) -> tuple[Any, float]:
    """Eq. 17 as an action's `priority` and `urgency`, where P1 to P3 count as 3 to 1.

    Queues serve the smallest first, and work out Eq. 18 anew at each step.
    """
    by_priority, by_urgency, by_path = weights
    return float(by_priority) * (priority - 4) - by_path * critical_path, by_urgency


def levels(priority: Any, urgency: float, slack_s: Any) -> Any:
    """About which quarter of this step's tasks each belongs to by its GPI now, with 0 served first."""
    rank = priority - urgency * (slack_s >= 0) / (np.abs(slack_s) + URGENCY_EPSILON_S)
    some = np.sort(rank[:: len(rank) // 256 + 1])
    level = np.zeros(len(rank), np.int8)
    for quarter in range(1, LEVELS):
        level += rank > some[(len(some) - 1) * quarter // LEVELS]
    return level
