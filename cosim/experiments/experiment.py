"""A finished experiment, as data frames and figures."""

import itertools
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cosim.errors import CosimError
from cosim.experiments.claims import COLUMNS, judge
from cosim.experiments.grid import as_text, varied_axes
from cosim.experiments.intervals import Sample
from cosim.experiments.metrics import TABLE, default_label
from cosim.experiments.panels import Panel, panels
from cosim.experiments.store import Manifest, read_manifest
from cosim.experiments.sweep_file import FigureSpec
from cosim.scenario.yaml_files import did_you_mean

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NO_EVIDENCE = "Quick run: it shows that the experiment works, and is no evidence."
RUN_COLUMNS = ["study", "point", "agent", "weights", "training_seed", "seed", "error", "cell", "training"]
CURVE_COLUMNS = ["study", "point", "agent", "training_seed", "episode"]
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


class Experiment:
    """Results, and all that follows from them. The manual's page on experiments lists the tables' columns."""

    def __init__(self, folder: Path, manifest: Manifest, results: pd.DataFrame, curves: pd.DataFrame) -> None:
        self.folder, self.sweep, self.quick = folder, manifest.sweep, manifest.quick
        self.note = NO_EVIDENCE if self.quick else ""
        self.title = self.sweep.title or manifest.name
        self.results, self.curves = self._with_axes(results), self._with_axes(curves)
        self._numbers = [name for name in results if name not in RUN_COLUMNS]
        self._groups: dict[Any, tuple[str, Sample]] = {}
        values, weights = results[self._numbers].to_numpy(float), results["weights"].to_numpy()
        training_seeds = results["training_seed"].to_numpy(float, na_value=np.nan)
        rows_of: Any = results.groupby(["study", "point", "agent"]).indices
        for name, study in self.sweep.studies.items():
            seeds = len(self.sweep.seeds_in(name))
            for agent, point in itertools.product(self.sweep.agents_in(name), study.points()):
                rows = rows_of[key := (name, point.name, agent)]  # they run through the seeds, training by training
                trainings = tuple(int(seed) for seed in training_seeds[rows[::seeds]] if seed >= 0)
                shape = max(len(trainings), 1), seeds, len(self._numbers)
                self._groups[key] = weights[rows[0]], Sample({trainings: values[rows].reshape(shape)})

    def __repr__(self) -> str:
        return f"<Experiment {self.title!r}: {len(self.results)} runs in {self.folder}>"

    @property
    def failures(self) -> pd.DataFrame:
        """The runs that failed, with their `error`."""
        return self.results.loc[self.results["error"] != "", RUN_COLUMNS]

    @property
    def caveats(self) -> list[str]:
        """What a reader of the tables must know, beside the failures."""
        caveats, learners = [], self.results[self.results["weights"] != ""]
        trainings = learners.groupby(["study", "agent"], sort=False)["training_seed"].nunique()
        if fixed := ", ".join(trainings[trainings < 2].index.unique("agent")):
            caveats.append(f"The intervals of {fixed} are for one set of weights, so they do not cover training.")
        if "gridlock" in self.results and (jammed := int(self.results["gridlock"].sum())):
            caveats.append(f"The traffic of {jammed} runs ended in gridlock. Use fewer traffic.vehicles.")
        return caveats + [self.note] * self.quick

    @cached_property
    def metrics(self) -> list[str]:
        """The metrics that tables show: the usual ones, the scenario's own and those under `metrics`, if measured."""
        own = [name for name in self._numbers if name.startswith("metrics.")]
        names = dict.fromkeys([*TABLE, *own, *self.sweep.metrics])
        return [name for name in names if name in self._numbers and self.results[name].notna().any()]

    def label(self, metric: str) -> str:
        """A metric in words, with its unit."""
        labels = self.sweep.metrics
        return labels.get(metric) or labels.get(f"metrics.{metric}") or default_label(metric)

    def sample(self, study: str, point: str, agent: str, metric: str) -> Sample:
        """An agent's results at a point, seed by seed."""
        return self._groups[study, point, agent][1].column(self.column(metric))

    def column(self, metric: str) -> int:
        """A metric's place among all that were measured."""
        if metric not in self._numbers:
            raise CosimError(f"There is no metric `{metric}`. {did_you_mean(metric, self._numbers)}")
        return self._numbers.index(metric)

    @cached_property
    def means(self) -> pd.DataFrame:
        """Each metric's mean and 95% interval, for each agent at each point."""
        rows = []
        for key, (weights, sample) in self._groups.items():
            ((trainings, values),) = sample.parts.items()
            for metric, *estimate in zip(self._numbers, *sample.estimate(), strict=True):
                if metric in self.metrics or not np.isnan(estimate[0]):
                    rows.append((*key, weights, metric, *estimate, values.shape[1], len(trainings)))
        columns = ["study", "point", "agent", "weights", "metric", "mean", "low", "high", "seeds", "training_seeds"]
        return self._with_axes(pd.DataFrame(rows, columns=columns))

    @cached_property
    def differences(self) -> pd.DataFrame:
        """For each pair of agents at each point, the paired difference `agent` - `against`."""
        rows, shown = [], [self._numbers.index(metric) for metric in self.metrics]
        for name, study in self.sweep.studies.items():
            for point in (point.name for point in study.points()):
                samples = {label: self._groups[name, point, label][1] for label in self.sweep.agents_in(name)}
                sizes = {label: abs(sample.estimate().value) for label, sample in samples.items()}
                for against, agent in itertools.combinations(samples, 2):
                    change = (samples[agent] - samples[against]).estimate()
                    percent = 100 * change.value / np.where(sizes[against] > 0, sizes[against], np.nan)
                    numbers = np.column_stack([*change, percent])[shown].tolist()
                    rows += [(name, point, agent, against, m, *n) for m, n in zip(self.metrics, numbers, strict=True)]
        columns = ["study", "point", "agent", "against", "metric", "difference", "low", "high", "percent"]
        return self._with_axes(pd.DataFrame(rows, columns=columns))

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
        from cosim.experiments.figures import draw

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

    def _with_axes(self, table: pd.DataFrame) -> pd.DataFrame:
        axes = self._axes.reindex(pd.MultiIndex.from_frame(table[["study", "point"]])).set_axis(table.index)
        return pd.concat([table.iloc[:, :2], axes, table.iloc[:, 2:]], axis=1)

    @cached_property
    def _axes(self) -> pd.DataFrame:
        """A column `at.AXIS` for each axis, by study and point."""
        at = {}
        for name, study in self.sweep.studies.items():
            numeric = [axis for axis in study.grid if study.grid[axis].is_numeric]
            for point in study.points():
                at[name, point.name] = {f"at.{k}": v if k in numeric else as_text(v) for k, v in point.at.items()}
        return pd.DataFrame(list(at.values()), pd.MultiIndex.from_tuples(at))
