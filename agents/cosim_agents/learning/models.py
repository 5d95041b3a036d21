"""What every learning agent does alike: building its networks, saving and loading them, and resuming."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar, Concatenate, Generic, ParamSpec, TypeVar

from cosim_agents.agent import Learner
from cosim_agents.learning.algorithm import Algorithm
from cosim_agents.learning.policy import Policy
from cosim_agents.learning.state import Arrays, section

Trained = TypeVar("Trained", bound=Algorithm, covariant=True)
Options = ParamSpec("Options")


class Model(Generic[Trained]):
    """One network of an agent. `policy` acts on it without torch, and `algorithm` trains it."""

    def __init__(self, new_policy: Callable[[Arrays], Policy], algorithm: Trained | None) -> None:
        self._new_policy, self._algorithm = new_policy, algorithm
        self._policy_updates = -1

    @property
    def algorithm(self) -> Trained:
        """Its DQN, DDPG or PPO, which exists only in training."""
        assert self._algorithm is not None
        return self._algorithm

    @property
    def policy(self) -> Policy:
        """The weights that were loaded or, in training, those of the latest update."""
        if self._algorithm is not None and self._algorithm.updates != self._policy_updates:
            self._policy, self._policy_updates = self._new_policy(self._algorithm.weights()), self._algorithm.updates
        return self._policy

    def load(self, weights: Arrays) -> None:
        """Act with these weights, and in training go on from them."""
        self._policy = self._new_policy(weights)
        if self._algorithm is not None:
            self._algorithm.load_weights(weights)


class ModelLearner(Learner):
    """A learner whose `build` sets `model` to a `new_model`. One with several networks overrides `models`."""

    fitted_settings: ClassVar[tuple[str, ...]] = ()
    """The names of the settings that its weights depend on."""

    policy_class: ClassVar[type[Policy]] = Policy
    """What acts on its weights."""

    model: Model[Algorithm]

    def new_model(
        self,
        algorithm: Callable[Concatenate[int, int, Options], Trained],
        n_inputs: int,
        n_actions: int,
        *args: Options.args,
        **options: Options.kwargs,
    ) -> Model[Trained]:
        """A network of these sizes. `algorithm` is called with all that follows it, but only in training."""
        new_policy = partial(self.policy_class, n_inputs=n_inputs, n_actions=n_actions)
        return Model(new_policy, algorithm(n_inputs, n_actions, *args, **options) if self.training else None)

    def models(self) -> Mapping[str, Model[Algorithm]]:
        """Its networks, by the name under which a checkpoint holds their arrays."""
        return {"": self.model}

    def fit(self) -> dict[str, object]:
        return {name: getattr(self.settings, name) for name in self.fitted_settings}

    def save(self) -> Arrays:
        return self._gathered(Algorithm.weights)

    def load(self, arrays: Arrays) -> None:
        for name, model in self.models().items():
            model.load(section(arrays, name) if name else arrays)

    def save_training(self) -> Arrays:
        return self._gathered(Algorithm.training_state)

    def load_training(self, arrays: Arrays) -> None:
        for name, model in self.models().items():
            model.algorithm.load_training_state(section(arrays, name) if name else arrays)

    def _gathered(self, arrays_of: Callable[[Algorithm], Arrays]) -> Arrays:
        return {
            f"{name}.{key}" if name else key: array
            for name, model in self.models().items()
            for key, array in arrays_of(model.algorithm).items()
        }
