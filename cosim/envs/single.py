"""The Gymnasium form of a view, in which one agent sees and sets every row."""

from functools import partial

import gymnasium
from gymnasium.utils import EzPickle
from gymnasium.vector import SyncVectorEnv

from cosim.envs.episodes import checked_seed
from cosim.envs.series import METADATA, Picture, checked_worlds, short_name
from cosim.envs.session import Session
from cosim.envs.spaces import Features, Info


class Environment(gymnasium.Env[Features, object], EzPickle):
    """What `gymnasium.make` makes of a view. It takes the arguments of `Series`."""

    metadata = dict(METADATA)  # Gymnasium's vectors write into it

    def __init__(self, name: str, render_mode: str | None = None, **arguments: object) -> None:
        EzPickle.__init__(self, name, render_mode, **arguments)
        self.name, self.arguments, self.render_mode = short_name(name), arguments, render_mode
        self._session = Session(self.name, **arguments)
        self.layout = layout = self._session.layout
        self.observation_space = layout.observation_space(len(layout.agents))
        self.action_space = layout.joint_action_space()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Features, Info]:
        super().reset(seed=None if seed is None else checked_seed(seed))
        return self._session.reset(seed)[0].ravel(), {}

    def step(self, action: object) -> tuple[Features, float, bool, bool, Info]:
        features, rewards, time_is_up, infos = self._session.step(action)
        return features.ravel(), rewards[0], False, time_is_up, infos[0]

    def render(self) -> Picture | None:
        return self._session.picture() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._session.close()


class Vector(SyncVectorEnv, EzPickle):
    """What `gymnasium.make_vec` makes of a view. Under `evaluation`, its `num_envs` worlds take the seeds in turn."""

    def __init__(self, name: str, num_envs: int = 1, render_mode: str | None = None, **arguments: object) -> None:
        def environment(world: int) -> Environment:
            made = Environment(name, render_mode, **arguments)
            made._session.place = world, int(num_envs)
            return made

        super().__init__([partial(environment, world) for world in range(checked_worlds(num_envs))])
        EzPickle.__init__(self, name, num_envs, render_mode, **arguments)
        self.name, self.arguments, self.layout = short_name(name), arguments, self.get_attr("layout")[0]
