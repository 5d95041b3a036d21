"""`cosim/Placement-v0`: each server names the RSU where it wants to stand."""

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray
from scipy.spatial import KDTree

from cosim.envs.view import View, squashed
from cosim.loop.world import World
from cosim_agents.hkdmp.proposals import kmeans_proposal
from cosim_agents.periods import period_s
from cosim_network.actions import Placement
from cosim_network.observations import Observation, StepResult


class PlacementView(View):
    """In `cosim/Placement-v0`, each server names the RSU where it wants to stand.

    Every action is valid. If several servers want one RSU, the nearest gets it. The others stay or, if their own RSU is
    taken, go to the nearest free one. With R RSUs, the features come in this order. An amount x appears as x / (1 + x).

    | count | feature |
    |---|---|
    | 1 | the server's load, which is already a share |
    | 2 | its backlog and its remaining downtime, in slots |
    | R | 1 for the RSU where it stands |
    | R | 1 where another server stands |
    | R | 1 for the RSU that K-means proposes for it |
    | R | 1 for each RSU that is up |
    | R | the number of devices nearest to each RSU, over the mean of all RSUs |
    | R | the cycles of those devices' tasks in the last step, likewise |
    """

    points = ("placement",)
    default_scenario = "hkdmp-paper"

    def __init__(self, world: World) -> None:
        system = world.system
        self._rsu_xy_m = system.site_xy_m[~system.is_base_station]
        self._rsu_index = KDTree(self._rsu_xy_m)
        self.agents = [f"server{number}" for number in range(system.ground_servers)]
        self.features = 3 + 6 * len(self._rsu_xy_m)
        self.action_space = Discrete(len(self._rsu_xy_m))

    def observe(self, observation: Observation, results: list[StepResult]) -> NDArray[np.float64]:
        devices, tasks, servers = observation.devices, observation.tasks, observation.servers
        rsus, slot_s = np.arange(len(self._rsu_xy_m)), period_s(observation.system)
        cell = self._rsu_index.query(np.column_stack([devices.x_m, devices.y_m]))[1]
        here = servers.site[:, None] == rsus
        crowds = np.bincount(cell, minlength=len(rsus)), np.bincount(cell[tasks.device_row], tasks.cycles, len(rsus))
        shared = [observation.cells.up[rsus], *(squashed(crowd / max(crowd.mean(), 1e-9)) for crowd in crowds)]
        return np.column_stack(
            [
                servers.load,
                squashed(servers.backlog_cycles / servers.cpu_hz / slot_s),
                squashed(servers.offline_s / slot_s),
                here,
                here.any(0) & ~here,
                kmeans_proposal(observation)[:, None] == rsus,
                np.tile(np.concatenate(shared), (len(here), 1)),
            ]
        )

    def action(self, observation: Observation, actions: NDArray[np.int64]) -> Placement:
        """Of the servers that want one RSU, the nearest gets it, and the others take the free RSU nearest to their own.

        A server that wants to stay is the nearest, so it always stays.
        """
        xy_m, current, site = self._rsu_xy_m, observation.servers.site, actions.copy()
        taken = np.zeros(len(xy_m), bool)
        refused = []
        for server in np.lexsort((site != current, np.hypot(*(xy_m[site] - xy_m[current]).T))):
            if taken[site[server]]:
                refused.append(server)
            taken[site[server]] = True
        for server in sorted(refused, key=lambda server: bool(taken[current[server]])):
            site[server] = np.where(taken, np.inf, np.hypot(*(xy_m - xy_m[current[server]]).T)).argmin()
            taken[site[server]] = True
        return Placement(site)
