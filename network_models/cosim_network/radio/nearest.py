"""The sites nearest to a point, without looking at every site."""

import math

import numpy as np
from numba import njit

SITES_PER_CELL = 4
SITE_BITS = (1 << 20) - 1
NO_SITE = np.iinfo(np.int64).max
EVERYWHERE_M = 1e12


class SiteGrid:
    """A grid over `sites`, which are rows of `site_xy_m`."""

    def __init__(self, site_xy_m: np.ndarray, sites: np.ndarray) -> None:
        xy_m = site_xy_m[sites]
        origin_m = xy_m.min(axis=0) if len(sites) else np.zeros(2)
        extent_m = (xy_m - origin_m).max(axis=0, initial=1.0)
        share = SITES_PER_CELL / max(len(sites), 1)
        cell_m = max(math.sqrt(extent_m.prod() * share), extent_m.max() * share)  # the second: along a road
        columns, rows = ((extent_m / cell_m).astype(np.int64) + 1).tolist()
        column, row = ((xy_m - origin_m) / cell_m).astype(np.int64).T
        cell = column * rows + row
        # Unsigned indexes spare Numba its test for negative ones.
        starts = np.append(0, np.bincount(cell, minlength=columns * rows).cumsum()).astype(np.uint64)
        ordered = sites[np.argsort(cell)].astype(np.uint64)
        west_m, south_m = origin_m.tolist()
        self._grid = (site_xy_m, ordered, starts, west_m, south_m, float(cell_m), columns, rows)

    def nearest(
        self,
        site_on: np.ndarray,
        x_m: np.ndarray,
        y_m: np.ndarray,
        site: np.ndarray,
        ground_m: np.ndarray,
        first: int,
        count: int,
    ) -> None:
        """Fill `count` columns from `first` with each point's nearest sites that are on, and how far each is.

        Ties go to the lower site. Where sites run out, the site is -1 and the distance infinite.
        """
        _nearest(*self._grid, site_on, x_m, y_m, site, ground_m, first, count)


@njit(cache=True)
def _nearest(
    site_xy_m: np.ndarray,
    ordered: np.ndarray,
    starts: np.ndarray,
    west_m: float,
    south_m: float,
    cell_m: float,
    columns: int,
    rows: int,
    site_on: np.ndarray,
    x_m: np.ndarray,
    y_m: np.ndarray,
    site: np.ndarray,
    ground_m: np.ndarray,
    first: int,
    count: int,
) -> None:
    # Positive floats sort as their bits do. With the site in the lowest bits of its squared distance, one
    # integer orders the sites, and the search needs no branch that the processor could mispredict.
    square_m2 = np.empty(len(ordered) + 1)
    bits = square_m2.view(np.int64)
    per_m = 1 / cell_m
    first_radius_m = cell_m * math.sqrt((1.5 * count + 2) / (math.pi * SITES_PER_CELL))
    if len(ordered) <= 2 * count + 2:
        first_radius_m = EVERYWHERE_M
    for point in range(len(x_m)):
        x, y = x_m[point], y_m[point]
        radius_m = first_radius_m
        while True:
            found = 0
            bottom = min(max(int((y - radius_m - south_m) * per_m), 0), rows - 1)
            top = min(max(int((y + radius_m - south_m) * per_m), 0), rows - 1)
            left = min(max(int((x - radius_m - west_m) * per_m), 0), columns - 1)
            right = min(max(int((x + radius_m - west_m) * per_m), 0), columns - 1)
            for column in range(left, right + 1):
                for entry in range(starts[column * rows + bottom], starts[column * rows + top + 1]):
                    other, slot = ordered[entry], np.uint64(found)
                    square = (site_xy_m[other, 0] - x) ** 2 + (site_xy_m[other, 1] - y) ** 2
                    square_m2[slot] = square
                    bits[slot] = bits[slot] & ~SITE_BITS | np.int64(other)
                    found += site_on[other] & (square < radius_m**2)
            if found >= count or radius_m == EVERYWHERE_M:
                break
            radius_m = radius_m * 1.7 if radius_m < cell_m * (columns + rows) else EVERYWHERE_M

        last = -1
        for column in range(first, first + count):
            best = NO_SITE
            for entry in range(found):
                best = min(best, bits[entry] if bits[entry] > last else NO_SITE)
            last = best
            site[point, column], ground_m[point, column] = -1, np.inf
            if best != NO_SITE:
                best &= SITE_BITS
                site[point, column] = best
                ground_m[point, column] = math.sqrt((site_xy_m[best, 0] - x) ** 2 + (site_xy_m[best, 1] - y) ** 2)
