"""Putting tracks on a map, or on open ground of their own, in that place's metres."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosim.traffic.classes import CLASS_INDEX
from cosim.traffic.frame import TrafficError
from cosim.traffic.mobility.tracks import METRES_PER_DEGREE, Flags, Integers, Tracks
from cosim_maps.geometry import PATH, STREET, Box, Floats, Geometry, Outlines, Projection, Streets, extent, inside, pack
from cosim_maps.road_map import RoadMap
from cosim_network.vehicle_classes import ROAD_MOTOR_VEHICLES

MAP_MARGIN_M = 200
LANE_REACH_M = 20  # from the line that stands for a street, to its outermost lane
PATCH_M = 50
FLAT_REACH_M = 500_000  # Distances are then right to 0.3%.
_NO_MAP = "Give the map that it was made on, or set `map: null` to run it on open ground."


@dataclass(frozen=True, eq=False, kw_only=True)
class OpenGround(RoadMap):
    """The area that a trace covers, with no streets and no buildings. Its `net_file` is the trace."""

    visited: Streets
    """A short line through each patch of ground that the trace visits, along which sites can be spread."""


class Placed(NamedTuple):
    tracks: Tracks
    projection: Projection | None = None
    """For tracks in degrees. Only the rows that a run reaches are ever projected."""

    def points_m(self, rows: Integers) -> Floats:
        x, y = self.tracks.x[rows], self.tracks.y[rows]
        return np.column_stack(self.projection.from_lonlat(x, y) if self.projection else (x, y))


def on_open_ground(path: Path, tracks: Tracks, fingerprint: str) -> tuple[Placed, OpenGround]:
    """Metres stay as they are. Degrees become metres east and north of the south-west corner of the area."""
    in_degrees = tracks.units == "degrees"
    tracks, projection = _on_a_plane(tracks) if in_degrees else (tracks, Projection("", (0.0, 0.0)))
    placed, rows = Placed(tracks, projection if in_degrees else None), tracks.some_rows(100_000)
    points_m, walks = placed.points_m(rows), _is_pedestrian(tracks, rows)
    apart_m = np.abs(points_m[walks].mean(0) - points_m[~walks].mean(0)).max() if 0 < walks.mean() < 1 else 0
    if not in_degrees and apart_m > (0 if tracks.units == "utm" else 1e5):
        raise TrafficError(
            f"{path} has its vehicles in UTM but its persons in a network's coordinates, as SUMO writes with "
            "--fcd-output.utm. Give that network as the map."
        )
    # A few trips out of town should not stretch the area over empty land.
    corners_m = np.quantile(points_m, [0.001, 0.999], axis=0, method="nearest")
    bounds_m = extent(points_m[inside(points_m, extent(corners_m, 1000))], PATCH_M)
    if in_degrees:
        west_m, south_m, east_m, north_m = np.round(bounds_m).tolist()
        projection, bounds_m = (
            projection._replace(offset_m=(-west_m, -south_m)),
            (0.0, 0.0, east_m - west_m, north_m - south_m),
        )
        placed = Placed(tracks, projection)
    ground = OpenGround(
        name="open ground",
        bounds_m=bounds_m,
        streets=_streets([]),
        buildings=Outlines(*pack([])),
        projection=projection,
        left_hand=False,
        credit="",
        net_file=path,
        fingerprint=fingerprint,
        visited=_visited(placed, rows, bounds_m),
    )
    return placed, ground


def _on_a_plane(tracks: Tracks) -> tuple[Tracks, Projection]:
    """A projection around the middle of tracks in degrees, and the part of them that it does not distort."""
    rows = tracks.some_rows(100_000)
    turned = np.exp(1j * np.radians([tracks.x[rows], tracks.y[rows]]))  # Longitudes wrap around.
    median = np.median(turned.real, axis=1) + 1j * np.median(turned.imag, axis=1)
    middle = rows[np.abs(turned.T - median).sum(axis=1).argmin()]
    lon, lat = tracks.x[middle], tracks.y[middle]
    east_deg = np.abs((tracks.x - lon + 180) % 360 - 180) * np.cos(np.radians(lat))
    near = np.maximum(east_deg, np.abs(tracks.y - lat)) < FLAT_REACH_M / METRES_PER_DEGREE
    projection = Projection(f"+proj=tmerc +lon_0={lon:.3f} +lat_0={lat:.3f} +ellps=WGS84 +units=m", (0.0, 0.0))
    return _only(tracks, near, f"over {FLAT_REACH_M // 1000} km from its middle"), projection


def on_map(path: Path, tracks: Tracks, area: Geometry) -> Placed:
    """Convert the tracks to the map's metres, and refuse them if they lie elsewhere."""
    reach_m = extent(np.concatenate([area.streets.vertices_m, np.reshape(area.bounds_m, (2, 2))]), MAP_MARGIN_M)
    rows = tracks.some_rows(100_000)

    def share_on_map(lon: Floats, lat: Floats) -> float:
        return inside(np.column_stack(area.from_lonlat(lon[rows], lat[rows])), reach_m).mean()

    # Numbers that could be either are degrees if they all lie on the map as such.
    could_be_degrees = tracks.units == "unknown" and np.abs(tracks.y[rows]).max() <= 90
    if tracks.units == "degrees" or (could_be_degrees and share_on_map(tracks.x, tracks.y) == 1):
        if share_on_map(tracks.x, tracks.y):
            lon, lat = area.to_lonlat(np.take(reach_m, [0, 0, 2, 2]), np.take(reach_m, [1, 3, 1, 3]))
            return Placed(_cut_to(tracks, extent(np.column_stack([lon, lat])), area.name), area.projection)
        if not area.projection.definition:
            raise TrafficError(f"{path} is in degrees, but the map {area.name} has no place on Earth. {_NO_MAP}")
        if share_on_map(tracks.y, tracks.x):
            raise TrafficError(f"{path} is on the map {area.name} only with longitude and latitude swapped.")
        lon, lat = area.to_lonlat(*np.reshape(area.bounds_m, (2, 2)).mean(axis=0))
        raise TrafficError(
            f"{path} lies around longitude {np.median(tracks.x[rows]):.3f}, latitude {np.median(tracks.y[rows]):.3f}, "
            f"off the map {area.name}, which is at {lon:.3f}, {lat:.3f}. {_NO_MAP}"
        )
    return Placed(_metres_on_map(path, tracks, area, reach_m))


