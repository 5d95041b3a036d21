"""What the environments share: a view turns observations into arrays, and arrays into actions."""

import math
import operator
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from cosim.envs import VIEWS
from cosim.envs.episodes import TRAFFIC_SEEDS, Episodes, training_seeds
from cosim.errors import CosimError
from cosim.folders import uninterrupted
from cosim.loop.world import World
from cosim.scenario.agent_entries import AgentChoice
from cosim.scenario.loading import Source, load_scenario
from cosim.scenario.yaml_files import did_you_mean
from cosim_network.observations import Point, StepResult
from cosim_network.workload.settings import DeviceKind


class View(ABC):
    """A fixed set of agents, each with a row of features between 0 and 1 and an action that is always valid."""

    points: ClassVar[tuple[Point, ...]]
    default_scenario: ClassVar[str]
    whole_steps: ClassVar[bool] = True
    """Whether an action holds for a step, however often the simulator asks in it."""

    agents: list[str]
    features: int
    action_space: Box | Discrete
    """One agent's."""

    @abstractmethod
    def __init__(self, world: World) -> None: ...

    def reset(self, seed: int) -> None:  # noqa: B027
        """Forget the last episode."""

    @abstractmethod
    def observe(self, observation: Any, results: list[StepResult]) -> NDArray[Any]:
        """A row per agent. `results` are the steps that ended since the last observation."""

    @abstractmethod
    def action(self, observation: Any, actions: NDArray[Any]) -> Any:
        """The native action, from a row per agent."""

    def reward(self, observation: Any, results: list[StepResult]) -> float:
        """The reward for the action that led to this observation."""
        return sum((result.totals["reward"] for result in results), 0.0)


class Session:
    """A view at work on a scenario. The arguments up to `set` are those of `cosim.run`.

    `devices` limits the view to some classes of devices, and `reward` is a function of a step's result.
    Episodes are drawn from the training seeds, on `traffic_seeds` recordings of traffic. With `evaluation`,
    `reset(seed=n)` is instead the world of `cosim run --seed n`, and further resets count up from there.
    """

    def __init__(
        self,
        name: str,
        scenario: Source | None = None,
        *,
        map: str | Path | None = None,
        agent: AgentChoice | Sequence[AgentChoice] = (),
        steps: int | None = None,
        set: Mapping[str, Any] | None = None,
        devices: Sequence[DeviceKind] | None = None,
        reward: Callable[[StepResult], float] | None = None,
        evaluation: bool = False,
        traffic_seeds: int = TRAFFIC_SEEDS,
    ) -> None:
        name = name.rpartition("cosim/")[2]
        if name not in VIEWS:
            raise CosimError(f"There is no environment called {name}. {did_you_mean(name, VIEWS)}")
        kind: type[View] = resolve_name(VIEWS[name])
        checked = load_scenario(scenario or kind.default_scenario, map=map, agent=agent, steps=steps, set=set)
        self.episodes = Episodes(checked, kind.points, devices=devices, reward=reward, copy=False)
        self.view = kind(self.episodes.world)
        self._evaluation, self._traffic_seeds = evaluation, traffic_seeds
        # Without a seed, each environment has episodes of its own, as Gymnasium asks and a vector of them needs.
        self._seed, self._episode = checked.seed if evaluation else secrets.randbits(64), 0

    def reset(self, seed: int | None) -> NDArray[np.float32]:
        """The first features of the next episode."""
        if seed is not None:
            self._seed, self._episode = operator.index(seed), 0
        seeds = training_seeds(self._seed, self._episode, self._traffic_seeds)
        if self._evaluation:
            seeds = (self._seed + self._episode,) * 2
        self._episode += 1
        self._observation = self.episodes.reset(*seeds)
        with uninterrupted():
            self.view.reset(seeds[0])
            return self._features([])

    def step(self, actions: Any) -> tuple[NDArray[np.float32], float, bool, dict[str, Any]]:
        """The next features, the reward, whether time is up, and the latest step's totals."""
        episodes, view = self.episodes, self.view
        episodes.under_way()
        with uninterrupted():
            actions, results, finished = self._checked(actions), [], False
            while not (results or finished):
                self._observation, results, finished = episodes.step(view.action(self._observation, actions))
                if not view.whole_steps:
                    break
            info = _finite(results[-1].totals) if results else {}
            if finished and episodes.simulation:
                info["summary"] = _finite(episodes.simulation.scorer.summary())
            return self._features(results), view.reward(self._observation, results), finished, info

    def _checked(self, actions: Any) -> NDArray[Any]:
        """A row per agent, from such rows or from all of them in one."""
        space = self.view.action_space
        shape = len(self.view.agents), *(space.shape or ())
        size = math.prod(shape)
        try:
            array = np.asarray(actions, float)
        except (TypeError, ValueError, RuntimeError):
            array = np.empty(0)
        if array.size != size or (array.ndim > 1 and len(array) != shape[0]) or not np.isfinite(array).all():
            raise CosimError(f"An action needs {size} finite numbers, agent by agent, not {actions!r:.80}.")
        array = array.reshape(shape)
        if isinstance(space, Box):
            return array.clip(space.low, space.high)
        if (array % 1).any() or not 0 <= array.min() <= array.max() < space.n:
            raise CosimError(f"An action holds whole numbers from 0 to {space.n - 1}, not {actions!r:.80}.")
        return array.astype(int)

    def _features(self, results: list[StepResult]) -> NDArray[np.float32]:
        return self.view.observe(self._observation, results).astype(np.float32).clip(0, 1)


def squashed(values: Any) -> Any:
    """x / (1 + x), which brings an amount without a limit into the range from 0 to 1."""
    return values / (1 + values)


def _finite(figures: dict[str, Any]) -> dict[str, Any]:
    """The figures that exist; a mean over nothing is left out."""
    return {name: _finite(each) if isinstance(each, dict) else each for name, each in figures.items() if each == each}
