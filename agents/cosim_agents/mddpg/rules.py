"""Migration without learning: two trivial rules, and the two references."""

import math

import numpy as np
from numba import njit

from cosim_agents.agent import Agent
from cosim_agents.mddpg.neighbourhood import Monitor, Neighbourhood, capacity_hz_of
from cosim_network.actions import Migration
from cosim_network.observations import Floats, Ints, Observation

_PIECES, _SWEEPS = 50, 4
_NEAR_TIE = 0.005  # in CPU use


class NoMigration(Agent):
    """Leave every task on the server that it reaches first."""

    points = ("migration",)

    def act(self, observation: Observation) -> Migration:
        return Migration(arriving=0)


class RandomMigration(Agent):
    """Send each arriving task to a random neighbour, or keep it, all with equal chances."""

    points = ("migration",)

    def reset(self) -> None:
        self._monitor = Monitor(self.system)

    def act(self, observation: Observation) -> Migration:
        return Migration(arriving=self._monitor.look(observation).usable)


class StaticSplit(Agent):
    """Split arrivals in the fixed shares that minimise the mean delay of M/M/1 queues, ignoring backlogs."""

    points = ("migration",)

    def reset(self) -> None:
        self._monitor = Monitor(self.system, memory_steps=math.inf)

    def act(self, observation: Observation) -> Migration:
        nearby = self._monitor.look(observation)
        return Migration(
            arriving=best_static_split(self._monitor.arrival_hz, capacity_hz_of(observation.servers), nearby)
        )


class ShortestDelay(Agent):
    """Send arriving and waiting tasks where their expected delay is shortest, given what all others send."""

    points = ("migration",)

    def reset(self) -> None:
        self._monitor = Monitor(self.system)

    def act(self, observation: Observation) -> Migration:
        nearby, servers = self._monitor.look(observation), observation.servers
        cycle_s = 1 / capacity_hz_of(servers)
        if self.system.slotted:  # the step's tasks are in the backlog already
            shares = water_fill(servers.backlog_cycles, servers.offline_s, cycle_s, nearby)[0]
            return Migration(arriving=shares, waiting=shares)
        queued = servers.backlog_cycles * servers.waiting_tasks / (servers.waiting_tasks + 1)
        waiting, backlog_s = water_fill(queued, nearby.backlog_s[:, 0] - queued * cycle_s, cycle_s, nearby)
        arriving = water_fill(self._monitor.arrival_hz * self.system.step_s, backlog_s, cycle_s, nearby)[0]
        return Migration(arriving, waiting)


def best_static_split(arrival_hz: Floats, cpu_hz: Floats, nearby: Neighbourhood) -> Floats:
    """The shares that minimise the sum of load / (cpu - load), the mean number of tasks in M/M/1 queues.

    At the optimum, servers that share work have the same marginal cost cpu / (cpu - load)^2, and so the
    same (load - cpu) / sqrt(cpu). Transfers count as free, but work stays at home in a near tie.
    """
    root = np.sqrt(cpu_hz / cpu_hz.mean())
    ties = nearby._replace(transfer_s=np.where(np.arange(nearby.usable.shape[1]), _NEAR_TIE, 0.0))
    return water_fill(arrival_hz / cpu_hz.mean(), -root, 1 / root, ties)[0]


def water_fill(work: Floats, level: Floats, slope: Floats, nearby: Neighbourhood) -> tuple[Floats, Floats]:
    """Shares of each server's work that leave no piece of it a cheaper place, and the levels that result.

    A place costs its transfer time plus its server's level, which rises by `slope` for each unit of work.
    """
    transfer_s, level = np.where(nearby.usable, nearby.transfer_s, np.inf), level.copy()
    return _pour(work / _PIECES, level, slope, nearby.server, transfer_s) / _PIECES, level


@njit(cache=True)
def _pour(piece: Floats, level: Floats, slope: Floats, server: Ints, transfer_s: Floats) -> Floats:
    """Put each piece in its lowest place, then again and again lift each out and put it back."""
    rows, columns = server.shape
    column_of, pieces = np.zeros((rows, _PIECES), np.int64), np.zeros((rows, columns))
    for sweep in range(_SWEEPS):
        for number in range(_PIECES):
            for row in range(rows):
                if sweep:
                    place = server[row, column_of[row, number]]
                    level[place] -= slope[place] * piece[row]
                    pieces[row, column_of[row, number]] -= 1
                best, lowest = 0, np.inf
                for column in range(columns):
                    place = server[row, column]
                    cost = transfer_s[row, column] + level[place] + slope[place] * piece[row] / 2
                    if cost < lowest:
                        best, lowest = column, cost
                level[server[row, best]] += slope[server[row, best]] * piece[row]
                pieces[row, best] += 1
                column_of[row, number] = best
    return pieces
