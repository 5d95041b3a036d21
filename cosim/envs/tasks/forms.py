"""These environments as Gymnasium takes them: one world, or many in one call."""

from collections.abc import Sequence

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from cosim.envs.episodes import checked_seed
from cosim.envs.series import METADATA, Picture, checked_worlds
from cosim.envs.spaces import Features, Info
from cosim.envs.tasks.worlds import Worlds
from cosim.errors import CosimError
from cosim_network.memory import Flags, Floats


class TaskEnvironment(gymnasium.Env[Features, object], EzPickle):
    """What `gymnasium.make` makes of `cosim/Tasks-v0` and `cosim/Devices-v0`.

    It takes the arguments of `Series`, and those of `TaskDesign` or `DeviceDesign`.
    """

    metadata = METADATA

    def __init__(self, name: str, render_mode: str | None = None, **arguments: object) -> None:
        EzPickle.__init__(self, name, render_mode, **arguments)
        self.name, self.arguments, self.render_mode = name, arguments, render_mode
        self._worlds = worlds = Worlds(name, 1, arguments)
        self.layout, self.feature_names, self.option_names = worlds.layout, worlds.feature_names, worlds.option_names
        self.observation_space = worlds.layout.observation_space(len(worlds.layout.agents))
        self.action_space = space = worlds.layout.joint_action_space()
        self._features, self._totals = worlds.board.features.reshape(-1), worlds.board.totals
        self._by_device = worlds.board.by_device
        self._flat_mask = worlds.masks.flatten if self._by_device else worlds.masks[0].copy  # which is quicker
        ends = space.nvec.cumsum().tolist() if isinstance(space, MultiDiscrete) else []
        self._mask_parts = list(map(slice, [0, *ends], ends))

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Features, Info]:
        super().reset(seed=None if seed is None else checked_seed(seed))
        self._worlds.reset(0, seed)
        return self._features.copy(), self._info()

    def step(self, action: object) -> tuple[Features, float, bool, bool, Info]:
        summary = self._worlds.go_on(0) if self._worlds.step(action) else None
        info: Info = self._info() if self._mask_parts else {"action_mask": self._flat_mask()}
        if self._by_device:
            info["rewards"] = self._worlds.own_rewards()[0]
        if summary:
            info["summary"] = summary
        return self._features.copy(), self._totals.item(), False, summary is not None, info

    def action_masks(self) -> Flags:
        """Which choices are open now, as sb3-contrib asks for them."""
        return self._worlds.masks.astype(bool).ravel()

    def state(self) -> Features:
        """The observation and then the load of the whole network, for a central critic."""
        return self._worlds.state(0)

    def render(self) -> Picture | None:
        return self._worlds.picture(0) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._worlds.close()

    def _info(self) -> Info:
        """With the mask in the form that `action_space.sample` takes."""
        mask = self._flat_mask()
        return {"action_mask": tuple(mask[part] for part in self._mask_parts) if self._mask_parts else mask}


