"""Keeping the cache under its size limit, without taking anything from a process that uses it.

A process holds an entry by a shared lock on one byte of the file `in-use`, and removing the entry needs that byte
alone. The system lets go of a process's locks however it ends.
"""

import fcntl
import math
import os
import re
import shutil
import threading
import zlib
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from cosim_maps.errors import MapError

LIMIT_GB = 10.0

# Only what can be made again, and only under the names that we give: the user may keep their own files beside it.
_KINDS = ("maps", "demand", "replays", "tracks", "experiment-files")
_OUR_NAME = re.compile(r"(scenario-|v\d+-)?[0-9a-f]{20,}(-\d+)?")

_guard = threading.Lock()  # a process's own locks never stand in each other's way
_descriptors: dict[Path, int] = {}  # never closed, which would drop every lock on the file
_held: Counter[Path] = Counter()


def hold(entry: Path) -> None:
    """Keep `CACHE/KIND/NAME`, which need not exist yet, until `release` or the end of this process."""
    name = _name(entry)
    with _guard, suppress(OSError):  # where nothing can be locked, nothing is removed either
        _held[name] += 1
        _lock(name, fcntl.LOCK_SH)
        os.utime(entry)


def release(entry: Path) -> None:
    """Undo one `hold`."""
    name = _name(entry)
    with _guard, suppress(OSError):
        _held[name] -= 1
        if not _held[name]:
            _lock(name, fcntl.LOCK_UN)


def trim(cache_dir: Path) -> None:
    """Remove the least recently used entries that nobody holds, until the rest fit into `$COSIM_CACHE_GB`."""
    limit_bytes = _limit_gb() * 1e9
    paths: dict[Path, list[Path]] = defaultdict(list)
    size_bytes: Counter[Path] = Counter()
    used_s: dict[Path, float] = defaultdict(float)
    for path in (path for kind in _KINDS for path in cache_dir.resolve().glob(f"{kind}/*")):
        name = path.parent / path.name.partition(".")[0]
        if _OUR_NAME.fullmatch(name.name):
            with suppress(OSError):  # another process is changing it
                stat = path.lstat()
                # Listing a folder, as we do here, counts as an access.
                used_s[name] = max(used_s[name], stat.st_mtime, 0 if path.is_dir() else stat.st_atime)
                paths[name].append(path)
                size_bytes[name] += sum(file.lstat().st_size for file in (path, *path.rglob("*")))
    excess_bytes = size_bytes.total() - limit_bytes
    for name in sorted(paths, key=used_s.__getitem__):
        if excess_bytes <= 0:
            break
        with suppress(OSError):  # another process holds it, or it is not ours to remove
            if _remove(name, paths[name]):
                excess_bytes -= size_bytes[name]


def _limit_gb() -> float:
    text, limit_gb = os.environ.get("COSIM_CACHE_GB") or LIMIT_GB, math.nan
    with suppress(ValueError):
        limit_gb = float(text)
    if not limit_gb >= 0:
        raise MapError(f"COSIM_CACHE_GB must be a number of gigabytes, such as 10 or 0.5, not {text!r}.")
    return limit_gb


def _remove(name: Path, paths: list[Path]) -> bool:
    with _guard:
        if _held[name]:
            return False
        _lock(name, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            for path in paths:
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink(missing_ok=True)
        finally:
            _lock(name, fcntl.LOCK_UN)
    return True


def _name(entry: Path) -> Path:
    """What an entry shares with its draft and its lock file, whichever path leads to the cache."""
    return entry.parent.parent.resolve() / entry.parent.name / entry.name.partition(".")[0]


def _lock(name: Path, operation: int) -> None:
    file = name.parent.parent / "in-use"
    if file not in _descriptors or not (file.exists() and os.path.samestat(os.fstat(_descriptors[file]), file.stat())):
        file.parent.mkdir(parents=True, exist_ok=True)
        _descriptors[file] = os.open(file, os.O_RDWR | os.O_CREAT, 0o666)
    fcntl.lockf(_descriptors[file], operation, 1, zlib.crc32(f"{name.parent.name}/{name.name}".encode()) // 2)


def _hold_after_fork() -> None:
    """A child inherits no locks, and may outlive its parent."""
    _guard.release()
    for name in +_held:
        with suppress(OSError):
            _lock(name, fcntl.LOCK_SH)


os.register_at_fork(before=_guard.acquire, after_in_parent=_guard.release, after_in_child=_hold_after_fork)
