"""Running indices for devices that come and go."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from cosim.traffic.classes import CLASS_INDEX
from cosim.traffic.frame import PEDESTRIAN, VEHICLE, Frame


class Roster:
    """Numbers vehicles and pedestrians, which may share an id, in order of first appearance."""

    def __init__(self, class_of: Callable[[str], int]) -> None:
        """`class_of` gives a vehicle's class from its id, and is asked once, when it first appears."""
        self._class_of = class_of
        self._classes = bytearray()
        self.named: dict[int, tuple[int, str]] = {}
        """Kind and id by index, of the devices that have not left for good."""
        self._indices: tuple[dict[str, int], ...] = ({}, {})

    def frame(
        self,
        time_s: float,
        vehicles: Sequence[str],
        pedestrians: Sequence[str],
        state: NDArray[np.float64],
        parked: NDArray[np.bool_],
        teleports: int = 0,
        ended: bool = False,
    ) -> Frame:
        """`state` holds x, y, speed and heading in its rows, for the vehicles and then the pedestrians."""
        new_ids: list[str] = []
        device = self._number(VEHICLE, vehicles, new_ids) + self._number(PEDESTRIAN, pedestrians, new_ids)
        kind = np.full(len(device), VEHICLE, np.int8)
        kind[len(vehicles) :] = PEDESTRIAN
        x_m, y_m, speed_mps, heading_deg = state
        indices = np.array(device, np.int32)
        classes = np.frombuffer(self._classes, np.int8)[indices]
        return Frame(
            time_s, indices, kind, x_m, y_m, speed_mps, heading_deg, new_ids, teleports, classes, parked, ended
        )

    def forget(self, kind: int, name: str) -> int | None:
        """Note that a device has left for good, and return the index it had, if it was ever seen."""
        index = self._indices[kind].pop(name, None)
        if index is not None:
            del self.named[index]
        return index

    def _number(self, kind: int, names: Sequence[str], new_ids: list[str]) -> list[int | None]:
        known = self._indices[kind]
        indices = list(map(known.get, names))
        row = 0
        for _ in range(indices.count(None)):
            row = indices.index(None, row)
            indices[row] = known[names[row]] = len(self._classes)
            self.named[len(self._classes)] = kind, names[row]
            new_ids.append(names[row])
            self._classes.append(self._class_of(names[row]) if kind == VEHICLE else CLASS_INDEX["pedestrian"])
        return indices
