"""From a name or a file, plus what was asked for on top of it, to a checked scenario."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, overload

from pydantic import BaseModel

from cosim.errors import CosimError
from cosim.scenario.agent_entries import AgentChoice, add_agent, as_list, located, resolve_agents
from cosim.scenario.choices import MAP, Choices, edited, is_written_out, leaves, typed
from cosim.scenario.effects import objections, refuse
from cosim.scenario.files import anchored, plain
from cosim.scenario.schema import Scenario
from cosim.scenario.stored import read_scenario_file
from cosim.scenario.yaml_files import Keys, Place, did_you_mean, parse, validated
from cosim.traces.run_folder import SCENARIO, SUMMARY
from cosim.training.checkpoints import WEIGHTS

DEFAULT_SCENARIO = "city"
SHIPPED_SCENARIOS = {path.stem: path for path in sorted((Path(__file__).parent.parent / "scenarios").glob("*.yaml"))}

ScenarioSource = str | Path | Scenario | Mapping[str, object]

# These map names of the user's choosing. A file that gives one replaces the extended scenario's.
_NAMED: tuple[Place, ...] = (("agents",), ("workload", "types"))
# A run stores its scenario without comments, and `cosim init` puts one after a map that goes with a mobility file.
_MAP_AS_INIT_WRITES_IT = re.compile(rb"^#.*\nmap: \w+\s*?$", re.MULTILINE)


class Draft(NamedTuple):
    """A scenario whose agents are yet to be loaded, and where its values came from."""

    scenario: Scenario
    origins: dict[Place, str]
    choices: Choices


class _Layers(NamedTuple):
    """A file or dict, laid over all that it extends."""

    data: Keys
    origins: dict[Place, str]
    choices: Choices


def load_scenario(
    scenario: ScenarioSource = DEFAULT_SCENARIO,
    *,
    map: str | Path | None = None,
    agent: AgentChoice | Sequence[AgentChoice] = (),
    seed: int | None = None,
    steps: int | None = None,
    set: Mapping[str, object] | None = None,
) -> Scenario:
    """Read and check a scenario, without running it.

    A setting that you give, and that cannot act in this scenario, is refused. Wherever a scenario takes a file, `set`
    or a dict may give an object:

    | key | object |
    |---|---|
    | `reward`, `metrics.NAME`, `workload.function`, a `path_loss` | a function, or any object that can be called |
    | `sites.rsus`, `sites.base_stations` | a data frame with the columns of a site file, or a GeoDataFrame |
    | `workload.trace` | a data frame with the columns of a task trace |
    | `traffic.fcd_file` | a data frame with the columns of a mobility file, or a GeoDataFrame |
    | `map`, a task type's `dag.file` | a networkx graph |

    A data frame is stored in the cache as a CSV file, which the scenario then names. A stored scenario that used a
    lambda or an instance can be run again only from the program that has that object.

    Args:
        scenario: The name of a shipped scenario, a YAML file, a dict with the keys of such a file, or a `Scenario`.
        map: Replaces the scenario's map. It is a shipped name, an OpenStreetMap or GraphML file, a folder from
            `import_map`, or SUMO's `.net.xml` or `.sumocfg`.
        agent: An agent, or a list of them, that takes over the decisions which it knows. Each is a shipped name, a
            class or an instance of `Agent`, a folder from `train`, or `"file.py:Class"`. Text may begin with `LABEL=`.
        seed: Replaces the scenario's seed, from which traffic, tasks, fading, outages and agents draw.
        steps: Replaces the scenario's number of steps.
        set: Changes any other keys, as in `{"traffic.vehicles": 100}`. `agent.KEY` changes a setting of the agents
            that are given here, or of the scenario's only agent.

    Returns:
        The scenario, with every default filled in and every path absolute.
    """
    given = {key: value for key, value in {"map": map, "seed": seed, "steps": steps}.items() if value is not None}
    if not isinstance(set or {}, Mapping):
        raise CosimError(f'`set` is a dict, such as {{"traffic.vehicles": 100}}, not {set!r:.60}.')
    draft = draft_scenario(scenario, as_list(agent), given | dict(set or {}))
    checked = resolve_agents(draft.scenario, draft.origins)
    refuse(objections(checked, draft.choices, draft.origins).values())
    return checked


def draft_scenario(scenario: ScenarioSource, agents: Sequence[AgentChoice], changes: Mapping[str, object]) -> Draft:
    """The first half of `load_scenario`, which runs none of the user's code."""
    data, origins, choices = _read(scenario, Path.cwd(), ())
    data.setdefault("agents", {"greedy": {}})
    if not isinstance(data["agents"], dict) or any(not isinstance(a or {}, dict) for a in data["agents"].values()):
        where = origins.get(("agents",), "scenario")
        raise CosimError(f"{where}: `agents` maps labels to settings, such as `agents: {{mine: {{use: greedy}}}}`.")
    labels = [add_agent(data["agents"], each) for each in agents]

    for key, value in changes.items():
        keys: list[str | tuple[str, ...]] = [key]
        if key.startswith("agent."):
            if not labels and len(data["agents"]) != 1:
                raise CosimError(f"Say which agent `{key}` is for: agents.LABEL.{key.removeprefix('agent.')}.")
            keys = [("agents", label, *key.split(".")[1:]) for label in labels or data["agents"]]
        for each in keys:
            place = tuple(each.split(".")) if isinstance(each, str) else each
            _assign(data, place, plain(value))
            origins = {at: line for at, line in origins.items() if at[: len(place)] != place} | {place: ""}
            choices |= typed(value, choices, place)

    if MAP not in choices and isinstance(traffic := data.get("traffic"), dict) and traffic.get("fcd_file"):
        data["map"] = None  # a trace from another town must not run on a map that nobody asked for
    data = anchored(data, Path.cwd())
    kept = {place: choices[place] for place, _ in leaves(data) if place in choices}
    checked = validated(Scenario, data, origins)
    entries = {label: located(label, entry) for label, entry in checked.agents.items()}
    return Draft(checked.model_copy(update={"agents": entries}), origins, kept)


