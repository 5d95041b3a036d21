"""The charts of a run or a training as Matplotlib figures. An experiment draws its own."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.reporting.content import Chart, Report, Series


def chart_figures(report: Report) -> dict[str, Figure]:
    """A figure for each chart that has data."""
    charts = [chart for chart in report.charts if any(np.isfinite(series.y).any() for series in chart.series)]
    return {chart.name: _chart_figure(chart) for chart in charts}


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
        if chart.log_x:
            axes.set_xscale("log")
            axes.set_xticks(list(chart.log_x.values()), list(chart.log_x))
            axes.xaxis.set_minor_formatter("")
        if chart.from_zero:
            axes.set_ylim(min(0, axes.dataLim.ymin), 1.06 * axes.dataLim.ymax if axes.dataLim.ymax > 0 else None)
    named = {each.name: handle for each, handle in zip(chart.series, handles, strict=True) if not each.faint}
    if named.keys() != {chart.title}:
        legend = axes.legend(named.values(), named.keys(), loc="lower right" if bars else "best", frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def _bars(axes: Axes, every: list[Series]) -> list[Artist]:
    """The series have the same labels."""
    rows = range(len(every[0].x))
    axes.set_yticks(rows, map(str, every[0].x), parse_math=False)
    axes.invert_yaxis()
    ends = np.cumsum([each.y for each in every], axis=0)
    return [
        axes.barh(rows, each.y, left=end - each.y, color=each.colour)[0] for each, end in zip(every, ends, strict=True)
    ]


def _line(axes: Axes, series: Series) -> Artist:
    if series.low and series.high:
        axes.fill_between(series.x, series.low, series.high, color=series.colour, alpha=0.16, linewidth=0)
    width, alpha = (0.7, 0.3) if series.faint else (1.5, 1)
    return axes.plot(series.x, series.y, color=series.colour, linewidth=width, alpha=alpha)[0]
