"""The PettingZoo form of a view, with an agent for each row. The agents share the reward."""

from copy import deepcopy
from typing import Any

import numpy as np
import pettingzoo
from gymnasium.spaces import Box, Space

from cosim.envs.view import Session
from cosim.errors import CosimError


class ParallelEnv(pettingzoo.ParallelEnv):
    """`cosim.ParallelEnv("cosim/Offloading-v0", ...)` takes the arguments of `gymnasium.make`."""

    def __init__(self, name: str, **arguments: Any) -> None:
        self._session = Session(name, **arguments)
        view = self._session.view
        self.metadata = {"name": name, "render_modes": []}
        self.render_mode = None
        self.possible_agents = view.agents
        self.agents: list[str] = []
        self.observation_spaces = {agent: Box(0, 1, (view.features,), np.float32) for agent in view.agents}
        self.action_spaces = {agent: deepcopy(view.action_space) for agent in view.agents}
        self.state_space = Box(0, 1, (len(view.agents) * view.features,), np.float32)

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        self._features = self._session.reset(seed)
        self.agents = list(self.possible_agents)
        return dict(zip(self.agents, self._features, strict=True)), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        agents = self.possible_agents
        for agent in agents:
            if agent not in actions or np.shape(actions[agent]) != self.action_spaces[agent].shape:
                raise CosimError(f"The agent {agent} needs an action from {self.action_spaces[agent]}.")
        self._features, reward, time_is_up, info = self._session.step([actions[agent] for agent in agents])
        if time_is_up:
            self.agents = []
        shared = (dict.fromkeys(agents, value) for value in (reward, False, time_is_up))
        return (dict(zip(agents, self._features, strict=True)), *shared, {agent: dict(info) for agent in agents})

    def state(self) -> Any:
        """Every agent's features, for a central critic."""
        return self._features.flatten()

    def close(self) -> None:
        self._session.episodes.close()
