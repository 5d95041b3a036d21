"""ns-2 movement files, which ns-3, setdest, BonnMotion and SUMO's traceExporter also use."""

import math
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosim.traffic.classes import CLASS_INDEX
from cosim.traffic.frame import TrafficError
from cosim.traffic.mobility.samples import Samples, timesteps_of
from cosim_maps.csv_files import read_text

MAX_NS2_MB = 500
_COMMAND = re.compile(
    r"""(?:\$ns_?\s+at\s+(?P<time>\S+)\s+["{]\s*\\?)?\$node_\((?P<node>[^)]+)\)\s+
    (?:set\s+(?P<axis>[XYZ])_\s+(?P<value>[^\s";}]+)|setdest\s+(?P<x>\S+)\s+(?P<y>\S+)\s+(?P<speed>[^\s";}]+))
    \s*["}]?\s*(?:[;#].*)?""",
    re.VERBOSE,
)

Waypoint = tuple[float, float, float]
"""Time, x and y."""


class _Order(NamedTuple):
    """At infinite speed it is a jump, in which NaN leaves a coordinate as it is."""

    time_s: float
    x_m: float
    y_m: float
    speed_mps: float


def read_ns2(path: Path) -> Samples:
    """Each node is there from time 0, and stays where its last order leaves it, as in ns-2."""
    origins, orders = _parse(path)
    for node in orders.keys() | origins.keys():
        if not origins[node].keys() >= {"X", "Y"}:
            raise TrafficError(f"{path} gives node {node} no starting point. It needs `$node_({node}) set X_` and Y_.")
        orders[node].sort(key=lambda order: order.time_s)
    starts = {node: (origin["X"], origin["Y"]) for node, origin in origins.items()}
    exported = _is_exported(starts, orders)
    tracks = [
        [order[:3] for order in orders[node]] if exported else _waypoints(start, orders[node])
        for node, start in starts.items()
    ]
    time_s, x_m, y_m = np.array([point for track in tracks for point in track]).reshape(-1, 3).T
    device = np.repeat(np.arange(len(tracks), dtype=np.int32), [len(track) for track in tracks])
    classes = np.full(len(device), CLASS_INDEX["passenger"], np.int8)
    if exported:
        return Samples(list(starts), device, classes, time_s, x_m, y_m, "timesteps", timesteps_s=timesteps_of(time_s))
    return Samples(list(starts), device, classes, time_s, x_m, y_m, "waypoints", "metres")


def _parse(path: Path) -> tuple[dict[str, dict[str, float]], dict[str, list[_Order]]]:
    origins: dict[str, dict[str, float]] = defaultdict(dict)
    orders: dict[str, list[_Order]] = defaultdict(list)
    for number, line in enumerate(read_text(path, MAX_NS2_MB).splitlines(), start=1):
        if "$node_" not in line or line.lstrip().startswith("#"):
            continue
        try:
            if not (command := _COMMAND.fullmatch(line.strip())):
                raise ValueError
            time, node, axis, *given = command.groups()
            time_s, *values = numbers = [float(text) for text in (time or 0, *given) if text is not None]
            if not all(map(math.isfinite, numbers)) or time_s < 0 or (not axis and values[2] < 0):
                raise ValueError
        except ValueError:
            raise TrafficError(
                f"{path}, line {number} is neither `$node_(N) set X_ V` nor "
                f'`$ns_ at T "$node_(N) setdest X Y SPEED"`: {line.strip()[:100]!r}'
            ) from None
        if not axis:
            orders[node].append(_Order(time_s, *values))
        elif time is None or axis not in origins[node]:
            origins[node][axis] = values[0]
        elif axis != "Z":
            x_m, y_m = (values[0], math.nan) if axis == "X" else (math.nan, values[0])
            orders[node].append(_Order(time_s, x_m, y_m, math.inf))
    return origins, orders


def _is_exported(starts: dict[str, tuple[float, float]], orders: dict[str, list[_Order]]) -> bool:
    """Whether traceExporter wrote the file. It notes where a vehicle is in each step of its trip, so its first
    order leads nowhere. Obeyed, these would make vehicles lag, and stand around before and after their trips."""
    if not all(orders[node] and orders[node][0][1:3] == start for node, start in starts.items()):
        return False
    waits_s = np.array([b.time_s - a.time_s for own in orders.values() for a, b in pairwise(own)])
    return len(waits_s) > 2 and np.isclose(waits_s, waits_s.min()).mean() > 0.9


def _waypoints(start: tuple[float, float], orders: list[_Order]) -> list[Waypoint]:
    points: list[Waypoint] = [(0.0, *start)]
    for time_s, to_x, to_y, speed_mps in orders:
        arrival_s, x, y = points[-1]
        if arrival_s > time_s:  # A new order cuts the last one short.
            left_s, from_x, from_y = points[-2]
            share = (time_s - left_s) / (arrival_s - left_s)
            x, y = from_x + share * (x - from_x), from_y + share * (y - from_y)
            points.pop()
        if speed_mps == math.inf:
            if time_s - 0.001 > points[-1][0]:
                points.append((time_s - 0.001, x, y))
            points.append((time_s, x if math.isnan(to_x) else to_x, y if math.isnan(to_y) else to_y))
            continue
        points.append((time_s, x, y))
        if speed_mps:
            points.append((min(time_s + math.hypot(to_x - x, to_y - y) / speed_mps, time_s + 1e9), to_x, to_y))
    return points
