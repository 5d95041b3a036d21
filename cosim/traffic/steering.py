"""Feedback into traffic: the commands of `cosim.loop.feedback.Steering`, as SUMO's child process carries them out."""

import math

from cosim.traffic.connection import Api
from cosim.traffic.frame import VEHICLE, TrafficError
from cosim.traffic.roster import Roster

STANDSTILL_MPS = 1e-6  # SUMO's routers divide by a vehicle's top speed.


class Driver:
    def __init__(self, api: Api, roster: Roster, at_kerb: set[str], sumo_step_s: float) -> None:
        self._at_kerb = at_kerb
        self._api, self._roster, self._sumo_step_s = api, roster, sumo_step_s
        self._own_top_mps: dict[int, float] = {}
        self._braking_to_mps: dict[int, float] = {}

    def set_speeds(self, devices: list[int], caps_mps: list[float]) -> None:
        """Lower top speeds. TraCI's setSpeed would also stop the dawdling, so a loose cap would speed up."""
        for device, cap_mps in zip(devices, caps_mps, strict=True):
            if device not in self._roster.named:
                continue
            kind, name = self._roster.named[device]
            if name in self._at_kerb:
                continue
            domain = self._api.vehicle
            if kind != VEHICLE:
                domain, name = self._api.vehicletype, self._own_type(name)
            if not math.isfinite(cap_mps):
                if device in self._own_top_mps:
                    domain.setMaxSpeed(name, self._own_top_mps[device])
                    self.forget(device)
                continue
            if device not in self._own_top_mps:
                self._own_top_mps[device] = domain.getMaxSpeed(name)
            top_mps = min(max(cap_mps, STANDSTILL_MPS), self._own_top_mps[device])
            if kind == VEHICLE:
                self._braking_to_mps[device] = top_mps
            else:
                domain.setMaxSpeed(name, top_mps)

    def _own_type(self, person: str) -> str:
        """The socket sets a person's top speed only on its type, which any change makes private."""
        self._api.person.setLength(person, self._api.person.getLength(person))
        return self._api.person.getTypeID(person)

    def brake(self) -> None:
        """Bring top speeds down by one step of normal braking; at once would be an emergency stop."""
        vehicle = self._api.vehicle
        for device, cap_mps in list(self._braking_to_mps.items()):
            name = self._roster.named[device][1]
            reachable_mps = vehicle.getSpeed(name) - vehicle.getDecel(name) * self._sumo_step_s
            vehicle.setMaxSpeed(name, max(cap_mps, reachable_mps))
            if reachable_mps <= cap_mps:
                del self._braking_to_mps[device]

    def forget(self, device: int | None) -> None:
        if device is not None:
            self._own_top_mps.pop(device, None)
            self._braking_to_mps.pop(device, None)

    def set_route(self, device: int, edges: list[str]) -> None:
        if name := self._vehicle(device):
            vehicle, before = self._api.vehicle, self.route(device)
            vehicle.setRoute(name, edges)
            if not vehicle.isRouteValid(name):
                vehicle.setRoute(name, before)
                raise TrafficError(f"vehicle '{name}' cannot drive along {' '.join(edges)}")
            # Periodic rerouting would soon undo the choice.
            if vehicle.getParameter(name, "has.rerouting.device") == "true":
                vehicle.setParameter(name, "device.rerouting.period", "0")

    def set_destination(self, device: int, edge: str) -> None:
        if name := self._vehicle(device):
            self._api.vehicle.changeTarget(name, edge)

    def reroute(self, device: int) -> None:
        if name := self._vehicle(device):
            self._api.vehicle.rerouteTraveltime(name)

    def route(self, device: int) -> list[str]:
        if name := self._vehicle(device):
            return list(self._api.vehicle.getRoute(name)[self._api.vehicle.getRouteIndex(name) :])
        return []

    def _vehicle(self, device: int) -> str | None:
        kind, name = self._roster.named.get(device, (VEHICLE, None))
        if kind != VEHICLE:
            raise TrafficError(f"device {device} is a pedestrian, and only vehicles take routes")
        return None if name in self._at_kerb else name
