"""Rules for placement with offloading that learn nothing."""

import numpy as np
from pydantic import NonNegativeFloat

from cosim_agents.agent import Agent
from cosim_agents.hkdmp.plus.offers import Offers
from cosim_agents.hkdmp.prices import FIRST_CANDIDATE, greedy_columns, prices_of
from cosim_agents.hkdmp.proposals import Reviews, estimate_placements, kmeans_proposal, moving_costs
from cosim_agents.list_scheduling import EARLIEST_FINISH
from cosim_network.actions import LOCAL, Offloading, Placement
from cosim_network.estimating import Rule, estimate
from cosim_network.memory import Ints
from cosim_network.observations import Observation
from cosim_network.settings import Settings as BaseSettings
from cosim_network.siting import rivalry


class StaticPlacement(Agent):
    """Our rule: never move a server, and offload greedily.

    Where servers are split equally, each task goes to where it adds least to the slot's delay and energy.
    Where they queue, it goes to where it finishes first, as under `greedy`.
    """

    points = ("placement", "offloading")

    def reset(self) -> None:
        self._reviews = Reviews(self.system)
        self._split = set(np.ravel(self.system.compute.edge.discipline)) == {"equal_split"}
        self._candidates = range(FIRST_CANDIDATE, FIRST_CANDIDATE + self.system.candidates)

    def offloading_rule(self) -> Rule | None:
        own_way = type(self).act is not StaticPlacement.act or type(self).offload is not StaticPlacement.offload
        return None if self._split or own_way else EARLIEST_FINISH

    def act(self, observation: Observation) -> Placement | Offloading:
        if observation.point == "offloading":
            return self.offload(observation)
        review = self._reviews.due(observation)
        return Placement(observation.servers.site if review is None else self.place(review))

    def place(self, observation: Observation) -> Ints:
        """The RSU of each server, at a review."""
        return observation.servers.site

    def offload(self, observation: Observation) -> Offloading:
        """The target of each task."""
        if not self._split:
            return EARLIEST_FINISH.action(observation)
        estimated = estimate(observation)
        server = estimated.target.take(self._candidates, 1).astype(np.int32)
        prices = prices_of(estimated, observation.tasks, self._candidates, rivalry(observation.moment))
        column, _ = greedy_columns(prices, server, self.system.servers, selfish=False)
        return Offloading(np.where(column < 0, LOCAL, server[np.arange(len(column)), column]))


class RandomPlacement(StaticPlacement):
    """A baseline of HKDMP's paper: servers go to random RSUs, and each task runs locally or on a random server."""

    def place(self, observation: Observation) -> Ints:
        return self.rng.permutation(np.flatnonzero(~self.system.is_base_station))[: self.system.ground_servers]

    def offload(self, observation: Observation) -> Offloading:
        estimated, options = estimate(observation), [0, *self._candidates]
        allowed = estimated.mask[:, options]
        column = (self.rng.random(allowed.shape) + allowed).argmax(1)
        return Offloading(estimated.target[:, options][np.arange(len(column)), column])


class KMeansGreedy(StaticPlacement):
    """Our rule: follow K-means once staying has cost enough to justify the move, and offload greedily."""

    class Settings(BaseSettings):
        patience: NonNegativeFloat | None = 0.25
        """Move once the estimated savings missed by staying add up to this share of what moving and downtime cost.
        null follows K-means at every review."""

    settings: Settings

    def reset(self) -> None:
        super().reset()
        self._missed = 0.0

    def place(self, observation: Observation) -> Ints:
        system, current, proposal = self.system, observation.servers.site, kmeans_proposal(observation)
        moved = proposal != current
        if self.settings.patience is None or not moved.any():
            return proposal
        ahead = estimate_placements(observation, np.stack([current, proposal]))
        self._missed = max(self._missed + ahead.shared[0] - ahead.shared[1], 0.0)
        lost = moved.mean() * system.placement.downtime_s / self._reviews.span_s * (ahead.local - ahead.shared[0])
        if self._missed <= self.settings.patience * (
            moving_costs(system, current, proposal) / self._reviews.slots + lost
        ):
            return current
        self._missed = 0.0
        return proposal


class KMeansForecast(KMeansGreedy):
    """Our rule: place as kmeans-greedy does, and give each task what hkdmp-plus's forecast shows as its cheapest."""

    class Settings(KMeansGreedy.Settings):
        externality: bool = True
        """Also charge a task for the cost that it adds to others, as hkdmp-plus does."""

    settings: Settings

    def reset(self) -> None:
        super().reset()
        self._offers = Offers(self.system, crowding=True, externality=self.settings.externality)

    def offload(self, observation: Observation) -> Offloading:
        offer = self._offers.make(observation)
        return Offloading(self._offers.take(offer, offer.cheapest()))
