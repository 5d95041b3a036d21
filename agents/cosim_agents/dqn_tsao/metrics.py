"""The reward and the metrics of the method's scenarios."""

import math

from cosim_agents.dqn_tsao.costs import outcomes_j
from cosim_network.actions import LOCAL
from cosim_network.observations import StepResult
from cosim_network.tally import ratio


def slot_energy_j(result: StepResult) -> float:
    """The charged energy of the tasks that ended. Its mean is the run's energy per slot."""
    return float(outcomes_j(result).sum())


def reward(result: StepResult) -> float:
    """Minus the charged energy."""
    return -slot_energy_j(result)


class ReappliedShare:
    """Of the first type's tasks that their own slot did not offload, the share that a later slot did."""

    def __init__(self) -> None:
        self._unserved = self._served_later = 0

    def __call__(self, result: StepResult) -> float:
        ended = result.outcomes[result.outcomes["type"] == 0]
        waited, offloaded = ended["decision_s"] >= result.system.step_s / 2, ended["server"] != LOCAL
        self._unserved += int((waited | ~offloaded).sum())
        self._served_later += int((waited & offloaded).sum())
        return ratio(self._served_later, self._unserved) if result.last else math.nan
