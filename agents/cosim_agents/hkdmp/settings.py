"""The settings of HKDMP, of its learning baselines and of its plus form."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from cosim_network.settings import Settings

LowerAlgorithm = Literal["mappo", "ppo", "maddpg"]


class HkdmpSettings(Settings):
    """A switch for each part of the method and for each of our additions, and the settings of its training."""

    kmeans: bool = True
    """K-means proposes the placement. Otherwise the DQN itself picks a server and its next RSU."""
    algorithm: LowerAlgorithm = "mappo"
    """The lower level: mappo and maddpg have central critics, and those of ppo see one device alone."""
    normalise: bool = True
    """Scale the lower level's state by its least and greatest values."""
    actors: int = Field(14, ge=1, le=1000)
    """Actors at the lower level, each with its critic. If there are more devices, several share one."""

    estimated_savings: bool = False
    """Our addition: the DQN sees the estimated saving and the price of a move, in place of coordinates."""
    estimated_costs: bool = False
    """Our addition: all devices share one actor, which sees the estimated cost of each choice and skips late ones."""
    crowding: bool = False
    """Our addition: those costs include a forecast of the crowd on each server."""
    externality: bool = False
    """Our addition: a device is also charged for the estimated cost that it adds to others on its server."""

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
    entropy_weight: float = Field(0.1, ge=0)
    """PPO's bonus for an undecided policy. Without enough, it stops trying its own CPU before it knows when to."""
    epochs: PositiveInt = 10
    """The lower level's passes over an episode. If this equals `batch_rows`, it takes one gradient step per slot."""
    batch_rows: PositiveInt = 10
    """An actor's transitions per gradient step."""
    hidden: tuple[PositiveInt, ...] = (32, 32)
    """Widths of every network's hidden layers."""

    @model_validator(mode="after")
    def _has_costs_to_add_to(self) -> Self:
        if (self.crowding or self.externality) and not self.estimated_costs:
            raise ValueError("crowding and externality need estimated_costs, which the agent hkdmp-plus has")
        return self


class HkdmpPlusSettings(HkdmpSettings):
    """The same, with our additions turned on."""

    estimated_savings: bool = True
    estimated_costs: bool = True
    crowding: bool = True
    externality: bool = True
    entropy_weight: float = Field(0.03, ge=0)
    epochs: PositiveInt = 4
    batch_rows: PositiveInt = 32
    hidden: tuple[PositiveInt, ...] = (64, 64)
