"""The links between sites."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay, KDTree

from cosim_maps.geometry import Floats


def mesh(xy_m: Floats) -> NDArray[np.int64]:
    """Short links, as sorted pairs of rows, of which any one can fail without splitting three or more sites.

    They are the shortest spanning tree of the Delaunay triangulation, and a second one of the edges left
    over. Every cut of a triangulation has two edges, and each of the trees takes one of them. Two sites
    with no other between them (in the circle on their link, as in a Gabriel graph) are always linked.
    """
    count = len(xy_m)
    if count < 4:
        return np.array(list(combinations(range(count), 2)), dtype=np.int64).reshape(-1, 2)

    # A fixed, tiny shift lets sites in one line, or on one mast, be triangulated.
    shifted = xy_m - xy_m.mean(axis=0) + np.random.default_rng(0).uniform(-0.05, 0.05, xy_m.shape)
    triangles = np.sort(Delaunay(shifted).simplices)
    first, second = np.unique(triangles[:, [0, 1, 1, 2, 0, 2]].reshape(-1, 2), axis=0).T
    length_m = np.hypot(*(shifted[first] - shifted[second]).T)
    lengths = coo_array((length_m, (first, second)), (count, count))
    tree = minimum_spanning_tree(lengths)
    trees = np.column_stack((tree + minimum_spanning_tree(lengths - tree)).nonzero())
    clear = KDTree(shifted).query((shifted[first] + shifted[second]) / 2)[0] > length_m / 2 - 1e-6
    neighbours = np.column_stack([first, second])[clear]
    return np.unique(np.sort(np.concatenate([trees, neighbours])), axis=0).astype(np.int64)
