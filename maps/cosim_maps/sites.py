"""Where roadside units (RSUs) and base stations stand, and the backhaul between them."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cosim_maps.errors import MapError
from cosim_maps.geometry import MAIN_ROAD, STREET, Floats, Geometry, inside
from cosim_maps.road_map import RoadMap
from cosim_maps.site_files import EQUIPMENT, Group, check_site_file, read_site_file

MAX_SITES = 10_000
MAX_DEFAULT_RSUS = 1000
RSU_CELL_M = 300  # about one RSU for each square of this side, which suits a range of 200 m
BASE_STATION_CELL_M = 1500 * math.sqrt(2)  # the square that a range of 1500 m covers from its centre


@dataclass(frozen=True, eq=False)
class Sites:
    """RSUs first, then base stations. `links` are the undirected edges of a connected backhaul.

    `range_m`, `height_m` and `cpu_hz` are each site's own, and NaN where the scenario's value applies.
    """

    names: list[str]
    xy_m: Floats
    is_base_station: NDArray[np.bool_]
    links: NDArray[np.int64]
    range_m: Floats
    height_m: Floats
    cpu_hz: Floats
    uavs: int = 0
    """How many of the last sites fly. They count as base stations, stand at their homes, and have no links."""

    @property
    def equipment(self) -> Floats:
        """A row per site, with a column for each of `EQUIPMENT`."""
        return np.column_stack([getattr(self, name) for name in EQUIPMENT])

    def save(self, path: Path) -> None:
        columns = {name: np.asarray(column).tolist() for name, column in vars(self).items()}
        for name in EQUIPMENT:  # JSON has no NaN
            columns[name] = [None if math.isnan(value) else value for value in columns[name]]
        path.write_text(json.dumps(columns, ensure_ascii=False) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "Sites":
        try:
            columns = json.loads(path.read_bytes())
            count = len(columns["names"])
            xy_m = np.array(columns["xy_m"], dtype=float).reshape(count, 2)
            links = np.array(columns["links"], dtype=np.int64).reshape(-1, 2)
            is_base_station = np.array(columns["is_base_station"], dtype=bool).reshape(count)
            own = np.array([columns.get(name, [None] * count) for name in EQUIPMENT], dtype=float)
            if not np.isfinite(xy_m).all() or not np.isin(links, np.arange(count)).all() or (own <= 0).any():
                raise ValueError("a position, a link or a site's equipment is not valid")
            range_m, height_m, cpu_hz = own.reshape(len(EQUIPMENT), count)
            uavs = int(columns.get("uavs", 0))
            return cls(columns["names"], xy_m, is_base_station, links, range_m, height_m, cpu_hz, uavs)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise MapError(f"{path} is damaged ({error!r}). Import the map again.") from error

    def with_uavs(self, home_m: Floats, range_m: float, altitude_m: float) -> "Sites":
        """These sites, and then a UAV for each of these homes."""
        names = [f"uav{number}" for number in range(len(home_m))]
        if taken := set(names) & set(self.names):
            raise MapError(f"A site is called {taken.pop()}, as a UAV would be. Give it another name.")
        own = np.vstack([self.equipment, np.tile([range_m, altitude_m, math.nan], (len(names), 1))]).T
        flying = np.append(self.is_base_station, np.ones(len(names), bool))
        return Sites(
            [*self.names, *names],
            np.vstack([self.xy_m, home_m]),
            flying,
            self.links,
            own[0],
            own[1],
            own[2],
            len(names),
        )

    def group(self, base_stations: bool) -> Group:
        rows = np.flatnonzero(self.is_base_station == base_stations)
        return Group([self.names[row] for row in rows], self.xy_m[rows], self.equipment[rows])


def place_sites(road_map: RoadMap, rsus: int | Path | None = None, base_stations: int | Path | None = None) -> Sites:
    """Place a number of sites of each kind, or those of a file. The result is deterministic.

    None stands for the sites chosen at import, or else for a number that suits the map. Base stations that
    the file of `rsus` lists take the place of that default.
    """
    rsu_group = station_group = None
    if road_map.sites_file:
        imported = Sites.load(road_map.sites_file)
        if rsus is None and base_stations is None:
            return imported
        rsu_group, station_group = imported.group(False), imported.group(True)

    def generated(xy_m: Floats) -> Group:
        return Group.unnamed(xy_m + road_map.site_offset_m)

    if isinstance(rsus, Path):
        rsu_group, listed = read_site_file(rsus, road_map)
        if listed.names:
            if base_stations not in (None, len(listed.names), rsus):
                raise MapError(
                    f"{rsus} lists {len(listed.names)} base stations, but {base_stations} were asked for. "
                    "Leave out one of the two."
                )
            station_group, base_stations = listed, None
    elif rsus is not None or rsu_group is None:
        count = min(len(_cells_with_roads(road_map, RSU_CELL_M)), MAX_DEFAULT_RSUS) if rsus is None else rsus
        rsu_group = generated(_along_roads(road_map, count, MAIN_ROAD))

    if isinstance(base_stations, Path):
        marked_rsus, station_group = read_site_file(base_stations, road_map, of_base_stations=True)
        if marked_rsus.names:
            raise MapError(f"{base_stations} also lists RSUs. Give it as the file of RSUs, which may hold both kinds.")
    elif base_stations is not None:
        station_group = generated(_along_roads(road_map, base_stations, STREET))
    elif station_group is None:
        station_group = generated(_cells_with_roads(road_map, BASE_STATION_CELL_M))
    return _joined(rsu_group, station_group)


def grid_sites(columns: int, rows: int, spacing_m: float, origin_m: tuple[float, float] = (0, 0)) -> Sites:
    """RSUs row by row, the first at `origin_m`, each linked to its neighbours in its row and column."""
    if min(columns, rows) < 1 or not 0 < spacing_m < math.inf:
        raise MapError("A grid of sites needs at least one column and one row, and a spacing above zero.")
    _check_count(columns * rows)
    index = np.arange(columns * rows).reshape(rows, columns)
    row, column = np.divmod(index.ravel(), columns)
    along_rows = np.column_stack([index[:, :-1].ravel(), index[:, 1:].ravel()])
    along_columns = np.column_stack([index[:-1].ravel(), index[1:].ravel()])
    return Sites(
        names=[f"rsu{number}" for number in range(index.size)],
        xy_m=np.column_stack([column, row]) * float(spacing_m) + origin_m,
        is_base_station=np.zeros(index.size, dtype=bool),
        links=np.concatenate([along_rows, along_columns]),
        uavs=0,
        **{name: np.full(index.size, np.nan) for name in EQUIPMENT},
    )


def check_request(rsus: int | Path | None, base_stations: int | Path | None) -> None:
    """Refuse what `place_sites` would refuse on any map."""
    for asked in (rsus, base_stations):
        if isinstance(asked, Path):
            check_site_file(asked)
        else:
            _check_count(asked or 0)


def _check_count(count: int) -> None:
    if not 0 <= count <= MAX_SITES:
        raise MapError(f"The number of sites must be between 0 and {MAX_SITES:,}, not {count:,}.")


def _joined(rsus: Group, stations: Group) -> Sites:
    from cosim_maps.backhaul import mesh  # SciPy is slow to import

    names = [name or f"rsu{number}" for number, name in enumerate(rsus.names)]
    names += [name or f"bs{number}" for number, name in enumerate(stations.names)]
    if not names:
        raise MapError("There must be at least one RSU or base station.")
    _check_count(len(names))
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise MapError(f"{uses} sites are called {name!r}. Give each a name of its own.")
    xy_m = np.concatenate([rsus.xy_m, stations.xy_m]).round(2)
    equipment = np.concatenate([rsus.equipment, stations.equipment]).T.copy()
    return Sites(names, xy_m, np.arange(len(names)) >= len(rsus.names), mesh(xy_m), *equipment)


def _road_points(area: Geometry, lowest_rank: int, step_m: float) -> Floats:
    """A point every `step_m` along the roads, within the study area."""
    start, end = area.streets.segments(lowest_rank)
    length_m = np.hypot(*(end - start).T)
    reached_m = np.cumsum(length_m)
    at_m = np.arange(step_m / 2, length_m.sum(), step_m)
    piece = np.searchsorted(reached_m[:-1], at_m)
    share_left = (reached_m[piece] - at_m) / length_m[piece]
    points = end[piece] - (end[piece] - start[piece]) * share_left[:, None]
    return points[inside(points, area.bounds_m)]


def _cells_with_roads(area: Geometry, side_m: float) -> Floats:
    """Divide the study area into cells no larger than this, and give the centres of those with a road."""
    low, high = np.reshape(area.bounds_m, (2, 2))
    size_m = np.maximum(high - low, 1)
    cells = np.ceil(size_m / side_m).astype(int)
    points = _road_points(area, STREET, step_m=min(50, size_m.max() / 50))
    cell = np.minimum(((points - low) / size_m * cells).astype(int), cells - 1)
    occupied = np.unique(cell[:, 1] * cells[0] + cell[:, 0])
    return low + (np.column_stack(np.divmod(occupied, cells[0])[::-1]) + 0.5) * size_m / cells


def _along_roads(area: Geometry, count: int, lowest_rank: int) -> Floats:
    """`count` places spread evenly over the roads of this rank, or over all streets if those are too few."""
    from cosim_maps.spreading import spread  # SciPy is slow to import

    _check_count(count)
    if count == 0:
        return np.empty((0, 2))
    length_m = 50 * len(_road_points(area, lowest_rank, step_m=50))
    if lowest_rank > STREET and length_m < count * RSU_CELL_M:
        return _along_roads(area, count, STREET)
    wanted_points = min(max(2000, 20 * count), 4 * MAX_SITES)
    points = _road_points(area, lowest_rank, step_m=max(length_m / wanted_points, 1))
    if len(points) < count:
        raise MapError(f"The roads of {area.name} are too short for {count:,} sites.")
    places = spread(points, count)
    return places[np.lexsort(places.T)]
