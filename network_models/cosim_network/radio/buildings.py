"""Which walls a straight path crosses, from a grid over the buildings' footprints."""

import math

import numpy as np
from numba import njit

SMALLEST_CELL_M = 20.0
MARGIN_M = 1e-6
DIRECTIONS = 512
REMEMBERED_SITES = 1024


class Buildings:
    """Footprints as closed rings: outer walls anticlockwise, courtyards clockwise.

    Each building counts by itself, so a wall that two share is two walls.
    """

    def __init__(self, vertices_m: np.ndarray, starts: np.ndarray) -> None:
        vertices_m = np.asarray(vertices_m, np.float64)
        walls = np.delete(np.hstack([vertices_m[:-1], vertices_m[1:]]), starts[1:-1] - 1, axis=0)
        self._origin_m = vertices_m.min(axis=0) - 1
        extent_m = vertices_m.max(axis=0) + 1 - self._origin_m
        self._cell_m = max(SMALLEST_CELL_M, math.sqrt(extent_m.prod() / len(walls)))
        shape = (extent_m // self._cell_m).astype(np.int64) + 1

        # A wall is listed in every cell of its bounding box.
        low = self._cell_of(np.minimum(walls[:, :2], walls[:, 2:]) - MARGIN_M)
        size = self._cell_of(np.maximum(walls[:, :2], walls[:, 2:]) + MARGIN_M) - low + 1
        counts = size[:, 0] * size[:, 1]
        wall = np.repeat(np.arange(len(walls)), counts)
        across, up = np.divmod(np.arange(len(wall)) - (counts.cumsum() - counts)[wall], size[wall, 1])
        cell = (low[wall, 0] + across) * shape[1] + low[wall, 1] + up
        wall = wall[np.argsort(cell)]
        cell_starts = np.append(0, np.bincount(cell, minlength=shape.prod()).cumsum()).astype(np.uint64)
        blocker = np.zeros((REMEMBERED_SITES, DIRECTIONS), np.uint32)
        self._grid = (self._origin_m, self._cell_m, shape, cell_starts, wall, walls[wall], blocker)

    def around(self, xy_m: np.ndarray) -> np.ndarray:
        """How many buildings each point lies in: those that a path from beyond the map enters for good."""
        xy_m = np.array(xy_m, np.float64)
        x_m, y_m = np.full(len(xy_m), self._origin_m[0]), xy_m[:, 1].copy()
        each = np.arange(len(xy_m), dtype=np.int32)
        return _crossings(*self._grid, x_m, y_m, each, xy_m, each, np.zeros_like(each), 1.0, False)[2]

    def crossings(
        self,
        x_m: np.ndarray,
        y_m: np.ndarray,
        device: np.ndarray,
        site_xy_m: np.ndarray,
        site: np.ndarray,
        around_site: np.ndarray,
        share: float = 1.0,
        first_only: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Walls crossed and metres indoors on the first `share` of each path from `device` to `site`.

        `around_site` is `around(site_xy_m)`. With `first_only` the count stops at one wall, and the metres
        mean nothing.
        """
        return _crossings(*self._grid, x_m, y_m, device, site_xy_m, site, around_site, share, first_only)[:2]

    def _cell_of(self, xy_m: np.ndarray) -> np.ndarray:
        return ((xy_m - self._origin_m) / self._cell_m).astype(np.int64)


@njit(cache=True, error_model="numpy")
def _meeting(dx: float, dy: float, ax: float, ay: float, bx: float, by: float) -> tuple[float, int]:
    """Where the line from the origin (0) to d (1) meets the wall from a to b, or -1; and 1 if it goes in."""
    side_a, side_b = dx * ay - dy * ax, dx * by - dy * bx
    # A corner on the line counts as lying to its right, so it is crossed once.
    if (side_a > 0) == (side_b > 0):
        return -1.0, 0
    return (ax * by - ay * bx) / (side_b - side_a), 1 if side_a > 0 else -1


@njit(cache=True, error_model="numpy")
def _crossings(
    origin_m: np.ndarray,
    cell_m: float,
    shape: np.ndarray,
    starts: np.ndarray,
    wall: np.ndarray,
    ends_m: np.ndarray,
    blocker: np.ndarray,
    x_m: np.ndarray,
    y_m: np.ndarray,
    device: np.ndarray,
    site_xy_m: np.ndarray,
    site: np.ndarray,
    around_site: np.ndarray,
    share: float,
    first_only: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each path: walls crossed, metres indoors, and buildings entered less buildings left."""
    walls, indoor_m = np.empty(len(site), np.int32), np.empty(len(site))
    entered = np.empty(len(site), np.int32)
    hit_wall = np.empty(len(wall), np.int64)
    for path in range(len(site)):
        x, y = x_m[device[path]], y_m[device[path]]
        dx, dy = site_xy_m[site[path], 0] - x, site_xy_m[site[path], 1] - y
        end = share if first_only else 1.0
        walls[path], indoor_m[path], entered[path] = 0, 0.0, 0

        # The wall that last blocked this direction from this site mostly does so again.
        turn = 0.25 + 0.25 * dx / (abs(dx) + abs(dy) + MARGIN_M) + 0.5 * (dy > 0)
        ray = (site[path] % REMEMBERED_SITES, int(turn * DIRECTIONS) % DIRECTIONS)
        ends = ends_m[blocker[ray]]
        place, _ = _meeting(dx, dy, ends[0] - x, ends[1] - y, ends[2] - x, ends[3] - y)
        if first_only and 0 <= place <= end:
            walls[path] = 1
            continue

        # Walk the cells in the order that the path meets them.
        grid_x, grid_y = (x - origin_m[0]) / cell_m, (y - origin_m[1]) / cell_m
        column, row = math.floor(grid_x), math.floor(grid_y)
        stride_x, stride_y = cell_m / abs(dx), cell_m / abs(dy)
        next_x = abs(column + (dx > 0) - grid_x) * stride_x if dx else np.inf
        next_y = abs(row + (dy > 0) - grid_y) * stride_y if dy else np.inf
        # Start as if all of the path were as far indoors as its end, and correct that at each wall.
        hits, inside = 0, around_site[site[path]] * share
        while True:
            if 0 <= column < shape[0] and 0 <= row < shape[1]:
                cell = column * shape[1] + row
                for entry in range(starts[cell], starts[cell + 1]):
                    ax, ay = ends_m[entry, 0] - x, ends_m[entry, 1] - y
                    place, inwards = _meeting(dx, dy, ax, ay, ends_m[entry, 2] - x, ends_m[entry, 3] - y)
                    if not 0 <= place <= end:
                        continue
                    new = True
                    for hit in range(hits):
                        new &= hit_wall[hit] != wall[entry]
                    if new:
                        hit_wall[hits], blocker[ray] = wall[entry], entry
                        hits += 1
                        walls[path] += place <= share
                        entered[path] += inwards
                        inside -= inwards * min(place, share)
                        if first_only:
                            break
            if (first_only and hits) or not min(next_x, next_y) <= end:
                break
            if next_x < next_y:
                column, next_x = column + (1 if dx > 0 else -1), next_x + stride_x
            else:
                row, next_y = row + (1 if dy > 0 else -1), next_y + stride_y
        indoor_m[path] = max(inside, 0.0) * math.sqrt(dx * dx + dy * dy)
    return walls, indoor_m, entered
