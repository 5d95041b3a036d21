"""Deep Q-learning (Mnih et al. 2015), with its double (van Hasselt 2016) and dueling (Wang 2016) forms."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cosim_agents.learning.algorithm import Algorithm
from cosim_agents.learning.buffers import UniformReplay, replay_buffer
from cosim_agents.learning.policy import masked, require_choice
from cosim_agents.learning.settings import DQNSettings
from cosim_agents.learning.state import Arrays, Reals, as_rows, column
from cosim_network.memory import Flags, Longs

if TYPE_CHECKING:
    from cosim_agents.learning.modules import ModuleFactory


class DQN(Algorithm):
    """Picks one of `n_actions` for each row.

    `module` builds a network to use in place of the MLP. It maps [rows, n_inputs] to [rows, n_actions],
    with one more output, the state's value, if dueling. `buffer` is a class to use in place of the settings' `replay`.
    """

    def __init__(
        self,
        n_inputs: int,
        n_actions: int,
        settings: DQNSettings,
        *,
        seed: int,
        device: str = "cpu",
        module: "ModuleFactory | None" = None,
        buffer: type[UniformReplay] | None = None,
    ) -> None:
        super().__init__(n_inputs, n_actions, settings, seed, device)
        self.settings = settings
        # Q = outputs @ head. The dueling head gives advantage - mean advantage + value.
        self._head = np.eye(n_actions, dtype=np.float32)
        if settings.dueling:
            self._head = np.vstack([self._head - 1 / n_actions, np.ones(n_actions, np.float32)])
        self.network, self._target = self._networks(2, n_inputs, len(self._head), module)
        self.optimiser = self._adam(self.network, settings.learning_rate)
        columns = {
            "obs": column(n_inputs),
            "action": column(dtype=np.int64),
            "reward": column(),
            "next_obs": column(n_inputs),
            "discount": column(),
            "next_mask": column(n_actions, dtype=bool),
        }
        rng = self._rng
        self.buffer = buffer(columns, settings.buffer_rows, rng) if buffer else replay_buffer(columns, settings, rng)
        self._training_parts = {"buffer": self.buffer, "target": self._target, "adam": self.optimiser}

    @property
    def epsilon(self) -> float:
        """The present chance of a random action."""
        s = self.settings
        if self.buffer.added < s.warmup_rows:
            return 1.0
        return self._decayed(s.epsilon_start, s.epsilon_end, s.exploration_updates)

    def q_values(self, obs: Reals) -> Reals:
        """The expected return of each row and action."""
        return self.network(self.normaliser(obs)) @ self._head

    def act(self, obs: Reals, mask: Flags | None = None, *, explore: bool = True) -> Longs:
        """An action for each row, among those that `mask` [rows, n_actions] allows."""
        scores = self.q_values(obs)
        if explore:
            at_random = self._rng.random((len(scores), 1)) < self.epsilon
            scores = np.where(at_random, self._rng.random(scores.shape), scores)
        return masked(scores, require_choice(mask)).argmax(1)

    def add(
        self,
        obs: Reals,
        action: ArrayLike,
        reward: ArrayLike,
        next_obs: Reals | None = None,
        discount: ArrayLike | None = None,
        *,
        next_mask: Flags | None = None,
    ) -> Longs:
        """Store transitions, and return ids by which `buffer` can amend them.

        `discount` is 0 where a row terminates and gamma^n where it spans n steps; a time limit is no
        termination. It defaults to the settings', or to 0 without `next_obs`.
        """
        values = {"obs": obs, "action": action, "reward": reward} | self._future(next_obs, discount)
        values["next_mask"] = True if next_mask is None else next_mask
        rows = as_rows(self.buffer.columns, len(obs), values)
        self._check_choices(rows["action"])
        self.normaliser.observe(rows["obs"])
        return self.buffer.add(rows)

    def update(self) -> dict[str, float]:
        """Take one gradient step and return its statistics; during warm-up, do and return nothing."""
        s = self.settings
        if self.buffer.added < s.warmup_rows:
            return {}
        batch, slots, importance = self.buffer.sample(s.batch_rows)
        target = batch["reward"]
        if batch["discount"].any():
            target = target + batch["discount"] * self._next_value(batch)

        head = self._head.T[batch["action"]]
        td_error = np.vecdot(self.network(self.normaliser(batch["obs"])), head) - target
        # The loss is mean(importance * huber(td_error)), and Huber's slope is the clipped error.
        slope = importance * td_error.clip(-s.huber_delta, s.huber_delta) / s.batch_rows
        self.optimiser.step(slope[:, None] * head)
        self.buffer.report(slots, td_error)

        self._progress.updates += 1
        if self.buffer.bootstraps and self.updates % s.target_period == 0:
            self._target.follow(self.network)
        return {"value_loss": float(td_error @ td_error) / s.batch_rows}

    def load_weights(self, weights: Arrays) -> None:
        super().load_weights(weights)
        self._target.follow(self.network)

    def _next_value(self, batch: Arrays) -> Reals:
        next_obs = self.normaliser(batch["next_obs"])
        values = self._target(next_obs) @ self._head
        scores = self.network(next_obs) @ self._head if self.settings.double else values
        return values[np.arange(len(values)), masked(scores, batch["next_mask"]).argmax(1)]
