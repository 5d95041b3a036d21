"""From a name or a file, plus what was asked for on top of it, to a checked scenario."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from cosim.errors import CosimError
from cosim.scenario.agent_entries import AgentChoice, add_agent, resolve_agents
from cosim.scenario.files import anchored, plain
from cosim.scenario.schema import Scenario
from cosim.scenario.yaml_files import Place, did_you_mean, parse, read_mapping, validated

DEFAULT_SCENARIO = "city"
SHIPPED_SCENARIOS = {path.stem: path for path in sorted((Path(__file__).parent.parent / "scenarios").glob("*.yaml"))}

Source = str | Path | Scenario | Mapping[str, Any]

# These map names of the user's choosing. A file that gives one replaces the extended scenario's.
_NAMED: tuple[Place, ...] = (("agents",), ("workload", "types"))


def load_scenario(
    scenario: Source = DEFAULT_SCENARIO,
    *,
    map: str | Path | None = None,
    agent: AgentChoice | Sequence[AgentChoice] = (),
    seed: int | None = None,
    steps: int | None = None,
    set: Mapping[str, Any] | None = None,
) -> Scenario:
    """A shipped scenario or a YAML file, with every default filled in and every path absolute.

    `set` holds dotted keys, such as `{"traffic.vehicles": 100}`. `agent.KEY` sets a key of the agents
    given here, or of the scenario's only agent.
    """
    data, origins = _read(scenario, Path.cwd(), ())
    data.setdefault("agents", {"greedy": {}})
    if not isinstance(data["agents"], dict) or any(not isinstance(a or {}, dict) for a in data["agents"].values()):
        where = origins.get(("agents",), "scenario")
        raise CosimError(f"{where}: `agents` maps labels to settings, such as `agents: {{mine: {{use: greedy}}}}`.")
    if not isinstance(set or {}, Mapping):
        raise CosimError(f'`set` is a dict, such as {{"traffic.vehicles": 100}}, not {set!r:.60}.')
    choices: Any = agent if isinstance(agent, list | tuple) else [agent]
    labels = [add_agent(data["agents"], choice) for choice in choices]

    given = {"map": map, "seed": seed, "steps": steps}
    for key, value in ({key: value for key, value in given.items() if value is not None} | dict(set or {})).items():
        keys: list[Any] = [key]
        if key.startswith("agent."):
            if not labels and len(data["agents"]) != 1:
                raise CosimError(f"Say which agent `{key}` is for: agents.LABEL.{key.removeprefix('agent.')}.")
            keys = [("agents", label, *key.split(".")[1:]) for label in labels or data["agents"]]
        for each in keys:
            place = tuple(each.split(".")) if isinstance(each, str) else each
            _assign(data, place, plain(value))
            origins = {at: line for at, line in origins.items() if at[: len(place)] != place} | {place: ""}

    data = anchored(data, Path.cwd())
    return resolve_agents(validated(Scenario, data, origins), origins)


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """The KEY=VALUE texts of `--set` as a mapping. Values are YAML."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise CosimError(f"--set needs KEY=VALUE, such as traffic.vehicles=100, not {assignment!r}.")
        values[key.strip()] = parse(text, f"--set {key}")[0]
    return values


def scenario_name(scenario: Source) -> str:
    """A short name for folders and titles."""
    return Path(scenario).stem if isinstance(scenario, str | Path) else "scenario"


def _read(source: Source, folder: Path, extended_by: tuple[Path, ...]) -> tuple[dict[str, Any], dict[Place, str]]:
    origins: dict[Place, str] = {}
    if isinstance(source, Scenario):
        return source.model_dump(mode="json"), origins
    if isinstance(source, Mapping):
        data = dict(source)
    elif not isinstance(source, str | Path):
        raise CosimError(f"A scenario is a name, a file or a dict, not {source!r:.60}.")
    else:
        path = SHIPPED_SCENARIOS.get(str(source)) or (folder / Path(source).expanduser()).resolve()
        if (path / "scenario.yaml").is_file():
            raise CosimError(f"{source} is a folder. Its scenario is {Path(source) / 'scenario.yaml'}.")
        if not path.is_file():
            raise CosimError(f"There is no scenario or file called {source}. {did_you_mean(source, SHIPPED_SCENARIOS)}")
        if path.suffix.lower() in (".osm", ".pbf", ".gz", ".bz2", ".xml", ".sumocfg", ".cfg"):
            raise CosimError(f"{source} is a map, not a scenario. Give it with --map.")
        if path in extended_by:
            raise CosimError(f"{path} extends itself.")
        data, origins = read_mapping(path)
        folder, extended_by = path.parent, (*extended_by, path)
    base = data.pop("extends", None)
    data = anchored(_without_empty_sections(data, Scenario), folder)
    if base is None:
        return data, origins
    base_data, base_origins = _read(str(base), folder, extended_by)
    return _merged(base_data, data, ()), base_origins | origins


def _without_empty_sections(data: dict[str, Any], section: type[BaseModel]) -> dict[str, Any]:
    """A section whose keys are all commented out says nothing."""
    kept = {}
    for key, value in data.items():
        default = getattr(section.model_fields.get(key), "default", None)
        if isinstance(default, BaseModel) and isinstance(value, dict):
            kept[key] = _without_empty_sections(value, type(default))
        elif value is not None or not isinstance(default, BaseModel | dict):
            kept[key] = value
    return kept


def _merged(base: Any, data: Any, place: Place) -> Any:
    if not isinstance(base, dict) or not isinstance(data, dict) or place in _NAMED:
        return data
    return base | {key: _merged(base.get(key), value, (*place, key)) for key, value in data.items()}


def _assign(data: dict[str, Any], place: Place, value: Any) -> None:
    parent: Any = data
    for depth, key in enumerate(place[:-1]):
        # A mistyped name must not quietly become a new agent or task type.
        if place[:depth] in _NAMED and key not in parent:
            raise CosimError(f"`{'.'.join(map(str, place[:depth]))}` has no `{key}`. {did_you_mean(key, parent)}")
        if not isinstance(parent.get(key), dict):
            parent[key] = {}
        parent = parent[key]
    parent[place[-1]] = _merged(parent.get(place[-1]), value, place)
