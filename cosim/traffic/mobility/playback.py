"""Frames from tracks, at any times."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cosim.errors import CosimWarning
from cosim.traffic.classes import CLASS_INDEX
from cosim.traffic.command import interval_ms
from cosim.traffic.frame import PEDESTRIAN, VEHICLE, Frame, TrafficError, TrafficSource
from cosim.traffic.levelling import levelled_start, still_filling
from cosim.traffic.mobility.placing import Placed
from cosim.traffic.mobility.tracks import Integers, Tracks
from cosim.traffic.settings import MAX_DEVICES
from cosim_maps.geometry import Floats

DAY_MS = 86_400_000
FIRST_DATE_MS = 10**11  # Later times are dates, and too large for a clock that must resolve microseconds.


class Playback(TrafficSource):
    """Frames `step_s` apart, in which devices go straight and steadily from each of their positions to the next."""

    def __init__(self, path: Path, placed: Placed, *, warmup_s: float | None, step_s: float) -> None:
        self._path, self._placed, self._step_ms = path, placed, interval_ms(step_s)
        tracks = placed.tracks
        self._time_ms = _filled_ms(path, tracks) if warmup_s is None else tracks.first_ms + round(warmup_s * 1000)
        if self._time_ms > (end_ms := tracks.spells.end_ms.max()):
            raise TrafficError(
                f"{path} lasts {(end_ms - tracks.first_ms) / 1000:g} s, so nobody is left after traffic.warmup_s."
            )
        self._clock_zero_ms = self._time_ms // DAY_MS * DAY_MS if self._time_ms > FIRST_DATE_MS else 0
        self._begun, self._current = 0, np.empty(0, np.int64)  # spells
        self._numbered, self._number = 0, np.full(len(tracks.ids), -1, np.int32)
        self._heading_deg = np.zeros(len(tracks.ids))

    def next_frame(self) -> Frame:
        tracks, now_ms = self._placed.tracks, self._time_ms
        spells = tracks.spells
        self._time_ms += self._step_ms
        begun = int(np.searchsorted(spells.begin_ms, now_ms, "right"))
        current = np.concatenate([self._current, np.arange(self._begun, begun)])
        self._begun, self._current = begun, current[spells.end_ms[current] >= now_ms]
        if len(self._current) > MAX_DEVICES:
            raise TrafficError(f"{self._path} has more devices at once than the limit of {MAX_DEVICES:,}.")

        first, last = spells.first_row[self._current], spells.last_row[self._current]
        progress_ms = tracks.progress_ms[first] + now_ms - tracks.time_ms[first]
        rows = np.minimum(np.searchsorted(tracks.progress_ms, progress_ms, "right") - 1, last)
        devices = tracks.device[rows]
        new = devices[self._number[devices] < 0]
        self._number[new] = self._numbered + np.arange(len(new))
        self._numbered += len(new)

        x_m, y_m, speed_mps, heading_deg = self._motion(now_ms, rows, first, last)
        classes = tracks.vehicle_class[devices]
        frame = Frame(
            time_s=(now_ms - self._clock_zero_ms) / 1000,
            device=self._number[devices],
            kind=np.where(classes == CLASS_INDEX["pedestrian"], PEDESTRIAN, VEHICLE).astype(np.int8),
            x_m=x_m,
            y_m=y_m,
            speed_mps=speed_mps,
            heading_deg=heading_deg,
            new_ids=[tracks.ids[device] for device in new.tolist()],
            teleports=0,
            vehicle_class=classes,
            parked=np.zeros(len(rows), bool),
            ended=not len(rows) and begun == len(spells.begin_ms),
        )
        return frame.read_only()

    def _motion(self, now_ms: int, rows: Integers, first: Integers, last: Integers) -> Floats:
        """x, y, speed and heading of devices that have most recently passed these rows of their spells."""
        tracks = self._placed.tracks
        # At the end of a spell, a device still has the speed with which it came.
        before = rows if tracks.stays else np.maximum(np.minimum(rows, last - 1), first)
        after = np.minimum(before + 1, last)
        from_m, to_m = np.split(self._placed.points_m(np.concatenate([before, after])), 2)
        duration_ms = np.maximum(tracks.time_ms[after] - tracks.time_ms[before], 1)
        share = np.minimum((now_ms - tracks.time_ms[before]) / duration_ms, 1)
        east_m, north_m = (to_m - from_m).T
        speed_mps = np.hypot(east_m, north_m) / duration_ms * 1000
        devices = tracks.device[rows]
        heading_deg = np.where(speed_mps > 0, np.degrees(np.arctan2(east_m, north_m)) % 360, self._heading_deg[devices])
        if len(tracks.speed_mps):
            given_mps = (1 - share) * tracks.speed_mps[before] + share * tracks.speed_mps[after]
            speed_mps = np.where(np.isfinite(given_mps), np.abs(given_mps), speed_mps)
        if len(tracks.heading_deg):
            given_deg = tracks.heading_deg[rows]
            heading_deg = np.where((tracks.time_ms[rows] == now_ms) & np.isfinite(given_deg), given_deg, heading_deg)
        self._heading_deg[devices] = heading_deg
        return np.array([*(from_m + share[:, None] * (to_m - from_m)).T, speed_mps, heading_deg])


def _filled_ms(path: Path, tracks: Tracks) -> int:
    start = None if tracks.stays else levelled_start(_counts(tracks))
    if start is None:
        return int(tracks.spells.begin_ms[0])
    if not start.levelled:
        warmup_s = (start.time_ms - tracks.first_ms) / 1000
        warnings.warn(still_filling(str(path), warmup_s), CosimWarning, stacklevel=1)
    return start.time_ms


def _counts(tracks: Tracks) -> Iterator[tuple[int, int]]:
    """How many devices are there at each second. A stray row, as from a clock that was not yet set, is nobody."""
    _, _, begin_ms, end_ms = tracks.spells
    lasting = end_ms > begin_ms
    begin_ms, end_ms = begin_ms[lasting], np.sort(end_ms[lasting])
    begun = 0
    while begun < len(begin_ms):
        times_ms = begin_ms[begun] + 1000 * np.arange(60)
        while True:
            begun_by = np.searchsorted(begin_ms, times_ms, "right")
            counts = begun_by - np.searchsorted(end_ms, times_ms)
            yield from zip(times_ms[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True)
            if not counts[-1]:
                break
            times_ms += 60_000
        begun = int(begun_by[-1])
