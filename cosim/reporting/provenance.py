"""How an experiment was run. A page is for mailing, so an absolute path is cut to its last name."""

import re
import shlex
from importlib.resources import files
from pathlib import Path

from cosim.experiments.analysis.experiment import Experiment
from cosim.experiments.reading.grid import as_text
from cosim.experiments.reading.sweep_file import Sweep
from cosim.experiments.running.store import BENCH, Manifest
from cosim.reporting.content import Card, Listing, Section
from cosim.scenario.yaml_files import dump, read_mapping

_FOLDERS = re.compile(r"(?<![^=@])(?:[A-Za-z]:|~)?[/\\](?:[^@]*[/\\])?(?=[^/\\])")


def provenance_section(experiment: Experiment) -> Section:
    """The command, and the settings as a sweep file."""
    manifest = experiment.manifest
    sweep = Sweep.model_validate(_without_folders(experiment.sweep.written()))
    settings = {key: value for key, value in sweep.written().items() if key not in ("figures", "claims", "quick")}
    cards: list[Card] = [Listing("Settings, as a sweep file", dump(settings), width="full")]
    if manifest.command == BENCH:
        words = _agent_words(sweep) and [BENCH, *_agent_words(sweep), *["--quick"] * manifest.quick]
    else:
        words = _compare_words(sweep) if manifest.command == "compare" else _sweep_words(manifest, sweep)
    if words:
        cards.insert(0, Listing("Command", shlex.join(["cosim", *words]), width="full"))
    text = f"By {manifest.simulator}. Any other setting is the scenario's own. Absolute paths are shortened."
    return Section("How it was run", text, cards)


def _sweep_words(manifest: Manifest, sweep: Sweep) -> list[str]:
    shipped = Path(str(files("cosim") / "reproductions" / f"{manifest.name}.yaml"))
    is_shipped = shipped.is_file() and read_mapping(shipped)[0]["title"] == sweep.title
    words = ["reproduce", manifest.name] if is_shipped else ["sweep", f"{manifest.name}.yaml"]
    return words + ["--quick"] * manifest.quick + (["--map", str(sweep.set["map"])] if sweep.set.get("map") else [])


def _agent_words(sweep: Sweep) -> list[str]:
    """The options for its agents and their training; none if an agent has more than the command line can say."""
    words = []
    for label, agent in sweep.agents.items():
        if agent.model_extra or agent.set or agent.companions or agent.training:
            return []
        use = agent.use or label
        if "training" not in agent.model_fields_set:  # or else the benchmark has added it as a rival
            words += ["--agent", use if "=" in use or label in (use, use.rpartition(":")[2]) else f"{label}={use}"]
    if training := sweep.training:
        words += ["--train-seeds", str(len(training.seeds))]
        words += ["--episodes", str(training.episodes)] * (training.episodes is not None)
    return words


def _compare_words(sweep: Sweep) -> list[str]:
    """There are none if it was called from Python with more than the command line can say."""
    first, count = sweep.seeds[0], len(sweep.seeds)
    if not isinstance(sweep.scenario, str) or not _agent_words(sweep) or sweep.seeds != [*range(first, first + count)]:
        return []
    words = ["compare", sweep.scenario, *_agent_words(sweep), "--seeds", str(count)]
    words += ["--seed", str(first)] * bool(first)
    for key, value in sweep.set.items():
        is_option = key in ("map", "steps") and value is not None
        words += [f"--{key}", as_text(value)] if is_option else ["--set", f"{key}={dump(value, inline=True)}"]
    return words


def _without_folders(data: object) -> object:
    if isinstance(data, dict):
        return {key: _without_folders(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_without_folders(value) for value in data]
    return _FOLDERS.sub("", data) if isinstance(data, str) else data
