"""Names for places on the map, from its streets and sites."""

from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from cosim.reporting.of_run.timeline import Array
from cosim.reporting.of_run.tracks import Tracks
from cosim_maps.geometry import Geometry

MOST_RANKED = 10
_STREET_REACH_M, _GRAIN_M = 50, 5


class Place(NamedTuple):
    """A street's stretch near one site. Its position is where most of its misses were."""

    number: int
    name: str
    site: str
    tasks: int
    missed: int
    x_m: float
    y_m: float


class Places:
    """Puts each row of `tracks` at the nearest named street and the nearest site on the ground."""

    def __init__(self, geometry: Geometry | None, sites: pd.DataFrame, tracks: Tracks) -> None:
        self._tracks, self._sites = tracks, sites["name"].tolist()
        self._site_points = shapely.points(sites.loc[sites["kind"] != "uav", ["x_m", "y_m"]].to_numpy())
        self._streets, self._street_of_line, lines = [""], np.empty(0, int), np.empty(0, object)
        if geometry and (named := geometry.streets.names != "").any():
            vertices_m, starts, names, _ = geometry.streets
            lines = shapely.linestrings(vertices_m, indices=np.repeat(np.arange(len(names)), np.diff(starts)))[named]
            distinct, which = np.unique(names[named], return_inverse=True)
            self._streets, self._street_of_line = ["", *distinct.tolist()], which + 1
        self._lines = shapely.STRtree(lines)

    @cached_property
    def site_names(self) -> list[str]:
        """Each site's name, with its street. UAVs come last, and have none."""
        streets = (self._streets[street] for street in self._street_at(self._site_points))
        return [f"{site} ({street})" if street else site for site, street in zip_longest(self._sites, streets)]

    @cached_property
    def of_row(self) -> Array:
        """The number of each row's place."""
        spots_m, spot = self._spots
        points = shapely.points(spots_m)
        site = shapely.STRtree(self._site_points).nearest(points)
        return (self._street_at(points) * len(self._sites) + site)[spot]

    def worst(self) -> list[Place]:
        """The places with the most misses."""
        numbers, place = np.unique(self.of_row, return_inverse=True)
        tasks, missed = (np.bincount(place, counts).astype(int) for counts in (self._tracks.tasks, self._tracks.missed))
        spots_m, spot = self._spots
        worst = []
        for index in np.argsort(-missed, kind="stable")[: min(MOST_RANKED, np.count_nonzero(missed))]:
            number, own = int(numbers[index]), place == index
            street, site = self._streets[number // len(self._sites)], self._sites[number % len(self._sites)]
            name = f"{street}, near {site}" if street else f"Near {site}"
            x_m, y_m = spots_m[np.bincount(spot[own], self._tracks.missed[own]).argmax()].tolist()
            worst.append(Place(number, name, site, int(tasks[index]), int(missed[index]), x_m, y_m))
        return worst

    @cached_property
    def _spots(self) -> tuple[Array, Array]:
        """The distinct positions, to a few metres, and each row's. Devices keep to streets, so these are few."""
        x, y = (np.round(self._tracks.columns[name] / _GRAIN_M).astype(np.int64) for name in ("x_m", "y_m"))
        _, first, spot = np.unique(x * 2**32 + y, return_index=True, return_inverse=True)
        return np.column_stack([x[first], y[first]]) * float(_GRAIN_M), spot

    def _street_at(self, points: Array) -> Array:
        street = np.zeros(len(points), np.int64)
        point, line = self._lines.query_nearest(points, max_distance=_STREET_REACH_M, all_matches=False)
        street[point] = self._street_of_line[line]
        return street
