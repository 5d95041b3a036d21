"""MDDPG: DDPG with Ornstein-Uhlenbeck noise, rank-based prioritised replay and stochastic weight averaging."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from cosim_agents.learning.ddpg import DDPG
from cosim_agents.learning.models import Model
from cosim_agents.learning.settings import DDPGSettings
from cosim_agents.learning.state import Reals
from cosim_agents.mddpg.decisions import CHOICES, CONTEXT, FEATURES, MigrationLearner, Transitions
from cosim_network.observations import Flags, Floats

_FEW_TASKS = 4


class MddpgSettings(DDPGSettings):
    """DDPG's settings, at the paper's values."""

    noise: Literal["gaussian", "ou"] = "ou"
    """Ornstein-Uhlenbeck exploration (Eq. 16), or independent noise."""
    replay: Literal["uniform", "ranked"] = "ranked"
    """Replay by the rank of the absolute TD error (Eq. 19 and 20), or evenly."""
    swa: bool = True
    """Take TD targets from a stochastic weight average of the target critic (Eq. 21)."""
    discount: float = Field(0.001, ge=0, le=1)
    """Worth of the next step's reward."""
    noise_start: float = Field(1.0, ge=0)
    """Standard deviation of the noise on the shares' logits when learning starts."""
    noise_end: float = Field(0.01, ge=0)
    """The paper's exploration rate: that deviation once it has decayed."""
    exploration_updates: PositiveInt = 2500
    """Updates over which it decays. There is one update for each step."""
    batch_rows: PositiveInt = 128
    """Transitions per gradient step."""
    warmup_rows: PositiveInt = 4000
    """Transitions gathered with random shares before learning starts."""
    saturation_penalty: float = Field(0.003, ge=0)
    """Weight of the squared logits in the actor's loss, which keeps shares from locking at 0 or 1."""


class Mddpg(MigrationLearner):
    """MDDPG: each server learns which shares of its tasks to migrate to its neighbours."""

    Settings = MddpgSettings
    fitted_settings = ("noise", "replay", "swa")
    model: Model[DDPG]

    def build(self, seed: int, device: str) -> None:
        self.model = self.new_model(
            DDPG, FEATURES, CHOICES, self.settings, seed=seed, device=device, shares=True, n_context=CONTEXT
        )

    def exploit(self, state: Floats, mask: Flags) -> Reals:
        return self.model.policy.shares(state, mask)

    def explore(self, state: Floats, mask: Flags) -> tuple[Reals, Reals, Floats]:
        shares = self.model.algorithm.act(state, mask)
        return shares, shares, np.zeros(len(state))

    def remember(self, rows: Transitions) -> None:
        # With few tasks, chance decides the split, so the critic learns from where they went. With many, a gap
        # means that a receiver was full, and only the shares that were asked for can teach it that.
        chance = np.minimum(_FEW_TASKS / rows.earned.tasks, 1)[:, None]
        self.model.algorithm.add(
            rows.decided.state,
            chance * rows.earned.sent + (1 - chance) * rows.decided.action,
            rows.earned.reward,
            rows.following.state,
            rows.discount,
            mask=rows.decided.mask,
            next_mask=rows.following.mask,
            context=rows.earned.context,
            next_context=rows.next_context,
        )
