"""Looking up places and downloading raw OpenStreetMap data, at the servers that `osmnx.settings` names."""

import gzip
import html
import math
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import osmnx
import requests
from osmnx import settings

from cosim_maps.errors import MapError
from cosim_maps.geometry import Box, extent
from cosim_maps.osm import ROADS
from cosim_maps.study_area import format_box, size_km

MAX_DOWNLOAD_KM2 = 250
SMALLEST_PLACE_M = 1500
_OTHER_WAY = "Try again in a few minutes, or download an extract yourself and import the file."


def find_place(place: str) -> tuple[str, Box]:
    """The name of Nominatim's best match, and the box around it. An address or a landmark gets its neighbourhood."""
    with _asking(f"Looking up {place!r}"), _no_cache_or_retries():
        try:
            found = osmnx.geocode_to_gdf(place, which_result=1)
        except ValueError as error:
            if error.__cause__:  # the reply was not JSON
                raise
            raise MapError(f"No place called {place!r} was found. Add its city or country.") from error
        name = textwrap.shorten(found["display_name"].item(), 60, placeholder=" ...")
    corners = np.reshape(found.total_bounds, (2, 2))
    lon, lat = corners.mean(axis=0)
    smallest = osmnx.utils_geo.bbox_from_point((lat, lon), dist=SMALLEST_PLACE_M / 2)
    return name, extent(np.concatenate([corners, np.reshape(smallest, (2, 2))]))


def download(box: Box, target: Path) -> None:
    """Write the box's roads, turn restrictions and buildings as an .osm.gz, or nothing if any are missing.

    OSMnx's own downloads give graphs, which have lost the turn restrictions.
    """
    area_km2 = math.prod(size_km(box))
    if area_km2 > MAX_DOWNLOAD_KM2:
        raise MapError(
            f"The area {format_box(box)} covers {area_km2:,.0f} km², and the limit for a "
            f"download is {MAX_DOWNLOAD_KM2} km². Choose a smaller one, or import an extract from a file."
        )
    west, south, east, north = box
    query = (
        f"[out:xml][timeout:{math.ceil(settings.requests_timeout)}]"
        + (f"[maxsize:{settings.overpass_memory}]" if settings.overpass_memory else "")
        + f"[bbox:{south:.7f},{west:.7f},{north:.7f},{east:.7f}];"
        f'way["highway"~"^({"|".join(sorted(ROADS))})$"]->.roads;'
        '(.roads;way["building"];relation["building"]["type"="multipolygon"];);'
        '(._;>;relation(bw.roads)["type"="restriction"];);out;'
    )
    with _asking("The download"):
        response = requests.post(
            f"{settings.overpass_url.rstrip('/')}/interpreter",
            data={"data": query},
            headers={"User-Agent": settings.http_user_agent, "Referer": settings.http_referer},
            timeout=1.25 * settings.requests_timeout,  # the query may wait in a queue before its own time starts
            **settings.requests_kwargs,
        )
        response.raise_for_status()
    reply = response.content
    # A server that runs out of time or memory still answers 200, with part of the data and a remark.
    if remark := re.search(rb"<remark>([^<]*)", reply):
        reason = html.unescape(remark[1].decode(errors="replace")).strip()
        raise MapError(f"The server sent only part of the map ({reason}). {_OTHER_WAY}")
    if b"</osm>" not in reply[-100:]:
        raise MapError(f"The download failed: the server's reply was cut short, or not map data. {_OTHER_WAY}")
    if b'k="highway"' not in reply:
        raise MapError(
            f"OpenStreetMap has no roads in {format_box(box)}. The order is west,south,east,north: "
            "longitude comes before latitude."
        )
    target.write_bytes(gzip.compress(reply, compresslevel=3))


@contextmanager
def _asking(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # as the errors of requests are
        raise MapError(f"{what} failed: {error}. {_OTHER_WAY}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise MapError(f"{what} failed: the server's reply was not map data. {_OTHER_WAY}") from error


@contextmanager
def _no_cache_or_retries() -> Iterator[None]:
    """OSMnx would write a folder called cache, and retry a busy server for ever."""
    theirs = settings.use_cache, settings.requests_kwargs
    settings.use_cache = False
    settings.requests_kwargs = theirs[1] | {"hooks": {"response": lambda response, **_: response.raise_for_status()}}
    try:
        yield
    finally:
        settings.use_cache, settings.requests_kwargs = theirs
