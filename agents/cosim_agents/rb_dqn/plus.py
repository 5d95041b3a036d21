"""RB-DQN with those of our additions that help."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cosim_agents.rb_dqn.method import RbDqn, RbDqnSettings


class RbDqnPlusSettings(RbDqnSettings):
    """RB-DQN's, with our additions on and a shorter training."""

    urgency_features: bool = True
    """Ours: see and choose among the most urgent packets, with forecasts, and only where there is a real choice."""
    span_bursts: bool = True
    """Ours: make one transition of each burst, from the choice that began it to the next choice."""
    idle_weight: NonNegativeFloat = 0.1
    """The device term's penalty for an empty slot while something waits. At 1, bursts seldom wait for a gap."""
    deadline_weight: NonNegativeFloat = 0.1
    """The device term's reward for a packet or burst that meets its deadline."""
    reward_scale: PositiveFloat = 1
    """The unit of both terms. A spanning transition already holds the cost of the packets that expire in it."""
    discount: float = Field(0.99, ge=0, le=1)
    """Worth of a reward one slot later."""
    learning_rate: PositiveFloat = 4e-3
    """Adam's step size at first."""
    annealing_updates: PositiveInt = 15_000
    """Updates over which the step size falls to a twentieth."""
    exploration_updates: PositiveInt = 5000
    """Updates over which exploration falls linearly from its start to its end."""


class RbDqnPlus(RbDqn):
    """Ours: RB-DQN with features that suit any number of devices, and one transition for each burst."""

    episodes = 15
    Settings = RbDqnPlusSettings
