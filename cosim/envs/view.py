"""A view turns a decision point's observations into arrays, and arrays into its actions."""

from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import ClassVar, TypeVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from cosim.envs import VIEWS
from cosim.envs.spaces import Features, Layout
from cosim.loop.world import World
from cosim_agents.agent import Action
from cosim_network.estimating import Rule
from cosim_network.observations import Observation, Point, StepResult
from cosim_network.tables import Column

Amount = TypeVar("Amount", float, Column)


class View(ABC):
    """A fixed set of agents, each with a row of features between 0 and 1 and an action that is always valid.

    Listing a view in `VIEWS` gives it its Gymnasium and PettingZoo forms, rendering and `policy_agent`.
    """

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
    def observe(self, observation: Observation, results: list[StepResult]) -> NDArray[np.floating]:
        """A row per agent. `results` are the steps that ended since the last observation."""

    @abstractmethod
    def action(self, observation: Observation, actions: Column) -> Action | Rule:
        """The native action, from a row per agent."""

    def reward(self, observation: Observation, results: list[StepResult]) -> float:
        """The reward for the action that led to this observation."""
        return sum((result.totals["reward"] for result in results), 0.0)

    def layout(self) -> Layout:
        """Its agents and their spaces."""
        return Layout(self.agents, self.features, self.action_space)

    def seen(self, observation: Observation, results: list[StepResult]) -> Features:
        """What `observe` gives, as a policy gets it."""
        return self.observe(observation, results).astype(np.float32).clip(0, 1)


def view_class(name: str) -> type[View]:
    """The view of the environment with this short name."""
    return resolve_name(VIEWS[name])


def squashed(values: Amount) -> Amount:
    """x / (1 + x), which brings an amount without a limit into the range from 0 to 1."""
    return values / (1 + values)
