"""Joining a file's positions into a track for each device."""

import json
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cosim.traffic.classes import CLASS_INDEX
from cosim.traffic.frame import TrafficError
from cosim.traffic.mobility.samples import Samples, Units
from cosim_maps.geometry import Floats

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

FOREVER_MS = 2**60
METRES_PER_DEGREE = 111_320
GAP_IN_USUAL_INTERVALS, SHORTEST_GAP_MS, LONGEST_GAP_MS = 5, 120_000, 3_600_000
IMPOSSIBLE_MPS = 100
_PER_ROW = ("device", "time_ms", "x", "y", "speed_mps", "heading_deg", "joined")


class Spells(NamedTuple):
    """The unbroken stretches of all tracks, in the order in which they begin."""

    first_row: Integers
    last_row: Integers
    begin_ms: Integers
    end_ms: Integers


@dataclass(frozen=True, eq=False)
class Tracks:
    """Positions in the file's own coordinates, sorted by device and time."""

    ids: list[str]
    vehicle_class: NDArray[np.int8]
    """For each device, as `ids` is. The other arrays have a row for each position."""
    device: NDArray[np.int32]
    time_ms: Integers
    x: Floats
    y: Floats
    speed_mps: NDArray[np.float32]
    """Empty if the file has none, and so is `heading_deg`."""
    heading_deg: NDArray[np.float32]
    joined: Flags
    """Whether the device goes straight from this row to the next."""
    first_ms: int
    stays: bool
    """Whether devices remain at their last position."""
    units: Units
    on_lanes: bool
    notes: list[str]

    @cached_property
    def spells(self) -> Spells:
        last = np.flatnonzero(~self.joined)
        first = np.r_[0, last[:-1] + 1]
        order = np.argsort(self.time_ms[first], kind="stable")
        first, last = first[order], last[order]
        end_ms = np.full(len(last), FOREVER_MS) if self.stays else self.time_ms[last]
        return Spells(first, last, self.time_ms[first], end_ms)

    @cached_property
    def progress_ms(self) -> Integers:
        """A clock that runs through all tracks in turn, so that one search finds every device's row."""
        return np.r_[0, np.cumsum(np.where(self.joined[:-1], np.diff(self.time_ms), 1))]

    def some_rows(self, count: int) -> Integers:
        """At most this many rows, drawn evenly."""
        rows = len(self.device)
        return np.arange(rows) if rows <= count else np.sort(np.random.default_rng(0).integers(rows, size=count))

    def where(self, kept: Flags) -> Self:
        """A device is away from one kept row to the next, if rows between them are left out."""
        cut = replace(self, joined=self.joined & np.r_[kept[1:], False])
        return replace(cut, **{name: column[kept] for name in _PER_ROW if len(column := getattr(cut, name))})

    def save(self, file: IO[bytes]) -> None:
        values = {part.name: getattr(self, part.name) for part in fields(self)}
        arrays = {name: values.pop(name) for name in ("vehicle_class", *_PER_ROW)}
        np.savez(file, rest=np.frombuffer(json.dumps(values).encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with path.open("rb") as file, np.load(file) as saved:
            arrays = dict(saved)
        return cls(**json.loads(arrays.pop("rest").tobytes()), **arrays)


def join_tracks(path: Path, samples: Samples, max_gap_s: float | None) -> Tracks:
    """Sort the samples, leave out those that cannot be right, and find where each device is away."""
    tracks = _without_repeats(path, _sorted(path, samples), samples.sampling == "waypoints")
    if _in_degrees(tracks):
        tracks = _without_false_fixes(path, replace(tracks, units="degrees"), samples.sampling == "log")
    if samples.sampling == "waypoints":
        return tracks

    interval_ms, same = np.diff(tracks.time_ms), tracks.joined[:-1]
    period_ms = round(samples.timesteps_s[1] * 1000) if samples.timesteps_s else 0
    longest_ms: float | Integers
    if max_gap_s is not None:
        longest_ms = max_gap_s * 1000
    elif 2 * np.count_nonzero(same & (interval_ms == period_ms)) >= np.count_nonzero(same):
        longest_ms = period_ms  # Each timestep lists everybody, so whoever is missing is away.
    else:
        usual_ms = _usual_intervals_ms(tracks, interval_ms)
        longest_ms = np.clip(GAP_IN_USUAL_INTERVALS * usual_ms, SHORTEST_GAP_MS, LONGEST_GAP_MS)[tracks.device[:-1]]
    joined = np.r_[same & (interval_ms <= longest_ms), False]
    if same.any() and not joined.any():
        raise TrafficError(
            f"In {path}, a device's positions are at least {interval_ms[same].min() / 1000:g} s apart, too far to "
            "join. Check that its times are in seconds, or raise traffic.max_gap_s."
        )
    if samples.sampling == "log" and not same.any() and np.ptp(tracks.time_ms):
        raise TrafficError(
            f"In {path}, no id has more than one row. Call the column that tells the devices apart `device_id`, "
            "or, for fixed users, leave out the time."
        )
    return replace(tracks, joined=joined)


def _sorted(path: Path, samples: Samples) -> Tracks:
    if not len(samples.device):
        raise TrafficError(f"{path} has no positions, so nobody would be on the map.")
    if (farthest_s := np.abs(samples.time_s).max()) > 1e11:
        raise TrafficError(f"{path} has the time {farthest_s:g}, which cannot be in seconds.")
    if (farthest := max(np.abs(samples.x).max(), np.abs(samples.y).max())) > 1e8:
        raise TrafficError(f"{path} has the coordinate {farthest:g}, which cannot be in metres or degrees.")
    key = samples.device * 2 + (samples.vehicle_class == CLASS_INDEX["pedestrian"])
    time_ms = np.rint(samples.time_s * 1000).astype(np.int64)
    # NumPy sorts short integers in linear time, and most files are in order of time already.
    order = np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")
    joined = np.r_[np.diff(key[order]) == 0, False]
    if (joined[:-1] & (np.diff(time_ms[order]) < 0)).any():
        order = np.lexsort([time_ms, key])
    begins = np.r_[True, ~joined[:-1]]
    none = np.empty(0, np.float32)
    return Tracks(
        ids=[samples.ids[device] for device in samples.device[order[begins]].tolist()],
        vehicle_class=samples.vehicle_class[order[begins]],
        device=np.cumsum(begins, dtype=np.int32) - 1,
        time_ms=time_ms[order],
        x=samples.x[order],
        y=samples.y[order],
        speed_mps=none if samples.speed_mps is None else samples.speed_mps[order],
        heading_deg=none if samples.heading_deg is None else samples.heading_deg[order],
        joined=joined,
        first_ms=round(samples.timesteps_s[0] * 1000) if samples.timesteps_s else int(time_ms.min()),
        stays=samples.sampling == "waypoints",
        units=samples.units,
        on_lanes=samples.on_lanes,
        notes=samples.notes,
    )


def _without(tracks: Tracks, wrong: Flags, note: str = "") -> Tracks:
    """The rows around a wrong one stay joined."""
    if not wrong.any():
        return tracks
    tracks = tracks.where(~wrong)
    notes = [*tracks.notes, note] if note else tracks.notes
    return replace(tracks, joined=np.r_[np.diff(tracks.device) == 0, False], notes=notes)


def _without_repeats(path: Path, tracks: Tracks, are_waypoints: bool) -> Tracks:
    """Of a device's rows with the same time, the last one counts."""
    repeated = tracks.joined & np.r_[np.diff(tracks.time_ms) == 0, False]
    rows = np.flatnonzero(repeated)
    rows = rows[(tracks.x[rows] != tracks.x[rows + 1]) | (tracks.y[rows] != tracks.y[rows + 1])]
    if are_waypoints or not len(rows):
        return _without(tracks, repeated)
    example = f"{tracks.ids[tracks.device[rows[0]]]!r} at {tracks.time_ms[rows[0]] / 1000:.15g} s"
    if len(rows) > 0.2 * len(repeated):
        raise TrafficError(
            f"{path} often has a device in two places at once, such as {example}. "
            "It needs a column `id` that tells the devices apart, and times that are not rounded to minutes."
        )
    note = f"has a device in two places at once {len(rows):,} times, such as {example}. The later row counts."
    return _without(tracks, repeated, note)


def _in_degrees(tracks: Tracks) -> bool:
    """Whether the file says so or, where it cannot be trusted to, whether its numbers only make sense that way."""
    if tracks.units in ("degrees", "metres", "utm"):
        return tracks.units == "degrees"
    rows = tracks.some_rows(100_000)
    x, y = tracks.x[rows], tracks.y[rows]
    if np.mean((np.abs(x) <= 180) & (np.abs(y) <= 180)) < 0.9:
        return False
    rows = rows[tracks.joined[rows]]
    moved = np.hypot(tracks.x[rows + 1] - tracks.x[rows], tracks.y[rows + 1] - tracks.y[rows])
    if moved.any():  # 0.005 degrees a second is faster than an airliner, and as metres it is slower than a snail.
        per_s = moved / (tracks.time_ms[rows + 1] - tracks.time_ms[rows]) * 1000
        return bool(np.quantile(per_s[moved > 0], 0.75) < 0.005)
    finer_than_centimetres = not np.allclose([x.round(2), y.round(2)], [x, y], rtol=0, atol=1e-9)
    spread = max(np.ptp(x), np.ptp(y))
    return bool(0 < spread < 0.5 or (spread < 2 and (finer_than_centimetres or tracks.units == "geo")))


def _without_false_fixes(path: Path, tracks: Tracks, is_log: bool) -> Tracks:
    """A receiver without a fix reports 0, 0, and one with a bad fix a place that nobody could have reached."""
    off_earth = (np.abs(tracks.x) > 360) | (np.abs(tracks.y) > 90)
    if off_earth.mean() > 0.5:
        row = off_earth.argmax()
        raise TrafficError(
            f"{path} has the longitude {tracks.x[row]:g} and latitude {tracks.y[row]:g}, which is not on Earth. "
            "Are the two swapped, or not in degrees? Call columns in metres x_m and y_m."
        )
    if (wrong := off_earth | ((tracks.x == 0) & (tracks.y == 0))).all():
        raise TrafficError(f"{path} has no position other than 0, 0.")
    tracks = _without(tracks, wrong, f"has {wrong.sum():,} positions at 0, 0 or not on Earth, which are left out.")
    if not is_log or not tracks.joined.any():
        return tracks
    speed_mps = np.diff(tracks.x) * np.cos(np.radians(np.median(tracks.y[tracks.some_rows(1000)])))
    np.hypot(speed_mps, np.diff(tracks.y), out=speed_mps)
    speed_mps *= METRES_PER_DEGREE * 1000 / np.diff(tracks.time_ms).clip(min=1000)  # Fixes jitter within a second.
    same = tracks.joined[:-1]
    usual_mps = np.quantile(speed_mps[same][:: len(same) // 100_000 + 1], 0.25)
    leaps = same & (speed_mps > max(IMPOSSIBLE_MPS, 10 * usual_mps))
    wrong = np.r_[False, leaps] & np.r_[leaps, False]
    return _without(tracks, wrong, f"has {wrong.sum():,} positions too far from those around them, which are left out.")


def _usual_intervals_ms(tracks: Tracks, interval_ms: Integers) -> Integers:
    """The median time between each device's rows."""
    same = tracks.joined[:-1]
    device = tracks.device[:-1][same]
    ranked = device.astype(np.int64) << 32 | interval_ms[same].clip(max=2**32 - 1)
    ranked.sort()
    counts = np.bincount(device, minlength=len(tracks.ids))
    return ranked[(np.cumsum(counts) - counts // 2 - 1).clip(min=0)] & (2**32 - 1)
