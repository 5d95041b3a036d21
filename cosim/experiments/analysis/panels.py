"""What a figure shows, as numbers and labels, apart from any library that draws it."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from cosim.errors import CosimError
from cosim.experiments.analysis.intervals import Sample
from cosim.experiments.analysis.results import Results
from cosim.experiments.reading.grid import GridPoint, as_text, varied_axes
from cosim.experiments.reading.sweep_file import FigureSpec, Study
from cosim.scenario.yaml_files import did_you_mean
from cosim.traces.metrics import default_label, smoothed

STYLES = 9


class Series(NamedTuple):
    """Means with their 95% intervals, which are NaN where there is none."""

    label: str
    style: int
    """An agent has the same number in every figure, unless it has several series in one."""
    x: list[Any]
    """Numbers in rising order, or text."""
    mean: Any
    low: Any
    high: Any


class Panel(NamedTuple):
    """One metric. A `list` has no horizontal axis: each series is a single bar."""

    kind: Literal["lines", "bars", "list", "curves"]
    x_label: str
    y_label: str
    log_x: bool
    log_y: bool
    series: list[Series]


def panels(experiment: Results, spec: FigureSpec) -> list[Panel]:
    """A panel for each metric of a filled-in specification."""
    study = experiment.sweep.studies[str(spec.study)]
    kind: Any = spec.kind if spec.x or spec.kind == "curves" else "list"
    x_label, log_x = "Training episode" if kind == "curves" else "", False
    if spec.x and kind != "curves":
        axis = study.grid[spec.x]
        x_label = (axis.label or default_label(spec.x)) + (f" ({axis.unit})" if axis.unit else "")
        log_x = axis.log and kind == "lines"
    values_of = _learning_curve if kind == "curves" else _along_axis
    groups, made = list(_groups(spec, study, list(experiment.sweep.agents))), []
    for metric in spec.metric:
        series = [Series(label, style, *values_of(experiment, spec, metric, *whose)) for label, style, *whose in groups]
        means = np.concatenate([each.mean for each in series])
        log_y = spec.log and bool((means > 0).any() and not (means <= 0).any())  # it would hide the others
        made.append(Panel(kind, x_label, experiment.label(metric), log_x, log_y, series))
    return made


def _groups(spec: FigureSpec, study: Study, everyone: list[str]) -> Iterator[tuple[Any, ...]]:
    """The label, style, agent and points of each series."""
    points = [GridPoint({}, {})] if spec.kind == "curves" and not study.retrains else study.points(spec.at)
    varied = varied_axes(study.grid, spec.at) if points[0].at else []
    others = {name: study.grid[name] for name in varied if spec.kind == "curves" or name != spec.x}
    groups: dict[tuple[str, ...], list[GridPoint]] = {}
    for point in points:
        values = (f"{a.label or default_label(n)} {as_text(point.at[n])} {a.unit or ''}" for n, a in others.items())
        groups.setdefault(tuple(map(str.strip, values)), []).append(point)
    agents = spec.agents or []
    own_styles = len(groups) > 1 or max(map(everyone.index, agents)) >= STYLES
    for index, (agent, key) in enumerate((agent, key) for agent in agents for key in groups):
        label = ", ".join([agent, *key] if len(agents) > 1 or not key else key)
        yield label, index if own_styles else everyone.index(agent), agent, groups[key]


def _along_axis(
    experiment: Results, spec: FigureSpec, metric: str, agent: str, points: list[GridPoint]
) -> tuple[Any, ...]:
    name, x = str(spec.study), [as_text(point.at[spec.x]) if spec.x else "" for point in points]
    if spec.x and spec.kind == "lines" and experiment.sweep.studies[name].grid[spec.x].is_numeric:
        points = sorted(points, key=lambda point: point.at[str(spec.x)])
        x = [point.at[spec.x] for point in points]
    return x, *np.transpose([experiment.sample(name, point.name, agent, metric).estimate() for point in points])


def _learning_curve(
    experiment: Results, spec: FigureSpec, metric: str, agent: str, points: list[GridPoint]
) -> tuple[Any, ...]:
    curves, column = experiment.curves, metric.removeprefix("metrics.")
    if column not in curves:
        known = curves.loc[:, "episode":].columns[1:]
        raise CosimError(f"The learning curves have no `{metric}`. {did_you_mean(column, known)}")
    own = curves[(curves["study"] == spec.study) & (curves["point"] == points[0].name) & (curves["agent"] == agent)]
    training = experiment.sweep.training_of(str(spec.study), agent)
    if own.empty or training is None:
        return [], *np.empty((3, 0))
    by_seed = smoothed(own.pivot(index="episode", columns="training_seed", values=column))
    by_seed = by_seed.reindex(columns=training.seeds)  # a failed training leaves no mean, as in the tables
    return by_seed.index.tolist(), *Sample({(): by_seed.to_numpy(float).T[None]}).estimate()
