"""MDDPG: DDPG with Ornstein-Uhlenbeck noise, rank-based prioritised replay and stochastic weight averaging."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from cosim_agents.learning.ddpg import DDPG
from cosim_agents.learning.models import Model
from cosim_agents.learning.settings import DDPGSettings
from cosim_agents.learning.state import Reals
from cosim_agents.mddpg.credit import with_hindsight
from cosim_agents.mddpg.decisions import ADDITIONS, MigrationLearner, MigrationSettings, Transitions
from cosim_agents.mddpg.process import CHOICES
from cosim_network.memory import Flags


class MddpgSettings(MigrationSettings, DDPGSettings):
    """DDPG's settings, at the paper's values where it gives any."""

    noise: Literal["gaussian", "ou"] = "ou"
    """Ornstein-Uhlenbeck exploration (Eq. 16), or independent noise."""
    noise_start: float = Field(2.0, ge=0)
    """Standard deviation of the noise on the shares' logits when learning starts."""
    noise_end: float = Field(0.01, ge=0)
    """The paper's exploration rate: that deviation once it has decayed."""
    exploration_updates: PositiveInt = 10_000
    """Updates over which it decays. There is one update for each slot."""
    replay: Literal["uniform", "ranked"] = "ranked"
    """Replay by the rank of the absolute TD error (Eq. 19 and 20), or evenly."""
    rank_exponent: float = Field(0.3, ge=0)
    """Ranked replay samples in proportion to (1 / rank) to this power (zeta)."""
    importance_exponent: float = Field(0, ge=0, le=1)
    """How much of ranked replay's bias importance weights undo. The paper has none (Eq. 15)."""
    swa: bool = True
    """Take TD targets from a stochastic weight average of the target critic (Eq. 21)."""
    swa_window: PositiveInt | None = None
    """Snapshots weigh equally up to this many, and then older ones fade. In the paper they never do."""
    batch_rows: PositiveInt = 256
    """Transitions per gradient step."""
    warmup_rows: PositiveInt = 4000
    """Transitions gathered with random shares before learning starts."""
    saturation_penalty: float = Field(0, ge=0)
    """Weight of the squared logits in the actor's loss. The paper has no such term (Eq. 18)."""


class Mddpg(MigrationLearner):
    """The paper's MDDPG: each server learns which shares of its arriving tasks to migrate to its neighbours."""

    Settings = MddpgSettings
    settings: MddpgSettings
    fitted_settings = ("noise", "replay", "swa", *ADDITIONS)
    model: Model[DDPG]

    def build(self, seed: int, device: str) -> None:
        self.model = self.new_model(
            DDPG,
            self.n_features,
            CHOICES,
            self.settings,
            seed=seed,
            device=device,
            shares=True,
            n_context=self.n_context,
        )

    def reset(self) -> None:
        super().reset()
        if self.training:
            self.model.algorithm.restart_noise()

    def exploit(self, state: Reals, mask: Flags) -> Reals:
        return self.model.policy.shares(state, mask)

    def explore(self, state: Reals, mask: Flags) -> tuple[Reals, Reals, Reals]:
        shares = self.model.algorithm.act(state, mask)
        return shares, shares, np.zeros(len(state))

    def remember(self, rows: Transitions) -> None:
        now, then = rows.decided, rows.following
        shares = np.asarray(now.action, np.float32)
        self.model.algorithm.add(
            now.state,
            with_hindsight(shares, rows.earned) if rows.earned else shares,
            rows.reward,
            then.state,
            mask=now.mask,
            next_mask=then.mask,
            context=rows.context,
            next_context=rows.next_context,
        )
