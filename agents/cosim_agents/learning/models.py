"""What every learning agent does alike: building its networks, saving and loading them, and resuming."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from cosim_agents.agent import Learner
from cosim_agents.learning.algorithm import Algorithm
from cosim_agents.learning.policy import Policy
from cosim_agents.learning.state import Arrays, check, section

Trained = TypeVar("Trained", bound=Algorithm, covariant=True)
Options = ParamSpec("Options")


class Part(Protocol):
    """What a learner saves as one piece, such as a `Model`."""

    def save(self, resumable: bool) -> Arrays:
        """What acting needs or, if `resumable`, what training needs."""

    def load(self, arrays: Arrays, resumable: bool) -> None:
        """Take back what `save` gave, from among the arrays of all the learner's parts."""


class Named:
    """A part whose arrays are kept under a name, so that others can stand beside it."""

    def __init__(self, name: str, part: Part) -> None:
        self._name, self._part = name, part

    def save(self, resumable: bool) -> Arrays:
        return {f"{self._name}.{key}": array for key, array in self._part.save(resumable).items()}

    def load(self, arrays: Arrays, resumable: bool) -> None:
        self._part.load(section(arrays, self._name), resumable)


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

    def save(self, resumable: bool) -> Arrays:
        """Its weights or, if `resumable`, its whole training state."""
        return self.algorithm.training_state() if resumable else self.algorithm.weights()

    def load(self, arrays: Arrays, resumable: bool = False) -> None:
        """Act with these weights, and in training go on from them. If `resumable`, they are a training state."""
        self._policy_updates = -1
        if resumable:
            self.algorithm.load_training_state(arrays)
            return
        self._policy = self._new_policy(arrays)
        if self._algorithm is not None:
            self._algorithm.load_weights(arrays)


class ModelLearner(Learner):
    """A learner whose `build` sets `model` to a `new_model`. One with several networks overrides `parts`."""

    fitted_settings: ClassVar[tuple[str, ...]] = ()
    """The names of the settings that its weights depend on."""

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
        new_policy = partial(Policy, n_inputs=n_inputs, n_actions=n_actions)
        return Model(new_policy, algorithm(n_inputs, n_actions, *args, **options) if self.training else None)

    def parts(self) -> Sequence[Part]:
        """All that a checkpoint holds."""
        return [self.model]

    def running_arrays(self) -> Arrays:
        """Arrays of its own that only training needs, such as a running mean. Resuming fills them in place."""
        return {}

    def fit(self) -> dict[str, object]:
        return {name: getattr(self.settings, name) for name in self.fitted_settings}

    def save(self) -> Arrays:
        return {key: array for part in self.parts() for key, array in part.save(False).items()}

    def load(self, arrays: Arrays) -> None:
        for part in self.parts():
            part.load(arrays, False)

    def save_training(self) -> Arrays:
        own = {key: array.copy() for key, array in self.running_arrays().items()}
        return {key: array for part in self.parts() for key, array in part.save(True).items()} | own

    def load_training(self, arrays: Arrays) -> None:
        own = self.running_arrays()
        check({key: array for key, array in arrays.items() if key in own}, own)
        for part in self.parts():
            part.load({key: array for key, array in arrays.items() if key not in own}, True)
        for key, array in own.items():
            array[...] = arrays[key]
