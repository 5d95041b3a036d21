"""Which services the servers keep and fetch, and when a user's state follows it."""

import math

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from cosim_agents.agent import Agent
from cosim_network import settings
from cosim_network.actions import Caching, Following
from cosim_network.memory import FloatGrid, Ints, Longs
from cosim_network.observations import Observation
from cosim_network.radio.nearest import nearest_points
from cosim_network.uavs import FLYING

AGENTS = {
    "lru": "LeastRecentlyUsed",
    "lfu": "LeastFrequentlyUsed",
    "most-popular": "MostPopular",
    "prefetch": "Prefetch",
    "random-caching": "RandomCaching",
    "never-follow": "NeverFollow",
    "always-follow": "AlwaysFollow",
    "threshold-follow": "ThresholdFollow",
}


def users_ahead(observation: Observation, ahead_s: float) -> tuple[Ints, Longs]:
    """Pairs of a service and a server: each device's latest service, and the working server that is nearest to where
    the device will be after this time, at its present speed and heading."""
    devices, uavs, service = observation.devices, observation.uavs, observation.access.service
    server_xy_m, working = observation.system.site_xy_m[observation.servers.site], observation.servers.up.copy()
    if uavs.rows:
        server_xy_m[uavs.server] = np.column_stack([uavs.x_m, uavs.y_m])
        working[uavs.server] &= uavs.state == FLYING
    rows = np.flatnonzero((service >= 0) & working.any())
    way_m, heading = ahead_s * devices.speed_mps[rows], np.radians(devices.heading_deg[rows])
    ahead_m = np.column_stack(
        [devices.x_m[rows] + way_m * np.sin(heading), devices.y_m[rows] + way_m * np.cos(heading)]
    )
    return service[rows], np.flatnonzero(working)[nearest_points(server_xy_m[working], ahead_m, 1)[:, 0]]


class Keeper(Agent):
    """A policy for the servers' caches."""

    points = ("caching",)


class LeastRecentlyUsed(Keeper):
    """Keep every service that a task brings to a server, in place of those that were used longest ago."""

    def act(self, observation: Observation) -> Caching:
        return Caching("lru")


class LeastFrequentlyUsed(Keeper):
    """Keep the services that most tasks have asked a server for, since the run began."""

    def act(self, observation: Observation) -> Caching:
        return Caching("lfu")


class MostPopular(Keeper):
    """Let every server fetch and keep the services that are most asked for in the whole system."""

    class Settings(settings.Settings):
        memory_s: PositiveFloat = 60
        """Time constant over which the demand is averaged."""

    def reset(self) -> None:
        self._demand: FloatGrid | float = 0.0

    def act(self, observation: Observation) -> Caching:
        assert self.system.services
        services = observation.services
        fading = math.exp(-self.system.step_s / self.settings.memory_s)
        self._demand = demand = services.demand.sum(axis=1) + self._demand * fading
        order, needed_bits = np.argsort(-demand, kind="stable"), np.empty(services.rows)
        needed_bits[order] = services.size_bits[order].cumsum()
        fits = needed_bits[:, None] <= np.resize(self.system.services.room_bits, self.system.servers)
        return Caching(np.broadcast_to(demand[:, None], fits.shape), fits & (demand > 0)[:, None])


class Prefetch(Keeper):
    """As lru, and fetch each device's service to the server that lies ahead on its way, if that has room to spare."""

    class Settings(settings.Settings):
        ahead_s: NonNegativeFloat = 10
        """How far to look ahead, at the device's present speed and heading."""
        in_use_s: PositiveFloat = 3
        """A server fetches nothing ahead if it would lack room for the services asked of it within this time."""

    def reset(self) -> None:
        assert self.system.services
        self._room_bits = np.resize(self.system.services.room_bits, self.system.servers)
        self._asked_s = np.full((self.system.services.count, self.system.servers), -np.inf)

    def act(self, observation: Observation) -> Caching:
        services, fetch = observation.services, np.zeros(self._asked_s.shape, bool)
        self._asked_s[services.demand > 0] = observation.time_s
        fetch[users_ahead(observation, self.settings.ahead_s)] = True
        needed = fetch | (self._asked_s > observation.time_s - self.settings.in_use_s)
        return Caching("lru", fetch & (services.size_bits @ needed <= self._room_bits))


class RandomCaching(Keeper):
    """Give the services random scores in each step, so that chance decides which of them a server keeps."""

    def act(self, observation: Observation) -> Caching:
        return Caching(self.rng.random((observation.services.rows, self.system.servers)))


class Follower(Agent):
    """A policy for the users' states."""

    points = ("following",)


class NeverFollow(Follower):
    """Leave a user's state on the server where it began."""

    def act(self, observation: Observation) -> Following:
        return Following(math.inf)


class AlwaysFollow(Follower):
    """Move a user's state to its nearest server at every handover."""

    def act(self, observation: Observation) -> Following:
        return Following(0)


class ThresholdFollow(Follower):
    """Move a user's state to its nearest server at a handover that leaves it too many hops behind."""

    class Settings(settings.Settings):
        max_hops: int = Field(1, ge=0)
        """The most backhaul hops that may lie between a device's site and its state."""

    def act(self, observation: Observation) -> Following:
        return Following(self.settings.max_hops)
