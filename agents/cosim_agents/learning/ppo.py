"""Proximal policy optimisation (Schulman et al. 2017), with an optional central critic (Yu et al. 2022)."""

import numpy as np
from numpy.typing import ArrayLike

from cosim_agents.learning.algorithm import Algorithm
from cosim_agents.learning.buffers import Rollout
from cosim_agents.learning.distributions import Categorical, Gaussian
from cosim_agents.learning.normaliser import Normaliser
from cosim_agents.learning.policy import require_choice
from cosim_agents.learning.settings import PPOSettings
from cosim_agents.learning.state import Arrays, Reals, as_rows, column
from cosim_network.memory import Flags, Ints


class PPO(Algorithm):
    """Picks one of `n_actions` for each row or, if `continuous`, that many unbounded numbers.

    The critic alone sees `n_context` more inputs, such as the global state (MAPPO).
    """

    def __init__(
        self,
        n_inputs: int,
        n_actions: int,
        settings: PPOSettings,
        *,
        seed: int,
        device: str = "cpu",
        continuous: bool = False,
        n_context: int = 0,
    ) -> None:
        super().__init__(n_inputs, n_actions, settings, seed, device)
        self.settings, self._continuous, self._n_context = settings, continuous, n_context
        (self.network,) = self._networks(1, n_inputs, n_actions * (1 + continuous), last_gain=0.01)
        (self.critic,) = self._networks(1, n_inputs + n_context, 1)
        self.actor_optimiser = self._adam(self.network, settings.learning_rate, settings.max_gradient_norm)
        self.critic_optimiser = self._adam(self.critic, settings.learning_rate, settings.max_gradient_norm)
        self._context_normaliser = Normaliser(n_context, settings.normalise)

        columns = dict.fromkeys(["obs", "next_obs"], column(n_inputs))
        columns |= dict.fromkeys(["log_prob", "reward", "discount"], column())
        columns |= {"agent": column(dtype=np.int64), "last": column(dtype=bool)}
        if continuous:
            columns |= {"action": column(n_actions)}
        else:
            columns |= {"action": column(dtype=np.int64), "mask": column(n_actions, dtype=bool)}
        if n_context:
            columns |= dict.fromkeys(["context", "next_context"], column(n_context))
        self.rollout = Rollout(columns)
        self._training_parts = {
            "rollout": self.rollout,
            "critic": self.critic,
            "actor_adam": self.actor_optimiser,
            "critic_adam": self.critic_optimiser,
            "context": self._context_normaliser,
        }

    def act(self, obs: Reals, mask: Flags | None = None, *, explore: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Actions, and their log-probabilities for `add`: the policy may change before the rewards arrive."""
        if require_choice(mask) is not None and self._continuous:
            raise ValueError("a mask applies to discrete actions only")
        if explore:
            self.normaliser.observe(obs)
        policy = self._policy(self.normaliser(obs), mask)
        action: np.ndarray = policy.sample(self._rng) if explore else policy.mode()
        return action, policy.log_prob(action)

    def values(self, obs: Reals, context: Reals | None = None) -> Reals:
        """The critic's expected return of each row."""
        return self.critic(self._critic_view(obs, context))[:, 0]

    def add(
        self,
        obs: Reals,
        action: ArrayLike,
        reward: ArrayLike,
        next_obs: Reals | None = None,
        discount: ArrayLike | None = None,
        *,
        log_prob: Reals,
        agent: ArrayLike,
        last: ArrayLike = False,
        mask: Flags | None = None,
        context: Reals | None = None,
        next_context: Reals | None = None,
    ) -> None:
        """Store transitions. See `DQN.add` on `discount`.

        The rows of one `agent` id form a trajectory, in the order of adding. `last` marks a row after which the id
        starts afresh without having terminated, as at a time limit. An agent that leaves needs no mark.
        """
        values = {
            "obs": obs,
            "action": action,
            "reward": reward,
            **self._future(next_obs, discount),
            "log_prob": log_prob,
            "agent": agent,
            "last": last,
            "mask": True if mask is None else mask,
            "context": context,
            "next_context": 0.0 if next_obs is None else next_context,
        }
        rows = as_rows(self.rollout.columns, len(obs), values)
        if not self._continuous:
            self._check_choices(rows["action"])
        self.rollout.add(rows)

    def update(self) -> dict[str, float]:
        """Learn from the rollout and return statistics; until it is full, do and return nothing."""
        s, size = self.settings, len(self.rollout)
        if size < s.rollout_rows:
            return {}
        rows = self.rollout.rows()
        self.rollout.clear()
        if self._n_context:
            self._context_normaliser.observe(rows["context"])

        view = self._critic_view(rows["obs"], rows.get("context"))
        values = self.critic(view)[:, 0]
        td_error = rows["reward"] - values
        if rows["discount"].any():
            td_error += rows["discount"] * self.values(rows["next_obs"], rows.get("next_context"))
        carry = s.gae_lambda * rows["discount"] * ~rows["last"]
        advantage = advantages(td_error, carry, rows["agent"])
        data: Arrays = {name: rows[name] for name in ("action", "log_prob", "mask") if name in rows}
        data |= {"view": view, "return": values + advantage}
        data["advantage"] = (advantage - advantage.mean()) / (advantage.std() + 1e-8) if size > 1 else advantage

        epochs, batches = (1, 1) if s.a2c else (s.epochs, max(1, size // s.batch_rows))
        for _ in range(epochs):
            for chosen in np.array_split(self._rng.permutation(size), batches):
                policy = self._learn({name: array.take(chosen, 0) for name, array in data.items()})
        self._progress.updates += 1
        return {"value_loss": float(np.mean(advantage**2)), "entropy": float(policy.entropy().mean())}

    def _learn(self, batch: Arrays) -> Categorical | Gaussian:
        """One gradient step of each network. Returns the policy as it stood before."""
        s, size = self.settings, len(batch["view"])
        policy = self._policy(batch["view"][:, : self.n_inputs], batch.get("mask"))
        log_ratio = policy.log_prob(batch["action"]) - batch["log_prob"]
        ratio = np.exp(np.minimum(log_ratio, 20))  # Capped short of overflow.
        advantage = batch["advantage"]
        if s.a2c:
            # It climbs mean(advantage * log_prob). Actions of an older policy are weighed down (Espeholt et al.
            # 2018), or the policy would flee ever faster from bad ones that it no longer takes.
            slope = advantage * np.minimum(ratio, 1)
        else:
            # The slope of min(ratio * advantage, clipped ratio * advantage) in log_prob.
            slope = advantage * ratio * np.where(advantage > 0, ratio <= 1 + s.clip, ratio >= 1 - s.clip)
        self.actor_optimiser.step(policy.gradient(batch["action"], slope, s.entropy_weight) / -size)

        # The critic's loss is mean((value - return)^2) / 2.
        self.critic_optimiser.step((self.critic(batch["view"]) - batch["return"][:, None]) / size)
        return policy

    def _policy(self, scaled_obs: Reals, mask: Flags | None) -> Categorical | Gaussian:
        outputs = self.network(scaled_obs)
        return Gaussian(outputs) if self._continuous else Categorical(outputs, mask)

    def _critic_view(self, obs: Reals, context: Reals | None) -> Reals:
        if context is None:
            return self.normaliser(obs)
        return np.concatenate([self.normaliser(obs), self._context_normaliser(context)], 1)


def advantages(td_error: Reals, carry: Reals, agent: Ints) -> Reals:
    """Generalised advantage estimates: a row's TD error, plus `carry` times its agent's next advantage."""
    backwards = np.argsort(agent, kind="stable")[::-1]
    sums, running, previous = [], 0.0, None
    for error, factor, who in zip(*(a[backwards].tolist() for a in (td_error, carry, agent)), strict=True):
        running = error + factor * running if who == previous else error
        previous = who
        sums.append(running)
    result = np.empty_like(td_error)
    result[backwards] = sums
    return result
