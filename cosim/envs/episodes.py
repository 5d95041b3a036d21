"""The native batch interface: the caller takes some decisions, and the scenario's agents take the rest."""

import weakref
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, Self

from cosim.errors import CosimError
from cosim.folders import uninterrupted
from cosim.loop.simulation import Simulation
from cosim.loop.team import Outside, Team
from cosim.loop.world import World
from cosim.plugins import guarded
from cosim.scenario.agent_entries import agent_class, steers, with_work
from cosim.scenario.loading import Source, load_scenario
from cosim.scenario.schema import MAX_SEED, AgentEntry, Scenario
from cosim.scenario.yaml_files import validated
from cosim_network.observations import Observation, Point, StepResult
from cosim_network.randomness import generator
from cosim_network.workload.settings import DeviceKind

TRAFFIC_SEEDS = 8
_CALLER = "the caller"


def training_seeds(seed: int, episode: int, traffic_seeds: int) -> tuple[int, int]:
    """The seeds of a training episode and of its traffic, which lie above every evaluation seed.

    Tasks and fading are new in each episode, while traffic comes from a pool that is recorded once.
    """
    if traffic_seeds < 1:
        raise CosimError("Training needs at least one traffic seed.")
    rng = generator(seed, "training episode", episode)
    return int(rng.integers(MAX_SEED + 1, 2**62)), MAX_SEED + 1 + int(rng.integers(traffic_seeds))


def preferring_replay(scenario: Scenario) -> Scenario:
    """The scenario with replayed traffic, unless it names a backend or needs live SUMO."""
    traffic = scenario.traffic
    if traffic.backend or traffic.gui or any(steers(agent_class(str(a.use))) for a in scenario.agents.values()):
        return scenario
    return scenario.model_copy(update={"traffic": traffic.model_copy(update={"backend": "replay"})})


class Turn(NamedTuple):
    """What follows an action."""

    observation: Observation
    """The next request or, when `finished`, the last one again."""
    results: list[StepResult]
    """The steps that ended in between."""
    finished: bool


class Episodes:
    """Runs a scenario again and again, pausing wherever one of `points` needs an action.

    Admission and offloading are asked for as each step begins, and at each tick at which a task waits. `devices`
    limits them to some classes of devices, and `reward` replaces the scenario's. A caller that never writes into a
    step's result can save its `copy`.
    """

    def __init__(
        self,
        scenario: Source,
        points: Sequence[Point] = ("offloading",),
        *,
        devices: Sequence[DeviceKind] | None = None,
        reward: Callable[[StepResult], float] | None = None,
        copy: bool = True,
    ) -> None:
        scenario = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
        caller = validated(AgentEntry, {"points": points, "devices": devices}, {})
        if reward is not None and not callable(reward):
            raise CosimError("`reward` must be a function. Name a file.py:function with set={'reward': ...}.")
        if not caller.points or caller.devices == []:
            raise CosimError("With no `points` or no `devices`, there is nothing to decide.")
        entries = with_work(scenario.agents | {_CALLER: caller})
        self.world = World(preferring_replay(scenario))
        self._team = Team(scenario.model_copy(update={"agents": entries}), self.world.system, {_CALLER: Outside()})
        self._reward, self._copy = reward, copy
        self.simulation: Simulation | None = None
        self._requests: Generator[Observation, Any, None] | None = None

    def reset(self, seed: int, traffic_seed: int | None = None) -> Observation:
        """Begin the world of `cosim run --seed SEED`, and return its first request."""
        self.close()
        self.simulation = Simulation(self.world, self._team, seed, traffic_seed)
        self._stop_traffic = weakref.finalize(self, self.simulation.close)  # also if nobody calls `close`
        if self._reward:
            self.simulation.scorer.reward = guarded(self._reward, "The reward")
        self._results: list[StepResult] = []
        requests = self._play(self.simulation)
        with uninterrupted():
            observation = next(requests, None)
        if observation is None:
            raise CosimError("This scenario never asks for the decision that you want to take.")
        self._observation, self._requests = observation, requests
        return self._observation

    def step(self, action: Any) -> Turn:
        """Answer the latest request."""
        requests, self._requests = self.under_way(), None  # an episode that raises cannot go on
        try:
            with uninterrupted():
                observation = requests.send(action)
            self._observation = observation
            self._requests = requests
        except StopIteration:
            self.close()
        results, self._results = [result.copied() if self._copy else result for result in self._results], []
        return Turn(self._observation, results, self._requests is None)

    def under_way(self) -> Generator[Observation, Any, None]:
        """The current episode's requests, or an error if there is no such episode."""
        if self._requests is None:
            raise CosimError("No episode is under way. Call reset first.")
        return self._requests

    def close(self) -> None:
        """Stop the traffic of the current episode."""
        self._requests = None
        if self.simulation:
            self._stop_traffic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _play(self, simulation: Simulation) -> Generator[Observation, Any, None]:
        while not simulation.finished:
            result = yield from simulation.simulate()
            self._results.append(result)
            simulation.conclude(result)
