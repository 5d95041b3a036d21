"""The places where a scenario names a file of the user's."""

import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import overload

import numpy as np

from cosim.cache import cache_dir
from cosim.plugins import lasting_reference_to, split_code
from cosim.scenario.yaml_files import Keys
from cosim_agents.agent import Agent
from cosim_agents.catalogue import SHIPPED
from cosim_maps import SHIPPED_MAPS

_FILES = (
    "map",
    "traffic.fcd_file",
    "sites.rsus",
    "sites.base_stations",
    "workload.trace",
    "workload.types.*.dag.file",
    "agents.*.weights",
)
_CODE = (
    "reward",
    "metrics.*",
    "workload.function",
    "radio.path_loss",
    "radio.base_station_path_loss",
    "sidelink.path_loss",
)


@overload
def plain(data: Keys) -> Keys: ...
@overload
def plain(data: object) -> object: ...
def plain(data: object) -> object:
    """A copy in dicts, lists and Python's own numbers, in which no two places share an object, as aliases do.

    A networkx graph or a data frame becomes the path of a file that holds it, and an agent or a callable object a
    `file.py:name`. Classes and functions stay as they are.
    """
    if isinstance(data, Mapping):
        return {key: plain(value) for key, value in data.items()}
    if (networkx := sys.modules.get("networkx")) and isinstance(data, networkx.Graph):  # a map or a DAG
        from cosim_maps.graphml import store_graph

        return str(store_graph(data, cache_dir()))
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):  # sites, tasks or positions
        from cosim.scenario.frames import store_frame

        return str(store_frame(data))
    if isinstance(data, Agent) or (callable(data) and not (inspect.isclass(data) or inspect.isfunction(data))):
        return lasting_reference_to(data)
    if isinstance(data, list | tuple):
        return [plain(value) for value in data]
    return data.tolist() if isinstance(data, np.generic | np.ndarray) else data


def with_files(scenario: Keys, change: Callable[[str], str]) -> Keys:
    """A copy of a scenario's data in which `change` has rewritten the path of every file and folder."""

    def rewritten(key: str, value: str) -> str:
        if key not in _FILES and (code := split_code(value)):
            return f"{change(code[0])}:{code[1]}"
        shipped = {"map": SHIPPED_MAPS, "agents.*.use": SHIPPED}.get(key, ())
        return value if key in _CODE or value in shipped else change(value)

    def visit(data: object, key: str, parts: list[str]) -> None:
        if not isinstance(data, dict):
            return
        for name in list(data) if parts[0] == "*" else parts[:1]:
            if len(parts) > 1:
                visit(data.get(name), key, parts[1:])
            elif isinstance(data.get(name), str | Path):
                data[name] = rewritten(key, str(data[name]))
            elif key not in _FILES and callable(data.get(name)):
                data[name] = rewritten(key, lasting_reference_to(data[name]))

    scenario = plain(scenario)
    agents = scenario.get("agents")
    for label, entry in agents.items() if isinstance(agents, dict) else ():
        if label not in SHIPPED and isinstance(entry := entry or {}, dict) and not entry.get("use"):
            scenario["agents"][label] = entry | {"use": label}
    for key in (*_FILES, *_CODE, "agents.*.use"):
        visit(scenario, key, key.split("."))
    variants = scenario.get("training_variants")
    for options in variants.values() if isinstance(variants, dict) else ():
        if isinstance(options, list):
            options[:] = [with_files(each, change) if isinstance(each, dict) else each for each in options]
    return scenario


def anchored(scenario: Keys, folder: Path) -> Keys:
    """A scenario's data with its relative paths made absolute, from this folder."""
    return with_files(scenario, lambda path: str((folder / Path(path).expanduser()).resolve()))


def relative_to(scenario: Keys, folder: Path) -> Keys:
    """An anchored scenario's data with the paths inside this folder made relative, so that it can move with them."""
    folder = folder.resolve()
    return with_files(scenario, lambda p: f"./{Path(p).relative_to(folder)}" if Path(p).is_relative_to(folder) else p)
