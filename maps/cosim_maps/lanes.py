"""Points of interest that are placed by a lane and a distance along it, as netedit writes them."""

from pathlib import Path

import numpy as np

from cosim_maps.csv_files import number
from cosim_maps.errors import MapError
from cosim_maps.files import Attributes, xml_elements
from cosim_maps.geometry import Floats, shape_points
from cosim_maps.site_formats import Record
from cosim_maps.sumo_files import understanding_net


def place_on_lanes(path: Path, records: list[Record], net_file: Path) -> list[Floats]:
    """The x and y of each record of the file `path`."""
    wanted = {cells["lane"] for _, cells in records}
    with understanding_net(net_file):
        lanes = {lane["id"]: lane for tag, lane in xml_elements(net_file) if tag == "lane" and lane["id"] in wanted}
        return [_on_lane(f"{path}, {where}", cells, lanes) for where, cells in records]


def _on_lane(where: str, cells: dict[str, str], lanes: dict[str, Attributes]) -> Floats:
    if (lane := lanes.get(cells["lane"])) is None:
        raise MapError(f"{where}: the map has no lane called {cells['lane']}.")
    along_m, to_left_m = (number(where, name, cells.get(name, "0")) for name in ("pos", "posLat"))
    length_m, points = float(lane["length"]), shape_points(lane["shape"])
    # A negative position counts from the end, and a lane's stated length need not be that of its shape.
    share = np.clip(along_m / length_m + (along_m < 0), 0, 1)
    pieces_m = np.diff(points, axis=0)
    reached_m = np.cumsum(np.hypot(*pieces_m.T))
    piece = np.searchsorted(reached_m[:-1], share * reached_m[-1])
    east, north = ahead = pieces_m[piece] / max(np.hypot(*pieces_m[piece]), 1e-9)
    return points[piece + 1] - ahead * (reached_m[piece] - share * reached_m[-1]) + np.array([-north, east]) * to_left_m
