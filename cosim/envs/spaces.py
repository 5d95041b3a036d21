"""Agents' spaces and actions, which every environment puts together and checks in the same way."""

import math
from typing import NamedTuple, cast

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Space
from numpy.typing import NDArray

from cosim.errors import CosimError
from cosim_network.memory import FloatGrid

ActionSpace = Box | Discrete | MultiDiscrete
Features = NDArray[np.float32]
Info = dict[str, object]


class Layout(NamedTuple):
    """An environment's agents, and what each sees and does."""

    agents: list[str]
    features: int
    action_space: ActionSpace

    def observation_space(self, agents: int = 1) -> Space[Features]:
        """The features of so many `agents`, one after another."""
        return cast(Space[Features], Box(0, 1, (agents * self.features,), np.float32))

    def joint_action_space(self) -> ActionSpace:
        """All agents' actions, one after another."""
        space, agents = self.action_space, len(self.agents)
        if isinstance(space, Box):
            return Box(np.tile(space.low, agents), np.tile(space.high, agents))
        return space if agents == 1 else MultiDiscrete(np.tile(self.choices, agents))

    @property
    def choices(self) -> list[int]:
        """How many each column of a discrete action has."""
        space = self.action_space
        return [int(space.n)] if isinstance(space, Discrete) else [] if isinstance(space, Box) else space.nvec.tolist()

    def numbers(self, actions: object, rows: int) -> FloatGrid:
        """So many `rows` of an action each, from such rows or from several of them in one."""
        columns = math.prod(self.action_space.shape or ())
        try:
            array = np.asarray(actions, float)
        except (TypeError, ValueError, RuntimeError, OverflowError):
            array = np.empty(0)
        agents = len(self.agents)
        if array.size != rows * columns or (array.ndim > 1 and len(array) not in (rows, rows // agents)):
            raise CosimError(f"An action needs {rows * columns} finite numbers, agent by agent, not {actions!r:.80}.")
        return array.reshape(rows, columns)

    def checked(self, actions: object) -> NDArray[np.float64] | NDArray[np.int64]:
        """A valid action for each agent."""
        space = self.action_space
        is_one_choice = isinstance(actions, int | np.integer) and isinstance(space, Discrete) and len(self.agents) == 1
        if is_one_choice and 0 <= actions < space.n:  # type: ignore[operator,union-attr]
            return np.array([actions], np.int64)
        array = self.numbers(actions, len(self.agents))
        if not np.isfinite(array).all():
            raise self.refusal(actions, len(array))
        if isinstance(space, Box):
            return array.reshape(len(array), *space.shape).clip(space.low, space.high)
        if (array % 1).any() or (array < 0).any() or (array >= self.choices).any():
            raise self.refusal(actions, len(array))
        return array.astype(np.int64).reshape(len(array), *(space.shape or ()))

    def refusal(self, actions: object, rows: int) -> CosimError:
        """For so many `rows` of `actions` that have the right shape, but lie outside the space."""
        if not self.choices or not np.isfinite(self.numbers(actions, rows)).all():
            size = self.numbers(actions, rows).size
            return CosimError(f"An action needs {size} finite numbers, agent by agent, not {actions!r:.80}.")
        highest = ", ".join(str(count - 1) for count in self.choices)
        return CosimError(f"An action holds whole numbers from 0 to {highest}, not {actions!r:.80}.")
