"""What a map looks like: streets, buildings and the projection, as arrays in SUMO's coordinates."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim_maps.errors import MapError

FORMAT_VERSION = 1

Floats = NDArray[np.float64]
Box = tuple[float, float, float, float]

# Ranks of streets. Main roads are OpenStreetMap's tertiary roads and above.
PATH, STREET, MAIN_ROAD = 0, 1, 2


class Outlines(NamedTuple):
    """Closed rings: ring `i` is `vertices_m[starts[i]:starts[i + 1]]`, and ends on its first vertex.

    Outer walls run anticlockwise, and courtyards clockwise.
    """

    vertices_m: Floats
    starts: NDArray[np.int64]

    def rings(self) -> list[Floats]:
        return np.split(self.vertices_m, self.starts[1:])[:-1]


class Streets(NamedTuple):
    """Polylines, laid out as `Outlines` are. A two-way street appears once."""

    vertices_m: Floats
    starts: NDArray[np.int64]
    names: NDArray[np.str_]
    rank: NDArray[np.int8]  # PATH (closed to cars), STREET or MAIN_ROAD

    def lines(self) -> list[Floats]:
        return np.split(self.vertices_m, self.starts[1:])[:-1]

    def segments(self, lowest_rank: int) -> tuple[Floats, Floats]:
        """Both ends of every straight piece of the lines of at least this rank."""
        begins_segment = np.repeat(self.rank >= lowest_rank, np.diff(self.starts))
        begins_segment[self.starts[1:] - 1] = False
        first = np.flatnonzero(begins_segment)
        return self.vertices_m[first], self.vertices_m[first + 1]


def pack(lines: Sequence[Floats]) -> tuple[Floats, NDArray[np.int64]]:
    """The `vertices_m` and `starts` of these lines or rings."""
    starts = np.cumsum([0, *map(len, lines)], dtype=np.int64)
    return np.concatenate([np.empty((0, 2)), *lines]), starts


def shape_points(shape: str) -> Floats:
    """The x and y of a shape as SUMO writes it: "x,y x,y,z ...". Raises ValueError for other text."""
    return np.array([(x, y) for x, y, *_ in (point.split(",") for point in shape.split())], float).reshape(-1, 2)


def inside(points: Floats, box: Box) -> NDArray[np.bool_]:
    return np.asarray(((points >= box[:2]) & (points <= box[2:])).all(axis=1))


def extent(points: Floats, margin: ArrayLike = 0.0) -> Box:
    left, bottom, right, top = np.r_[points.min(axis=0) - margin, points.max(axis=0) + margin].tolist()
    return left, bottom, right, top


def widened(box: Box, margin: float) -> Box:
    return extent(np.reshape(box, (2, 2)), margin)


class Projection(NamedTuple):
    """A SUMO network's place on Earth: its coordinates are the projected ones plus the offset."""

    definition: str  # a PROJ string, or empty
    offset_m: tuple[float, float]

    def to_lonlat(self, x_m: ArrayLike, y_m: ArrayLike) -> tuple[Floats, Floats]:
        x, y = np.subtract(x_m, self.offset_m[0]), np.subtract(y_m, self.offset_m[1])
        if not self.definition:
            return x * np.nan, y * np.nan
        return _proj(self.definition)(x, y, inverse=True)

    def from_lonlat(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Floats, Floats]:
        if not self.definition:
            return np.multiply(lon, np.nan), np.multiply(lat, np.nan)
        x, y = _proj(self.definition)(lon, lat)
        return np.add(x, self.offset_m[0]), np.add(y, self.offset_m[1])


@cache
def _proj(definition: str) -> Any:
    import pyproj

    try:
        return pyproj.Proj(definition)
    except pyproj.exceptions.ProjError as error:
        raise MapError(f"The network's projection {definition!r} is not valid: {error}") from error


@dataclass(frozen=True, eq=False)
class Geometry:
    """All that is needed to draw a map and to put its coordinates on Earth."""

    name: str
    bounds_m: Box  # xmin, ymin, xmax, ymax of the study area
    streets: Streets
    buildings: Outlines
    projection: Projection
    left_hand: bool  # whether traffic keeps left
    credit: str  # to be shown with any picture of the map; may be empty
    # For each ring of `buildings`, NaN where it is not known. A courtyard has its building's height.
    building_height_m: Floats = field(default_factory=lambda: np.empty(0), kw_only=True)

    def __post_init__(self) -> None:
        if not len(self.building_height_m):
            object.__setattr__(self, "building_height_m", np.full(len(self.buildings.starts) - 1, np.nan))

    def to_lonlat(self, x_m: ArrayLike, y_m: ArrayLike) -> tuple[Floats, Floats]:
        """WGS 84 degrees; NaN if the map has no projection."""
        return self.projection.to_lonlat(x_m, y_m)

    def from_lonlat(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Floats, Floats]:
        """SUMO's x and y; NaN if the map has no projection."""
        return self.projection.from_lonlat(lon, lat)

    def save_geometry(self, path: Path) -> None:
        """Write a NumPy archive, free of pickles, for `load_geometry`."""
        with path.open("wb") as file:
            np.savez_compressed(
                file,
                format_version=FORMAT_VERSION,
                name=self.name,
                bounds_m=self.bounds_m,
                street_vertices_m=self.streets.vertices_m,
                street_starts=self.streets.starts,
                street_names=self.streets.names,
                street_rank=self.streets.rank,
                building_vertices_m=self.buildings.vertices_m,
                building_starts=self.buildings.starts,
                building_height_m=self.building_height_m,
                projection=self.projection.definition,
                offset_m=self.projection.offset_m,
                left_hand=self.left_hand,
                credit=self.credit,
            )


def load_geometry(path: Path) -> Geometry:
    """Read what `Geometry.save_geometry` wrote."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            if saved["format_version"] != FORMAT_VERSION:
                raise MapError(f"{path} has format {saved['format_version']}, not {FORMAT_VERSION}.")
            return Geometry(
                name=str(saved["name"]),
                bounds_m=tuple(saved["bounds_m"].tolist()),
                streets=Streets(*(saved[f"street_{part}"] for part in Streets._fields)),
                buildings=Outlines(*(saved[f"building_{part}"] for part in Outlines._fields)),
                building_height_m=saved.get("building_height_m", np.empty(0)),
                projection=Projection(str(saved["projection"]), tuple(saved["offset_m"].tolist())),
                left_hand=bool(saved["left_hand"]),
                credit=str(saved["credit"]),
            )
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise MapError(f"The map geometry in {path} is missing or damaged: {error}") from error
