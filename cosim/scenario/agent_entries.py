"""The `agents` section: which class each entry means, its settings, and who takes which decision."""

import inspect
import re
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from cosim.errors import CosimError
from cosim.plugins import blaming, lasting_reference_to, load_object, split_code
from cosim.scenario.files import anchored
from cosim.scenario.schema import AgentEntry, Scenario
from cosim.scenario.yaml_files import Keys, Origins, did_you_mean, folder_of, validated
from cosim.traffic.frame import KINDS
from cosim.training.checkpoints import read_card, stored_card
from cosim.training.format_1 import todays_name, todays_settings
from cosim_agents.agent import Agent, Learner
from cosim_agents.catalogue import FORMAT_1, SHIPPED, shipped_agent
from cosim_network.observations import Point
from cosim_network.settings import Settings

AgentChoice = str | Path | type[Agent] | Agent
"""A shipped name, a folder from training, `file.py:Class[@folder]`, a class or an instance.

Text may begin with `LABEL=`.
"""

PER_DEVICE_CLASS: tuple[Point, ...] = ("admission", "offloading")
_REPLACED = "_settings_before_and_in_run"
_CLASS_AT_FOLDER = re.compile(r"(.+\.py:\w+)@(.+)")


def as_list(choices: AgentChoice | Sequence[AgentChoice]) -> list[AgentChoice]:
    """One agent or several, as a list."""
    return list(choices) if isinstance(choices, Sequence) and not isinstance(choices, str) else [choices]


def label_and_use(choice: AgentChoice) -> tuple[str, str]:
    """The label under which a chosen agent appears in tables, and what it uses."""
    if inspect.isclass(choice):
        return choice.__name__, lasting_reference_to(choice)
    if isinstance(choice, Agent):
        return type(choice).__name__, lasting_reference_to(choice)
    if not isinstance(choice, str | Path):
        kinds = "a name, a folder, file.py:Class, or a class or instance of cosim.Agent"
        raise CosimError(f"An agent is {kinds}, not {choice!r:.60}.")
    use = str(choice.absolute()) if isinstance(choice, Path) else choice  # a Path is never a shipped name
    if "=" in use and not Path((split_code(use) or (use,))[0]).exists():
        label, _, use = use.partition("=")
        return label, use
    if trained := _CLASS_AT_FOLDER.fullmatch(use):
        return Path(trained[2]).resolve().name, use
    code = split_code(use)
    return (code[1] if code else use if use in SHIPPED else Path(use).resolve().name), use


def add_agent(agents: Keys, choice: AgentChoice) -> str:
    """Put an agent last among a scenario's, and return its label.

    Under a label that is there already, it takes that agent's place and device classes.
    """
    label, use = label_and_use(choice)
    before = agents.get(label) or {}
    if (before.get("use") or label) == anchored({"agents": {label: {"use": use}}}, Path.cwd())["agents"][label]["use"]:
        agents[label] = agents.pop(label, None) or {}
    else:
        trained = _CLASS_AT_FOLDER.fullmatch(use)
        use, weights = trained.groups() if trained else (use, None)
        agents[label] = {"use": use, "weights": weights, "devices": before.get("devices")}
    return label


def agent_class(use: str) -> type[Agent]:
    """The class that a shipped name or `file.py:Class` stands for."""
    found = agent_or_class(use)
    return type(found) if isinstance(found, Agent) else found


def agent_or_class(use: str) -> Agent | type[Agent]:
    """As `agent_class`, but an instance that the user gave is returned itself."""
    if use in SHIPPED:
        return shipped_agent(use)
    found = load_object(use)
    if not (isinstance(found, Agent) or (inspect.isclass(found) and issubclass(found, Agent))):
        raise CosimError(f"{use} must be a subclass of cosim.Agent or cosim.Learner.")
    kind = type(found) if isinstance(found, Agent) else found
    if not isinstance(found.points, tuple | list) or not set(found.points) <= set(get_args(Point)):
        raise CosimError(f"The points of {use} must be a tuple of: {', '.join(get_args(Point))}.")
    if not found.points and not steers(kind) and not hears(kind):
        raise CosimError(f"{use} has neither `points` nor a method `steer` or `hear`, so it would do nothing.")
    if not (inspect.isclass(found.Settings) and issubclass(found.Settings, Settings)):
        raise CosimError(f"The Settings of {use} must be a subclass of cosim.Settings.")
    if taken := found.Settings.model_fields.keys() & AgentEntry.model_fields.keys():
        raise CosimError(f"The setting `{taken.pop()}` of {use} needs another name, as scenarios use this one.")
    return found


def give_settings(agent: Agent, entry: AgentEntry) -> None:
    """Set an agent's `settings` for a run. Those that an instance came with still count in its next run."""
    own, agent.settings = _own_settings(agent), agent.Settings(**entry.model_extra or {})
    vars(agent)[_REPLACED] = own, agent.settings


