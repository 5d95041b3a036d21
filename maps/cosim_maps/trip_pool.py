"""The drives and walks that a road network allows, worked out once per map."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from cosim_maps.files import Attributes, xml_elements
from cosim_maps.geometry import Box, inside, widened
from cosim_maps.sumo_files import allows, understanding_net

ORIGINS = 1500
DRIVES_PER_ORIGIN = 4
LONGEST_DRIVE_S = 600.0
JUNCTION_DELAY_S = 2.0
STOPS = 2000
WALKS_PER_STOP = 16
WALK_RADIUS_M = 800.0
AREA_MARGIN_M = 25.0

# The lanes by which cars cross a junction, and who gives way there.
_NOT_NEEDED = re.compile(
    rb'<(?:edge id=":[^"]*" function="internal">(?:\s*<lane [^>]*/>)*\s*</edge>'
    rb'|(?:request |junction |connection from=":[^"]*_\d+" )[^>]*/>)'
)


class Edge(NamedTuple):
    id: str
    junctions: tuple[str, str]
    length_m: float
    speed_mps: float
    car_lanes: tuple[str, ...]
    walkable: bool
    has_sidewalk: bool
    ends_m: tuple[float, float, float, float]


class Network(NamedTuple):
    edges: list[Edge]
    """Those between junctions."""
    turns: list[tuple[int, int]]
    """The positions in `edges` that a car can pass between."""
    footpaths: list[tuple[str, str]]
    """The edges, crossings and walking areas that a pedestrian can pass between."""

    def within(self, bounds_m: Box) -> NDArray[np.bool_]:
        """Which edges have both ends in the area."""
        ends_m = np.array([edge.ends_m for edge in self.edges]).reshape(-1, 2)
        is_inside = inside(ends_m, widened(bounds_m, AREA_MARGIN_M))
        return is_inside[::2] & is_inside[1::2]


class Drives(NamedTuple):
    routes: list[str]
    lane_m: float
    """Length of the lanes in the study area that these routes use."""
    mean_time_s: float
    """On empty roads."""
    through: bool = False
    """Whether the network has no turns, so that vehicles drive its roads from end to end."""


class Walks(NamedTuple):
    stops: list[str]
    """Edges, all connected on foot."""
    middle_m: list[list[float]]
    onward: list[list[int]]
    """For each stop, the stops that a pedestrian may head for next."""
    footway_m: float
    """Length of the connected edges in the study area that people may walk on."""
    sidewalk_m: float
    """The part of that where they are apart from cars."""


def read_network(net_file: Path, vehicle_class: str = "passenger") -> Network:
    """Stream a .net.xml[.gz]; sumolib's objects would take gigabytes for a large city. Cars are of this class."""
    edges: list[Edge] = []
    position: dict[str, int] = {}
    walkable: set[str] = set()
    turns, footpaths = set(), []
    with understanding_net(net_file):
        for tag, attributes, lanes in edges_and_connections(net_file):
            if tag == "edge":
                name, function = attributes["id"], attributes.get("function", "normal")
                if function == "normal":
                    position[name] = len(edges)
                    edges.append(_edge(attributes, lanes, vehicle_class))
                if function != "internal" and any(allows(lane, "pedestrian") for lane in lanes):
                    walkable.add(name)
                continue
            start, end = attributes["from"], attributes["to"]
            if start in position and end in position:
                pair = position[start], position[end]
                if (
                    attributes["fromLane"] in edges[pair[0]].car_lanes
                    and attributes["toLane"] in edges[pair[1]].car_lanes
                    and allows(attributes, vehicle_class)
                ):
                    turns.add(pair)
            elif start in walkable and end in walkable:
                footpaths.append((start, end))
    return Network(edges, list(turns), footpaths)


def edges_and_connections(net_file: Path) -> Iterator[tuple[str, Attributes, list[Attributes]]]:
    """The tag, attributes and lanes of each, once all of its lanes are read."""
    last: list[tuple[str, Attributes, list[Attributes]]] = []
    lanes: list[Attributes] = []
    for tag, attributes in xml_elements(net_file, _NOT_NEEDED):
        if tag == "lane":
            lanes.append(attributes)
        elif tag in ("edge", "connection"):
            yield from last
            last = [(tag, attributes, lanes := [])]
    yield from last


def _edge(attributes: Attributes, lanes: list[Attributes], vehicle_class: str) -> Edge:
    car_lanes = [lane for lane in lanes if allows(lane, vehicle_class)]
    walk_lanes = [lane for lane in lanes if allows(lane, "pedestrian")]
    lane = (car_lanes or lanes)[0]
    shape = lane["shape"].split() or ["0,0"]
    x0, y0, x1, y1 = map(float, shape[0].split(",")[:2] + shape[-1].split(",")[:2])
    return Edge(
        id=attributes["id"],
        junctions=(attributes["from"], attributes["to"]),
        length_m=float(lane["length"]),
        speed_mps=max(float(lane["speed"]), 0.1),
        car_lanes=tuple(lane["index"] for lane in car_lanes),
        walkable=bool(walk_lanes),
        has_sidewalk=any(lane not in car_lanes for lane in walk_lanes),
        ends_m=(x0, y0, x1, y1),
    )


