"""The protocol that every policy follows, ours and yours."""

from __future__ import annotations

from functools import cached_property
from typing import ClassVar, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cosim_agents.steering import Steering
from cosim_network.actions import Admission, Caching, Flight, Following, Migration, Offloading, Placement
from cosim_network.estimating import Rule
from cosim_network.explaining import explained
from cosim_network.memory import Flags
from cosim_network.observations import Devices, Observation, Point, StepResult, System
from cosim_network.settings import Settings as BaseSettings
from cosim_network.tables import Column
from cosim_network.tdma.interface import SlotNetwork, SlotRule
from cosim_network.workload.settings import DeviceKind
from cosim_network.workload.tasks import Tasks

Arrays = dict[str, Column]
"""NumPy arrays by name."""

Action = (
    Offloading | Admission | Placement | Migration | Flight | Caching | Following | SlotRule | SlotNetwork | ArrayLike
)
"""Whatever an agent may answer. Each decision point takes its own kind, or an array for that kind's first part."""

Own = TypeVar("Own", bound=BaseSettings, covariant=True)


class _HasSettings(Protocol[Own]):
    """It lets an editor find the fields of each agent's own `Settings`."""

    @property
    def Settings(self) -> type[Own]: ...


@explained
class Agent:
    """A policy that takes some of a run's decisions. Write a subclass with a method `act`, and give it to `run`.

    Before each run, the agent is given `settings`, `system` and `rng`, and then `reset` is called. So its `__init__`
    needs no arguments, and cannot use those three yet.

    | decision point | is asked | takes the action |
    |---|---|---|
    | `offloading` | whenever tasks have arrived | `Offloading`, or only the targets |
    | `admission` | just before offloading | `Admission` |
    | `placement` | once a step | `Placement` |
    | `migration` | once a step | `Migration` |
    | `flight` | once a step | `Flight` |
    | `caching` | once a step | `Caching` |
    | `following` | once a step | `Following` |
    | `slots` | once a step, or for each choice | `SlotRule`, `SlotNetwork`, or a device for each access point |

    Example:
        ```python
        class SmallTasksStayHome(cosim.Agent):
            def act(self, observation):
                return np.where(observation.tasks.cycles < 4e8, cosim.LOCAL, cosim.CLOUD)
        ```
    """

    points: ClassVar[tuple[Point, ...]] = ("offloading",)
    """The decision points at which it acts. An agent that has none only hears results or steers the traffic."""

    device_classes: ClassVar[tuple[DeviceKind, ...] | None] = None
    """The kinds of devices whose tasks it admits and offloads, unless the scenario names others. None means all."""

    Settings: ClassVar[type[BaseSettings]] = BaseSettings
    """The class of its settings. Define it inside your agent, as a subclass of `cosim.Settings`."""

    system: System
    """What stays the same for the whole run, such as the number of servers and the scenario's radio settings."""
    rng: np.random.Generator
    """A NumPy generator of its own, which the run seeds. Draw from it, so that a run can be repeated."""

    @cached_property
    def settings(self: _HasSettings[Own]) -> Own:
        """Its settings in this run: an instance of its own `Settings`, filled in from the scenario and `--set`."""
        raise AttributeError("an agent is given its settings just before `reset`, so read them there")

    def __repr__(self) -> str:
        return f"<agent {type(self).__name__}>"

    def reset(self) -> None:
        """Prepare for a run or an episode. `settings`, `system` and `rng` are set by now."""

    def act(self, observation: Observation) -> Action:
        """Take one decision. The simulation waits for the answer.

        Args:
            observation: What the agent sees. Its `point` says which decision is asked for.

        Returns:
            The action for that point.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method act(self, observation)")

    def offloading_rule(self) -> Rule | None:
        """A compiled rule that takes this agent's offloading decisions in the coming step, in place of `act`.

        The shipped heuristics use this to be fast. By default there is none.
        """
        return None

    def claim(self, tasks: Tasks, devices: Devices) -> Flags:
        """Choose which tasks to offload, and leave the rest to the agents that are listed before this one.

        It must keep each application whole, and give the same answer when it is asked again.

        Args:
            tasks: The tasks that wait for a decision.
            devices: The devices on the map.

        Returns:
            True for each task that this agent will decide. By default it takes all.
        """
        return np.ones(tasks.rows, bool)

    def hear(self, result: StepResult) -> None:
        """Take note of what a step led to. It is called after every step, in training and in evaluation.

        Args:
            result: The step's result, whose `outcomes` are the tasks that ended in it.
        """

    def steer(self, result: StepResult, traffic: Steering) -> None:
        """Change vehicles' speeds or routes after a step. If an agent has this method, SUMO waits for every step.

        Args:
            result: The step's result.
            traffic: The commands for SUMO.
        """

    def server_columns(self) -> Arrays:
        """Add columns of your own to the `servers` table. It is called after every step that is recorded.

        Returns:
            An array with a value for each server, under each column's name.
        """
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

    def act(self, observation: Observation) -> Action:
        return self._rule.action(observation)


@explained
class Learner(Agent):
    """An agent that `train` trains. It never runs without trained weights.

    Besides `act`, it needs `build`, `learn`, `save` and `load`. The other methods are optional. `fit` guards against
    using weights in a scenario that they do not suit, and `save_training` with `load_training` makes resuming exact.
    """

    episodes: ClassVar[int] = 100
    """For how many episodes it trains, unless it is told otherwise."""

    repeats: ClassVar[int] = 1
    """So many training episodes in a row meet the same traffic and tasks, for a method that compares its trials."""

    training: bool = False
    """Whether it is being trained, and so should explore."""

    progress: float = 1.0
    """The share of the training's episodes that is done, from 0 to 1. Use it for schedules."""

    def build(self, seed: int, device: str) -> None:
        """Make the untrained networks. It is called once, before the first `reset`.

        `settings`, `system` and `training` are set by now.

        Args:
            seed: The training's seed, for the first weights and any other random stream of its own.
            device: Where torch should keep the networks, such as "cpu" or "cuda".
        """

    def fit(self) -> dict[str, object]:
        """Say what the weights depend on, such as the number of servers. They are refused wherever that differs.

        Returns:
            Numbers, text or lists, by name.
        """
        return {}

    def learn(self, result: StepResult) -> dict[str, float] | None:
        """Learn from a step. It is called after every step of a training, and never in evaluation.

        Args:
            result: The step's result. Its `outcomes` may belong to decisions of earlier steps, and its
                `totals["reward"]` is the step's reward.

        Returns:
            Figures by name, such as a loss, whose means join the learning curves. It may also return None.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method learn(self, result)")

    def save(self) -> Arrays:
        """The arrays that it needs in order to act, by name. They are stored as its weights."""
        raise NotImplementedError(f"{type(self).__name__} needs a method save(self)")

    def load(self, arrays: Arrays) -> None:
        """Take back trained weights. `build` has been called by now.

        Args:
            arrays: What `save` gave.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method load(self, arrays)")

    def save_training(self) -> Arrays:
        """The arrays that it needs in order to resume a training, such as those of its optimiser and its buffers."""
        return self.save()

    def load_training(self, arrays: Arrays) -> None:
        """Take back the state of a training that is being resumed.

        Args:
            arrays: What `save_training` gave.
        """
        self.load(arrays)
