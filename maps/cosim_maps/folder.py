"""The folder that holds a finished map, and how one comes into being all at once."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cosim_maps.errors import MapError
from cosim_maps.files import MANIFEST, content_hash
from cosim_maps.geometry import Geometry, load_geometry
from cosim_maps.interrupts import ending_cleanly
from cosim_maps.road_map import RoadMap

FORMAT_VERSION = 1
NET = "network.net.xml"
GEOMETRY = "geometry.npz"
SITES = "sites.json"
PREVIEW = "preview.png"
DOWNLOAD = "download.osm.gz"
GRAPH = "graph.graphml"


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `target` (absent or empty) on success, and vanishes otherwise."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with ending_cleanly(), _scratch_folder(target.parent) as scratch:
            folder = scratch / "map"
            folder.mkdir()
            yield folder
            if target.exists():  # kept rather than replaced: it may be someone's working directory
                require_empty(target)
                for file in sorted(folder.iterdir(), key=lambda file: file.name == MANIFEST):
                    shutil.move(file, target)
            else:
                folder.rename(target)
    except OSError as error:
        raise MapError(f"Cannot write to {target}: {error.strerror or error}.") from error


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that goes even after `kill -9`: a shell removes it once its pipe from this process closes."""
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=parent) as scratch:
        command = ["/bin/sh", "-c", 'read -r _; command -p rm -rf -- "$0"', scratch]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as sh:
            try:
                yield Path(scratch)
            finally:
                sh.kill()


def require_empty(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise MapError(f"{target} already exists and is not an empty folder. Choose another, or remove it.")


def save_map(folder: Path, geometry: Geometry) -> None:
    """Complete a folder that already holds the network."""
    geometry.save_geometry(folder / GEOMETRY)
    manifest = {
        "format_version": FORMAT_VERSION,
        "name": geometry.name,
        "credit": geometry.credit,
        "left_hand": geometry.left_hand,
        "net_hash": content_hash(folder / NET),
        "net_stamp": _stamp(folder / NET),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _stamp(path: Path) -> list[int]:
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns]


def load_map(folder: Path) -> tuple[RoadMap, bool]:
    """The folder's map, and whether its network has changed since it was written."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] != FORMAT_VERSION:
            raise MapError(
                f"{folder} has map format {manifest['format_version']}, and this version reads format "
                f"{FORMAT_VERSION}. Import the map again."
            )
        # Hashing a large network takes a while, so trust an unchanged size and time, as git does.
        untouched = manifest["net_stamp"] == _stamp(folder / NET)
        net_hash = manifest["net_hash"] if untouched else content_hash(folder / NET)
        changed = net_hash != manifest["net_hash"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MapError(f"{folder} is damaged or incomplete ({error}). Import the map again.") from error

    sites = [folder / SITES] if (folder / SITES).exists() else []
    road_map = RoadMap(
        **vars(load_geometry(folder / GEOMETRY)),
        net_file=folder / NET,
        fingerprint=net_hash[:12] + content_hash(folder / GEOMETRY, *sites)[:12],
        sites_file=sites[0] if sites else None,
    )
    return road_map, changed
