"""`cosim/Caching-v0`: each server weighs what it knows of the services, and says how many it fetches ahead."""

import math

import numpy as np
from gymnasium.spaces import Box

from cosim.envs.view import View, squashed
from cosim.loop.world import World
from cosim_agents.caching import users_ahead
from cosim_network.actions import Caching
from cosim_network.memory import Floats
from cosim_network.observations import Observation, StepResult

TRAITS = 8
RECENT_S, LASTING_S, AHEAD_S = 10.0, 120.0, 10.0
MOST_FETCHES = 4


class CachingView(View):
    """In `cosim/Caching-v0`, each server weighs eight traits of the services, so the spaces fit any number of them.

    | trait | from 0 to 1 |
    |---|---|
    | recency | exp(-t / 10 s), where t is the time since the service was last in the server's demand |
    | local demand | x / (1 + x), where x is its demand there over about two minutes, over the mean service's |
    | global demand | the same for the whole system |
    | in use | whether it is the service of a device that is nearest to the server |
    | coming | the same for where the devices will be in 10 s |
    | held | whether the server has it |
    | nearby | whether a neighbour has it |
    | size | its size, over the largest |

    An action has nine numbers from -1 to 1. The first eight are weights, and a service's score is the weighted sum of
    its traits. The ninth, times four, is how many of its best missing services the server fetches now.

    The 17 features are the mean traits of the services that the server holds, the mean traits of those that are in
    demand, in use or coming there, and x / (1 + x) for the share x of its room that the latter would take.
    """

    points = ("caching",)
    default_scenario = "caching-city"

    def __init__(self, world: World) -> None:
        self._system = system = world.system
        assert system.services
        self._shape = system.services.count, system.servers
        self._room_bits = np.maximum(np.resize(system.services.room_bits, system.servers), 1)
        self.agents = [f"server{number}" for number in range(system.servers)]
        self.features = 2 * TRAITS + 1
        self.action_space = Box(-1, 1, (TRAITS + 1,), np.float32)

    def reset(self, seed: int) -> None:
        self._recency, self._demand = np.zeros((2, *self._shape))

    def observe(self, observation: Observation, results: list[StepResult]) -> Floats:
        services, step_s = observation.services, self._system.step_s
        held, neighbours = services.held, observation.servers.neighbours[:, 1:]
        self._recency = np.maximum(self._recency * math.exp(-step_s / RECENT_S), services.demand > 0)
        self._demand = self._demand * math.exp(-step_s / LASTING_S) + services.demand
        self._traits = traits = np.zeros((TRAITS, *self._shape))
        traits[0], traits[1], traits[2] = (
            self._recency,
            _relative(self._demand),
            _relative(self._demand.sum(1)[:, None]),
        )
        traits[3][users_ahead(observation, 0)] = traits[4][users_ahead(observation, AHEAD_S)] = 1
        traits[5], traits[6] = held, (held[:, neighbours] & (neighbours >= 0)).any(axis=2)
        traits[7] = services.size_bits[:, None] / max(services.size_bits.max(), 1)
        wanted = (services.demand > 0) | traits[3:5].any(axis=0)
        means = [(traits * own).sum(axis=1).T / np.maximum(own.sum(axis=0), 1)[:, None] for own in (held, wanted)]
        return np.column_stack([*means, squashed(services.size_bits @ wanted / self._room_bits)])

    def action(self, observation: Observation, actions: Floats) -> Caching:
        scores = np.einsum("tks,st->ks", self._traits, actions[:, :TRAITS])
        count = np.rint(actions[:, TRAITS].clip(0) * MOST_FETCHES)
        best = np.argsort(np.where(observation.services.held, np.inf, -scores), axis=0, kind="stable")[:MOST_FETCHES]
        fetch = np.zeros(self._shape, bool)
        np.put_along_axis(fetch, best, np.arange(len(best))[:, None] < count, axis=0)
        return Caching(scores, fetch)


def _relative(demand: Floats) -> Floats:
    """One half for a service that is asked for as much as the mean one."""
    return squashed(demand / np.maximum(demand.mean(axis=0), 1e-9))
