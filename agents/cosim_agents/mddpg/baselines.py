"""The learning baselines, on MDDPG's state and reward and with networks of its size."""

from itertools import product
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.models import Model
from cosim_agents.learning.policy import shares_of
from cosim_agents.learning.ppo import PPO
from cosim_agents.learning.settings import DQNSettings, PPOSettings
from cosim_agents.learning.state import Reals
from cosim_agents.mddpg.decisions import ADDITIONS, MigrationLearner, MigrationSettings, Transitions
from cosim_agents.mddpg.method import Mddpg, MddpgSettings
from cosim_agents.mddpg.process import CHOICES
from cosim_network.memory import Flags, Longs

_LOGIT_SCALE = 3  # so that A3C's first logits are about as noisy as MDDPG's


class PlainDdpgSettings(MddpgSettings):
    """MDDPG's settings, with its three changes to DDPG off."""

    noise: Literal["gaussian", "ou"] = "gaussian"
    """Independent exploration noise, or an Ornstein-Uhlenbeck process."""
    replay: Literal["uniform", "ranked"] = "uniform"
    """Replay evenly, or by the rank of the absolute TD error."""
    swa: bool = False
    """Take TD targets from a stochastic weight average of the target critic."""


class PlainDdpg(Mddpg):
    """Ours, to test the paper's three changes: plain DDPG, with white noise, uniform replay and no weight averaging."""

    Settings = PlainDdpgSettings


class DqnSettings(MigrationSettings, DQNSettings):
    """DQN's settings, with MDDPG's batch and schedule."""

    exploration_updates: PositiveInt = 10_000
    """Updates over which exploration decays. There is one update for each slot."""
    batch_rows: PositiveInt = 256
    """Transitions per gradient step."""
    warmup_rows: PositiveInt = 4000
    """Transitions gathered with random actions before learning starts."""
    learning_rate: PositiveFloat = 3e-4
    """Adam's step size."""
    dueling: bool = True
    """Learn the state's value apart from each action's advantage."""
    hindsight: Literal[False] = False
    """DQN has no critic to show anything to."""
    parts: int = Field(3, ge=1, le=10)
    """An action deals this many equal parts of a server's tasks out to its choices."""


class Dqn(MigrationLearner):
    """MDDPG's baseline: migration by DQN, which picks each server's shares from a fixed menu."""

    Settings = DqnSettings
    settings: DqnSettings
    fitted_settings = ("parts", "dueling", *ADDITIONS)
    model: Model[DQN]

    def build(self, seed: int, device: str) -> None:
        parts = self.settings.parts
        deals = [deal for deal in product(range(parts + 1), repeat=CHOICES) if sum(deal) == parts]
        self._menu = np.array(deals) / parts
        self.model = self.new_model(DQN, self.n_features, len(deals), self.settings, seed=seed, device=device)

    def exploit(self, state: Reals, mask: Flags) -> Reals:
        return self._menu[self.model.policy.choose(state, self._allowed(mask))]

    def explore(self, state: Reals, mask: Flags) -> tuple[Reals, Longs, Reals]:
        action = self.model.algorithm.act(state, self._allowed(mask))
        return self._menu[action], action, np.zeros(len(state))

    def remember(self, rows: Transitions) -> None:
        now, then, allowed = rows.decided, rows.following, self._allowed(rows.following.mask)
        self.model.algorithm.add(now.state, now.action, rows.reward, then.state, next_mask=allowed)

    def _allowed(self, mask: Flags) -> Flags:
        return ~mask @ self._menu.T == 0


class A3cSettings(MigrationSettings, PPOSettings):
    """The actor-critic's settings."""

    a2c: bool = True
    """One unclipped step on each rollout, as in A3C; false gives PPO."""
    rollout_rows: PositiveInt = 100
    """Transitions gathered for each gradient step. They must span several slots, since a slot has one reward."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's step size."""


class A3c(MigrationLearner):
    """MDDPG's baseline: migration by A3C in its synchronous form (A2C), with Gaussian logits of the shares."""

    Settings = A3cSettings
    settings: A3cSettings
    fitted_settings = ADDITIONS
    model: Model[PPO]

    def build(self, seed: int, device: str) -> None:
        self.model = self.new_model(
            PPO,
            self.n_features,
            CHOICES,
            self.settings,
            seed=seed,
            device=device,
            continuous=True,
            n_context=self.n_context,
        )

    def exploit(self, state: Reals, mask: Flags) -> Reals:
        return shares_of(_LOGIT_SCALE * self.model.policy.outputs(state), mask)

    def explore(self, state: Reals, mask: Flags) -> tuple[Reals, Reals, Reals]:
        logits, log_prob = self.model.algorithm.act(state)
        return shares_of(_LOGIT_SCALE * logits, mask), logits, log_prob

    def remember(self, rows: Transitions) -> None:
        self.model.algorithm.add(
            rows.decided.state,
            rows.decided.action,
            rows.reward,
            rows.following.state,
            log_prob=rows.decided.log_prob,
            agent=rows.number,
            context=rows.context,
            next_context=rows.next_context,
        )
