"""Importing an OpenStreetMap file, a download or an OSMnx graph into a folder of its own."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cosim_maps.convert import convert
from cosim_maps.errors import MapError
from cosim_maps.files import kind_of_map, map_name
from cosim_maps.folder import DOWNLOAD, GRAPH, NET, PREVIEW, SITES, load_map, require_empty, save_map, staged
from cosim_maps.geometry import MAIN_ROAD, PATH, STREET
from cosim_maps.road_map import RoadMap
from cosim_maps.shipped import SHIPPED_MAPS
from cosim_maps.sites import Sites, check_request, place_sites
from cosim_maps.study_area import checked_box, format_box

if TYPE_CHECKING:
    import networkx as nx


def import_map(
    out: str | Path,
    *,
    file: str | Path | None = None,
    graph: nx.Graph | None = None,
    bbox: Sequence[float] | None = None,
    place: str | None = None,
    left_hand: bool | None = None,
    rsus: int | str | Path | None = None,
    base_stations: int | str | Path | None = None,
    overpass_url: str | None = None,
    nominatim_url: str | None = None,
) -> RoadMap:
    """Turn OpenStreetMap data into a map folder, with roads, buildings, sites and a preview. It then serves as a `map`.

    The roads come from `file`, from `graph`, or else from a download of `bbox` or `place`.

    Args:
        out: A folder that is new or empty.
        file: An OpenStreetMap or GraphML file.
        graph: A graph from OSMnx.
        bbox: The area to keep or to download, as west, south, east and north in degrees.
        place: The name of a town or district, in place of `bbox`.
        left_hand: Whether traffic keeps left. By default it follows the country.
        rsus: The number of RSUs, or a file of their positions. By default the number suits the map's size.
        base_stations: The number of base stations, or a file of their positions. By default they cover the map.
        overpass_url: The server from which roads are downloaded. By default it is that of `osmnx.settings`.
        nominatim_url: The server that finds `place`. By default it is that of `osmnx.settings`.

    Returns:
        The map, with its streets and buildings.
    """
    out = Path(out).expanduser().absolute()
    if file is not None and (graph is not None or not isinstance(file, str | PathLike)):
        raise MapError("Give either a path as `file`, or an OSMnx graph as `graph`.")
    source = None if file is None else Path(file).expanduser()
    rsus, base_stations = (
        Path(asked).expanduser() if isinstance(asked, str | Path) else asked for asked in (rsus, base_stations)
    )
    area = None if bbox is None else checked_box(bbox)
    require_empty(out)
    if out.name in SHIPPED_MAPS and out.parent == Path.cwd():
        raise MapError(f"`--map {out.name}` would open the shipped map of that name. Call your folder something else.")
    if area and place:
        raise MapError("Give a box or a place, not both.")
    if source and (source.is_dir() or kind_of_map(source) not in ("osm", "graph")):
        raise MapError(f"{file} is a SUMO file or a folder, and needs no import. Use it as the map directly.")
    check_request(rsus, base_stations)

    name = map_name(source) if source else out.name
    if place:
        from cosim_maps.download import find_place

        name, area = find_place(place, nominatim_url)

    with staged(out) as folder:
        if graph is not None:
            from cosim_maps.graphml import as_graphml

            (source := folder / GRAPH).write_bytes(as_graphml(graph))
        if source is None:
            if area is None:
                raise MapError("Give an OpenStreetMap file, or a box or a place to download.")
            from cosim_maps.download import download

            download(area, source := folder / DOWNLOAD, overpass_url)
        save_map(folder, convert(source, folder / NET, name, area, left_hand, meanwhile=_load_libraries))
        road_map, _ = load_map(folder)
        sites = place_sites(road_map, rsus, base_stations)
        sites.save(folder / SITES)

        from cosim_maps.preview import draw_preview

        draw_preview(road_map, sites, folder / PREVIEW)
    return load_map(out)[0]


def _load_libraries() -> None:
    """What is needed only after netconvert. For a town centre, loading it takes nearly as long as that does."""
    for module in ("pyproj", "cosim_maps.backhaul", "cosim_maps.spreading", "cosim_maps.preview"):
        import_module(module)


def describe(road_map: RoadMap, sites: Sites) -> dict[str, str]:
    """A summary for people, as labels and their values."""

    def length_km(lowest_rank: int) -> float:
        start, end = road_map.streets.segments(lowest_rank)
        return float(np.hypot(*(end - start).T).sum() / 1000)

    left, bottom, right, top = road_map.bounds_m
    box = np.column_stack(road_map.to_lonlat([left, right], [bottom, top])).ravel().tolist()
    stations = int(sites.is_base_station.sum())
    summary = {
        "map": road_map.name,
        "study area": f"{(right - left) / 1000:.1f} x {(top - bottom) / 1000:.1f} km",
        "west, south, east, north": format_box(box) if road_map.projection.definition else "",
        "roads": f"{length_km(STREET):,.1f} km, of which {length_km(MAIN_ROAD):,.1f} km are main roads",
        "paths and service roads": f"{length_km(PATH) - length_km(STREET):,.1f} km",
        "traffic keeps": "left" if road_map.left_hand else "right",
        "building outlines": f"{len(road_map.buildings.starts) - 1:,}",
        "RSUs": f"{len(sites.names) - stations:,}",
        "base stations": f"{stations:,}",
        "backhaul links": f"{len(sites.links):,}",
        "credit": road_map.credit,
    }
    return {label: value for label, value in summary.items() if value}
