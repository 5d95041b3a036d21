"""Reports of a run, an experiment or a training: one HTML page, or the same plots as Matplotlib figures."""

from pathlib import Path
from typing import TYPE_CHECKING

from cosim.errors import CosimError
from cosim.experiments.analysis.experiment import load_experiment
from cosim.experiments.running.store import MANIFEST
from cosim.folders import write_atomically
from cosim.reporting.content import Report
from cosim.reporting.of_experiment import experiment_report
from cosim.reporting.of_run import run_report
from cosim.reporting.of_training import training_report
from cosim.reporting.page import SIGNATURE, page_html
from cosim.traces.run_folder import SUMMARY, Run, load_run
from cosim.training.curves import CURVES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = "report.html"


def report(folder: str | Path | Run) -> Path:
    """Write `report.html` into a folder of results, and return its path. It replaces only an earlier report."""
    page = _path(folder) / PAGE
    if page.exists() and not (page.is_file() and SIGNATURE.encode() in page.read_bytes()[:500]):
        raise CosimError(f"{page} exists and is not a report of cosim's. Move it away first.")
    write_atomically(page, page_html(_read(page.parent)))
    return page


def plots(folder: str | Path | Run) -> dict[str, "Figure"]:
    """The report's plots as Matplotlib figures, by name."""
    from cosim.reporting.drawing import figures_of

    if (_path(folder) / MANIFEST).exists():
        experiment = load_experiment(_path(folder))
        return {name: experiment.draw(name) for name in experiment.figures}
    return figures_of(_read(_path(folder)))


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
