"""The sites nearest to a point, without looking at every site."""

import numpy as np
from numba import njit


def site_index(site_xy_m: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Index `sites` for `nearest`: rows of (place along the axis of widest spread, x, y, site), sorted.

    The last row is not a site. It holds the axis, as (0, x, y, -1).
    """
    xy_m = site_xy_m[sites]
    axis = np.eye(2)[np.argmax(xy_m.var(axis=0)) if len(sites) else 0]
    rows = np.column_stack([xy_m @ axis, xy_m, sites])
    return np.vstack([rows[np.argsort(rows[:, 0])], [0, *axis, -1]])


@njit(cache=True)
def nearest(
    index: np.ndarray,
    site_on: np.ndarray,
    x_m: np.ndarray,
    y_m: np.ndarray,
    site: np.ndarray,
    ground_m: np.ndarray,
    first: int,
    count: int,
) -> None:
    """Fill `count` columns from `first` with each point's nearest sites that are on, and their distances.

    Ties go to the lower site. Where sites run out, the site is -1 and the distance infinite.
    The search spreads along the index until that coordinate alone is too far, which takes about the
    square root of the number of sites.
    """
    size = len(index) - 1
    best_m2, best = np.empty(count), np.empty(count, np.int32)
    for row in range(len(x_m) if count else 0):
        x, y = x_m[row], y_m[row]
        place = x * index[size, 1] + y * index[size, 2]
        right, span = 0, size
        while span > 1:
            half = span // 2
            right += half * (index[right + half, 0] < place)
            span -= half
        left = right - 1
        for rank in range(count):
            best_m2[rank], best[rank] = np.inf, -1
        worst_m2 = np.inf
        while left >= 0 or right < size:
            left_m = abs(place - index[left, 0]) if left >= 0 else np.inf
            right_m = abs(index[right, 0] - place) if right < size else np.inf
            go_left = right == size or left_m < right_m
            entry = left if go_left else right
            left -= go_left
            right += not go_left
            # The first entry may lie just left of the point, so it never ends the search: nothing is full yet.
            if min(left_m, right_m) ** 2 > worst_m2:
                break
            square_m2 = (index[entry, 1] - x) ** 2 + (index[entry, 2] - y) ** 2
            found = int(index[entry, 3])
            if square_m2 > worst_m2 or not site_on[found]:
                continue
            rank = count
            while rank > 0 and (
                square_m2 < best_m2[rank - 1] or (square_m2 == best_m2[rank - 1] and found < best[rank - 1])
            ):
                rank -= 1
                if rank + 1 < count:
                    best_m2[rank + 1], best[rank + 1] = best_m2[rank], best[rank]
            if rank < count:
                best_m2[rank], best[rank] = square_m2, found
            worst_m2 = best_m2[count - 1]
        for rank in range(count):
            site[row, first + rank], ground_m[row, first + rank] = best[rank], np.sqrt(best_m2[rank])
