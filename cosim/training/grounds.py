"""The worlds in which a learner trains: the scenario's own, or a draw of its `training_variants`."""

from cosim.loop.team import Team, check_fit, fit_of
from cosim.loop.world import World
from cosim.scenario.loading import variant_of
from cosim_agents.agent import Learner
from cosim_network.randomness import generator

MOST_VARIANTS = 128
"""That one training uses. Each is set up once, and kept."""


class TrainingGrounds:
    """Gives each episode its world, and a team in which the `learner` has this `label`."""

    def __init__(self, world: World, label: str, learner: Learner) -> None:
        self._scenario, self._label, self._learner, self._fit = world.scenario, label, learner, fit_of(learner)
        self._ready: dict[tuple[int, ...], tuple[World, Team]] = {(): self._with_team(world)}
        for name, changes in self._scenario.training_variants.items():  # so that a mistake shows before the training
            for index in range(len(changes)):
                variant_of(self._scenario, {name: index})

    def of(self, draw: int) -> tuple[World, Team]:
        """Those of the episodes with this number, which depend on nothing else but the training's seed."""
        lists, seed = self._scenario.training_variants, self._scenario.seed
        picks = {}
        if lists:
            rng = generator(seed, "variant", int(generator(seed, "episode's variant", draw).integers(MOST_VARIANTS)))
            picks = {name: int(rng.integers(len(changes))) for name, changes in lists.items()}
        if (key := tuple(picks.values())) not in self._ready:
            self._ready[key] = self._with_team(World(variant_of(self._scenario, picks)))
        return self._ready[key]

    def _with_team(self, world: World) -> tuple[World, Team]:
        self._learner.system = world.system
        check_fit(self._label, self._fit, fit_of(self._learner))
        return world, Team(world.scenario, world.system, {self._label: self._learner})
