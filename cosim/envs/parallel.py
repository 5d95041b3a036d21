"""The PettingZoo form of every environment."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import pettingzoo
from gymnasium.spaces import Box, Space
from gymnasium.utils import EzPickle

from cosim.envs import BY_TASK
from cosim.envs.series import METADATA, Picture, short_name
from cosim.envs.session import Session
from cosim.envs.spaces import ActionSpace, Features, Info
from cosim.envs.tasks.forms import TaskSession
from cosim.errors import CosimError


class ParallelEnv(pettingzoo.ParallelEnv, EzPickle):
    """Any of cosim's environments in PettingZoo's parallel form, where each agent has its own observation and action.

    Args:
        name: The environment's name, such as `"cosim/Devices-v0"`.
        render_mode: With `"rgb_array"`, `render` returns a picture of the map.
        **arguments: Those that `gymnasium.make` takes for this name, such as `scenario`, `steps` and `set`.
    """

    def __init__(self, name: str, render_mode: str | None = None, **arguments: object) -> None:
        EzPickle.__init__(self, name, render_mode, **arguments)
        self.name, self.arguments, self.render_mode = short_name(name), arguments, render_mode
        self.metadata = METADATA | {"name": name}
        self._session = session = (TaskSession if self.name in BY_TASK else Session)(self.name, **arguments)
        if isinstance(session, TaskSession):
            self.feature_names, self.option_names = session.feature_names, session.option_names
            self.device_numbers = session.device_numbers
        self.layout, self.possible_agents = session.layout, session.layout.agents
        self.agents: list[str] = []
        self.observation_spaces = {agent: session.layout.observation_space() for agent in self.possible_agents}
        self.action_spaces = {agent: deepcopy(session.layout.action_space) for agent in self.possible_agents}
        self.state_space = Box(0, 1, (session.state_size,), np.float32)

    def observation_space(self, agent: str) -> Space[Features]:
        """The space of an agent's observations.

        Args:
            agent: One of `possible_agents`.
        """
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> ActionSpace:
        """The space of an agent's actions.

        Args:
            agent: One of `possible_agents`.
        """
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[dict[str, Features], dict[str, Info]]:
        """Begin an episode, and return each agent's observation and info.

        Args:
            seed: Begins the series of episodes anew, so that it can be repeated.
            options: PettingZoo asks for it, and it is not used.
        """
        features, infos = self._session.reset(seed)
        self.agents = list(self.possible_agents)
        return dict(zip(self.agents, features, strict=True)), dict(zip(self.agents, infos, strict=True))

    def step(
        self, actions: Mapping[str, object]
    ) -> tuple[dict[str, Features], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]]:
        """Act, and return each agent's observation, reward, termination, truncation and info.

        Args:
            actions: An action for each of `agents`.
        """
        self._session.check_under_way()
        agents = self.possible_agents
        for agent in agents:
            if not isinstance(actions, Mapping) or agent not in actions:
                raise CosimError(f"The agent {agent} needs an action from {self.action_spaces[agent]}.")
        features, rewards, time_is_up, infos = self._session.step([actions[agent] for agent in agents])
        if time_is_up:
            self.agents = []
        return (
            dict(zip(agents, features, strict=True)),
            dict(zip(agents, rewards, strict=True)),
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, time_is_up),
            dict(zip(agents, infos, strict=True)),
        )

    def state(self) -> Features:
        """For a central critic: every agent's features and, where an action decides a task, the network's load."""
        return self._session.state()

    def render(self) -> Picture | None:
        """A picture of the map as it is now, if `render_mode` asks for one."""
        return self._session.picture() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        """Stop the traffic."""
        self._session.close()
