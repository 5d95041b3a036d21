"""A run's maps as Matplotlib figures: one moment, and where tasks missed."""

import math

import numpy as np
import pandas as pd
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from cosim.errors import CosimError
from cosim.plot_style import Style
from cosim.reporting.content import BLUE, GREEN, GREY, ORANGE, RED, VIOLET
from cosim.reporting.of_run.replay import Replay
from cosim.reporting.of_run.timeline import Array, Timeline, has_table
from cosim.reporting.of_run.tracks import is_split
from cosim.traces.run_folder import Run

_XY = ["x_m", "y_m"]
_INK = "#17212f"
_MOST_NAMED_SITES = 40
_KINDS = {"vehicle": ("Vehicle", _INK), "pedestrian": ("Pedestrian", ORANGE), "field": ("Field device", GREEN)}
_HALO = [patheffects.withStroke(linewidth=2, foreground="white")]


def map_figures(run: Run, replay: Replay, time_s: float | None) -> dict[str, Figure]:
    """The map of the step at `time_s`, and the map of misses if any task missed."""
    figures = {"map": _moment_figure(run, replay, _step_at(replay.timeline, time_s))}
    return figures | {"misses": _misses_figure(replay)} if replay.tracks.missed.any() else figures


def _step_at(timeline: Timeline, time_s: float | None) -> int:
    if time_s is None:
        return timeline.steps // 2
    start_s, end_s = timeline.start_s, timeline.start_s + timeline.steps * timeline.step_s
    if not start_s <= time_s <= end_s:
        raise CosimError(f"The run lasts from {start_s:g} s to {end_s:g} s, so it has no map at {time_s:g} s.")
    return min(math.floor(round((time_s - start_s) / timeline.step_s, 6)), timeline.steps - 1)


def _moment_figure(run: Run, replay: Replay, step: int) -> Figure:
    """It reads the step from the tables, since the replay of a long run is thinned."""
    devices, servers, tasks = (
        run.table(name, steps=range(step, step + 1)) if has_table(run, name) else None
        for name in ("devices", "servers", "tasks")
    )
    figure, axes = _ground(replay)
    time_s = replay.timeline.start_s + step * replay.timeline.step_s
    axes.set_title(f"At {time_s:,.10g} s", loc="left", fontsize=9)
    sites_m = replay.sites[_XY].to_numpy()
    if devices is not None:
        devices = devices.set_index(devices["device_id"].astype(str))
        if tasks is not None:
            _draw_links(axes, tasks[tasks["device_id"].isin(devices.index)], devices, servers, sites_m)
        _draw_devices(axes, devices, tasks)
    bare = np.ones(len(sites_m), bool)
    if servers is not None and len(servers):
        bare[servers["site"]] = False
        look: Style = {"c": 100 * servers["load"], "vmin": 0, "vmax": 100, "s": 60, "edgecolors": _INK, "zorder": 4}
        discs = axes.scatter(*sites_m[servers["site"]].T, linewidths=0.6, label="RSU with a server", **look)
        figure.colorbar(discs, label="Server load (%)", shrink=0.6)
    _draw_sites(axes, replay.sites, bare)
    begins, ends = np.round(np.array([step, step + 1]) / replay.timeline.stride, 6)
    outages = [each for each in replay.events.outages if each["begins"] < ends and each["ends"] > begins]
    links_m = sites_m[[[each["from"], each["to"] if each["to"] >= 0 else each["from"]] for each in outages]]
    if outages:
        axes.add_collection(LineCollection(list(links_m), color=RED, linestyle="--", linewidths=0.8))
        _mark(axes, links_m.mean(axis=1), "Outage", marker="X", s=70, color=RED, edgecolors="white", zorder=5)
    return _with_legend(figure)


def _draw_links(
    axes: Axes, tasks: pd.DataFrame, devices: pd.DataFrame, servers: pd.DataFrame | None, sites_m: Array
) -> None:
    own = devices.loc[tasks["device_id"].astype(str)]
    places_m = pd.DataFrame(sites_m)
    ends_m = {("cloud", VIOLET): places_m.reindex(own["site"])}
    if servers is not None:
        ends_m["edge", BLUE] = places_m.reindex(servers.set_index("server")["site"].reindex(tasks["server"]))
    if "peer_id" in tasks:
        ends_m["peer", GREEN] = devices[_XY].reindex(tasks["peer_id"].astype(str))
    split = is_split(tasks["share"].to_numpy()) if "share" in tasks else np.zeros(len(tasks), bool)
    for (target, colour), end_m in ends_m.items():
        lines = np.stack([own[_XY].to_numpy(), end_m.to_numpy()], axis=1)
        wanted = (tasks["target"] == target).to_numpy() & np.isfinite(lines).all(axis=(1, 2))
        for chosen, dash, label in ((~split, "-", f"Offload to {target}"), (split, ":", f"Split with {target}")):
            if len(distinct := np.unique(lines[wanted & chosen], axis=0)):
                look: Style = {"color": colour, "linestyle": dash, "linewidths": 0.4, "alpha": 0.45, "label": label}
                axes.add_collection(LineCollection(list(distinct), **look))


