"""The agents of a run: making them, loading their weights, and knowing who decides what."""

import json
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, cast

import numpy as np

from cosim.errors import CosimError
from cosim.loop.world import World
from cosim.plugins import GIVEN, blaming, handed_to
from cosim.scenario.agent_entries import agent_or_class, claims, duties, give_settings, hears, steers
from cosim.scenario.schema import AgentEntry, Scenario
from cosim.traffic.frame import KINDS
from cosim.training.checkpoints import WEIGHTS, read_checkpoint, shipped_weights
from cosim_agents.agent import Agent, Learner
from cosim_agents.catalogue import SHIPPED
from cosim_network.actions import ActionError
from cosim_network.estimating import Rule
from cosim_network.memory import Flags
from cosim_network.observations import Devices, Observation, Point, StepResult, System
from cosim_network.randomness import generator
from cosim_network.workload.tasks import Tasks

Result = TypeVar("Result")
Answer = TypeVar("Answer")
Asking = Generator[Observation, object, Result]
"""Work that pauses with an observation whenever the caller, and not an agent, must act."""
Request = Observation | tuple[float, Rule | None]
"""An observation or, for a caller that runs the kernel itself, how far it may, and the rule for the others' tasks."""

_FALLBACK = "(nearest)"
_NEEDS: dict[Point, tuple[str, str]] = {
    "flight": ("uavs", "uav-city"),
    "caching": ("services", "caching-city"),
    "following": ("services", "caching-city"),
    "slots": ("slots", "rb-dqn-city"),
}


class Outside(Agent):
    """A policy that acts through an environment. It is also asked as each step begins, whether or not a task waits."""

    def enter(self, world: World, seed: int, kinds: Flags) -> None:
        """Join a run of this `world` under this `seed`, in which it offloads for these `kinds` of devices."""


class Caller(Outside):
    """Stands for the code that drives the simulation, which pauses whenever this agent is asked."""


class Team:
    """A scenario's agents. `ready` holds those that the caller has made itself, by label."""

    def __init__(self, scenario: Scenario, system: System, ready: dict[str, Agent] | None = None) -> None:
        entries = {_FALLBACK: AgentEntry(use="nearest", points=["offloading"])} | scenario.agents
        for point, (section, example) in _NEEDS.items():
            if not getattr(scenario, section) and any(point in (entry.points or ()) for entry in entries.values()):
                raise CosimError(
                    f"An agent decides on {point}, but the scenario has no `{section}` section. See {example}."
                )
        self._system = system
        self.agents = {
            label: (ready or {}).get(label) or trained_agent(label, entry, system, scenario.shipped_weights)
            for label, entry in entries.items()
        }
        kinds = {label: type(agent) for label, agent in self.agents.items()}
        self.steering = [label for label in kinds if steers(kinds[label])]
        self._hearing = [label for label in kinds if hears(kinds[label])]
        self._posts: dict[Point, dict[str, Flags]] = {}
        for (point, kind), labels in duties(entries, kinds).items():
            for label in labels:
                post = self._posts.setdefault(point, {}).setdefault(label, np.zeros(len(KINDS), bool))
                post[KINDS.index(kind)] = True
        self._claiming = [label for label in kinds if label in self.at("offloading") and claims(kinds[label])]
        self.deciding_s = 0.0
        """Time spent in the agents' `act` since the last reset."""

    def reset(self, world: World, seed: int) -> None:
        """Prepare every agent for a run. Its random stream depends on the decisions it takes, not its label."""
        self.deciding_s = 0.0
        for label, agent in self.agents.items():
            posts = [(point, kinds[label].tolist()) for point, kinds in self._posts.items() if label in kinds]
            agent.system, agent.rng = self._system, generator(seed, "agent", sorted(posts))
            with blaming(f"The agent {label}"):
                if isinstance(agent, Outside):
                    agent.enter(world, seed, self.at("offloading").get(label, np.zeros(len(KINDS), bool)))
                agent.reset()

    def at(self, point: Point) -> dict[str, Flags]:
        """The agents at a decision point, each with the device classes that it decides for."""
        return self._posts.get(point, {})

    def rows_of(self, point: Point, label: str, tasks: Tasks, devices: Devices) -> Flags:
        """Which of these tasks an agent decides at a point. Of two that claim a task, the later one has it."""
        posts, kind = self._posts[point], devices.kind[tasks.records["device_row"]]
        if point != "offloading" or not self._claiming:
            return posts[label][kind]
        free = np.ones(tasks.rows, bool)
        for other in reversed(self._claiming):
            with blaming(f"Claiming tasks, the agent {other}"):
                claimed = free & posts[other][kind] & np.asarray(self.agents[other].claim(tasks, devices), bool)
            if other == label:
                return claimed
            free &= ~claimed
        return free & posts[label][kind]

    def tell(self, result: StepResult) -> None:
        """Hand a step's result to the agents that hear it."""
        for label in self._hearing:
            agent = self.agents[label]
            with self.deciding(), blaming(f"At step {result.step}, the agent {label}"):
                agent.hear(handed_to(agent, result))

    @contextmanager
    def deciding(self) -> Iterator[None]:
        """Count the time inside as the agents'."""
        start_s = time.perf_counter()
        yield
        self.deciding_s += time.perf_counter() - start_s

    def ask(self, label: str, observation: Observation, use: Callable[[Answer], Result]) -> Asking[Result]:
        """Get an agent's action, and return what `use` makes of it."""
        agent = self.agents[label]
        if isinstance(agent, Caller):
            action = yield observation
        else:
            start_s = time.perf_counter()
            try:
                action = agent.act(observation)
            except (Exception, SystemExit):
                with blaming(f"At step {observation.step}, the agent {label}"):
                    raise
            self.deciding_s += time.perf_counter() - start_s
        step, point = observation.step, observation.point
        del observation  # so that only an agent that keeps it pays for the columns that it has not read yet
        try:
            return use(cast(Answer, action))  # which checks it
        except ActionError as error:
            raise CosimError(f"At step {step}, the {point} action of {label} is wrong: {error}.") from None


