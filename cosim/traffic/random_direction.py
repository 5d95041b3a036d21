"""The random-direction mobility model, which needs no map."""

import numpy as np

from cosim.traffic.classes import CLASS_INDEX
from cosim.traffic.frame import VEHICLE, Frame, TrafficSource
from cosim.traffic.settings import TrafficSettings
from cosim_network.randomness import generator

DEFAULT_DEVICES = 20


class RandomDirection(TrafficSource):
    """Devices start anywhere in a rectangle, go straight to its border, and turn inward at random."""

    def __init__(self, settings: TrafficSettings, *, seed: int, step_s: float) -> None:
        count = DEFAULT_DEVICES if settings.vehicles is None else settings.vehicles
        self._rng = generator(seed, "random_direction")
        self._area_m, self._speed_mps = np.array(settings.area_m), settings.speed_mps
        self._first_s, self._step_s, self._step = settings.warmup_s or 0.0, step_s, 0
        self._position_m = self._rng.random((count, 2)) * self._area_m
        self._direction = self._draw_directions(count)

    def next_frame(self) -> Frame:
        self._move(self._step_s if self._step else self._first_s)
        count = len(self._position_m)
        x_m, y_m = self._position_m.T.copy()
        heading_deg = np.degrees(np.arctan2(self._direction[:, 0], self._direction[:, 1])) % 360
        device, kind = np.arange(count, dtype=np.int32), np.full(count, VEHICLE, np.int8)
        speed_mps = np.full(count, self._speed_mps)
        vehicle_class, parked = np.full(count, CLASS_INDEX["passenger"], np.int8), np.zeros(count, bool)
        new_ids = [] if self._step else [f"device.{i}" for i in range(count)]
        time_s = round(self._first_s + self._step * self._step_s, 9)
        self._step += 1
        return Frame(
            time_s, device, kind, x_m, y_m, speed_mps, heading_deg, new_ids, 0, vehicle_class, parked, not count
        ).read_only()

    def _draw_directions(self, count: int) -> np.ndarray:
        angle = self._rng.uniform(0, 2 * np.pi, count)
        return np.column_stack([np.sin(angle), np.cos(angle)])

    def _move(self, duration_s: float) -> None:
        moving = np.arange(len(self._position_m))
        left_m = np.full(len(moving), self._speed_mps * duration_s)
        while len(moving):
            position_m, direction = self._position_m[moving], self._direction[moving]
            to_border_m = (np.where(direction > 0, self._area_m, 0) - position_m) / direction
            free_m = to_border_m.min(axis=1)
            position_m += direction * np.minimum(left_m, free_m)[:, None]
            self._position_m[moving] = position_m.clip(0, self._area_m)
            turns = free_m < left_m
            moving, left_m = moving[turns], (left_m - free_m)[turns]
            rows, axis = np.arange(len(moving)), to_border_m[turns].argmin(axis=1)
            onward = self._draw_directions(len(moving))
            onward[rows, axis] = np.copysign(onward[rows, axis], -direction[turns][rows, axis])
            self._direction[moving] = onward
