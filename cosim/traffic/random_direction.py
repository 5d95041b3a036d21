"""The random-direction mobility model, which needs no map."""

import math

import numpy as np

from cosim.traffic.classes import CLASS_INDEX
from cosim.traffic.frame import VEHICLE, Frame, TrafficSource
from cosim.traffic.settings import TrafficSettings
from cosim_network.compiling import entry
from cosim_network.memory import NONE, FloatGrid, Floats, Ints
from cosim_network.randomness import generator

DEFAULT_DEVICES = 20


class RandomDirection(TrafficSource):
    """Devices start anywhere in a rectangle, go straight to its border, and turn inward at random."""

    def __init__(self, settings: TrafficSettings, *, seed: int, step_s: float) -> None:
        count = DEFAULT_DEVICES if settings.vehicles is None else settings.vehicles
        self._rng = generator(seed, "random_direction")
        self._area_m, self._speed_mps = np.array(settings.area_m, float), settings.speed_mps
        self._first_s, self._step_s, self._step = settings.warmup_s or 0.0, step_s, 0
        self._position_m = self._rng.random((count, 2)) * self._area_m
        self._direction = self._draw_directions(count)
        device, kind = np.arange(count, dtype=np.int32), np.full(count, VEHICLE, np.int8)
        vehicle_class, parked = np.full(count, CLASS_INDEX["passenger"], np.int8), np.zeros(count, bool)
        speed_mps, unset = np.full(count, self._speed_mps), np.empty(0)
        self._frame = Frame(
            0.0, device, kind, unset, unset, speed_mps, unset, [], 0, vehicle_class, parked, not count
        ).read_only()

    def next_frame(self) -> Frame:
        count = len(self._position_m)
        if not self._step or (count and self._speed_mps):
            self._move(self._step_s if self._step else self._first_s)
            columns = np.empty((3, count))
            columns[:2] = self._position_m.T
            columns[2] = np.degrees(np.arctan2(self._direction[:, 0], self._direction[:, 1])) % 360
            columns.flags.writeable = False
            self._frame = self._frame._replace(x_m=columns[0], y_m=columns[1], heading_deg=columns[2])
        new_ids = [] if self._step else [f"device.{i}" for i in range(count)]
        time_s = round(self._first_s + self._step * self._step_s, 9)
        self._step += 1
        return self._frame._replace(time_s=time_s, new_ids=new_ids)

    def _draw_directions(self, count: int) -> FloatGrid:
        angle, direction = self._rng.uniform(0, 2 * np.pi, count), np.empty((count, 2))
        direction[:, 0], direction[:, 1] = np.sin(angle), np.cos(angle)
        return direction

    def _move(self, duration_s: float) -> None:
        left_m, onward = np.full(len(self._position_m), self._speed_mps * duration_s), np.empty((0, 2))
        border = np.full(len(left_m), NONE, np.int32)
        while turning := _go_on(self._position_m, self._direction, left_m, border, onward, self._area_m):
            onward = self._draw_directions(turning)


@entry
def _go_on(
    position_m: FloatGrid, direction: FloatGrid, left_m: Floats, border: Ints, onward: FloatGrid, area_m: Floats
) -> int:
    """Turn those at a `border`, given by its axis, `onward` and inward. Then take each device as far as it has left to
    go, or to the next border. Returns how many must turn there."""
    turned = turning = 0
    for row in range(len(left_m)):
        if border[row] != NONE:
            across, along = border[row], 1 - border[row]
            direction[row, across] = math.copysign(onward[turned, across], -direction[row, across])
            direction[row, along], turned = onward[turned, along], turned + 1
        elif not left_m[row]:
            continue
        free_m = math.inf
        for axis in range(2):
            to_border_m = (area_m[axis] * (direction[row, axis] > 0) - position_m[row, axis]) / direction[row, axis]
            if to_border_m < free_m:
                free_m, border[row] = to_border_m, axis
        for axis in range(2):
            reached_m = position_m[row, axis] + direction[row, axis] * min(left_m[row], free_m)
            position_m[row, axis] = min(max(reached_m, 0.0), area_m[axis])
        if free_m < left_m[row]:
            left_m[row], turning = left_m[row] - free_m, turning + 1
        else:
            left_m[row], border[row] = 0.0, NONE
    return turning
