"""A path loss, a workload, a reward and a metric of your own. `own_models.yaml` names them."""

import numpy as np
from numpy.typing import ArrayLike

import cosim


def rainy_path_loss(paths: cosim.Paths) -> np.ndarray:
    """Loss in dB, for arrays of paths."""
    return 48 + 22 * np.log10(paths.distance_m) + 0.01 * paths.distance_m


def tasks_when_fast(step: int, devices: cosim.Devices, rng: np.random.Generator) -> dict[str, ArrayLike]:
    """Each device that is faster than 5 m/s creates one task."""
    rows = np.flatnonzero(devices.speed_mps > 5)
    return {"device_row": rows, "size_bits": rng.uniform(1e5, 1e6, len(rows)), "cycles": 2e8, "deadline_s": 0.5}


def minus_energy(result: cosim.StepResult) -> float:
    """Joules on the devices, and one more for each task that missed its deadline."""
    outcomes = result.outcomes
    return -float(outcomes.device_energy_j.sum() + (outcomes.status != cosim.DONE).sum())


def busiest_server(result: cosim.StepResult) -> float:
    return result.servers.cpu_use.max()
