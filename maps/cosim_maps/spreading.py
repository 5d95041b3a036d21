"""Choosing a few of many points, so that every point is near a chosen one."""

import numpy as np
from scipy.spatial import KDTree

from cosim_maps.geometry import Floats


def spread(points: Floats, count: int) -> Floats:
    """The better of two starts, by the distance from the worst-served point. Deterministic."""
    layouts = [_recentred(points, start(points, count)) for start in (_farthest_first, _equal_shares)]
    return min(layouts, key=lambda places: KDTree(places).query(points)[0].max())


def _farthest_first(points: Floats, count: int) -> Floats:
    """Leaves no part of a network of streets out, but its gaps differ by a factor of up to two."""
    tree = KDTree(points)
    chosen = [tree.query(points.mean(axis=0))[1]]
    gap_m = np.hypot(*(points - points[chosen[0]]).T)
    while len(chosen) < count:
        chosen.append(gap_m.argmax())
        near = np.array(tree.query_ball_point(points[chosen[-1]], gap_m[chosen[-1]]))
        gap_m[near] = np.minimum(gap_m[near], np.hypot(*(points[near] - points[chosen[-1]]).T))
    return points[chosen]


def _equal_shares(points: Floats, count: int) -> Floats:
    """Gives each place as many points as the next, which is exact along a highway."""
    if count == 1:
        return points[[np.hypot(*(points - points.mean(axis=0)).T).argmin()]]
    across = points[points[:, np.ptp(points, axis=0).argmax()].argsort(kind="stable")]
    half = count // 2
    cut = len(points) * half // count
    return np.concatenate([_equal_shares(across[:cut], half), _equal_shares(across[cut:], count - half)])


def _recentred(points: Floats, places: Floats) -> Floats:
    """Move each place to the most central of the points that it serves, a few times (Lloyd's algorithm)."""
    for _ in range(4):
        owner = KDTree(places).query(points)[1]
        low, high = places.copy(), places.copy()
        np.minimum.at(low, owner, points)
        np.maximum.at(high, owner, points)
        off_centre_m = np.hypot(*(points - (low + high)[owner] / 2).T)
        order = np.lexsort([off_centre_m, owner])
        served, first = np.unique(owner[order], return_index=True)
        places[served] = points[order[first]]
    return places
