"""The protocol that every policy follows, ours and yours."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from cosim_network import settings
from cosim_network.estimating import Rule
from cosim_network.memory import Flags
from cosim_network.observations import Devices, Observation, Point, StepResult, System
from cosim_network.workload.settings import DeviceKind
from cosim_network.workload.tasks import Tasks

Arrays = dict[str, NDArray[Any]]


class Agent:
    """A policy. Override `act`, and what else you need."""

    points: ClassVar[tuple[Point, ...]] = ("offloading",)
    """The decision points at which it acts."""

    device_classes: ClassVar[tuple[DeviceKind, ...] | None] = None
    """Those whose tasks it admits and offloads, unless the scenario says otherwise. None means all."""

    Settings: ClassVar[type[settings.Settings]] = settings.Settings
    """Its settings, which scenarios and `--set` fill in, and which it finds in `self.settings`."""

    settings: Any
    system: System
    rng: np.random.Generator
    """A random stream of its own, seeded by the run."""

    def __repr__(self) -> str:
        return f"<agent {type(self).__name__}>"

    def reset(self) -> None:
        """Prepare for a run or an episode. `settings`, `system` and `rng` are set by now."""

    def act(self, observation: Observation) -> Any:
        """The action for `observation.point`."""
        raise NotImplementedError(f"{type(self).__name__} needs a method act(self, observation)")

    def offloading_rule(self) -> Rule | None:
        """A compiled rule that takes this agent's offloading decisions in the coming step, in place of `act`."""
        return None

    def claim(self, tasks: Tasks, devices: Devices) -> Flags:
        """Which of these `tasks` it will offload. If this is overridden, the agents listed before it keep the rest.

        It must keep each application whole, and give the same answer when asked again. `devices` are those on the map.
        """
        return np.ones(tasks.rows, bool)

    def hear(self, result: StepResult) -> None:
        """Take note of a step's `result`. It comes after every step, in training and in evaluation."""

    def steer(self, result: StepResult, traffic: Any) -> None:
        """Set vehicles' speeds or routes after a step. Overriding this makes SUMO wait for every step."""

    def server_columns(self) -> Arrays:
        """Columns of its own for this step's rows of the `servers` table."""
        return {}


class RuleAgent(Agent):
    """An offloading policy that is a compiled rule. The kernel runs it itself, unless a subclass overrides `act`."""

    def compiled(self) -> Rule:
        """The rule for this run."""
        raise NotImplementedError

    def reset(self) -> None:
        self._rule = self.compiled()

    def offloading_rule(self) -> Rule | None:
        return self._rule if type(self).act is RuleAgent.act else None

    def act(self, observation: Observation) -> Any:
        return self._rule.action(observation)


class Learner(Agent):
    """A policy that `cosim train` trains. It never runs without weights."""

    episodes: ClassVar[int] = 100
    """How long it trains unless told otherwise."""

    training: bool = False
    """Whether it should explore and learn."""

    progress: float = 1.0
    """The share of the training's episodes that is done, for schedules."""

    def build(self, seed: int, device: str) -> None:
        """Make the untrained networks, once, before the first `reset`. `training` and `system` are set.

        Args:
            seed: The training's seed, for the first weights and any other random stream of its own.
            device: Where torch should keep the networks, such as "cpu" or "cuda".
        """

    def fit(self) -> dict[str, Any]:
        """What its weights depend on, by name. They are refused wherever one of these differs."""
        return {}

    def learn(self, result: StepResult) -> dict[str, float] | None:
        """Learn from a step's `result`, while training. Figures that it returns, such as a loss, join the curves."""
        raise NotImplementedError(f"{type(self).__name__} needs a method learn(self, result)")

    def save(self) -> Arrays:
        """The arrays that it needs to act."""
        raise NotImplementedError(f"{type(self).__name__} needs a method save(self)")

    def load(self, arrays: Arrays) -> None:
        """Take back the `arrays` that `save` gave."""
        raise NotImplementedError(f"{type(self).__name__} needs a method load(self, arrays)")

    def save_training(self) -> Arrays:
        """The arrays that it needs to resume training, such as optimiser state and buffers."""
        return self.save()

    def load_training(self, arrays: Arrays) -> None:
        """Take back the `arrays` that `save_training` gave."""
        self.load(arrays)
