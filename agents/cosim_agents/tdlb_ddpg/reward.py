"""The paper's reward, by which `tdlb-ddpg-paper` scores each step of any agent."""

from cosim_network.observations import StepResult
from cosim_network.tally import ratio

RESPONSE_WEIGHT, LOAD_WEIGHT, LOAD_SCALE_S = 0.5, 0.5, 1.0


def paper_reward(result: StepResult) -> float:
    """Eq. 21 over the tasks that ended, a failed one at its cost, and averaged over the RSUs' neighbourhoods."""
    servers, cost_s = result.servers, result.outcomes["cost_s"]
    squared_load = (servers.load[servers.neighbours] ** 2).mean(where=servers.neighbours >= 0)
    response_s = ratio(cost_s.sum(dtype=float), max(len(cost_s), 1))
    return -(RESPONSE_WEIGHT * response_s + LOAD_SCALE_S * LOAD_WEIGHT * float(squared_load))
