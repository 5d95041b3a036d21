"""The two ways to reach SUMO from its child process, and the fastest way to read devices through each."""

import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import chain, compress
from operator import not_
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from traci.connection import Connection
    from traci.domain import Domain

Api: TypeAlias = "ModuleType | Connection"
"""SUMO's commands by domain, such as `api.vehicle`: the module `libsumo`, or a connection of TraCI."""
Devices = tuple[Sequence[str], NDArray[np.float64]]
"""Ids, and their x, y, speed and heading in four rows."""


class Libsumo:
    """SUMO inside this process, where plain getters beat subscriptions."""

    def __init__(self, arguments: list[str]) -> None:
        import libsumo

        libsumo.start([*arguments, "--remote-port", "0"])
        self.api: Api = libsumo
        self.refusal: type[Exception] = libsumo.TraCIException
        # The functions behind the Python wrappers, which would add a call per value.
        self._raw = libsumo._libsumo

    def vehicles(self) -> Devices:
        return self._read("vehicle", self._raw.vehicle_getIDList())

    def pedestrians(self) -> Devices:
        persons = self._raw.person_getIDList()
        on_foot = map(not_, map(self._raw.person_getVehicle, persons))
        return self._read("person", list(compress(persons, on_foot)))

    def remove_vehicle(self, name: str) -> None:
        self.api.vehicle.remove(name)

    def _read(self, domain: str, ids: Sequence[str]) -> Devices:
        position, speed, angle = (getattr(self._raw, f"{domain}_get{v}") for v in ("Position", "Speed", "Angle"))
        count = len(ids)
        state = np.empty((4, count))
        state[:2] = np.fromiter(chain.from_iterable(map(position, ids)), float, 2 * count).reshape(-1, 2).T
        state[2] = np.fromiter(map(speed, ids), float, count)
        state[3] = np.fromiter(map(angle, ids), float, count)
        return ids, state


class Traci:
    """The `sumo` or `sumo-gui` binary behind a socket, where subscriptions save a round trip per value."""

    def __init__(self, arguments: list[str]) -> None:
        import traci

        self.refusal: type[Exception] = traci.TraCIException
        codes = traci.constants
        self._variables = codes.VAR_POSITION, codes.VAR_SPEED, codes.VAR_ANGLE
        self._ridden = codes.VAR_VEHICLE
        # Staying bound, without listening, keeps other runs off the port until SUMO has taken it.
        with socket.socket() as reservation:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("127.0.0.1", 0))
            port = reservation.getsockname()[1]
            command = [*arguments, "--remote-port", str(port), "--num-clients", "1"]
            sumo = subprocess.Popen(command, stdin=subprocess.DEVNULL)
            while sumo.poll() is None:
                try:
                    self.api: Api = traci.connection.Connection("127.0.0.1", port, sumo, None, False)
                    return
                except ConnectionRefusedError:
                    time.sleep(0.02)
        sys.exit(sumo.returncode)

    def vehicles(self) -> Devices:
        return self._read(self.api.vehicle, self._variables)

    def pedestrians(self) -> Devices:
        return self._read(self.api.person, (*self._variables, self._ridden))

    def remove_vehicle(self, name: str) -> None:
        if name in self.api.vehicle.getAllSubscriptionResults():
            self.api.vehicle.unsubscribe(name)
        self.api.vehicle.remove(name)

    def _read(self, domain: "Domain", variables: tuple[int, ...]) -> Devices:
        # Subscriptions also cover teleporting vehicles, with invalid values, so the id list decides.
        present = domain.getIDList()
        results = domain.getAllSubscriptionResults()
        for name in present:
            if name not in results:
                domain.subscribe(name, variables)
        ids = [name for name in present if not results[name].get(self._ridden)]
        position, speed, angle = self._variables
        rows = [(*values[position], values[speed], values[angle]) for values in map(results.get, ids)]
        return ids, np.array(rows, float).reshape(-1, 4).T
