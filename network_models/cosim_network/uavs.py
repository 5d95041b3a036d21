"""UAVs: flying sites with a server, a wireless backhaul and a battery."""

from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from cosim_network.infrastructure import EdgeCpu, Several, each
from cosim_network.memory import Flags, FloatGrid, Floats, Ints
from cosim_network.radio.settings import PathLossName
from cosim_network.settings import Settings
from cosim_network.tables import Table

UAV_STATES = ("flying", "returning", "charging")
FLYING, RETURNING, CHARGING = range(3)
SHORTEST_FLIGHT_S = 5
Share = Annotated[float, Field(ge=0, le=1)]


class Rotor(Settings):
    """The power of a rotary-wing UAV in level flight, by Zeng, Xu and Zhang (2019), whose values are the defaults."""

    blade_power_w: NonNegativeFloat = 79.86
    """The blades' profile power in hover, P0."""
    induced_power_w: NonNegativeFloat = 88.63
    """The induced power in hover, Pi."""
    tip_speed_mps: PositiveFloat = 120
    """The speed of the blades' tips, U."""
    induced_speed_mps: PositiveFloat = 4.03
    """The mean induced speed of the air in hover, v0."""
    drag_kg_per_m: NonNegativeFloat = 0.5 * 0.6 * 1.225 * 0.05 * 0.503
    """Half the product of the drag ratio, the air's density, the rotor's solidity and its area."""

    def power_w(self, speed_mps: ArrayLike) -> Floats:
        """At these speeds."""
        square = np.square(speed_mps, dtype=float)
        ratio = square / (2 * self.induced_speed_mps**2)
        induced_w = self.induced_power_w / np.sqrt(np.hypot(1, ratio) + ratio)
        return (
            self.blade_power_w * (1 + 3 * square / self.tip_speed_mps**2) + induced_w + self.drag_kg_per_m * square**1.5
        )


class UavSettings(Settings):
    """UAVs that serve devices as RSUs do, on channels of their own. Each starts at its home, above one of the RSUs."""

    count: int = Field(4, ge=1, le=1000)
    """The number of UAVs."""
    altitude_m: float = Field(80, ge=5, le=20_000)
    """The height at which they fly."""
    max_speed_mps: float = Field(20, gt=0, le=300)
    """Their top speed, at which they also fly home."""
    range_m: PositiveFloat = 300
    """How far a UAV reaches on the ground."""
    path_loss: PathLossName = "air_to_ground"
    """A model that `cosim list` names, or your own `file.py:function`."""
    backhaul_bandwidth_hz: PositiveFloat = 20e6
    """The width of each UAV's link to the nearest working site, which both directions share."""
    cpu: EdgeCpu = EdgeCpu(cpu_hz=10e9)
    """Each UAV's server, which draws on its battery."""
    battery_j: PositiveFloat = 200e3
    """The battery's capacity. The default lasts for 20 minutes of hovering."""
    charge: Share | Several[Share] = 1.0
    """The share of it that each holds at first. A list is dealt out in turn."""
    reserve: float = Field(0.05, ge=0, lt=1)
    """A UAV turns home when it would otherwise arrive with less than this share."""
    recharge_s: NonNegativeFloat = 120
    """How long it stays on the ground to fill its battery."""
    rotor: Rotor = Rotor()
    """The power that flying takes, by the model of Zeng, Xu and Zhang (2019)."""

    @property
    def most_power_w(self) -> Floats:
        """What each can draw, at the worst speed and with every core busy."""
        cpu = self.cpu
        kappa, cpu_hz, cores = (
            np.resize(np.array(own, float), self.count) for own in (cpu.kappa, cpu.cpu_hz, cpu.cores)
        )
        # The rotor's power is convex in the square of the speed.
        return self.rotor.power_w([0, self.max_speed_mps]).max() + cpu.idle_power_w + cores * kappa * cpu_hz**3

    @model_validator(mode="after")
    def _can_fly(self) -> Self:
        if "parallel" in each(self.cpu.discipline):
            raise ValueError("a battery cannot feed the unlimited cores of the discipline parallel; set cpu.cores")
        if (1 - self.reserve) * self.battery_j < SHORTEST_FLIGHT_S * (most_w := self.most_power_w.max()):
            raise ValueError(f"battery_j must last for {SHORTEST_FLIGHT_S} s at {most_w:,.0f} W, besides the reserve")
        return self


