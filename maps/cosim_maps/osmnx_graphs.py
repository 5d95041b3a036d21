"""Turning an OSMnx street graph back into the OpenStreetMap roads that it stands for."""

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import numpy as np
import pyproj
import shapely

from cosim_maps.errors import MapError
from cosim_maps.geometry import Floats, extent
from cosim_maps.graphml import read_graphml
from cosim_maps.osm import CAR_ROADS, ROADS, Extract, Tags, Way

# The rest of an edge's values are OSMnx's or the user's own.
_ROAD_KEY = re.compile(r"(highway|lanes|maxspeed|name|ref|junction|access|service|bridge|tunnel|layer|sidewalk)(:.*)?")


class _Edge(NamedTuple):
    start: str
    end: str
    bends: tuple[tuple[float, float], ...]
    values: Mapping[str, object]


def read_graph(path: Path) -> Extract:
    """The roads of a GraphML file, whether OSMnx has simplified and projected them or not."""
    graph = read_graphml(path)
    try:
        to_degrees = pyproj.Transformer.from_crs(graph.graph["crs"], "EPSG:4326", always_xy=True)
        places = {node: (float(values["x"]), float(values["y"])) for node, values in graph.nodes(data=True)}
        edges = list(_roads(_edges(graph, places)))
    except (KeyError, ValueError, TypeError, pyproj.exceptions.ProjError, shapely.errors.ShapelyError) as error:
        raise MapError(
            f"{path} is not a street graph from OSMnx, which has a crs, and x and y on every node ({error!r:.200})."
        ) from error
    if not edges:
        raise MapError(f"{path} has no roads: no edge has a `highway` such as residential.")

    # Junctions keep OpenStreetMap's ids where they have them.
    has_ids = all(re.fullmatch(r"[1-9][0-9]{0,14}", node) for node in places)
    ids = {node: int(node) if has_ids else number for number, node in enumerate(places, start=1)}
    points = {ids[node]: place for node, place in places.items()}
    new_ids = count(max(points) + 1)
    roads = []
    for number, (edge, tags) in enumerate(edges, start=1):
        bends = {next(new_ids): bend for bend in edge.bends}
        points |= bends
        roads.append(Way(number, [ids[edge.start], *bends, ids[edge.end]], tags))

    node_ids = np.array(sorted(points))
    lonlat: Floats = np.column_stack(to_degrees.transform(*np.array([points[node] for node in node_ids.tolist()]).T))
    if not (np.abs(lonlat) <= (180, 90)).all():
        raise MapError(f"The x and y of {path} do not fit its crs, {graph.graph['crs']}.")
    node_tags = {ids[node]: {"highway": _one(kind)} for node, kind in graph.nodes(data="highway") if kind}
    return Extract(node_ids, lonlat.round(7), node_tags, roads, [], {}, [], extent(lonlat, margin=1e-6))


def _edges(graph: nx.MultiGraph, places: Mapping[str, tuple[float, float]]) -> Iterator[_Edge]:
    for start, end, values in graph.edges(data=True):
        if not graph.is_directed() and str(values.get("from")) == end:
            start, end = end, start
        line = shapely.get_coordinates(shapely.from_wkt(values.get("geometry")))
        if len(line) and np.hypot(*(line[0] - places[start])) > np.hypot(*(line[-1] - places[start])):
            line = line[::-1]
        edge = _Edge(start, end, tuple(map(tuple, line[1:-1].tolist())), values)
        yield edge
        if not graph.is_directed() and not _is_true(values.get("oneway")):
            yield edge._replace(start=end, end=start, bends=edge.bends[::-1])


def _roads(edges: Iterator[_Edge]) -> Iterator[tuple[_Edge, Tags]]:
    """Each road once, with its tags. A two-way road is a pair of edges, of which one is `reversed`."""
    waiting = {edge[:3]: edge for edge in sorted(edges, key=lambda edge: _is_true(edge.values.get("reversed")))}
    for course in list(waiting):
        if (edge := waiting.pop(course, None)) is None:
            continue
        tags = {key: _one(value) for key, value in edge.values.items() if _ROAD_KEY.fullmatch(key)}
        marked_one_way = _is_true(edge.values.get("oneway"))
        two_way = not marked_one_way and waiting.pop((edge.end, edge.start, edge.bends[::-1]), None) is not None
        if not two_way and "oneway" in edge.values and not marked_one_way and tags.get("lanes", "").isdecimal():
            tags["lanes"] = str(max(int(tags["lanes"]) // 2, 1))  # they were counted for both directions
        if tags.get("highway") in ROADS:
            yield edge, tags | {"oneway": "no" if two_way else "yes"}


def _is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "1")


def _one(value: object) -> str:
    """An edge that joins several ways lists their values in no fixed order. Take a road for cars, and the least."""
    text = str(value)
    if not re.fullmatch(r"""\[['"].*['"]\]""", text):
        return text
    try:
        choices = list(map(str, ast.literal_eval(text)))
    except (ValueError, SyntaxError):
        return text
    return min(choices, key=lambda choice: (choice not in CAR_ROADS, choice not in ROADS, len(choice), choice))