def draw_drives(network: Network, bounds_m: Box) -> Drives:
    """Fastest routes between reachable pairs of edges in the area, drawn in proportion to lane length."""
    rng, edges = np.random.default_rng(0), network.edges
    lane_m = np.array([edge.length_m * len(edge.car_lanes) for edge in edges]) * network.within(bounds_m)
    if not lane_m.any():
        return Drives([], 0.0, 0.0)
    time_s = np.array([edge.length_m / edge.speed_mps for edge in edges])
    start, onto = np.array(network.turns, np.int32).reshape(-1, 2).T
    graph = csr_array((time_s[onto] + JUNCTION_DELAY_S, (start, onto)), shape=(len(edges),) * 2)
    routes, reach_s = [], []
    origins, draws = np.unique(rng.choice(len(edges), ORIGINS, p=lane_m / lane_m.sum()), return_counts=True)
    for origin, count in zip(origins, draws, strict=True):
        away_s, before = dijkstra(graph, indices=origin, limit=LONGEST_DRIVE_S, return_predecessors=True)
        away_s += time_s[origin]
        reachable = np.flatnonzero(np.isfinite(away_s) & (lane_m > 0))
        farthest_s = away_s[reachable].max()
        ends = reachable[away_s[reachable] >= farthest_s / 4]
        for end in rng.choice(ends, count * DRIVES_PER_ORIGIN, p=lane_m[ends] / lane_m[ends].sum()):
            route = [end]
            while route[-1] != origin:
                route.append(before[route[-1]])
            routes.append(route[::-1])
            reach_s.append(farthest_s)
    # An origin that leads almost nowhere, such as an exit from the map, would only flicker with vehicles.
    shortest_reach_s = np.median(reach_s) / 2
    routes = [route for route, reach in zip(routes, reach_s, strict=True) if reach >= shortest_reach_s]
    # Vehicles drive only a part of their first and last edges, unless they pass through.
    unused = 1 if network.turns else 0
    times_s = [time_s[route].sum() - unused * (time_s[route[0]] + time_s[route[-1]]) / 3 for route in routes]
    return Drives(
        routes=[" ".join(edges[i].id for i in route) for route in routes],
        lane_m=float(lane_m[np.unique(np.concatenate(routes))].sum()),
        mean_time_s=float(np.mean(times_s)),
        through=not network.turns,
    )


def draw_walks(network: Network, bounds_m: Box) -> Walks:
    """Stops on the area's largest connected set of footways, and short walks between them."""
    rng, edges = np.random.default_rng(0), network.edges
    walkable = network.within(bounds_m) & np.array([edge.walkable for edge in edges], bool)
    length_m = np.array([edge.length_m for edge in edges]) * walkable
    part = _parts_on_foot(network)
    length_m *= part == np.bincount(part, length_m, minlength=1).argmax()
    sidewalk_m = length_m * [edge.has_sidewalk for edge in edges]
    weight = sidewalk_m if np.count_nonzero(sidewalk_m) > 1 else length_m
    if np.count_nonzero(weight) < 2:
        return Walks([], [], [], 0.0, 0.0)
    stops = rng.choice(len(edges), STOPS, p=weight / weight.sum())
    middle_m = np.array([edges[i].ends_m for i in stops]).reshape(-1, 2, 2).mean(axis=1)
    onward = []
    for stop, middle, near in zip(
        stops, middle_m, KDTree(middle_m).query_ball_point(middle_m, WALK_RADIUS_M), strict=True
    ):
        others = np.array(near)[stops[near] != stop]
        if len(others) < WALKS_PER_STOP:
            by_distance = np.argsort(np.hypot(*(middle_m - middle).T), kind="stable")
            others = by_distance[stops[by_distance] != stop][:WALKS_PER_STOP]
        if not len(others):
            return Walks([], [], [], 0.0, 0.0)
        onward.append(rng.choice(others, WALKS_PER_STOP).tolist())
    names = [edges[i].id for i in stops]
    return Walks(names, middle_m.round(1).tolist(), onward, float(length_m.sum()), float(sidewalk_m.sum()))


def _parts_on_foot(network: Network) -> NDArray[np.int32]:
    """A label for each edge, shared by those that are connected on foot."""
    # In a network without walking areas, SUMO lets people cross any junction.
    paths = network.footpaths or [
        (edge.id, f"junction {junction}") for edge in network.edges if edge.walkable for junction in edge.junctions
    ]
    number = {edge.id: position for position, edge in enumerate(network.edges)}
    ends = np.array([number.setdefault(name, len(number)) for path in paths for name in path], np.int32)
    graph = csr_array((np.ones(len(paths)), (ends[::2], ends[1::2])), shape=(len(number),) * 2)
    return connected_components(graph, directed=False)[1][: len(network.edges)]
