"""The places where a scenario names a file of the user's."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from cosim_agents.catalogue import SHIPPED
from cosim_maps import SHIPPED_MAPS

_FILES = ("map", "traffic.fcd_file", "sites.rsus", "workload.trace", "workload.types.*.dag.file", "agents.*.weights")
_CODE = ("reward", "metrics.*", "workload.function", "radio.path_loss", "radio.base_station_path_loss")


def split_code(reference: str) -> tuple[str, str] | None:
    """The file and the name in `file.py:name`; None if the text has another form."""
    file, _, name = reference.rpartition(":")
    return (file, name) if file.endswith(".py") else None


def with_files(scenario: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """A copy of a scenario's data in which `change` has rewritten the path of every file and folder."""

    def rewritten(key: str, value: str) -> str:
        if key not in _FILES and (code := split_code(value)):
            return f"{change(code[0])}:{code[1]}"
        shipped = {"map": SHIPPED_MAPS, "agents.*.use": SHIPPED}.get(key, ())
        return value if key in _CODE or value in shipped else change(value)

    def visit(data: Any, key: str, parts: list[str]) -> None:
        if not isinstance(data, dict):
            return
        for name in list(data) if parts[0] == "*" else parts[:1]:
            if len(parts) > 1:
                visit(data.get(name), key, parts[1:])
            elif isinstance(data.get(name), str | Path):
                data[name] = rewritten(key, str(data[name]))

    scenario = deepcopy(scenario)
    agents = scenario.get("agents")
    for label, entry in agents.items() if isinstance(agents, dict) else ():
        if split_code(str(label)) and not (entry and "use" in entry) and isinstance(entry or {}, dict):
            agents[label] = {"use": label, **(entry or {})}  # type: ignore[index]
    for key in (*_FILES, *_CODE, "agents.*.use"):
        visit(scenario, key, key.split("."))
    return scenario


def anchored(scenario: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A scenario's data with its relative paths made absolute, from this folder."""
    return with_files(scenario, lambda path: str((folder / Path(path).expanduser()).resolve()))
