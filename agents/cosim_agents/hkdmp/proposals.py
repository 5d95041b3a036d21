"""Where the servers might go next, and what each such placement promises."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from cosim_agents.hkdmp.prices import Pricer, mean_greedy_cost
from cosim_network.observations import Flags, Floats, Observation, System

NEARBY_SITES = 8
_LLOYD_ITERATIONS = 5
_SHUNNED_M = 1e9


def distinct_sites(wanted_xy_m: Floats, rsu_xy_m: Floats, up: Flags | None = None) -> Any:
    """A different RSU for each point, at the least total distance. One that is not `up` is the last resort."""
    return linear_sum_assignment(cdist(wanted_xy_m, rsu_xy_m) + (0 if up is None else _SHUNNED_M * ~up))[1]


def kmeans_proposal(observation: Observation) -> Any:
    """The RSUs nearest to the centres of the devices' clusters, dealt to the servers so that they travel least.

    Clustering starts from where the servers stand, so that it does not jump between equally good answers.
    """
    system, devices, current = observation.system, observation.devices, observation.servers.site
    rsu_xy_m = system.site_xy_m[~system.is_base_station]
    if not len(devices.x_m) or len(current) == len(rsu_xy_m):
        return current
    with warnings.catch_warnings(action="ignore"):  # a cluster without devices rightly keeps its centre
        points_m = np.column_stack([devices.x_m, devices.y_m])
        centres_m = kmeans2(points_m, rsu_xy_m[current], _LLOYD_ITERATIONS, minit="matrix", check_finite=False)[0]
    sites = distinct_sites(centres_m, rsu_xy_m, observation.cells.up[: len(rsu_xy_m)])
    # The root makes one long move cheaper than a chain of short ones along the same line.
    distance_m = cdist(rsu_xy_m[current], rsu_xy_m[sites])
    return sites[linear_sum_assignment(distance_m + 1e-3 * np.sqrt(distance_m))[1]]


def single_moves(observation: Observation) -> Any:
    """Placements, a row each, in which the server whose turn it is takes one of the nearest free RSUs.

    Where there are too few, the rest of the rows are the present placement.
    """
    system, current = observation.system, observation.servers.site
    server = observation.step % len(current)
    free = observation.cells.up & ~system.is_base_station
    free[current] = False
    sites = np.flatnonzero(free)
    distance_m = cdist(system.site_xy_m[current[[server]]], system.site_xy_m[sites])[0]
    nearest = sites[np.argsort(distance_m, kind="stable")[:NEARBY_SITES]]
    placements = np.tile(current, (NEARBY_SITES, 1))
    placements[: len(nearest), server] = nearest
    return placements


def mean_distances_m(observation: Observation, placements: Any) -> Floats:
    """From a device to its nearest server, under each row of placements. It is at least 1 m."""
    devices, sites = observation.devices, np.unique(placements)
    distance_m = cdist(observation.system.site_xy_m[sites], np.column_stack([devices.x_m, devices.y_m]))
    nearest_m = distance_m[sites.searchsorted(placements)].min(1)
    return np.maximum(nearest_m.sum(1) / max(len(devices.x_m), 1), 1)


def moving_costs(system: System, current: Any, placements: Any) -> Floats:
    """What it costs to go from the current placement to each of these."""
    steps_m = system.site_xy_m[placements] - system.site_xy_m[current]
    return system.placement.cost_per_m * np.hypot(steps_m[..., 0], steps_m[..., 1]).sum(-1)


class Outlook(NamedTuple):
    """Estimates for some placements, as costs of a mean task in this slot."""

    local: float
    """If every task stayed on its device."""
    shared: Floats
    """Under greedy offloading."""


def outlook(pricer: Pricer, observation: Observation, placements: Any) -> Outlook:
    """How this slot's tasks would fare under each row of placements."""
    tasks, sites = observation.tasks, np.unique(placements)
    prices = pricer.on_sites(tasks, observation.devices, sites, observation.hops)
    prices.alone[:, ~observation.cells.up[sites]] = np.inf
    columns, count = sites.searchsorted(placements), max(tasks.rows, 1)
    shared = np.array([mean_greedy_cost(prices.at(each)) for each in columns])
    return Outlook(float(prices.local.sum()) / count, shared)
