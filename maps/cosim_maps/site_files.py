"""Reading a user's own sites from CSV or GeoJSON."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cosim_maps.csv_files import csv_records, find_columns, letters, number, read_text
from cosim_maps.errors import MapError
from cosim_maps.geometry import Floats, Geometry, inside, widened

EQUIPMENT = ("range_m", "height_m", "cpu_hz")
MAX_FILE_MB = 20
MAX_DISTANCE_M = 5000  # from the study area

# What people call each column, in lower case and without spaces or punctuation.
_COLUMNS = {
    "lon": ("lon", "lng", "long", "longitude", "londeg", "longitudedeg"),
    "lat": ("lat", "latitude", "latdeg", "latitudedeg"),
    "x_m": ("xm", "x"),
    "y_m": ("ym", "y"),
    "name": ("name", "sitename", "site", "id"),
    "kind": ("kind",),
    "type": ("type", "sitetype"),
    "range_m": ("rangem",),
    "height_m": ("heightm",),
    "cpu_hz": ("cpuhz",),
}
_COORDINATES = (("lon", "lat"), ("x_m", "y_m"))
_IS_BASE_STATION = {"": False, "rsu": False, "roadsideunit": False, "basestation": True, "bs": True}


class Group(NamedTuple):
    """Sites of one kind. An empty name is yet to be given."""

    names: list[str]
    xy_m: Floats
    equipment: Floats  # a column for each of EQUIPMENT

    @classmethod
    def unnamed(cls, xy_m: Floats) -> "Group":
        return cls([""] * len(xy_m), xy_m, np.full((len(xy_m), len(EQUIPMENT)), np.nan))


class _Row(NamedTuple):
    where: str
    in_degrees: bool
    position: tuple[float, float]
    name: str
    is_base_station: bool
    equipment: list[float]


def read_site_file(path: Path, area: Geometry) -> tuple[Group, Group]:
    """The file's RSUs and its base stations, each in the file's order."""
    rows = site_rows(path)
    xy_m = _on_map(rows, area)
    is_station = np.array([row.is_base_station for row in rows])
    equipment = np.array([row.equipment for row in rows])
    return (
        Group([row.name for row in rows if not row.is_base_station], xy_m[~is_station], equipment[~is_station]),
        Group([row.name for row in rows if row.is_base_station], xy_m[is_station], equipment[is_station]),
    )


def site_rows(path: Path) -> list[_Row]:
    """As much of the file as can be read and checked without a map."""
    text = read_text(path, MAX_FILE_MB)
    is_geojson = text.lstrip().startswith("{")
    records = _geojson_records(path, text) if is_geojson else csv_records(path, text, _COLUMNS, _COORDINATES)
    rows = [_row(f"{path}, {where}", record) for where, record in records]
    if not rows:
        raise MapError(f"{path} lists no sites.")
    return rows


def _geojson_records(path: Path, text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        document = json.loads(text)
        for count, feature in enumerate(document.get("features", [document]), start=1):
            geometry = feature.get("geometry", feature) or {}
            if geometry.get("type") not in ("Point", "MultiPoint"):
                raise MapError(f"{path}, feature {count} is a {geometry.get('type')}, but a site is a Point.")
            properties = feature.get("properties") or {}
            values, columns = list(properties.values()), find_columns(list(properties), _COLUMNS)
            labels: dict[str, Any] = {
                name: values[columns[name]] for name in ("name", "kind", "type", *EQUIPMENT) if name in columns
            }
            points = geometry["coordinates"]
            for lon, lat, *_ in [points] if geometry["type"] == "Point" else points:
                yield f"feature {count}", {**labels, "lon": lon, "lat": lat}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise MapError(f"{path} is not valid GeoJSON: {error}.") from error


def _row(where: str, record: dict[str, Any]) -> _Row:
    cells = {column: "" if value is None else str(value).strip() for column, value in record.items()}

    def coordinate(column: str) -> float:
        return number(where, column, cells[column].removesuffix("°"), may_be_large=column in ("x_m", "y_m"))

    if letters(cells.get("name", "")) in ("total", "sum"):
        raise MapError(f"{where} is a row of totals, not a site. Remove or rename it.")
    kind = letters(cells.get("kind", ""))
    if kind not in _IS_BASE_STATION:
        raise MapError(f"{where}: kind is {cells['kind']!r}, but must be rsu or base_station.")
    # A column called type may mean anything, so it counts only where it says base station.
    is_base_station = _IS_BASE_STATION.get(kind or letters(cells.get("type", "")), False)
    has_metres = "x_m" in cells and "y_m" in cells
    in_degrees = "lon" in cells and "lat" in cells and bool(cells["lon"] or cells["lat"] or not has_metres)
    position = (coordinate("lon"), coordinate("lat")) if in_degrees else (coordinate("x_m"), coordinate("y_m"))
    equipment = [number(where, name, cells[name]) if cells.get(name) else np.nan for name in EQUIPMENT]
    if any(value <= 0 for value in equipment):
        raise MapError(f"{where}: {', '.join(EQUIPMENT)} must be above zero, or empty.")
    return _Row(where, in_degrees, position, cells.get("name", ""), is_base_station, equipment)


def _on_map(rows: list[_Row], area: Geometry) -> Floats:
    """The rows' positions in the map's metres, refusing those that cannot be meant."""
    given = np.array([row.position for row in rows])
    in_degrees = np.array([row.in_degrees for row in rows])
    if in_degrees.any() and not area.projection.definition:
        raise MapError(
            f"{rows[in_degrees.argmax()].where}: the map {area.name} has no projection, so it cannot place "
            "longitudes and latitudes. Give x_m and y_m in a CSV file."
        )
    surroundings = widened(area.bounds_m, MAX_DISTANCE_M)
    projected = np.column_stack(area.from_lonlat(*given.T))
    fits = inside(projected, surroundings)
    fits_swapped = inside(np.column_stack(area.from_lonlat(*given.T[::-1])), surroundings)
    xy_m = np.where(in_degrees[:, None], projected, given)

    for index, row in enumerate(rows):
        shown = f"{row.where}: {row.position[0]}, {row.position[1]}"
        if not row.in_degrees and (fits | fits_swapped).all():
            raise MapError(f"{shown} looks like degrees, not metres. Name the columns lon and lat.")
        if row.in_degrees and not fits[index] and fits_swapped[index]:
            raise MapError(f"{shown} is on the map only with longitude and latitude swapped. Swap them back.")
        if not inside(xy_m[index : index + 1], surroundings)[0]:
            raise MapError(f"{shown} is more than {MAX_DISTANCE_M // 1000} km outside the map {area.name}.")
    return xy_m
