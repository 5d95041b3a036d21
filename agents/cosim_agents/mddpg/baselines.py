"""The learning baselines, on MDDPG's state and reward and with networks of its size."""

from itertools import product
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.models import Model
from cosim_agents.learning.policy import log_softmax
from cosim_agents.learning.ppo import PPO
from cosim_agents.learning.settings import DQNSettings, PPOSettings
from cosim_agents.mddpg.decisions import CHOICES, CONTEXT, FEATURES, MigrationLearner, Transitions
from cosim_agents.mddpg.method import Mddpg, MddpgSettings
from cosim_network.memory import Flags, Floats, Longs

_LOGIT_SCALE = 3  # so that A3C's first logits are about as noisy as MDDPG's


class PlainDdpgSettings(MddpgSettings):
    """MDDPG's settings, with its three additions off."""

    noise: Literal["gaussian", "ou"] = "gaussian"
    """Independent exploration noise, or an Ornstein-Uhlenbeck process."""
    replay: Literal["uniform", "ranked"] = "uniform"
    """Replay evenly, or by the rank of the absolute TD error."""
    swa: bool = False
    """Take TD targets from a stochastic weight average of the target critic."""


class PlainDdpg(Mddpg):
    """Migration by plain DDPG: MDDPG with independent noise, uniform replay and no weight averaging."""

    Settings = PlainDdpgSettings


class DqnSettings(DQNSettings):
    """DQN's settings, with MDDPG's discount, batch and schedule."""

    discount: float = Field(0.001, ge=0, le=1)
    """Worth of the next step's reward."""
    exploration_updates: PositiveInt = 2500
    """Updates over which exploration decays. There is one update for each step."""
    batch_rows: PositiveInt = 128
    """Transitions per gradient step."""
    warmup_rows: PositiveInt = 4000
    """Transitions gathered with random actions before learning starts."""
    dueling: bool = True
    """Learn the state's value apart from each action's advantage."""
    parts: int = Field(4, ge=1, le=10)
    """An action deals this many equal parts of a server's tasks out to its choices."""


class Dqn(MigrationLearner):
    """Migration by DQN, which picks each server's shares from a fixed menu."""

    Settings = DqnSettings
    fitted_settings = ("parts", "dueling")
    model: Model[DQN]

    def build(self, seed: int, device: str) -> None:
        parts = self.settings.parts
        deals = [deal for deal in product(range(parts + 1), repeat=CHOICES) if sum(deal) == parts]
        self._menu = np.array(deals) / parts
        self.model = self.new_model(DQN, FEATURES, len(deals), self.settings, seed=seed, device=device)

    def exploit(self, state: Floats, mask: Flags) -> Floats:
        return self._menu[self.model.policy.choose(state, self._allowed(mask))]

    def explore(self, state: Floats, mask: Flags) -> tuple[Floats, Longs, Floats]:
        action = self.model.algorithm.act(state, self._allowed(mask))
        return self._menu[action], action, np.zeros(len(state))

    def remember(self, rows: Transitions) -> None:
        now, then, allowed = rows.decided, rows.following, self._allowed(rows.following.mask)
        self.model.algorithm.add(
            now.state, now.action, rows.earned.reward, then.state, rows.discount, next_mask=allowed
        )

    def _allowed(self, mask: Flags) -> Flags:
        return ~mask @ self._menu.T == 0


class A3cSettings(PPOSettings):
    """The actor-critic's settings, with MDDPG's discount."""

    a2c: bool = True
    """One unclipped step on each rollout, as in A3C; false gives PPO."""
    discount: float = Field(0.001, ge=0, le=1)
    """Worth of the next step's reward."""
    rollout_rows: PositiveInt = 64
    """Transitions gathered for each gradient step."""
    learning_rate: PositiveFloat = 3e-4
    """Adam's step size."""


class A3c(MigrationLearner):
    """Migration by A3C in its synchronous form (A2C), with Gaussian logits of the shares."""

    Settings = A3cSettings
    model: Model[PPO]

    def build(self, seed: int, device: str) -> None:
        self.model = self.new_model(
            PPO, FEATURES, CHOICES, self.settings, seed=seed, device=device, continuous=True, n_context=CONTEXT
        )

    def exploit(self, state: Floats, mask: Flags) -> Floats:
        return np.exp(log_softmax(_LOGIT_SCALE * self.model.policy.outputs(state), mask))

    def explore(self, state: Floats, mask: Flags) -> tuple[Floats, Floats, Floats]:
        logits, log_prob = self.model.algorithm.act(state)
        return np.exp(log_softmax(_LOGIT_SCALE * logits, mask)), logits, log_prob

    def remember(self, rows: Transitions) -> None:
        self.model.algorithm.add(
            rows.decided.state,
            rows.decided.action,
            rows.earned.reward,
            rows.following.state,
            rows.discount,
            log_prob=rows.decided.log_prob,
            agent=rows.number,
            context=rows.earned.context,
            next_context=rows.next_context,
        )
