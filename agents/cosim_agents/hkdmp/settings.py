"""The settings of HKDMP and of its learning baselines."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from cosim_network.settings import Settings

LowerAlgorithm = Literal["mappo", "ppo", "maddpg"]


class HkdmpSettings(Settings):
    """A switch for each part of the method, and the settings of its training."""

    kmeans: bool = True
    """K-means proposes the placement. Otherwise the DQN picks an RSU for one server at each review, in turn."""
    algorithm: LowerAlgorithm = "mappo"
    """The lower level: mappo and maddpg have a central critic, and ppo's sees one device alone."""
    normalise: bool = True
    """Scale the lower level's state by its least and greatest values."""
    crowding: bool = True
    """Tell each device the crowd to expect on each server. The paper trains anew for each number of devices."""
    externality: bool = False
    """Also charge each device for the cost that it adds to others on its server. This is not in the paper."""
    learning_rate: PositiveFloat = 5e-4
    """Adam's step size, for both levels."""
    upper_discount: float = Field(0.8, ge=0, lt=1)
    """Worth of the next review's reward to the DQN."""
    lower_discount: float = Field(0.3, ge=0, lt=1)
    """Worth of its next task's reward to a device."""
    gae_lambda: float = Field(0.5, ge=0, le=1)
    """How far advantages look along a device's tasks: 0 one task, 1 to the end."""
    clip: PositiveFloat = 0.2
    """PPO's limit on the change of an action's probability."""
    entropy_weight: float = Field(0.03, ge=0)
    """PPO's bonus for an undecided policy. Without enough, it stops trying its own CPU before it knows when to."""
    epochs: PositiveInt = 4
    """The lower level's passes over an episode."""
    batch_rows: PositiveInt = 32
    """The lower level's transitions per gradient step: about one step per slot in the paper's setting."""
    hidden: tuple[PositiveInt, ...] = (64, 64)
    """Widths of every network's hidden layers."""
