"""Writing a scenario out as a commented file to edit."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from cosim.scenario.agent_entries import agent_class
from cosim.scenario.files import relative_to
from cosim.scenario.schema import Scenario
from cosim.scenario.yaml_files import dump


def commented(scenario: Scenario, folder: Path) -> str:
    """A YAML file for this folder that gives this scenario, with every key explained."""
    data = scenario.model_dump(mode="json")
    for entry in data["agents"].values():
        # An agent's own points are left unsaid, so that changing its `use` brings the new agent's.
        if entry["points"] == list(agent_class(entry["use"]).points):
            entry["points"] = None
    lines = list(_lines(Scenario.model_validate(relative_to(data, folder)), "", set()))
    if scenario.map and scenario.traffic.fcd_file:  # a bare line would count as a map that nobody chose
        lines = [f"{line}  # chosen for traffic.fcd_file" if line.startswith("map: ") else line for line in lines]
    return "\n".join(lines).lstrip() + "\n"


def _lines(section: BaseModel, indent: str, explained: set[type]) -> Iterator[str]:
    explain = type(section) not in explained
    explained.add(type(section))
    fields = type(section).model_fields
    for key, plain in section.model_dump(mode="json").items():
        value = getattr(section, key)
        named = isinstance(value, dict) and value and all(isinstance(each, BaseModel) for each in value.values())
        nested = isinstance(value, BaseModel) and len(plain) > 1
        if (named or nested) and not indent:
            yield ""
        if explain and key in fields:
            prefix = f"{indent}# "
            yield from textwrap.wrap(
                fields[key].description or "", 110, initial_indent=prefix, subsequent_indent=prefix
            )
        if nested:
            yield f"{indent}{key}:"
            yield from _lines(value, indent + "  ", explained)
        elif named:
            yield f"{indent}{key}:"
            for name, entry in value.items():
                yield f"{indent}  {dump(name, inline=True)}:"
                yield from _lines(entry, indent + "    ", explained)
        else:
            yield f"{indent}{key}: {dump(plain, inline=True)}"
