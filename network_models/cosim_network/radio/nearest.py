"""The points nearest to a place, without looking at every point."""

import math

import numpy as np

from cosim_network.compiling import entry, rare
from cosim_network.memory import NONE, Flags, FloatGrid, Floats, IntGrid, Ints, Shared

POINTS_PER_CELL = 4
ANYWHERE_M = 1e12


class Grid(Shared):
    """Points sorted into square cells. Those outside the cells count to the nearest one."""

    point: Ints  # in the order of their cells, as are the next two
    x_m: Floats
    y_m: Floats
    starts: Ints
    west_m: float
    south_m: float
    cell_m: float
    columns: int
    rows: int
    nearest: Ints  # the latest search's result
    square_m2: Floats


def empty_grid(low_m: Floats, high_m: Floats, points: int, wanted: int) -> Grid:
    """A grid between two corners with room for so many `points`, whose searches give the `wanted` nearest."""
    extent_m, share = np.maximum(high_m - low_m, 1.0), POINTS_PER_CELL / max(points, 1)
    cell_m = max(math.sqrt(extent_m.prod() * share), extent_m.max() * share)  # the second: along a road
    columns, rows = (extent_m / cell_m).astype(int) + 1
    return Grid(
        **{name: np.zeros(points) for name in ("point", "x_m", "y_m")},
        starts=np.zeros(columns * rows + 2),
        west_m=low_m[0],
        south_m=low_m[1],
        cell_m=cell_m,
        columns=columns,
        rows=rows,
        nearest=np.zeros(wanted),
        square_m2=np.zeros(wanted),
    )


def grid_of(xy_m: FloatGrid, points: Ints, wanted: int) -> Grid:
    """A grid over `points`, which are rows of `xy_m`, whose searches give the `wanted` nearest."""
    own_m = xy_m[points] if len(points) else np.zeros((1, 2))
    grid = empty_grid(own_m.min(axis=0), own_m.max(axis=0), len(points), wanted)
    fill(grid, points.astype(np.int32), own_m[:, 0].copy(), own_m[:, 1].copy(), len(points))
    return grid


@rare
def _cell(grid: Grid, x_m: float, y_m: float) -> tuple[int, int]:
    column = min(max(int((x_m - grid.west_m) / grid.cell_m), 0), grid.columns - 1)
    return column, min(max(int((y_m - grid.south_m) / grid.cell_m), 0), grid.rows - 1)


@entry
def fill(grid: Grid, points: Ints, x_m: Floats, y_m: Floats, count: int) -> None:
    """Put the first `count` of these points into the grid, in place of those that it held."""
    starts = grid.starts
    for cell in range(len(starts)):
        starts[cell] = 0
    for index in range(count):
        column, row = _cell(grid, x_m[index], y_m[index])
        starts[column * grid.rows + row + 2] += 1
    for cell in range(2, len(starts)):
        starts[cell] += starts[cell - 1]
    for index in range(count):
        column, row = _cell(grid, x_m[index], y_m[index])
        place = starts[column * grid.rows + row + 1]
        starts[column * grid.rows + row + 1] += 1
        grid.point[place], grid.x_m[place], grid.y_m[place] = points[index], x_m[index], y_m[index]


@entry
def search(grid: Grid, on: Flags, x_m: float, y_m: float, within_m: float) -> None:
    """Fill `grid.nearest` with the nearest points that are `on`, or NONE. Ties go to the lower number."""
    nearest, square_m2, wanted = grid.nearest, grid.square_m2, len(grid.nearest)
    radius_m = grid.cell_m * math.sqrt((1.5 * wanted + 2) / (math.pi * POINTS_PER_CELL))
    while wanted:
        if radius_m > min(grid.cell_m * (grid.columns + grid.rows), within_m) or len(grid.point) <= 2 * wanted + 2:
            radius_m = within_m
        for place in range(wanted):
            nearest[place], square_m2[place] = NONE, radius_m * radius_m
        left, bottom = _cell(grid, x_m - radius_m, y_m - radius_m)
        right, top = _cell(grid, x_m + radius_m, y_m + radius_m)
        for column in range(left, right + 1):
            for index in range(grid.starts[column * grid.rows + bottom], grid.starts[column * grid.rows + top + 1]):
                square, point = (grid.x_m[index] - x_m) ** 2 + (grid.y_m[index] - y_m) ** 2, grid.point[index]
                if square > square_m2[wanted - 1] or not on[point]:
                    continue
                for place in range(wanted):
                    if square < square_m2[place] or (square == square_m2[place] and point < nearest[place]):
                        square, square_m2[place] = square_m2[place], square
                        point, nearest[place] = nearest[place], point
        if nearest[wanted - 1] != NONE or radius_m == within_m:
            return
        radius_m *= 1.7


def nearest_points(xy_m: FloatGrid, places_m: FloatGrid, wanted: int) -> IntGrid:
    """For each of the places, the rows of `xy_m` that are nearest to it, and then NONE."""
    return search_all(grid_of(xy_m, np.arange(len(xy_m)), wanted), places_m)


def search_all(grid: Grid, places_m: FloatGrid) -> IntGrid:
    """`search` from each of the places, in a grid whose points are numbered from 0 and all on."""
    found = np.empty((len(places_m), len(grid.nearest)), np.int32)
    _search_all(grid, np.ones(len(grid.point), bool), np.array(places_m), found)
    return found


@entry
def _search_all(grid: Grid, on: Flags, places_m: FloatGrid, found: IntGrid) -> None:
    for row in range(len(found)):
        search(grid, on, places_m[row, 0], places_m[row, 1], ANYWHERE_M)
        for column, point in enumerate(grid.nearest):
            found[row, column] = point