def new_agent(label: str, entry: AgentEntry, system: System) -> Agent:
    """An entry's agent, with its settings and as yet without networks."""
    found = agent_or_class(str(entry.use))
    with blaming(f"Making the agent {label}"):
        agent = found if isinstance(found, Agent) else found()
    give_settings(agent, entry)
    agent.system = system
    return agent


def trained_agent(label: str, entry: AgentEntry, system: System, variant: str) -> Agent:
    """An entry's agent, ready to act. A learner gets its weights, or is refused."""
    agent = new_agent(label, entry, system)
    if not isinstance(agent, Learner):
        return agent
    name = Path(str(entry.use)).name
    file = entry.weights / WEIGHTS if entry.weights else shipped_weights(name, variant)
    if not entry.weights and not (entry.use in SHIPPED and file.exists()):
        steps = f"`cosim train SCENARIO --agent {name} --out DIR`, and then use `--agent DIR`"
        if entry.use in GIVEN:
            steps = f"`cosim.train(SCENARIO, agent={type(agent).__name__}, out=DIR)`, and then use `agent=DIR`"
        raise CosimError(f"The agent {label} has no trained weights. Run {steps}.")
    arrays, card = read_checkpoint(file)
    if card.agent.rpartition(":")[2] != name.rpartition(":")[2]:
        raise CosimError(f"{file} holds weights for {Path(card.agent).name}, not for {name}.")
    with blaming(f"Loading {file} into the agent {label}"):
        check_fit(label, card.fit, fit_of(agent))
        agent.build(0, "cpu")
        agent.load(arrays)
    return agent


def fit_of(learner: Learner) -> dict[str, object]:
    """What a learner's weights depend on, in the plain form that a checkpoint keeps."""
    return json.loads(json.dumps(learner.fit(), default=lambda value: value.tolist()))


def check_fit(label: str, trained: Mapping[str, object], wanted: Mapping[str, object]) -> None:
    """Refuse weights that were trained for something else."""
    differences = [
        f"{key} was {trained.get(key)} in training and is {value} here"
        for key, value in wanted.items()
        if trained.get(key) != value
    ]
    if differences:
        raise CosimError(f"The weights of {label} do not fit this scenario: {'; '.join(differences)}. Train it anew.")
