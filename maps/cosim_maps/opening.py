"""Opening a map of any kind, through a cache so that the slow work is done once."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from cosim_maps.cache_limit import hold, trim
from cosim_maps.errors import MapError
from cosim_maps.files import content_hash, kind_of_map, map_file, map_name
from cosim_maps.folder import GEOMETRY, NET, load_map, save_map, staged
from cosim_maps.geometry import Geometry, load_geometry
from cosim_maps.road_map import RoadMap
from cosim_maps.shipped import SHIPPED_MAPS
from cosim_maps.sumo_files import config_inputs, read_net
from cosim_maps.sumo_tools import sumo_home

# Raise this when the same input would give another network or geometry, so that caches are not reused.
RECIPE = 3

T = TypeVar("T")


def open_map(source: str | Path, cache_dir: Path) -> RoadMap:
    """Open a shipped map by name, an OSM or GraphML file, an import, a SUMO network, or a .sumocfg or its folder.

    Only `cache_dir` is written to, and any number of processes may share it.
    """
    if source in ("helsinki", "portland", "porto", "maia"):
        return _open_osm(Path(__file__).parent / "data" / f"{source}.osm.pbf", cache_dir)
    if source == "adlershof":
        return _open_net(sumo_home() / "tools" / "game" / "DRT" / "osm.net.xml", "adlershof", cache_dir)
    if source == "highway":
        return _open_highway(cache_dir)

    path = Path(source).expanduser().absolute()
    if not path.exists():
        raise MapError(f"There is no map at {path}. Give a file, or a shipped map: {', '.join(SHIPPED_MAPS)}.")
    path = map_file(path)
    if path.is_dir():
        road_map, edited = load_map(path)
        if edited:  # in netedit, say
            net = _net_geometry(road_map.net_file, cache_dir)
            if net.projection != road_map.projection:
                raise MapError(f"{road_map.net_file} was moved or reprojected. Open it by itself, not its folder.")
            return replace(road_map, streets=net.streets)
        return road_map

    kind = kind_of_map(path)
    if kind in ("osm", "graph"):
        return _open_osm(path, cache_dir)
    if kind == "net":
        return _open_net(path, map_name(path), cache_dir)
    net_file, inputs = config_inputs(path)
    fingerprint = content_hash(path, net_file, *inputs)
    geometry = replace(_scenario_geometry(net_file, inputs, cache_dir), name=map_name(net_file))
    return RoadMap(**vars(geometry), net_file=net_file, fingerprint=fingerprint, config_file=path)


def _open_osm(file: Path, cache_dir: Path) -> RoadMap:
    def build(folder: Path) -> None:
        from cosim_maps.convert import convert

        save_map(folder, convert(file, folder / NET, map_name(file)))

    return replace(_cached(content_hash(file), cache_dir, build, _load_unchanged), name=map_name(file))


def _open_highway(cache_dir: Path) -> RoadMap:
    def build(folder: Path) -> None:
        from cosim_maps.highway import build_highway

        save_map(folder, build_highway(folder / NET))

    road_map = _cached("highway", cache_dir, build, _load_unchanged)
    return replace(road_map, site_offset_m=(0, road_map.bounds_m[1]))  # on the southern verge


def _load_unchanged(folder: Path) -> RoadMap:
    road_map, changed = load_map(folder)
    if changed:
        raise MapError(f"{road_map.net_file} is damaged.")
    return road_map


def _scenario_geometry(net_file: Path, inputs: list[Path], cache_dir: Path) -> Geometry:
    """A scenario's network, with the buildings in its other files."""

    def build(folder: Path) -> None:
        from cosim_maps.polygons import has_polygons, read_buildings

        net = _net_geometry(net_file, cache_dir)
        buildings, height_m = read_buildings(list(filter(has_polygons, inputs)), net)
        replace(net, buildings=buildings, building_height_m=height_m).save_geometry(folder / GEOMETRY)

    key = f"scenario-{content_hash(net_file, *inputs)}"
    return _cached(key, cache_dir, build, lambda folder: load_geometry(folder / GEOMETRY))


def _open_net(file: Path, name: str, cache_dir: Path) -> RoadMap:
    geometry = replace(_net_geometry(file, cache_dir), name=name)
    return RoadMap(**vars(geometry), net_file=file, fingerprint=content_hash(file))


def _net_geometry(file: Path, cache_dir: Path) -> Geometry:
    return _cached(
        content_hash(file),
        cache_dir,
        build=lambda folder: read_net(file, map_name(file)).save_geometry(folder / GEOMETRY),
        load=lambda folder: load_geometry(folder / GEOMETRY),
    )


def _cached(key: str, cache_dir: Path, build: Callable[[Path], None], load: Callable[[Path], T]) -> T:
    """Load the cache's entry for this key, building it first if it is missing or damaged."""
    entry = cache_dir.absolute() / "maps" / f"{key}-{RECIPE}"
    hold(entry)
    with suppress(MapError):
        return load(entry)

    from filelock import FileLock

    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(entry.with_suffix(".lock")):
            with suppress(MapError):  # another process may have built it while we waited
                return load(entry)
            shutil.rmtree(entry, ignore_errors=True)
            with staged(entry) as folder:
                build(folder)
            trim(cache_dir)
            return load(entry)
    except OSError as error:
        raise MapError(f"Cannot write to the cache in {cache_dir}: {error.strerror or error}.") from error
