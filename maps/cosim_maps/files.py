"""Telling what a file holds, reading compressed XML, and hashing content."""

import bz2
import gzip
import hashlib
import re
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from cosim_maps.errors import MapError

MANIFEST = "map.json"
MAX_OSM_MB = {"pbf": 200, "bz2": 300, "gz": 400, "xml": 4000}

Attributes = dict[str, str]


def container(path: Path) -> str:
    """`pbf`, `gz`, `bz2` or `xml`. By content, as downloads often come without their ending."""
    try:
        with path.open("rb") as file:
            head = file.read(512)
    except OSError as error:
        raise MapError(f"Cannot read {path}: {error.strerror}.") from error
    if not head:
        raise MapError(f"{path} is empty.")
    if head[6:15] == b"OSMHeader":
        return "pbf"
    if re.search(rb"(?i)<(!doctype )?html", head):
        raise MapError(f"{path} is a web page, probably a download's error message. Download the map again.")
    if head.startswith(b"{"):
        raise MapError(f"{path} is JSON. Save the map as OpenStreetMap XML or pbf; Overpass gives XML for [out:xml].")
    return "gz" if head.startswith(b"\x1f\x8b") else "bz2" if head.startswith(b"BZh") else "xml"


@contextmanager
def reading(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a plain or compressed XML file. Damage found while reading becomes a `MapError`."""
    opener: Any = {"gz": gzip.open, "bz2": bz2.open}.get(container(path), open)
    try:
        with opener(path, "rb") as file:
            yield file
    except (SyntaxError, expat.ExpatError, EOFError, OSError, zlib.error, LookupError, ValueError) as error:
        raise MapError(f"{path} is cut short, damaged or in another format ({error}).") from error


def xml_elements(path: Path, unwanted: re.Pattern[bytes] | None = None) -> Iterator[tuple[str, Attributes]]:
    """Each element's tag and attributes, in constant memory.

    Whole elements that match `unwanted` are cut out before parsing. That only saves time: some still come.
    """
    found: list[tuple[str, Attributes]] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: found.append((tag, attributes))
    with reading(path) as file:
        for chunk in chain(iter(lambda: file.read(1 << 16), b""), [b""]):
            try:
                parser.Parse(unwanted.sub(b"", chunk) if unwanted else chunk, not chunk)
            except expat.ExpatError:
                if unwanted:  # fail again, with the true line number
                    deque(xml_elements(path), maxlen=0)
                raise
            yield from found
            found.clear()


def map_file(path: Path) -> Path:
    """The .sumocfg that a scenario's folder stands for, such as one from osmWebWizard. Other paths are kept."""
    if not path.is_dir() or (path / MANIFEST).exists():
        return path
    configs = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() == ".sumocfg")
    if len(configs) > 1:
        raise MapError(f"{path} holds several scenarios. Name one: {', '.join(file.name for file in configs)}.")
    if not configs:
        raise MapError(f"{path} holds neither a .sumocfg nor the {MANIFEST} of an import. Name the map file itself.")
    return configs[0]


def kind_of_map(path: Path) -> str:
    """`osm`, `graph` (GraphML), `net` (a SUMO network) or `config` (a .sumocfg), from the start of the file."""
    packing = container(path)
    root = "osm" if packing == "pbf" else next(xml_elements(path))[0]
    if root == "osm":
        if path.stat().st_size > MAX_OSM_MB[packing] * 1e6:
            raise MapError(
                f"{path} is over the limit of {MAX_OSM_MB[packing]} MB for its format. "
                "Cut your area out of it first, for example with `osmium extract`."
            )
        return root
    if root == "graphml":
        return "graph"
    if packing == "bz2":
        raise MapError(f"SUMO cannot read bz2. Unpack {path}.")
    if root == "net":
        return root
    if root.lower().endswith("configuration") or path.suffix == ".sumocfg":
        return "config"
    raise MapError(f"{path} holds <{root}>, not OpenStreetMap data, GraphML, a SUMO network or a .sumocfg.")


def map_name(path: Path) -> str:
    """The file's name without the endings of its format."""
    while path.suffix.lower() in (".osm", ".pbf", ".gz", ".bz2", ".xml", ".net", ".sumocfg", ".graphml"):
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
