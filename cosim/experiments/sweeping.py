"""`compare`, `sweep` and `reproduce`: three ways to name a sweep, and one way to run it."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout
from loky import cpu_count

from cosim.errors import CosimError
from cosim.experiments.reading.checks import checked_sweep
from cosim.experiments.running.fingerprint import SIMULATOR
from cosim.experiments.running.planning import Cell, plan
from cosim.experiments.running.scheduling import Backlog
from cosim.experiments.running.store import BENCH, MANIFEST, Manifest, Store, check_owner
from cosim.experiments.running.workers import Workers
from cosim.folders import unused_folder
from cosim.progress import progress_bar
from cosim.scenario.agent_entries import AgentChoice, as_list, label_and_use
from cosim.scenario.files import anchored
from cosim.scenario.loading import ScenarioSource, scenario_name
from cosim.scenario.yaml_files import Keys, Origins, did_you_mean, read_mapping
from cosim_maps.interrupts import ending_cleanly

if TYPE_CHECKING:
    from cosim.experiments.analysis.experiment import Experiment

_SHIPPED = Path(__file__).resolve().parent.parent / "reproductions"
REPRODUCTIONS = {path.stem: path for path in sorted(_SHIPPED.glob("*.yaml"))}


def compare(
    scenario: ScenarioSource,
    *,
    agents: Sequence[AgentChoice] | Mapping[str, object],
    seeds: int | Sequence[int] = 5,
    train_seeds: int | None = None,
    episodes: int | None = None,
    map: str | Path | None = None,
    steps: int | None = None,
    set: Mapping[str, object] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Experiment:
    """Run several agents under the same seeds, and rank them with 95% intervals.

    Args:
        scenario: The name of a shipped scenario, a YAML file, a dict with the keys of such a file, or a `Scenario`.
        agents: The agents to compare. Each is a shipped name, a class or an instance of `Agent`, a folder from `train`,
            or `"file.py:Class"`. A dict gives them labels and settings, as `agents` in a sweep file does.
        seeds: The number of evaluation seeds, which then count from 0, or a list of them.
        train_seeds: How many times to train each learner that was given no weights. By default nothing is trained, and
            shipped learners use their shipped weights.
        episodes: The length of each such training. By default it is the learner's own number.
        map: Replaces the scenario's map. It is a shipped name, an OpenStreetMap or GraphML file, a folder from
            `import_map`, or SUMO's `.net.xml` or `.sumocfg`.
        steps: Replaces the scenario's number of steps.
        set: Changes any other keys, as in `{"traffic.vehicles": 100}`. `agents.LABEL.KEY` changes a setting of one
            agent, and `agent.KEY` that of all that have it.
        out: A new folder, or this experiment's own, in which case what is finished there is kept. By default a new one
            is made under `runs/`.
        workers: The number of local processes. By default there is one for each core.
        scheduler: The address of a Dask scheduler, to run on that cluster in place of local processes.
        progress: Whether to show a progress bar.

    Returns:
        The results, with their means, rankings and figures. A run that fails raises nothing. It is reported on stderr,
        and is listed in `failures`.

    Example:
        ```python
        experiment = cosim.compare("starter", agents=["greedy", "random"], seeds=3)
        print(experiment.ranking)
        ```
    """
    training = training_section(train_seeds, episodes)
    changes = {key: value for key, value in {"map": map, "steps": steps}.items() if value is not None}
    data = {
        "title": scenario_name(scenario),
        "scenario": scenario,
        "set": changes | dict(set or {}),
        "seeds": seeds,
        "training": training,
        "agents": agents_section(agents),
    }
    checked = checked_sweep(data, {}, quick=False)
    manifest = Manifest(
        command="compare", name=scenario_name(scenario), quick=False, simulator=SIMULATOR, sweep=checked
    )
    return run_sweep(manifest, Path.cwd(), out, workers, scheduler, progress)


def training_section(train_seeds: int | None, episodes: int | None) -> Keys | None:
    """A sweep's `training` for these two options, or None if nothing is to be trained."""
    if episodes is not None and train_seeds is None:
        raise CosimError("--episodes is for training, so it needs --train-seeds.")
    return None if train_seeds is None else {"seeds": train_seeds, "episodes": episodes}


def agents_section(agents: Sequence[AgentChoice] | Mapping[str, object]) -> Mapping[str, object]:
    """A sweep's `agents`, from a list of choices or from such a section itself."""
    return agents if isinstance(agents, Mapping) else _labelled(agents)


def _labelled(choices: Sequence[AgentChoice]) -> dict[str, AgentChoice]:
    """Agents that take the same one's place, such as `vehicles=greedy` and `vehicles=heft`, go by that whole text."""
    choices = as_list(choices)
    labels = [label_and_use(choice)[0] for choice in choices]
    agents = {
        label if labels.count(label) == 1 else str(choice): choice
        for label, choice in zip(labels, choices, strict=True)
    }
    if not choices or len(agents) < len(choices):
        raise CosimError("Name each agent to compare once, or give it a label of its own: --agent LABEL=NAME.")
    return agents


