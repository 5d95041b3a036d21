"""Deep deterministic policy gradient (Lillicrap et al. 2016), with an optional central critic (Lowe 2017)."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cosim_agents.learning.algorithm import Algorithm
from cosim_agents.learning.buffers import replay_buffer
from cosim_agents.learning.noise import OrnsteinUhlenbeck
from cosim_agents.learning.normaliser import Normaliser
from cosim_agents.learning.policy import require_choice, shares_of
from cosim_agents.learning.settings import DDPGSettings
from cosim_agents.learning.state import Arrays, Reals, Singles, as_rows, column
from cosim_network.memory import Flags, Longs

if TYPE_CHECKING:
    from cosim_agents.learning.modules import ModuleFactory


class DDPG(Algorithm):
    """Gives each row `n_actions` numbers: each in [-1, 1], or with `shares`, fractions that sum to 1.

    Masks apply to shares only. The critic alone sees `n_context` more inputs, such as the global state and
    the other agents' actions (MADDPG). `critic_module` builds a network from [observation, context, action] to
    [rows, 1], in place of the critic's MLP.
    """

    def __init__(
        self,
        n_inputs: int,
        n_actions: int,
        settings: DDPGSettings,
        *,
        seed: int,
        device: str = "cpu",
        shares: bool = False,
        n_context: int = 0,
        critic_module: "ModuleFactory | None" = None,
    ) -> None:
        super().__init__(n_inputs, n_actions, settings, seed, device)
        self.settings, self._shares, self._n_context = settings, shares, n_context
        self.network, self._target_actor = self._networks(2, n_inputs, n_actions, last_gain=0.1)
        critics = self._networks(2 + settings.swa, n_inputs + n_context + n_actions, 1, critic_module)
        # Without weight averaging, the critic behind the TD target is the target critic itself.
        self.critic, self._target_critic, self._td_critic = critics[0], critics[1], critics[-1]
        self.actor_optimiser = self._adam(self.network, settings.actor_learning_rate or settings.learning_rate)
        self.critic_optimiser = self._adam(self.critic, settings.learning_rate)
        self._context_normaliser = Normaliser(n_context, settings.normalise)
        theta = settings.ou_theta if settings.noise == "ou" else 1.0
        self._noise = OrnsteinUhlenbeck(n_actions, theta, self._rng)

        columns = {"obs": column(n_inputs), "action": column(n_actions), "reward": column()}
        columns |= {"next_obs": column(n_inputs), "discount": column()}
        if shares:
            columns |= dict.fromkeys(["mask", "next_mask"], column(n_actions, dtype=bool))
        if n_context:
            columns |= dict.fromkeys(["context", "next_context"], column(n_context))
        self.buffer = replay_buffer(columns, settings, self._rng)
        self._training_parts = {
            "buffer": self.buffer,
            "target_actor": self._target_actor,
            **dict(zip(["critic", "target_critic", "averaged_critic"], critics, strict=False)),
            "actor_adam": self.actor_optimiser,
            "critic_adam": self.critic_optimiser,
            "context": self._context_normaliser,
            "noise": self._noise,
        }

    def act(self, obs: Reals, mask: Flags | None = None, *, explore: bool = True) -> Singles:
        """Actions [rows, n_actions]. Correlated noise follows a row's number from call to call."""
        s = self.settings
        if require_choice(mask) is not None and not self._shares:
            raise ValueError("a mask applies to shares only")
        logits = self.network(self.normaliser(obs))
        if not explore:
            return self._squash(logits, mask)
        if self.buffer.added < s.warmup_rows:
            if self._shares:  # The softmax of these is uniform over all possible shares.
                return self._squash(-self._rng.gumbel(size=logits.shape).astype(np.float32), mask)
            return self._rng.uniform(-1, 1, logits.shape).astype(np.float32)
        noise = self._noise.draw(len(logits)) * self._decayed(s.noise_start, s.noise_end, s.exploration_updates)
        return self._squash(logits + noise, mask) if self._shares else (np.tanh(logits) + noise).clip(-1, 1)

    def restart_noise(self) -> None:
        """Make the coming noise independent of all so far, as for a new episode."""
        self._noise.restart()

    def q_values(self, obs: Reals, action: Reals, context: Reals | None = None) -> Singles:
        """The critic's expected return of each row."""
        return self.critic(np.hstack([self._critic_view(self.normaliser(obs), context), action]))[:, 0]

    def add(
        self,
        obs: Reals,
        action: Reals,
        reward: ArrayLike,
        next_obs: Reals | None = None,
        discount: ArrayLike | None = None,
        *,
        mask: Flags | None = None,
        next_mask: Flags | None = None,
        context: Reals | None = None,
        next_context: Reals | None = None,
    ) -> Longs:
        """Store transitions, and return ids by which `buffer` can amend them. See `DQN.add` on `discount`."""
        values = {
            "obs": obs,
            "action": action,
            "reward": reward,
            **self._future(next_obs, discount),
            "mask": True if mask is None else mask,
            "next_mask": True if next_mask is None else next_mask,
            "context": context,
            "next_context": 0.0 if next_obs is None else next_context,
        }
        rows = as_rows(self.buffer.columns, len(obs), values)
        self.normaliser.observe(rows["obs"])
        if self._n_context:
            self._context_normaliser.observe(rows["context"])
        return self.buffer.add(rows)

    def update(self) -> dict[str, float]:
        """Step the critic, then the actor, and return statistics; during warm-up, do and return nothing."""
        s = self.settings
        if self.buffer.added < s.warmup_rows:
            return {}
        batch, slots, importance = self.buffer.sample(s.batch_rows)
        obs, mask = self.normaliser(batch["obs"]), batch.get("mask")
        view = self._critic_view(obs, batch.get("context"))
        target = batch["reward"]
        if batch["discount"].any():
            target = target + batch["discount"] * self._next_value(batch)

        # The critic's loss is mean(importance * td_error^2).
        td_error = self.critic(np.concatenate([view, batch["action"]], 1))[:, 0] - target
        self.critic_optimiser.step((2 / s.batch_rows * importance * td_error)[:, None])
        self.buffer.report(slots, td_error)

        # The actor's loss is mean(saturation_penalty * |logits|^2 - Q), over the allowed logits.
        logits = self.network(obs)
        action = self._squash(logits, mask)
        q = self.critic(np.concatenate([view, action], 1))
        by_action = self.critic.input_gradient(np.ones_like(q))[:, -self.n_actions :]
        if self._shares:
            by_logit = action * (by_action - np.vecdot(action, by_action)[:, None])
            logits = logits * batch["mask"]
        else:
            by_logit = by_action * (1 - action**2)
        self.actor_optimiser.step((2 * s.saturation_penalty * logits - by_logit) / s.batch_rows)

        self._progress.updates += 1
        if self.buffer.bootstraps:
            self._target_actor.follow(self.network, s.tau)
            self._target_critic.follow(self.critic, s.tau)
            if s.swa and self.updates % s.swa_period == 0:
                snapshots = min(self.updates // s.swa_period, s.swa_window or self.updates)
                self._td_critic.follow(self._target_critic, 1 / snapshots)
        return {"value_loss": float(td_error @ td_error) / len(q), "mean_value": float(q.sum()) / len(q)}

    def load_weights(self, weights: Arrays) -> None:
        super().load_weights(weights)
        self._target_actor.follow(self.network)

    def _squash(self, logits: Reals, mask: Flags | None) -> Singles:
        return shares_of(logits, mask) if self._shares else np.tanh(logits)

    def _critic_view(self, scaled_obs: Reals, context: Reals | None) -> Singles:
        if context is None:
            return scaled_obs
        return np.concatenate([scaled_obs, self._context_normaliser(context)], 1)

    def _next_value(self, batch: Arrays) -> Singles:
        obs = self.normaliser(batch["next_obs"])
        action = self._squash(self._target_actor(obs), batch.get("next_mask"))
        view = self._critic_view(obs, batch.get("next_context"))
        return self._td_critic(np.concatenate([view, action], 1))[:, 0]
