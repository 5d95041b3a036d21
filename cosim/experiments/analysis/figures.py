"""Figures for papers. Markers, dashes and hatches tell agents apart, so colour is never needed."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cosim.experiments.analysis.panels import Panel
from cosim.experiments.reading.grid import as_text
from cosim.plot_style import Style

Handles = Sequence[Artist]
"""What stands for each series in the legend."""

_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#b5568b", "#b87f00", "#3d9bd1", "#777777", "#6a3d9a")
_MARKERS = "os^vDpX*<>h"
_DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
_HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "----", "||||", "oo", "++++", "**")
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei")

# Sizes are in inches: one panel fills a journal's column, and more fill its page.
_COLUMN, _PANEL_HEIGHT, _LINE_HEIGHT, _LETTER = 3.5, 2.6, 0.17, 0.062


def draw(panels: list[Panel], headings: list[str]) -> Figure:
    """A figure of these panels, which have the same series, under one legend."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fonts = ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)]
    with rc_context({"font.size": 8, "font.family": fonts, "hatch.linewidth": 0.5}):
        return _figure(panels, headings)


def _figure(panels: list[Panel], headings: list[str]) -> Figure:
    labels, is_list = [series.label for series in panels[0].series], panels[0].kind == "list"
    columns = min(len(panels), 2 if len(panels) in (2, 4) else 3)
    rows, width = math.ceil(len(panels) / columns), _COLUMN * min(columns, 2)
    legend_columns = int(np.clip(width / (0.55 + _LETTER * max(map(len, labels))), 1, len(labels)))
    legend_rows = 0 if is_list else math.ceil(len(labels) / legend_columns)
    lines = [line for heading in headings for line in textwrap.wrap(heading, int(width / _LETTER) - 4)]
    height = rows * (0.7 + 0.22 * len(labels) if is_list else _PANEL_HEIGHT) + _LINE_HEIGHT * (legend_rows + len(lines))
    figure = Figure(figsize=(width, height), layout="constrained")
    if lines:
        figure.suptitle(_text("\n".join(lines)), fontsize=8.5)
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1)
        handles = {"lines": _lines, "bars": _bars, "list": _list, "curves": _curves}[panel.kind](axes, panel)
        if panel.kind == "bars" or (panel.kind == "lines" and not panel.log_x):
            _name_ticks(axes, panel, room_in=0.75 * width / columns)
        measured, varied = (axes.xaxis, axes.yaxis) if is_list else (axes.yaxis, axes.xaxis)
        if panel.part and panel.y_span:  # so that the panels of a metric have one scale
            axes.update_datalim([(0, end) for end in panel.y_span], updatex=False)
            axes.autoscale_view()
        if panel.y_ticks:
            (axes.set_xscale if is_list else axes.set_yscale)("log")
            _set_log_ticks(measured, panel.y_ticks)
        if panel.part:
            axes.set_title(_text(textwrap.fill(panel.part, int(width / columns / _LETTER) - 8)), fontsize=8)
        measured.set_label_text(_text(panel.y_label))
        varied.set_label_text(_text(panel.x_label))
        measured.grid(color="0.9", linewidth=0.5)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=7.5, labelleft=not (is_list and index % columns))
    if legend_rows:
        layout: Style = {"ncols": math.ceil(len(labels) / legend_rows), "handlelength": 3, "columnspacing": 1.2}
        figure.legend(handles, map(_text, labels), loc="outside lower center", fontsize=7.5, frameon=False, **layout)
    return figure


def _set_log_ticks(axis: Axis, ticks: dict[str, float]) -> None:
    axis.set_ticks(list(ticks.values()), list(ticks))
    axis.set_minor_formatter("")


def _text(words: str) -> str:
    """Words that Matplotlib will not read as mathematics."""
    return words.replace("$", r"\$")


def _lines(axes: Axes, panel: Panel) -> Handles:
    values, handles = panel.series[0].x, []
    x = np.arange(len(values)) if isinstance(values[0], str) else np.array(values)
    for series in panel.series:
        style = _line_style(series.style)
        handles += axes.plot(x, series.mean, zorder=3, **style)
        bars: Style = {"ecolor": style["color"], "elinewidth": 0.6, "capsize": 1.5, "capthick": 0.6}
        axes.errorbar(x, series.mean, series.high - series.mean, fmt="none", **bars)
    if panel.x_ticks:
        axes.set_xscale("log")
        _set_log_ticks(axes.xaxis, panel.x_ticks)
    return handles


def _bars(axes: Axes, panel: Panel) -> Handles:
    count, x, handles = len(panel.series), np.arange(len(panel.series[0].x)), []
    for index, series in enumerate(panel.series):
        centres, half = x + (index - (count - 1) / 2) * 0.8 / count, series.high - series.mean
        handles.append(axes.bar(centres, series.mean, 0.8 / count, yerr=half, **_bar_style(series.style))[0])
    return handles


def _name_ticks(axes: Axes, panel: Panel, room_in: float) -> None:
    """A tick at each value, unless they are numbers so uneven that their labels would collide."""
    values = panel.series[0].x
    x = np.arange(len(values)) if isinstance(values[0], str) else np.array(values)
    names = [_text(as_text(value)) for value in values]
    gap_in = room_in * (np.diff(x).min() / (np.ptp(x) + np.diff(x).min()) if len(x) > 1 else 1)
    crowded = (1 + max(map(len, names))) * _LETTER > gap_in
    if crowded and not isinstance(values[0], str):
        return
    slant: Style = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(x, names, **slant)
    axes.set_xticks([], minor=True)


def _list(axes: Axes, panel: Panel) -> Handles:
    for index, series in enumerate(panel.series):
        style: Style = _bar_style(series.style) | {"hatch": ""}
        axes.barh(index, series.mean, 0.7, xerr=series.high - series.mean, **style)
    axes.set_yticks(range(len(panel.series)), [_text(series.label) for series in panel.series])
    axes.set_ylim(len(panel.series) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    return []


def _curves(axes: Axes, panel: Panel) -> Handles:
    handles = []
    for index, series in enumerate(panel.series):
        style, step = _line_style(series.style), max(len(series.x) // 6, 1)
        handles += axes.plot(series.x, series.mean, markevery=(index * step // len(panel.series), step), **style)
        axes.fill_between(series.x, series.low, series.high, color=style["color"], alpha=0.12, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return handles


def _line_style(index: int) -> Style:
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


def _bar_style(index: int) -> Style:
    return {
        "facecolor": (_COLOURS[index % len(_COLOURS)], 0.45),
        "edgecolor": "black",
        "linewidth": 0.6,
        "hatch": _HATCHES[index % len(_HATCHES)],
        "error_kw": {"elinewidth": 0.8, "capsize": 1.5, "capthick": 0.8},
    }
