"""The formats that lists of sites come in: CSV, OpenCelliD's exports, GeoJSON and SUMO's points of interest."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosim_maps.csv_files import csv_records, find_columns, is_gzip, letters, read_text, unpacked
from cosim_maps.errors import CosimWarning, MapError
from cosim_maps.files import xml_elements
from cosim_maps.geometry import Box, inside

MAX_FILE_MB = 20
MAX_OPENCELLID_MB = {None: 5000, "gzip": 1500}
MAX_CELLS_NEAR_MAP = 1_000_000

IS_BASE_STATION = {"rsu": False, "roadsideunit": False, "basestation": True, "bs": True}

# What people call each column, in lower case and without spaces or punctuation.
_LABELS = {
    "name": ("name", "sitename", "site", "siteid", "id"),
    "kind": ("kind",),
    "type": ("type", "sitetype"),
    "range_m": ("rangem", "radiusm", "coveragem"),
    "range_km": ("rangekm", "radiuskm", "coveragekm"),
    "height_m": ("heightm", "antennaheightm"),
    "cpu_hz": ("cpuhz",),
    "cpu_ghz": ("cpughz",),
}
_WITHOUT_UNIT = {"range": "range_m", "radius": "range_m", "height": "height_m", "cpu": "cpu_hz"}
_PROPERTIES = _LABELS | {name: (name,) for name in _WITHOUT_UNIT}
_CELL_COLUMNS = ("radio", "mcc", "net", "cell")
_COLUMNS = {
    "lon": ("lon", "lng", "long", "longitude", "londeg", "longitudedeg"),
    "lat": ("lat", "latitude", "latdeg", "latitudedeg"),
    "x_m": ("xm", "x"),
    "y_m": ("ym", "y"),
    **_PROPERTIES,
    **{name: (name,) for name in _CELL_COLUMNS},
}
_COORDINATES = (("lon", "lat"), ("x_m", "y_m"))

_OPENCELLID = "radio,mcc,net,area,cell,unit,lon,lat,range,samples,changeable,created,updated,averageSignal"
_CELL_ROW = re.compile(r'(?i)[" ]*(?:GSM|UMTS|CDMA|LTE|NR|NBIOT)[" ]*([,;\t|])(?:[-\d." ]*\1){5}')

Record = tuple[str, dict[str, str]]
"""A row's place in its file, and the text of the columns that we know."""


class Listing(NamedTuple):
    """A file's rows, and the number of others that were passed over as too far away."""

    records: list[Record]
    far_rows: int = 0


def read_listing(path: Path, around: Box | None) -> Listing:
    """The rows of a file in any of the formats, which is told from its content.

    Of an export too large to hold, only the rows in the box `around` (W, S, E, N) are read, and none without one.
    """
    with unpacked(path) as file:
        content = file.read(MAX_FILE_MB * 10**6 + 1)
    start = content[:1000].decode("utf-8-sig", errors="replace").lstrip()
    if len(content) > MAX_FILE_MB * 10**6:
        has_header = start.startswith(_OPENCELLID)
        if has_header or _CELL_ROW.match(start):
            return _large_export(path, has_header, around)
        raise MapError(f"{path} is over the limit of {MAX_FILE_MB} MB. Cut it down to the sites of your region.")
    if start.startswith("<"):
        return Listing(_points_of_interest(path))
    text = read_text(path, MAX_FILE_MB)
    if start.startswith("{"):
        return Listing(list(_geojson_records(path, text)))
    headless = _CELL_ROW.match(start)  # as OpenCelliD's files for single countries are
    header = _OPENCELLID.replace(",", headless[1]) if headless else ""
    return Listing(list(csv_records(path, text, _COLUMNS, _COORDINATES, header)))


def is_cell(cells: dict[str, str]) -> bool:
    """Whether a row is one of OpenCelliD's."""
    return all(column in cells for column in _CELL_COLUMNS)


def warn_of_missing_units(path: Path, records: Sequence[Record]) -> None:
    """OpenCelliD's `range` is passed over in silence: it tells how far apart a cell was heard, and is no setting."""
    for name, meant in _WITHOUT_UNIT.items():
        if any(cells.get(name) and not cells.get(meant) and not is_cell(cells) for _, cells in records):
            text = f"{path}: `{name}` names no unit, so it is not used. To use it, call it {meant}."
            warnings.warn(text, CosimWarning, stacklevel=2)


