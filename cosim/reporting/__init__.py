"""Reports of a run, an experiment or a training: one HTML page, or the same plots as Matplotlib figures."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from cosim.errors import CosimError
from cosim.experiments.analysis.experiment import load_experiment
from cosim.experiments.running.store import MANIFEST
from cosim.folders import write_atomically
from cosim.report_file import PAGE, is_report
from cosim.reporting.content import Report
from cosim.reporting.of_experiment import experiment_report
from cosim.reporting.of_run import run_report
from cosim.reporting.of_training import training_report
from cosim.reporting.page import page_html
from cosim.traces.run_folder import SUMMARY, Run, load_run
from cosim.training.curves import CURVES

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def report(folder: str | Path | Run) -> Path:
    """Write one HTML page that shows a run, an experiment or a training. It needs no other file and no network.

    The page of a run holds up to 1,500 frames, about 650,000 device positions and about 100,000 server states. A larger
    run is thinned to one frame for every few steps, but no task or outage is left out. Positions are kept to 0.25 m and
    response times to 0.4%, so take exact values from the tables.

    Args:
        folder: The folder of the results, or a `Run`.

    Returns:
        The path of `report.html` in that folder. It replaces an earlier report, but never a file of your own.
    """
    page = _path(folder) / PAGE
    if page.exists() and not is_report(page):
        raise CosimError(f"{page} exists and is not a report of cosim's. Move it away first.")
    write_atomically(page, page_html(_read(page.parent)))
    return page


def plots(folder: str | Path | Run, time_s: float | None = None) -> dict[str, Figure]:
    """The plots of a run, an experiment or a training, as Matplotlib figures. One with nothing to show is left out.

    | results | names of the figures |
    |---|---|
    | a run | `map`, `misses`, `response`, `success`, `load`, `energy`, `stages`, `causes`, `distribution` |
    | a run with metrics, UAVs or services | also `metrics.NAME`, `uavs` or `hits` |
    | a run with slots | `ltt`, `delay_slots`, `jitter_slots`, `media_delivery_ratio` |
    | an experiment | those under the sweep's `figures`, or by default its studies |
    | a training | the columns of `curves.csv`, such as `total_reward` |

    Args:
        folder: The folder of the results, or a `Run`.
        time_s: The moment that a run's `map` shows, on the run's clock. By default it is the middle step.

    Returns:
        The figures by name.
    """
    from cosim.reporting.drawing import chart_figures
    from cosim.reporting.of_run.map_figures import map_figures

    folder = _path(folder)
    content = None if (folder / MANIFEST).exists() else _read(folder)
    if content and content.replay:
        return chart_figures(content) | map_figures(load_run(folder), content.replay, time_s)
    if time_s is not None:
        raise CosimError(f"`time_s` chooses the moment of a run's map, and {folder} has no such map.")
    if content:
        return chart_figures(content)
    experiment = load_experiment(folder)
    return {name: experiment.draw(name) for name in experiment.figures}


def _path(folder: str | Path | Run) -> Path:
    return folder.folder if isinstance(folder, Run) else Path(folder).expanduser()


def _read(folder: Path) -> Report:
    if not folder.is_dir():
        raise CosimError(f"{folder} is not a folder.")
    try:
        if (folder / MANIFEST).exists():
            return experiment_report(load_experiment(folder))
        if (folder / SUMMARY).exists():
            return run_report(load_run(folder))
        if (folder / CURVES).exists():
            return training_report(folder)
    except KeyError as error:
        raise CosimError(f"The results in {folder} are damaged: they lack {error}.") from None
    raise CosimError(f"{folder} holds no run, comparison, sweep or training.")
