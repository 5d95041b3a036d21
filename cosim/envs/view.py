"""What the environments share: a view turns observations into arrays, and arrays into actions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from cosim.envs import VIEWS
from cosim.episodes import TRAFFIC_SEEDS, Episodes, training_seeds
from cosim.errors import CosimError
from cosim.scenario.agent_entries import AgentChoice
from cosim.scenario.loading import Source, load_scenario
from cosim.scenario.yaml_files import did_you_mean
from cosim.world import World
from cosim_network.actions import ActionError
from cosim_network.observations import Point, StepResult
from cosim_network.workload.settings import DeviceKind


class View(ABC):
    """A fixed set of agents, each with a row of features between 0 and 1 and an action that is always valid."""

    points: ClassVar[tuple[Point, ...]]
    default_scenario: ClassVar[str]
    online: ClassVar[bool] = False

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
        seed: int | None = None,
        steps: int | None = None,
        set: Mapping[str, Any] | None = None,
        devices: Sequence[DeviceKind] | None = None,
        reward: Callable[[StepResult], float] | None = None,
        evaluation: bool = False,
        traffic_seeds: int = TRAFFIC_SEEDS,
    ) -> None:
        name = name.removeprefix("cosim/")
        if name not in VIEWS:
            raise CosimError(f"There is no environment called {name}. {did_you_mean(name, VIEWS)}")
        kind: type[View] = resolve_name(VIEWS[name])
        checked = load_scenario(
            scenario or kind.default_scenario, map=map, agent=agent, seed=seed, steps=steps, set=set
        )
        self.episodes = Episodes(checked, kind.points, devices=devices, online=kind.online, reward=reward, copy=False)
        self.view = kind(self.episodes.world)
        self._evaluation, self._traffic_seeds = evaluation, traffic_seeds
        self._seed, self._episode = checked.seed, 0

    def reset(self, seed: int | None) -> NDArray[np.float32]:
        """The first features of the next episode."""
        if seed is not None:
            self._seed, self._episode = seed, 0
        seeds = training_seeds(self._seed, self._episode, self._traffic_seeds)
        if self._evaluation:
            seeds = (self._seed + self._episode,) * 2
        self._episode += 1
        self.view.reset(seeds[0])
        self._observation = self.episodes.reset(*seeds)
        return self._features([])

    def step(self, actions: Any) -> tuple[NDArray[np.float32], float, bool, dict[str, Any]]:
        """The next features, the reward, whether time is up, and the latest step's totals."""
        space, agents = self.view.action_space, len(self.view.agents)
        shape, actions = (agents, *(space.shape or ())), np.asarray(actions, float)
        if actions.size != np.prod(shape) or not np.isfinite(actions).all():
            raise CosimError(f"An action needs {np.prod(shape)} finite numbers, not {actions!r:.80}.")
        actions = actions.reshape(shape)
        if isinstance(space, Box):
            actions = actions.clip(space.low, space.high)
        elif (actions % 1).any() or not 0 <= actions.min() <= actions.max() < space.n:
            raise CosimError(f"An action holds whole numbers from 0 to {space.n - 1}, not {actions!r:.80}.")
        else:
            actions = actions.astype(int)
        if self.episodes.simulation is None:
            raise CosimError("No episode is under way. Call reset first.")
        try:
            self._observation, results, finished = self.episodes.step(self.view.action(self._observation, actions))
        except ActionError as error:
            raise CosimError(f"The action is wrong: {error}.") from None
        info: dict[str, Any] = _finite(results[-1].totals) if results else {}
        if finished:
            info["summary"] = _finite(self.episodes.simulation.scorer.summary())
        return self._features(results), self.view.reward(self._observation, results), finished, info

    def _features(self, results: list[StepResult]) -> NDArray[np.float32]:
        return self.view.observe(self._observation, results).astype(np.float32).clip(0, 1)


def squashed(values: Any) -> Any:
    """x / (1 + x), which brings an amount without a limit into the range from 0 to 1."""
    return values / (1 + values)


def _finite(figures: dict[str, Any]) -> dict[str, Any]:
    """The figures that exist; a mean over nothing is left out."""
    return {name: value for name, value in figures.items() if not isinstance(value, dict) and value == value}
