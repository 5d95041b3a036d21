"""Which walls a straight path crosses, from a grid over the buildings' footprints."""

import math

import numpy as np

from cosim_network.compiling import entry
from cosim_network.memory import FloatGrid, Floats, Longs, Record, Rows, Shared, rows_of

SMALLEST_CELL_M = 20.0
MARGIN_M = 1e-6


class Wall(Record):
    """From corner a to corner b, with the inside to its left."""

    ax_m: float
    ay_m: float
    bx_m: float
    by_m: float
    headroom_m: float  # of its roof over a device's antenna


class Walls(Shared):
    """Each cell's walls, one cell after another. A wall is listed in every cell of its bounding box."""

    walls: Rows[Wall]
    starts: Longs
    west_m: float
    south_m: float
    cell_m: float
    columns: int
    rows: int
    headroom_m: float  # of the tallest


def walls_of(vertices_m: FloatGrid, starts: Longs, headroom_m: Floats) -> Walls:
    """From closed rings, with outer walls anticlockwise and courtyards clockwise, and each ring's headroom.

    Each building counts by itself, so a wall that two share is two walls.
    """
    if not len(vertices_m):
        return Walls()
    ends_m = np.delete(np.hstack([vertices_m[:-1], vertices_m[1:]]), starts[1:-1] - 1, axis=0).astype(float)
    origin_m = vertices_m.min(axis=0) - 1
    extent_m = vertices_m.max(axis=0) + 1 - origin_m
    cell_m = max(SMALLEST_CELL_M, math.sqrt(extent_m.prod() / len(ends_m)))
    columns, rows = (extent_m // cell_m).astype(int) + 1

    low = ((np.minimum(ends_m[:, :2], ends_m[:, 2:]) - MARGIN_M - origin_m) / cell_m).astype(int)
    size = ((np.maximum(ends_m[:, :2], ends_m[:, 2:]) + MARGIN_M - origin_m) / cell_m).astype(int) - low + 1
    counts = size[:, 0] * size[:, 1]
    wall = np.repeat(np.arange(len(ends_m)), counts)
    across, up = np.divmod(np.arange(len(wall)) - (counts.cumsum() - counts)[wall], size[wall, 1])
    cell = (low[wall, 0] + across) * rows + low[wall, 1] + up
    wall = wall[np.argsort(cell)]
    corners = dict(zip(("ax_m", "ay_m", "bx_m", "by_m"), ends_m[wall].T, strict=True))
    return Walls(
        walls=rows_of(Wall, len(wall), **corners, headroom_m=np.repeat(headroom_m, np.diff(starts) - 1)[wall]),
        starts=np.append(0, np.bincount(cell, minlength=columns * rows).cumsum()),
        west_m=origin_m[0],
        south_m=origin_m[1],
        cell_m=cell_m,
        columns=columns,
        rows=rows,
        headroom_m=headroom_m.max(),
    )


def share_indoors(walls: Walls, x_m: float, y_m: float, rise_m: float) -> float:
    """For `crossings`: of a path to an antenna here, the share below the roofs of the buildings that it stands in."""
    return crossings(walls, walls.west_m, y_m, x_m, y_m, rise_m, False)[2] if walls.columns else 0.0


@entry
def crossings(
    walls: Walls, x_m: float, y_m: float, to_x_m: float, to_y_m: float, rise_m: float, first_only: bool
) -> tuple[int, float, float]:
    """The walls crossed below their roofs by a path from a device to an antenna that is `rise_m` higher.

    The share of the path that lies indoors is the second result plus `share_indoors`, which the third gives for a path
    that begins outdoors. With `first_only`, the count stops at one wall and the other two mean nothing.
    """
    dx, dy = to_x_m - x_m, to_y_m - y_m
    grid_x, grid_y = (x_m - walls.west_m) / walls.cell_m, (y_m - walls.south_m) / walls.cell_m
    column, row = math.floor(grid_x), math.floor(grid_y)
    stride_x, stride_y = walls.cell_m / abs(dx), walls.cell_m / abs(dy)
    next_x = abs(column + (dx > 0) - grid_x) * stride_x if dx else math.inf
    next_y = abs(row + (dy > 0) - grid_y) * stride_y if dy else math.inf
    crossed, correction, entered, begin = 0, 0.0, 0.0, 0.0
    last = min(walls.headroom_m / rise_m, 1.0) if first_only and rise_m > 0 else 1.0
    while begin <= last:  # through the cells in the order that the path meets them
        end = min(next_x, next_y)
        if 0 <= column < walls.columns and 0 <= row < walls.rows:
            cell = column * walls.rows + row
            for index in range(walls.starts[cell], walls.starts[cell + 1]):
                wall = walls.walls[index]
                ax, ay, bx, by = wall.ax_m - x_m, wall.ay_m - y_m, wall.bx_m - x_m, wall.by_m - y_m
                side_a, side_b = dx * ay - dy * ax, dx * by - dy * bx
                if (side_a > 0) == (side_b > 0):  # a corner on the line lies to its right, so it is crossed once
                    continue
                place = (ax * by - ay * bx) / (side_b - side_a)
                if begin <= place < end and place <= 1:
                    below_roof = wall.headroom_m / rise_m if rise_m > wall.headroom_m else 1.0
                    inwards = 1 if side_a > 0 else -1
                    crossed += place <= below_roof
                    correction -= inwards * min(place, below_roof)
                    entered += inwards * below_roof
                    if first_only and crossed:
                        return 1, 0.0, 0.0
        begin = end
        if next_x < next_y:
            column, next_x = column + (1 if dx > 0 else -1), next_x + stride_x
        else:
            row, next_y = row + (1 if dy > 0 else -1), next_y + stride_y
    return crossed, correction, entered
