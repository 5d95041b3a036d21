"""Choosing the study area of an extract, and cutting its roads to it. Boxes are W, S, E, N in degrees."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cosim_maps.errors import MapError
from cosim_maps.geometry import Box, extent, inside
from cosim_maps.osm import CAR_ROADS, Extract, Way, has_more_roads

METRES_PER_DEGREE = 111_200
MAX_SPAN_KM = 200
MAX_ROADS = 500_000
_TOO_LARGE = (
    f"The map is over the limit of {MAX_SPAN_KM} km across or {MAX_ROADS:,} roads. "
    "Choose a part of it with `cosim import --bbox`."
)


def checked_box(bbox: Sequence[float]) -> Box:
    if len(bbox) != 4:
        raise MapError(f"A box is four numbers, west, south, east and north; got {len(bbox)}.")
    west, south, east, north = map(float, bbox)
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise MapError(
            f"The box {format_box(bbox)} is not west,south,east,north in degrees. "
            "Longitude comes before latitude, and the smaller corner first."
        )
    return west, south, east, north


def format_box(box: Sequence[float]) -> str:
    return ",".join(f"{float(side):.5f}" for side in box)


def size_km(box: Box) -> tuple[float, float]:
    west, south, east, north = box
    narrowing = math.cos(math.radians((south + north) / 2))
    return (east - west) * narrowing * METRES_PER_DEGREE / 1000, (north - south) * METRES_PER_DEGREE / 1000


def check_road_count(file: Path) -> None:
    """Refuse a file that is too large to use whole, without the minutes that reading it would take."""
    if has_more_roads(file, MAX_ROADS):
        raise MapError(_TOO_LARGE)


def select_roads(extract: Extract, bbox: Box | None) -> tuple[list[Way], Box]:
    """The roads to simulate, and the study area: `bbox`, the file's own bounds, or a guess from the roads."""
    roads = _cut(extract, extract.roads, (-180, -90, 180, 90))
    if not (car_nodes := _car_nodes(roads)):
        raise MapError("The map has no roads for cars: no way is tagged highway=residential or above.")
    lonlat = extract.locate(car_nodes)

    area = bbox or extract.bounds
    if area and _car_nodes(within := _cut(extract, roads, area)):
        roads = within
    elif bbox:
        swapped = inside(lonlat[:, ::-1], bbox).any()
        raise MapError(
            f"The box {format_box(bbox)} holds no roads. The map covers {format_box(extent(lonlat))}."
            + (" Latitude and longitude seem swapped: give W,S,E,N." if swapped else "")
        )
    else:
        area = _where_roads_meet(extract, car_nodes)

    if max(size_km(extent(extract.locate(_car_nodes(roads))))) > MAX_SPAN_KM or len(roads) > MAX_ROADS:
        raise MapError(_TOO_LARGE)
    return roads, area


def _car_nodes(roads: list[Way]) -> list[int]:
    return [node for road in roads if road.tags["highway"] in CAR_ROADS for node in road.nodes]


def _cut(extract: Extract, roads: list[Way], box: Box) -> list[Way]:
    """Each road from its first to its last piece that touches the box, without nodes that the file lacks.

    A road stays one way under its own id, which turn restrictions refer to.
    """
    nodes = np.array([node for road in roads for node in road.nodes], dtype=np.int64)
    owner = np.repeat(np.arange(len(roads)), [len(road.nodes) for road in roads])
    lonlat = extract.locate(nodes)
    known = ~np.isnan(lonlat[:, 0])
    low, high = np.minimum(lonlat[:-1], lonlat[1:]), np.maximum(lonlat[:-1], lonlat[1:])
    touches = (owner[:-1] == owner[1:]) & (high >= box[:2]).all(axis=1) & (low <= box[2:]).all(axis=1)
    pieces = np.flatnonzero(touches)
    kept, first, count = np.unique(owner[pieces], return_index=True, return_counts=True)
    spans = map(slice, pieces[first], pieces[first + count - 1] + 2)
    return [
        roads[index]._replace(nodes=nodes[span][known[span]].tolist()) for index, span in zip(kept, spans, strict=True)
    ]


def _where_roads_meet(extract: Extract, car_nodes: list[int]) -> Box:
    """Guess the box that a file without bounds was cut to: ways run on past it, but seldom meet there."""
    nodes, uses = np.unique(car_nodes, return_counts=True)
    lonlat = extract.locate(nodes)
    if (uses > 1).sum() >= 10:  # with fewer, as on a highway drawn by hand, there is nothing to go by
        area = extent(lonlat[uses > 1], margin=100 / METRES_PER_DEGREE)
        if inside(lonlat, area).mean() >= 0.5:
            return area
    return extent(lonlat)
