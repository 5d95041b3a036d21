"""The two learners that RB-DQN's paper compares it with. They have its state and action, and uniform replay."""

from cosim_agents.rb_dqn.learner import SlotLearner, SlotLearnerSettings
from cosim_agents.rb_dqn.transitions import Transitions
from cosim_network.memory import Floats


class SlotDqn(SlotLearner):
    """A baseline of RB-DQN's paper: a DQN for time slots, rewarded on delay and throughput."""

    def reward(self, steps: Transitions) -> Floats:
        throughput = steps.gained("delivered_slots") / self._per_slot(steps, "offered_slots")
        return self._weighed(-self._delay(steps), throughput)


class SlotD3qnSettings(SlotLearnerSettings):
    """D3QN's own."""

    double: bool = True
    """Choose the next action with the online network, and value it with the target network."""
    dueling: bool = True
    """Split the last layer into the state's value and each action's advantage."""


class SlotD3qn(SlotLearner):
    """A baseline of RB-DQN's paper: a dueling double DQN for time slots, rewarded on delay and reliability."""

    Settings = SlotD3qnSettings

    def reward(self, steps: Transitions) -> Floats:
        ended = steps.gained("sensitive_packets") + steps.gained("bursts")
        lost = ended - steps.gained("sensitive_delivered") - steps.gained("bursts_delivered")
        return -self._weighed(self._delay(steps), lost / self._per_slot(steps, "sensitive_packets", "bursts"))
