"""MDDPG with those of our additions that help."""

from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.mddpg.method import Mddpg, MddpgSettings


class MddpgPlusSettings(MddpgSettings):
    """MDDPG's settings with four additions on, and with the values that suit their shorter training."""

    detailed_state: bool = True
    """Choose among the neighbours with the least backlog, and see seven features of each in place of two."""
    own_reward: bool = True
    """Reward each decision by the delay that its own tasks suffer and cause, in place of the mean of all."""
    hindsight: bool = True
    """Show the critic where the slot's tasks really went."""
    saturation_penalty: float = Field(0.003, ge=0)
    """Weight of the squared logits in the actor's loss, which keeps shares from locking at 0 or 1."""
    hidden: tuple[PositiveInt, ...] = (64, 64)
    """Widths of the hidden ReLU layers."""
    reward_scale: PositiveFloat = 1.0
    """Rewards are multiplied by this."""
    batch_rows: PositiveInt = 128
    """Transitions per gradient step."""
    exploration_updates: PositiveInt = 2500
    """Updates over which the noise decays. There is one update for each slot."""


class MddpgPlus(Mddpg):
    """Ours: MDDPG with a more detailed state, and a reward for each server's own decision."""

    Settings = MddpgPlusSettings
    episodes = 30