def _draw_devices(axes: Axes, devices: pd.DataFrame, tasks: pd.DataFrame | None) -> None:
    for kind, own in devices.groupby("kind", observed=True):
        label, colour = _KINDS.get(str(kind), (str(kind), GREY))
        _mark(axes, own[_XY], label, s=7, color=colour, linewidths=0)
    if tasks is not None:
        missed = devices.index.isin(tasks.loc[tasks["status"] != "done", "device_id"])
        _mark(axes, devices.loc[missed, _XY], "Missed a deadline", s=14, marker="D", color=RED, linewidths=0)
    ring: Style = {"s": 45, "facecolors": "none", "edgecolors": RED, "linewidths": 0.6}
    _mark(axes, devices.loc[devices["site"] < 0, _XY], "Out of coverage", **ring)


def _misses_figure(replay: Replay) -> Figure:
    figure, axes = _ground(replay)
    cells, top_share = replay.misses()
    sizes_m, centres_m = 2 * cells["radius_m"], np.column_stack([cells["x_m"], cells["y_m"]])
    circles = EllipseCollection(sizes_m, sizes_m, 0, units="xy", offsets=centres_m, offset_transform=axes.transData)
    circles.set(array=100 * cells["missed"] / cells["tasks"], clim=(0, 100 * top_share), cmap="plasma_r")
    axes.add_collection(circles)
    _draw_sites(axes, replay.sites, np.ones(len(replay.sites), bool))
    label = "Share that missed (%); a circle's area is their number"
    figure.colorbar(circles, label=label, shrink=0.8, extend="max" if top_share < 1 else "neither")
    return _with_legend(figure)


def _ground(replay: Replay) -> tuple[Figure, Axes]:
    """Streets and buildings, with the scale and the credit."""
    left, bottom, right, top = replay.bounds_m
    margin_m = 0.03 * max(right - left, top - bottom)
    left, bottom, right, top = left - margin_m, bottom - 2.5 * margin_m, right + margin_m, top + margin_m
    width_in = float(np.clip(5.5 * (right - left) / (top - bottom), 4, 8))
    figure = Figure(figsize=(width_in + 1.6, 6.4), layout="constrained")
    axes = figure.subplots()
    axes.set(aspect="equal", xlim=(left, right), ylim=(bottom, top), xlabel="x (m)", ylabel="y (m)")
    axes.set_title(replay.credit, loc="right", fontsize=7, parse_math=False)
    if geometry := replay.geometry:
        outlines = Path.make_compound_path(*map(Path, geometry.buildings.rings()))
        axes.add_artist(PathPatch(outlines, facecolor="#e9ecf0", linewidth=0))
        widths = 0.2 + 0.45 * geometry.streets.rank
        axes.add_collection(LineCollection(geometry.streets.lines(), color="#b4bcc8", linewidths=widths, zorder=1))
    length_m = float(f"{(right - left) / 5:.0e}")
    axes.add_artist(AnchoredSizeBar(axes.transData, length_m, f"{length_m:,g} m", "lower left", frameon=False))
    return figure, axes


def _draw_sites(axes: Axes, sites: pd.DataFrame, bare: Array) -> None:
    is_rsu = sites["kind"] == "rsu"
    _mark(axes, sites.loc[bare & is_rsu, _XY], "RSU", s=22, facecolors="none", edgecolors=_INK, linewidths=0.8)
    _mark(axes, sites.loc[~is_rsu, _XY], "Base station", s=50, marker="^", color=GREY)
    look: Style = {
        "textcoords": "offset points",
        "fontsize": 6,
        "path_effects": _HALO,
        "parse_math": False,
        "zorder": 6,
    }
    for name, x_m, y_m in sites[["name", *_XY]].to_numpy() if len(sites) <= _MOST_NAMED_SITES else ():
        axes.annotate(name, (x_m, y_m), (0, 6), ha="center", **look)


def _mark(axes: Axes, places_m: Array | pd.DataFrame, label: str, **look: object) -> None:
    if len(places_m):
        style: Style = {"label": label, "zorder": 3, **look}
        axes.scatter(*np.asarray(places_m).T, **style)


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure
