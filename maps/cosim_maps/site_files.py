"""From a user's list of sites to those on the map: where each row lies, which are near, and which share a mast."""

import math
import re
import warnings
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim_maps.csv_files import letters, number
from cosim_maps.errors import CosimWarning, MapError
from cosim_maps.geometry import Box, Floats, extent, inside, widened
from cosim_maps.road_map import RoadMap
from cosim_maps.site_formats import IS_BASE_STATION, Listing, Record, is_cell, read_listing, warn_of_missing_units

EQUIPMENT = ("range_m", "height_m", "cpu_hz")
MAX_DISTANCE_M = 5000  # from the study area; a list with a row beyond this was made for a wider region
RSU_REACH_M = 500  # of such a list, the sites this near to the study area are kept
BASE_STATION_REACH_M = 1500
SAME_MAST_M = 1
SECTOR_SCATTER_M = 500  # OpenCelliD puts each sector where phones heard it, and so apart from its mast
SLOWEST_CPU_HZ = 1e6

_UNITS: dict[str, dict[str, float]] = {
    "range_m": {"range_m": 1, "range_km": 1e3},
    "height_m": {"height_m": 1},
    "cpu_hz": {"cpu_hz": 1, "cpu_ghz": 1e9},
}
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]*)?")


class Group(NamedTuple):
    """Sites of one kind. An empty name is yet to be given."""

    names: list[str]
    xy_m: Floats
    equipment: Floats  # a column for each of EQUIPMENT

    @classmethod
    def unnamed(cls, xy_m: Floats) -> "Group":
        return cls([""] * len(xy_m), xy_m, np.full((len(xy_m), len(EQUIPMENT)), np.nan))

    def take(self, rows: NDArray[np.intp]) -> "Group":
        return Group([self.names[row] for row in rows], self.xy_m[rows], self.equipment[rows])


def check_site_file(path: Path) -> None:
    """Refuse a file that no map could take."""
    with warnings.catch_warnings(action="ignore", category=CosimWarning):  # they come when it is used
        for where, cells in _listing(path, None).records:
            if "lane" not in cells:
                _position(f"{path}, {where}", cells)


def read_site_file(path: Path, road_map: RoadMap, of_base_stations: bool = False) -> tuple[Group, Group]:
    """The file's RSUs and its base stations, one for each mast near the map, in the file's order.

    `of_base_stations` is the kind of the rows that do not state theirs.
    """
    records, far_rows = _listing(path, _box_in_degrees(road_map))
    if far_rows and not road_map.projection.definition:
        raise _no_projection(str(path), road_map)
    rows = len(records) + far_rows
    xy_m = _on_map(path, records, road_map)
    around = np.flatnonzero(inside(xy_m, widened(road_map.bounds_m, MAX_DISTANCE_M)))
    records = [records[row] for row in around]
    warn_of_missing_units(path, records)

    is_station = np.array([_is_base_station(f"{path}, {at}", cells, of_base_stations) for at, cells in records], bool)
    listed = Group(
        [cells.get("name", "") for _, cells in records],
        _sectors_gathered(records, xy_m[around]),
        np.array([_equipment(f"{path}, {at}", cells) for at, cells in records]).reshape(-1, len(EQUIPMENT)),
    )
    near = np.ones(len(records), bool)
    if len(records) < rows:
        reach_m = np.fmax(np.where(is_station, BASE_STATION_REACH_M, RSU_REACH_M), listed.equipment[:, 0])
        nearest_m = listed.xy_m.clip(road_map.bounds_m[:2], road_map.bounds_m[2:])
        near = np.hypot(*(listed.xy_m - nearest_m).T) <= reach_m
    if not near.any():
        raise MapError(f"None of the sites in {path} is near the map {road_map.name}. Is it a list of another place?")

    rsus, stations = (_one_per_mast(listed.take(np.flatnonzero(near & (is_station == kind)))) for kind in (False, True))
    kept, masts = int(near.sum()), len(rsus.names) + len(stations.names)
    notes = [f"{kept:,} of its {rows:,} rows are near the map, and the rest are left out"] * (kept < rows)
    notes += [f"rows on one mast count as one site, so {kept:,} rows give {masts:,}"] * (masts < kept)
    if notes:
        warnings.warn(f"{path}: {'; '.join(notes)}.", CosimWarning, stacklevel=2)
    return rsus, stations


def _listing(path: Path, around: Box | None) -> Listing:
    listing = read_listing(path, around)
    if not (listing.records or listing.far_rows):
        raise MapError(f"{path} lists no sites.")
    return listing


def _box_in_degrees(road_map: RoadMap) -> Box | None:
    if not road_map.projection.definition:
        return None
    left, bottom, right, top = widened(road_map.bounds_m, MAX_DISTANCE_M)
    return extent(np.column_stack(road_map.to_lonlat([left, left, right, right], [bottom, top, bottom, top])))


def _no_projection(where: str, road_map: RoadMap) -> MapError:
    return MapError(
        f"{where}: the map {road_map.name} has no projection, so it cannot place longitudes and latitudes. "
        "Give x_m and y_m in a CSV file."
    )


