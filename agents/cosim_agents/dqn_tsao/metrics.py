"""The reward and the metrics of the method's scenarios."""

import math

import numpy as np

from cosim_network.actions import LOCAL
from cosim_network.kernel.state import DONE
from cosim_network.memory import Flags, Floats
from cosim_network.observations import StepResult, System
from cosim_network.tally import ratio


def charged_j(energy_j: Floats, failed: Flags, cycles: Floats, system: System) -> Floats:
    """The energy, raised for work that fails to `failure_factor` times what it takes on the dearest device.

    So nothing is saved by dropping a task, or by running it too late.
    """
    compute = system.compute
    cycle_j = max(np.max(cpu.kappa) * np.max(cpu.cpu_hz) ** 2 for cpu in compute.device_cpus)
    return np.maximum(energy_j, failed * cycles * (compute.failure_factor * cycle_j))


def outcomes_j(result: StepResult) -> Floats:
    """The charged energy of each task that ended in a step."""
    ended = result.outcomes
    return charged_j(ended["energy_j"].astype(float), ended["status"] != DONE, ended["cycles"], result.system)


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
        # A task that nobody holds back is decided within one tick.
        system, offloaded = result.system, ended["server"] != LOCAL
        waited = ended["decision_s"] > system.decision_interval_s + 1e-6
        self._unserved += int((waited | ~offloaded).sum())
        self._served_later += int((waited & offloaded).sum())
        return ratio(self._served_later, self._unserved) if result.last else math.nan