def _own_settings(agent: Agent) -> object:
    own, given = vars(agent).get(_REPLACED, (None, None))
    return own if getattr(agent, "settings", None) is given else getattr(agent, "settings", None)


def steers(agent: type[Agent]) -> bool:
    """Whether an agent feeds back into traffic."""
    return agent.steer is not Agent.steer


def hears(agent: type[Agent]) -> bool:
    """Whether an agent takes note of each step's result."""
    return agent.hear is not Agent.hear


def claims(agent: type[Agent]) -> bool:
    """Whether an agent picks the tasks that it offloads, and leaves the rest to those before it."""
    return agent.claim is not Agent.claim


def resolve_agents(scenario: Scenario, origins: Origins) -> Scenario:
    """Fill in each `located` entry, and leave out the agents whose every decision a later one has taken."""
    entries = {label: _resolved(label, entry, origins) for label, entry in scenario.agents.items()}
    return scenario.model_copy(update={"agents": with_work(entries)})


def with_work(entries: dict[str, AgentEntry], ready: dict[str, Agent] | None = None) -> dict[str, AgentEntry]:
    """The entries that take a decision, steer or only listen. `ready` holds the agents that have no `use`."""
    kinds = {
        label: type(ready[label]) if ready and label in ready else agent_class(str(entry.use))
        for label, entry in entries.items()
    }
    deciding = {label for labels in duties(entries, kinds).values() for label in labels}
    return {
        label: entry
        for label, entry in entries.items()
        if label in deciding or steers(kinds[label]) or (hears(kinds[label]) and not kinds[label].points)
    }


def duties(entries: dict[str, AgentEntry], kinds: dict[str, type[Agent]]) -> dict[tuple[Point, str], list[str]]:
    """The label of the agent at each decision point, for each class of devices, and then those that claim tasks."""
    labels: dict[tuple[Point, str], list[str]] = {}
    for label, entry in entries.items():
        for point in entry.points or ():
            shares = point == "offloading" and claims(kinds[label])
            for kind in entry.devices if point in PER_DEVICE_CLASS and entry.devices is not None else KINDS:
                labels[point, kind] = [*labels.get((point, kind), ()), label] if shares else [label]
    return labels


def located(label: str, entry: AgentEntry) -> AgentEntry:
    """The entry with a shipped name or `file.py:Class` as its `use`, also if it named a folder from training."""
    use, weights = entry.use or label, entry.weights
    if use not in SHIPPED and not split_code(use):
        if Path(use).is_file():
            raise CosimError(f"{use} is a file. Name a class in it, as file.py:Class, or a folder from `cosim train`.")
        if not Path(use).is_dir():
            hint = did_you_mean(Path(use).name, SHIPPED)
            raise CosimError(f"There is no agent, training folder or file.py:Class called {Path(use).name}. {hint}")
        weights = Path(use).absolute()
        use = read_card(weights).agent_in(weights)
    elif weights and use in FORMAT_1:
        return _as_trained(entry, use, weights)
    return entry.model_copy(update={"use": use, "weights": weights})


def _as_trained(entry: AgentEntry, name: str, weights: Path) -> AgentEntry:
    """Weights of format 1, under the name that they had then, act as what they were trained as."""
    card, settings = stored_card(weights), entry.model_extra or {}
    if (card.format_version, card.agent) != (1, name):
        return entry.model_copy(update={"use": name})
    if settings.keys() <= card.settings.keys():  # or else they are today's already
        settings = todays_settings(name, card.settings | settings)
    return AgentEntry(use=todays_name(name), weights=weights, points=entry.points, devices=entry.devices, **settings)


def _resolved(label: str, entry: AgentEntry, origins: Origins) -> AgentEntry:
    use, weights, settings = str(entry.use), entry.weights, dict(entry.model_extra or {})
    agent = agent_or_class(use)
    if isinstance(agent, Agent) and isinstance(own := _own_settings(agent), agent.Settings):
        settings = own.model_dump() | settings
    if weights:
        if not issubclass(agent_class(use), Learner):
            raise CosimError(f"The agent {label} does not learn, so it takes no weights.")
        settings = read_card(weights).settings | settings
    points = list(agent.points) if entry.points is None else entry.points
    if foreign := set(points) - set(agent.points):
        raise CosimError(f"The agent {label} acts at {', '.join(agent.points)}, not at {', '.join(foreign)}.")
    with blaming(f"Checking the settings of the agent {label}"):
        checked = validated(agent.Settings, settings, origins, within=("agents", label))
        settings = checked.model_dump(mode="json")
        validated(agent.Settings, settings, origins, within=("agents", label))  # the class's defaults too
    for key, value in checked:
        if isinstance(value, Path):
            settings[key] = str((folder_of(origins.get(("agents", label, key), "")) / value.expanduser()).resolve())
    devices = agent.device_classes if entry.devices is None else entry.devices
    resolved = {"use": use, "weights": weights, "points": points, "devices": devices, **settings}
    return validated(AgentEntry, resolved, origins, within=("agents", label))
