"""All that the map of a run shows: the streets, the sites, and what happened there in each frame."""

from functools import cached_property

import numpy as np

from cosim.reporting.of_run.events import EventLog
from cosim.reporting.of_run.places import Places
from cosim.reporting.of_run.timeline import Array, Piece, Timeline, joined, mean, pieces
from cosim.reporting.of_run.tracks import Tracks, leading_bits
from cosim.scenario.yaml_files import Keys
from cosim.traces.run_folder import Run
from cosim_maps.geometry import Geometry, extent
from cosim_network.uavs import UAV_STATES

MAX_BUILDING_VERTICES = 400_000
_NOT_MEASURES = ("step", "time_s", "server", "site", "up", "queue_use", "memory_use")


class Replay:
    """Reads the devices, servers and events. It still has to be told of the tasks."""

    def __init__(self, run: Run, scenario: Keys, timeline: Timeline) -> None:
        self.timeline, self.geometry, self.sites = timeline, run.geometry, run.sites
        self.tracks = Tracks(run, timeline)
        self.server_site, self.measures = _servers(run, timeline)
        self.events = EventLog(run, timeline, self.tracks.numbers)
        self._per_server = {name: np.zeros(self.server_site.shape) for name in ("missed_tasks", "cache_misses")}
        self._flights = _flights(run, timeline)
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

    @cached_property
    def places(self) -> Places:
        """Names for where the devices were."""
        return Places(self.geometry, self.sites, self.tracks)

    def server_name(self, server: int) -> str:
        """Such as "Server 3 at rsu7 (Main Street)". A server that moves goes by the site that it had longest."""
        sites = self.server_site[:, server : server + 1].ravel()
        stays = np.bincount(sites[sites >= 0])
        if not stays.any():
            return f"Server {server}"
        where = " at" if np.count_nonzero(stays) == 1 else ", mostly at"
        return f"Server {server}{where} {self.places.site_names[stays.argmax()]}"

    def count(self, tasks: Piece, missed: Array, response_s: Array) -> Array:
        """As `Tracks.count`, and for the servers too."""
        frames, servers = self.server_site.shape
        counted = {"missed_tasks": missed} | ({"cache_misses": tasks["cache_hit"] == 0} if "cache_hit" in tasks else {})
        for name, rows in counted.items():
            frame, server = self.timeline.frame_of(tasks["step"][rows]), tasks["server"][rows]
            known = (frame < frames) & (server >= 0) & (server < servers)
            np.add.at(self._per_server[name], (frame[known], server[known]), 1.0)
        return self.tracks.count(tasks, missed, response_s)

    def misses(self) -> tuple[dict[str, Array], float]:
        """The circles of the map of misses, and the share of misses that has the strongest colour."""
        left, bottom, right, top = self.bounds_m
        cells = self.tracks.misses_by_cell(max(right - left, top - bottom))
        share = cells["missed"] / cells["tasks"]
        worst = np.quantile(share, 0.95, weights=cells["missed"], method="inverted_cdf") if len(share) else 1
        return cells, float(np.ceil(worst * 20) / 20)

    def for_page(self) -> dict[str, object]:
        """What the page's scripts read. Server arrays have a row per frame, laid end to end."""
        timeline, sites, (circles, top_share) = self.timeline, self.sites, self.misses()
        is_station = sites["kind"] == "base_station"
        usual_m = np.where(is_station, self._radio["base_station_range_m"], self._radio["rsu_range_m"])
        range_m = sites["range_m"].where(sites["range_m"].notna(), usual_m)
        measures = {name: leading_bits(values, 10) for name, values in self.measures.items()}
        measures |= {name: counts for name, counts in self._per_server.items() if counts.any()}
        return {
            "start_s": timeline.start_s,
            "frame_s": timeline.frame_s,
            "frames": timeline.frames,
            "sites_need_servers": self._radio["access"] == "direct",
            "bounds_m": self.bounds_m,
            "ground": _ground(self.geometry, not self.has_too_many_buildings) if self.geometry else None,
            "sites": sites[["name", "x_m", "y_m", "links"]]
            .assign(is_station=is_station, is_uav=sites["kind"] == "uav", range_m=range_m)
            .to_dict("records"),
            "flights": self._flights,
            "servers": {
                "count": self.server_site.shape[1],
                "site": self.server_site,
                "measures": [{"name": name, "values": values} for name, values in measures.items()],
            },
            "tracks": self.tracks.for_page(),
            "misses": {**circles, "top_share": top_share},
            "worst_places": [place._asdict() for place in self.places.worst()] if self.tracks.missed.any() else [],
            **self.events.for_page(),
        }


def _ground(geometry: Geometry, with_buildings: bool) -> dict[str, object]:
    streets, buildings = geometry.streets, geometry.buildings
    names, name = np.unique(streets.names, return_inverse=True)

    def lines(vertices_m: Array, starts: Array) -> dict[str, Array]:
        x_m, y_m = np.round(vertices_m.T * 8) / 8
        return {"x_m": x_m, "y_m": y_m, "starts": starts}

    return {
        "streets": lines(*streets[:2]) | {"rank": streets.rank, "name": name, "names": names.tolist()},
        "buildings": lines(*buildings) if with_buildings else None,
    }


def _flights(run: Run, timeline: Timeline) -> dict[str, Array] | None:
    """The UAVs as each frame begins, one frame after another. A `state` is an index into `UAV_STATES`."""
    kept = []
    for piece in pieces(run, "uavs", ["step", "x_m", "y_m", "state", "battery_j", "anchor"]):
        piece["state"] = piece["state"].numbered({name: number for number, name in enumerate(UAV_STATES)})
        first = piece.pop("step") % timeline.stride == 0
        kept.append({name: values[first] for name, values in piece.items()})
    return joined(kept) if kept else None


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
