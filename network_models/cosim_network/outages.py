"""Failures of sites and backhaul links."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from cosim_network.settings import Settings


class Outage(Settings):
    """One scheduled outage, of a site or of a link."""

    site: str | int | None = None
    """The site's name or number."""
    link: tuple[str | int, str | int] | None = None
    """The names or numbers of the link's two sites."""
    start_s: NonNegativeFloat
    """Its start, in seconds after step 0."""
    duration_s: PositiveFloat
    """Its length."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.site is None) == (self.link is None):
            raise ValueError("give either `site` or `link`")
        return self


class OutageSettings(Settings):
    """Outages. They last whole steps: a step that one touches is lost. A site fails with its server."""

    scheduled: list[Outage] = []
    """Such as [{site: 3, start_s: 20, duration_s: 10}, {link: [0, 1], start_s: 5, duration_s: 60}]."""
    rsu_uptime_s: PositiveFloat | None = None
    """Mean time between an RSU's random outages; null is never."""
    link_uptime_s: PositiveFloat | None = None
    """Mean time between a backhaul link's random outages; null is never."""
    repair_s: PositiveFloat = 30
    """Mean length of a random outage."""


class Outages:
    """Which sites and links are down at each step. Parts are numbered sites first, then links."""

    def __init__(
        self,
        settings: OutageSettings,
        names: Sequence[str],
        is_base_station: NDArray[np.bool_],
        links: NDArray[np.integer],
        step_s: float,
        rng: np.random.Generator,
    ) -> None:
        self._rng = rng
        self._scheduled = [
            (
                _part(outage, names, links),
                *np.round(np.array([0, outage.duration_s]) / step_s + outage.start_s / step_s, 9),
            )
            for outage in settings.scheduled
        ]
        failure_hz = np.concatenate(
            [
                ~is_base_station / (settings.rsu_uptime_s or np.inf),
                np.ones(len(links)) / (settings.link_uptime_s or np.inf),
            ]
        )
        # A two-state Markov process, sampled exactly at each step and started in its steady state.
        change_hz = failure_hz + 1 / settings.repair_s
        self._down_share = failure_hz / change_hz
        self._memory = np.exp(-change_hz * step_s)
        self._chance_down = self._down_share
        self.possible = bool(self._scheduled or failure_hz.any())

    def down_at(self, step: int) -> NDArray[np.bool_]:
        """The parts that are down in this step. Call it once for each step, in order."""
        down = self._rng.random(len(self._down_share)) < self._chance_down
        self._chance_down = self._down_share + (down - self._down_share) * self._memory
        for part, start, end in self._scheduled:
            down[part] |= start < step + 1 and step < end
        return down


def _part(outage: Outage, names: Sequence[str], links: NDArray[np.integer]) -> int:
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
