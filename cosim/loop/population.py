"""Who the devices of a run are: their numbers, names and classes, and who is on the map now."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cosim.traffic.frame import FIELD, VEHICLE, Frame
from cosim_network.memory import FloatGrid
from cosim_network.observations import Devices
from cosim_network.randomness import key_of
from cosim_network.tables import Column
from cosim_network.vehicle_classes import VEHICLE_CLASSES


class Population:
    """Field devices have the first numbers. Next come stand-ins for the devices that a task trace names,
    which own their tasks while no such device is on the map, and then the traffic's devices."""

    def __init__(self, field_xy_m: FloatGrid, stand_ins: Sequence[str]) -> None:
        self.names: list[str] = []
        self.kind, self.vehicle_class = np.empty((2, 0), np.int8)
        self.key = np.empty(0, np.uint64)
        """Seeds each device's draws."""
        self._number_of: dict[str, int] = {}

        count = len(field_xy_m)
        self._field: dict[str, Column] = {
            "device": np.arange(count, dtype=np.int32),
            "kind": np.full(count, FIELD, np.int8),
            "vehicle_class": np.full(count, VEHICLE_CLASSES.index("field"), np.int8),
            "parked": np.zeros(count, bool),
            **dict(
                zip(("x_m", "y_m", "speed_mps", "heading_deg"), (*field_xy_m.T, *np.zeros((2, count))), strict=True)
            ),
        }
        self._add([f"field{number}" for number in range(count)], self._field["kind"], self._field["vehicle_class"])
        self._add(stand_ins, np.full(len(stand_ins), VEHICLE, np.int8), np.zeros(len(stand_ins), np.int8))
        self._number_of |= {name: number for number, name in enumerate(self.names[:count])}
        self.first_moving = len(self.names)
        """The number of the traffic's device 0."""

    def devices_in(self, frame: Frame) -> Devices:
        """The devices on the map in this frame."""

        def read(name: str) -> Column:
            if not len(frame.device):
                return self._field[name]
            moving = frame.device + np.int32(self.first_moving) if name == "device" else getattr(frame, name)
            return np.concatenate([self._field[name], moving]) if len(self._field[name]) else moving

        return Devices(read)

    def welcome(self, frame: Frame) -> None:
        """Take note of the devices that are new in this frame."""
        if frame.new_ids:
            new = np.flatnonzero(frame.device >= len(self.names) - self.first_moving)
            new = new[np.argsort(frame.device[new])]
            self._add(frame.new_ids, frame.kind[new], frame.vehicle_class[new])

    def number_of(self, name: str) -> int:
        """The latest device with this id."""
        return self._number_of[name]

    def class_names(self) -> list[str]:
        """The classes of the devices so far."""
        return [VEHICLE_CLASSES[index] for index in np.unique(self.vehicle_class).tolist()]

    def is_stand_in(self, name: str) -> bool:
        """Whether no device with this id has appeared."""
        return len(self._field["device"]) <= self._number_of[name] < self.first_moving

    def _add(self, names: Sequence[str], kinds: NDArray[np.int8], classes: NDArray[np.int8]) -> None:
        self._number_of.update((name, len(self.names) + index) for index, name in enumerate(names))
        self.names += names
        keys = [key_of(kind, name) for kind, name in zip(kinds.tolist(), names, strict=True)]
        self.key = np.concatenate([self.key, np.array(keys, np.uint64)])
        self.kind, self.vehicle_class = np.append(self.kind, kinds), np.append(self.vehicle_class, classes)
