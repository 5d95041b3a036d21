"""Rules for placement with offloading that learn nothing."""

from typing import Any

import numpy as np
from pydantic import NonNegativeFloat

from cosim_agents.agent import Agent
from cosim_agents.hkdmp.prices import Pricer, greedy_columns
from cosim_agents.hkdmp.proposals import kmeans_proposal, moving_costs, outlook
from cosim_agents.list_scheduling import EARLIEST_FINISH
from cosim_network import settings
from cosim_network.actions import LOCAL, Placement
from cosim_network.observations import Observation


def targets(observation: Observation, column: Any) -> Any:
    """The server behind each task's column of candidates, where -1 is its own device."""
    return np.where(column < 0, LOCAL, observation.access.candidates[observation.tasks.device_row, column])


class RandomPlacement(Agent):
    """Put the servers on random RSUs in every step, and run each task locally or on a random server."""

    points = ("placement", "offloading")

    def act(self, observation: Observation) -> Any:
        system = observation.system
        if observation.point == "placement":
            return Placement(self.rng.permutation(np.flatnonzero(~system.is_base_station))[: system.servers])
        reachable = observation.access.mask[observation.tasks.device_row]
        allowed = np.column_stack([np.ones(len(reachable), bool), reachable])
        return targets(observation, (self.rng.random(allowed.shape) + allowed).argmax(1) - 1)


class StaticPlacement(Agent):
    """Never move a server, and offload greedily.

    Where servers are split equally, each task goes to where it adds least to the slot's delay and energy.
    Where they queue, it goes to where it finishes first, as under `greedy`.
    """

    points = ("placement", "offloading")

    def reset(self) -> None:
        self._pricer = Pricer(self.system)

    def act(self, observation: Observation) -> Any:
        if observation.point == "placement":
            return Placement(self.place(observation))
        if self.system.compute.edge.discipline != "equal_split":
            return EARLIEST_FINISH.action(observation)
        server = observation.access.candidates[observation.tasks.device_row]
        prices = self._pricer.on_candidates(observation)
        column, _ = greedy_columns(prices, server, self.system.servers, selfish=False)
        return targets(observation, column)

    def place(self, observation: Observation) -> Any:
        """The RSU of each server."""
        return observation.servers.site


class KMeansGreedy(StaticPlacement):
    """Follow K-means once staying has cost enough to justify the move, and offload as static-placement does."""

    class Settings(settings.Settings):
        patience: NonNegativeFloat | None = 0.25
        """Move once the estimated savings missed by staying add up to this share of what moving and downtime cost.
        null follows K-means in every step."""

    def reset(self) -> None:
        super().reset()
        self._missed = 0.0

    def place(self, observation: Observation) -> Any:
        system, current, proposal = self.system, observation.servers.site, kmeans_proposal(observation)
        moved = proposal != current
        if self.settings.patience is None or not moved.any():
            return proposal
        ahead = outlook(self._pricer, observation, np.stack([current, proposal]))
        self._missed = max(self._missed + ahead.shared[0] - ahead.shared[1], 0.0)
        lost_steps = moved.mean() * system.placement.downtime_s / system.step_s
        outlay = moving_costs(system, current, proposal) + lost_steps * (ahead.local - ahead.shared[0])
        if self._missed <= self.settings.patience * outlay:
            return current
        self._missed = 0.0
        return proposal
