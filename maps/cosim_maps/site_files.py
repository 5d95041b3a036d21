"""Reading a user's own sites from CSV or GeoJSON."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from cosim_maps.errors import MapError
from cosim_maps.geometry import Floats, Geometry, extent, inside

MAX_FILE_MB = 20
MAX_DISTANCE_M = 5000  # from the study area

# What people call each column, in lower case and without spaces or punctuation.
_COLUMNS = {
    "lon": ("lon", "lng", "long", "longitude", "londeg", "longitudedeg"),
    "lat": ("lat", "latitude", "latdeg", "latitudedeg"),
    "x": ("xm", "x"),
    "y": ("ym", "y"),
    "name": ("name", "sitename", "site", "id"),
    "kind": ("kind",),
    "type": ("type", "sitetype"),
}
_IS_BASE_STATION = {"": False, "rsu": False, "roadsideunit": False, "basestation": True, "bs": True}


class Group(NamedTuple):
    """Sites of one kind. An empty name is yet to be given."""

    names: list[str]
    xy_m: Floats

    @classmethod
    def unnamed(cls, xy_m: Floats) -> "Group":
        return cls([""] * len(xy_m), xy_m)


class _Row(NamedTuple):
    where: str
    in_degrees: bool
    position: tuple[float, float]
    name: str
    is_base_station: bool


def read_site_file(path: Path, area: Geometry) -> tuple[Group, Group]:
    """The file's RSUs and its base stations, each in the file's order."""
    try:
        if path.stat().st_size > MAX_FILE_MB * 1e6:
            raise MapError(f"{path} is over the limit of {MAX_FILE_MB} MB for a site file.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise MapError(f"Cannot read the site file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise MapError(f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from error

    records = _geojson_records(path, text) if text.lstrip().startswith("{") else _csv_records(path, text)
    rows = [_row(f"{path}, {where}", record) for where, record in records]
    if not rows:
        raise MapError(f"{path} lists no sites.")
    xy_m = _on_map(rows, area)
    is_station = np.array([row.is_base_station for row in rows])
    return (
        Group([row.name for row in rows if not row.is_base_station], xy_m[~is_station]),
        Group([row.name for row in rows if row.is_base_station], xy_m[is_station]),
    )


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", normalize("NFKC", text).lower())


def _find_columns(header: list[str]) -> dict[str, int]:
    """The position of each column that we know. Its spellings are in order of preference."""
    cells = [_bare(cell) for cell in header]
    return {
        column: cells.index(spelling)
        for column, spellings in _COLUMNS.items()
        for spelling in reversed(spellings)
        if spelling in cells
    }


def _csv_records(path: Path, text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The header is the first line that names both coordinates, and its separator is the file's."""
    try:
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for header in reader:
                columns = _find_columns(header)
                if not ({"lon", "lat"} <= columns.keys() or {"x", "y"} <= columns.keys()):
                    continue
                for cells in reader:
                    if not "".join(cells).strip() or cells == header:
                        continue
                    if "".join(cells[len(header) :]).strip():
                        raise MapError(
                            f"{path}, line {reader.line_num} has more values than the header has columns. "
                            "With decimal commas, separate the columns by semicolons."
                        )
                    cells.extend([""] * len(header))
                    yield f"line {reader.line_num}", {name: cells[at] for name, at in columns.items()}
                return
    except csv.Error as error:
        raise MapError(f"{path} is not a CSV file: {error}.") from error
    raise MapError(f"{path} needs a header with the columns lon and lat, or x_m and y_m.")


def _geojson_records(path: Path, text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        document = json.loads(text)
        for number, feature in enumerate(document.get("features", [document]), start=1):
            geometry = feature.get("geometry", feature) or {}
            if geometry.get("type") not in ("Point", "MultiPoint"):
                raise MapError(
                    f"{path}, feature {number} is a {geometry.get('type')}, but a site is a Point."
                )
            properties = feature.get("properties") or {}
            values, columns = list(properties.values()), _find_columns(list(properties))
            labels: dict[str, Any] = {
                name: values[columns[name]] for name in ("name", "kind", "type") if name in columns
            }
            points = geometry["coordinates"]
            for lon, lat, *_ in [points] if geometry["type"] == "Point" else points:
                yield f"feature {number}", {**labels, "lon": lon, "lat": lat}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise MapError(f"{path} is not valid GeoJSON: {error}.") from error


def _row(where: str, record: dict[str, Any]) -> _Row:
    cells = {column: "" if value is None else str(value).strip() for column, value in record.items()}

    def number(column: str) -> float:
        text = normalize("NFKC", cells[column])
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("°"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise MapError(f"{where}: {column} is {cells[column]!r}, which is not a number.")
        if column in ("x", "y") and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
            raise MapError(
                f"{where}: the comma in {cells[column]!r} could mark thousands or decimals. "
                "Write the number with a decimal point, and without a thousands separator."
            )
        return value

    kind = _bare(cells.get("kind", ""))
    if kind not in _IS_BASE_STATION:
        raise MapError(f"{where}: kind is {cells['kind']!r}, but must be rsu or base_station.")
    # A column called type may mean anything, so it counts only where it says base station.
    is_base_station = _IS_BASE_STATION.get(kind or _bare(cells.get("type", "")), False)
    has_metres = "x" in cells and "y" in cells
    in_degrees = "lon" in cells and "lat" in cells and bool(cells["lon"] or cells["lat"] or not has_metres)
    position = (number("lon"), number("lat")) if in_degrees else (number("x"), number("y"))
    return _Row(where, in_degrees, position, cells.get("name", ""), is_base_station)


def _on_map(rows: list[_Row], area: Geometry) -> Floats:
    """The rows' positions in the map's metres, refusing those that cannot be meant."""
    given = np.array([row.position for row in rows])
    in_degrees = np.array([row.in_degrees for row in rows])
    if in_degrees.any() and not area.projection.definition:
        raise MapError(
            f"{rows[in_degrees.argmax()].where}: the map {area.name} has no projection, so it cannot place "
            "longitudes and latitudes. Give x_m and y_m in a CSV file."
        )
    surroundings = extent(np.reshape(area.bounds_m, (2, 2)), margin=MAX_DISTANCE_M)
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
