"""MADDPG (Lowe et al. 2017), the lower level of HKDMD, with an actor and a critic for each device."""

import numpy as np

from cosim_agents.hkdmp.episode import Episode
from cosim_agents.hkdmp.networks import Adams, Networks, beside, compiled, descend, forward, input_slope
from cosim_agents.hkdmp.scaling import TASK_INPUTS
from cosim_agents.hkdmp.settings import HkdmpSettings
from cosim_agents.learning.arithmetic import blend, softmax
from cosim_agents.learning.buffers import UniformReplay
from cosim_agents.learning.state import Singles, Stateful, column
from cosim_network.memory import Flags

TAU = 0.01
"""The fraction by which the target networks follow at each update."""
LOGIT_PENALTY = 0.003
"""The weight of an actor's squared logits, which keeps it exploring."""
_BUFFER_SLOTS = 10_000


class Maddpg:
    """Trains the `actors`. A critic sees the global state, and each actor's action as a probability for each choice."""

    def __init__(self, actors: Networks, settings: HkdmpSettings, rng: np.random.Generator) -> None:
        count, inputs, actions = settings.actors, int(actors.sizes[0]), int(actors.sizes[-1])
        self.actors, self._settings = actors, settings
        self.critics = Networks.new(count, (inputs + count * (TASK_INPUTS + actions), *settings.hidden, 1), rng)
        self.targets = actors.copy(), self.critics.copy()
        self._adams = Adams.new(actors, settings.learning_rate), Adams.new(self.critics, settings.learning_rate)
        columns = dict.fromkeys(["state", "next_state"], column(count, inputs))
        columns |= dict.fromkeys(["allowed", "next_allowed"], column(count, actions, dtype=bool))
        columns |= dict.fromkeys(["reward", "discount", "present"], column(count)) | {"action": column(count, actions)}
        self.buffer = UniformReplay(columns, _BUFFER_SLOTS, rng)
        self.parts: dict[str, Stateful] = {
            "buffer": self.buffer,
            "critics": self.critics,
            "target_actors": self.targets[0],
            "target_critics": self.targets[1],
            "actor_adams": self._adams[0],
            "critic_adams": self._adams[1],
        }

    def learn(self, episode: Episode) -> dict[str, float]:
        """Store the episode, take as many gradient steps as MAPPO would, and return statistics."""
        s = self._settings
        one_hot = np.eye(episode.allowed.shape[2], dtype=np.float32)[episode.action] * episode.present[..., None]
        slots = episode._asdict() | {"action": one_hot, "discount": s.lower_discount * episode.goes_on}
        slots |= {f"next_{name}": np.roll(slots[name], -1, 1) for name in ("state", "allowed")}
        self.buffer.add({name: array.swapaxes(0, 1) for name, array in slots.items()})

        batches, losses = max(episode.reward.shape[1] // s.batch_rows, 1), []
        for _ in range(s.epochs):
            drawn = self.buffer.sample(batches * s.batch_rows)[0]
            batched = {
                name: array.reshape(batches, s.batch_rows, *array.shape[1:]).swapaxes(1, 2).copy()
                for name, array in drawn.items()
            }
            for batch in range(batches):
                own = {name: array[batch] for name, array in batched.items()}
                losses.append(_update(self.actors, self.critics, *self.targets, *self._adams, **own))
        return {"value_loss": float(np.mean(losses))}


@compiled
def _update(
    actors: Networks, critics: Networks, target_actors: Networks, target_critics: Networks,
    actor_adams: Adams, critic_adams: Adams,
    state: Singles, allowed: Flags, action: Singles, reward: Singles, present: Singles,
    next_state: Singles, next_allowed: Flags, discount: Singles,
) -> float:  # fmt: skip
    """Step each critic and then its actor on a batch, whose arrays have an entry for each actor and slot."""
    (count, rows, actions), loss = action.shape, 0.0
    joint, next_joint = np.empty((2, rows, count * (TASK_INPUTS + actions)), np.float32)
    for i in range(count):
        _enter(joint, i, state[i], action[i])
        _enter(next_joint, i, next_state[i], softmax(forward(target_actors, i, next_state[i])[-1], next_allowed[i]))

    for i in range(count):
        # The critic's loss is mean((Q - reward - discount * the target networks' next Q)^2).
        next_q = forward(target_critics, i, beside(next_state[i], next_joint))[-1]
        view = beside(state[i], joint)
        valuing, by_q = forward(critics, i, view), np.empty((rows, 1), np.float32)
        for row in range(rows):
            td_error = present[i, row] * (valuing[-1][row, 0] - reward[i, row] - discount[i, row] * next_q[row, 0])
            by_q[row, 0], loss = 2 * td_error / rows, loss + td_error**2 / (rows * count)
        descend(critics, critic_adams, i, valuing, by_q)

        # The actor's is mean(penalty * |logits|^2 - Q), with its own action in place of the stored one.
        acting, own = forward(actors, i, state[i]), state.shape[2] + i * (TASK_INPUTS + actions) + TASK_INPUTS
        chances = softmax(acting[-1], allowed[i])
        for row in range(rows):
            by_q[row, 0] = -present[i, row] / rows
            for choice in range(actions):
                view[row, own + choice] = chances[row, choice]
        by_input, by_logit = input_slope(critics, i, forward(critics, i, view), by_q), np.empty_like(chances)
        for row in range(rows):
            mean = 0.0
            for choice in range(actions):
                mean += chances[row, choice] * by_input[row, own + choice]
            for choice in range(actions):
                penalty = 2 * LOGIT_PENALTY * acting[-1][row, choice] * allowed[i, row, choice] * present[i, row] / rows
                by_logit[row, choice] = chances[row, choice] * (by_input[row, own + choice] - mean) + penalty
        descend(actors, actor_adams, i, acting, by_logit)

        blend(target_actors.parameters[i], actors.parameters[i], TAU)
        blend(target_critics.parameters[i], critics.parameters[i], TAU)
    return loss


@compiled
def _enter(joint: Singles, actor: int, state: Singles, action: Singles) -> None:
    """Write an actor's task, position and action into its columns of what all critics see."""
    first = actor * (TASK_INPUTS + action.shape[1])
    for row in range(len(joint)):
        for index in range(TASK_INPUTS):
            joint[row, first + index] = state[row, index]
        for index in range(action.shape[1]):
            joint[row, first + TASK_INPUTS + index] = action[row, index]
