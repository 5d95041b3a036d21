"""Gathering an experiment's results, and writing its tables and figures."""

import re
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
from matplotlib import rc_context

from cosim.errors import CosimError
from cosim.experiments.analysis.experiment import Experiment
from cosim.experiments.analysis.ranking import Rankings
from cosim.experiments.analysis.results import CURVE_COLUMNS, RUN_COLUMNS
from cosim.experiments.publishing import latex, tables
from cosim.experiments.publishing.leaderboard import leaderboard_table
from cosim.experiments.reading.sweep_file import Sweep
from cosim.experiments.running.planning import Cell
from cosim.experiments.running.store import MANIFEST, Manifest, Store
from cosim.folders import uninterrupted
from cosim.traces.exporting import write_csv
from cosim.traces.metrics import curve_metrics, numbers_in
from cosim_network.kernel.state import CAUSES

_FORMATS = ("png", "pdf")
_FRAMES = ("results", "curves", "means", "differences", "ranking", "claims", "leaderboard")


def publish(
    folder: Path, manifest: Manifest, before: Manifest | None, cells: list[Cell], errors: dict[str, str]
) -> Experiment:
    """Write everything that follows from the cells, in place of what the sweep in `before` left.

    It is drafted first, so that Ctrl-C or a full disk leaves the earlier tables whole.
    """
    results, curves = _gathered(manifest.sweep, cells, Store(folder), errors)
    experiment, draft = Experiment(folder, manifest, results, curves), folder / ".draft"
    for (agent, error), runs in experiment.failures.groupby(["agent", "error"], sort=False):
        print(f"{len(runs)} of the runs of {agent} failed. {error}", file=sys.stderr)
    shutil.rmtree(draft, ignore_errors=True)
    try:
        (draft / "figures").mkdir(parents=True)
        results.to_parquet(draft / "results.parquet", index=False)
        curves.to_parquet(draft / "curves.parquet", index=False)
        _write_tables(experiment, draft)
        with _one_word_on_missing_glyphs():
            _write_figures(experiment, draft)
        files = [file.relative_to(draft) for file in draft.rglob("*") if file.is_file()]
        manifest.model_copy(update={"complete": True}).write(draft)
        with uninterrupted():
            manifest.write(folder)  # marked incomplete while old and new files are mixed
            (folder / "figures").mkdir(exist_ok=True)
            for name in _optional_files(before.sweep) if before else ():
                (folder / name).unlink(missing_ok=True)
            for file in (*files, Path(MANIFEST)):
                (draft / file).replace(folder / file)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return experiment


def check_metrics(experiment: Experiment) -> None:
    """Only the runs can tell whether a metric's name is mistyped."""
    place = ""
    try:
        for name in experiment.figures:
            place = f"the figure {name}"
            experiment.panels(name)
        for claim in experiment.sweep.claims if not experiment.quick else ():
            place = f'the claim "{claim.text}"'
            if claim.metric:
                experiment.column(claim.metric)
        for metric in experiment.sweep.metrics if not experiment.quick else ():
            place = "`metrics`"
            if metric.removeprefix("metrics.") not in experiment.curves:
                experiment.column(metric)
    except CosimError as error:
        raise CosimError(f"In {place}: {error} All else is written.") from None


