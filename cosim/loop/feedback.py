"""What an agent may do to the traffic."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from cosim.loop.population import Population
from cosim.traffic import TrafficSource


class Steering:
    """`cosim.Steering` for the traffic of one run."""

    def __init__(self, traffic: TrafficSource, population: Population) -> None:
        self._traffic, self._population = traffic, population

    def set_speeds(self, devices: ArrayLike, speeds_mps: ArrayLike) -> None:
        numbers = np.atleast_1d(devices)
        if numbers.dtype == bool:
            raise ValueError("devices must be numbers from result.devices.device, not True and False")
        caps_mps = np.broadcast_to(np.asarray(speeds_mps, float), numbers.shape)
        if (caps_mps < 0).any():
            raise ValueError(f"a speed cap cannot be negative, as {np.nanmin(caps_mps):g} m/s is")
        if len(numbers):
            self._traffic.command("set_speeds", list(map(self._moving, numbers)), caps_mps.tolist())

    def route(self, device: int) -> list[str]:
        return self._traffic.command("route", self._moving(device)) or []

    def set_route(self, device: int, edge_ids: Sequence[str]) -> None:
        self._traffic.command("set_route", self._moving(device), list(edge_ids))

    def set_destination(self, device: int, edge_id: str) -> None:
        self._traffic.command("set_destination", self._moving(device), edge_id)

    def reroute(self, device: int) -> None:
        self._traffic.command("reroute", self._moving(device))

    def _moving(self, device: int) -> int:
        if not self._population.first_moving <= device < len(self._population.names):
            raise ValueError(f"device {device} is not one that SUMO moves")
        return int(device) - self._population.first_moving
