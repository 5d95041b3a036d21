"""Which walls a straight path crosses, from a grid over the buildings' footprints."""

import math

import numpy as np
from numba import njit

SMALLEST_CELL_M = 10.0
MARGIN_M = 1e-6


class Buildings:
    """Footprints as closed rings. A point is indoors when an odd number of rings surround it."""

    def __init__(self, vertices_m: np.ndarray, starts: np.ndarray) -> None:
        vertices_m = np.asarray(vertices_m, np.float64)
        walls = np.delete(np.hstack([vertices_m[:-1], vertices_m[1:]]), starts[1:-1] - 1, axis=0)
        self._origin_m = vertices_m.min(axis=0) - 1
        extent_m = vertices_m.max(axis=0) + 1 - self._origin_m
        self._cell_m = max(SMALLEST_CELL_M, math.sqrt(extent_m.prod() / len(walls)))
        self._shape = (extent_m // self._cell_m).astype(np.int64) + 1

        # A wall is listed in every cell of its bounding box.
        low = self._cell_of(np.minimum(walls[:, :2], walls[:, 2:]) - MARGIN_M)
        size = self._cell_of(np.maximum(walls[:, :2], walls[:, 2:]) + MARGIN_M) - low + 1
        counts = size[:, 0] * size[:, 1]
        wall = np.repeat(np.arange(len(walls)), counts)
        across, up = np.divmod(np.arange(len(wall)) - (counts.cumsum() - counts)[wall], size[wall, 1])
        cell = (low[wall, 0] + across) * self._shape[1] + low[wall, 1] + up
        self._wall = wall[np.argsort(cell)]
        self._ends_m = walls[self._wall]
        self._starts = np.append(0, np.bincount(cell, minlength=self._shape.prod()).cumsum())

    def indoors(self, xy_m: np.ndarray) -> np.ndarray:
        """Whether each point lies in a building."""
        x_m, y_m = np.array(xy_m, np.float64).T.copy()
        outside_m = np.column_stack([np.full(len(x_m), self._origin_m[0]), y_m])
        each = np.arange(len(x_m), dtype=np.int32)
        walls, _ = self.crossings(x_m, y_m, each, outside_m, each, np.zeros(len(x_m), bool))
        return walls % 2 == 1

    def crossings(
        self,
        x_m: np.ndarray,
        y_m: np.ndarray,
        device: np.ndarray,
        site_xy_m: np.ndarray,
        site: np.ndarray,
        site_indoors: np.ndarray,
        share: float = 1.0,
        first_only: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Walls crossed and metres indoors on the first `share` of each path from `device` to `site`.

        With `first_only` the count stops at one wall, and the metres are not measured.
        """
        grid = (self._origin_m, self._cell_m, self._shape, self._starts, self._wall, self._ends_m)
        return _crossings(*grid, x_m, y_m, device, site_xy_m, site, site_indoors, share, first_only)

    def _cell_of(self, xy_m: np.ndarray) -> np.ndarray:
        return ((xy_m - self._origin_m) / self._cell_m).astype(np.int64)


@njit(cache=True, error_model="numpy")
def _crossings(
    origin_m: np.ndarray,
    cell_m: float,
    shape: np.ndarray,
    starts: np.ndarray,
    wall: np.ndarray,
    ends_m: np.ndarray,
    x_m: np.ndarray,
    y_m: np.ndarray,
    device: np.ndarray,
    site_xy_m: np.ndarray,
    site: np.ndarray,
    site_indoors: np.ndarray,
    share: float,
    first_only: bool,
) -> tuple[np.ndarray, np.ndarray]:
    walls, indoor_m = np.empty(len(site), np.int32), np.empty(len(site))
    hits, hit_wall = np.empty(len(wall)), np.empty(len(wall), np.int64)
    for path in range(len(site)):
        x, y = x_m[device[path]], y_m[device[path]]
        dx, dy = site_xy_m[site[path], 0] - x, site_xy_m[site[path], 1] - y
        # Walk the cells in the order that the path meets them. Places on the path run from 0 to 1.
        grid_x, grid_y = (x - origin_m[0]) / cell_m, (y - origin_m[1]) / cell_m
        column, row = math.floor(grid_x), math.floor(grid_y)
        stride_x, stride_y = cell_m / abs(dx), cell_m / abs(dy)
        next_x = abs(column + (dx > 0) - grid_x) * stride_x if dx else np.inf
        next_y = abs(row + (dy > 0) - grid_y) * stride_y if dy else np.inf
        end = share if first_only else 1.0
        count = 0
        while True:
            if 0 <= column < shape[0] and 0 <= row < shape[1]:
                cell = column * shape[1] + row
                for entry in range(starts[cell], starts[cell + 1]):
                    ax, ay = ends_m[entry, 0] - x, ends_m[entry, 1] - y
                    bx, by = ends_m[entry, 2] - x, ends_m[entry, 3] - y
                    side_a, side_b = dx * ay - dy * ax, dx * by - dy * bx
                    # A corner on the path counts as lying to its right, so it is crossed once.
                    if (side_a > 0) == (side_b > 0):
                        continue
                    place = (ax * by - ay * bx) / (side_b - side_a)
                    new = 0 <= place <= end
                    for hit in range(count):
                        new &= hit_wall[hit] != wall[entry]
                    if new:
                        hit_wall[count] = wall[entry]
                        hit = count
                        while hit > 0 and hits[hit - 1] > place:
                            hits[hit] = hits[hit - 1]
                            hit -= 1
                        hits[hit] = place
                        count += 1
                        if first_only:
                            break
            if (first_only and count) or not min(next_x, next_y) <= end:
                break
            if next_x < next_y:
                column, next_x = column + (1 if dx > 0 else -1), next_x + stride_x
            else:
                row, next_y = row + (1 if dy > 0 else -1), next_y + stride_y

        # Only the site is known to be indoors or out, so go back from there.
        indoors, last, inside, crossed = site_indoors[site[path]], share, 0.0, 0
        for hit in range(count - 1, -1, -1):
            place = min(hits[hit], share)
            inside += indoors * (last - place)
            crossed += hits[hit] <= share
            indoors, last = not indoors, place
        walls[path] = crossed
        indoor_m[path] = 0.0 if first_only else (inside + indoors * last) * math.sqrt(dx * dx + dy * dy)
    return walls, indoor_m
