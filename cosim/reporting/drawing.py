"""The plots of a run or a training as Matplotlib figures. An experiment draws its own."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from cosim.reporting.content import Chart, Report, Series
from cosim.reporting.replay import Replay


def figures_of(report: Report) -> dict[str, Figure]:
    """A figure for each chart that has data, and the map of misses if any task missed."""
    charts = [chart for chart in report.charts if any(np.isfinite(series.y).any() for series in chart.series)]
    figures = {chart.name: _chart_figure(chart) for chart in charts}
    if report.replay and report.replay.tracks.missed.any():
        figures["misses"] = _misses_figure(report.replay)
    return figures


def _chart_figure(chart: Chart) -> Figure:
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    bars = chart.kind == "bars"
    label = f"{chart.title} ({chart.unit})" if chart.unit else chart.title
    axes.set_xlabel(label if bars else chart.x_label, parse_math=False)
    if bars:
        handles = _bars(axes, chart.series)
    else:
        handles = [_line(axes, series) for series in chart.series]
        axes.set_ylabel(label, parse_math=False)
        axes.set_xscale("log" if chart.log_x else "linear")
        if chart.from_zero:
            axes.set_ylim(min(0, axes.dataLim.ymin), 1.06 * axes.dataLim.ymax if axes.dataLim.ymax > 0 else None)
    named = {each.name: handle for each, handle in zip(chart.series, handles, strict=True) if not each.faint}
    if len(named) > 1:
        legend = axes.legend(named.values(), named.keys(), loc="lower right" if bars else "best", frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def _bars(axes: Axes, every: list[Series]) -> list[Any]:
    labels = [label for series in every for label in series.x]
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.invert_yaxis()
    return [axes.barh([labels.index(x) for x in each.x], each.y, color=each.colour) for each in every]


def _line(axes: Axes, series: Series) -> Any:
    if series.low and series.high:
        axes.fill_between(series.x, series.low, series.high, color=series.colour, alpha=0.16, linewidth=0)
    width, alpha = (0.7, 0.3) if series.faint else (1.5, 1)
    return axes.plot(series.x, series.y, color=series.colour, linewidth=width, alpha=alpha)[0]


def _misses_figure(replay: Replay) -> Figure:
    left, bottom, right, top = replay.bounds_m
    width_in = float(np.clip(5.5 * (right - left) / (top - bottom), 3, 8))
    figure = Figure(figsize=(width_in + 1.8, 6), layout="constrained")
    axes = figure.subplots()
    axes.set(aspect="equal", xlim=(left, right), ylim=(bottom, top), xlabel="x (m)", ylabel="y (m)")
    axes.set_title(replay.credit, loc="right", fontsize=7, parse_math=False)
    if geometry := replay.geometry:
        outlines = Path.make_compound_path(*map(Path, geometry.buildings.rings()))
        axes.add_artist(PathPatch(outlines, facecolor="#e9ecf0", linewidth=0))
        widths = 0.2 + 0.45 * geometry.streets.rank
        axes.add_collection(LineCollection(geometry.streets.lines(), color="#b4bcc8", linewidths=widths, zorder=1))
    cells = replay.misses()
    sizes_m, centres_m = 2 * cells["radius_m"], np.column_stack([cells["x_m"], cells["y_m"]])
    circles = EllipseCollection(sizes_m, sizes_m, 0, units="xy", offsets=centres_m, offset_transform=axes.transData)
    circles.set(array=100 * cells["missed"] / cells["tasks"], clim=(0, 100 * cells["top_share"]), cmap="plasma")
    axes.add_collection(circles)
    rsus = replay.sites[replay.sites["kind"] == "rsu"]
    axes.scatter(rsus["x_m"], rsus["y_m"], s=22, facecolors="none", edgecolors="black", linewidths=0.8, label="RSU")
    axes.legend(loc="lower left", bbox_to_anchor=(-0.05, 0.985), frameon=False, fontsize=8, handletextpad=0)
    label = "Share that missed (%); a circle's area is their number"
    figure.colorbar(circles, label=label, shrink=0.8, extend="max" if cells["top_share"] < 1 else "neither")
    return figure
