"""What a traffic source gives the simulator each step, and what every source can do."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cosim.errors import CosimError

VEHICLE, PEDESTRIAN, FIELD = 0, 1, 2
KINDS = ("vehicle", "pedestrian", "field")


class TrafficError(CosimError):
    """The traffic cannot start or go on, or refuses a command."""


class Frame(NamedTuple):
    """The devices on the map at one step, a row each. The arrays are read-only."""

    time_s: float
    """SUMO's own clock, as its FCD output stamps these positions."""
    device: NDArray[np.int32]
    """Running index in order of first appearance. It is never reused, and survives a teleport."""
    kind: NDArray[np.int8]
    """`VEHICLE`, `PEDESTRIAN` or `FIELD`."""
    x_m: NDArray[np.float64]
    y_m: NDArray[np.float64]
    speed_mps: NDArray[np.float64]
    heading_deg: NDArray[np.float64]
    """Clockwise from north: 0 is towards +y and 90 towards +x."""
    new_ids: list[str]
    """SUMO's ids of the devices first seen in this frame, in index order."""
    teleports: int
    """Vehicles that SUMO began to teleport since the previous frame."""
    vehicle_class: NDArray[np.int8]
    """An index into `cosim_network.vehicle_classes.VEHICLE_CLASSES`. Every person is a "pedestrian"."""
    parked: NDArray[np.bool_]
    """Vehicles that are parked, other than at a bus stop, and persons who are at an activity, such as home."""
    ended: bool
    """Nobody is on the map, and nobody ever will be again."""

    def read_only(self) -> Self:
        """Compiled code is specialised on writability, so every source must agree on it."""
        for column in self:
            if isinstance(column, np.ndarray):
                column.flags.writeable = False
        return self


class Trips(NamedTuple):
    """The vehicle trips that ended after step 0, each timed from its departure."""

    finished: int
    mean_travel_time_s: float | None


class TrafficSource(ABC):
    """Frames, one step apart. Only live SUMO opened with `feedback=True` takes commands."""

    sumo_version: str = ""
    """The SUMO release that moves the devices; empty if none does."""

    @abstractmethod
    def next_frame(self) -> Frame:
        """The next step's frame; the first call gives step 0, after the warm-up."""

    def trips(self) -> Trips:
        """The trips finished up to the latest frame."""
        return Trips(0, None)

    def command(self, name: str, *arguments: object) -> list[str] | None:
        """Call a method of `steering.Driver` in SUMO's process."""
        raise TrafficError(f"{name} needs live SUMO traffic with feedback switched on.")

    def close(self) -> None:  # noqa: B027
        """Release the source's process and files. A second call does nothing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
