"""Acting on trained weights without a learner."""

import numpy as np

from cosim_agents.learning.arithmetic import softmax
from cosim_agents.learning.networks import activations
from cosim_agents.learning.normaliser import Normaliser
from cosim_agents.learning.state import Arrays, Reals, Singles, check, section
from cosim_network.memory import Flags, Longs

# Finite, so that a forbidden action's probability times its logarithm is 0 and not NaN.
_FORBIDDEN = np.float32(-1e30)


class Policy:
    """The MLP in a learner's `weights()`. It acts as the learner does with `explore=False`.

    `layers` holds float32 pairs (weight[inputs, outputs], bias[outputs]), with a ReLU between layers.
    The first `n_actions` outputs belong to the actions. Any after them (a dueling network's state value,
    a Gaussian policy's spreads) matter only in training.
    """

    def __init__(self, weights: Arrays, n_inputs: int, n_actions: int) -> None:
        """Raise a ValueError if the weights are damaged or were trained for other sizes."""
        seen = section(weights, "inputs")
        self.normaliser = Normaliser(n_inputs, "min-max" if seen else "none")
        self.n_actions = n_actions

        template = {f"inputs.{name}": array for name, array in self.normaliser.state().items()}
        template["sizes.inputs_actions"] = np.array([n_inputs, n_actions])
        check_sizes(weights, n_inputs, n_actions)
        depth, width = max(1, len(section(weights, "network")) // 2), n_inputs
        for i in range(depth):
            outputs = np.size(weights.get(f"network.{i}.bias", ()))
            outputs = max(outputs, n_actions) if i == depth - 1 else outputs
            template[f"network.{i}.weight"] = np.empty((width, outputs))
            template[f"network.{i}.bias"] = np.empty(outputs)
            width = outputs
        check(weights, template)

        self.normaliser.load(seen)
        arrays = {name: np.array(a, np.float32) for name, a in section(weights, "network").items()}
        self.layers = [(arrays[f"{i}.weight"], arrays[f"{i}.bias"]) for i in range(depth)]

    def outputs(self, obs: Reals) -> Singles:
        """A score per row and action; for continuous PPO, the actions themselves."""
        return activations(self.layers, self.normaliser(obs))[-1][:, : self.n_actions]

    def choose(self, obs: Reals, mask: Flags | None = None) -> Longs:
        """The best allowed action of each row (DQN, discrete PPO)."""
        return masked(self.outputs(obs), require_choice(mask)).argmax(1)

    def bounded(self, obs: Reals) -> Singles:
        """Actions in [-1, 1] (DDPG)."""
        return np.tanh(self.outputs(obs))

    def shares(self, obs: Reals, mask: Flags | None = None) -> Singles:
        """Shares that sum to 1 over each row's allowed actions (DDPG), or their probabilities (PPO)."""
        return shares_of(self.outputs(obs), require_choice(mask))


def check_sizes(weights: Arrays, n_inputs: int, n_actions: int) -> None:
    """Raise a ValueError if the weights state other numbers of inputs and actions."""
    trained = np.ravel(weights.get("sizes.inputs_actions", ())).tolist()
    if len(trained) == 2 and trained != [n_inputs, n_actions]:
        raise ValueError(
            f"the weights were trained for {trained[0]} inputs and {trained[1]} actions, "
            f"but there are {n_inputs} inputs and {n_actions} actions here"
        )


def require_choice(mask: Flags | None) -> Flags | None:
    """Pass a mask on, unless one of its rows allows nothing."""
    if mask is not None and not mask.any(1).all():
        raise ValueError(f"row {mask.any(1).argmin()} of the mask allows no action")
    return mask


def masked(scores: Reals, mask: Flags | None) -> Reals:
    """Scores in which no action that the mask forbids (False) can win."""
    return scores if mask is None else np.where(mask, scores, _FORBIDDEN)


def shares_of(logits: Reals, mask: Flags | None) -> Singles:
    """The softmax over each row's allowed actions."""
    if mask is None or mask.shape != logits.shape:
        mask = np.broadcast_to(True if mask is None else mask, logits.shape).copy()
    return softmax(np.ascontiguousarray(logits, np.float32), mask)


def log_softmax(logits: Reals, mask: Flags | None) -> Reals:
    """Log-probabilities over each row's allowed actions."""
    logits = masked(logits, mask)
    logits = logits - logits.max(1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))
