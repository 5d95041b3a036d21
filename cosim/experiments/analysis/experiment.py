"""A finished experiment, as data frames and figures."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from cosim.errors import CosimError
from cosim.experiments.analysis.claims import Judged, judge
from cosim.experiments.analysis.leaderboard import leaderboard
from cosim.experiments.analysis.panels import Panel, panel_count, panels
from cosim.experiments.analysis.ranking import Rankings, Standing
from cosim.experiments.analysis.results import Results
from cosim.experiments.reading.grid import varied_axes
from cosim.experiments.reading.sweep_file import FigureSpec
from cosim.experiments.running.store import BENCH, read_manifest
from cosim.scenario.yaml_files import did_you_mean
from cosim_network.explaining import explained

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 24
"""Of a figure that the sweep file did not ask for."""


def load_experiment(folder: str | Path) -> Experiment:
    """Open the results of a comparison, a sweep or a reproduction.

    Args:
        folder: The folder that `compare`, `sweep` or `reproduce` wrote.
    """
    folder = Path(folder).expanduser()
    manifest = read_manifest(folder)
    if not manifest.complete:
        raise CosimError(f"The experiment in {folder} has not finished. Run its command again to go on.")
    try:
        results, curves = (pd.read_parquet(folder / f"{name}.parquet") for name in ("results", "curves"))
        return Experiment(folder, manifest, results, curves)
    except (OSError, ValueError, KeyError) as error:
        raise CosimError(f"The tables in {folder} are damaged; run its command again. ({error!s:.100})") from None


@explained
class Experiment(Results):
    """The results of `compare`, `sweep` or `reproduce`, as data frames and figures.

    Start with `ranking`, `means` and `draw`. In each data frame, `study` and `point` say where in the sweep a row
    belongs. A point is text such as "traffic.vehicles=20", and is empty without a grid. Each axis of a grid also has a
    column `at.AXIS` with its value. `low` and `high` are the ends of a 95% interval.
    """

    def __repr__(self) -> str:
        return f"<Experiment {self.title!r}: {len(self.results)} runs in {self.folder}>"

    @cached_property
    def claims(self) -> pd.DataFrame:
        """A row for each of the sweep's claims.

        It has the text of the `claim`, its `study` and `metric`, and the value in the `paper`. Then come what was
        `measured`, with `low`, `high` and its `unit`, the `verdict`, and a `detail` and the `reason`. `by` is "paper"
        or "us".
        """
        return pd.DataFrame([judge(claim, self) for claim in self.sweep.claims], columns=Judged._fields)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """For a benchmark, a row for each agent from the best down; for any other experiment, no rows.

        `score` lies between `low` and `high`, and `whole`, `split` and `test_maps` are the scores of those cases.
        The other columns are means over all cases. `missed` is a share of the tasks, and `avoidable_missed` is
        what it has above the floor's.
        """
        return leaderboard(self) if self.manifest.command == BENCH and self.metrics else pd.DataFrame()

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Each study's agents from the best down, at each point and on the mean over all points.

        A row has the `metric`, the `rank`, the `agent`, and its `mean` with `low` and `high`. It is compared seed by
        seed with the agent `against`. `percent` is the difference in percent of that agent's mean, between
        `percent_low` and `percent_high`.

        | `verdict` | meaning |
        |---|---|
        | best, reference | the others are compared with this agent |
        | better, worse | the whole interval of the difference is on that side |
        | lower, higher | the same, for a metric that has no better side, such as your own |
        | not told apart | the interval includes 0, and more seeds may settle it |
        | equal | there is no difference under any seed |
        | one seed cannot tell | there is no interval |
        | no value | a run failed, or gave no value |
        """
        return self.ranked()

    def ranked(self, metric: str | None = None, against: str | None = None) -> pd.DataFrame:
        """A table like `ranking`, by another metric or against another agent.

        Args:
            metric: Any number of a run's summary. By default it is the objective, which is usually the cost per task.
            against: The label of the agent that the others are compared with. By default it is the best.
        """
        rows = []
        for study in self.studies_with(against):
            for name in [metric] if metric else self.metrics_of(study)[:1]:
                rankings = Rankings(self, study, [name])
                rows += [
                    (study, at, name, *row) for at in rankings.points for row in rankings.standings(at, name, against)
                ]
        table = pd.DataFrame(rows, columns=["study", "point", "metric", *Standing._fields])
        return self._with_axes(table.astype({"rank": "Int64"}))

    def studies_with(self, agent: str | None) -> list[str]:
        """The names of the studies that an agent takes part in.

        Args:
            agent: Its label. None gives all studies.
        """
        if agent is not None and agent not in self.sweep.agents:
            raise CosimError(f"There is no agent `{agent}` to compare with. {did_you_mean(agent, self.sweep.agents)}")
        return [study for study in self.sweep.studies if agent is None or agent in self.sweep.agents_in(study)]

    @cached_property
    def figures(self) -> dict[str, FigureSpec]:
        """The figures that can be drawn, by name. They are those of the sweep file, or by default some for each
        study."""
        specs = self.sweep.figures or self._default_figures()
        return {name: filled for name, spec in specs.items() if (filled := self._filled(spec))}

    def panels(self, name: str) -> list[Panel]:
        """The numbers and labels of a figure, for drawing it in your own way.

        Args:
            name: One of `figures`.
        """
        if name not in self.figures:
            raise CosimError(f"There is no figure `{name}`. {did_you_mean(name, self.figures)}")
        return panels(self, self.figures[name])

    def draw(self, name: str) -> Figure:
        """A figure in Matplotlib, which you can change and save.

        Args:
            name: One of `figures`. That of a comparison is "main".
        """
        from cosim.experiments.analysis.figures import draw

        return draw(self.panels(name), [self.figures[name].title, self.note])

    def default_panels(self, study: str, metric: str) -> list[Panel] | None:
        """The panels that show a metric over a study's whole grid, or None if they would be more than 24.

        Args:
            study: The study's name.
            metric: The metric's name.
        """
        spec = self._filled(FigureSpec(study=study, metric=[metric]))
        return panels(self, spec) if spec and panel_count(self, spec) <= MOST_PANELS else None

    def _default_figures(self) -> dict[str, FigureSpec]:
        figures = {}
        for name, study in self.sweep.studies.items() if self.metrics else ():
            has_one_axis = len(varied_axes(study.grid, {})) <= 1
            metrics = self.metrics[:4] if has_one_axis else (self.metrics_of(name) or self.metrics)[:1]
            figures[name] = FigureSpec(study=name, metric=metrics)
            figures[f"{name}-curves"] = FigureSpec(study=name, metric=["total_reward"], kind="curves")
        filled = {name: self._filled(spec) for name, spec in figures.items()}
        return {name: spec for name, spec in filled.items() if spec and panel_count(self, spec) <= MOST_PANELS}

    def _filled(self, spec: FigureSpec) -> FigureSpec | None:
        name = self.sweep.study_of(spec)
        study = self.sweep.studies.get(name)
        if not self._numbers or study is None or not study.points(spec.at):
            return None
        rows = self.curves if spec.kind == "curves" else self.results
        present = set(rows.loc[rows["study"] == name, "agent"])
        agents = [label for label in spec.agents or self.sweep.agents_in(name) if label in present]
        x = spec.x or next(iter(varied_axes(study.grid, spec.at)), None)
        kind = spec.kind or ("lines" if x and study.grid[x].is_numeric else "bars")
        return spec.model_copy(update={"study": name, "agents": agents, "x": x, "kind": kind}) if agents else None
