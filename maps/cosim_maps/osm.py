"""Reading the roads and buildings of an OpenStreetMap file, and writing them out again."""

from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import osmium
from numpy.typing import ArrayLike, NDArray

from cosim_maps.errors import MapError
from cosim_maps.files import container, xml_elements
from cosim_maps.geometry import Box, Floats, extent, inside, widened

_LINKED = ("motorway", "trunk", "primary", "secondary", "tertiary")
CAR_ROADS = {*_LINKED, *(f"{road}_link" for road in _LINKED), "unclassified", "residential", "living_street"}
ROADS = CAR_ROADS | {"service", "pedestrian", "footway", "path", "steps", "cycleway"}

BUILDING_KEYS = ("building", "layer", "location", "height", "building:levels")
BUILDING_MARGIN_DEGREES = 0.02  # roads run on a little past a box

Tags = dict[str, str]


class Way(NamedTuple):
    id: int
    nodes: list[int]
    tags: Tags


class Relation(NamedTuple):
    id: int
    members: list[tuple[str, int, str]]  # kind (n, w or r), id, role
    tags: Tags


@dataclass(frozen=True)
class Extract:
    """The part of an OpenStreetMap file that we use. Ways may name nodes that the file lacks."""

    node_ids: NDArray[np.int64]  # sorted
    node_lonlat: Floats
    node_tags: dict[int, Tags]  # of signals, crossings and the like
    roads: list[Way]
    restrictions: list[Relation]
    walls: dict[int, Way]  # buildings, and the members of `building_relations`
    building_relations: list[Relation]
    bounds: Box | None  # as the file states them

    def locate(self, node_ids: ArrayLike) -> Floats:
        """Longitude and latitude of each node; NaN for those that the file lacks."""
        rows = np.searchsorted(self.node_ids, node_ids).clip(max=len(self.node_ids) - 1)
        return np.where((self.node_ids[rows] == node_ids)[:, None], self.node_lonlat[rows], np.nan)


def read_osm(path: Path, bbox: Box | None = None) -> Extract:
    """Read any of OpenStreetMap's formats, without what an editor has deleted, or buildings far from `bbox`."""
    with _opened(path) as source:
        deleted, bounds = (set(), _header_bounds(source)) if container(path) == "pbf" else _deletions_and_bounds(path)
        extract = _read_objects(source, deleted, bounds, bbox)
    if not len(extract.node_ids):
        raise MapError(f"{path} holds no nodes, so no road can be drawn from it.")
    return extract


def has_more_roads(path: Path, limit: int) -> bool:
    """Count in osmium, which takes a small part of the time and memory of reading them."""
    if path.stat().st_size < 4 * limit:  # no format is that compact
        return False
    with _opened(path) as source:
        is_road = osmium.filter.TagFilter(*(("highway", kind) for kind in ROADS))
        return any(islice(osmium.FileProcessor(source, osmium.osm.WAY).with_filter(is_road), limit, None))


@contextmanager
def _opened(path: Path) -> Iterator[osmium.io.File]:
    packing = container(path)
    try:
        yield osmium.io.File(str(path.absolute()), {"pbf": "pbf", "xml": "osm"}.get(packing, f"osm.{packing}"))
    except (RuntimeError, ValueError, KeyError, osmium.InvalidLocationError) as error:
        raise MapError(f"{path} is cut short, damaged or not a map ({error}).") from error


def _header_bounds(source: osmium.io.File) -> Box | None:
    box = osmium.FileProcessor(source).header.box()
    return (box.bottom_left.lon, box.bottom_left.lat, box.top_right.lon, box.top_right.lat) if box.valid() else None