class Uavs(Table):
    """A row for each UAV."""

    site: Ints
    """Its number among the sites, where the UAVs come last."""
    server: Ints
    """Its number among the servers, where the UAVs' come last."""
    state: NDArray[np.int8]
    """0 while it follows the agent, 1 while it returns to recharge, and 2 while it is on the ground."""
    x_m: Floats
    """Its position from west to east."""
    y_m: Floats
    """Its position from south to north."""
    east_mps: Floats
    """Its velocity towards the east."""
    north_mps: Floats
    """Its velocity towards the north."""
    battery_j: Floats
    """What its battery held at the step's start, or at SUMO's latest step if that is later."""
    anchor: Ints
    """The site on the ground that its backhaul leads to, or -1 if it has none."""
    backhaul_bps: Floats
    """The rate of that link."""


class Fleet:
    """Where the UAVs are and what their batteries hold. They turn home, land and take off as a frame begins."""

    def __init__(self, settings: UavSettings, home_m: FloatGrid, bounds_m: tuple[float, float, float, float]) -> None:
        self._settings, self._home_m = settings, home_m
        low_m, high_m = np.reshape(bounds_m, (2, 2))
        self._area_m = np.minimum(low_m, home_m), np.maximum(high_m, home_m)
        self.xy_m, self.velocity_mps, self._wanted_mps = home_m.copy(), np.zeros_like(home_m), np.zeros_like(home_m)
        self.state = np.full(settings.count, FLYING, np.int8)
        self.battery_j = settings.battery_j * np.resize(settings.charge, settings.count).astype(float)
        self.flight_energy_j = self.idle_energy_j = 0.0
        """Of all UAVs so far."""
        self._computed_j, self._takes_off_s = np.zeros((2, settings.count))
        self._now_s = self._frame_end_s = np.nan
        self._most_w = settings.most_power_w

    def catch_up(self, now_s: float, computed_j: Floats) -> None:
        """Fly on until now, and pay for it. `computed_j` is all that each server's tasks have taken."""
        elapsed_s = 0.0 if np.isnan(self._frame_end_s) else now_s - self._now_s
        self._now_s, aloft = now_s, self.state != CHARGING
        if not elapsed_s:
            return
        flight_j = aloft * self._settings.rotor.power_w(np.hypot(*self.velocity_mps.T)) * elapsed_s
        self.xy_m = self.xy_m + self.velocity_mps * elapsed_s
        idle_j = aloft * self._settings.cpu.idle_power_w * elapsed_s
        self.battery_j, self._computed_j = (
            self.battery_j - flight_j - idle_j - (computed_j - self._computed_j),
            computed_j,
        )
        self.flight_energy_j += float(flight_j.sum())
        self.idle_energy_j += float(idle_j.sum())

    def begin_frame(self, length_s: float, busy: Flags) -> tuple[Flags, Flags, Flags]:
        """Returns which UAVs take off, which turn home, and which land.

        One that is home hovers while its server is `busy`, for as long as that leaves it its reserve.
        """
        s, away_m = self._settings, np.hypot(*(self.xy_m - self._home_m).T)
        self._frame_end_s, self.state = self._now_s + length_s, self.state.copy()
        takes_off = (self.state == CHARGING) & (self._takes_off_s <= self._now_s + 1e-9)
        self.state[takes_off], self.battery_j = FLYING, np.where(takes_off, s.battery_j, self.battery_j)
        # One more frame could take it away by as much, and its last frame at home may be a slow one.
        needed_j = s.reserve * s.battery_j + self._most_w * (away_m / s.max_speed_mps + 3 * length_s)
        turns = (self.state == FLYING) & (self.battery_j < needed_j)
        self.state[turns] = RETURNING
        waits = busy & (self.battery_j >= s.reserve * s.battery_j + self._most_w * length_s)
        lands = (self.state == RETURNING) & (away_m < 1e-6) & ~waits
        self.state[lands], self._takes_off_s[lands] = CHARGING, self._now_s + s.recharge_s
        self.steer(self._wanted_mps)
        return takes_off, turns, lands

    def steer(self, wanted_mps: FloatGrid) -> None:
        """Fly at these velocities, as far as the top speed, the edge of the study area and the battery allow."""
        self._wanted_mps, left_s = wanted_mps, max(self._frame_end_s - self._now_s, 1e-9)
        velocity_mps = np.where(self.state[:, None] == FLYING, wanted_mps, (self._home_m - self.xy_m) / left_s)
        velocity_mps /= np.maximum(np.hypot(*velocity_mps.T) / self._settings.max_speed_mps, 1)[:, None]
        self.velocity_mps = velocity_mps.clip(*((edge_m - self.xy_m) / left_s for edge_m in self._area_m))
