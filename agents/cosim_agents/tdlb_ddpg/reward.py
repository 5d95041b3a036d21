"""Eq. 21, the paper's reward."""

import numpy as np

from cosim_network.memory import Floats, Ints
from cosim_network.observations import StepResult
from cosim_network.tally import ratio

# The paper gives none of these. Above about 0.7 s, greedy would earn more in tdlb-ddpg-paper by using no RSU at all.
RESPONSE_WEIGHT, LOAD_WEIGHT, LOAD_SCALE_S = 0.5, 0.5, 0.25


def rsu_rewards(response_s: Floats | float, squared_load: Floats) -> Floats:
    """Eq. 21 for each RSU, from its vehicles' mean response and the mean squared load around it."""
    return -(RESPONSE_WEIGHT * response_s + LOAD_SCALE_S * LOAD_WEIGHT * squared_load)


def squared_loads(load: Floats, neighbours: Ints) -> Floats:
    """The mean of the squared load over each row of servers, in which -1 is none."""
    present = neighbours >= 0
    return (load[neighbours] ** 2 * present).sum(axis=1) / np.maximum(present.sum(axis=1), 1)


def paper_reward(result: StepResult) -> float:
    """Eq. 21 for the whole map, over the tasks that ended in a step. `tdlb-ddpg-paper` scores any agent by it."""
    servers, cost_s = result.servers, result.outcomes["cost_s"]
    response_s = ratio(cost_s.sum(dtype=float), max(len(cost_s), 1))
    return float(rsu_rewards(response_s, squared_loads(servers.load, servers.neighbours)).mean())
