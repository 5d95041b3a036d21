"""The buildings among the polygons of a SUMO scenario."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from cosim_maps.buildings import height_m, outlines, stands
from cosim_maps.errors import MapError
from cosim_maps.files import Attributes, container, reading, xml_elements
from cosim_maps.geometry import Floats, Geometry, Outlines, extent, pack, shape_points

MAX_FILE_MB = {"xml": 500, "gz": 100}
_HOLE = "inner"  # the type that polyconvert gives to a hole in any area, unless it keeps full types
_TRUE = ("true", "1", "yes", "on", "x", "t")  # as SUMO spells it


def has_polygons(path: Path) -> bool:
    """Found without parsing, as most of a scenario's bytes are routes."""
    with reading(path) as file:
        last = b""
        while chunk := file.read(1 << 20):
            if b"<poly" in last[-4:] + chunk:
                return True
            last = chunk
    return False


def read_buildings(files: Sequence[Path], net: Geometry) -> tuple[Outlines, Floats]:
    """The buildings around the network's roads, and each ring's height."""
    rings, heights_m, is_hole = [], [], []
    for path in files:
        for poly, tags in _building_elements(path):
            if stands(tags) and len(ring := _ring_m(path, poly, net)) > 2:
                rings.append(ring)
                heights_m.append(height_m(tags))
                is_hole.append(poly["type"] == _HOLE)
    if not rings:
        return net.buildings, net.building_height_m
    vertices_m, starts = pack(rings)
    polygons = shapely.polygons(shapely.linearrings(vertices_m, indices=np.arange(len(rings)).repeat(np.diff(starts))))
    tangled = ~shapely.is_valid(polygons)
    polygons[tangled] = shapely.make_valid(polygons[tangled], method="structure", keep_collapsed=False)
    kept = ~np.array(is_hole)
    kept[shapely.STRtree(polygons).query(polygons[kept], "contains_properly")[1]] = True  # not the holes in parks
    return outlines(*_with_courtyards(polygons[kept], np.array(heights_m)[kept]), extent(net.streets.vertices_m))


def _with_courtyards(polygons: NDArray[np.object_], heights_m: Floats) -> tuple[list[shapely.Geometry], list[float]]:
    """polyconvert writes some outlines twice, and each courtyard as a polygon that lies within its building's."""
    once = np.sort(np.unique(shapely.to_wkb(shapely.normalize(polygons)), return_index=True)[1])
    polygons, heights_m = polygons[once], heights_m[once]
    outer, inner = shapely.STRtree(polygons).query(polygons, "contains_properly")
    is_tower = heights_m[inner] > heights_m[outer]
    outer, inner = outer[~is_tower], inner[~is_tower]
    depth = np.bincount(inner, minlength=len(polygons))  # what stands in a courtyard lies within two
    for building, yard in zip(outer, inner, strict=True):
        if depth[yard] % 2 and depth[building] == depth[yard] - 1:
            polygons[building] = polygons[building].difference(polygons[yard])
    return polygons[depth % 2 == 0].tolist(), heights_m[depth % 2 == 0].tolist()


def _building_elements(path: Path) -> list[tuple[Attributes, Attributes]]:
    """The attributes of each, and what it says in OpenStreetMap's terms."""
    if path.stat().st_size > (limit_mb := MAX_FILE_MB.get(container(path), 0)) * 1e6:
        raise MapError(
            f"{path} is over the limit of {limit_mb} MB for polygons. Cut it with polyconvert --prune.in-net."
        )
    elements = []
    tags: Attributes = {}
    for tag, attributes in xml_elements(path):
        if tag == "param":
            tags[attributes.get("key", "")] = attributes.get("value", "")
            continue
        tags = {}
        kind, _, use = attributes.get("type", "").lower().partition(".")
        if tag == "poly" and (kind == "building" or attributes.get("type") == _HOLE):
            tags |= {"building": use or "yes", "height": attributes.get("height", "")}
            elements.append((attributes, tags))
    return elements


def _ring_m(path: Path, poly: Attributes, net: Geometry) -> Floats:
    """The corners, without the first one again at the end; none for a line that is marked as enclosing nothing."""
    where = f"{path}: the polygon {poly.get('id', '')}"
    try:
        ring = shape_points(poly.get("shape", ""))
    except ValueError:
        raise MapError(f'{where} needs a shape such as "0,0 10,0 10,10".') from None
    if poly.get("geo", "").lower() in _TRUE:
        if not net.projection.definition:
            raise MapError(f"{where} is in degrees, but the network has no projection.")
        ring = np.column_stack(net.from_lonlat(*ring.T)).round(2)
    if not np.isfinite(ring).all():
        raise MapError(f"{where} has a corner that lies nowhere on the map.")
    if len(ring) and (ring[0] == ring[-1]).all():
        return ring[:-1]
    return ring if poly.get("fill", "true").lower() in _TRUE else ring[:0]
