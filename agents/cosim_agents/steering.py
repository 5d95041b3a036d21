"""What an agent may do to the traffic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from numpy.typing import ArrayLike


class Steering(Protocol):
    """Commands for SUMO, which an agent's `steer` gets as `traffic`. They take effect in the next step.

    Devices go by their number, as in `result.devices.device`. A command for one that has left the map is skipped.
    """

    def set_speeds(self, devices: ArrayLike, speeds_mps: ArrayLike) -> None:
        """Cap the speeds of some vehicles or pedestrians, until NaN releases them.

        Vehicles brake normally, and still keep a safe distance. SUMO teleports one that is held at a standstill for
        300 s, as it does any other.

        Args:
            devices: Their numbers.
            speeds_mps: A cap for each of them, or one for all.
        """

    def route(self, device: int) -> list[str]:
        """The ids of the edges that a vehicle has yet to drive, from the one that it is on.

        Args:
            device: The vehicle's number.
        """

    def set_route(self, device: int, edge_ids: Sequence[str]) -> None:
        """Send a vehicle along a route of your own. This ends its periodic rerouting.

        Args:
            device: The vehicle's number.
            edge_ids: SUMO's ids of connected edges, the first of which is the one that it is on.
        """

    def set_destination(self, device: int, edge_id: str) -> None:
        """Send a vehicle to another edge, by the fastest route.

        Args:
            device: The vehicle's number.
            edge_id: SUMO's id of that edge.
        """

    def reroute(self, device: int) -> None:
        """Let a vehicle take the route to its destination that is fastest now.

        Args:
            device: The vehicle's number.
        """
