"""`cosim/Migration-v0`: each server sets the shares of its tasks that migrate to its neighbours."""

import numpy as np
from gymnasium.spaces import Box

from cosim.envs.view import View, squashed
from cosim.loop.world import World
from cosim_agents.mddpg.neighbourhood import Monitor
from cosim_network.actions import Migration
from cosim_network.memory import Floats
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
        self._monitor = Monitor(self._system)

    def observe(self, observation: Observation, results: list[StepResult]) -> Floats:
        if results and results[-1].last:  # the observation is the last one again, and too old to estimate from
            return self._features
        nearby, step_s = self._monitor.look(observation), self._system.step_s
        self._usable = nearby.usable
        amounts = (nearby.backlog_s / step_s, nearby.waiting_tasks, nearby.demand, nearby.speed)
        self._features: Floats = np.hstack([nearby.usable, *map(squashed, (*amounts, nearby.transfer_s / step_s))])
        return self._features

    def action(self, observation: Observation, actions: Floats) -> Migration:
        arriving, waiting = np.hsplit(actions + 1, 2)
        return Migration(arriving * self._usable, waiting * self._usable)
