"""`cosim/Flight-v0`: each UAV sets its velocity."""

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from cosim.envs.view import View, squashed
from cosim.loop.world import World
from cosim_network.actions import Flight
from cosim_network.memory import FloatGrid, Floats
from cosim_network.observations import Observation, StepResult
from cosim_network.uavs import FLYING


class FlightView(View):
    """In `cosim/Flight-v0`, each UAV sets its velocity to the east and to the north, as shares of its top speed.

    The 24 features come in this order. Each group of four holds sums towards the east, north, west and south, in which
    a thing counts by the cosine of its direction. A sum x appears as x / (1 + x). Distances are in units of the UAV's
    range, and demand is the last step's cycles, in units of a quarter of their total for each UAV.

    | count | feature |
    |---|---|
    | 2 | whether it follows the agent, and its charge |
    | 2 | the use of its server and of its band |
    | 2 | its place in the study area |
    | 4 | the demand of the devices that it serves, times their distance |
    | 4 | the demand within its range that no RSU or UAV serves |
    | 4 | such demand beyond its range, over the square of its distance |
    | 4 | the other working sites, each as 1 / (1 + its distance squared) |
    | 1 | the last step's cost per task in the whole system, as x / (1 + x) |
    | 1 | the share of all demand that no RSU or UAV serves |
    """

    points = ("flight",)
    default_scenario = "uav-city"

    def __init__(self, world: World) -> None:
        settings = world.system.uavs
        assert settings
        self._system, self._settings = world.system, settings
        self.agents = [f"uav{number}" for number in range(settings.count)]
        self.features = 24
        self.action_space = Box(-1, 1, (2,), np.float32)

    def observe(self, observation: Observation, results: list[StepResult]) -> Floats:
        uavs, devices, tasks, site = observation.uavs, observation.devices, observation.tasks, observation.access.site
        place_m = uavs.x_m + 1j * uavs.y_m
        site_m = np.append(self._system.site_xy_m[: uavs.site[0]] @ [1, 1j], place_m)
        cycles = np.bincount(tasks.device_row, tasks.cycles, devices.rows)
        demand, device_m = cycles * uavs.rows / max(cycles.sum(), 1), devices.x_m + 1j * devices.y_m
        unserved = demand * ((site < 0) | self._system.is_base_station[site] & (site < uavs.site[0]))
        served, waiting = (site >= uavs.site[0]) & (demand > 0), unserved > 0
        to_served, to_waiting, to_sites = (
            (others_m - place_m[:, None]) / self._settings.range_m
            for others_m in (device_m[served], device_m[waiting], site_m)
        )
        away = abs(to_waiting)
        totals = results[-1].totals if results else {"accrued_cost_s": 0, "tasks_created": 0}
        cost_s = totals["accrued_cost_s"] / max(totals["tasks_created"], 1)
        low_m, high_m = np.reshape(self._system.bounds_m, (2, 2))
        return np.column_stack(
            [
                uavs.state == FLYING,
                uavs.battery_j / self._settings.battery_j,
                observation.servers.cpu_use[uavs.server],
                observation.cells.bandwidth_use[uavs.site],
                (np.column_stack([uavs.x_m, uavs.y_m]) - low_m) / np.maximum(high_m - low_m, 1),
                _by_direction(to_served, 4 * demand[served] * (site[served] == uavs.site[:, None]) * abs(to_served)),
                _by_direction(to_waiting, 4 * unserved[waiting] * (away <= 1)),
                _by_direction(to_waiting, 4 * unserved[waiting] * (away > 1) / np.maximum(away, 1) ** 2),
                _by_direction(to_sites, observation.cells.up / (1 + abs(to_sites) ** 2)),
                np.tile([squashed(cost_s), unserved.sum() / uavs.rows], (uavs.rows, 1)),
            ]
        )

    def action(self, observation: Observation, actions: Floats) -> Flight:
        return Flight(*actions.T * self._settings.max_speed_mps)


def _by_direction(offsets: NDArray[np.inexact], amounts: FloatGrid) -> FloatGrid:
    """For each row, how much lies to the east, north, west and south. Each amount counts by its direction's cosine.

    `offsets` are complex: east is the real part, and north the imaginary one.
    """
    direction = offsets / np.maximum(np.abs(offsets), 1e-9)
    parts = direction.real, direction.imag, -direction.real, -direction.imag
    return squashed(np.column_stack([(amounts * part.clip(0)).sum(axis=1) for part in parts]))
