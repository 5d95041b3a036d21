"""Reading a scenario file, which may be the one that an earlier release stored with a run or a training."""

import json
from pathlib import Path

from cosim.errors import CosimError
from cosim.scenario.schema import AgentEntry
from cosim.scenario.yaml_files import Keys, Place, read_mapping
from cosim.traces.run_folder import SCENARIO, SUMMARY
from cosim.training.checkpoints import WEIGHTS, stored_card
from cosim.training.format_1 import for_shipped_weights, todays_name, todays_settings
from cosim_agents.catalogue import FORMAT_1


def read_scenario_file(file: Path) -> tuple[Keys, dict[Place, str]]:
    """As `read_mapping`. The agents of a run or training in format 1 get today's names and settings."""
    data, origins = read_mapping(file)
    if file.name == SCENARIO and isinstance(agents := data.get("agents"), dict):
        version, trained = _format_and_learner(file.parent)
        if version == 1:
            data["agents"] = dict(_as_today(label, entry, trained) for label, entry in agents.items())
    return data, origins


def _format_and_learner(folder: Path) -> tuple[int | None, str | None]:
    """The format of the run or training in a folder, and the agent that was trained there."""
    try:
        if (folder / WEIGHTS).exists():
            card = stored_card(folder)
            return card.format_version, card.agent
        return json.loads((folder / SUMMARY).read_bytes())["format_version"], None
    except (CosimError, OSError, ValueError, KeyError, TypeError):  # a scenario needs no such neighbour
        return None, None


def _as_today(label: str, entry: object, trained: str | None) -> tuple[str, object]:
    if not isinstance(entry, dict) or (name := str(entry.get("use"))) not in FORMAT_1:
        return label, entry
    place = {key: value for key, value in entry.items() if key in AgentEntry.model_fields}
    settings = todays_settings(name, {key: value for key, value in entry.items() if key not in place})
    if not entry.get("weights") and name != trained:
        settings |= for_shipped_weights(name, settings)
    return todays_name(name) if label == name else label, place | {"use": todays_name(name)} | settings
