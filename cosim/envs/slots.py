"""`cosim/Slots-v0`: each access point gives its next contested slot to one of its most urgent packets, or to none."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from cosim.envs.view import View
from cosim.errors import CosimError
from cosim.loop.world import World
from cosim_network.observations import StepResult
from cosim_network.tdma.features import ACTIONS, FEATURES
from cosim_network.tdma.interface import slot_figures, summed


class SlotsView(View):
    """The manual's page on RB-DQN lists the features."""

    points = ("slots",)
    default_scenario = "rb-dqn-paper"
    whole_steps = False

    def __init__(self, world: World) -> None:
        if not (settings := world.scenario.slots):
            raise CosimError("This environment needs a scenario with `slots`, such as rb-dqn-paper.")
        self.agents = [world.sites.names[site] for site in np.unique(world.field_site)]
        self.features, self.action_space = FEATURES, Discrete(ACTIONS)
        self._delay_weight, self._step_slots = settings.delay_weight, world.system.step_s / settings.slot_s

    def reset(self, seed: int) -> None:
        self._charged = 0.0

    def observe(self, observation: Any, results: list[StepResult]) -> NDArray[Any]:
        return observation.slots.features

    def action(self, observation: Any, actions: NDArray[Any]) -> Any:
        return observation.slots.candidates[np.arange(len(actions)), actions]

    def reward(self, observation: Any, results: list[StepResult]) -> float:
        """Each step's reward times its slots. LTT is charged as it accrues, and the rest when the step ends."""
        before, self._charged = self._charged, 0.0
        if not (results and results[-1].last):
            sums = summed(observation.slots.counts)
            self._charged = slot_figures(sums, self._delay_weight)["ltt"] * sums["slots"] / len(self.agents)
        return super().reward(observation, results) * self._step_slots + before - self._charged
