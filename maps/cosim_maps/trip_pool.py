"""The drives and walks that a road network allows, worked out once per map."""

import gzip
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

ORIGINS = 1500
DRIVES_PER_ORIGIN = 4
LONGEST_DRIVE_S = 600.0
JUNCTION_DELAY_S = 2.0
STOPS = 2000
WALKS_PER_STOP = 16
WALK_RADIUS_M = 800.0
AREA_MARGIN_M = 25.0

Bounds = tuple[float, float, float, float]


class Edge(NamedTuple):
    id: str
    function: str
    junctions: tuple[str, str]
    length_m: float
    speed_mps: float
    car_lanes: frozenset[str]
    walkable: bool
    has_sidewalk: bool
    ends_m: tuple[float, float, float, float]


@dataclass
class Network:
    """Edges, and the pairs of their positions that a car or a pedestrian can pass between."""

    edges: list[Edge] = field(default_factory=list)
    turns: set[tuple[int, int]] = field(default_factory=set)
    footpaths: set[tuple[int, int]] = field(default_factory=set)

    def graph(self, pairs: Iterable[tuple[int, int]], cost: NDArray[np.float64]) -> csr_array:
        start, end = np.array(sorted(pairs), np.int32).reshape(-1, 2).T
        return csr_array((cost[end], (start, end)), shape=(len(self.edges),) * 2)

    def within(self, bounds_m: Bounds) -> NDArray[np.bool_]:
        """Which ordinary edges have both ends in the area."""
        ends = np.array([edge.ends_m for edge in self.edges]).reshape(-1, 2, 2)
        low, high = np.reshape(bounds_m, (2, 2))
        inside = ((ends >= low - AREA_MARGIN_M) & (ends <= high + AREA_MARGIN_M)).all(axis=(1, 2))
        return inside & np.array([edge.function == "normal" for edge in self.edges], bool)


class Drives(NamedTuple):
    routes: list[str]
    lane_m: float
    """Length of the lanes in the study area that these routes use."""
    mean_time_s: float
    """On empty roads."""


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


def read_network(net_file: Path) -> Network:
    """Stream a .net.xml[.gz]; sumolib's objects would take gigabytes for a large city."""
    network, position = Network(), {}
    with (gzip.open if net_file.suffix == ".gz" else open)(net_file, "rb") as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag == "lane":
                continue
            if element.tag == "edge" and element.get("function") != "internal":
                position[element.get("id")] = len(network.edges)
                network.edges.append(_edge(element))
            elif element.tag == "connection" and {element.get("from"), element.get("to")} <= position.keys():
                pair = position[element.get("from")], position[element.get("to")]
                start, end = network.edges[pair[0]], network.edges[pair[1]]
                if "walkingarea" in (start.function, end.function):
                    if start.walkable and end.walkable:
                        network.footpaths.add(pair)
                elif (
                    element.get("fromLane") in start.car_lanes
                    and element.get("toLane") in end.car_lanes
                    and _allows(element, "passenger")
                ):
                    network.turns.add(pair)
            element.clear()
    return network


def _allows(element: ElementTree.Element, vehicle_class: str) -> bool:
    names = {vehicle_class, "all"}
    if "allow" in element.attrib:
        return not names.isdisjoint(element.attrib["allow"].split())
    return names.isdisjoint(element.get("disallow", "").split())


def _edge(element: ElementTree.Element) -> Edge:
    lanes = element.findall("lane")
    car_lanes = [lane for lane in lanes if _allows(lane, "passenger")]
    walk_lanes = [lane for lane in lanes if _allows(lane, "pedestrian")]
    lane = (car_lanes or lanes)[0].attrib
    shape = lane["shape"].split() or ["0,0"]
    x0, y0, x1, y1 = map(float, shape[0].split(",")[:2] + shape[-1].split(",")[:2])
    return Edge(
        id=element.attrib["id"],
        function=element.get("function", "normal"),
        junctions=(element.get("from", ""), element.get("to", "")),
        length_m=float(lane["length"]),
        speed_mps=max(float(lane["speed"]), 0.1),
        car_lanes=frozenset(lane.attrib["index"] for lane in car_lanes),
        walkable=bool(walk_lanes),
        has_sidewalk=any(lane not in car_lanes for lane in walk_lanes),
        ends_m=(x0, y0, x1, y1),
    )


def draw_drives(network: Network, bounds_m: Bounds) -> Drives:
    """Fastest routes between reachable pairs of edges in the area, drawn in proportion to lane length."""
    rng, edges = np.random.default_rng(0), network.edges
    lane_m = np.array([edge.length_m * len(edge.car_lanes) for edge in edges]) * network.within(bounds_m)
    if not lane_m.any():
        return Drives([], 0.0, 0.0)
    time_s = np.array([edge.length_m / edge.speed_mps for edge in edges])
    graph = network.graph(network.turns, time_s + JUNCTION_DELAY_S)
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
    # Vehicles drive only a part of their first and last edges.
    times_s = [time_s[route].sum() - (time_s[route[0]] + time_s[route[-1]]) / 3 for route in routes]
    return Drives(
        routes=[" ".join(edges[i].id for i in route) for route in routes],
        lane_m=float(lane_m[np.unique(np.concatenate(routes))].sum()),
        mean_time_s=float(np.mean(times_s)),
    )


def draw_walks(network: Network, bounds_m: Bounds) -> Walks:
    """Stops on the area's largest connected set of footways, and short walks between them."""
    rng, edges = np.random.default_rng(0), network.edges
    walkable = network.within(bounds_m) & np.array([edge.walkable for edge in edges], bool)
    length_m = np.array([edge.length_m for edge in edges]) * walkable
    graph = network.graph(network.footpaths or _meeting_at_junctions(edges), np.ones(len(edges)))
    _, part = connected_components(graph, directed=False)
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


def _meeting_at_junctions(edges: list[Edge]) -> set[tuple[int, int]]:
    """In a network without walking areas, SUMO lets people cross any junction."""
    first_at: dict[str, int] = {}
    return {
        (first_at.setdefault(junction, i), i)
        for i, edge in enumerate(edges)
        if edge.walkable
        for junction in edge.junctions
    }
