"""Gathering an experiment's results, and writing its tables and figures."""

import io
import re
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from cosim.curves import read_curves
from cosim.errors import CosimError
from cosim.experiments import tables
from cosim.experiments.experiment import CURVE_COLUMNS, RUN_COLUMNS, Experiment, load_experiment
from cosim.experiments.metrics import curve_metrics, numbers_in
from cosim.experiments.planning import Cell
from cosim.experiments.store import Manifest, Store
from cosim.experiments.sweep_file import Sweep
from cosim.folders import uninterrupted, write_atomically
from cosim.traces.exporting import write_csv

_FORMATS = ("png", "pdf")


def publish(
    folder: Path, manifest: Manifest, before: Manifest | None, cells: list[Cell], errors: dict[str, str]
) -> Experiment:
    """Write everything that follows from the cells, in place of what the sweep in `before` left."""
    results, curves = _gathered(manifest.sweep, cells, Store(folder), errors)
    with uninterrupted():
        for name, table in {"results": results, "curves": curves}.items():
            write_atomically(folder / f"{name}.parquet", table.to_parquet(index=False))
        manifest.model_copy(update={"complete": True}).write(folder)
    experiment = load_experiment(folder)
    for name in _figure_names(before.sweep) if before else ():
        for format in _FORMATS:
            _figure_file(folder, name, format).unlink(missing_ok=True)
    for (agent, error), runs in experiment.failures.groupby(["agent", "error"], sort=False):
        print(f"{len(runs)} of the runs of {agent} failed. {error}", file=sys.stderr)
    _write_tables(experiment)
    _write_figures(experiment)
    return experiment


def _gathered(
    sweep: Sweep, cells: list[Cell], store: Store, errors: dict[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    trainings = {key: store.training(key) for key in {cell.training.key for cell in cells if cell.training}}
    curves = {key: read_curves(folder) for key, folder in trainings.items() if folder}
    learned = {key: curve_metrics(table) for key, table in curves.items()}
    rows: list[dict[str, Any]] = []
    shown = {}
    for study, point, agent, weights, run, training in cells:
        key, seed = (training.key, training.seed) if training else ("", None)
        values = study, point, agent, weights, seed, run.seed, errors.get(run.key, ""), run.key, key
        numbers = dict(numbers_in(store.summary(run.key) or {}))
        rows.append(dict(zip(RUN_COLUMNS, values, strict=True)) | numbers | learned.get(key, {}))
        if key in curves and len(curves[key]):
            shown[study, point if sweep.studies[study].retrains else "", agent, seed] = curves[key]
    results = pd.DataFrame(rows).astype({"training_seed": "Int64"})
    causes = [name for name in results if name.startswith("causes.")]
    results.loc[results["error"] == "", causes] = results[causes].fillna(0)  # a summary lists only those that occur
    if not shown:
        return results, pd.DataFrame(columns=CURVE_COLUMNS)
    return results, pd.concat(shown, names=CURVE_COLUMNS[:-1]).droplevel(-1).reset_index()


def _write_tables(experiment: Experiment) -> None:
    folder, note = experiment.folder, experiment.note
    for name in ("results", "curves", "means", "differences", "claims"):
        table, file = getattr(experiment, name), folder / f"{name}.csv"
        if table.empty:
            file.unlink(missing_ok=True)
            continue
        mixed = {column: "string" for column in table if table[column].dtype == object}
        table = table.astype(mixed).assign(**{"note": note} if note else {})
        write_csv(iter([pa.Table.from_pandas(table, preserve_index=False)]), file)
    claims, metrics = tables.claims_table(experiment.claims), experiment.metrics
    printed = [tables.means_table(experiment, study, metrics) for study in experiment.sweep.studies if metrics]
    if claims.rows:
        printed.append(claims._replace(header=claims.header[:-1], rows=[row[:-1] for row in claims.rows]))
        write_atomically(folder / "claims.md", tables.as_markdown(claims, note))
    else:
        (folder / "claims.md").unlink(missing_ok=True)
    write_atomically(folder / "tables.tex", "\n".join(tables.as_latex(table, note) for table in printed))


def _write_figures(experiment: Experiment) -> None:
    from matplotlib import rc_context

    (experiment.folder / "figures").mkdir(exist_ok=True)
    for name in experiment.figures:
        try:
            figure = experiment.draw(name)
        except CosimError as error:
            if not len(experiment.failures):  # or else the runs that give its metric may be those that failed
                raise CosimError(f"Figure {name}: {error}") from None
            continue
        for format in _FORMATS:
            with rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
                figure.savefig(picture := io.BytesIO(), format=format, dpi=200)
            write_atomically(_figure_file(experiment.folder, name, format), picture.getvalue())
            figure.set_layout_engine("none")  # it has its layout now


def _figure_names(sweep: Sweep) -> list[str]:
    return list(sweep.figures) or [study + ending for study in sweep.studies for ending in ("", "-curves")]


def _figure_file(folder: Path, name: str, format: str) -> Path:
    stem = re.sub(r"[^\w .+-]", "_", name)
    return folder / "figures" / f"{stem}.{format}"
