"""Our additions to the paper's state and action. Those to its reward and its critic are in `credit`."""

import numpy as np

from cosim_agents.mddpg.neighbourhood import Neighbourhood
from cosim_agents.mddpg.process import CHOICES, Situation, scaled

DETAILED_FEATURES = 7 * CHOICES


def detailed_situation_of(nearby: Neighbourhood, step_s: float) -> Situation:
    """Seven features of each server and of its usable neighbours with the least backlog, in that order."""
    delay_s = np.where(nearby.usable, nearby.backlog_s + nearby.transfer_s, np.inf)
    delay_s[:, 0] = -1
    order = delay_s.argsort(axis=1, kind="stable")[:, :CHOICES]
    servers, width = order.shape
    parts = (
        scaled(nearby.backlog_s / step_s),
        scaled(nearby.demand),
        2 * scaled(nearby.exposure_s / step_s),
        np.log1p(nearby.waiting_tasks),
        np.log(nearby.speed + ~nearby.usable),
        np.log1p(nearby.transfer_s / step_s),
        ~nearby.usable,
    )
    features = np.empty((servers, CHOICES, len(parts)), np.float32)
    features[:] = -1.5, -1.5, -3, 0, 0, 0, 1  # a choice that does not exist looks like one that is down
    features[:, :width] = np.stack(parts, axis=2)[np.arange(servers)[:, None], order]
    columns = np.zeros((servers, CHOICES), np.int64)
    columns[:, :width] = order
    return Situation(features.reshape(servers, -1), features[:, :, -1] == 0, columns)


def with_waiting(arriving: Situation) -> Situation:
    """Adds a decision for each server on its waiting tasks. A new first feature tells the two kinds apart."""
    (servers, features), (_, mask, columns) = arriving.state.shape, arriving
    state = np.zeros((2, servers, 1 + features), np.float32)
    state[1, :, 0], state[:, :, 1:] = 2, arriving.state
    return Situation(state.reshape(2 * servers, -1), np.concatenate([mask, mask]), np.concatenate([columns, columns]))
