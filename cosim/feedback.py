"""What an agent may do to the traffic."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from cosim.population import Population
from cosim.traffic import TrafficSource


class Steering:
    """Commands for SUMO, which take effect in the next step. Devices go by their number in observations."""

    def __init__(self, traffic: TrafficSource, population: Population) -> None:
        self._traffic, self._population = traffic, population

    def set_speeds(self, devices: ArrayLike, speeds_mps: ArrayLike) -> None:
        """Cap these devices' speeds until NaN releases them. SUMO's safe driving still applies."""
        numbers = np.atleast_1d(devices).astype(int)
        if len(numbers):
            self._traffic.set_speeds(map(self._moving, numbers), np.broadcast_to(speeds_mps, numbers.shape))

    def route(self, device: int) -> list[str]:
        """The edges that a vehicle has yet to drive, from the one it is on."""
        return self._traffic.route(self._moving(device))

    def set_route(self, device: int, edge_ids: Sequence[str]) -> None:
        """Send a vehicle along connected edges, the first of which is the one it is on."""
        self._traffic.set_route(self._moving(device), edge_ids)

    def set_destination(self, device: int, edge_id: str) -> None:
        """Send a vehicle to this edge by the fastest route."""
        self._traffic.set_destination(self._moving(device), edge_id)

    def reroute(self, device: int) -> None:
        """Let a vehicle look for the route to its destination that is fastest now."""
        self._traffic.reroute(self._moving(device))

    def _moving(self, device: int) -> int:
        if not self._population.first_moving <= device < len(self._population.names):
            raise ValueError(f"device {device} is not one that SUMO moves")
        return int(device) - self._population.first_moving
