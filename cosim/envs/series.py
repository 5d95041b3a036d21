"""What every environment has: a scenario, the seeds of its episodes, and a picture of its map."""

import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cosim.envs import BY_TASK, VIEWS
from cosim.envs.episodes import TRAFFIC_SEEDS, checked_seed, preferring_replay, training_seeds
from cosim.envs.spaces import Info
from cosim.errors import CosimError
from cosim.loop.simulation import Simulation
from cosim.loop.world import World
from cosim.scenario.agent_entries import AgentChoice
from cosim.scenario.loading import ScenarioSource, load_scenario
from cosim.scenario.schema import MAX_SEED
from cosim.scenario.yaml_files import did_you_mean
from cosim_network.observations import StepResult
from cosim_network.workload.settings import DeviceKind

if TYPE_CHECKING:
    from cosim.envs.rendering import Painter

METADATA = {"render_modes": ["rgb_array"], "render_fps": 10}
MAX_WORLDS = 4096
Picture = NDArray[np.uint8]


def short_name(name: str) -> str:
    """An environment's name without `cosim/`."""
    name, known = str(name).rpartition("cosim/")[2], [*BY_TASK, *VIEWS]
    if name not in known:
        raise CosimError(f"There is no environment called {name}. {did_you_mean(name, known)}")
    return name


class Series:
    """The episodes of an environment.

    Args:
        default_scenario: Stands in for a `scenario` of None.
        scenario: As for `cosim.run`, and so are `map`, `agent`, `steps` and `set`.
        devices: The classes of devices to decide for; None means all.
        reward: A function of a step's result, in place of the environment's own reward.
        evaluation: If true, `reset(seed=n)` is the world of `cosim run --seed n`, and further resets count up from
            there. Otherwise episodes are drawn from the training seeds.
        traffic_seeds: The number of recordings of traffic that training draws on.
        design: The arguments that only this environment has.
    """

    def __init__(
        self,
        default_scenario: str,
        scenario: ScenarioSource | None = None,
        *,
        map: str | Path | None = None,
        agent: AgentChoice | Sequence[AgentChoice] = (),
        steps: int | None = None,
        set: Mapping[str, object] | None = None,
        devices: Sequence[DeviceKind] | None = None,
        reward: Callable[[StepResult], float] | None = None,
        evaluation: bool = False,
        traffic_seeds: int = TRAFFIC_SEEDS,
        **design: object,
    ) -> None:
        checked = load_scenario(scenario or default_scenario, map=map, agent=agent, steps=steps, set=set)
        self.world = World(preferring_replay(checked))
        self.devices, self.reward, self.design = devices, reward, design
        self._evaluation, self._traffic_seeds = evaluation, traffic_seeds
        self._next: dict[int, tuple[int, int]] = {}

    def seeds(self, seed: int | None, world: int = 0, worlds: int = 1) -> tuple[int, int]:
        """Those of the next episode and of its traffic, in one of so many `worlds`. A `seed` begins its series anew."""
        # Without a seed, each environment has episodes of its own, as Gymnasium asks and a vector of them needs.
        unseeded = self.world.scenario.seed + world if self._evaluation else secrets.randbits(64)
        first, episode = self._next.get(world, (unseeded, 0))
        if seed is not None:  # evaluation must stay below the training seeds
            first, episode = checked_seed(seed, MAX_SEED if self._evaluation else math.inf), 0
        self._next[world] = first, episode + 1
        if self._evaluation:
            return first + episode * worlds, first + episode * worlds
        return training_seeds(first, episode, self._traffic_seeds)

    def picture(self, simulation: Simulation | None, marked: Sequence[int] = ()) -> Picture:
        """The map as it is now in a `simulation`, with a ring around each `marked` device."""
        if simulation is None:
            raise CosimError("There is nothing to draw yet. Call reset first.")
        return self._painter.paint(simulation.network, marked)

    @cached_property
    def _painter(self) -> "Painter":
        from cosim.envs.rendering import Painter

        return Painter(self.world)


def checked_worlds(count: object) -> int:
    """A vector's `num_envs`."""
    if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_WORLDS:
        raise CosimError(f"num_envs must be a whole number from 1 to {MAX_WORLDS:,}, not {count!r:.60}.")
    return int(count)


def finite(figures: Mapping[str, object]) -> Info:
    """The figures that exist; a mean over nothing is left out."""
    return {name: finite(each) if isinstance(each, dict) else each for name, each in figures.items() if each == each}
