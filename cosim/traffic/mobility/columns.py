"""Finding the columns of a table of positions, and reading them from CSV or Parquet."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cosim.traffic.frame import TrafficError
from cosim.traffic.mobility.samples import check_rows
from cosim_maps.csv_files import find_columns, is_gzip, letters

_OWNERS = ("vehicle", "veh", "person", "taxi", "cab", "car", "bus", "device", "user", "node", "driver", "agent")
_MORE_OWNERS = ("object", "track", "trip", "traj", "trajectory")


def _sumos(name: str) -> tuple[str, ...]:
    """SUMO prefixes its columns with the tag of the first row."""
    return *(tag + name for tag in ("vehicle", "person", "container")), name


# What people call each column, in order of preference, as `letters` gives it.
SPELLINGS = {
    "id": (
        *(owner + end for owner in _OWNERS for end in ("id", "no", "num", "number")),
        *("containerid", "mmsi", "vin", "imei", "uid", "plate", "id"),
        *(owner + "id" for owner in _MORE_OWNERS),
        *("device", "name", *_OWNERS),
    ),
    "time": (
        *("timesteptime", "times", "timestamp", "datetime", "time", "basedatetime", "gpstime", "unixtime", "epoch"),
        *("timeutc", "utctime", "timestamputc", "datetimeutc", "timestamps", "timesec", "seconds", "ts", "t", "utc"),
    ),
    "time_ms": ("timems", "timestampms"),
    "date": ("date",),
    "lon": ("lon", "lng", "long", "longitude", "londeg", "longitudedeg", "gpslon", "gpslng", "locationlong"),
    "lat": ("lat", "latitude", "latdeg", "latitudedeg", "gpslat", "locationlat"),
    "x_m": ("xm",),
    "y_m": ("ym",),
    "x": (*_sumos("x"), "posx", "xpos", "positionx", "easting", "utmx"),
    "y": (*_sumos("y"), "posy", "ypos", "positiony", "northing", "utmy"),
    "type": ("vehicleclass", "vclass", "class", *_sumos("type"), "vtype", "kind", "mode"),
    "speed_mps": ("speedmps",),
    "heading_deg": ("headingdeg",),
}
_SUMO_SPELLINGS = {name: _sumos(name) for name in ("speed", "angle", "pos", "lane", "edge")}
_POSITIONS = ("lon", "lat"), ("x_m", "y_m"), ("x", "y")
_T_DRIVE = ["id", "time", "lon", "lat"]


class Table(NamedTuple):
    header: list[str]
    columns: dict[str, int]
    """Where the columns are that we use, of which one pair gives the position."""
    batches: Iterator[dict[str, pa.Array]]


def open_parquet(path: Path) -> Table:
    import pyarrow.parquet

    def batches() -> Iterator[dict[str, pa.Array]]:
        with file:
            for batch in file.iter_batches(1 << 18, columns=[header[at] for at in columns.values()]):
                yield {name: batch[header[at]] for name, at in columns.items()}

    file = pyarrow.parquet.ParquetFile(path)
    check_rows(path, file.metadata.num_rows)
    header = file.schema_arrow.names
    if not (columns := _used_columns(path, header)):
        raise _no_header(path, ", ".join(header))
    return Table(header, columns, batches())


def open_csv(path: Path, head: str) -> Table:
    """`head` is the start of the file's text."""
    lines = re.split(r"\r\n|\r|\n", head)[:100]
    for above, line in enumerate(lines):
        for delimiter in ",;\t| ":
            if columns := _used_columns(path, header := _cells(line, delimiter)):
                first_row = next((_cells(row, delimiter) for row in lines[above + 1 :] if row.strip()), [])
                # Some programs end each row with a separator, but not the header.
                width = len(first_row) if not "".join(first_row[len(header) :]) else 0
                batches = _csv_batches(path, header, columns, delimiter, above + 1, max(width, len(header)))
                return Table(header, columns, batches)
    line = next((line for line in lines if line.strip()), "")
    for delimiter in ",;\t|":
        if len(cells := _cells(line, delimiter)) == 4 and re.match(r"\d+[-/.]\d+[-/.]\d+[ T]\d", cells[1]):
            columns = {name: at for at, name in enumerate(_T_DRIVE)}
            return Table(_T_DRIVE, columns, _csv_batches(path, _T_DRIVE, columns, delimiter, 0, 4))
    raise _no_header(path, line)


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]


