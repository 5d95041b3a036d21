"""The footprints and heights of an extract's buildings."""

import math
import re
from collections.abc import Sequence

import numpy as np
import shapely

from cosim_maps.geometry import Box, Floats, Outlines, Projection, widened
from cosim_maps.osm import Extract, Tags, Way

MARGIN_M = 100  # around the roads, within which buildings are kept
STOREY_M = 3.0
FOOT_M = 0.3048
_MEASURE = re.compile(r"""(\d+(?:[.,]\d+)?) *(?:(m|met(?:er|re)s?)?|(ft|feet|')(?: *(\d+)")?)""")


def footprints(extract: Extract, projection: Projection, roads_m: Box) -> tuple[Outlines, Floats]:
    """The extract's buildings, as `outlines` gives them."""
    lines = _lines(extract, list(extract.walls.values()), projection)
    polygons, heights_m = [], []
    in_relations: set[int] = set()
    for relation in extract.building_relations:
        members = [(ref, role) for kind, ref, role in relation.members if kind == "w"]
        if stands(relation.tags):
            # A ring may consist of several ways; what lies within an odd number of rings is built on.
            present = [lines[ref] for ref, _ in members if ref in lines]
            outer = [lines[ref] for ref, role in members if ref in lines and role != "inner"]
            if not shapely.polygonize(outer).is_empty:
                polygons.append(shapely.build_area(shapely.multilinestrings(present)))
                heights_m.append(height_m(relation.tags))
                in_relations.update(ref for ref, role in members if role != "inner")
    closed = [
        way
        for way in extract.walls.values()
        if way.id in lines
        and way.id not in in_relations
        and len(way.nodes) > 3
        and way.nodes[0] == way.nodes[-1]
        and stands(way.tags)
    ]
    if closed:
        vertices, ring = shapely.get_coordinates([lines[way.id] for way in closed], return_index=True)
        polygons.extend(shapely.polygons(shapely.linearrings(vertices, indices=ring)))
        heights_m.extend(height_m(way.tags) for way in closed)
    return outlines(polygons, heights_m, roads_m)


def outlines(polygons: Sequence[shapely.Geometry], heights_m: Sequence[float], roads_m: Box) -> tuple[Outlines, Floats]:
    """The rings of the buildings that are near the box of the roads, and each ring's height.

    Neighbours are not merged, so a shared wall appears twice.
    """
    parts, building = shapely.get_parts(np.array(polygons, dtype=object), return_index=True)
    near = shapely.intersects(shapely.envelope(parts), shapely.box(*widened(roads_m, MARGIN_M)))
    rings, part = shapely.get_rings(shapely.orient_polygons(parts[near]), return_index=True)
    starts = np.cumsum([0, *shapely.get_num_coordinates(rings)], dtype=np.int64)
    return Outlines(shapely.get_coordinates(rings), starts), np.array(heights_m, dtype=float)[building[near][part]]


def height_m(tags: Tags) -> float:
    """A building's height from its `height` tag, or else from its number of storeys; NaN if neither is usable."""
    for key, unit_m in (("height", 1.0), ("building:levels", STOREY_M)):
        if match := _MEASURE.fullmatch(tags.get(key, "").strip().lower()):
            amount, _, in_feet, inches = match.groups()
            if value := float(amount.replace(",", ".")) + int(inches or 0) / 12:
                return value * (FOOT_M if in_feet else unit_m)
    return math.nan


def stands(tags: Tags) -> bool:
    """Whether there are walls above the ground."""
    underground = tags.get("location") == "underground" or tags.get("layer", "").startswith("-")
    return tags.get("building", "no") not in ("no", "roof", "carport") and not underground


def _lines(extract: Extract, ways: list[Way], projection: Projection) -> dict[int, shapely.LineString]:
    """In metres and by id, the ways of which the file has every node."""
    ways = [way for way in ways if len(way.nodes) > 1]
    if not ways:
        return {}
    lonlat = extract.locate([node for way in ways for node in way.nodes])
    xy_m = np.column_stack(projection.from_lonlat(*lonlat.T)).round(2)
    owner = np.repeat([way.id for way in ways], [len(way.nodes) for way in ways])
    whole = ~np.isin(owner, owner[~np.isfinite(xy_m).all(axis=1)])
    order = np.argsort(owner[whole], kind="stable")
    ids, line = np.unique(owner[whole][order], return_inverse=True)
    return dict(zip(ids.tolist(), shapely.linestrings(xy_m[whole][order], indices=line), strict=True))
