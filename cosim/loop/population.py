"""Who the devices of a run are: their numbers, names and classes, and who is on the map now."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cosim.traffic.frame import FIELD, VEHICLE, Frame
from cosim_network.observations import Devices, Floats
from cosim_network.randomness import key_of


class Population:
    """Field devices have the first numbers. Next come stand-ins for the devices that a task trace names,
    which own their tasks while no such device is on the map, and then the traffic's devices."""

    def __init__(self, field_xy_m: Floats, stand_ins: Sequence[str]) -> None:
        self.names: list[str] = []
        self.kind = np.empty(0, np.int8)
        self.key = np.empty(0, np.uint64)
        """Seeds each device's draws."""
        self._row = np.empty(0, np.int32)
        self._present = np.empty(0, np.int32)
        self._number_of: dict[str, int] = {}

        count = len(field_xy_m)
        self._field = Devices(
            np.arange(count, dtype=np.int32), np.full(count, FIELD, np.int8), *field_xy_m.T, *np.zeros((2, count))
        )
        self._add([f"field{number}" for number in range(count)], self._field.kind)
        self._add(stand_ins, np.full(len(stand_ins), VEHICLE, np.int8))
        self._number_of |= {name: number for number, name in enumerate(self.names[:count])}
        self.first_moving = len(self.names)
        """The number of the traffic's device 0."""

    def update(self, frame: Frame) -> tuple[Devices, NDArray[np.int32]]:
        """The devices on the map in this frame, and the numbers of those that have just left it."""
        numbers = frame.device + np.int32(self.first_moving)
        if frame.new_ids:
            kinds = np.empty(len(frame.new_ids), np.int8)
            new = numbers >= len(self.names)
            kinds[numbers[new] - len(self.names)] = frame.kind[new]
            self._add(frame.new_ids, kinds)
        moving = Devices(numbers, frame.kind, frame.x_m, frame.y_m, frame.speed_mps, frame.heading_deg)
        pairs: Any = zip(self._field, moving, strict=True)
        devices = Devices._make(map(np.concatenate, pairs))
        before, self._present = self._present, devices.device
        self._row[before] = -1
        self._row[devices.device] = np.arange(len(devices.device))
        return devices, before[self._row[before] < 0]

    def rows(self, numbers: NDArray[np.integer]) -> NDArray[np.int32]:
        """These devices' rows in the latest update; -1 for those that are not on the map."""
        return self._row[numbers]

    def number_of(self, name: str) -> int:
        """The latest device with this id."""
        return self._number_of[name]

    def _add(self, names: Sequence[str], kinds: NDArray[np.int8]) -> None:
        self._number_of.update((name, len(self.names) + index) for index, name in enumerate(names))
        self.names += names
        keys = [key_of(kind, name) for kind, name in zip(kinds.tolist(), names, strict=True)]
        self.key = np.concatenate([self.key, np.array(keys, np.uint64)])
        self.kind = np.concatenate([self.kind, kinds])
        self._row = np.concatenate([self._row, np.full(len(names), -1, np.int32)])