def _metres_on_map(path: Path, tracks: Tracks, area: Geometry, reach_m: Box) -> Tracks:
    """Metres are the network's own, or lack its offset, as UTM does. SUMO's --fcd-output.utm mixes the two."""
    rows, offset_m = tracks.some_rows(4000), np.array(area.projection.offset_m)
    points_m, walks = Placed(tracks).points_m(rows), _is_pedestrian(tracks, rows)
    shift_m = np.zeros((2, 2))
    for is_walking in np.unique(walks).tolist():
        own_m = points_m[walks == is_walking]
        as_it_is, shifted = (inside(p, reach_m).mean() + _on_streets(p, area).mean() for p in (own_m, own_m + offset_m))
        said_so = tracks.units == "geo" or (tracks.units == "utm" and not is_walking)
        if shifted > as_it_is + (-0.2 if said_so else 0.2) or (shifted and not as_it_is):
            shift_m[int(is_walking)] = offset_m
    if shift_m.any():
        kind = _is_pedestrian(tracks, slice(None)).astype(np.int8)
        tracks = replace(tracks, x=tracks.x + shift_m[kind, 0], y=tracks.y + shift_m[kind, 1])
        points_m = Placed(tracks).points_m(rows)

    # UTM names one place on Earth, but a network's own metres could fall on another town's map by chance.
    is_absolute = area.projection.definition and shift_m.any()
    if inside(points_m, reach_m).mean() <= (0 if is_absolute else 0.5):
        raise TrafficError(
            f"{path} covers {_shown(extent(points_m))}, off the map {area.name}, which covers "
            f"{_shown(area.bounds_m)}. {_NO_MAP}"
        )
    if is_absolute:
        return _cut_to(tracks, reach_m, area.name)
    drives = tracks.vehicle_class[tracks.device[rows]] < len(ROAD_MOTOR_VEHICLES)
    if len(tracks.speed_mps):
        drives &= tracks.speed_mps[rows] != 0  # Car parks lie beside the streets.
    if drives.any() and (share := _on_streets(points_m[drives], area, STREET).mean()) < 0.75 and not tracks.stays:
        fault = f"has only {share:.0%} of its vehicles' positions on the streets of the map {area.name}. {_NO_MAP}"
        if tracks.on_lanes:
            raise TrafficError(f"{path} {fault}")
        tracks = replace(tracks, notes=[*tracks.notes, fault])
    return _cut_to(tracks, reach_m, area.name) if not tracks.stays else tracks


def _cut_to(tracks: Tracks, box: Box, name: str) -> Tracks:
    kept = (tracks.x >= box[0]) & (tracks.y >= box[1]) & (tracks.x <= box[2]) & (tracks.y <= box[3])
    return _only(tracks, kept, f"off the map {name}")


def _only(tracks: Tracks, kept: Flags, elsewhere: str) -> Tracks:
    if kept.all():
        return tracks
    note = f"has {np.count_nonzero(~kept):,} of its {len(kept):,} positions {elsewhere}, which are left out."
    return replace(tracks.where(kept), notes=[*tracks.notes, note])


def _is_pedestrian(tracks: Tracks, rows: Integers | slice) -> Flags:
    return np.asarray(tracks.vehicle_class[tracks.device[rows]] == CLASS_INDEX["pedestrian"])


def _on_streets(points_m: Floats, area: Geometry, lowest_rank: int = PATH) -> Flags:
    import shapely

    streets = shapely.STRtree(shapely.linestrings(np.stack(area.streets.segments(lowest_rank), axis=1)))
    near = streets.query(shapely.points(points_m), "dwithin", LANE_REACH_M)[0]
    return np.isin(np.arange(len(points_m)), near)


def _shown(box: Box) -> str:
    return f"x {box[0]:.0f} to {box[2]:.0f} m and y {box[1]:.0f} to {box[3]:.0f} m"


def _visited(placed: Placed, rows: Integers, bounds_m: Box) -> Streets:
    from_m, to_m = placed.points_m(rows), placed.points_m(rows + placed.tracks.joined[rows])
    shares = np.linspace(0, 1, min(100_000 // len(rows), 200), endpoint=False)[:, None, None]
    points_m = (from_m + shares * (to_m - from_m)).reshape(-1, 2)
    points_m = points_m[inside(points_m, bounds_m)]
    points_m = points_m[np.unique(points_m // PATCH_M, axis=0, return_index=True)[1]]
    half_m = np.array([PATCH_M / 2, 0])
    return _streets(list(np.stack([points_m - half_m, points_m + half_m], axis=1)))


def _streets(lines: list[Floats]) -> Streets:
    return Streets(*pack(lines), np.full(len(lines), ""), np.full(len(lines), STREET, np.int8))
