"""From a file's or a caller's data to a sweep in which every name refers to something."""

import inspect
import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from types import FunctionType

from pydantic import BaseModel

from cosim.errors import CosimError
from cosim.experiments.reading.grid import as_text, varied_axes
from cosim.experiments.reading.sweep_file import Claim, FigureSpec, Sweep, overlaid
from cosim.plugins import reference_to
from cosim.scenario.files import plain
from cosim.scenario.yaml_files import Origins, did_you_mean, validated

Code = type | FunctionType


def _plain(data: object, code: dict[Code, str]) -> object:
    """Data from Python as a YAML file would hold it. `code` gathers its classes and functions, with their names."""
    if isinstance(data, Mapping):
        return {key: _plain(value, code) for key, value in data.items()}
    if isinstance(data, list | tuple | range):
        return [_plain(value, code) for value in data]
    if (simpler := plain(data)) is not data:  # NumPy's arrays and numbers, and graphs
        return _plain(simpler, code)
    if isinstance(data, BaseModel):
        return data.model_dump(mode="json")
    if isinstance(data, Path):
        return str(data)
    if inspect.isclass(data) or inspect.isfunction(data):
        if data not in code:  # lambdas share one name, as do the classes that one function makes
            name = data.__module__, data.__name__
            code[data] = reference_to(data, sum((other.__module__, other.__name__) == name for other in code))
        return code[data]
    if data is None or isinstance(data, str | int) or (isinstance(data, float) and math.isfinite(data)):
        return data
    raise CosimError(f"A sweep holds text, finite numbers, lists, mappings, classes and functions, not {data!r:.60}.")


def checked_sweep(given: Mapping[str, object], origins: Origins, quick: bool) -> Sweep:
    """The sweep that a file's or a caller's data describes, or its quick form."""
    code: dict[Code, str] = {}
    data = {key: _plain(value, code) for key, value in given.items()}
    if "grid" in data:
        example = "studies: {main: {grid: {steps: [10, 20]}}}"
        raise CosimError(f"{origins.get(('grid',), 'Sweep')}: a grid belongs to a study, as in `{example}`.")
    if not isinstance(data.get("agents", {}), dict):
        raise CosimError(f"{origins.get(('agents',), 'Sweep')}: `agents` maps labels to agents, as `Greedy: greedy`.")
    for key in ("scenario", "agents"):
        if key not in data:
            raise CosimError(f"A sweep needs `{key}`. To compare agents in a scenario file, use `cosim compare`.")
    sweep = validated(Sweep, data, origins)
    _check_names(sweep, origins)
    if not quick:
        return sweep
    if not sweep.quick:
        raise CosimError("This sweep has no `quick` section.")
    small = overlaid(sweep.written(), sweep.quick)
    if isinstance(studies := sweep.quick.get("studies"), dict):
        for name in studies.keys() - sweep.studies.keys():
            raise CosimError(f"`quick` names no study `{name}`. {did_you_mean(name, sweep.studies)}")
        small["studies"] = {name: each for name, each in small["studies"].items() if studies.get(name, {}) is not None}
    in_quick = {place[1:]: line for place, line in origins.items() if place[0] == "quick"}
    sweep = validated(Sweep, small, {**origins, **in_quick})
    _check_names(sweep.model_copy(update={"figures": {}, "claims": []}), in_quick)
    return sweep


def _check_names(sweep: Sweep, origins: Origins) -> None:
    def need(place: tuple[str | int, ...], kind: str, names: Iterable[str] | None, known: Collection[str]) -> None:
        for name in names or ():
            if name not in known:
                fail(place, f"there is no {kind} `{name}` here. {did_you_mean(name, known)}")

    def fail(place: tuple[str | int, ...], message: str) -> None:
        raise CosimError(f"{origins.get(place) or '.'.join(map(str, place))}: {message}")

    for name, study in sweep.studies.items():
        need(("studies", name), "agent", study.agents, sweep.agents)
        for label, key in itertools.product(sweep.agents.keys() - sweep.agents_in(name), study.axis_keys):
            if key.startswith(f"agents.{label}."):
                fail(("studies", name), f"the grid sets `{key}`, but {label} is not among this study's agents.")
    parts: dict[tuple[str, str | int], FigureSpec | Claim] = {("figures", n): f for n, f in sweep.figures.items()}
    parts |= {("claims", index): claim for index, claim in enumerate(sweep.claims) if claim.relation}
    for place, part in parts.items():
        if part.study is None and len(sweep.studies) > 1:
            fail(place, f"say which `study`: {', '.join(sweep.studies)}.")
        name = sweep.study_of(part)
        need(place, "study", [name], sweep.studies)
        study = sweep.studies[name]
        need(place, "axis", part.at, study.grid)
        for axis in part.at:
            if not study.grid[axis].positions(part.at[axis]):
                fail(place, f"`{axis}` takes {as_text(study.grid[axis].values)}, not {as_text(part.at[axis])}.")
        if isinstance(part, FigureSpec):
            need(place, "agent", part.agents, sweep.agents_in(name))
            need(place, "axis", [part.x] if part.x else None, study.grid)
            continue
        need(place, "agent", [part.agent, *(part.than or ())], sweep.agents_in(name))
        varied = varied_axes(study.grid, part.at)
        if part.relation in ("lowest_at", "highest_at", "slower_growth", "rising", "falling", "flat"):
            if len(varied) != 1:
                fail(place, f"`is: {part.relation}` needs exactly one axis with several values; fix others with `at`.")
            if part.relation.endswith("_at") and len(study.grid[varied[0]].positions(part.paper)) != 1:
                fail(place, f"`paper` must be one of the values of `{varied[0]}`.")
