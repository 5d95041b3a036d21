"""Figures for papers. Markers, dashes and hatches tell agents apart, so colour is never needed."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cosim.errors import CosimError
from cosim.experiments.intervals import Sample
from cosim.experiments.metrics import default_label, smoothed
from cosim.experiments.sweep_file import FigureSpec, GridPoint, as_text
from cosim.scenario.yaml_files import did_you_mean

if TYPE_CHECKING:
    from cosim.experiments.experiment import Experiment

_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777", "#6a3d9a")
_MARKERS = "os^vDPX*<>h"
_DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
_HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "----", "||||", "oo", "++", "**")
_PANEL_INCHES = 3.5, 2.6
_WIDE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei")


class _Series(NamedTuple):
    name: str
    agent: str
    points: list[GridPoint]
    style: int


def draw(experiment: "Experiment", spec: FigureSpec, note: str) -> Figure:
    """The figure of a filled-in specification, with `note` above it."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]
    with rc_context({"font.size": 8, "font.family": fonts, "hatch.linewidth": 0.5}):
        return _Drawing(experiment, spec).figure(note)


def _text(words: str) -> str:
    """Words that Matplotlib will not read as mathematics."""
    return words.replace("$", r"\$")


class _Drawing:
    def __init__(self, experiment: "Experiment", spec: FigureSpec) -> None:
        self._experiment, self._spec = experiment, spec
        self._study = experiment.sweep.studies[str(spec.study)]
        self._series = list(self._all_series())
        self._is_list = spec.kind != "curves" and spec.x is None

    def figure(self, note: str) -> Figure:
        spec, series = self._spec, self._series
        columns = min(len(spec.metric), 3 if len(spec.metric) in (3, 5, 6) else 2)
        rows, width = math.ceil(len(spec.metric) / columns), _PANEL_INCHES[0] * min(columns, 2)
        longest = max(len(each.name) for each in series)
        legend_columns = max(min(int(width / (0.6 + 0.062 * longest)), len(series)), 1)
        legend_height = 0 if self._is_list else 0.17 * math.ceil(len(series) / legend_columns) + 0.1
        height = rows * (0.7 + 0.22 * len(series) if self._is_list else _PANEL_INCHES[1]) + legend_height
        heading = "\n".join(filter(None, [spec.title, note.replace(", and", ",\nand") if columns == 1 else note]))
        figure = Figure(figsize=(width, height + 0.15 * len(heading.splitlines())), layout="constrained")
        if heading:
            figure.suptitle(_text(heading), fontsize=8.5, wrap=True)
        plot = (
            self._list
            if self._is_list
            else {"lines": self._lines, "bars": self._bars, "curves": self._curves}[str(spec.kind)]
        )
        for index, metric in enumerate(spec.metric):
            axes = figure.add_subplot(rows, columns, index + 1)
            handles = plot(axes, metric)
            measured: Any = axes.xaxis if self._is_list else axes.yaxis
            if spec.log:
                (axes.set_xscale if self._is_list else axes.set_yscale)("log")
            measured.set_label_text(_text(self._experiment.label(metric)))
            measured.grid(color="0.9", linewidth=0.5)
            axes.set_axisbelow(True)
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=7.5, labelleft=not (self._is_list and index % columns))
        if handles:
            names = [_text(each.name) for each in series]
            options = {"ncols": legend_columns, "frameon": False, "handlelength": 3, "columnspacing": 1.2}
            figure.legend(handles, names, loc="outside lower center", fontsize=7.5, **options)
        return figure

    def _all_series(self) -> Iterator[_Series]:
        """An agent keeps its style in every figure, unless it has several series in this one."""
        spec, everyone = self._spec, list(self._experiment.sweep.agents)
        points = self._study.points(spec.at)
        if spec.kind == "curves" and not self._study.retrains:
            points = [GridPoint({}, {})]
        varied = [axis for axis in points[0].at if len(self._study.positions(axis, spec.at)) > 1]
        others = [axis for axis in varied if spec.kind == "curves" or axis != spec.x]
        groups: dict[tuple[str, ...], list[GridPoint]] = {}
        for point in points:
            groups.setdefault(tuple(self._value_of(axis, point) for axis in others), []).append(point)
        agents = spec.agents or []
        own_styles = len(groups) > 1 or max(map(everyone.index, agents)) >= len(_COLOURS)
        pairs = [(agent, values) for agent in agents for values in groups]
        for index, (agent, values) in enumerate(pairs):
            name = ", ".join([agent, *values] if len(agents) > 1 or not values else values)
            yield _Series(name, agent, groups[values], index if own_styles else everyone.index(agent))

    def _value_of(self, name: str, point: GridPoint) -> str:
        axis = self._study.grid[name]
        return f"{axis.label or default_label(name)} {as_text(point.at[name])} {axis.unit or ''}".strip()

    def _estimates(self, series: _Series, metric: str) -> tuple[Any, Any]:
        """The means along the series, and their intervals' half-widths."""
        samples = (self._experiment.sample(str(self._spec.study), p.name, series.agent, metric) for p in series.points)
        mean, _, high = np.transpose([sample.estimate() for sample in samples])
        return mean, high - mean

    def _x_values(self, axes: Axes) -> list[Any]:
        """The values of the horizontal axis, which gets its label."""
        name = str(self._spec.x)
        axis = self._study.grid[name]
        axes.set_xlabel(_text((axis.label or default_label(name)) + (f" ({axis.unit})" if axis.unit else "")))
        return [point.at[name] for point in self._series[0].points]

    def _lines(self, axes: Axes, metric: str) -> list[Any]:
        axis, values = self._study.grid[str(self._spec.x)], self._x_values(axes)
        x = np.array(values if axis.is_numeric else range(len(values)))
        order, handles = np.argsort(x), []
        for series in self._series:
            mean, half = self._estimates(series, metric)
            style = _line_style(series.style)
            handles += axes.plot(x[order], mean[order], **style)
            axes.errorbar(x, mean, half, fmt="none", ecolor=style["color"], elinewidth=0.6, capsize=1.5, capthick=0.6)
        if axis.log:
            axes.set_xscale("log")
        spread = np.log(x[order]) if axis.log else x[order]
        if not axis.is_numeric or (np.diff(spread) >= np.ptp(spread) / 10).all():
            axes.set_xticks(x, [_text(as_text(value)) for value in values])
            axes.set_xticks([], minor=True)
        return handles

    def _bars(self, axes: Axes, metric: str) -> list[Any]:
        values, count, handles = self._x_values(axes), len(self._series), []
        for index, series in enumerate(self._series):
            mean, half = self._estimates(series, metric)
            x = np.arange(len(values)) + (index - (count - 1) / 2) * 0.8 / count
            handles.append(axes.bar(x, mean, 0.8 / count, yerr=half, **_bar_style(series.style)))
        axes.set_xticks(range(len(values)), [_text(as_text(value)) for value in values])
        return handles

    def _list(self, axes: Axes, metric: str) -> list[Any]:
        for index, series in enumerate(self._series):
            mean, half = self._estimates(series, metric)
            axes.barh(index, mean, 0.7, xerr=half, **_bar_style(series.style) | {"hatch": ""})
        axes.set_yticks(range(len(self._series)), [_text(series.name) for series in self._series])
        axes.set_ylim(len(self._series) - 0.4, -0.6)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        return []

    def _curves(self, axes: Axes, metric: str) -> list[Any]:
        curves, handles = self._experiment.curves, []
        column = metric.removeprefix("metrics.")
        if column not in curves:
            raise CosimError(f"The learning curves have no `{metric}`. {did_you_mean(column, curves.columns[4:])}")
        for index, series in enumerate(self._series):
            own = curves[
                curves[["study", "point", "agent"]]
                .eq([self._spec.study, series.points[0].name, series.agent])
                .all(axis=1)
            ]
            by_seed = smoothed(own.pivot(index="episode", columns="training_seed", values=column))
            style, episodes = _line_style(series.style), by_seed.index
            mean, low, high = Sample({(): by_seed.to_numpy(float).T[None]}).estimate() if len(own) else ([], [], [])
            step = max(len(episodes) // 6, 1)
            handles += axes.plot(episodes, mean, markevery=(index * step // len(self._series), step), **style)
            axes.fill_between(episodes, low, high, color=style["color"], alpha=0.13, linewidth=0)
        axes.set_xlabel("Training episode")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        return handles


def _line_style(index: int) -> dict[str, Any]:
    colour = _COLOURS[index % len(_COLOURS)]
    return {
        "color": colour,
        "linestyle": _DASHES[index % len(_DASHES)],
        "linewidth": 1.1,
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4.5,
        "markeredgewidth": 0.8,
        "markerfacecolor": "white" if index % 2 else colour,
    }


def _bar_style(index: int) -> dict[str, Any]:
    return {
        "facecolor": (_COLOURS[index % len(_COLOURS)], 0.45),
        "edgecolor": "black",
        "linewidth": 0.6,
        "hatch": _HATCHES[index % len(_HATCHES)],
        "error_kw": {"elinewidth": 0.8, "capsize": 1.5, "capthick": 0.8},
    }
