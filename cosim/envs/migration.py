"""`cosim/Migration-v0`: each server sets the shares of its tasks that migrate to its neighbours."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from cosim.envs.view import View, squashed
from cosim.loop.world import World
from cosim_agents.mddpg.outlook import Lookout
from cosim_network.actions import Migration
from cosim_network.observations import Observation, StepResult


class MigrationView(View):
    """The manual's page on MDDPG lists the features."""

    points = ("migration",)
    default_scenario = "mddpg-paper"

    def __init__(self, world: World) -> None:
        self._system = system = world.system
        self.agents = [f"server{number}" for number in range(system.servers)]
        self.features = 6 * system.candidates
        self.action_space = Box(-1, 1, (2 * system.candidates,), np.float32)

    def reset(self, seed: int) -> None:
        self._lookout = Lookout(self._system)

    def observe(self, observation: Observation, results: list[StepResult]) -> NDArray[Any]:
        outlook, step_s = self._lookout.look(observation), self._system.step_s
        self._usable = outlook.usable
        amounts = (outlook.backlog_s / step_s, outlook.waiting_tasks, outlook.demand, outlook.speed)
        return np.hstack([outlook.usable, *map(squashed, (*amounts, outlook.transfer_s / step_s))])

    def action(self, observation: Observation, actions: NDArray[Any]) -> Migration:
        arriving, waiting = np.hsplit(actions + 1, 2)
        return Migration(arriving * self._usable, waiting * self._usable)
