"""Tables of id, time and position: SUMO's CSV and Parquet output, GPS logs, and lists of fixed users."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cosim.traffic.classes import CLASS_INDEX, class_of_type
from cosim.traffic.frame import TrafficError
from cosim.traffic.mobility.cells import has_decimal_commas, is_text, numbers, seconds, without_thousands_points
from cosim.traffic.mobility.columns import Table
from cosim.traffic.mobility.samples import Samples, Units, check_rows, seated, timesteps_of
from cosim_maps.csv_files import letters
from cosim_maps.geometry import Floats

_NUMBERS = {"lon", "lat", "x_m", "y_m", "x", "y", "speed_mps", "heading_deg", "speed", "angle", "pos"}
_PEDESTRIAN = CLASS_INDEX["pedestrian"]

Columns = dict[str, pa.ChunkedArray]


def read_table(path: Path, table: Table) -> Samples:
    """The rows that have a position."""
    where = {name: f"{path}, column {table.header[at]}" for name, at in table.columns.items()}
    columns = _gather(path, table, where)
    units: Units = "degrees" if "lon" in columns else "metres" if "x_m" in columns else "unknown"
    x, y = (_take(columns, *names) for names in (("lon", "x_m", "x"), ("lat", "y_m", "y")))
    assert x is not None and y is not None
    time_s = _times_s(columns, where)
    ids, device = _labels(columns.pop("id")) if "id" in columns else _unnamed(len(x), time_s is None)
    types, type_of = _labels(columns.pop("type")) if "type" in columns else ([""], np.zeros(len(x), np.int32))
    classes = np.array([*map(class_of_type, types)], np.int8)[type_of]
    speed_mps, heading_deg = (_take(columns, *names) for names in (("speed_mps", "speed"), ("heading_deg", "angle")))
    pa.default_memory_pool().release_unused()
    samples = Samples(
        ids,
        device,
        classes,
        np.zeros(len(x)) if time_s is None else time_s,
        x,
        y,
        "waypoints" if time_s is None else "log",
        units,
        speed_mps=None if speed_mps is None else speed_mps.astype(np.float32),
        heading_deg=None if heading_deg is None else heading_deg.astype(np.float32),
    )
    if "timestep" in table.columns:
        is_container = np.array([name == "DEFAULT_CONTAINERTYPE" for name in types])[type_of]
        return _of_sumo(samples, columns, table.header, is_container)

    samples = _with_plain_ids(samples)
    present = np.column_stack([np.isfinite(x), np.isfinite(y), np.isfinite(samples.time_s)])
    whole = np.asarray(present.all(axis=1)) & np.array([bool(name) for name in samples.ids])[samples.device]
    if not whole.any():
        raise TrafficError(f"{path} has no row with a value in each of {', '.join(table.header)[:200]}.")
    if left_out := np.count_nonzero(~whole & (present[:, :2].any(axis=1) | (present[:, 2] & (time_s is not None)))):
        samples.notes.append(f"has {left_out:,} rows without an id, a time or a position, which are left out.")
    samples = samples.where(whole)
    if time_s is None:
        _check_fixed_users(path, table, samples)
    return samples


def _gather(path: Path, table: Table, where: dict[str, str]) -> Columns:
    """Each batch is made compact as it comes, so that the file's text is never in memory at once."""
    chunks: dict[str, list[pa.Array]] = defaultdict(list)
    rows = 0
    for batch in table.batches:
        batch.pop("timestep", None)
        if any(has_decimal_commas(batch[name]) for name in batch.keys() & {*_NUMBERS, "time"}):
            large = {"x_m", "y_m", "x", "y", "time", "time_ms"}
            batch |= {
                name: without_thousands_points(batch[name]) for name in batch.keys() & large if is_text(batch[name])
            }
        for name, column in batch.items():
            if pa.types.is_dictionary(column.type):
                column = column.dictionary_decode()
            if name in _NUMBERS:
                column = pa.array(numbers(column, where[name], may_be_large=name not in ("lon", "lat")))
            elif name in ("lane", "edge"):
                column = pc.not_equal(column.cast(pa.string()), "").fill_null(False)
            elif name in ("id", "type"):
                column = pc.utf8_trim(column.cast(pa.string()), ' \t"\N{NO-BREAK SPACE}').fill_null("")
                column = column.dictionary_encode()
            chunks[name].append(column)
        rows += len(column)
        check_rows(path, rows)
    if not rows:
        raise TrafficError(f"{path} has no rows.")
    return {name: pa.chunked_array(parts) for name, parts in chunks.items()}