def sweep(
    file: str | Path | Mapping[str, object],
    *,
    out: str | Path | None = None,
    quick: bool = False,
    map: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Experiment:
    """Run agents over a grid of settings, with training where it is needed, and write tables and figures.

    Args:
        file: A sweep file, or a dict with the same keys.
        out: A new folder, or this experiment's own, in which case what is finished there is kept. By default a new one
            is made under `runs/`.
        quick: Whether to run the small form in the file's `quick` section, which shows that it works and is no
            evidence.
        map: Replaces the map of every scenario.
        workers: The number of local processes. By default there is one for each core.
        scheduler: The address of a Dask scheduler, to run on that cluster in place of local processes.
        progress: Whether to show a progress bar.

    Returns:
        The results, with their means, rankings and figures. A run that fails raises nothing. It is reported on stderr,
        and is listed in `failures`.
    """
    data: Mapping[str, object]
    origins: Origins
    if isinstance(file, Mapping):
        (data, origins), folder, name = (file, {}), Path.cwd(), "sweep"
    else:
        path = Path(file).expanduser()
        (data, origins), folder, name = read_mapping(path), path.resolve().parent, path.stem
    checked = checked_sweep(data, origins, quick)
    if map is not None:
        checked = checked.model_copy(update={"set": checked.set | anchored({"map": map}, Path.cwd())})
    manifest = Manifest(command="sweep", name=name, quick=quick, simulator=SIMULATOR, sweep=checked)
    return run_sweep(manifest, folder, out, workers, scheduler, progress)


def reproduce(
    method: str,
    *,
    out: str | Path | None = None,
    quick: bool = False,
    map: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Experiment:
    """Run the shipped sweep that redoes a paper's figures and tests its claims.

    Args:
        method: The published method, such as "tdlb-ddpg".
        out: A new folder, or this experiment's own, in which case what is finished there is kept. By default a new one
            is made under `runs/`.
        quick: Whether to run the small form in the file's `quick` section, which shows that it works and is no
            evidence.
        map: Replaces the map of every scenario.
        workers: The number of local processes. By default there is one for each core.
        scheduler: The address of a Dask scheduler, to run on that cluster in place of local processes.
        progress: Whether to show a progress bar.

    Returns:
        The results, with their means, rankings and figures. A run that fails raises nothing. It is reported on stderr,
        and is listed in `failures`.
    """
    if method not in REPRODUCTIONS:
        raise CosimError(f"There is no reproduction called {method}. {did_you_mean(method, REPRODUCTIONS)}")
    return sweep(
        REPRODUCTIONS[method], out=out, quick=quick, map=map, workers=workers, scheduler=scheduler, progress=progress
    )


@ending_cleanly()
def run_sweep(
    manifest: Manifest, home: Path, out: str | Path | None, workers: int | None, scheduler: str | None, progress: bool
) -> Experiment:
    """Do what is missing of a sweep in `out`, and publish it. Its relative paths start from `home`."""
    if workers is not None and (workers < 1 or scheduler):
        raise CosimError("Give either a number of workers from 1 up, or a scheduler.")
    folder = Path(out).expanduser() if out else unused_folder(None, manifest.name)
    before = check_owner(folder, manifest)
    store = Store(folder.absolute())
    with closing(Workers(workers or cpu_count(), store.unfinished, progress)) as local, ExitStack() as stack:
        if not out:
            stack.callback(_remove_if_empty, folder)
        # A quick run may leave out the cells where a setting acts, and a shipped sweep's settings are not the user's.
        is_shipped = home == _SHIPPED or manifest.command == BENCH
        cells = plan(manifest.sweep, home, local, _load_publishing, manifest.quick or is_shipped)
        backlog, cluster = Backlog(cells, store), None
        if scheduler and backlog.jobs:
            from cosim.experiments.running.cluster import DaskWorkers

            local.close()
            cluster = stack.enter_context(closing(DaskWorkers(scheduler, backlog.jobs)))
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(folder / ".lock", timeout=0):
                if (folder / MANIFEST).exists():  # perhaps from an experiment that started together with this one
                    before = check_owner(folder, manifest)
                else:
                    manifest.write(folder)
                if progress and before and before.simulator != SIMULATOR:
                    print(f"The tables in {folder} are from {before.simulator}. This is {SIMULATOR}.", file=sys.stderr)
                if progress:
                    print(f"{len(backlog.jobs):,} runs and trainings to do, {backlog.kept:,} kept.", file=sys.stderr)
                with progress_bar("Starting", len(backlog.jobs), progress) as show:
                    backlog.work_off(cluster or local, show, meanwhile=_load_publishing)
                (cluster or local).close()
                return _published(folder, manifest, before, cells, backlog.errors)
        except Timeout:
            raise CosimError(f"Another experiment is writing into {folder}.") from None
        except BaseException as error:
            error.add_note(
                f"What is finished is kept in {folder}. The same command with that --out goes on from there."
            )
            raise


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _load_publishing() -> None:
    """It takes a second, as the workers do to start."""
    for module in ("cosim.experiments.publishing.files", "cosim.experiments.analysis.figures", "cosim.reporting"):
        import_module(module)


def _published(
    folder: Path, manifest: Manifest, before: Manifest | None, cells: list[Cell], errors: dict[str, str]
) -> Experiment:
    from cosim import reporting
    from cosim.experiments.publishing.files import check_metrics, publish

    experiment = publish(folder, manifest, before, cells, errors)
    if (folder / reporting.PAGE).exists():
        with suppress(CosimError):  # it is a file of the user's own
            reporting.report(folder)
    if experiment.failures.empty:  # or else the runs that give a metric may be those that failed
        check_metrics(experiment)
    return experiment
