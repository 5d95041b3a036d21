"""What DQN, DDPG and PPO share: seeding, input scaling, saving and loading."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cosim_agents.learning.networks import MLP, Adam, Network
from cosim_agents.learning.normaliser import Normaliser
from cosim_agents.learning.policy import check_sizes
from cosim_agents.learning.settings import LearnerSettings
from cosim_agents.learning.state import Arrays, Progress, Reals, Stateful, gather, scatter
from cosim_network.memory import Longs

if TYPE_CHECKING:
    from cosim_agents.learning.modules import ModuleFactory


class _Sizes:
    """Records the problem's sizes beside the weights, whose shapes alone leave them open."""

    def __init__(self, n_inputs: int, n_actions: int) -> None:
        self._sizes = np.array([n_inputs, n_actions])

    def state(self) -> Arrays:
        return {"inputs_actions": self._sizes}

    def load(self, state: Arrays) -> None:
        pass


class Algorithm:
    """The base of DQN, DDPG and PPO. One seed and one sequence of calls give one set of weights."""

    network: Network
    """The network that acts."""
    _training_parts: dict[str, Stateful]
    """What training needs and acting does not. The buffer comes first: only its load can still fail."""

    def __init__(self, n_inputs: int, n_actions: int, settings: LearnerSettings, seed: int, device: str) -> None:
        self.n_inputs, self.n_actions = n_inputs, n_actions
        self.normaliser = Normaliser(n_inputs, settings.normalise)
        self._progress = Progress(seed)
        self._rng = self._progress.rng
        self._hidden, self._discount, self._device = settings.hidden, settings.discount, device
        self._optimisers: list[Adam] = []

    @property
    def updates(self) -> int:
        """How many calls of `update` have learned something."""
        return self._progress.updates

    def set_learning_rate(self, learning_rate: float) -> None:
        """Use this step size for all of its networks from now on."""
        for optimiser in self._optimisers:
            optimiser.learning_rate = learning_rate

    def updated(self, times: int) -> dict[str, float]:
        """Call `update` so many times, and return the mean of each of its statistics."""
        learned = [figures for _ in range(times) if (figures := self.update())]
        return {name: float(np.mean([each[name] for each in learned])) for name in (learned[0] if learned else ())}

    def update(self) -> dict[str, float]:
        """Learn once and return statistics; with too few transitions, do and return nothing."""
        raise NotImplementedError

    def weights(self) -> Arrays:
        """A copy of what acting needs. `Policy` acts on an MLP's."""
        return gather(self._acting_parts())

    def load_weights(self, weights: Arrays) -> None:
        """Act with these weights, or raise a ValueError that names what does not fit."""
        check_sizes(weights, self.n_inputs, self.n_actions)
        scatter(self._acting_parts(), weights)

    def training_state(self) -> Arrays:
        """A copy of all that a learner with the same settings needs to carry on exactly as this one would."""
        return gather(self._all_parts())

    def load_training_state(self, state: Arrays) -> None:
        """Resume from `training_state`, or raise a ValueError that names what does not fit."""
        check_sizes(state, self.n_inputs, self.n_actions)
        scatter(self._all_parts(), state)

    def _acting_parts(self) -> dict[str, Stateful]:
        sizes = _Sizes(self.n_inputs, self.n_actions)
        return {"sizes": sizes, "network": self.network, "inputs": self.normaliser}

    def _all_parts(self) -> dict[str, Stateful]:
        return self._training_parts | self._acting_parts() | {"progress": self._progress}

    def _networks(
        self, copies: int, inputs: int, outputs: int, module: "ModuleFactory | None" = None, last_gain: float = 1.0
    ) -> list[Network]:
        """Identical new networks: the caller's module if there is one, or else MLPs."""
        seed = int(self._rng.integers(2**63))
        new_mlp = partial(MLP, (inputs, *self._hidden, outputs), seed, last_gain)
        if module is None and self._device == "cpu":
            return [new_mlp() for _ in range(copies)]

        from cosim_agents.learning.modules import ModuleNetwork, TorchMLP  # torch takes seconds to load

        return [ModuleNetwork(module or partial(TorchMLP, new_mlp()), seed, self._device) for _ in range(copies)]

    def _adam(self, network: Network, learning_rate: float, max_norm: float | None = None) -> Adam:
        self._optimisers.append(Adam(network, learning_rate, max_norm))
        return self._optimisers[-1]

    def _future(self, next_obs: Reals | None, discount: ArrayLike | None) -> dict[str, ArrayLike]:
        """A transition's `next_obs` and `discount`. Without a next observation, it terminates."""
        if next_obs is not None:
            return {"next_obs": next_obs, "discount": self._discount if discount is None else discount}
        if discount is not None and np.any(discount):
            raise ValueError("a discount above 0 needs next_obs")
        return {"next_obs": 0.0, "discount": 0.0}

    def _check_choices(self, action: Longs) -> None:
        if np.count_nonzero((action < 0) | (action >= self.n_actions)):
            raise ValueError(f"actions must lie between 0 and {self.n_actions - 1}")

    def _decayed(self, start: float, end: float, updates: int) -> float:
        return start + (end - start) * min(1.0, self.updates / updates)
