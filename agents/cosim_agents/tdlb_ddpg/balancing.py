"""Line 10: weigh the RSUs by their load (Eq. 15-16), and blacklist those that are overloaded or silent."""

import numpy as np

from cosim_network.compiling import entry
from cosim_network.memory import NONE, Flags, Floats
from cosim_network.observations import Servers

BLACKLIST_LOAD = 0.9


def rsu_weight(load: Floats) -> Floats:
    """Eq. 15."""
    return np.where(load < 0.6, 1.5, np.where(load < 0.8, 1.0, 0.3))


def blacklisted(servers: Servers) -> Flags:
    """Whether each server is overloaded, has failed, or is being moved."""
    return (servers.load > BLACKLIST_LOAD) | ~servers.up | (servers.offline_s > 0)


def rsu_odds(weight: Floats, barred: Flags) -> Floats:
    """The numerators of Eq. 16, which are 0 for a blacklisted RSU."""
    return np.exp(weight) * ~barred


@entry
def drawn(odds: Floats, uniform: float) -> int:
    """Eq. 16: the one of these odds that a number between 0 and 1 picks, or NONE if all are 0."""
    total, so_far = 0.0, 0.0
    for each in odds:
        total += each
    for column in range(len(odds)):
        so_far += odds[column]
        if so_far > uniform * total:
            return column
    return NONE
