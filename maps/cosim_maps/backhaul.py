"""The links between sites."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay

from cosim_maps.geometry import Floats


def mesh(xy_m: Floats) -> NDArray[np.int64]:
    """Short links, as sorted pairs of rows, of which any one can fail without splitting three or more sites.

    They are the shortest spanning tree of the Delaunay triangulation, and a second one of the edges left
    over. Every cut of a triangulation has two edges, and each of the trees takes one of them.
    """
    count = len(xy_m)
    if count < 4:
        return np.array(list(combinations(range(count), 2)), dtype=np.int64).reshape(-1, 2)

    # A fixed, tiny shift lets sites in one line, or on one mast, be triangulated.
    shifted = xy_m - xy_m.mean(axis=0) + np.random.default_rng(0).uniform(-0.05, 0.05, xy_m.shape)
    triangles = np.sort(Delaunay(shifted).simplices)
    first, second = np.unique(triangles[:, [0, 1, 1, 2, 0, 2]].reshape(-1, 2), axis=0).T
    lengths = coo_array((np.hypot(*(shifted[first] - shifted[second]).T), (first, second)), (count, count))
    tree = minimum_spanning_tree(lengths)
    both = tree + minimum_spanning_tree(lengths - tree)
    return np.unique(np.sort(np.column_stack(both.nonzero())), axis=0).astype(np.int64)
