"""All that the map of a run shows: the streets, the sites, and what happened there in each frame."""

from collections import Counter
from typing import Any

import numpy as np

from cosim.reporting.timeline import Array, Timeline, mean, pieces
from cosim.reporting.tracks import Tracks, leading_bits
from cosim.traces.run_folder import Run
from cosim_maps.geometry import Geometry, extent

MAX_BUILDING_VERTICES = 400_000
_NOT_MEASURES = ("step", "time_s", "server", "site", "up", "queue_use", "memory_use")


class Replay:
    """Reads the devices, servers and events. Its `tracks` still have to be told of the tasks."""

    def __init__(self, run: Run, scenario: dict[str, Any], timeline: Timeline) -> None:
        self.timeline, self.geometry, self.sites = timeline, run.geometry, run.sites
        self.tracks = Tracks(run, timeline)
        self.server_site, self.measures = _servers(run, timeline)
        self._events = _events(run, timeline)
        self._radio = scenario["radio"]
        area_m = self.geometry.bounds_m if self.geometry else (0, 0, *scenario["traffic"]["area_m"])
        self.bounds_m = extent(np.concatenate([np.reshape(area_m, (2, 2)), self.sites[["x_m", "y_m"]]]))

    @property
    def credit(self) -> str:
        """What must stand with any picture of the map."""
        return self.geometry.credit if self.geometry else ""

    @property
    def has_too_many_buildings(self) -> bool:
        """Whether the page goes without them."""
        return bool(self.geometry and len(self.geometry.buildings.vertices_m) > MAX_BUILDING_VERTICES)

    def misses(self) -> dict[str, Any]:
        """The circles of the map of misses, whose colours run from a share of 0 to `top_share`."""
        left, bottom, right, top = self.bounds_m
        cells = self.tracks.misses_by_place(max(right - left, top - bottom))
        share = cells["missed"] / cells["tasks"]
        worst = np.quantile(share, 0.95, weights=cells["missed"], method="inverted_cdf") if len(share) else 1
        return cells | {"top_share": float(np.ceil(worst * 20) / 20)}

    def for_page(self) -> dict[str, Any]:
        """What the page's scripts read. Server arrays have a row per frame, laid end to end."""
        timeline, sites = self.timeline, self.sites
        is_station = sites["kind"] == "base_station"
        return {
            "start_s": timeline.start_s,
            "frame_s": timeline.step_s * timeline.stride,
            "frames": timeline.frames,
            "sites_need_servers": self._radio["access"] == "direct",
            "bounds_m": self.bounds_m,
            "ground": _ground(self.geometry, not self.has_too_many_buildings) if self.geometry else None,
            "sites": sites[["name", "x_m", "y_m", "links"]]
            .assign(
                is_station=is_station,
                range_m=np.where(is_station, self._radio["base_station_range_m"], self._radio["rsu_range_m"]),
            )
            .to_dict("records"),
            "servers": {
                "count": self.server_site.shape[1],
                "site": self.server_site,
                "measures": [
                    {"name": name, "values": leading_bits(values, 10)} for name, values in self.measures.items()
                ],
            },
            "tracks": self.tracks.for_page(),
            "misses": self.misses(),
            **self._events,
        }


def _ground(geometry: Geometry, with_buildings: bool) -> dict[str, Any]:
    streets, buildings = geometry.streets, geometry.buildings
    names, name = np.unique(streets.names, return_inverse=True)

    def lines(vertices_m: Array, starts: Array) -> dict[str, Array]:
        x_m, y_m = np.round(vertices_m.T * 8) / 8
        return {"x_m": x_m, "y_m": y_m, "starts": starts}

    return {
        "streets": lines(*streets[:2]) | {"rank": streets.rank, "name": name, "names": names.tolist()},
        "buildings": lines(*buildings) if with_buildings else None,
    }


def _servers(run: Run, timeline: Timeline) -> tuple[Array, dict[str, Array]]:
    """Each server's site at the start of each frame, and its means over the frame, agents' own columns included."""
    site, steps = np.empty((timeline.frames, 0), np.int32), np.empty(0)
    sums: dict[str, Array] = {}
    for piece in pieces(run, "servers"):
        if not sums:
            site = np.full((timeline.frames, piece["server"].max() + 1), -1, np.int32)
            numbers = [name for name, each in piece.items() if isinstance(each, np.ndarray) and each.dtype != object]
            sums = {name: np.zeros(site.shape) for name in numbers if name not in _NOT_MEASURES}
            steps = np.zeros(site.shape)
        frame, server = timeline.frame_of(piece["step"]), piece["server"]
        first = piece["step"] % timeline.stride == 0
        site[frame[first], server[first]] = piece["site"][first]
        np.add.at(steps, (frame, server), 1.0)
        for name, total in sums.items():
            np.add.at(total, (frame, server), piece[name].astype(float))
    return site, {name: mean(total, steps) for name, total in sums.items()}


def _events(run: Run, timeline: Timeline) -> dict[str, Any]:
    """Migrations and moves, counted by frame and pair of sites; and outages, of which a site's has `to` -1."""
    counts: dict[str, Counter[tuple[int, ...]]] = {"migration": Counter(), "server_move": Counter()}
    outages: list[dict[str, Any]] = []
    ongoing: dict[tuple[int, int], dict[str, Any]] = {}
    for piece in pieces(run, "events", ["step", "kind", "from_site", "to_site"]):
        kind = piece["kind"]
        hops = np.column_stack([timeline.frame_of(piece["step"]), piece["from_site"], piece["to_site"]])
        for name, counter in counts.items():
            counter.update(map(tuple, hops[kind.among(name) & (piece["step"] < timeline.steps)].tolist()))
        fails = kind.among("site_down", "link_down")
        for row in np.flatnonzero(fails | kind.among("site_up", "link_up")):
            _, one, other = hops[row].tolist()
            when = int(piece["step"][row]) / timeline.stride
            if fails[row]:
                ongoing[one, other] = {"from": one, "to": other, "begins": when, "ends": timeline.frames}
                outages.append(ongoing[one, other])
            else:
                ongoing.pop((one, other))["ends"] = when

    def columns(counter: Counter[tuple[int, ...]]) -> dict[str, Array]:
        rows = np.array([(*hop, count) for hop, count in sorted(counter.items())], np.int32).reshape(-1, 4)
        return dict(zip(("frame", "from", "to", "count"), rows.T, strict=True))

    return {"migrations": columns(counts["migration"]), "moves": columns(counts["server_move"]), "outages": outages}
