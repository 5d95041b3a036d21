"""`cosim compare`, `cosim sweep` and `cosim reproduce`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cosim.cli import options
from cosim.errors import CosimError

if TYPE_CHECKING:
    from cosim.experiments.analysis.experiment import Experiment

Out = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="A new folder, or this experiment's to resume; by default in runs/."),
]
Workers = Annotated[int | None, Option("--workers", metavar="N", help="Local processes; by default one a core.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]
Quick = Annotated[bool, Option("--quick", help="A small version, which shows that it works and is no evidence.")]

_COLUMNS_AT_ONCE = 4
_MOST_ROWS = 60


def compare(
    scenario: options.Scenario,
    agent: options.Agents = None,
    seeds: Annotated[int, Option(metavar="N", help="The number of evaluation seeds.")] = 5,
    train_seeds: Annotated[
        int | None, Option(metavar="N", help="Train each learner that has no given weights N times.")
    ] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="Of each training; by default the agent's own.")] = None,
    map: options.Map = None,
    seed: Annotated[int, Option(metavar="N", help="The first evaluation seed.")] = 0,
    steps: options.Steps = None,
    set: options.Set = None,
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run several agents under the same seeds, with intervals and paired differences."""
    from cosim.experiments import sweeping
    from cosim.experiments.reading.sweep_file import MAX_SEEDS
    from cosim.scenario.loading import parse_assignments

    experiment = sweeping.compare(
        scenario,
        agents=agent or [],
        seeds=range(seed, seed + seeds) if 1 <= seeds <= MAX_SEEDS else seeds,
        train_seeds=train_seeds,
        episodes=episodes,
        map=map,
        steps=steps,
        set=parse_assignments(set or []),
        out=out,
        workers=workers,
        scheduler=scheduler,
        progress=True,
    )
    _show(experiment)


def sweep(
    file: Annotated[Path, Argument(metavar="FILE", help="A sweep file.")],
    out: Out = None,
    quick: Quick = False,
    map: options.Map = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run agents over a grid of settings, with training where needed."""
    from cosim.experiments import sweeping

    _show(sweeping.sweep(file, out=out, quick=quick, map=map, workers=workers, scheduler=scheduler, progress=True))


def reproduce(
    method: Annotated[str, Argument(metavar="METHOD", help="A published method, such as tdlb-ddpg.")],
    out: Out = None,
    quick: Quick = False,
    map: options.Map = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Redo a paper's figures, and test its claims."""
    from cosim.experiments import sweeping

    _show(
        sweeping.reproduce(method, out=out, quick=quick, map=map, workers=workers, scheduler=scheduler, progress=True)
    )


def _show(experiment: "Experiment") -> None:
    """Print the studies that have one point in full, the others in brief, and then the claims."""
    from cosim.experiments.publishing import tables

    claims = experiment.claims
    for name, study in experiment.sweep.studies.items():
        if not study.grid:
            _print_study(experiment, name, experiment.metrics, differences=claims.empty)
        elif claims.empty and study.size * len(experiment.sweep.agents_in(name)) <= _MOST_ROWS:
            _print_study(experiment, name, experiment.metrics[:_COLUMNS_AT_ONCE], differences=False)
    print()
    if len(claims):
        table = tables.claims_table(claims).without_last_column()
        options.print_table(table.rows, table.title, table.header)
        print()
    folder = shlex.quote(str(experiment.folder))
    print(*experiment.caveats, f"Tables and figures are in {folder}", sep="\n")
    if failed := len(experiment.failures):
        raise CosimError(
            f"{failed} of {len(experiment.results)} runs failed, as listed above. "
            f"The same command with --out {folder} tries them again."
        )


def _print_study(experiment: "Experiment", study: str, metrics: list[str], differences: bool) -> None:
    from cosim.experiments.publishing import tables

    for table_of in (tables.means_table, tables.differences_table)[: 1 + differences]:
        for start in range(0, len(metrics), _COLUMNS_AT_ONCE):
            if (table := table_of(experiment, study, metrics[start : start + _COLUMNS_AT_ONCE])).rows:
                print()
                options.print_table(table.rows, "" if start else table.title, table.header)
