"""Where the servers might go next, and what each such placement promises."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from cosim_agents.hkdmp.prices import greedy_columns, site_prices
from cosim_agents.learning.journal import last_rows
from cosim_agents.periods import period_s
from cosim_network.memory import Flags, FloatGrid, Floats, IntGrid, Ints
from cosim_network.observations import Observation, System
from cosim_network.workload.tasks import Tasks, concatenate

NEARBY_SITES = 8
REVIEW_S = 2.0
"""Where tasks arrive in continuous time, the placement is reviewed this often, or else in every step."""
_LLOYD_ITERATIONS = 5
_SHUNNED_M = 1e9
_SITES_IN_SIGHT = 24


class Reviews:
    """The clock on which the placement is decided. It gathers the tasks from one review to the next."""

    def __init__(self, system: System) -> None:
        self.steps = 1 if system.slotted else max(round(REVIEW_S / system.step_s), 1)
        self.span_s = self.steps * system.step_s
        self.slots = self.span_s / period_s(system)
        """Over how many slots of the objective the price of a move is spread until the next review."""
        self._seen: list[Tasks] = []

    def due(self, observation: Observation) -> Observation | None:
        """Take each step's observation. At a review, return it with the tasks that are new since the last."""
        if self.steps == 1:
            return observation
        self._seen.append(observation.tasks)
        if observation.step % self.steps:
            return None
        tasks, self._seen = concatenate(self._seen), []
        rows = last_rows(observation.devices.device, tasks.device)
        return observation._replace(tasks=tasks.replace(device_row=rows).take(rows >= 0))


def distinct_sites(wanted_xy_m: Floats, rsu_xy_m: Floats, up: Flags | None = None) -> Ints:
    """A different RSU for each point, at the least total distance. One that is not `up` is the last resort."""
    return linear_sum_assignment(cdist(wanted_xy_m, rsu_xy_m) + (0 if up is None else _SHUNNED_M * ~up))[1]


def kmeans_proposal(observation: Observation) -> Ints:
    """The RSUs nearest to the centres of the devices' clusters, dealt to the servers so that they travel least.

    Clustering starts from where the servers stand, so that it does not jump between equally good answers.
    """
    system, devices, current = observation.system, observation.devices, observation.servers.site
    rsu_xy_m = system.site_xy_m.compress(~system.is_base_station, 0)
    if not len(devices.x_m) or len(current) == len(rsu_xy_m):
        return current
    here_m = rsu_xy_m.take(current, 0)
    centres_m = _cluster_centres(devices.x_m, devices.y_m, here_m)
    sites = distinct_sites(centres_m, rsu_xy_m, observation.cells.up[: len(rsu_xy_m)])
    # The root makes one long move cheaper than a chain of short ones along the same line.
    distance_m = cdist(here_m, rsu_xy_m.take(sites, 0))
    return sites[linear_sum_assignment(distance_m + 1e-3 * np.sqrt(distance_m))[1]]


@njit(cache=True)
def _cluster_centres(x_m: Floats, y_m: Floats, first_centres_m: FloatGrid) -> FloatGrid:
    """Lloyd's algorithm. An empty cluster stays where it is."""
    centres_m = first_centres_m.copy()
    for _ in range(_LLOYD_ITERATIONS):
        eastward, sums = np.argsort(centres_m[:, 0]), np.zeros((len(centres_m), 3))
        ranks = np.searchsorted(centres_m[:, 0][eastward], x_m)
        for point in range(len(x_m)):
            # Look east and then west, each time until the gap in x alone rules the rest out.
            nearest, least_m2 = 0, np.inf
            for rank, way in ((ranks[point], 1), (ranks[point] - 1, -1)):
                while 0 <= rank < len(eastward) and (centres_m[eastward[rank], 0] - x_m[point]) ** 2 < least_m2:
                    centre, rank = eastward[rank], rank + way
                    square_m2 = (centres_m[centre, 0] - x_m[point]) ** 2 + (centres_m[centre, 1] - y_m[point]) ** 2
                    if square_m2 < least_m2:
                        nearest, least_m2 = centre, square_m2
            sums[nearest, 0] += x_m[point]
            sums[nearest, 1] += y_m[point]
            sums[nearest, 2] += 1
        for centre in range(len(sums)):
            for axis in range(2 if sums[centre, 2] else 0):
                centres_m[centre, axis] = sums[centre, axis] / sums[centre, 2]
    return centres_m


def single_moves(observation: Observation, turn: int) -> IntGrid:
    """Placements, a row each, in which the server whose turn it is takes one of the nearest free RSUs.

    Where there are too few, the rest of the rows are the present placement.
    """
    system, current = observation.system, observation.servers.site
    server = turn % len(current)
    free = observation.cells.up & ~system.is_base_station
    free[current] = False
    sites = np.flatnonzero(free)
    distance_m = cdist(system.site_xy_m[current[[server]]], system.site_xy_m[sites])[0]
    nearest = sites[np.argsort(distance_m, kind="stable")[:NEARBY_SITES]]
    placements = np.tile(current, (NEARBY_SITES, 1))
    placements[: len(nearest), server] = nearest
    return placements


def moving_costs(system: System, current: Ints, placements: IntGrid) -> Floats:
    """What it costs to go from the current placement to each of these."""
    steps_m = system.site_xy_m[placements] - system.site_xy_m[current]
    return system.placement.cost_per_m * np.hypot(steps_m[..., 0], steps_m[..., 1]).sum(-1)


class PlacementEstimate(NamedTuple):
    """Estimates for some placements. Costs are those of a mean task."""

    local: float
    """If every task stayed on its device."""
    shared: Floats
    """Under greedy offloading."""
    distance_m: Floats
    """The mean from a device to its nearest server, and at least 1 m."""


def estimate_placements(observation: Observation, placements: IntGrid) -> PlacementEstimate:
    """How a review's tasks would fare under each row of placements. Of their RSUs, a device sees only the nearest."""
    tasks, devices, system = observation.tasks, observation.devices, observation.system
    sites, points_m = np.unique(placements), np.column_stack([devices.x_m, devices.y_m])
    ranks = range(1, min(len(sites), _SITES_IN_SIGHT) + 1)
    sight_m, nearest = KDTree(system.site_xy_m[sites]).query(points_m, ranks)
    in_sight = sites[nearest]
    prices = site_prices(
        observation.moment, tasks, devices, in_sight, 0.0 if system.slotted else Reviews(system).span_s
    )
    up = observation.cells.up[in_sight]
    costs, distances_m = [], []
    for placement in placements:
        server_at = np.full(len(system.site_xy_m), -1, np.int32)
        server_at[placement] = np.arange(len(placement))
        server = server_at[in_sight]
        usable = np.where(up, server, -1)[tasks.device_row]
        costs.append(greedy_columns(prices, usable, len(placement), selfish=False)[1])
        distances_m.append(np.where(server >= 0, sight_m, sight_m[:, -1:]).min(1).sum())
    count, mean_m = max(tasks.rows, 1), np.array(distances_m) / max(len(points_m), 1)
    return PlacementEstimate(float(prices.local.sum()) / count, np.array(costs) / count, np.maximum(mean_m, 1))
