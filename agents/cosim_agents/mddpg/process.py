"""The paper's decision process: its state s(t) and its reward r(t).

The action a(t) gives each server the shares in which it divides the slot's arriving tasks among `CHOICES` places.
All servers share one network, with a row each, so that weights fit any number of servers.
"""

from typing import NamedTuple

import numpy as np

from cosim_agents.learning.state import Reals
from cosim_agents.mddpg.neighbourhood import Neighbourhood
from cosim_network.kernel.state import BUFFER_FULL, DROPPED, LEFT_MAP, Outcome
from cosim_network.memory import Flags, Floats, Longs, Rows

CHOICES = 4
FEATURES = 2 * CHOICES + 1


class Situation(NamedTuple):
    """A row for each decision of a slot."""

    state: Reals
    mask: Flags
    """Whether each choice exists and can be reached."""
    columns: Longs
    """Each choice's column among the server's neighbours."""


def situation_of(nearby: Neighbourhood, step_s: float) -> Situation:
    """The backlog and the arrival rate of each server and of its nearest neighbours, and the mean of all backlogs."""
    servers, width = nearby.usable[:, :CHOICES].shape
    state, mask = np.zeros((servers, FEATURES), np.float32), np.zeros((servers, CHOICES), bool)
    state[:, :width] = nearby.backlog_s[:, :width] / step_s
    state[:, CHOICES : CHOICES + width] = nearby.demand[:, :width]
    state[:, -1] = state[:, 0].sum() / servers
    mask[:, :width] = nearby.usable[:, :width]
    return Situation(scaled(state), mask, mask * np.arange(CHOICES))


def scaled(load: Reals) -> Reals:
    """Puts backlogs, in slots, and arrival rates, as shares of a server's speed, in one range around 0."""
    return 3 * np.log1p(load) - 1.5


def slot_rewards(task: Rows[Outcome], start_s: float, step_s: float, slots: int) -> Floats:
    """For each slot, minus the mean delay in seconds of all the tasks that reached a server in it.

    A task's delay is its time in transfer, in a queue and on a CPU (Eq. 7). One that is lost counts its failure cost.
    """
    delay_s = np.where(lost(task), task["cost_s"], task["backhaul_s"] + task["queue_s"] + task["run_s"])
    slot = slot_at(reached_s(task) - start_s, step_s)
    return -np.bincount(slot, delay_s, slots)[:slots] / np.bincount(slot, minlength=slots)[:slots].clip(1)


def edge_tasks(task: Rows[Outcome], servers: int) -> Rows[Outcome]:
    """Those of the ended tasks that got as far as an edge server."""
    reached = np.isfinite(task["arrived_s"]) | task["migrated"] | (task["cause"] == BUFFER_FULL)
    return task[reached & (task["first_server"] >= 0) & (task["first_server"] < servers)]


def reached_s(task: Rows[Outcome]) -> Floats:
    """When each task came to its first server."""
    # Stage times are float32, and their rounding must not move a task from the start of a slot into the one before.
    return np.fmin(task["started_s"], task["finished_s"]) - (1 - 1e-6) * (task["queue_s"] + task["backhaul_s"])


def lost(task: Rows[Outcome]) -> Flags:
    """Whether each task failed, other than by its device leaving the map."""
    return (task["status"] >= DROPPED) & (task["cause"] != LEFT_MAP)


def slot_at(elapsed_s: Floats, step_s: float) -> Longs:
    """The slot in which each of these times lies."""
    return np.floor(elapsed_s / step_s + 1e-9).astype(np.int64).clip(0)
