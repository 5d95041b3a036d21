"""A picture of the map, for `render`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from cosim.loop.world import World
from cosim_maps.geometry import extent
from cosim_network.memory import NONE
from cosim_network.network import Network
from cosim_network.workload.tasks import NO_TASKS

LONGER_SIDE_PX = 720
_BLOCK_PX = 16  # video encoders want sides that are multiples of this
_CAPTION_PX = 16
_MARGIN = 0.03

_GROUND, _BUILDING, _STREET, _LINK, _INK = "#ffffff", "#e9ecf0", "#b4bcc8", "#cfe0f5", "#20242b"
_BY_KIND = ("#1f6fd0", "#1a9b6c", "#8a5cd0")
_PARKED, _UNCOVERED, _MARK = "#9aa3b0", "#d62f2f", "#f08c00"
_IDLE_RGB, _FULL_RGB = np.array([255, 240, 190]), np.array([200, 30, 30])


class Painter:
    """Draws a world's streets and buildings once, and its sites, servers and devices for each picture."""

    def __init__(self, world: World) -> None:
        corners_m = np.vstack([np.reshape(world.system.bounds_m, (2, 2)), world.system.site_xy_m])
        west_m, south_m, east_m, north_m = extent(corners_m, _MARGIN * max(np.ptp(corners_m, axis=0).max(), 1))
        sides_m = np.array([east_m - west_m, north_m - south_m])
        self._scale = np.array([1, -1]) * LONGER_SIDE_PX / sides_m.max()
        size_px = (np.ceil(np.abs(sides_m * self._scale).round() / _BLOCK_PX) * _BLOCK_PX).astype(int).tolist()
        self._origin_m, self._is_base_station = np.array([west_m, north_m]), world.system.is_base_station
        self._ground = Image.new("RGB", (size_px[0], size_px[1] + _CAPTION_PX), _GROUND)
        self._credit = world.road_map.credit if world.road_map else ""
        if road_map := world.road_map:
            pen = ImageDraw.Draw(self._ground)
            for ring in road_map.buildings.rings():
                x_m, y_m = ring.T
                is_courtyard = x_m[:-1] @ y_m[1:] < x_m[1:] @ y_m[:-1]
                pen.polygon(self._pixels(ring).ravel().tolist(), _GROUND if is_courtyard else _BUILDING)
            for line, rank in zip(road_map.streets.lines(), road_map.streets.rank.tolist(), strict=True):
                pen.line(self._pixels(line).ravel().tolist(), _STREET if rank else _BUILDING, max(rank, 1))

    def paint(self, network: Network, marked: Sequence[int]) -> NDArray[np.uint8]:
        """The `network` as it is now, with a ring around each `marked` device."""
        seen, state, picture = network.observe("migration", NO_TASKS), network.state, self._ground.copy()
        devices, pen = seen.devices, ImageDraw.Draw(picture)
        places = self._pixels(np.column_stack([devices.x_m, devices.y_m])).tolist()
        sites = self._pixels(np.column_stack([state.radio.sites["x_m"], state.radio.sites["y_m"]])).tolist()
        serving = state.radio.terminals["site"][devices.device].tolist()
        for place, site, parked in zip(places, serving, devices.parked, strict=True):
            if site != NONE and not parked:
                pen.line([*place, *sites[site]], _LINK)
        for place, site, kind, parked in zip(places, serving, devices.kind, devices.parked, strict=True):
            pen.circle(place, 2.5, _PARKED if parked else _UNCOVERED if site == NONE else _BY_KIND[kind])
        for row in np.flatnonzero(np.isin(devices.device, marked)):
            pen.circle(places[row], 6, outline=_MARK, width=2)
        use = dict(zip(seen.servers.site.tolist(), seen.servers.cpu_use, strict=True))
        for site, ((x, y), up) in enumerate(zip(sites, seen.cells.up, strict=True)):
            heat = tuple((_IDLE_RGB + (_FULL_RGB - _IDLE_RGB) * use.get(site, 0)).astype(int).tolist())
            fill = _INK if not up else heat if site in use else _GROUND
            corners = 6 if site >= state.first_uav else 3 if self._is_base_station[site] else 4
            pen.regular_polygon((x, y, 8), corners, fill=fill, outline=_INK)
        top = picture.height - _CAPTION_PX
        pen.rectangle([0, top, picture.width, picture.height], _GROUND)
        # The built-in font has no copyright sign.
        pen.text((4, top + 2), f"{state.now_s - state.start_s:.2f} s   {self._credit.replace('©', '(c)')}", _INK)
        return np.array(picture)

    def _pixels(self, xy_m: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(xy_m) - self._origin_m) * self._scale
