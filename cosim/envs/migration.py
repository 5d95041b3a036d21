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
    """In `cosim/Migration-v0`, each server sets the shares of its tasks that migrate to its neighbours.

    With K candidate servers, an action is 2K numbers from -1 to 1: K for the arriving tasks, and then K for the waiting
    ones. Each K begins with the server itself, and goes on with its neighbours by distance. Shares are in proportion to
    1 + action, and all -1 keeps every task.

    The features are six blocks of K in the same order. An amount x appears as x / (1 + x), and all features of an
    unusable neighbour are 0.

    1. It is 1 if the neighbour exists, is up and can be reached.
    2. Its backlog, in steps.
    3. The number of its waiting tasks.
    4. The work offloaded to it in about the last 20 steps, over its capacity.
    5. Its speed, over this server's.
    6. A typical task's transfer time to it, in steps.
    """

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
