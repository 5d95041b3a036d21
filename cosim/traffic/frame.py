"""What a traffic source gives the simulator each step, and what every source can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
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


class Trips(NamedTuple):
    """The vehicle trips that ended after step 0, each timed from its departure."""

    finished: int
    mean_travel_time_s: float | None


class TrafficSource(ABC):
    """Frames, one step apart. Only live SUMO opened with `feedback=True` takes commands."""

    sumo_version: str = ""
    """The SUMO release that moves the devices; empty if none does."""
    vehicles: int | None = None
    """The number of vehicles that generated demand holds; None if the traffic brings its own."""
    pedestrians: int | None = None
    """Likewise for pedestrians."""

    @abstractmethod
    def next_frame(self) -> Frame:
        """The next step's frame; the first call gives step 0, after the warm-up."""

    def trips(self) -> Trips:
        """The trips finished up to the latest frame."""
        return Trips(0, None)

    def set_speeds(self, device_ids: Iterable[int], speeds_mps: Iterable[float | None]) -> None:
        """Cap the speed of these devices (`Frame.device`) until NaN or None releases it.

        SUMO's safe driving still applies, so a vehicle brakes down to its cap. Devices that have left
        are skipped, here and in the other commands.
        """
        self._command("set_speeds", [[int(d) for d in device_ids], [_cap(s) for s in speeds_mps]])

    def set_route(self, device_id: int, edge_ids: Sequence[str]) -> None:
        """Send a vehicle along connected edges, the first of which is the one it is on."""
        self._command("set_route", [int(device_id), list(edge_ids)])

    def set_destination(self, device_id: int, edge_id: str) -> None:
        """Send a vehicle to this edge by the fastest route."""
        self._command("set_destination", [int(device_id), edge_id])

    def reroute(self, device_id: int) -> None:
        """Let a vehicle look for the route to its destination that is fastest now."""
        self._command("reroute", [int(device_id)])

    def route(self, device_id: int) -> list[str]:
        """The edges that a vehicle has yet to drive, from the one it is on."""
        return self._command("route", [int(device_id)]) or []

    def _command(self, name: str, arguments: list[object]) -> list[str] | None:
        raise TrafficError(f"{name} needs live SUMO traffic with feedback switched on.")

    def close(self) -> None:  # noqa: B027
        """Release the source's process and files. A second call does nothing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _cap(speed_mps: float | None) -> float | None:
    if speed_mps is None or np.isnan(speed_mps) or speed_mps == np.inf:
        return None
    if speed_mps < 0:
        raise TrafficError(f"A speed cap cannot be negative, got {speed_mps} m/s.")
    return float(speed_mps)
