"""Where UAVs fly: nowhere, in circles, after the demand that the RSUs do not serve, or at random."""

import math

import numpy as np
from pydantic import PositiveFloat

from cosim_agents.agent import Agent
from cosim_network import settings
from cosim_network.actions import Flight
from cosim_network.memory import FloatGrid, Floats
from cosim_network.observations import Observation
from cosim_network.radio.nearest import nearest_points
from cosim_network.uavs import FLYING

AGENTS = {"hover": "Hover", "patrol": "Patrol", "chase-demand": "ChaseDemand", "random-flight": "RandomFlight"}


def places_m(observation: Observation) -> FloatGrid:
    """Where each UAV is."""
    return np.column_stack([observation.uavs.x_m, observation.uavs.y_m])


def unserved(observation: Observation) -> tuple[FloatGrid, Floats]:
    """Where the devices are that no RSU serves, and the cycles a second that each has asked for in the last step."""
    devices, tasks, site = observation.devices, observation.tasks, observation.access.site
    asked_hz = np.bincount(tasks.device_row, tasks.cycles, devices.rows) / observation.system.step_s
    rows = np.flatnonzero((asked_hz > 0) & ((site < 0) | observation.system.is_base_station[site]))
    return np.column_stack([devices.x_m[rows], devices.y_m[rows]]), asked_hz[rows]


class Pilot(Agent):
    """A policy for the UAVs."""

    points = ("flight",)

    def towards(self, observation: Observation, goal_m: FloatGrid) -> Flight:
        """The velocities that reach these places as the step ends, or as soon after as the UAVs can."""
        return Flight(*((goal_m - places_m(observation)) / self.system.step_s).T)


class Hover(Pilot):
    """Keep every UAV above its home."""

    def act(self, observation: Observation) -> Flight:
        return Flight(0, 0)


class Patrol(Pilot):
    """Fly every UAV in a circle around its home."""

    class Settings(settings.Settings):
        radius_m: PositiveFloat = 200
        """The circle's radius."""
        speed_mps: PositiveFloat = 10
        """The speed along it. With the default rotor, this one takes about the least power."""

    def act(self, observation: Observation) -> Flight:
        s, uavs = self.settings, observation.uavs
        flown_m = s.speed_mps * (observation.step + 1) * self.system.step_s
        angle = flown_m / s.radius_m + 2 * np.pi * np.arange(uavs.rows) / uavs.rows
        offset_m = s.radius_m * np.column_stack([np.cos(angle), np.sin(angle)])
        return self.towards(observation, self.system.site_xy_m[uavs.site] + offset_m)


class ChaseDemand(Pilot):
    """Fly every UAV to the centre of the demand that is nearest to it, among the devices that no RSU serves."""

    class Settings(settings.Settings):
        memory_s: PositiveFloat = 5
        """Time constant over which that demand is averaged."""

    def reset(self) -> None:
        self._sums: FloatGrid | float = 0.0

    def act(self, observation: Observation) -> Flight:
        assert self.system.uavs
        xy_m, flying = places_m(observation), np.flatnonzero(observation.uavs.state == FLYING)
        demand_m, asked_hz = unserved(observation)
        sums = np.zeros((len(xy_m), 3))
        if len(flying):
            nearest = flying[nearest_points(xy_m[flying], demand_m, 1)[:, 0]]
            # What lies out of range counts for less, or a UAV would stop between two crowds and serve neither.
            weight = asked_hz / (1 + (np.hypot(*(demand_m - xy_m[nearest]).T) / self.system.uavs.range_m) ** 2)
            sums = np.column_stack([np.bincount(nearest, weight * part, len(xy_m)) for part in (*demand_m.T, 1)])
        self._sums = sums = sums + self._sums * math.exp(-self.system.step_s / self.settings.memory_s)
        return self.towards(observation, np.divide(sums[:, :2], sums[:, 2:], out=xy_m, where=sums[:, 2:] > 1e-9))


class RandomFlight(Pilot):
    """Draw both parts of every UAV's velocity evenly, in each step."""

    def act(self, observation: Observation) -> Flight:
        assert self.system.uavs
        return Flight(*self.rng.uniform(-1, 1, (2, observation.uavs.rows)) * self.system.uavs.max_speed_mps)
