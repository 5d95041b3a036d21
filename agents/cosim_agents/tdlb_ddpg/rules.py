"""What the method's other parts ask of the actor's loop."""

from typing import Any, NamedTuple

import numpy as np

from cosim_agents.tdlb_ddpg.classification import UNDECIDED
from cosim_network.observations import Observation


class Rules(NamedTuple):
    """Arrays have a row per task, except `chances`."""

    bypass: Any
    """The choice that it takes without the actor, or `UNDECIDED`."""
    bypass_limit: float
    leader: Any
    """The row whose choice it copies, which may be its own."""
    atom: Any
    """It shares an RSU with a parent that has the same number, unless that is -1."""
    batch: Any
    chances: Any
    """For each device and candidate, the chance that the RSU is drawn."""
    draws: Any
    """Uniform numbers, each of which draws an RSU. With none, all RSUs that have a chance compete."""


def no_rules(observation: Observation) -> Rules:
    """The actor decides every task, among all RSUs within reach."""
    rows = observation.tasks.rows
    bypass, none = np.full(rows, UNDECIDED, np.int8), np.full(rows, -1, np.int32)
    chances, draws = observation.access.mask.astype(float), np.empty((rows, 0), np.float32)
    return Rules(bypass, np.inf, np.arange(rows), none, none, chances, draws)


def decision_order(observation: Observation) -> Any:
    """The rows in about the order in which they will reach the queues: by depth in their DAG."""
    depth = observation.system.graph.nodes["depth"].astype(np.int16)
    return np.argsort(depth.take(observation.tasks.node), kind="stable")
