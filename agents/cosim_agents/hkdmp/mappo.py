"""MAPPO as the paper has it, with an actor and a critic for each device (Eqs. 26 to 34)."""

import math

import numpy as np

from cosim_agents.hkdmp.episode import Episode
from cosim_agents.hkdmp.networks import Adams, Networks, beside, compiled, descend, forward
from cosim_agents.hkdmp.scaling import TASK_INPUTS
from cosim_agents.hkdmp.settings import HkdmpSettings
from cosim_agents.learning.arithmetic import softmax
from cosim_agents.learning.ppo import advantages
from cosim_agents.learning.state import Singles, Stateful

_LEAST_CHANCE = 1e-30


class Mappo:
    """Trains the `actors`. Under `algorithm: ppo` a critic sees its own device alone, and not the global state.

    The old actors and critics are the networks as they stood during the episode.
    """

    def __init__(self, actors: Networks, settings: HkdmpSettings, rng: np.random.Generator) -> None:
        self.actors, self._settings, self._rng = actors, settings, rng
        self._global_inputs = TASK_INPUTS * settings.actors if settings.algorithm == "mappo" else 0
        self.critics = Networks.new(settings.actors, (actors.sizes[0] + self._global_inputs, *settings.hidden, 1), rng)
        self._adams = Adams.new(actors, settings.learning_rate), Adams.new(self.critics, settings.learning_rate)
        self.parts: dict[str, Stateful] = {
            "critics": self.critics,
            "actor_adams": self._adams[0],
            "critic_adams": self._adams[1],
        }

    def learn(self, episode: Episode) -> dict[str, float]:
        """Take `epochs` passes over the episode, and return statistics."""
        s, (actors, slots), present = self._settings, episode.reward.shape, episode.present
        shared = episode.global_state[:, : self._global_inputs].copy()
        chances, value = _judged(self.actors, self.critics, episode, shared)

        discount = np.float32(s.lower_discount) * episode.goes_on
        td_error = (episode.reward + discount * np.roll(value, -1, 1) - value) * present
        whose = np.arange(actors).repeat(slots)
        advantage = advantages(td_error.ravel(), s.gae_lambda * discount.ravel(), whose).reshape(actors, slots)
        standardised = (advantage - advantage[present].mean()) / (advantage[present].std() + np.float32(1e-8))
        old_chance = np.take_along_axis(chances, episode.action[..., None], 2)[..., 0]
        aims = np.stack([old_chance, standardised, value + advantage], 2)

        learners = self.actors, self.critics, *self._adams
        for _ in range(s.epochs):
            order = self._rng.permutation(slots)
            shuffled = Episode._make(field.take(order, 1) for field in episode), shared[order], aims.take(order, 1)
            _pass(*learners, *shuffled, s.batch_rows, s.clip, s.entropy_weight)
        entropy = -np.vecdot(chances, np.log(chances + _LEAST_CHANCE))
        return {"value_loss": float(np.mean(advantage[present] ** 2)), "entropy": float(entropy[present].mean())}


@compiled
def _judged(actors: Networks, critics: Networks, episode: Episode, shared: Singles) -> tuple[Singles, Singles]:
    """Each action's probability, and each state's value."""
    chances, value = np.empty(episode.allowed.shape, np.float32), np.empty(episode.reward.shape, np.float32)
    for i in range(len(value)):
        own = softmax(forward(actors, i, episode.state[i])[-1], episode.allowed[i])
        worth = forward(critics, i, beside(episode.state[i], shared))[-1]
        for slot in range(len(worth)):
            value[i, slot] = worth[slot, 0]
            for action in range(own.shape[1]):
                chances[i, slot, action] = own[slot, action]
    return chances, value


@compiled
def _pass(
    actors: Networks, critics: Networks, actor_adams: Adams, critic_adams: Adams,
    episode: Episode, shared: Singles, aims: Singles, batch_rows: int, clip: float, entropy_weight: float,
) -> None:  # fmt: skip
    """A gradient step for each batch of slots. `aims` holds the action's old probability, its advantage and return."""
    slots = len(shared)
    batches = max(slots // batch_rows, 1)
    for i in range(len(aims)):
        for batch in range(batches):
            first, end = batch * slots // batches, (batch + 1) * slots // batches
            state = episode.state[i, first:end]
            acting, valuing = forward(actors, i, state), forward(critics, i, beside(state, shared[first:end]))
            chances = softmax(acting[-1], episode.allowed[i, first:end])
            by_logit, by_value = np.empty_like(chances), np.empty_like(valuing[-1])
            for row, slot in enumerate(range(first, end)):
                taken, weight = episode.action[i, slot], episode.present[i, slot] / (end - first)
                old_chance, advantage, expected_return = aims[i, slot, 0], aims[i, slot, 1], aims[i, slot, 2]

                # The actor's loss is -mean(min(ratio * A, clipped ratio * A) + entropy_weight * entropy).
                ratio = chances[row, taken] / max(old_chance, _LEAST_CHANCE)
                push = ratio * advantage * (ratio <= 1 + clip if advantage > 0 else ratio >= 1 - clip)
                entropy = 0.0
                for action in range(chances.shape[1]):
                    by_logit[row, action] = math.log(chances[row, action] + np.float32(_LEAST_CHANCE))
                    entropy -= chances[row, action] * by_logit[row, action]
                for action in range(chances.shape[1]):
                    chance, surprise = chances[row, action], by_logit[row, action] + entropy
                    gain = push * ((action == taken) - chance) - entropy_weight * chance * surprise
                    by_logit[row, action] = -weight * gain

                # The critic's is mean((value - return)^2).
                by_value[row, 0] = 2 * weight * (valuing[-1][row, 0] - expected_return)
            descend(actors, actor_adams, i, acting, by_logit)
            descend(critics, critic_adams, i, valuing, by_value)