def _gathered(
    sweep: Sweep, cells: list[Cell], store: Store, errors: dict[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    trainings = {cell.training.key for cell in cells if cell.training}
    curves = {key: table for key in trainings if (table := store.curves(key)) is not None}
    learned = {key: curve_metrics(table) for key, table in curves.items()}
    rows: list[dict[str, object]] = []
    shown = {}
    for study, point, agent, weights, run, training in cells:
        key, seed = (training.key, training.seed) if training else ("", None)
        values = study, point, agent, weights, seed, run.seed, errors.get(run.key, ""), run.key, key
        if summary := store.summary(run.key):
            summary["causes"] = dict.fromkeys(CAUSES, 0) | summary["causes"]  # it lists only those that occur
        elif run.key not in errors:
            raise CosimError(f"The cell {run.key} was deleted or damaged while the experiment ran.")
        numbers = dict(numbers_in(summary or {}))
        rows.append({**dict(zip(RUN_COLUMNS, values, strict=True)), **numbers, **learned.get(key, {})})
        if key in curves and len(curves[key]):
            shown[study, point if sweep.studies[study].retrains else "", agent, seed] = curves[key]
    results = pd.DataFrame(rows).astype({"training_seed": "Int64"})
    if not shown:
        return results, pd.DataFrame(columns=CURVE_COLUMNS)
    return results, pd.concat(shown, names=CURVE_COLUMNS[:-1]).droplevel(-1).reset_index()


def _write_tables(experiment: Experiment, folder: Path) -> None:
    note = experiment.note
    for name in _FRAMES:
        if len(table := getattr(experiment, name)):
            mixed = {column: "string" for column in table if table[column].dtype == object}
            table = table.astype(mixed).copy().assign(**{"note": note} if note else {})
            write_csv(iter([pa.Table.from_pandas(table, preserve_index=False)]), folder / f"{name}.csv")
    floats = [text for study in experiment.sweep.studies for text in _study_as_latex(experiment, study)]
    if claims := tables.claims_tables(experiment):
        floats += [latex.prose_as_latex(table.without("Why"), note) for table in claims]
        markdown = (note and f"{note}\n\n") + "\n".join(map(tables.as_markdown, claims))
        (folder / "claims.md").write_text(markdown, encoding="utf-8")
    if len(experiment.leaderboard):
        board = leaderboard_table(experiment)
        floats.insert(0, latex.as_latex(board, note))
        (folder / "leaderboard.md").write_text(tables.as_markdown(board) + f"\n{note}\n" * bool(note), encoding="utf-8")
    (folder / "tables.tex").write_text("\n".join(floats), encoding="utf-8")


def _study_as_latex(experiment: Experiment, study: str) -> Iterator[str]:
    """The means, whose caption says which weights learners had, and then the ranking."""
    if not (metrics := experiment.metrics_of(study)):
        return
    means = tables.means_table(experiment, study, experiment.metrics)
    weights = {row[means.labels - 1]: row[means.labels] for row in means.rows} if "Weights" in means.header else {}
    about = "; ".join(f"{agent}, {kind}" for agent, kind in weights.items() if kind)
    yield latex.as_latex(means.without("Weights"), (about and f"Weights: {about}. ") + experiment.note)
    rankings = Rankings(experiment, study, metrics[:1], at_each_point=False)
    if len(rankings.agents) > 1:
        table = tables.ranking_table(experiment, rankings, rankings.points[0], metrics[0], None).without("Verdict")
        title = f"{tables.study_title(experiment, study)}. {table.title}"
        yield latex.as_latex(table._replace(title=title), experiment.note)


def _write_figures(experiment: Experiment, folder: Path) -> None:
    for name in experiment.figures:
        with suppress(CosimError):  # `check_metrics` says why
            figure = experiment.draw(name)
            for file in _figure_files(name):
                with rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
                    figure.savefig(folder / file, dpi=200)
                figure.set_layout_engine("none")  # it has its layout now


@contextmanager
def _one_word_on_missing_glyphs() -> Iterator[None]:
    """Matplotlib warns of each character in each file."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    no_font = "No installed font has all the figures' characters. For Chinese, install Noto Sans CJK."
    for text in dict.fromkeys(no_font if "Glyph" in str(each.message) else str(each.message) for each in caught):
        print(text, file=sys.stderr)


def _optional_files(sweep: Sweep) -> Iterator[str]:
    """The files that this sweep may have written, and that another need not replace."""
    yield from ("claims.md", *(f"{name}.csv" for name in _FRAMES))
    for name in sweep.figures or [study + ending for study in sweep.studies for ending in ("", "-curves")]:
        yield from _figure_files(name)


def _figure_files(name: str) -> list[str]:
    stem = re.sub(r"[^\w .+-]", "_", name)
    return [f"figures/{stem}.{format}" for format in _FORMATS]