def _take(columns: Columns, *names: str) -> Floats | None:
    return next((columns.pop(name).to_numpy() for name in names if name in columns), None)


def _labels(column: pa.ChunkedArray) -> tuple[list[str], NDArray[np.int32]]:
    joined = column.unify_dictionaries().combine_chunks()
    return joined.dictionary.to_pylist(), joined.indices.to_numpy()


def _unnamed(rows: int, fixed: bool) -> tuple[list[str], NDArray[np.int32]]:
    """Without ids, each row is a fixed user, or all rows are one device's track."""
    if fixed:
        return [f"device.{row}" for row in range(rows)], np.arange(rows, dtype=np.int32)
    return ["device.0"], np.zeros(rows, np.int32)


def _with_plain_ids(samples: Samples) -> Samples:
    """One id, however its letters are encoded, and 7 for the 7.0 that pandas writes in a column with a gap."""
    ids = [normalize("NFKC", name) for name in samples.ids]
    if all(re.fullmatch(r"(\d+\.0)?", name) for name in ids):
        ids = [name.removesuffix(".0") for name in ids]
    if ids == samples.ids:
        return samples
    distinct, index = np.unique(ids, return_inverse=True)
    return replace(samples, ids=distinct.tolist(), device=index.astype(np.int32)[samples.device])


def _times_s(columns: Columns, where: dict[str, str]) -> Floats | None:
    if "time_ms" in columns:
        return numbers(columns.pop("time_ms"), where["time_ms"]) / 1000
    if "time" not in columns:
        return seconds(columns.pop("date"), where["date"]) if "date" in columns else None
    time, date = columns.pop("time"), columns.pop("date", None)
    time_s = seconds(time, where["time"])
    if date is not None and np.nanmax(time_s, initial=0) <= 86_400:
        if not is_text(date) and not pa.types.is_temporal(date.type):
            date = date.cast(pa.string())
        if is_text(date):  # 20200301 would pass for a number of seconds.
            date = pc.replace_substring_regex(date, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        time_s = time_s + seconds(date, where["date"])
    return time_s


def _of_sumo(samples: Samples, columns: Columns, header: list[str], is_container: NDArray[np.bool_]) -> Samples:
    """SUMO writes vehicles, persons and containers to the same columns, and an empty row for an empty timestep."""
    nowhere = np.zeros(len(is_container), bool)
    on_lane, on_edge = (np.asarray(columns.get(name, nowhere)) for name in ("lane", "edge"))
    is_person = samples.vehicle_class == _PEDESTRIAN
    if on_lane.any() or "person_x" in header:  # The mesoscopic model puts vehicles on edges too.
        is_person |= on_edge & ~on_lane
    samples = replace(
        samples,
        vehicle_class=np.where(is_person, _PEDESTRIAN, samples.vehicle_class).astype(np.int8),
        sampling="timesteps",
        timesteps_s=timesteps_of(samples.time_s[np.isfinite(samples.time_s)]),
        on_lanes=bool(on_lane.any()),
    )
    there = np.isfinite(samples.x + samples.y + samples.time_s) & ~is_container
    return samples.where(there & ~seated(samples, is_person | is_container, _take(columns, "pos")))


def _check_fixed_users(path: Path, table: Table, samples: Samples) -> None:
    """A log whose time column has a name that we do not know must not pass for a list of fixed users."""
    others = [name for at, name in enumerate(table.header) if name and at not in table.columns.values()]
    repeated = len(np.unique(samples.device)) < len(samples.device)
    if repeated or ("id" not in table.columns and any("time" in letters(name) for name in others)):
        raise TrafficError(
            f"{path} looks like a log, but none of its columns ({', '.join(table.header)[:200]}) is known as the time. "
            "Call that column `time`. A list of fixed users has one row for each id."
        )
    if others and "id" not in table.columns:
        samples.notes.append("has no column called id or time, so each row is taken for a fixed user.")
