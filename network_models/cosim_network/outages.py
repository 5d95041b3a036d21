"""Failures of sites and backhaul links."""

import math
from collections.abc import Sequence
from heapq import heappop, heappush
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from cosim_network.memory import Flags, IntGrid
from cosim_network.randomness import Key, uniform
from cosim_network.settings import Settings


class Outage(Settings):
    """One scheduled outage, of a site or of a link."""

    site: str | int | None = None
    """The name or number of a site that fails."""
    link: tuple[str | int, str | int] | None = None
    """The two sites of a link that fails, in place of `site`."""
    start_s: NonNegativeFloat
    """Its start, counted from step 0."""
    duration_s: PositiveFloat
    """Its length."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.site is None) == (self.link is None):
            raise ValueError("give either `site` or `link`")
        return self


class OutageSettings(Settings):
    """Outages. A site fails with its server."""

    scheduled: list[Outage] = []
    """A list of planned outages, such as `[{site: 3, start_s: 20, duration_s: 10}]`."""
    rsu_uptime_s: PositiveFloat | None = None
    """If given, each RSU fails at random, after this mean time."""
    link_uptime_s: PositiveFloat | None = None
    """If given, each backhaul link fails at random, after this mean time."""
    repair_s: PositiveFloat = 30
    """The mean length of a random outage."""


class Outages:
    """When sites and links fail and come back. Parts are numbered sites first, then links.

    Each part is a two-state Markov process that starts in its steady state, with its scheduled outages on top.
    """

    def __init__(
        self, settings: OutageSettings, names: Sequence[str], is_base_station: Flags, links: IntGrid, key: Key
    ) -> None:
        self._key, self._repair_s = key, settings.repair_s
        uptime_s = np.where(is_base_station, np.inf, settings.rsu_uptime_s or np.inf)
        self._uptime_s = np.append(uptime_s, np.full(len(links), settings.link_uptime_s or np.inf))
        self._failures = np.zeros(len(self._uptime_s), int)
        self._changes: list[tuple[int, int, int, int]] = []  # time in ns, part, +1 or -1, and the draws it has made
        for outage in settings.scheduled:
            for time_s, change in ((outage.start_s, 1), (outage.start_s + outage.duration_s, -1)):
                heappush(self._changes, (round(time_s * 1e9), _part(outage, names, links), change, 0))
        for part in np.flatnonzero(self._uptime_s < np.inf).tolist():
            if self._draw(part, 0) < self._repair_s / (self._repair_s + self._uptime_s[part]):
                heappush(self._changes, (0, part, 1, 1))
            else:
                self._plan(0, part, -1, 1)

    @property
    def next_ns(self) -> float:
        """The time of the next change, counted from step 0."""
        return self._changes[0][0] if self._changes else math.inf

    def down_at(self, time_ns: int) -> Flags:
        """The parts that are down at this time, which must not be before that of the last call."""
        while self.next_ns <= time_ns:
            changed_ns, part, change, draws = heappop(self._changes)
            self._failures[part] += change
            if draws:
                self._plan(changed_ns, part, change, draws)
        return self._failures > 0

    def _plan(self, time_ns: int, part: int, change: int, draws: int) -> None:
        """Let the opposite of a part's latest change follow it."""
        lasts_s = -math.log(self._draw(part, draws)) * (self._repair_s if change > 0 else self._uptime_s[part])
        heappush(self._changes, (time_ns + math.ceil(lasts_s * 1e3) * 10**6, part, -change, draws + 1))

    def _draw(self, part: int, number: int) -> float:
        return uniform(self._key, part << 32 | number)


def _part(outage: Outage, names: Sequence[str], links: IntGrid) -> int:
    def site(name: str | int) -> int:
        if isinstance(name, str) and name in names:
            return names.index(name)
        if isinstance(name, int) and 0 <= name < len(names):
            return name
        raise ValueError(f"there is no site {name!r}; sites are 0 ({names[0]}) to {len(names) - 1} ({names[-1]})")

    if outage.link is None:
        assert outage.site is not None
        return site(outage.site)
    one, other = map(site, outage.link)
    for index, ends in enumerate(links.tolist()):
        if ends in ([one, other], [other, one]):
            return len(names) + index
    linked = sorted(set(links[(links == one).any(axis=1)].ravel().tolist()) - {one})
    raise ValueError(f"sites {one} and {other} have no link; {one} is linked to {linked}")
