"""Looking up places and downloading raw OpenStreetMap data. Servers, timeout and proxy follow `osmnx.settings`."""

import gzip
import html
import json
import math
import re
import textwrap
from pathlib import Path

import numpy as np
from osmnx import settings, utils_geo

from cosim_maps.errors import MapError
from cosim_maps.geometry import Box, extent
from cosim_maps.osm import ROADS
from cosim_maps.servers import NOMINATIM, OVERPASS, ask
from cosim_maps.study_area import format_box, size_km

MAX_DOWNLOAD_KM2 = 250
SMALLEST_PLACE_M = 1500


def find_place(place: str, url: str | None = None) -> tuple[str, Box]:
    """The name of Nominatim's best match, and the box around it. An address or a landmark gets its neighbourhood."""
    what = f"Looking up {place!r}"
    key = {"key": settings.nominatim_key} if settings.nominatim_key and not url else {}
    reply = ask(NOMINATIM, url or settings.nominatim_url, what, {"q": place, "format": "json", "limit": "1"} | key)
    try:
        if (matches := json.loads(reply)) == []:
            raise MapError(f"No place called {place!r} was found. Add its city or country.")
        name = textwrap.shorten(matches[0]["display_name"], 60, placeholder=" ...")
        south, north, west, east = map(float, matches[0]["boundingbox"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise MapError(f"{what} failed: the server's reply was not map data. {NOMINATIM.other_way}") from error
    smallest = utils_geo.bbox_from_point(((south + north) / 2, (west + east) / 2), dist=SMALLEST_PLACE_M / 2)
    return name, extent(np.reshape([west, south, east, north, *smallest], (4, 2)))


def download(box: Box, target: Path, url: str | None = None) -> None:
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
    reply = ask(OVERPASS, url or settings.overpass_url, "The download", {"data": query})
    # A server that runs out of time or memory still answers 200, with part of the data and a remark.
    if remark := re.search(rb"<remark>([^<]*)", reply):
        reason = html.unescape(remark[1].decode(errors="replace")).strip()
        raise MapError(f"The server sent only part of the map ({reason}). {OVERPASS.other_way}")
    if b"</osm>" not in reply[-100:]:
        raise MapError(f"The download failed: the server's reply was cut short, or not map data. {OVERPASS.other_way}")
    if b'k="highway"' not in reply:
        raise MapError(
            f"OpenStreetMap has no roads in {format_box(box)}. The order is west,south,east,north: "
            "longitude comes before latitude."
        )
    target.write_bytes(gzip.compress(reply, compresslevel=3))
