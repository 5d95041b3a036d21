"""`cosim/Admission-v0`: each site orders the applications that want its channels, and holds some back."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from cosim.envs.view import View, squashed
from cosim.errors import CosimError
from cosim.loop.world import World
from cosim_agents.dqn_tsao.costs import LATER, ON_DEVICE, pool_of
from cosim_network.actions import Admission
from cosim_network.admission import places_in_line
from cosim_network.observations import Observation, StepResult

_REMEMBERED_STEPS = 3


class AdmissionView(View):
    """The manual's page on DQN-TSAO lists the features and actions."""

    points = ("admission",)
    default_scenario = "dqn-tsao-paper"

    def __init__(self, world: World) -> None:
        if not world.system.radio.channels:
            raise CosimError("cosim/Admission-v0 hands out channels, so its scenario needs `radio.channels`.")
        self._channels = world.system.radio.channels
        self.agents = list(world.sites.names)
        self.features = 5 + _REMEMBERED_STEPS
        self.action_space = Box(-1, 1, (2,), np.float32)

    def reset(self, seed: int) -> None:
        self._arrivals = np.zeros((_REMEMBERED_STEPS, len(self.agents)))
        self._newest_id = -1

    def observe(self, observation: Observation, results: list[StepResult]) -> NDArray[Any]:
        pool = pool_of(observation)
        saving_j = pool.saving_j.max(axis=1)
        keen, new = saving_j > 0, pool.apps.task_id > self._newest_id
        self._newest_id = pool.apps.task_id.max(initial=self._newest_id)

        def by_site(values: Any) -> Any:
            return np.bincount(pool.site, keen * values, len(self.agents) + 1)[:-1]

        wanting = by_site(1)
        each = np.maximum(wanting, 1)
        unit_j = pool.cost_j[:, ON_DEVICE].mean() if keen.any() else 1
        self._arrivals = np.vstack([by_site(new), self._arrivals[:-1]])
        return np.column_stack(
            [
                observation.cells.free_channels / self._channels,
                squashed(wanting / self._channels),
                by_site(pool.possible[:, LATER]) / each,
                squashed(by_site(saving_j) / each / unit_j),
                by_site(pool.priority) / each / 20 + 0.5,
                *squashed(self._arrivals / self._channels),
            ]
        )

    def action(self, observation: Observation, actions: NDArray[Any]) -> Admission:
        pool = pool_of(observation)
        hold, by_saving = np.vstack([(actions + 1) / 2, [0, 0]])[pool.site].T
        saving_j = pool.saving_j.max(axis=1)
        keen = saving_j > 0
        priority = (1 - by_saving) * places_in_line(pool.site, keen, pool.priority)
        priority += by_saving * places_in_line(pool.site, keen, -saving_j)
        surplus = keen & (places_in_line(pool.site, keen, priority) >= pool.free) & pool.possible[:, LATER]
        held = np.round(hold * np.bincount(pool.site, surplus)[pool.site])
        wait = surplus & (places_in_line(pool.site, surplus, priority) < held)
        return Admission(wait[pool.of_task], priority[pool.of_task])