def _position(where: str, cells: dict[str, str]) -> tuple[float, float, bool]:
    """A row's two coordinates, and whether they are degrees."""
    has_metres = "x_m" in cells and "y_m" in cells
    in_degrees = "lon" in cells and "lat" in cells and bool(cells["lon"] or cells["lat"] or not has_metres)
    if not (in_degrees or has_metres):
        raise MapError(f"{where} has no position. Give it x and y, lon and lat, or lane and pos.")
    first, second = (
        float(cell) if _PLAIN_NUMBER.fullmatch(cell := cells[column])  # most cells, and much quicker
        else number(where, column, cell.removesuffix("°"), may_be_large=not in_degrees)
        for column in (("lon", "lat") if in_degrees else ("x_m", "y_m"))
    )  # fmt: skip
    return first, second, in_degrees


def _on_map(path: Path, records: list[Record], road_map: RoadMap) -> Floats:
    """The rows' positions in the map's metres, refusing those that cannot be meant."""
    if on_lanes := [record for record in records if "lane" in record[1]]:
        from cosim_maps.lanes import place_on_lanes

        for (_, cells), (x_m, y_m) in zip(on_lanes, place_on_lanes(path, on_lanes, road_map.net_file), strict=True):
            cells.update(x_m=f"{x_m:.2f}", y_m=f"{y_m:.2f}")
    positions = np.array([_position(f"{path}, {where}", cells) for where, cells in records], float).reshape(-1, 3)
    given, in_degrees = positions[:, :2], positions[:, 2] > 0

    def shown(rows: NDArray[np.bool_]) -> str:
        row = rows.argmax()
        return f"{path}, {records[row][0]}: {given[row, 0]}, {given[row, 1]}"

    if in_degrees.any() and not road_map.projection.definition:
        raise _no_projection(f"{path}, {records[in_degrees.argmax()][0]}", road_map)
    surroundings = widened(road_map.bounds_m, MAX_DISTANCE_M)
    projected = np.column_stack(road_map.from_lonlat(*given.T))
    fits = inside(projected, surroundings)
    fits_swapped = inside(np.column_stack(road_map.from_lonlat(*given.T[::-1])), surroundings)
    could_be_degrees = (np.abs(given) <= 180).all()
    if could_be_degrees and (misnamed := ~in_degrees & (fits | fits_swapped)).any():
        raise MapError(f"{shown(misnamed)} looks like degrees, not metres. Name the columns lon and lat.")
    # In a whole country's list, a few far rows may fit the other way round by chance.
    far = in_degrees & ~fits
    if (swapped := far & fits_swapped).any() and (not fits.any() or (swapped == far).all()):
        raise MapError(f"{shown(swapped)} is on the map only with longitude and latitude swapped. Swap them back.")
    return np.where(in_degrees[:, None], projected, given)


def _is_base_station(where: str, cells: dict[str, str], default: bool) -> bool:
    if letters(cells.get("name", "")) in ("total", "sum"):
        raise MapError(f"{where} is a row of totals, not a site. Remove or rename it.")
    kind = letters(cells.get("kind", ""))
    if kind and kind not in IS_BASE_STATION:
        raise MapError(f"{where}: kind is {cells['kind']!r}, but must be rsu or base_station.")
    # A column called type may mean anything, so it counts only where it names a kind.
    return IS_BASE_STATION.get(kind or letters(cells.get("type", "")), default)


def _equipment(where: str, cells: dict[str, str]) -> list[float]:
    own = dict.fromkeys(EQUIPMENT, math.nan)
    for name, units in _UNITS.items():
        if column := next((column for column in units if cells.get(column)), None):
            own[name] = number(where, column, cells[column]) * units[column]
            if not 0 < own[name] < math.inf:
                raise MapError(f"{where}: {column} is {cells[column]}, but must be above 0, or empty.")
    if re.fullmatch(r"[1-9]\.\d{3}", cells.get("range_m", "")):
        raise MapError(f"{where}: write range_m {cells['range_m']} without a thousands separator.")
    if own["cpu_hz"] < SLOWEST_CPU_HZ:
        raise MapError(f"{where}: a CPU of {own['cpu_hz']:g} Hz cannot be meant. For 3 GHz, cpu_hz is 3e9.")
    return list(own.values())


def _sectors_gathered(records: list[Record], xy_m: Floats) -> Floats:
    """Move the sectors of each LTE base station to their middle, unless they are too far apart for one mast."""
    sectors = defaultdict(list)
    for row, (_, cells) in enumerate(records):
        if is_cell(cells) and cells["radio"].upper() == "LTE" and re.fullmatch(r"\d{1,9}", cells["cell"]):
            # The last 8 bits of a cell's identity number the sector, and the rest the station.
            sectors[cells["mcc"], cells["net"], int(cells["cell"]) >> 8].append(row)
    gathered_m = xy_m.copy()
    for rows in sectors.values():
        if (
            len(rows) > 1
            and np.hypot(*(xy_m[rows] - (middle_m := xy_m[rows].mean(axis=0))).T).max() <= SECTOR_SCATTER_M
        ):
            gathered_m[rows] = middle_m
    return gathered_m


def _one_per_mast(group: Group) -> Group:
    """Each mast has the name and position of its first row, and the best equipment of all its rows."""
    from scipy.sparse import coo_array  # SciPy is slow to import
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    places_m, place = np.unique(group.xy_m.round(1), axis=0, return_inverse=True)
    pairs = KDTree(places_m).query_pairs(SAME_MAST_M, output_type="ndarray")
    touching = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(places_m),) * 2)
    mast = connected_components(touching, directed=False)[1][place.ravel()]
    first_rows = np.unique(mast, return_index=True)[1]
    equipment = group.equipment.copy()
    np.fmax.at(equipment, first_rows[mast], group.equipment)
    return group._replace(equipment=equipment).take(np.sort(first_rows))
