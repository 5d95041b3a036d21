"""Part 4: weigh the RSUs by their load (Eq. 15-16), and blacklist those that are overloaded or silent."""

from typing import Any

import numpy as np

from cosim_network.observations import Observation, Servers

BLACKLIST_LOAD = 0.9


def rsu_weight(load: Any) -> Any:
    """Eq. 15."""
    return np.where(load < 0.6, 1.5, np.where(load < 0.8, 1.0, 0.3))


def blacklisted(servers: Servers) -> Any:
    """Whether each server is overloaded, has failed, or is being moved."""
    return (servers.load > BLACKLIST_LOAD) | ~servers.up | (servers.offline_s > 0)


def rsu_chances(observation: Observation) -> Any:
    """Eq. 16 for each device and candidate. A device whose own RSU is blacklisted gets a row of zeros."""
    access, servers = observation.access, observation.servers
    barred = blacklisted(servers)
    barred_site = np.zeros(len(observation.cells.up) + 1, bool)  # the last stands for no coverage
    barred_site[servers.site[barred]] = True
    odds = (np.exp(rsu_weight(servers.load)) * ~barred).take(access.candidates) * access.mask
    odds[barred_site[access.site]] = 0
    return odds / np.maximum(odds.sum(axis=1, keepdims=True), 1)