def _large_export(path: Path, has_header: bool, around: Box | None) -> Listing:
    import pyarrow as pa
    import pyarrow.csv

    packing = "gzip" if is_gzip(path) else None
    if path.stat().st_size > (limit_mb := MAX_OPENCELLID_MB[packing]) * 1e6:
        raise MapError(f"{path} is over the limit of {limit_mb:,} MB. Download the file of one country.")
    if around is None:
        return Listing([], far_rows=1)
    types = {"lon": pa.float64(), "lat": pa.float64()} | dict.fromkeys(_CELL_COLUMNS, pa.string())
    layout = pyarrow.csv.ReadOptions(column_names=None if has_header else _OPENCELLID.split(","))
    columns = pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types))
    records: list[Record] = []
    rows = 0
    try:
        with pa.input_stream(path, packing) as stream:
            for batch in pyarrow.csv.open_csv(stream, layout, convert_options=columns):
                lonlat = np.column_stack([batch[name].to_numpy(zero_copy_only=False) for name in ("lon", "lat")])
                near = np.flatnonzero(inside(lonlat, around))
                if len(records) + len(near) > MAX_CELLS_NEAR_MAP:
                    raise MapError(f"{path} is over the limit of {MAX_CELLS_NEAR_MAP:,} cells around the map.")
                for line, cells in zip(near + rows + 1 + has_header, batch.take(near).to_pylist(), strict=True):
                    records.append((f"line {line}", {name: str(value) for name, value in cells.items()}))
                rows += len(batch)
    except (pa.ArrowInvalid, OSError) as error:
        raise MapError(f"{path} is cut short, or not as OpenCelliD publishes it ({error!s:.200}).") from error
    return Listing(records, rows - len(records))


def _known(properties: dict[str, object]) -> dict[str, str]:
    values = list(properties.values())
    columns = find_columns(list(properties), _PROPERTIES)
    return {name: "" if values[at] is None else str(values[at]).strip() for name, at in columns.items()}


def _geojson_records(path: Path, text: str) -> Iterator[Record]:
    try:
        document = json.loads(text)
        for count, feature in enumerate(document.get("features", [document]), start=1):
            geometry = feature.get("geometry", feature) or {}
            if geometry.get("type") not in ("Point", "MultiPoint"):
                raise MapError(f"{path}, feature {count} is a {geometry.get('type')}, but a site is a Point.")
            labels = _known(feature.get("properties") or {})
            points = geometry["coordinates"]
            for lon, lat, *_ in [points] if geometry["type"] == "Point" else points:
                yield f"feature {count}", labels | {"lon": str(lon), "lat": str(lat)}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise MapError(f"{path} is not valid GeoJSON: {error}.") from error


def _points_of_interest(path: Path) -> list[Record]:
    """A <poi>'s equipment is in its <param>s: its own `height` is that of its picture."""
    places = {"lon": "lon", "lat": "lat", "x": "x_m", "y": "y_m", "lane": "lane", "pos": "pos", "posLat": "posLat"}
    records: list[Record] = []
    cells: dict[str, str] = {}
    for tag, attributes in xml_elements(path):
        if tag == "param":
            cells.update(_known({attributes.get("key", ""): attributes.get("value")}))
            continue
        cells = {}
        if tag == "poi":
            cells |= {"name": attributes.get("id", ""), "type": attributes.get("type", "")}
            cells |= {column: attributes[name] for name, column in places.items() if name in attributes}
            records.append((f"<poi> {cells['name'] or len(records) + 1}", cells))
    if not records:
        raise MapError(f"{path} holds no <poi> elements.")
    kinds = [letters(cells.get("kind") or cells["type"]) for _, cells in records]
    if IS_BASE_STATION.keys().isdisjoint(kinds):
        return records
    # Some are marked as sites, so those of other types are the shops and bus stops that share the file.
    sites = [record for record, kind in zip(records, kinds, strict=True) if not kind or kind in IS_BASE_STATION]
    if others := len(records) - len(sites):
        warnings.warn(f"{path}: left out {others:,} <poi> of other types than sites'.", CosimWarning, stacklevel=2)
    return sites
