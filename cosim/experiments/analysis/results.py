"""An experiment's runs and learning curves, with their means and differences."""

from __future__ import annotations

import itertools
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.errors import CosimError
from cosim.experiments.analysis.intervals import Sample
from cosim.experiments.reading.grid import as_text
from cosim.experiments.reading.sweep_file import Sweep
from cosim.experiments.running.store import Manifest
from cosim.scenario.yaml_files import did_you_mean
from cosim.traces.metrics import RANKED_BY, TABLE, default_label, has_own_objective
from cosim.training.format_1 import caveats_on_names
from cosim_network.explaining import explained

NO_EVIDENCE = "Quick run: it shows that the experiment works, and is no evidence."
RUN_COLUMNS = ["study", "point", "agent", "weights", "training_seed", "seed", "error", "cell", "training"]
CURVE_COLUMNS = ["study", "point", "agent", "training_seed", "episode"]


@explained
class Results:
    """The numbers on which an experiment's claims and figures rest."""

    folder: Path
    """The folder that holds the experiment."""
    title: str
    """The sweep's title, or else the name of its file."""
    sweep: Sweep
    """The sweep as it was run."""
    manifest: Manifest
    """What `experiment.json` holds, such as the versions that gave the results."""
    quick: bool
    """Whether it was a quick run, which is no evidence."""
    note: str
    """The sentence that says so under tables and figures, or empty text."""
    results: pd.DataFrame
    """A row for each run, with its `agent`, its `seed` and every metric.

    `weights` says whether a learner's were shipped, given or trained, and `training_seed` which training gave them.
    `error` is empty unless the run failed. `cell` and `training` name its files in `cells/` and `trainings/`.
    """
    curves: pd.DataFrame
    """A row for each episode of each training, with its `agent`, `training_seed` and `episode`, and the curves."""

    def __init__(self, folder: Path, manifest: Manifest, results: pd.DataFrame, curves: pd.DataFrame) -> None:
        self.folder, self.manifest, self.sweep, self.quick = folder, manifest, manifest.sweep, manifest.quick
        self.note = NO_EVIDENCE if self.quick else ""
        self.title = self.sweep.title or manifest.name
        self.results, self.curves = self._with_axes(results), self._with_axes(curves)
        self._numbers = [name for name in results if name not in RUN_COLUMNS]
        self._groups: dict[tuple[str, str, str], tuple[str, Sample]] = {}
        values, weights = results[self._numbers].to_numpy(float), results["weights"].to_numpy()
        training_seeds = results["training_seed"].to_numpy(float, na_value=np.nan)
        rows_of = results.groupby(["study", "point", "agent"]).indices
        for name, study in self.sweep.studies.items():
            seeds = len(self.sweep.seeds_in(name))
            for agent, point in itertools.product(self.sweep.agents_in(name), study.points()):
                rows = rows_of[key := (name, point.name, agent)]  # they run through the seeds, training by training
                trainings = tuple(int(seed) for seed in training_seeds[rows[::seeds]] if seed >= 0)
                shape = max(len(trainings), 1), seeds, len(self._numbers)
                self._groups[key] = weights[rows[0]], Sample({trainings: values[rows].reshape(shape)})

    @property
    def failures(self) -> pd.DataFrame:
        """The rows of `results` whose runs failed, with their `error`."""
        return self.results.loc[self.results["error"] != "", RUN_COLUMNS]

    @property
    def caveats(self) -> list[str]:
        """Sentences on what a reader of the tables must know, such as that one seed gives no intervals."""
        caveats, learners = [], self.results[self.results["weights"] != ""]
        if lone := [name for name in self.sweep.studies if len(self.sweep.seeds_in(name)) == 1]:
            where = f" in {', '.join(lone)}" if len(lone) < len(self.sweep.studies) else ""
            caveats.append(f"One seed{where} gives no intervals, so any difference may be luck. Use 5 seeds or more.")
        trainings = learners.groupby(["study", "agent"], sort=False)["training_seed"].nunique()
        if fixed := ", ".join(trainings[trainings < 2].index.unique("agent")):
            caveats.append(f"The intervals of {fixed} are for one set of weights, so they do not cover training.")
        if "gridlock" in self.results and (jammed := int(self.results["gridlock"].sum())):
            caveats.append(f"The traffic of {jammed} runs ended in gridlock. Use fewer traffic.vehicles.")
        if self.manifest.format_version == 1:
            caveats += caveats_on_names(self.sweep.names_used())
        return caveats + [self.note] * self.quick

    @cached_property
    def metrics(self) -> list[str]:
        """The metrics that tables show: the usual ones, the scenario's own, and those under the sweep's `metrics`."""
        own = [name for name in self._numbers if name.startswith("metrics.")]
        names = dict.fromkeys([*TABLE, *own, *self.sweep.metrics])
        if not has_own_objective(self.results):
            del names["mean_objective"], names["mean_device_energy_j"]
            names |= dict.fromkeys(self.sweep.metrics)
        return [name for name in names if name in self._numbers and self.results[name].notna().any()]

    def metrics_of(self, study: str) -> list[str]:
        """Those of `metrics` that a study measured. The first is the one that its agents are ranked by.

        Args:
            study: The study's name.
        """
        runs = self.results[self.results["study"] == study]
        measured = [name for name in self.metrics if runs[name].notna().any()]
        usual = [name for name in RANKED_BY if name in measured]
        telling = [name for name in usual if runs.groupby(["point", "seed"])[name].nunique().max() > 1]
        return list(dict.fromkeys([*(telling or usual)[:1], *measured]))

    def label(self, metric: str) -> str:
        """A metric in words, with its unit.

        Args:
            metric: The metric's name.
        """
        labels = self.sweep.metrics
        return labels.get(metric) or labels.get(f"metrics.{metric}") or default_label(metric)

    def sample(self, study: str, point: str, agent: str, metric: str | list[str]) -> Sample:
        """An agent's results at a point, seed by seed. Samples can be subtracted, and `estimate()` gives an interval.

        Args:
            study: The study's name.
            point: The point as text, which is empty without a grid.
            agent: The agent's label.
            metric: A metric's name, or a list of them.
        """
        columns = self.column(metric) if isinstance(metric, str) else list(map(self.column, metric))
        return self._groups[study, point, agent][1].column(columns)

    def column(self, metric: str) -> int:
        """A metric's place among all that were measured. A name that was not measured is refused.

        Args:
            metric: The metric's name.
        """
        if metric not in self._numbers:
            raise CosimError(f"There is no metric `{metric}`. {did_you_mean(metric, self._numbers)}")
        return self._numbers.index(metric)

    @cached_property
    def means(self) -> pd.DataFrame:
        """A row for each agent, point and `metric`, with its `mean`, `low` and `high`.

        `seeds` and `training_seeds` count the evaluations and trainings behind it. An agent with a failed run at a
        point has no mean there, since the other runs would flatter it.
        """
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
        """A row for each pair of agents, point and `metric`.

        `difference` is `agent` minus `against`, taken seed by seed, with `low` and `high`. `percent` is that difference
        in percent of the mean of `against`.
        """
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

    def _with_axes(self, table: pd.DataFrame) -> pd.DataFrame:
        axes = self._axes.reindex(pd.MultiIndex.from_frame(table[["study", "point"]])).set_axis(table.index)
        return pd.concat([table.iloc[:, :2], axes, table.iloc[:, 2:]], axis=1).copy()  # one block for each type

    @cached_property
    def _axes(self) -> pd.DataFrame:
        """A column `at.AXIS` for each axis, by study and point."""
        at = {}
        for name, study in self.sweep.studies.items():
            numeric = [axis for axis in study.grid if study.grid[axis].is_numeric]
            for point in study.points():
                at[name, point.name] = {f"at.{k}": v if k in numeric else as_text(v) for k, v in point.at.items()}
        return pd.DataFrame(list(at.values()), pd.MultiIndex.from_tuples(at))