def _no_header(path: Path, line: str) -> TrafficError:
    return TrafficError(
        f"{path} needs a header such as id,time,lon,lat or id,time,x,y, but begins with {line[:100]!r}. "
        "Nor is it FCD output or an ns-2 file."
    )


def _used_columns(path: Path, header: list[str]) -> dict[str, int]:
    """Empty if this is no header."""
    # A unit in brackets, as in "Time (UTC)", counts only where it is part of a known name.
    bare = [re.sub(r"[(\[].*", "", name) for name in header]
    columns = find_columns(bare, SPELLINGS) | find_columns(header, SPELLINGS)
    position = next((pair for pair in _POSITIONS if columns.keys() >= set(pair)), None)
    if position is None:
        return {}
    for name in {name for pair in _POSITIONS if pair != position for name in pair}:
        columns.pop(name, None)
    if "time_ms" in columns and columns.get("time", columns["time_ms"]) != columns["time_ms"]:
        del columns["time_ms"]
    # Anybody else's "speed" could be in km/h or knots.
    sumos = find_columns(header, _SUMO_SPELLINGS)
    if letters(header[0]) == "timesteptime" or sumos.keys() >= {"angle", "pos", "lane"}:
        columns |= sumos | {"timestep": columns.get("time", 0)}
    names = [letters(name) for name in header]
    if twice := [header[at] for at in columns.values() if names.count(names[at]) > 1]:
        raise TrafficError(f"{path} has two columns called {twice[0]}.")
    return columns


def _csv_batches(
    path: Path, header: list[str], columns: dict[str, int], delimiter: str, lines_above: int, width: int
) -> Iterator[dict[str, pa.Array]]:
    """The cells as text. Arrow sets rows of another length aside, and they come last."""
    uneven: list[list[str | None]] = []
    overlong: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        cells = _cells(row.text, delimiter)
        if "".join(cells[width:]):
            overlong.append(f"{row.text[:100]!r}")
            return "error"
        if not row.text.startswith("#"):
            uneven.append([(cells[at] or None) if at < len(cells) else None for at in columns.values()])
        return "skip"

    used = sorted({str(at) for at in columns.values()})
    options = (
        pyarrow.csv.ReadOptions(
            column_names=list(map(str, range(width))), skip_rows=lines_above, block_size=1 << 22, use_threads=False
        ),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(
            include_columns=used,
            column_types=dict.fromkeys(used, pa.string()),
            strings_can_be_null=True,
            null_values=[""],
        ),
    )
    x_at = next(columns[x] for x, _ in _POSITIONS if x in columns)
    try:
        with pa.input_stream(path, compression="gzip" if is_gzip(path) else None) as stream:
            for batch in pyarrow.csv.open_csv(stream, *options):
                if pc.any(repeats_header := pc.equal(batch[str(x_at)], header[x_at])).as_py():  # joined files
                    batch = batch.filter(pc.invert(repeats_header.fill_null(False)))
                yield {name: batch[str(at)] for name, at in columns.items()}
                check_rows(path, len(uneven))
    except pa.ArrowInvalid as error:
        if overlong:
            raise TrafficError(
                f"{path}: the row {overlong[0]} has more values than the header has columns. "
                "With decimal commas, separate the columns by semicolons."
            ) from None
        if "UTF8" in str(error):
            raise TrafficError(f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from None
        if not re.search("Empty CSV|Could not skip", str(error)):
            raise
    if uneven:
        yield {name: pa.array(cells, pa.string()) for name, *cells in zip(columns, *uneven, strict=True)}
