"""What a server knows of itself and its neighbours when it decides on migration."""

from typing import NamedTuple

import numpy as np

from cosim_network.compiling import entry
from cosim_network.kernel.backhaul import wire_s
from cosim_network.kernel.state import State
from cosim_network.memory import Flags, FloatGrid, Floats, IntGrid, Ints
from cosim_network.observations import Observation, Servers, System
from cosim_network.workload.settings import Amount, Exponential
from cosim_network.workload.tasks import NO_TASKS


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
        _fill_transfers(observation.moment.batch_of(NO_TASKS)[0], servers.site[near], self._typical_bits, transfer_s)
        usable = (near >= 0) & servers.up[near] & (transfer_s < np.inf)
        usable[:, 0] = True
        near = usable * near
        due = servers.backlog_cycles + (0 if system.slotted else self.arrival_hz * system.step_s)
        shared = np.bincount(near.ravel(), (usable * (due / usable.sum(axis=1))[:, None]).ravel(), len(near))
        return Neighbourhood(
            server=near,
            usable=usable,
            backlog_s=usable * (servers.backlog_cycles / capacity_hz + servers.offline_s)[near],
            demand=usable * (self.arrival_hz / capacity_hz)[near],
            exposure_s=usable * (shared / capacity_hz)[near],
            speed=usable * servers.cpu_hz[near] / servers.cpu_hz[:, None],
            transfer_s=np.where(usable, transfer_s, 0),
            waiting_tasks=usable * servers.waiting_tasks[near],
        )


def capacity_hz_of(servers: Servers) -> Floats:
    """The cycles a second of all of each server's cores."""
    return servers.cpu_hz * servers.cores


@entry
def _fill_transfers(state: State, sites: IntGrid, bits: float, transfer_s: FloatGrid) -> None:
    """The estimator's time for so many bits, from each row's first site to each of the others."""
    for row in range(len(sites)):
        for column in range(sites.shape[1]):
            transfer_s[row, column] = wire_s(state, sites[row, 0], sites[row, column], bits)


def _mean(amount: Amount) -> float:
    return amount.exponential if isinstance(amount, Exponential) else float(np.mean(amount))
