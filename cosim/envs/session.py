"""A view at work on a scenario."""

from cosim.envs.episodes import Episodes
from cosim.envs.series import Picture, Series, finite
from cosim.envs.spaces import Features, Info
from cosim.envs.view import view_class
from cosim.errors import CosimError
from cosim.folders import uninterrupted
from cosim_network.observations import StepResult


class Session:
    """The environment with this `name`, with a row for each agent. It takes the arguments of `Series`."""

    def __init__(self, name: str, **arguments: object) -> None:
        kind = view_class(name)
        self._series = series = Series(kind.default_scenario, **arguments)  # type: ignore[arg-type]
        if series.design:
            raise CosimError(f"cosim/{name} has no argument `{next(iter(series.design))}`.")
        self._episodes = Episodes(series.world, kind.points, devices=series.devices, reward=series.reward, copy=False)
        self.view = kind(series.world)
        self.layout = self.view.layout()
        self.state_size = len(self.layout.agents) * self.layout.features
        self._features: Features | None = None
        self.place = 0, 1
        """Its number in a vector of worlds, and how many that has."""

    def reset(self, seed: int | None) -> tuple[Features, list[Info]]:
        """The first features of the next episode, and each agent's info."""
        seeds = self._series.seeds(seed, *self.place)
        self._observation = self._episodes.reset(*seeds)
        with uninterrupted():
            self.view.reset(seeds[0])
            self._features = self.view.seen(self._observation, [])
        return self._features.copy(), [{} for _ in self.layout.agents]

    def step(self, actions: object) -> tuple[Features, list[float], bool, list[Info]]:
        """The next features, the rewards, whether time is up, and for each agent the latest step's totals."""
        episodes, view, agents = self._episodes, self.view, len(self.layout.agents)
        episodes.under_way()
        with uninterrupted():
            checked, results, finished = self.layout.checked(actions), list[StepResult](), False
            while not (results or finished):
                self._observation, results, finished = episodes.step(view.action(self._observation, checked))
                if not view.whole_steps:
                    break
            info = finite(results[-1].totals) if results else {}
            if finished and episodes.simulation:
                info["summary"] = finite(episodes.simulation.scorer.summary())
            self._features = view.seen(self._observation, results)
            rewards = [view.reward(self._observation, results)] * agents
            return self._features.copy(), rewards, finished, [dict(info) for _ in range(agents)]

    def check_under_way(self) -> None:
        """Raise an error unless there is an episode to go on with."""
        self._episodes.under_way()

    def state(self) -> Features:
        """Every agent's features."""
        if self._features is None:
            raise CosimError("There is no state yet. Call reset first.")
        return self._features.flatten()

    def picture(self) -> Picture:
        """The map."""
        return self._series.picture(self._episodes.simulation)

    def close(self) -> None:
        """Stop the traffic."""
        self._episodes.close()