class TaskVector(VectorEnv[Features, object, NDArray[np.generic]], EzPickle):
    """What `gymnasium.make_vec` makes of them: `num_envs` worlds, of which each resets itself after its last step."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, name: str, num_envs: int = 1, render_mode: str | None = None, **arguments: object) -> None:
        EzPickle.__init__(self, name, num_envs, render_mode, **arguments)
        self.name, self.arguments, self.render_mode = name, arguments, render_mode
        self.num_envs = checked_worlds(num_envs)
        self._worlds = worlds = Worlds(name, self.num_envs, arguments)
        self.layout, self.feature_names, self.option_names = worlds.layout, worlds.feature_names, worlds.option_names
        self.single_observation_space = worlds.layout.observation_space(len(worlds.layout.agents))
        self.single_action_space = worlds.layout.joint_action_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._features = worlds.board.features.reshape(self.num_envs, -1)
        self._ended, self._all = np.zeros(self.num_envs, bool), np.ones(self.num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Features, Info]:
        """One `seed` gives the worlds that seed and those after it. `options` may hold Gymnasium's `reset_mask`."""
        seeds: Sequence[int | None] = [None] * self.num_envs
        if seed is not None:
            several = isinstance(seed, Sequence | np.ndarray)
            seeds = seed if several else range(checked_seed(seed), checked_seed(seed) + self.num_envs)  # type: ignore
        chosen = np.asarray((options or {}).get("reset_mask", self._all), bool)
        if len(seeds) != self.num_envs or chosen.shape != self._all.shape:
            raise CosimError(f"A list of seeds and a reset_mask need an entry for each of the {self.num_envs} worlds.")
        super().reset(seed=None if seeds[0] is None else checked_seed(seeds[0]))
        for world in np.flatnonzero(chosen).tolist():
            self._worlds.reset(world, seeds[world])
            self._ended[world] = False
        return self._features.copy(), self._info()

    def step(self, actions: object) -> tuple[Features, Floats, Flags, Flags, Info]:
        worlds, summaries, restarted = self._worlds, {}, []
        for world in worlds.step(actions):
            if self._ended[world]:
                worlds.reset(world, None)
                restarted.append(world)
                self._ended[world] = False
            elif summary := worlds.go_on(world):
                summaries[world], self._ended[world] = summary, True
        info, rewards = self._info(), worlds.board.totals.copy()
        if worlds.board.by_device:
            info["rewards"], info["_rewards"] = (own := worlds.own_rewards()), self._all.copy()
            own[restarted] = 0
        for world in restarted:
            rewards[world] = 0
        for world, summary in summaries.items():
            self._add_info(info, {"summary": summary}, world)
        return self._features.copy(), rewards, np.zeros(self.num_envs, bool), self._ended.copy(), info

    def action_masks(self) -> Flags:
        """A row per world of the choices that are open now."""
        return self._worlds.masks.astype(bool).reshape(self.num_envs, -1)

    def state(self) -> Features:
        """A row per world of its observation and then the load of its whole network, for a central critic."""
        return np.array([self._worlds.state(world) for world in range(self.num_envs)])

    def render(self) -> tuple[Picture, ...] | None:
        return tuple(map(self._worlds.picture, range(self.num_envs))) if self.render_mode == "rgb_array" else None

    def close_extras(self, **_: object) -> None:
        self._worlds.close()
        self._ended[:] = False

    def _info(self) -> Info:
        return {"action_mask": self._worlds.masks.copy().reshape(self.num_envs, -1), "_action_mask": self._all.copy()}


class TaskSession:
    """One world, with a row for each agent, as `ParallelEnv` needs it."""

    def __init__(self, name: str, **arguments: object) -> None:
        self._worlds = worlds = Worlds(name, 1, arguments)
        self.layout, self.state_size = worlds.layout, worlds.state_size
        self.feature_names, self.option_names = worlds.feature_names, worlds.option_names

    def reset(self, seed: int | None) -> tuple[Features, list[Info]]:
        """The first features of the next episode, and each agent's info."""
        self._worlds.reset(0, seed)
        return self._worlds.board.features.copy(), self._infos()

    def step(self, actions: object) -> tuple[Features, list[float], bool, list[Info]]:
        """The next features, the rewards, whether time is up, and each agent's info."""
        worlds = self._worlds
        summary = worlds.go_on(0) if worlds.step(actions) else None
        infos = [info | {"summary": summary} for info in self._infos()] if summary else self._infos()
        return worlds.board.features.copy(), worlds.own_rewards()[0].tolist(), summary is not None, infos

    def check_under_way(self) -> None:
        """Raise an error unless there is an episode to go on with."""
        self._worlds.check_under_way(0)

    def state(self) -> Features:
        """For a central critic."""
        return self._worlds.state(0)

    def device_numbers(self) -> list[int]:
        """That of the device for which each agent acts now, or -1."""
        return self._worlds.devices(0)

    def picture(self) -> Picture:
        """The map."""
        return self._worlds.picture(0)

    def close(self) -> None:
        """End the episode."""
        self._worlds.close()

    def _infos(self) -> list[Info]:
        """PettingZoo's libraries know masks for a single choice only."""
        if isinstance(self.layout.action_space, Discrete):
            return [{"action_mask": mask} for mask in self._worlds.masks.copy()]
        return [{} for _ in self.layout.agents]
