"""A picture of a map with its sites."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path as Curve
from numpy.typing import NDArray

from cosim_maps.geometry import MAIN_ROAD, PATH, STREET, Floats, Geometry, extent
from cosim_maps.sites import Sites

_STREET_STYLES = {PATH: ("#c9cfc4", 0.4), STREET: ("#9a9fa6", 0.8), MAIN_ROAD: ("#4a4f57", 1.4)}


def draw_preview(geometry: Geometry, sites: Sites, path: Path) -> None:
    corners = np.reshape(geometry.bounds_m, (2, 2))
    size_m = corners[1] - corners[0]
    left, bottom, right, top = extent(np.concatenate([corners, sites.xy_m]), margin=0.04 * size_m.max())
    scale = float(np.clip(3000 / size_m.max(), 0.25, 1))  # finer strokes for a larger map

    # Margins are fixed, in inches: having Matplotlib find them would double the time.
    height_in = float(np.clip(7 * (top - bottom) / (right - left), 3, 9))
    figure = Figure(figsize=(8.2, height_in + 1.4), dpi=130)
    axes = figure.add_axes((1 / 8.2, 1 / (height_in + 1.4), 7 / 8.2, height_in / (height_in + 1.4)))
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xlabel="x (m)", ylabel="y (m)")
    axes.set_title(geometry.name, loc="left", y=1, parse_math=False)
    axes.text(0.995, 0.005, geometry.credit, transform=axes.transAxes, ha="right", va="bottom", fontsize=8)

    # One curve for all buildings and one for each rank draw far faster than one for each of them.
    axes.add_artist(PathPatch(_curve(*geometry.buildings), facecolor="#e4ddd2", linewidth=0))
    streets = geometry.streets
    lengths = np.diff(streets.starts)
    for rank, (colour, width) in _STREET_STYLES.items():
        chosen = streets.rank == rank
        curve = _curve(streets.vertices_m[np.repeat(chosen, lengths)], np.cumsum([0, *lengths[chosen]]))
        axes.add_artist(PathPatch(curve, fill=False, edgecolor=colour, linewidth=width * scale))

    axes.add_patch(Rectangle(corners[0], *size_m, fill=False, linestyle=":", label="study area"))
    backhaul = list(sites.xy_m[sites.links])
    axes.add_collection(LineCollection(backhaul, color="#1f77b4", linewidth=scale, alpha=0.5, label="backhaul"))
    for is_station, label, marker, colour, size in (
        (False, "RSUs", "o", "#1f77b4", 45),
        (True, "base stations", "^", "#d62728", 130),
    ):
        x_m, y_m = sites.xy_m[sites.is_base_station == is_station].T
        axes.scatter(x_m, y_m, s=size * scale, c=colour, marker=marker, zorder=3, label=f"{label}: {len(x_m)}")
    figure.legend(loc="lower center", ncols=4, frameon=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the name may be in a script that the font lacks
        FigureCanvasAgg(figure).print_png(path, pil_kwargs={"compress_level": 1})


def _curve(vertices_m: Floats, starts: NDArray[np.int64]) -> Curve:
    codes = np.full(len(vertices_m), Curve.LINETO)
    codes[starts[:-1]] = Curve.MOVETO
    return Curve(vertices_m, codes)
