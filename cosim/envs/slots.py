"""`cosim/Slots-v0`: each access point gives its next contested slot to one of its most urgent packets, or to none."""

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from cosim.envs.view import View
from cosim.errors import CosimError
from cosim.loop.world import World
from cosim_network.memory import Longs
from cosim_network.observations import Observation, StepResult
from cosim_network.tdma.features import ACTIONS, FEATURES
from cosim_network.tdma.interface import SlotChoice, slot_figures, summed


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

    def observe(self, observation: Observation, results: list[StepResult]) -> NDArray[np.float32]:
        return _choice(observation).features

    def action(self, observation: Observation, actions: Longs) -> Longs:
        return _choice(observation).candidates[np.arange(len(actions)), actions]

    def reward(self, observation: Observation, results: list[StepResult]) -> float:
        """Each step's reward times its slots. LTT is charged as it accrues, and the rest when the step ends."""
        before, self._charged = self._charged, 0.0
        if not (results and results[-1].last):
            sums = summed(_choice(observation).counts)
            self._charged = slot_figures(sums, self._delay_weight)["ltt"] * sums["slots"] / len(self.agents)
        return super().reward(observation, results) * self._step_slots + before - self._charged


def _choice(observation: Observation) -> SlotChoice:
    assert observation.slots is not None
    return observation.slots
