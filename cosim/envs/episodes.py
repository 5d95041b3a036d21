"""The native batch interface: the caller takes some decisions, and the scenario's agents take the rest."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Generator, Sequence
from copy import deepcopy
from typing import NamedTuple, Self

import numpy as np

from cosim.errors import CosimError
from cosim.folders import uninterrupted
from cosim.loop.simulation import Simulation
from cosim.loop.team import Caller, Request, Team
from cosim.loop.world import World
from cosim.plugins import blaming, guarded
from cosim.scenario.agent_entries import agent_class, agent_or_class, steers, with_work
from cosim.scenario.loading import ScenarioSource, load_scenario
from cosim.scenario.schema import MAX_SEED, AgentEntry, Scenario
from cosim.scenario.yaml_files import validated
from cosim.traffic.frame import KINDS
from cosim_agents.agent import Agent
from cosim_network.explaining import explained
from cosim_network.observations import Observation, Point, StepResult
from cosim_network.randomness import generator
from cosim_network.workload.settings import DeviceKind

TRAFFIC_SEEDS = 8
_CALLER = "the caller"


def training_seeds(seed: int, episode: int, traffic_seeds: int) -> tuple[int, int]:
    """The seeds of a training episode and of its traffic, which lie above every evaluation seed.

    Tasks and fading are new in each episode, while traffic comes from a pool that is recorded once.
    """
    if not isinstance(traffic_seeds, int | np.integer) or traffic_seeds < 1:
        raise CosimError(f"Training needs at least one traffic seed, as a whole number, not {traffic_seeds!r:.60}.")
    rng = generator(seed, "training episode", episode)
    return int(rng.integers(MAX_SEED + 1, 2**62)), MAX_SEED + 1 + int(rng.integers(traffic_seeds))


def checked_seed(seed: object, highest: float = math.inf) -> int:
    """A seed that the user gave, as a plain number."""
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed <= highest:
        limits = f"from 0 to {highest:,}" if highest < math.inf else "of 0 or more"
        raise CosimError(f"A seed is a whole number {limits}, not {seed!r:.60}.")
    return int(seed)


def preferring_replay(scenario: Scenario) -> Scenario:
    """The scenario with replayed traffic, unless it names a backend or needs live SUMO."""
    traffic = scenario.traffic
    if traffic.backend or traffic.gui or any(steers(agent_class(str(a.use))) for a in scenario.agents.values()):
        return scenario
    return scenario.model_copy(update={"traffic": traffic.model_copy(update={"backend": "replay"})})


class Driver:
    """Runs a `world` again and again, pausing wherever the `caller` must act at one of these `points`.

    `devices` limits the caller to some classes of devices, and `reward` replaces the scenario's.
    """

    def __init__(
        self,
        world: World,
        points: Sequence[Point],
        devices: Sequence[DeviceKind] | None,
        reward: Callable[[StepResult], float] | None,
        caller: Caller,
    ) -> None:
        entry = validated(AgentEntry, {"points": points, "devices": devices}, {})
        if reward is not None and not callable(reward):
            raise CosimError("`reward` must be a function. Name a file.py:function with set={'reward': ...}.")
        if not entry.points or entry.devices == []:
            raise CosimError("With no `points` or no `devices`, there is nothing to decide.")
        self.world, self._reward, ready = world, reward, dict[str, Agent]({_CALLER: caller})
        entries = with_work(world.scenario.agents | {_CALLER: entry}, ready)
        self._team = team = Team(world.scenario.model_copy(update={"agents": entries}), world.system, ready)
        for label, each in entries.items():
            if each.use and isinstance(agent_or_class(each.use), Agent):  # other environments may run beside this one
                with blaming(f"Copying the agent {label}"):
                    team.agents[label] = deepcopy(team.agents[label])
        self.kinds = np.array([kind in (entry.devices or KINDS) for kind in KINDS])
        """Whether the caller decides for each kind of device."""
        self.simulation: Simulation | None = None
        self._requests: Generator[Request, object, None] | None = None

    def begin(self, seed: int, traffic_seed: int | None = None) -> Simulation:
        """Set up the world of `cosim run --seed SEED`. An `answer` of None then gives its first request."""
        self.close()
        self.simulation = Simulation(self.world, self._team, seed, traffic_seed)
        self._stop_traffic = weakref.finalize(self, self.simulation.traffic.close)  # also if nobody calls `close`
        if self._reward:
            self.simulation.scorer.reward = guarded(self._reward, "The reward")
        self._results: list[StepResult] = []
        self._requests = self._play(self.simulation)
        return self.simulation

    def answer(self, action: object) -> Request | None:
        """Answer the latest request, and return the next one, or None if the episode has ended."""
        requests, self._requests = self.under_way(), None  # an episode that raises cannot go on
        try:
            with uninterrupted():
                request = requests.send(action)
        except StopIteration:
            self.close()
            return None
        self._requests = requests
        return request

    def take_results(self) -> list[StepResult]:
        """The steps that have ended since the last call."""
        results, self._results = self._results, []
        return results

    def under_way(self) -> Generator[Request, object, None]:
        """The current episode's requests, or an error if there is no such episode."""
        if self._requests is None:
            raise CosimError("No episode is under way. Call reset first.")
        return self._requests

    def close(self) -> None:
        """Stop the traffic of the current episode."""
        self._requests = None
        if self.simulation:
            self._stop_traffic()

    def _play(self, simulation: Simulation) -> Generator[Request, object, None]:
        while not simulation.finished:
            result = yield from simulation.simulate()
            self._results.append(result)
            simulation.conclude(result)


