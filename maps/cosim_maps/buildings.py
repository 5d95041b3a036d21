"""The footprints of an extract's buildings."""

import numpy as np
import shapely

from cosim_maps.geometry import Box, Outlines, Projection
from cosim_maps.osm import Extract, Tags, Way


def footprints(extract: Extract, projection: Projection, box_m: Box) -> Outlines:
    """The buildings that reach into the box. Neighbours are not merged, so a shared wall appears twice."""
    lines = _lines(extract, list(extract.walls.values()), projection)
    polygons = []
    in_relations: set[int] = set()
    for relation in extract.building_relations:
        members = [(ref, role) for kind, ref, role in relation.members if kind == "w"]
        if _stands(relation.tags):
            # A ring may consist of several ways; what lies within an odd number of rings is built on.
            present = [lines[ref] for ref, _ in members if ref in lines]
            outer = [lines[ref] for ref, role in members if ref in lines and role != "inner"]
            if not shapely.polygonize(outer).is_empty:
                polygons.append(shapely.build_area(shapely.multilinestrings(present)))
                in_relations.update(ref for ref, role in members if role != "inner")
    closed = [
        lines[way.id]
        for way in extract.walls.values()
        if way.id in lines
        and way.id not in in_relations
        and len(way.nodes) > 3
        and way.nodes[0] == way.nodes[-1]
        and _stands(way.tags)
    ]
    if closed:
        vertices, ring = shapely.get_coordinates(closed, return_index=True)
        polygons.extend(shapely.polygons(shapely.linearrings(vertices, indices=ring)))

    parts = shapely.get_parts(np.array(polygons, dtype=object))
    parts = parts[shapely.intersects(shapely.envelope(parts), shapely.box(*box_m))]
    rings = shapely.get_rings(shapely.orient_polygons(parts))
    starts = np.cumsum([0, *shapely.get_num_coordinates(rings)], dtype=np.int64)
    return Outlines(shapely.get_coordinates(rings), starts)


def _stands(tags: Tags) -> bool:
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
