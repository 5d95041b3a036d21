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
    """Asks choice by choice, with an agent for each access point.

    Access points do not disturb each other, so each waits at its own next choice. One that has none left in the step
    sees zeros, and its action is ignored. Actions 0-2 send the three most urgent sensitive packets, and 3-4 begin the
    two most urgent bursts. Action 5, like a missing candidate, leaves the slot empty. Rewards add up to each step's
    reward times its slots, with LTT charged as it accrues.

    Each of the five candidates has eight features: whether it exists, its urgency, the slots that it still needs, its
    age, whether sending it now would undercut its device's last delay, its losses in a row, its chance of loss, and
    its device's periods per slot.

    | features | describe | with these numbers, each scaled to between 0 and 1 |
    |---|---|---|
    | 0-39 | the candidates | the eight above |
    | 40-43 | bursts | whether one is running, slots waiting, offered load, bursts expected soon |
    | 44-45 | sensitive packets | the number waiting, offered load |
    | 46-47 | the most urgent burst | packets expected to expire if it begins now, how little longer bursts can wait |
    | 48-55 | the future | sensitive packets expected in eight spans, up to twice the longest burst ahead |
    """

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