@explained
class Turn(NamedTuple):
    """What `Episodes.step` gives after an action."""

    observation: Observation
    """The next request or, when the episode has finished, the last one again."""
    results: list[StepResult]
    """The results of the steps that ended since the action. Often there is none."""
    finished: bool
    """Whether the episode has ended."""


class Episodes(Driver):
    """Runs a scenario again and again, and pauses wherever you must act. Use it for a training loop of your own.

    You see the same observations as an `Agent`, and answer with the same actions. The scenario's agents take all other
    decisions.

    Args:
        scenario: The name of a shipped scenario, a YAML file, a dict with the keys of such a file, or a `Scenario`.
        points: The decision points that you take. Admission and offloading are asked for as each step begins, and at
            each tick at which a task waits.
        devices: Limits those two to some kinds of devices, such as `["vehicle"]`.
        reward: A function of a step's result, in place of the scenario's reward.
        copy: False saves copying each step's result, if you never write into one.
    """

    def __init__(
        self,
        scenario: ScenarioSource | World,
        points: Sequence[Point] = ("offloading",),
        *,
        devices: Sequence[DeviceKind] | None = None,
        reward: Callable[[StepResult], float] | None = None,
        copy: bool = True,
    ) -> None:
        if not isinstance(scenario, World):
            scenario = World(preferring_replay(scenario if isinstance(scenario, Scenario) else load_scenario(scenario)))
        super().__init__(scenario, points, devices, reward, Caller())
        self._copy = copy

    def reset(self, seed: int, traffic_seed: int | None = None) -> Observation:
        """Begin an episode, and return its first request.

        Args:
            seed: The episode is the run that `cosim.run` gives under this seed.
            traffic_seed: Another seed for the traffic alone, so that many episodes can share one recording.
        """
        self.begin(checked_seed(seed), None if traffic_seed is None else checked_seed(traffic_seed))
        if not isinstance(observation := self.answer(None), Observation):
            raise CosimError("This scenario never asks for the decision that you want to take.")
        self._observation = observation
        return observation

    def step(self, action: object) -> Turn:
        """Answer the latest request, and simulate until the next.

        Args:
            action: What an agent would answer to that observation.
        """
        if isinstance(observation := self.answer(action), Observation):
            self._observation = observation
        results = [result.copied() if self._copy else result for result in self.take_results()]
        return Turn(self._observation, results, observation is None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
