"""`bench`: the shipped benchmark, as a sweep."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cosim.errors import CosimError
from cosim.experiments.reading.checks import checked_sweep
from cosim.experiments.running.fingerprint import SIMULATOR
from cosim.experiments.running.store import BENCH, Manifest
from cosim.experiments.sweeping import agents_section, run_sweep, training_section
from cosim.scenario.agent_entries import AgentChoice
from cosim.scenario.yaml_files import read_mapping

if TYPE_CHECKING:
    from cosim.experiments.analysis.experiment import Experiment

CASES = Path(__file__).with_name("benchmark.yaml")
TRAINING = "bench-training"
_RIVALS = ("greedy", "deadline-aware", "marginal-cost", "generalist", "floor")


def bench(
    agents: Sequence[AgentChoice] | Mapping[str, object] = (),
    *,
    train_seeds: int | None = None,
    episodes: int | None = None,
    quick: bool = False,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Experiment:
    """Score offloading agents on the benchmark's 24 cases, and write the tables and a page.

    Args:
        agents: Shipped names, folders from training, `file.py:Class` or classes, or a sweep file's `agents` mapping.
            The strongest shipped agents and the floor join them. With none, the whole leaderboard runs.
        train_seeds: Train each of `agents` that learns and has no weights this many times, in the scenario
            `bench-training`. Its intervals then cover training too.
        episodes: The length of each training; by default the agent's own.
        quick: Run a small version, without the test maps and seeds, to try an agent out.
        out: A new folder, or this benchmark's own to go on in; by default a new one under `runs/`.
        workers: The number of local processes; by default one for each core.
        scheduler: The address of a Dask cluster to run on.
        progress: Show a progress bar.

    Returns:
        The experiment, whose `leaderboard` has a row for each agent.
    """
    from cosim.reporting import report

    data, origins = read_mapping(CASES)
    if training := training_section(train_seeds, episodes):
        data["training"] = training | {"scenario": TRAINING}
    if agents:
        given = dict(agents_section(agents))
        data["agents"] = given | {name: {"training": None} for name in _RIVALS if name not in given}
    checked = checked_sweep(data, origins, quick)
    for label, contender in checked.agents.items():
        if contender.set or contender.companions or "points" in (contender.model_extra or {}):
            raise CosimError(f"The cases are the same for all, so {label} can have no `set`, `with` or `points`.")
        if (label == "floor") != ((contender.use or label) == "floor"):
            raise CosimError("In the benchmark, the label `floor` belongs to the floor. Give your agent another.")
    manifest = Manifest(command=BENCH, name=BENCH, quick=quick, simulator=SIMULATOR, sweep=checked)
    experiment = run_sweep(manifest, Path.cwd(), out, workers, scheduler, progress)
    if experiment.metrics:
        report(experiment.folder)
    return experiment
