"""Opening a mobility file of any format, through caches, so that it is read once."""

import functools
import hashlib
import json
import uuid
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from cosim.cache import cache_dir
from cosim.errors import CosimWarning
from cosim.traffic.frame import TrafficError
from cosim.traffic.mobility.columns import open_csv, open_parquet
from cosim.traffic.mobility.fcd_xml import read_fcd_xml
from cosim.traffic.mobility.ns2 import read_ns2
from cosim.traffic.mobility.placing import OpenGround, Placed, on_map, on_open_ground
from cosim.traffic.mobility.samples import MAX_FILE_MB, Samples, check_size
from cosim.traffic.mobility.tables import read_table
from cosim.traffic.mobility.tracks import Tracks, join_tracks
from cosim_maps.cache_limit import hold, trim
from cosim_maps.csv_files import unpacked
from cosim_maps.road_map import RoadMap

TRACKS_VERSION = 1
"""Raise it when the same file would give other tracks; it keys the cache."""
FEWEST_ROWS_TO_CACHE = 100_000


def open_trace(path: Path, road_map: RoadMap | None, max_gap_s: float | None) -> Placed:
    """The file's tracks on this map, or on open ground. `max_gap_s` is the setting of that name."""
    key = _key(path, max_gap_s)
    if road_map is None or isinstance(road_map, OpenGround):
        placed = _on_open_ground(path, max_gap_s, key)[0]
    else:
        placed = _on_map(path, max_gap_s, key, road_map)
    for note in placed.tracks.notes:
        warnings.warn(f"{path} {note}", CosimWarning, stacklevel=1)
    return placed


def ground_under(path: Path, max_gap_s: float | None) -> OpenGround:
    """What takes the place of a map for this file."""
    return _on_open_ground(path, max_gap_s, _key(path, max_gap_s))[1]


def read_tracks(path: Path, max_gap_s: float | None = None) -> Tracks:
    """Read the file, without any cache."""
    check_size(path, MAX_FILE_MB)
    return join_tracks(path, _read_samples(path), max_gap_s)


def _read_samples(path: Path) -> Samples:
    with unpacked(path) as stream:
        head = stream.read(1 << 16)
    text = head.decode("utf-8-sig", "replace")
    if not text.strip():
        raise TrafficError(f"{path} is empty.")
    try:
        if head.startswith(b"PAR1"):
            return read_table(path, open_parquet(path))
        if text.lstrip("\ufffd\0 \t\r\n").startswith("<"):
            return read_fcd_xml(path)
        if "\0" in text:
            raise TrafficError(f'{path} is not UTF-8 text. Unpack it or, in a spreadsheet, save it as "CSV UTF-8".')
        return read_ns2(path) if "$node_(" in text else read_table(path, open_csv(path, text))
    except (pa.ArrowException, OSError) as error:
        raise TrafficError(f"{path} is damaged, or not a table of positions: {error}") from None


def _key(path: Path, max_gap_s: float | None) -> str:
    if not path.is_file():
        raise TrafficError(f"traffic.fcd_file: there is no file {path}.")
    stat = path.stat()
    identity = [TRACKS_VERSION, str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, max_gap_s]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]


@functools.lru_cache(maxsize=1)
def _on_map(path: Path, max_gap_s: float | None, key: str, road_map: RoadMap) -> Placed:
    return on_map(path, _tracks(path, max_gap_s, key), road_map)


@functools.lru_cache(maxsize=1)
def _on_open_ground(path: Path, max_gap_s: float | None, key: str) -> tuple[Placed, OpenGround]:
    return on_open_ground(path, _tracks(path, max_gap_s, key), key)


def _tracks(path: Path, max_gap_s: float | None, key: str) -> Tracks:
    entry = cache_dir() / "tracks" / f"{key}.npz"
    hold(entry)
    with suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return Tracks.load(entry)
    tracks = read_tracks(path, max_gap_s)
    if len(tracks.device) >= FEWEST_ROWS_TO_CACHE:
        entry.parent.mkdir(parents=True, exist_ok=True)
        draft = entry.with_name(f"{uuid.uuid4().hex}.part")
        try:
            with draft.open("wb") as file:
                tracks.save(file)
            draft.replace(entry)
        finally:
            draft.unlink(missing_ok=True)
        trim(cache_dir())
    return tracks
