"""Reading a SUMO network's streets, and the files that a .sumocfg depends on."""

import os
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from cosim_maps.errors import MapError
from cosim_maps.files import reading, scan_xml
from cosim_maps.geometry import MAIN_ROAD, PATH, STREET, Geometry, Outlines, Projection, Streets, extent, pack

OSM_CREDIT = "© OpenStreetMap contributors"
_MAIN_TYPES = tuple(f"highway.{road}" for road in ("motorway", "trunk", "primary", "secondary", "tertiary"))

# Each option that names input files, with SUMO's synonyms for it.
_NET_OPTIONS = ("net-file", "net", "n")
_OTHER_OPTIONS = (
    "additional-files",
    "additional",
    "a",
    "route-files",
    "routes",
    "r",
    "weight-files",
    "weights",
    "w",
    "load-state",
)
_INCLUDE = re.compile(rb"""<include\s+href=["']([^"']+)""")


def read_net(path: Path, name: str) -> Geometry:
    """The streets and projection of a network. Its study area is the extent of the roads open to cars."""
    header: dict[str, str] = {}
    junctions: dict[str, str] = {}
    edges: list[dict[str, str]] = []
    car_lanes: list[int] = []
    in_street = False

    def on_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal in_street
        if tag == "lane":
            if in_street:
                car_lanes[-1] += _allows_cars(attributes)
        elif tag == "edge":
            if in_street := attributes.get("function", "normal") == "normal":
                edges.append(attributes)
                car_lanes.append(0)
        elif tag == "junction":
            junctions[attributes["id"]] = f"{attributes['x']},{attributes['y']}"
        elif tag in ("net", "location"):
            header.update(attributes)

    scan_xml(path, on_element, _without_junction_interiors)
    if not any(car_lanes):
        raise MapError(f"The map {name} has no roads that are open to cars.")
    try:
        streets = _streets(edges, car_lanes, junctions)
        offset_x, offset_y = _points(header.get("netOffset", "0,0"))[0]
    except (KeyError, ValueError) as error:
        raise MapError(f"{path} is not a complete SUMO network ({error!r}). Rebuild it with netconvert.") from error

    definition = header.get("projParameter", "!")
    projection = Projection("" if definition in ("!", "-") else definition, (offset_x, offset_y))
    from_osm = any(edge.get("type", "").startswith("highway.") for edge in edges)
    bounds_m = extent(np.concatenate(streets.segments(STREET)))
    left_hand = header.get("lefthand") in ("true", "1")
    credit = OSM_CREDIT if from_osm else ""
    return Geometry(name, bounds_m, streets, Outlines(*pack([])), projection, left_hand, credit)


def _without_junction_interiors(net: bytes) -> list[memoryview]:
    """Skip two thirds of a network: SUMO writes internal edges first, and internal junctions last."""
    if b"</net>" not in net[-1000:]:
        raise EOFError("no </net> at its end")
    view = memoryview(net)
    first_edge, first_street = net.find(b"<edge "), re.search(rb'<edge id="[^:]', net)
    if not first_street or not net.startswith(b'<edge id=":', first_edge):
        return [view]
    end = net.find(b'<junction id=":', first_street.start())
    return [view[:first_edge], view[first_street.start() : end]]


def _allows_cars(lane: dict[str, str]) -> bool:
    if allowed := lane.get("allow"):
        return allowed == "all" or "passenger" in allowed.split()
    return not {"all", "passenger"} & set(lane.get("disallow", "").split())


def _points(shape: str) -> list[tuple[float, float]]:
    return [(float(x), float(y)) for x, y, *_ in (point.split(",") for point in shape.split())]


def _streets(edges: list[dict[str, str]], car_lanes: list[int], junctions: dict[str, str]) -> Streets:
    found: dict[tuple[tuple[float, float], ...], tuple[int, str]] = {}
    for edge, lanes in zip(edges, car_lanes, strict=True):
        kind = edge.get("type", "")
        if kind.startswith("railway.") and not lanes:
            continue
        # A network that does not come from OpenStreetMap has only its lanes to show a road's importance.
        is_main = kind.startswith(_MAIN_TYPES) if kind.startswith("highway.") else lanes > 1
        rank = PATH if not lanes else MAIN_ROAD if is_main else STREET
        # A shape may stop short of its junctions, or begin with them.
        shape = f"{junctions[edge['from']]} {edge.get('shape', '')} {junctions[edge['to']]}"
        line = tuple(point for point, _ in groupby(_points(shape)))
        either_way = min(line, line[::-1])
        found[either_way] = max(found.get(either_way, (PATH, "")), (rank, edge.get("name", "")))
    ranks, names = zip(*found.values(), strict=True)
    return Streets(*pack([np.array(line) for line in found]), np.array(names), np.array(ranks, dtype=np.int8))


def config_inputs(config: Path) -> tuple[Path, list[Path]]:
    """The network of a .sumocfg, and every other file that it reads."""
    options: dict[str, str] = {}
    scan_xml(config, lambda tag, attributes: options.update({tag: attributes.get("value", attributes.get("v", ""))}))

    def files(names: tuple[str, ...]) -> Iterator[Path]:
        for option in names:
            for value in filter(None, map(str.strip, os.path.expandvars(options.get(option, "")).split(","))):
                path = config.parent / Path(unquote(value)).expanduser()
                if not path.is_file():
                    raise MapError(f"{config} names {value} in <{option}>, but {path} does not exist.")
                yield path

    nets = list(files(_NET_OPTIONS))
    if len(nets) != 1:
        raise MapError(f"{config} must name one network in <net-file>, but names {len(nets)}.")
    inputs = list(files(_OTHER_OPTIONS))
    for path in inputs:  # grows as included files turn up
        inputs.extend(included for included in _included(path) if included not in inputs)
    return nets[0], inputs


def _included(path: Path) -> list[Path]:
    """The files that this one pulls in with <include href=...>."""
    with reading(path) as file:
        named = [(path.parent / os.fsdecode(href)).resolve() for href in _INCLUDE.findall(file.read())]
    return [path for path in named if path.is_file()]  # one that is missing may stand in a comment
