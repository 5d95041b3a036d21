"""The Gymnasium form of a view, in which one agent sees and sets every row."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, MultiDiscrete
from gymnasium.utils import EzPickle

from cosim.envs.view import Session


class Environment(gymnasium.Env[Any, Any], EzPickle):
    """What `gymnasium.make("cosim/...")` makes. It takes the arguments of `Session`."""

    def __init__(self, name: str, render_mode: str | None = None, **arguments: Any) -> None:
        EzPickle.__init__(self, name, **arguments)
        self._session = Session(name, **arguments)
        view = self._session.view
        agents, space = len(view.agents), view.action_space
        self.observation_space = Box(0, 1, (agents * view.features,), np.float32)
        if isinstance(space, Box):
            self.action_space = Box(np.tile(space.low, agents), np.tile(space.high, agents))
        else:
            self.action_space = space if agents == 1 else MultiDiscrete([int(space.n)] * agents)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._session.reset(seed).ravel(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        features, reward, time_is_up, info = self._session.step(action)
        return features.ravel(), reward, False, time_is_up, info

    def render(self) -> None:
        """Nothing is drawn, whatever the `render_mode`."""

    def close(self) -> None:
        self._session.episodes.close()