def variant_of(scenario: Scenario, picks: Mapping[str, int]) -> Scenario:
    """The scenario with one change from some lists of its `training_variants`. `picks` gives its place in each."""
    data: Keys = scenario.model_dump(mode="json") | {"training_variants": {}}
    for name, index in picks.items():
        change = scenario.training_variants[name][index]
        if fixed := change.keys() & {"agents", "seed", "training_variants"}:
            raise CosimError(f"`training_variants.{name}` cannot change `{fixed.pop()}`.")
        data = _merged(data, change, ())
    try:
        return validated(Scenario, data, {})
    except CosimError as error:
        entries = ", ".join(f"entry {index + 1} of {name}" for name, index in picks.items())
        raise CosimError(f"In training_variants, with {entries}: {error}") from None


def parse_assignments(assignments: Sequence[str]) -> Keys:
    """The KEY=VALUE texts of `--set` as a mapping. Values are YAML."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise CosimError(f"--set needs KEY=VALUE, such as traffic.vehicles=100, not {assignment!r}.")
        values[key.strip()] = parse(text, f"--set {key}")[0]
    return values


def scenario_name(scenario: ScenarioSource) -> str:
    """A short name for folders and titles."""
    return Path(scenario).stem if isinstance(scenario, str | Path) else "scenario"


def _read(source: ScenarioSource, folder: Path, extended_by: tuple[Path, ...]) -> _Layers:
    origins: dict[Place, str] = {}
    path = None
    if isinstance(source, Scenario):
        return _Layers(source.model_dump(mode="json"), origins, typed(source.map, {}, MAP))
    if isinstance(source, Mapping):
        data = dict(source)
    else:
        path = _scenario_file(source, folder)
        if path in extended_by:
            raise CosimError(f"{path} extends itself.")
        data, origins = read_scenario_file(path)
        folder, extended_by = path.parent, (*extended_by, path)
    extends = data.pop("extends", None)
    data = anchored(_without_empty_sections(data, Scenario), folder)
    base = _Layers({}, {}, {}) if extends is None else _read(str(extends), folder, extended_by)
    choices = base.choices | _choices_in(data, path, base.choices)
    return _Layers(_merged(base.data, data, ()), base.origins | origins, choices)


def _scenario_file(source: str | Path, folder: Path) -> Path:
    if not isinstance(source, str | Path):
        raise CosimError(f"A scenario is a name, a file or a dict, not {source!r:.60}.")
    path = SHIPPED_SCENARIOS.get(str(source)) or (folder / Path(source).expanduser()).resolve()
    if (path / SCENARIO).is_file():
        raise CosimError(f"{source} is a folder. Its scenario is {Path(source) / SCENARIO}.")
    if not path.is_file():
        raise CosimError(f"There is no scenario or file called {source}. {did_you_mean(source, SHIPPED_SCENARIOS)}")
    if path.suffix.lower() in (".osm", ".pbf", ".gz", ".bz2", ".xml", ".sumocfg", ".cfg", ".graphml"):
        raise CosimError(f"{source} is a map, not a scenario. Give it with --map.")
    return path


def _choices_in(data: Keys, file: Path | None, earlier: Choices) -> Choices:
    if file in SHIPPED_SCENARIOS.values():
        return {}
    if not is_written_out(data):
        return typed(data, earlier)
    own_map = typed(data["map"], earlier, MAP) if "map" in data else {}
    if file and file.name == SCENARIO and any(file.with_name(name).exists() for name in (SUMMARY, WEIGHTS)):
        return own_map
    from_init = file and _MAP_AS_INIT_WRITES_IT.search(file.read_bytes())
    return edited(data, map(_shipped, SHIPPED_SCENARIOS)) | ({} if from_init else own_map)


@cache
def _shipped(name: str) -> Scenario:
    return Scenario.model_validate(_read(name, Path(), ()).data)


def _without_empty_sections(data: Keys, section: type[BaseModel]) -> Keys:
    """A section whose keys are all commented out says nothing."""
    kept = {}
    for key, value in data.items():
        default = getattr(section.model_fields.get(key), "default", None)
        if isinstance(default, BaseModel) and isinstance(value, dict):
            kept[key] = _without_empty_sections(value, type(default))
        elif value is not None or not isinstance(default, BaseModel | dict):
            kept[key] = value
    return kept


@overload
def _merged(base: Keys, data: Keys, place: Place) -> Keys: ...
@overload
def _merged(base: object, data: object, place: Place) -> object: ...
def _merged(base: object, data: object, place: Place) -> object:
    if not isinstance(base, dict) or not isinstance(data, dict) or place in _NAMED:
        return data
    return base | {key: _merged(base.get(key), value, (*place, key)) for key, value in data.items()}


def _assign(data: Keys, place: tuple[str, ...], value: object) -> None:
    parent = data
    for depth, key in enumerate(place[:-1]):
        # A mistyped name must not quietly become a new agent or task type.
        if place[:depth] in _NAMED and key not in parent:
            raise CosimError(f"`{'.'.join(place[:depth])}` has no `{key}`. {did_you_mean(key, parent)}")
        if not isinstance(parent.get(key), dict):
            parent[key] = {}
        parent = parent[key]
    parent[place[-1]] = _merged(parent.get(place[-1]), value, place)
