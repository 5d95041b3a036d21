"""`cosim/Offloading-v0`: each RSU sets shares of targets for each type of task in its cell."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from cosim.envs.view import View, squashed
from cosim.loop.world import World
from cosim_network.observations import Observation, StepResult
from cosim_network.randomness import key_of
from cosim_network.shares import demand_by_cell, targets_by_shares


class OffloadingView(View):
    """The manual's page on environments lists the features."""

    points = ("offloading",)
    default_scenario = "starter"
    online = True

    def __init__(self, world: World) -> None:
        system = world.system
        self.agents = [name for name, far in zip(world.sites.names, system.is_base_station, strict=True) if not far]
        self._shape = len(self.agents), len(system.type_names), 2 + system.candidates
        self.features = 2 * len(system.type_names) + 5 + 3 * system.candidates
        self.action_space = Box(-1, 1, (self._shape[1] * self._shape[2],), np.float32)

    def reset(self, seed: int) -> None:
        self._key = key_of(seed, "shares")
        self._arrived = np.zeros((2, *self._shape[:2]))

    def observe(self, observation: Observation, results: list[StepResult]) -> NDArray[Any]:
        access, servers, cells, step_s = (
            observation.access,
            observation.servers,
            observation.cells,
            observation.system.step_s,
        )
        rsus = len(self.agents)
        # Tasks that will arrive in this step are not known yet, so those of the last step stand in for them.
        due, arriving = demand_by_cell(observation.tasks, access, observation.time_s, *self._shape[:2])
        (cycles, airtime_s), self._arrived = due + self._arrived, arriving
        devices = np.bincount(access.cell, minlength=rsus)
        device_backlog_s = np.bincount(access.cell, access.backlog_cycles / access.cpu_hz, rsus) / np.maximum(
            devices, 1
        )
        near = cells.servers[:rsus]
        usable = (near >= 0) & servers.up[near]
        return np.column_stack(
            [
                squashed(cycles / (servers.cpu_hz.mean() * step_s)),
                squashed(airtime_s / step_s),
                squashed(devices / max(devices.mean(), 1)),
                squashed(device_backlog_s / step_s),
                squashed(cells.airtime_backlog_s[:rsus] / step_s),
                cells.bandwidth_use[:rsus],
                np.full(rsus, squashed(observation.cloud_backlog_s / step_s)),
                usable,
                usable * squashed(servers.backlog_cycles / servers.cpu_hz / step_s)[near],
                usable * servers.load[near],
            ]
        )

    def action(self, observation: Observation, actions: NDArray[Any]) -> Any:
        shares = (actions + 1).reshape(self._shape)
        return targets_by_shares(observation.tasks, observation.access, observation.system.graph, shares, self._key)
