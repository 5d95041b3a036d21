"""The raw quantities in the paper's states, and their min-max scaling (Eq. 23)."""

import numpy as np
from numba import njit

from cosim_agents.learning.state import Singles
from cosim_network.memory import FloatGrid, Floats, Rows
from cosim_network.observations import Observation, System
from cosim_network.workload.tasks import Arrival

TASK_INPUTS = 4
"""A task's size D and cycles S, and its device's x and y."""
_PLAIN_UNITS = (1e6, 1e9, 1.0, 1.0)  # Mbit, gigacycles and metres


class Scaling:
    """Maps each quantity's range onto -1 to 1, or without `normalise` leaves it in plain units.

    A coordinate's range is the study area. That of sizes or cycles is what the run has brought so far.
    """

    def __init__(self, system: System, normalise: bool = True) -> None:
        west_m, south_m, east_m, north_m = system.bounds_m
        ranges = np.array([[np.inf, np.inf, west_m, south_m], [-np.inf, -np.inf, east_m, north_m]])
        self._ranges, self._normalise = ranges if normalise else np.outer([-1, 1], _PLAIN_UNITS), normalise
        self.sites = _scaled(np.array(system.site_xy_m, float), self._ranges[:, 2:].copy())
        """Each site's x and y."""

    def tasks(self, observation: Observation) -> Singles:
        """A row of `TASK_INPUTS` for each task."""
        devices = observation.devices
        return _task_inputs(observation.tasks.records, devices.x_m, devices.y_m, self._ranges, self._normalise)


@njit(cache=True)
def _task_inputs(tasks: Rows[Arrival], x_m: Floats, y_m: Floats, ranges: FloatGrid, widen: bool) -> Singles:
    raw = np.empty((len(tasks), TASK_INPUTS))
    for row in range(len(tasks)):
        task = tasks[row]
        raw[row, 0], raw[row, 1] = task.size_bits, task.cycles
        raw[row, 2], raw[row, 3] = x_m[task.device_row], y_m[task.device_row]
        for column in range(2 if widen else 0):
            ranges[0, column] = min(ranges[0, column], raw[row, column])
            ranges[1, column] = max(ranges[1, column], raw[row, column])
    return _scaled(raw, ranges)


@njit(cache=True)
def _scaled(raw: FloatGrid, ranges: FloatGrid) -> Singles:
    scaled = np.empty(raw.shape, np.float32)
    for column in range(raw.shape[1]):
        least, span = ranges[0, column], ranges[1, column] - ranges[0, column]
        for row in range(raw.shape[0]):
            scaled[row, column] = 2 * (raw[row, column] - least) / span - 1 if span > 0 else 0.0
    return scaled
