"""Looking up places and downloading raw OpenStreetMap data, through OSMnx."""

import socket
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import osmnx
from osmnx._overpass import _overpass_request  # OSMnx's public calls give graphs, without turn restrictions

from cosim_maps.errors import MapError
from cosim_maps.geometry import Box, extent
from cosim_maps.osm import ROADS
from cosim_maps.study_area import format_box, size_km

MAX_DOWNLOAD_KM2 = 250
SMALLEST_PLACE_M = 1500
_OTHER_WAY = "Try again later, or download an extract yourself and import the file."


def find_place(place: str) -> Box:
    """The box around Nominatim's best match. An address or a landmark gets its neighbourhood."""
    with _asking(f"Looking up {place!r}"):
        try:
            found = osmnx.geocode_to_gdf(place, which_result=1)
        except osmnx._errors.InsufficientResponseError as error:
            if error.__cause__:  # the reply was not JSON
                raise
            raise MapError(f"No place called {place!r} was found. Add its city or country.") from error
    corners = np.reshape(found.total_bounds, (2, 2))
    lon, lat = corners.mean(axis=0)
    smallest = osmnx.utils_geo.bbox_from_point((lat, lon), dist=SMALLEST_PLACE_M / 2)
    return extent(np.concatenate([corners, np.reshape(smallest, (2, 2))]))


def download(box: Box, target: Path) -> None:
    """Write the box's roads, turn restrictions and buildings to `target`, or nothing if any are missing."""
    width_km, height_km = size_km(box)
    if width_km * height_km > MAX_DOWNLOAD_KM2:
        raise MapError(
            f"The area {format_box(box)} covers {width_km * height_km:,.0f} km², and the limit for a "
            f"download is {MAX_DOWNLOAD_KM2} km². Choose a smaller one, or import an extract from a file."
        )
    west, south, east, north = box
    within = f"({south:.7f},{west:.7f},{north:.7f},{east:.7f})"
    query = (
        f"[out:json][timeout:{osmnx.settings.requests_timeout:.0f}];"
        f'way["highway"~"^({"|".join(sorted(ROADS))})$"]{within}->.roads;'
        f'(.roads;way["building"]{within};relation["building"]["type"="multipolygon"]{within};);'
        '(._;>;relation(bw.roads)["type"="restriction"];);out;'
    )
    with _asking("The download"):
        reply = _overpass_request(OrderedDict(data=query))
        # A server that runs out of time or memory still answers 200, with part of the data and a remark.
        if "remark" in reply:
            raise MapError(f"The server sent only part of the map ({reply['remark']}). {_OTHER_WAY}")
        if not reply["elements"]:
            raise MapError(
                f"OpenStreetMap has no roads in {format_box(box)}. The order is west,south,east,north: "
                "longitude comes before latitude."
            )
        _write(reply["elements"], box, target)


def _write(elements: list[dict[str, Any]], box: Box, target: Path) -> None:
    header = osmium.io.Header()
    header.add_box(osmium.osm.Box(*box))
    mutable = osmium.osm.mutable
    with osmium.SimpleWriter(str(target), header=header) as writer:
        for item in elements:
            common = {"id": item["id"], "tags": item.get("tags", {})}
            if item["type"] == "node":
                writer.add_node(mutable.Node(location=(item["lon"], item["lat"]), **common))
            elif item["type"] == "way":
                writer.add_way(mutable.Way(nodes=item["nodes"], **common))
            else:
                members = [(member["type"][0], member["ref"], member["role"]) for member in item["members"]]
                writer.add_relation(mutable.Relation(members=members, **common))


@contextmanager
def _asking(what: str) -> Iterator[None]:
    """Make OSMnx fail at once and leave no trace, and turn its failures into `MapError`."""
    ours = {
        "use_cache": False,  # it would write ./cache, and keep partial replies there
        "overpass_rate_limit": False,  # it would wait a minute before noticing that there is no network
        "doh_url_template": None,  # it would ask a third party when the machine's own DNS fails
        # It would retry a busy server for ever.
        "requests_kwargs": {
            **osmnx.settings.requests_kwargs,
            "hooks": {"response": lambda response, **_: response.raise_for_status()},
        },
    }
    theirs = {name: getattr(osmnx.settings, name) for name in ours}
    resolver = socket.getaddrinfo  # which OSMnx replaces
    vars(osmnx.settings).update(ours)
    try:
        yield
    except (OSError, RuntimeError) as error:  # the errors of requests are OSErrors
        raise MapError(f"{what} failed: {error}. {_OTHER_WAY}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise MapError(f"{what} failed: the server's reply was not map data. {_OTHER_WAY}") from error
    finally:
        vars(osmnx.settings).update(theirs)
        socket.getaddrinfo = resolver
