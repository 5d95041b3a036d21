"""`cosim compare`, `cosim sweep`, `cosim reproduce` and `cosim bench`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cosim.cli import options
from cosim.errors import CosimError

if TYPE_CHECKING:
    from cosim.experiments.analysis.experiment import Experiment
    from cosim.experiments.publishing.tables import Table

Out = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="A new folder, or this experiment's to resume; by default in runs/."),
]
Workers = Annotated[int | None, Option("--workers", metavar="N", help="Local processes; by default one a core.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]
Quick = Annotated[bool, Option("--quick", help="A small version, which shows that it works and is no evidence.")]
TrainSeeds = Annotated[int | None, Option(metavar="N", help="Train each learner that has no given weights N times.")]
Episodes = Annotated[int | None, Option(metavar="N", help="Of each training; by default the agent's own.")]
RankBy = Annotated[
    str | None, Option("--rank-by", metavar="METRIC", help="Rank by this, such as success_rate, not by the objective.")
]
Against = Annotated[str | None, Option("--against", metavar="LABEL", help="Compare with this agent, not the best.")]

_COLUMNS_AT_ONCE = 4
_MOST_ROWS = 60


def compare(
    scenario: options.Scenario,
    agent: options.Agents = None,
    seeds: Annotated[int, Option(metavar="N", help="The number of evaluation seeds.")] = 5,
    train_seeds: TrainSeeds = None,
    episodes: Episodes = None,
    map: options.Map = None,
    seed: Annotated[int, Option(metavar="N", help="The first evaluation seed.")] = 0,
    steps: options.Steps = None,
    set: options.Set = None,
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    rank_by: RankBy = None,
    against: Against = None,
) -> None:
    """Run several agents under the same seeds, and rank them."""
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
    _show(experiment, rank_by, against)


def sweep(
    file: Annotated[Path, Argument(metavar="FILE", help="A sweep file.")],
    out: Out = None,
    quick: Quick = False,
    map: options.Map = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    rank_by: RankBy = None,
    against: Against = None,
) -> None:
    """Run agents over a grid of settings, with training where needed."""
    from cosim.experiments import sweeping

    experiment = sweeping.sweep(
        file, out=out, quick=quick, map=map, workers=workers, scheduler=scheduler, progress=True
    )
    _show(experiment, rank_by, against)


def reproduce(
    method: Annotated[str, Argument(metavar="METHOD", help="A published method, such as tdlb-ddpg.")],
    out: Out = None,
    quick: Quick = False,
    map: options.Map = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    rank_by: RankBy = None,
    against: Against = None,
) -> None:
    """Redo a paper's figures, and test its claims."""
    from cosim.experiments import sweeping

    experiment = sweeping.reproduce(
        method, out=out, quick=quick, map=map, workers=workers, scheduler=scheduler, progress=True
    )
    _show(experiment, rank_by, against)


def bench(
    agent: options.Agents = None,
    train_seeds: TrainSeeds = None,
    episodes: Episodes = None,
    out: Out = None,
    quick: Quick = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Score offloading agents on the benchmark, beside strong rules and a bound."""
    from cosim.experiments import benchmarking
    from cosim.experiments.publishing.leaderboard import MEANING, leaderboard_table
    from cosim.report_file import PAGE

    experiment = benchmarking.bench(
        agent or [],
        train_seeds=train_seeds,
        episodes=episodes,
        quick=quick,
        out=out,
        workers=workers,
        scheduler=scheduler,
        progress=True,
    )
    if len(experiment.leaderboard):
        _print(leaderboard_table(experiment))
        print("", MEANING, *experiment.caveats, f"Each case is on the page {experiment.folder / PAGE}", sep="\n")
    _refuse_failures(experiment)


def _show(experiment: "Experiment", rank_by: str | None, against: str | None) -> None:
    """Print the studies that have one point in full, the others in brief, and then the claims."""
    from cosim.experiments.publishing import tables

    folder, has_claims = shlex.quote(str(experiment.folder)), len(experiment.claims) > 0
    try:
        ranked = experiment.studies_with(against)
        if rank_by and experiment.metrics:
            experiment.column(rank_by)
    except CosimError as error:
        raise CosimError(f"{error} The results are kept: with --out {folder}, nothing is run again.") from None
    for name, study in experiment.sweep.studies.items() if experiment.metrics else ():
        if not study.grid:
            _print_means(experiment, name, experiment.metrics)
        elif not has_claims and study.size * len(experiment.sweep.agents_in(name)) <= _MOST_ROWS:
            _print_means(experiment, name, experiment.metrics[:_COLUMNS_AT_ONCE])
        if name in ranked and (rank_by or against or not has_claims or not study.grid):
            _print_ranking(experiment, name, rank_by, against)
    for table in tables.claims_tables(experiment):
        _print(table.without("Why"))
    if has_claims:
        print("  The reason for each verdict is in claims.md.")
    print("", *experiment.caveats, f"Tables and figures are in {folder}", sep="\n")
    print(f"See them on one page: cosim report {folder}")
    _refuse_failures(experiment)


def _refuse_failures(experiment: "Experiment") -> None:
    if failed := len(experiment.failures):
        raise CosimError(
            f"{failed} of {len(experiment.results)} runs failed, as listed above. "
            f"The same command with --out {shlex.quote(str(experiment.folder))} tries them again."
        )


def _print_means(experiment: "Experiment", study: str, metrics: list[str]) -> None:
    from cosim.experiments.publishing import tables

    for start in range(0, len(metrics), _COLUMNS_AT_ONCE):
        table = tables.means_table(experiment, study, metrics[start : start + _COLUMNS_AT_ONCE])
        marked = any(isinstance(cell, tables.Best) for row in table.rows for cell in row)
        if set(table.header[table.labels :]) - {"Weights"}:
            _print(table._replace(title="" if start else table.title + " (* marks the best)" * marked))


def _print_ranking(experiment: "Experiment", study: str, metric: str | None, against: str | None) -> None:
    from cosim.experiments.analysis.ranking import Rankings
    from cosim.experiments.publishing import tables

    if len(experiment.sweep.agents_in(study)) > 1 and (measured := experiment.metrics_of(study)):
        metric = metric or measured[0]
        rankings = Rankings(experiment, study, [metric])
        table = tables.ranking_table(experiment, rankings, rankings.points[0], metric, against)
        _print(table._replace(title=f"{study}: {table.title}") if len(experiment.sweep.studies) > 1 else table)
        print(" ", tables.ranking_sentence(experiment, rankings, rankings.points[0], metric))


def _print(table: "Table") -> None:
    from cosim.experiments.publishing.tables import Best

    print()
    rows = ([f"{cell} *" if isinstance(cell, Best) else cell for cell in row] for row in table.rows)
    options.print_table(rows, table.title, table.header)
