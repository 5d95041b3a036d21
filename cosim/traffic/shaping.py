"""The parts of generated demand that SUMO's input cannot express, as its child process carries them out."""

import json
import random
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from cosim.traffic.connection import Devices, Libsumo, Traci


class Shaper:
    """Follows the file of a `cosim_maps.demand.Demand`. Without one, it changes nothing."""

    def __init__(self, sumo: Libsumo | Traci, file: str | None) -> None:
        plan = json.loads(Path(file).read_bytes()) if file else {}
        self._sumo, self._rng = sumo, random.Random(0)
        self._times_s, self._vehicles, self._pedestrians = np.reshape(plan.get("held", []), (-1, 3)).T
        x_m, y_m, heading_deg = np.reshape(plan.get("parked", []), (-1, 3)).T
        self.parked: Devices = [f"parked.{n}" for n in range(len(x_m))], np.array([x_m, y_m, 0 * x_m, heading_deg])

    def remove_surplus(self, time_s: float, just_departed: Sequence[str]) -> list[str]:
        """Take the vehicles that are too many off the map, and name them.

        SUMO fills up to the peak. Those that it has just put down go first, since they have not yet met anybody.
        """
        if not len(self._times_s):
            return []
        vehicle = self._sumo.api.vehicle
        surplus = vehicle.getIDCount() - round(np.interp(time_s, self._times_s, self._vehicles))
        removed = list(just_departed[::-1][: max(surplus, 0)])
        if surplus > len(removed):
            removed += self._rng.sample(sorted(set(vehicle.getIDList()).difference(removed)), surplus - len(removed))
        for name in removed:
            self._sumo.remove_vehicle(name)
        return removed

    def outdoors(self, time_s: float, pedestrians: Devices) -> Devices:
        """The pedestrians that the profile calls for. Their ids end with their rank."""
        if not len(self._times_s):
            return pedestrians
        names, state = pedestrians
        wanted = round(np.interp(time_s, self._times_s, self._pedestrians))
        shown = np.array([int(name.rpartition(".")[2]) < wanted for name in names], bool)
        return list(compress(names, shown)), state[:, shown]
