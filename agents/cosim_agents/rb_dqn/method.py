"""RB-DQN: its reward, and reward backtracking (the paper's Algorithm 1)."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from cosim_agents.learning.buffers import BoostedReplay
from cosim_agents.rb_dqn.learner import SlotLearner, SlotLearnerSettings
from cosim_agents.rb_dqn.replay import PriorityFirstReplay
from cosim_agents.rb_dqn.transitions import Transitions
from cosim_network.memory import Floats


class RbDqnSettings(SlotLearnerSettings):
    """RB-DQN's own."""

    backtracking: bool = True
    """Charge expired packets to the choice that began the burst, and delete the burst's forced transitions."""
    expiry_weight: NonNegativeFloat = 0.5
    """That charge for each packet (omega_d)."""
    replay: Literal["uniform", "boosted"] = "boosted"
    """boosted gives a charged transition one more priority, until it has been sampled."""
    priority_first: bool = True
    """Such a transition goes into the next batch. With false, it is only twice as likely to be drawn as others."""
    idle_weight: NonNegativeFloat = 1
    """The device term's penalty for choosing an empty buffer while another waits (1 in the paper)."""
    deadline_weight: NonNegativeFloat = 1
    """The device term's reward for a packet or burst that meets its deadline (1 in the paper)."""
    reward_scale: PositiveFloat = 0.1
    """The unit of both terms, which is lost with their equations. The smaller it is, the more omega_d counts."""


class RbDqn(SlotLearner):
    """RB-DQN as in its paper: a DQN for time slots that charges expired packets to the burst that blocked them."""

    Settings = RbDqnSettings
    settings: RbDqnSettings
    fitted_settings = (
        *SlotLearner.fitted_settings,
        *("backtracking", "expiry_weight", "replay"),
        *("idle_weight", "deadline_weight", "reward_scale"),
    )

    def buffer_class(self) -> type[PriorityFirstReplay] | None:
        return PriorityFirstReplay if self.settings.replay == "boosted" and self.settings.priority_first else None

    def reward(self, steps: Transitions) -> Floats:
        """The system term r_s, whose mean per slot is minus LTT, plus the device term r_d."""
        jitter = steps.gained("jitter_periods") / self._per_slot(steps, "sensitive_packets")
        lost = (steps.gained("bursts") - steps.gained("bursts_delivered")) / self._per_slot(steps, "bursts")
        system = -self._weighed(self._delay(steps) + jitter, lost)
        in_time = steps.gained("sensitive_delivered") + steps.gained("bursts_delivered")
        device = self.settings.deadline_weight * in_time - self.settings.idle_weight * steps.gained("slots_wasted")
        return self.settings.reward_scale * (system + device)

    def remember(self, steps: Transitions) -> None:
        """Algorithm 1, for a burst that began in slot t and made n_d packets expire."""
        if not self.settings.backtracking:
            super().remember(steps)
            return
        # Delete h(t + 1) to the burst's end, take omega_d * n_d off r(t), and raise the priority of h(t) by one.
        steps = steps.without(steps.forced & (steps.expired > 0))
        ids = self.store(steps, self.reward(steps) - self.settings.expiry_weight * steps.expired)
        if isinstance(buffer := self.model.algorithm.buffer, BoostedReplay):
            buffer.raise_priority(ids[steps.expired > 0])
