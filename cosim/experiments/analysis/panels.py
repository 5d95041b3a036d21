"""What a figure shows, as numbers and labels, apart from any library that draws it."""

from typing import Literal, NamedTuple

import numpy as np

from cosim.errors import CosimError
from cosim.experiments.analysis.intervals import Floats, Sample
from cosim.experiments.analysis.results import Results
from cosim.experiments.reading.grid import Axis, GridPoint, as_text, varied_axes
from cosim.experiments.reading.sweep_file import FigureSpec
from cosim.log_axes import log_ticks
from cosim.scenario.yaml_files import did_you_mean
from cosim.traces.metrics import default_label, smoothed

STYLES = 9
Kind = Literal["lines", "bars", "list", "curves"]
Ticks = list[float] | list[str]


class Series(NamedTuple):
    """Means with their 95% intervals, which are NaN where there is none."""

    label: str
    style: int
    """An agent has the same number in every figure, unless it has several series in one."""
    x: Ticks
    """Numbers in rising order, or text."""
    mean: Floats
    low: Floats
    high: Floats


class Panel(NamedTuple):
    """One metric, at one value of any further axes. A `list` has no horizontal axis: each series is a single bar."""

    kind: Kind
    x_label: str
    y_label: str
    log_x: bool
    log_y: bool
    series: list[Series]
    part: str = ""
    """The values of the further axes, in words."""
    y_span: tuple[float, float] | None = None
    """The least and the most of the metric in all its panels."""

    @property
    def x_ticks(self) -> dict[str, float] | None:
        """The ticks of a logarithmic axis, by their labels; None for a linear one."""
        return log_ticks(float(self.series[0].x[0]), float(self.series[0].x[-1])) if self.log_x else None

    @property
    def y_ticks(self) -> dict[str, float] | None:
        """As `x_ticks`."""
        return log_ticks(*self.y_span) if self.log_y and self.y_span else None


class _Line(NamedTuple):
    label: str
    style: int
    agent: str
    points: list[GridPoint]


def axis_label(name: str, axis: Axis) -> str:
    """The axis of a grid that has this name, in words and with its unit."""
    return (axis.label or default_label(name)) + (f" ({axis.unit})" if axis.unit else "")


def panel_count(experiment: Results, spec: FigureSpec) -> int:
    """How many panels a filled-in specification has."""
    return len(spec.metric) * len(_parts(experiment, spec))


def panels(experiment: Results, spec: FigureSpec) -> list[Panel]:
    """The panels of a filled-in specification, metric by metric."""
    kind: Kind = (spec.kind or "bars") if spec.x or spec.kind == "curves" else "list"
    x_label, log_x = "Training episode" if kind == "curves" else "", False
    if spec.x and kind != "curves":
        axis = experiment.sweep.studies[str(spec.study)].grid[spec.x]
        x_label, log_x = axis_label(spec.x, axis), axis.log and kind == "lines"
    series_of = _learning_curve if kind == "curves" else _along_axis
    parts, made = _parts(experiment, spec), []
    for metric in spec.metric:
        series = {part: [series_of(experiment, spec, metric, line) for line in lines] for part, lines in parts.items()}
        values = np.hstack([[each.mean, each.low, each.high] for own in series.values() for each in own])
        log_y = spec.log and bool((values[0] > 0).any() and not (values[0] <= 0).any())  # it would hide the others
        drawn = values[values > 0 if log_y else np.isfinite(values)]
        span = (float(drawn.min()), float(drawn.max())) if drawn.size else None
        label = experiment.label(metric)
        made += [Panel(kind, x_label, label, log_x, log_y, own, part, span) for part, own in series.items()]
    return made


def _parts(experiment: Results, spec: FigureSpec) -> dict[str, list[_Line]]:
    """Each value of the further axes gets a panel with a line for each agent. A lone agent has a line for each."""
    study, everyone = experiment.sweep.studies[str(spec.study)], list(experiment.sweep.agents)
    points = [GridPoint({}, {})] if spec.kind == "curves" and not study.retrains else study.points(spec.at)
    varied = varied_axes(study.grid, spec.at) if points[0].at else []
    others = {name: study.grid[name] for name in varied if spec.kind == "curves" or name != spec.x}
    groups: dict[str, list[GridPoint]] = {}
    for point in points:
        values = (f"{a.label or default_label(n)} {as_text(point.at[n])} {a.unit or ''}" for n, a in others.items())
        groups.setdefault(", ".join(map(str.strip, values)), []).append(point)
    agents = spec.agents or []
    if len(agents) == 1 and 1 < len(groups) <= STYLES:
        return {"": [_Line(part, style, agents[0], own) for style, (part, own) in enumerate(groups.items())]}
    style_of = (agents if max(map(everyone.index, agents)) >= STYLES else everyone).index
    return {part: [_Line(agent, style_of(agent), agent, own) for agent in agents] for part, own in groups.items()}


def _along_axis(experiment: Results, spec: FigureSpec, metric: str, line: _Line) -> Series:
    label, style, agent, points = line
    name, x = str(spec.study), [as_text(point.at[spec.x]) if spec.x else "" for point in points]
    if spec.x and spec.kind == "lines" and experiment.sweep.studies[name].grid[spec.x].is_numeric:
        points = sorted(points, key=lambda point: point.at[str(spec.x)])
        x = [point.at[spec.x] for point in points]
    mean, low, high = np.transpose([experiment.sample(name, point.name, agent, metric).estimate() for point in points])
    return Series(label, style, x, mean, low, high)


def _learning_curve(experiment: Results, spec: FigureSpec, metric: str, line: _Line) -> Series:
    label, style, agent, points = line
    curves, column = experiment.curves, metric.removeprefix("metrics.")
    if column not in curves:
        known = curves.loc[:, "episode":].columns[1:]
        raise CosimError(f"The learning curves have no `{metric}`. {did_you_mean(column, known)}")
    own = curves[(curves["study"] == spec.study) & (curves["point"] == points[0].name) & (curves["agent"] == agent)]
    training = experiment.sweep.training_of(str(spec.study), agent)
    if own.empty or training is None:
        return Series(label, style, [], *np.empty((3, 0)))
    by_seed = smoothed(own.pivot(index="episode", columns="training_seed", values=column))
    by_seed = by_seed.reindex(columns=training.seeds)  # a failed training leaves no mean, as in the tables
    return Series(label, style, by_seed.index.tolist(), *Sample({(): by_seed.to_numpy(float).T[None]}).estimate())
