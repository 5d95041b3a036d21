"""Reading a SUMO network's streets, and a .sumocfg's options and files."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np

from cosim_maps.errors import MapError
from cosim_maps.files import Attributes, reading, xml_elements
from cosim_maps.geometry import MAIN_ROAD, PATH, STREET, Geometry, Outlines, Projection, Streets, extent, pack
from cosim_maps.sumo_tools import environment

OSM_CREDIT = "© OpenStreetMap contributors"
_MAIN_TYPES = tuple(f"highway.{road}" for road in ("motorway", "trunk", "primary", "secondary", "tertiary"))

# Each option that names input files, with SUMO's synonyms for it.
_NET_OPTIONS = ("net-file", "net", "n")
ROUTE_OPTIONS = ("route-files", "routes", "r")
ADDITIONAL_OPTIONS = ("additional-files", "additional", "a")
_OTHER_OPTIONS = (*ADDITIONAL_OPTIONS, *ROUTE_OPTIONS, "weight-files", "weights", "w", "load-state")
_INCLUDE = re.compile(rb"""<include\s+href=["']([^"']+)""")
# Three quarters of a network are the insides of its junctions.
_NOT_STREETS = re.compile(
    rb'<(?:edge id=":[^>]*>(?:\s*<lane [^>]*/>)*\s*</edge>|(?:connection |request |junction id=":)[^>]*/>)'
)


def read_net(path: Path, name: str) -> Geometry:
    """The streets and projection of a network. Its study area is the extent of the roads open to cars."""
    header: Attributes = {}
    junctions: dict[str, str] = {}
    edges: list[Attributes] = []
    car_lanes: list[int] = []
    in_street = False
    with understanding_net(path):
        for tag, attributes in xml_elements(path, _NOT_STREETS):
            if tag == "lane":
                if in_street:
                    car_lanes[-1] += allows(attributes, "passenger")
            elif tag == "edge":
                if in_street := attributes.get("function", "normal") == "normal":
                    edges.append(attributes)
                    car_lanes.append(0)
            elif tag == "junction":
                junctions[attributes["id"]] = f"{attributes['x']},{attributes['y']}"
            elif tag in ("net", "location"):
                header.update(attributes)
        if not any(car_lanes):
            raise MapError(f"The map {name} has no roads that are open to cars.")
        streets = _streets(edges, car_lanes, junctions)
        offset_x, offset_y = _points(header.get("netOffset", "0,0"))[0]
        bounds_m = extent(np.concatenate(streets.segments(STREET)))

    definition = header.get("projParameter", "!")
    projection = Projection("" if definition in ("!", "-") else definition, (offset_x, offset_y))
    from_osm = any(edge.get("type", "").startswith("highway.") for edge in edges)
    left_hand = is_true(header.get("lefthand", ""))
    credit = OSM_CREDIT if from_osm else ""
    return Geometry(name, bounds_m, streets, Outlines(*pack([])), projection, left_hand, credit)


@contextmanager
def understanding_net(path: Path) -> Iterator[None]:
    """Turn a missing or wrong attribute into a `MapError`."""
    try:
        yield
    except (LookupError, ValueError) as error:
        raise MapError(f"{path} is not a complete SUMO network ({error!r}). Rebuild it with netconvert.") from error


def allows(element: Attributes, vehicle_class: str) -> bool:
    """Whether a lane or a connection is open to this class."""
    if allowed := element.get("allow"):
        return _includes(allowed, vehicle_class)
    return not _includes(element.get("disallow", ""), vehicle_class)


@cache
def _includes(classes: str, vehicle_class: str) -> bool:
    return not {"all", vehicle_class}.isdisjoint(classes.split())


def _points(shape: str) -> list[tuple[float, float]]:
    return [(float(x), float(y)) for x, y, *_ in (point.split(",") for point in shape.split())]


def _streets(edges: list[Attributes], car_lanes: list[int], junctions: dict[str, str]) -> Streets:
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


def is_true(value: str) -> bool:
    """Whether SUMO takes this for true."""
    return value.lower() in ("true", "1", "yes", "on", "x", "t")


def clock_ms(text: str) -> int:
    """SUMO's times are seconds or [days:]hours:minutes:seconds."""
    parts = zip(reversed(text.split(":")), (1, 60, 3600, 86_400), strict=False)
    return round(1000 * sum(float(part) * unit_s for part, unit_s in parts))


def config_options(config: Path) -> dict[str, str]:
    """The options that a .sumocfg sets, in any of the three ways that SUMO accepts.

    ${NAME} is filled in as the SUMO that we start will do it, so ${SUMO_HOME} is the installed package's folder.
    """
    with reading(config) as file:
        elements = ElementTree.parse(file).iter()
    return {
        e.tag: re.sub(r"\$\{(.+?)\}", lambda name: environment().get(name[1], ""), value)
        for e in elements
        if (value := e.get("value") or e.get("v") or (e.text or "").strip())
    }


def config_files(config: Path, option_names: tuple[str, ...]) -> Iterator[Path]:
    """The files that a .sumocfg names under these options."""
    options = config_options(config)
    for option in option_names:
        for value in filter(None, map(str.strip, options.get(option, "").split(","))):
            path = config.parent / Path(unquote(value)).expanduser()
            if not path.is_file():
                raise MapError(f"{config} names {value} in <{option}>, but {path} does not exist.")
            yield path


def config_inputs(config: Path) -> tuple[Path, list[Path]]:
    """The network of a .sumocfg, and every other file that it reads."""
    if saving := config_options(config).keys() & {"save-configuration", "save-template", "save-schema"}:
        raise MapError(f"With <{saving.pop()}>, SUMO only writes a file and stops. Take it out of {config}.")
    nets = list(config_files(config, _NET_OPTIONS))
    if len(nets) != 1:
        raise MapError(f"{config} must name one network in <net-file>, but names {len(nets)}.")
    inputs = list(config_files(config, _OTHER_OPTIONS))
    for path in inputs:  # grows as included files turn up
        inputs.extend(included for included in _included(path) if included not in inputs)
    return nets[0], inputs


def _included(path: Path) -> list[Path]:
    """The files that this one pulls in with <include href=...>."""
    with reading(path) as file:
        named = [(path.parent / os.fsdecode(href)).resolve() for href in _INCLUDE.findall(file.read())]
    return [path for path in named if path.is_file()]  # one that is missing may stand in a comment
