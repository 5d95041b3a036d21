"""A run's tables as CSV for spreadsheets, or as GeoJSON for a GIS, written a batch at a time."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from cosim.errors import CosimError
from cosim.folders import unused_folder, writing
from cosim.traces.run_folder import Run, load_run
from cosim_maps.folder import staged

_PIECE_ROWS, _MOST_THREADS = 20_000, 16


def export(run: Run | str | Path, *, out: str | Path, format: str = "csv") -> list[Path]:
    """Write a run's tables as CSV for a spreadsheet, or as GeoJSON for a GIS. The folder appears whole or not at all.

    Args:
        run: A run, or its folder.
        out: A folder that is new or empty.
        format: "csv" writes every table and the sites. "geojson" writes the devices and the sites as points.

    Returns:
        The files that were written.
    """
    run = run if isinstance(run, Run) else load_run(run)
    if format not in ("csv", "geojson"):
        raise CosimError(f"The format must be csv or geojson, not {format!r}.")
    if format == "geojson" and run.sites["lon"].isna().any():
        raise CosimError("This run's map has no projection, so it has no longitudes for GeoJSON. Export it as CSV.")
    folder = unused_folder(out, "export")
    tables = {name: _batches(run, name) for name in run.tables}
    tables["sites"] = iter([pa.Table.from_pandas(run.sites, preserve_index=False)])
    with staged(folder.absolute()) as draft, writing(folder):
        for name, batches in tables.items():
            if format == "csv":
                write_csv(batches, draft / f"{name}.csv")
            elif name in ("devices", "sites"):
                _write_points(batches, draft / f"{name}.geojson")
    return sorted(folder.iterdir())


def _batches(run: Run, name: str) -> Iterator[pa.Table]:
    for part in run.parts(name):
        try:
            with pq.ParquetFile(part) as file:
                yield from map(file.read_row_group, range(file.num_row_groups))
        except (pa.ArrowInvalid, OSError) as error:
            raise CosimError(f"{part} is damaged: {error}") from None


def write_csv(batches: Iterator[pa.Table], file: Path) -> None:
    """Write UTF-8 CSV in which lists are separated by spaces, a null is empty, and text is never a formula."""
    pieces = (batch.slice(start, _PIECE_ROWS) for batch in batches for start in range(0, len(batch) or 1, _PIECE_ROWS))
    with file.open("wb") as sink:
        sink.writelines(_on_all_cores(_csv, ((piece, not index) for index, piece in enumerate(pieces))))


def _on_all_cores(work: Callable[..., pa.Buffer], jobs: Iterator[tuple[object, ...]]) -> Iterator[pa.Buffer]:
    """The results in order. Only a few are made ahead, so that memory stays small."""
    threads, ahead = min(pa.cpu_count(), _MOST_THREADS), deque[Future[pa.Buffer]]()
    with ThreadPoolExecutor(threads) as pool:
        for job in jobs:
            ahead.append(pool.submit(work, *job))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def _csv(batch: pa.Table, header: bool) -> pa.Buffer:
    names, text = _cells(pa.chunked_array([batch.column_names])).to_pylist(), pa.BufferOutputStream()
    table = pa.table([_cells(values) for values in batch.columns], names)
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=header))
    return text.getvalue()


def _cells(values: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if pa.types.is_list(values.type):
        return pc.binary_join(values.cast(pa.list_(pa.string())), " ")
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_nan(values), None, values)
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        formulas = pc.match_substring_regex(pc.unique(values), r"^[=+\-@\t\r]")
        return pc.replace_substring_regex(values, r"^([=+\-@\t\r])", r"'\1") if pc.any(formulas).as_py() else values
    return values


def _write_points(batches: Iterator[pa.Table], file: Path) -> None:
    with file.open("w", encoding="utf-8") as sink:
        sink.write('{"type": "FeatureCollection", "features": [')
        separator = "\n"
        for batch in filter(len, batches):
            lon, lat = (_json(pc.round(batch[name], 7)) for name in ("lon", "lat"))
            pieces = ['{"type": "Feature", "geometry": {"type": "Point", "coordinates": [', lon, ", ", lat]
            for index, name in enumerate(batch.drop_columns(["lon", "lat"]).column_names):
                pieces += [", " if index else ']}, "properties": {', f'"{name}": ', _json(batch[name])]
            sink.write(separator + ",\n".join(pc.binary_join_element_wise(*pieces, "}}", "").to_pylist()))
            separator = ",\n"
        sink.write("\n]}\n")


def _json(values: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Each value as JSON. A real number always has a point or exponent, from which a GIS tells its column's type."""
    if pa.types.is_floating(values.type):
        text = pc.if_else(pc.is_finite(values), values.cast(pa.string()), None).fill_null("null")
        return pc.if_else(
            pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), pc.binary_join_element_wise(text, ".0", ""), text
        )
    if pa.types.is_integer(values.type):
        return values.cast(pa.string())
    if pa.types.is_list(values.type):
        return pa.array(map(json.dumps, values.to_pylist()))
    names = values.combine_chunks().dictionary_encode()
    return pa.array(json.dumps(name, ensure_ascii=False) for name in names.dictionary.to_pylist()).take(names.indices)
