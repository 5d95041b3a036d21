"""Asking OpenStreetMap's servers as their rules require: under our own name, and with a pause when they are busy."""

import time
import warnings
from contextlib import suppress
from http import HTTPStatus
from importlib.metadata import version
from typing import NamedTuple
from urllib.parse import urlsplit

import requests
from osmnx import settings
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from cosim_maps.errors import CosimWarning, MapError

PAUSES_S = (30.0, 60.0, 120.0)  # before each further try, unless the server names its own
LONGEST_PAUSE_S = 300
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.GATEWAY_TIMEOUT)


class Service(NamedTuple):
    """How a kind of server is asked, and what a user can do without it."""

    method: str
    endpoint: str
    option: str
    other_way: str


OVERPASS = Service(
    "POST", "interpreter", "--overpass-url", "Name another server with --overpass-url, or import an extract's file."
)
NOMINATIM = Service("GET", "search", "--nominatim-url", "Name another server with --nominatim-url, or give --bbox.")


def ask(service: Service, url: str, what: str, fields: dict[str, str]) -> bytes:
    """The server's reply. `url` may end in the service's endpoint or not, and `what` begins any message."""
    host = _host(service, url)
    url = f"{url.rstrip('/').removesuffix(f'/{service.endpoint}')}/{service.endpoint}"
    pauses_s = iter(PAUSES_S)
    while (response := _request(service, url, f"{what} failed: {host}", fields)).status_code in _BUSY:
        busy = f"{host} is busy ({response.status_code} {response.reason})"
        pause_s = next(pauses_s, None)
        if pause_s is None or (pause_s := _pause_asked_s(response) or pause_s) > LONGEST_PAUSE_S:
            raise MapError(f"{what} failed: {busy}. Try again later. {service.other_way}")
        warnings.warn(f"{busy}. Trying again in {pause_s:.0f} s.", CosimWarning, stacklevel=2)
        time.sleep(pause_s)
    if not response.ok:
        fault = "refused the request" if response.status_code < HTTPStatus.INTERNAL_SERVER_ERROR else "has a fault"
        raise MapError(f"{what} failed: {host} {fault} ({response.status_code} {response.reason}). {service.other_way}")
    return response.content


def _host(service: Service, url: str) -> str:
    """All that messages show of an address, whose other parts may hold a key."""
    with suppress(ValueError):
        if (parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname:
            return parts.hostname
    raise MapError(f"{service.option} needs an address that begins with https:// or http://.")


def _request(service: Service, url: str, failure: str, fields: dict[str, str]) -> requests.Response:
    # A user may have put their own name and address there, but the default names OSMnx.
    own = settings.http_user_agent if not settings.http_user_agent.startswith("OSMnx") else ""
    headers = {
        "User-Agent": f"cosim/{version('edge-cosim')} (Python package edge-cosim) {own}".strip(),
        "Accept-Language": settings.http_accept_language,
    }
    timeout_s = 1.25 * settings.requests_timeout  # a query may wait in a queue before its own time starts
    params, data = (fields, None) if service.method == "GET" else (None, fields)
    try:
        return requests.request(
            service.method,
            url,
            params=params,
            data=data,
            headers=headers,
            timeout=timeout_s,
            **settings.requests_kwargs,
        )
    except requests.Timeout as error:
        raise MapError(f"{failure} timed out after {timeout_s:.0f} s. {service.other_way}") from error
    except (OSError, ValueError) as error:
        cause = type(error).__name__
        raise MapError(f"{failure} could not be reached, or broke off ({cause}). {service.other_way}") from error


def _pause_asked_s(response: requests.Response) -> float | None:
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", ""))
    except InvalidHeader:
        return None
