"""The PettingZoo form of a view, with an agent for each row. The agents share the reward."""

from copy import deepcopy
from typing import Any

import numpy as np
import pettingzoo
from gymnasium.spaces import Box, Space
from gymnasium.utils import EzPickle

from cosim.envs.view import Session
from cosim.errors import CosimError


class ParallelEnv(pettingzoo.ParallelEnv, EzPickle):
    """`cosim.ParallelEnv("cosim/Offloading-v0", ...)` takes the arguments of `gymnasium.make`."""

    def __init__(self, name: str, render_mode: str | None = None, **arguments: Any) -> None:
        EzPickle.__init__(self, name, **arguments)
        self._session = Session(name, **arguments)
        view = self._session.view
        self.metadata = {"name": name, "render_modes": []}
        self.render_mode = None
        self.possible_agents = view.agents
        self.agents: list[str] = []
        self.observation_spaces = {agent: Box(0, 1, (view.features,), np.float32) for agent in view.agents}
        self.action_spaces = {agent: deepcopy(view.action_space) for agent in view.agents}
        self.state_space = Box(0, 1, (len(view.agents) * view.features,), np.float32)
        self._state: Any = None

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        observations = self._by_agent(self._session.reset(seed))
        self.agents = list(self.possible_agents)
        return observations, {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        self._session.episodes.under_way()
        agents = self.possible_agents
        for agent in agents:
            if agent not in actions:
                raise CosimError(f"The agent {agent} needs an action from {self.action_spaces[agent]}.")
        features, reward, time_is_up, info = self._session.step([actions[agent] for agent in agents])
        if time_is_up:
            self.agents = []
        shared = (dict.fromkeys(agents, value) for value in (reward, False, time_is_up))
        return self._by_agent(features), *shared, {agent: dict(info) for agent in agents}

    def state(self) -> Any:
        """Every agent's features, for a central critic."""
        if self._state is None:
            raise CosimError("There is no state yet. Call reset first.")
        return self._state.copy()

    def render(self) -> None:
        """Nothing is drawn, whatever the `render_mode`."""

    def close(self) -> None:
        self._session.episodes.close()

    def _by_agent(self, features: Any) -> dict[str, Any]:
        self._state = features.flatten()
        return dict(zip(self.possible_agents, features, strict=True))
