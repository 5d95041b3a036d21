"""Traffic that is recorded once, in the cache, and then read back at almost no cost.

A recording is a JSON header and then its frames, each behind its length and checksum.
"""

import hashlib
import json
import os
import struct
import zlib
from collections.abc import Callable
from typing import BinaryIO

from filelock import FileLock

from cosim.cache import cache_dir
from cosim.folders import writing
from cosim.traffic.frame import TrafficError
from cosim.traffic.live import SumoTraffic
from cosim_maps.cache_limit import hold, release, trim
from cosim_maps.road_map import RoadMap

FORMAT_VERSION = 4
_ENTRY = struct.Struct("<II")


class Replay(SumoTraffic):
    """The frames of `start(steps)`, which must depend on nothing but `identity`.

    A recording that is missing, damaged or too short is made again, even if the damage shows only mid-run.
    """

    def __init__(
        self, road_map: RoadMap, identity: list[object], start: Callable[[int], SumoTraffic], steps: int
    ) -> None:
        super().__init__(road_map)
        key = hashlib.sha256(json.dumps([FORMAT_VERSION, identity]).encode()).hexdigest()[:32]
        self._path = cache_dir() / "replays" / f"{key}.frames"
        self._start, self._steps = start, steps
        self._position, self._size, self._closed = 0, 0, False
        self._file: BinaryIO | None = None
        self._source: SumoTraffic | None = None
        hold(self._path)
        if not self._open():
            self._source = start(steps)  # so that it warms up while the caller gets ready

    def next_message(self) -> bytes:
        message = self._read() or self._recover()
        self._position += 1
        return message

    def close(self) -> None:
        if not self._closed:
            release(self._path)
        self._closed = True
        for held in (self._file, self._source):
            if held:
                held.close()
        self._file = self._source = None

    def _open(self) -> bool:
        """Open the recording at the current position, if it is long enough."""
        if self._file:
            self._file.close()
        try:
            self._file = self._path.open("rb")
        except FileNotFoundError:
            self._file = None
            return False
        self._size = os.fstat(self._file.fileno()).st_size
        if header := self._read():
            frames, self.sumo_version = json.loads(header)
            if frames >= self._steps and all(self._read() for _ in range(self._position)):
                return True
        self._file.close()
        self._file = None
        return False

    def _read(self) -> bytes | None:
        """The next entry, or None if there is none or it is damaged."""
        if not self._file or len(prefix := self._file.read(_ENTRY.size)) < _ENTRY.size:
            return None
        size, checksum = _ENTRY.unpack(prefix)
        if size > self._size:
            return None
        data = self._file.read(size)
        return data if len(data) == size and zlib.crc32(data) == checksum else None

    def _recover(self) -> bytes:
        if self._closed:
            raise TrafficError("This traffic source is closed.")
        with writing(self._path.parent), FileLock(self._path.with_suffix(".lock")):  # which makes the folder
            # Another process may have recorded it while we waited.
            if not (data := self._open() and self._read()):
                self._record()
                data = self._open() and self._read()
                trim(cache_dir())
        if self._source:
            self._source.close()
            self._source = None
        if not data:
            raise TrafficError(f"{self._path} cannot be read back. Is its disk failing?")
        return data

    def _record(self) -> None:
        source, self._source = self._source or self._start(self._steps), None
        draft = self._path.with_suffix(".part")
        try:
            with source, draft.open("wb") as file:
                _write(file, json.dumps([self._steps, source.sumo_version]).encode())
                for _ in range(self._steps):
                    _write(file, source.next_message())
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)


def _write(file: BinaryIO, data: bytes) -> None:
    file.write(_ENTRY.pack(len(data), zlib.crc32(data)) + data)
