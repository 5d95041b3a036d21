"""`cosim/Admission-v0`: each site orders the applications that want its channels, and holds some back."""

import numpy as np
from gymnasium.spaces import Box

from cosim.envs.view import View, squashed
from cosim.errors import CosimError
from cosim.loop.world import World
from cosim_agents.dqn_tsao.bookings import Bookings
from cosim_agents.dqn_tsao.pool import LATER, ON_DEVICE, Pool, pool_of
from cosim_network.actions import Admission
from cosim_network.admission import places_in_line
from cosim_network.memory import Flags, Floats
from cosim_network.observations import Observation, StepResult

_REMEMBERED_STEPS = 3


class AdmissionView(View):
    """In `cosim/Admission-v0`, each site sets who gets a channel, and how many applications wait.

    The scenario needs `radio.channels`, and its own agent picks the target of what is admitted. An action is two
    numbers from -1 to 1, and holds for a whole step. The first sets how many of the applications beyond the free
    channels wait, from none to all that may. The second sets the order for the channels, from the ageing priority to
    the energy saved. So (-1, -1) plays `one-slot`, (1, -1) plays `defer`, and (1, 1) plays `largest-saving`.

    The features are taken as a step begins, and count only the applications that would save energy by offloading.
    Below, s(x) is x / (1 + x).

    | column | feature |
    |---|---|
    | 0 | the share of the channels that are free |
    | 1 | s(applications per channel) |
    | 2 | the share of them that may wait |
    | 3 | s(their mean saving, over the mean energy that a waiting application takes on its device) |
    | 4 | their mean ageing priority / 20 + 0.5 |
    | 5 to 7 | s(new applications per channel), in each of the last three steps |
    """

    points = ("admission",)
    default_scenario = "dqn-tsao-paper"

    def __init__(self, world: World) -> None:
        if not world.system.radio.channels:
            raise CosimError("cosim/Admission-v0 hands out channels, so its scenario needs `radio.channels`.")
        self._system, self._channels = world.system, world.system.radio.channels
        self.agents = list(world.sites.names)
        self.features = 5 + _REMEMBERED_STEPS
        self.action_space = Box(-1, 1, (2,), np.float32)

    def reset(self, seed: int) -> None:
        self._arrivals = np.zeros((1 + _REMEMBERED_STEPS, len(self.agents)))  # the first row is still being counted
        self._seen_until_s, self._bookings = -np.inf, Bookings(self._system)

    def observe(self, observation: Observation, results: list[StepResult]) -> Floats:
        if results and results[-1].last:  # the observation is the last one again, and too old to estimate from
            return self._features
        pool = self._counted_pool(observation)
        self._arrivals = np.vstack([np.zeros(len(self.agents)), self._arrivals[:-1]])
        self._holds_owed = np.zeros(len(self.agents) + 1)
        wanting = self._by_site(pool, 1)
        each = np.maximum(wanting, 1)
        unit_j = pool.cost_j[:, ON_DEVICE].mean() if wanting.any() else 1
        self._features: Floats = np.column_stack(
            [
                observation.cells.free_channels / self._channels,
                squashed(wanting / self._channels),
                self._by_site(pool, pool.possible[:, LATER]) / each,
                squashed(self._by_site(pool, pool.best_saving_j) / each / unit_j),
                self._by_site(pool, pool.priority) / each / 20 + 0.5,
                *squashed(self._arrivals[1:] / self._channels),
            ]
        )
        return self._features

    def action(self, observation: Observation, actions: Floats) -> Admission:
        pool = self._counted_pool(observation)
        hold, by_saving = np.vstack([(actions + 1) / 2, [0, 0]]).T
        keen, by_saving = pool.best_saving_j > 0, by_saving[pool.site]
        priority = (1 - by_saving) * places_in_line(pool.site, keen, pool.priority)
        priority += by_saving * places_in_line(pool.site, keen, -pool.best_saving_j)
        surplus = keen & (places_in_line(pool.site, keen, priority) >= pool.free) & pool.possible[:, LATER]
        # A tick has few applications, so what rounding leaves of a share is carried on to the step's later ticks.
        self._holds_owed += hold * np.bincount(pool.site, surplus, len(hold))
        held = np.round(self._holds_owed)
        self._holds_owed -= held
        wait = surplus & (places_in_line(pool.site, surplus, priority) < held[pool.site])
        return self._bookings.admission(pool, wait, priority)

    def _counted_pool(self, observation: Observation) -> Pool:
        pool = pool_of(observation)
        self._arrivals[0] += self._by_site(pool, pool.apps.created_s > self._seen_until_s)
        self._seen_until_s = observation.time_s
        return pool

    def _by_site(self, pool: Pool, values: Floats | Flags | float) -> Floats:
        """Sums over the applications that would save energy by offloading."""
        return np.bincount(pool.site, (pool.best_saving_j > 0) * values, len(self.agents) + 1)[:-1].astype(float)
