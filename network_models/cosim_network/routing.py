"""Routes of fewest hops over the backhaul.

SciPy's all-pairs search is several times slower, and would be most of a step's cost among 1000 sites with outages.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray


def routes(sites: int, links: NDArray[np.integer]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For [destination, site]: the next site, and the hops; -1 if none. Of equal routes, the highest next site wins."""
    origin, neighbour = np.concatenate([links, links[:, ::-1]]).astype(np.uint32).T
    order = np.argsort(origin)
    starts = np.searchsorted(origin[order], np.arange(sites + 1)).astype(np.uint32)
    next_site, hops = np.full((2, sites, sites), -1, np.int32)
    _search(starts, neighbour[order], next_site, hops)
    return next_site, hops


@njit(cache=True)
def _search(starts: Any, neighbours: Any, next_sites: Any, all_hops: Any) -> None:
    """Breadth first from each destination, with no branch that the processor could mispredict."""
    queue = np.empty(len(starts), np.uint32)
    for destination in range(len(all_hops)):
        next_site, hops = next_sites[destination], all_hops[destination]
        queue[0], hops[destination] = destination, 0
        taken, queued = 0, 1
        while taken < queued:
            site = queue[taken]
            taken, onward = taken + 1, hops[site] + 1
            for entry in range(starts[site], starts[site + 1]):
                other = queue[queued] = neighbours[entry]
                new = hops[other] < 0
                queued += new
                hops[other] += new * (onward + 1)
                next_site[other] = max(next_site[other], (hops[other] == onward) * (np.int32(site) + 1) - 1)
