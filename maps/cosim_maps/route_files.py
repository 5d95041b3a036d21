"""Finding the demand that SUMO would drop from a user's route files."""

import math
from collections.abc import Iterator
from pathlib import Path

from cosim_maps.files import xml_elements
from cosim_maps.sumo_files import ROUTE_OPTIONS, clock_ms, config_files, config_options

_SINGLES = ("vehicle", "trip", "person", "container")
_FLOWS = ("flow", "personFlow", "containerFlow")


def lost_demand(config: Path) -> str:
    """A message if a route file is not sorted by time, or else an empty string.

    SUMO skips whatever departs earlier than the entry above it. It says so only when its clock reaches that entry,
    which a short run never does.
    """
    options = config_options(config)
    if _time_ms(options.get("route-steps", options.get("s")), 1) <= 0:  # SUMO then loads the files whole.
        return ""
    begin_ms = _time_ms(options.get("begin", options.get("b")), 0)
    end_ms = _time_ms(options.get("end", options.get("e")), -1)
    for path in config_files(config, ROUTE_OPTIONS):
        latest_ms, latest, lost, first_lost = -math.inf, "", 0, ""
        for name, depart_ms, is_line in _departures(path, begin_ms):
            if depart_ms < begin_ms:
                continue
            if depart_ms >= latest_ms:
                if not is_line:  # Public transport may be listed ahead of its time.
                    latest_ms, latest = depart_ms, name
            elif end_ms < 0 or depart_ms < end_ms:
                lost += 1
                first_lost = first_lost or (
                    f"{name!r} at {depart_ms / 1000:g} s, which comes after {latest!r} at {latest_ms / 1000:g} s"
                )
        if lost:
            return (
                f"{path} is not sorted by departure time, so SUMO would drop {lost:,} of its entries, such as "
                f'{first_lost}. Sort it with SUMO\'s sort_routes.py, or add <route-steps value="0"/> to {config.name}.'
            )
    return ""


def _departures(path: Path, begin_ms: float) -> Iterator[tuple[str, float, bool]]:
    """The id and time of each entry that departs at a given time, and whether it serves a line."""
    for tag, attributes in xml_elements(path):
        if tag == "interval":
            begin_ms = _time_ms(attributes.get("begin"), begin_ms)
        elif tag in _SINGLES or tag in _FLOWS:
            time = attributes.get("depart" if tag in _SINGLES else "begin")
            depart_ms = begin_ms if time is None else _time_ms(time, math.nan)
            if not math.isnan(depart_ms):
                yield attributes.get("id", ""), depart_ms, bool(attributes.get("line"))


def _time_ms(text: str | None, otherwise: float) -> float:
    """`otherwise` stands for a word such as "triggered", and for a mistake, of which SUMO will tell."""
    try:
        return clock_ms(text or "")
    except (ValueError, OverflowError):
        return otherwise
