"""Routes of fewest hops over the backhaul. After an outage, only those that it changes are searched again."""

import numpy as np

from cosim_network.compiling import entry, inner
from cosim_network.memory import NONE, Flags, IntGrid, Ints, Longs, Shared


class _Search(Shared):
    starts: Longs  # of each site's neighbours
    neighbours: Ints
    works: Flags  # the link to each of them
    changed: Ints  # the sites at the links that have failed or come back
    queue: Ints  # a ring
    queued: Flags
    taken: int
    added: int
    lost: Ints


class Routes:
    """Between so many `sites`, of which each row of `links` joins two. No link works until the first `update`."""

    def __init__(self, sites: int, links: IntGrid) -> None:
        origin, neighbour = np.concatenate([links, links[:, ::-1]]).T
        order = np.argsort(origin)
        self._origin, self._link = origin[order], order % max(len(links), 1)
        self._search = _Search(
            starts=np.searchsorted(self._origin, np.arange(sites + 1)),
            neighbours=neighbour[order],
            works=np.zeros(len(order)),
            queue=np.zeros(1 << sites.bit_length()),
            queued=np.zeros(sites),
            lost=np.zeros(sites),
        )
        self.next_site = np.full((sites, sites), NONE, np.int32)
        """For [destination, site]: the next site, or NONE. Of equal routes, that with the highest next site wins."""
        self.hops = self.next_site.copy()
        """The same for the number of hops. An update replaces this table, so that observations can keep it."""
        np.fill_diagonal(self.hops, 0)
        self._is_new = True

    def update(self, working: Flags) -> None:
        """Route over those of the links that are `working`."""
        search, works = self._search, working[self._link]
        if not self._is_new:
            search.changed, self.hops = np.unique(self._origin[works != search.works]), self.hops.copy()
        search.works, self._is_new = works, False
        _repair(search, self.next_site, self.hops)


@inner
def _add(search: _Search, site: int) -> None:
    if not search.queued[site]:
        search.queue[search.added & (len(search.queue) - 1)], search.queued[site] = site, True
        search.added += 1


@inner
def _take(search: _Search) -> int:
    site = search.queue[search.taken & (len(search.queue) - 1)]
    search.queued[site] = False
    search.taken += 1
    return site


@inner
def _forget(search: _Search, next_site: Ints, hops: Ints) -> int:
    """Give the queued sites another route of the same length, or else none. Returns how many have `lost` theirs."""
    lost = 0
    while search.taken < search.added:
        site = _take(search)
        if hops[site] <= 0:
            continue
        next_site[site] = NONE
        for link in range(search.starts[site], search.starts[site + 1]):
            if search.works[link] and hops[search.neighbours[link]] == hops[site] - 1:
                next_site[site] = max(next_site[site], search.neighbours[link])
        if next_site[site] == NONE:
            hops[site], search.lost[lost] = NONE, site
            lost += 1
            for link in range(search.starts[site], search.starts[site + 1]):
                if next_site[search.neighbours[link]] == site:
                    _add(search, search.neighbours[link])
    return lost


@inner
def _spread(search: _Search, next_site: Ints, hops: Ints) -> None:
    """Offer the queued sites' routes to their neighbours, and so on, breadth first."""
    while search.taken < search.added:
        site = _take(search)
        onward = hops[site] + 1
        for link in range(search.starts[site], search.starts[site + 1]):
            other = search.neighbours[link]
            if not (search.works[link] and onward):
                continue
            if hops[other] == NONE or hops[other] > onward:
                hops[other], next_site[other] = onward, site
                _add(search, other)
            elif hops[other] == onward:
                next_site[other] = max(next_site[other], site)


@entry
def _repair(search: _Search, next_site: IntGrid, hops: IntGrid) -> None:
    for destination in range(len(hops)):
        for site in search.changed:
            _add(search, site)
        for index in range(_forget(search, next_site[destination], hops[destination])):
            for link in range(search.starts[search.lost[index]], search.starts[search.lost[index] + 1]):
                _add(search, search.neighbours[link])
        for site in search.changed:
            _add(search, site)
        _add(search, destination)
        _spread(search, next_site[destination], hops[destination])
