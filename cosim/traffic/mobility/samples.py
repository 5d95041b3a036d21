"""What every reader of a mobility file gives, and the little that the readers share."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from cosim.traffic.frame import TrafficError
from cosim_maps.geometry import Floats

MAX_ROWS = 50_000_000
MAX_FILE_MB = 8000

Units = Literal["unknown", "metres", "degrees", "geo", "utm"]
"""What a file says of its coordinates. `geo` and `utm` are SUMO's options, which do not always do as they say."""
Sampling = Literal["timesteps", "log", "waypoints"]
"""Timesteps list everybody who is there. A log has rows at any times, and may have gaps and errors. A device
passes through all its waypoints, and stays at the last."""


@dataclass(frozen=True)
class Samples:
    """A file's positions, in its own order and coordinates. Every array has a row for each."""

    ids: list[str]
    device: NDArray[np.int32]
    """An index into `ids`. A vehicle and a pedestrian may share one."""
    vehicle_class: NDArray[np.int8]
    time_s: Floats
    x: Floats
    y: Floats
    sampling: Sampling
    units: Units = "unknown"
    speed_mps: NDArray[np.float32] | None = None
    heading_deg: NDArray[np.float32] | None = None
    timesteps_s: tuple[float, float] | None = None
    """The time of the first timestep, even if it is empty, and the shortest time between two."""
    on_lanes: bool = False
    """Whether SUMO drove these vehicles on the lanes of a network."""
    notes: list[str] = field(default_factory=list)
    """Warnings, each of which follows the file's name."""

    def where(self, kept: NDArray[np.bool_]) -> Self:
        if kept.all():
            return self
        columns = [name for name, value in vars(self).items() if isinstance(value, np.ndarray)]
        return replace(self, **{name: getattr(self, name)[kept] for name in columns})


def timesteps_of(times_s: Floats) -> tuple[float, float]:
    """`Samples.timesteps_s` for these times."""
    distinct_s = np.unique(times_s)
    return float(distinct_s[0]), float(np.diff(distinct_s).min(initial=86_400))


def seated(samples: Samples, is_person: NDArray[np.bool_], along_lane_m: Floats | None) -> NDArray[np.bool_]:
    """The rows of persons who ride a vehicle, which SUMO shows only by giving them that vehicle's values.

    Under --fcd-output.utm it converts no person's position, so there the other values must tell.
    """
    riding = np.zeros(len(is_person), bool)
    if not is_person.any():
        return riding
    for values in (samples.x, samples.y), (samples.speed_mps, samples.heading_deg, along_lane_m):
        if all(column is not None for column in values):
            digest = np.zeros(len(is_person), np.uint64)
            for column in (samples.time_s, *values):
                digest = (digest ^ np.asarray(column, float).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
                digest ^= digest >> np.uint64(32)
            riding[is_person] |= np.isin(digest[is_person], digest[~is_person])
    return riding


def check_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise TrafficError(f"{path} is over the limit of {MAX_ROWS:,} positions. Cut out the time that you need.")


def check_size(path: Path, limit_mb: int) -> None:
    if path.stat().st_size > limit_mb * 1e6:
        raise TrafficError(f"{path} is over the limit of {limit_mb:,} MB. Cut out the time that you need.")
