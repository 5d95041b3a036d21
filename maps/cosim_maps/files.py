"""Telling what a file holds, reading compressed XML, and hashing content."""

import bz2
import gzip
import hashlib
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from cosim_maps.errors import MapError

OnElement = Callable[[str, dict[str, str]], None]
Pieces = Callable[[bytes], list[memoryview]]


class EnoughRead(Exception):
    """Raised by a handler of `scan_xml` to skip the rest of the file."""


def container(path: Path) -> str:
    """`pbf`, `gz`, `bz2` or `xml`. By content, as downloads often come without their ending."""
    try:
        with path.open("rb") as file:
            head = file.read(16)
    except OSError as error:
        raise MapError(f"Cannot read {path}: {error.strerror}.") from error
    if not head:
        raise MapError(f"{path} is empty.")
    if head[6:15] == b"OSMHeader":
        return "pbf"
    return "gz" if head.startswith(b"\x1f\x8b") else "bz2" if head.startswith(b"BZh") else "xml"


@contextmanager
def reading(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a plain or compressed XML file. Damage found while reading becomes a `MapError`."""
    opener: Any = {"gz": gzip.open, "bz2": bz2.open}.get(container(path), open)
    try:
        with opener(path, "rb") as file:
            yield file
    except (expat.ExpatError, EOFError, OSError, zlib.error) as error:
        raise MapError(f"{path} is cut short, damaged or not a map ({error}).") from error


def scan_xml(path: Path, on_element: OnElement, pieces: Pieces | None = None) -> None:
    """Call `on_element(tag, attributes)` for each element, or for those in the `pieces` of the content."""
    parser = expat.ParserCreate()
    parser.StartElementHandler = on_element
    try:
        with reading(path) as file, suppress(EnoughRead):
            if pieces is None:
                parser.ParseFile(file)
            else:
                for piece in pieces(file.read()):
                    parser.Parse(piece)
    except (KeyError, ValueError) as error:
        raise MapError(f"{path} has a missing or wrong attribute ({error}).") from error


def kind_of_map(path: Path) -> str:
    """`osm`, `net` (a SUMO network) or `config` (a .sumocfg)."""
    if container(path) == "pbf":
        return "osm"
    roots = []

    def note_root(tag: str, _: dict[str, str]) -> None:
        roots.append(tag)
        raise EnoughRead

    scan_xml(path, note_root)
    root = roots[0].lower()
    if root in ("osm", "net"):
        return root
    if root.endswith("configuration") or path.suffix == ".sumocfg":
        return "config"
    if root == "html":
        raise MapError(f"{path} is a web page, probably a download's error message. Download the map again.")
    raise MapError(f"{path} holds <{roots[0]}>, not OpenStreetMap data, a SUMO network or a .sumocfg.")


def map_name(path: Path) -> str:
    """The file's name without the endings of its format."""
    while path.suffix.lower() in (".osm", ".pbf", ".gz", ".bz2", ".xml", ".net", ".sumocfg"):
        path = path.with_suffix("")
    return path.name


def content_hash(*paths: Path) -> str:
    """One hash of these files' bytes. A process reads an unchanged file only once."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            stat = path.stat()
            digest.update(_file_hash(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)))
        except OSError as error:
            raise MapError(f"Cannot read {path}: {error.strerror}.") from error
    return digest.hexdigest()[:24]


@lru_cache(maxsize=256)
def _file_hash(path: Path, _version: tuple[int, ...]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
