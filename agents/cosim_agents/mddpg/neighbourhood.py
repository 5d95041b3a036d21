"""What a server knows of itself and its neighbours when it decides on migration."""

from typing import NamedTuple

import numpy as np
from numba import njit

from cosim_network.compiling import entry
from cosim_network.kernel.backhaul import wire_s
from cosim_network.kernel.state import State
from cosim_network.memory import Flags, FloatGrid, Floats, IntGrid, Ints
from cosim_network.observations import Observation, Servers, System
from cosim_network.workload.settings import Amount, Exponential


class Neighbourhood(NamedTuple):
    """A row per server and a column per neighbour, itself first. Entries that are not `usable` are 0."""

    server: Ints
    usable: Flags
    """Whether tasks can go there. A server can always keep its own."""
    backlog_s: Floats
    """Time until the neighbour has done the work that it holds."""
    demand: Floats
    """The work that reached it lately, before migration, over what it can do."""
    exposure_s: Floats
    """The work that it would hold if every server shared this step's evenly with its neighbours."""
    speed: Floats
    """Its CPU frequency over that of the row's server."""
    transfer_s: Floats
    """Time that a typical task needs to get there over idle links."""
    waiting_tasks: Ints


class Monitor:
    """Turns a run's observations into neighbourhoods. Demand is a mean that fades over `memory_steps`."""

    def __init__(self, system: System, memory_steps: float = 20) -> None:
        self._memory_steps = memory_steps
        self.arrival_hz = np.zeros(system.servers)
        """Cycles a second that reached each server."""
        kinds = system.types.values()
        rate_hz = sum(kind.rate_hz for kind in kinds)
        self._typical_bits = sum(kind.rate_hz * _mean(kind.size_bits) for kind in kinds) / rate_hz if rate_hz else 0.0

    def look(self, observation: Observation) -> Neighbourhood:
        """The neighbourhoods at this step. Call it once a step."""
        servers, system = observation.servers, observation.system
        if observation.step:
            latest_hz = servers.arrived_cycles / system.step_s
            self.arrival_hz += (latest_hz - self.arrival_hz) / min(observation.step, self._memory_steps)
        near, capacity_hz = servers.neighbours, capacity_hz_of(servers)
        transfer_s = np.empty(near.shape)
        _fill_transfers(observation.moment.state, servers.site[near], self._typical_bits, transfer_s)
        due_cycles = servers.backlog_cycles + (0 if system.slotted else self.arrival_hz * system.step_s)
        backlog_s = servers.backlog_cycles / capacity_hz + servers.offline_s
        own = backlog_s, self.arrival_hz, due_cycles, servers.cpu_hz, capacity_hz, servers.waiting_tasks
        return Neighbourhood(*_gathered(near, servers.up, transfer_s, *own))


def capacity_hz_of(servers: Servers) -> Floats:
    """The cycles a second of all of each server's cores."""
    return servers.cpu_hz * servers.cores


@entry
def _fill_transfers(state: State, sites: IntGrid, bits: float, transfer_s: FloatGrid) -> None:
    """The estimator's time for so many bits, from each row's first site to each of the others."""
    for row in range(len(sites)):
        for column in range(sites.shape[1]):
            transfer_s[row, column] = wire_s(state, sites[row, 0], sites[row, column], bits)


@njit(cache=True)
def _gathered(
    near: IntGrid,
    up: Flags,
    transfer_s: FloatGrid,
    backlog_s: Floats,
    arrival_hz: Floats,
    due_cycles: Floats,
    cpu_hz: Floats,
    capacity_hz: Floats,
    waiting_tasks: Ints,
) -> tuple[Ints, Flags, Floats, Floats, Floats, Floats, Floats, Ints]:
    """The fields of a `Neighbourhood`, from each server's own figures."""
    rows, columns = near.shape
    usable, shared_cycles = np.zeros(near.shape, np.bool_), np.zeros(rows)
    for row in range(rows):
        count = 0
        for column in range(columns):
            server = near[row, column]
            usable[row, column] = column == 0 or (server >= 0 and up[server] and transfer_s[row, column] < np.inf)
            count += usable[row, column]
        for column in range(columns):
            if usable[row, column]:
                shared_cycles[near[row, column]] += due_cycles[row] / count

    servers, waiting, real = np.zeros_like(near), np.zeros_like(near), np.zeros((5, rows, columns))
    backlog, demand, exposure, speed, transfer = real[0], real[1], real[2], real[3], real[4]
    for row in range(rows):
        for column in range(columns):
            if usable[row, column]:
                servers[row, column] = server = near[row, column]
                backlog[row, column], waiting[row, column] = backlog_s[server], waiting_tasks[server]
                demand[row, column] = arrival_hz[server] / capacity_hz[server]
                exposure[row, column] = shared_cycles[server] / capacity_hz[server]
                speed[row, column], transfer[row, column] = cpu_hz[server] / cpu_hz[row], transfer_s[row, column]
    return servers, usable, backlog, demand, exposure, speed, transfer, waiting


def _mean(amount: Amount) -> float:
    return amount.exponential if isinstance(amount, Exponential) else float(np.mean(amount))