def _deletions_and_bounds(path: Path) -> tuple[set[tuple[str, int]], Box | None]:
    """What osmium overlooks in XML: JOSM's deletions, a second <bounds>, and Overpass giving up."""
    deleted: set[tuple[str, int]] = set()
    corners: list[list[float]] = []
    for tag, attributes in xml_elements(path):
        if attributes.get("action") == "delete" or attributes.get("visible") == "false":
            deleted.add((tag[0], int(attributes["id"])))
        elif tag == "bounds":
            corners += [[float(attributes[end + "lon"]), float(attributes[end + "lat"])] for end in ("min", "max")]
        elif tag == "remark":
            raise MapError(f"{path} is an incomplete download; its <remark> says why. Download it again.")
    return deleted, extent(np.array(corners)) if corners else None


def _read_objects(
    source: osmium.io.File, deleted: set[tuple[str, int]], bounds: Box | None, bbox: Box | None
) -> Extract:
    def objects(kind: osmium.osm.osm_entity_bits, *keys: str) -> Iterable:
        reader = osmium.FileProcessor(source, kind)
        if keys:
            reader.with_filter(osmium.filter.KeyFilter(*keys))
        return (item for item in reader if (item.type_str(), item.id) not in deleted) if deleted else reader

    restrictions: list[Relation] = []
    building_relations: list[Relation] = []
    for item in objects(osmium.osm.RELATION, "type"):
        is_restriction = item.tags["type"] == "restriction"
        if is_restriction or (item.tags["type"] == "multipolygon" and "building" in item.tags):
            relation = Relation(item.id, [(m.type, m.ref, m.role) for m in item.members], dict(item.tags))
            (restrictions if is_restriction else building_relations).append(relation)

    # osmium's own index of locations cannot hold the negative ids that editors give to new nodes.
    rows = array("q")
    for item in objects(osmium.osm.NODE):
        location = item.location
        if location.valid():
            rows.extend((item.id, location.x, location.y))
    nodes = np.frombuffer(rows, dtype=np.int64).reshape(-1, 3)
    order = np.argsort(nodes[:, 0])
    node_ids, lonlat = nodes[order, 0], nodes[order, 1:] / 1e7
    node_tags = {item.id: dict(item.tags) for item in objects(osmium.osm.NODE, "highway", "crossing")}

    # Most ways are buildings, and a region's would fill the memory.
    near = set(node_ids[inside(lonlat, widened(bbox, BUILDING_MARGIN_DEGREES))].tolist()) if bbox else None
    members = {ref for relation in building_relations for kind, ref, _ in relation.members if kind == "w"}
    roads, walls = [], {}
    for item in objects(osmium.osm.WAY):
        if item.tags.get("highway") in ROADS:
            # Iterating over tags takes half the time of looking each one up.
            roads.append(Way(item.id, [node.ref for node in item.nodes], dict(iter(item.tags))))
        is_building = "building" in item.tags and len(item.nodes) > 0
        if item.id in members or (is_building and (near is None or item.nodes[0].ref in near)):
            tags = {key: item.tags[key] for key in BUILDING_KEYS if key in item.tags}
            walls[item.id] = Way(item.id, [node.ref for node in item.nodes], tags)
    return Extract(node_ids, lonlat, node_tags, roads, restrictions, walls, building_relations, bounds)


def write_osm(path: Path, extract: Extract, ways: list[Way], relations: list[Relation]) -> None:
    """Write these ways and relations with the nodes that they use, in the format that `path` ends in."""
    header = osmium.io.Header()
    if extract.bounds:
        header.add_box(osmium.osm.Box(*extract.bounds))
    used = np.isin(extract.node_ids, [node for way in ways for node in way.nodes])
    mutable = osmium.osm.mutable
    try:
        with osmium.SimpleWriter(str(path), header=header) as writer:
            for node, place in zip(extract.node_ids[used].tolist(), extract.node_lonlat[used].tolist(), strict=True):
                writer.add_node(mutable.Node(id=node, location=tuple(place), tags=extract.node_tags.get(node)))
            for way in sorted(ways, key=lambda way: way.id):
                writer.add_way(mutable.Way(**way._asdict()))
            for relation in sorted(relations, key=lambda relation: relation.id):
                writer.add_relation(mutable.Relation(**relation._asdict()))
    except RuntimeError as error:
        raise OSError(str(error)) from error
