"""Where cars can park along a network's streets."""

from pathlib import Path

import numpy as np

from cosim_maps.geometry import Box, Floats, inside, shape_points
from cosim_maps.sumo_files import allows, understanding_net
from cosim_maps.trip_pool import edges_and_connections

SPACE_M = 6.0
FROM_LANE_CENTRE_M = 2.6
FASTEST_STREET_MPS = 70.5 / 3.6


def parking_spaces(net_file: Path, bounds_m: Box, left_hand: bool) -> Floats:
    """A row of x, y and heading for each space beside the outer lane of a street, clear of its junctions."""
    spaces = [np.empty((0, 3))]
    with understanding_net(net_file):
        for tag, edge, lanes in edges_and_connections(net_file):
            lane = next((lane for lane in lanes if allows(lane, "passenger")), None)
            is_street = tag == "edge" and edge.get("function", "normal") == "normal"
            if not is_street or lane is None or float(lane["speed"]) > FASTEST_STREET_MPS:
                continue
            line = shape_points(lane["shape"]) @ [1, 1j]
            reached_m = np.r_[0, np.abs(np.diff(line)).cumsum()]
            if len(at_m := np.arange(1.5 * SPACE_M, reached_m[-1] - 1.5 * SPACE_M, SPACE_M)):
                ahead = np.diff(line)[np.searchsorted(reached_m, at_m) - 1]
                aside_m = FROM_LANE_CENTRE_M * ahead / np.abs(ahead) * (1j if left_hand else -1j)
                place = np.interp(at_m, reached_m, line) + aside_m
                spaces.append(np.column_stack([place.real, place.imag, (90 - np.angle(ahead, deg=True)) % 360]))
    found = np.concatenate(spaces).round(2)
    return found[inside(found[:, :2], bounds_m)]
