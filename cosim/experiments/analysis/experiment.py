"""A finished experiment, as data frames and figures."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from cosim.errors import CosimError
from cosim.experiments.analysis.claims import COLUMNS, judge
from cosim.experiments.analysis.panels import Panel, panels
from cosim.experiments.analysis.results import Results
from cosim.experiments.reading.grid import varied_axes
from cosim.experiments.reading.sweep_file import FigureSpec
from cosim.experiments.running.store import read_manifest
from cosim.scenario.yaml_files import did_you_mean

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_DEFAULT_SERIES = 24


def load_experiment(folder: str | Path) -> "Experiment":
    """Open the folder of a comparison, sweep or reproduction."""
    folder = Path(folder).expanduser()
    manifest = read_manifest(folder)
    if not manifest.complete:
        raise CosimError(f"The experiment in {folder} has not finished. Run its command again to go on.")
    try:
        results, curves = (pd.read_parquet(folder / f"{name}.parquet") for name in ("results", "curves"))
        return Experiment(folder, manifest, results, curves)
    except (OSError, ValueError, KeyError) as error:
        raise CosimError(f"The tables in {folder} are damaged; run its command again. ({error!s:.100})") from None


class Experiment(Results):
    """Results, and all that follows from them. The manual's page on experiments lists the tables' columns."""

    def __repr__(self) -> str:
        return f"<Experiment {self.title!r}: {len(self.results)} runs in {self.folder}>"

    @cached_property
    def claims(self) -> pd.DataFrame:
        """Each claim beside its measurement and verdict."""
        return pd.DataFrame([judge(claim, self) for claim in self.sweep.claims], columns=COLUMNS)

    @cached_property
    def figures(self) -> dict[str, FigureSpec]:
        """The figures that there are results for, with `study`, `agents`, `kind` and `x` filled in."""
        figures = {}
        for name, spec in (self.sweep.figures or self._default_figures()).items():
            study_name = self.sweep.study_of(spec)
            study = self.sweep.studies.get(study_name)
            if not self._numbers or study is None or not study.points(spec.at):
                continue
            rows = self.curves if spec.kind == "curves" else self.results
            present = set(rows.loc[rows["study"] == study_name, "agent"])
            agents = [label for label in spec.agents or self.sweep.agents_in(study_name) if label in present]
            x = spec.x or next(iter(varied_axes(study.grid, spec.at)), None)
            kind = spec.kind or ("lines" if x and study.grid[x].is_numeric else "bars")
            if agents:
                figures[name] = spec.model_copy(update={"study": study_name, "agents": agents, "x": x, "kind": kind})
        return figures

    def panels(self, name: str) -> list[Panel]:
        """The numbers and labels of one of `figures`."""
        if name not in self.figures:
            raise CosimError(f"There is no figure `{name}`. {did_you_mean(name, self.figures)}")
        return panels(self, self.figures[name])

    def draw(self, name: str) -> "Figure":
        """One of `figures`, in Matplotlib."""
        from cosim.experiments.analysis.figures import draw

        return draw(self.panels(name), [self.figures[name].title, self.note])

    def _default_figures(self) -> dict[str, FigureSpec]:
        figures = {}
        for name, study in self.sweep.studies.items() if self.metrics else ():
            agents, varied = len(self.sweep.agents_in(name)), varied_axes(study.grid, {})
            if not varied or agents * study.size / len(study.grid[varied[0]].values) <= MOST_DEFAULT_SERIES:
                figures[name] = FigureSpec(study=name, metric=self.metrics[:4])
            if self.curves[self.curves["study"] == name].groupby(["point", "agent"]).ngroups <= MOST_DEFAULT_SERIES:
                figures[f"{name}-curves"] = FigureSpec(study=name, metric=["total_reward"], kind="curves")
        return figures
