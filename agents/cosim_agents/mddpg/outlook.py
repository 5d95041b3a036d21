"""What a server knows of itself and its neighbours when it decides on migration."""

from typing import NamedTuple

import numpy as np

from cosim_network.observations import Flags, Floats, Ints, Observation, System
from cosim_network.workload.settings import Amount, Exponential


class Outlook(NamedTuple):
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


class Lookout:
    """Turns a run's observations into outlooks. Demand is a mean that fades over `memory_steps`."""

    def __init__(self, system: System, memory_steps: float = 20) -> None:
        self._memory_steps = memory_steps
        self.arrival_hz = np.zeros(system.servers)
        """Cycles a second that reached each server."""
        kinds, backhaul = system.types.values(), system.backhaul
        rate_hz = sum(kind.rate_hz for kind in kinds)
        typical_bits = sum(kind.rate_hz * _mean(kind.size_bits) for kind in kinds) / rate_hz if rate_hz else 0.0
        self._hop_s = backhaul.latency_s + typical_bits / (backhaul.rate_bps or np.inf)

    def look(self, observation: Observation) -> Outlook:
        """The outlook at this step. Call it once a step."""
        servers, system = observation.servers, observation.system
        if observation.step:
            latest_hz = servers.arrived_cycles / system.step_s
            self.arrival_hz += (latest_hz - self.arrival_hz) / min(observation.step, self._memory_steps)
        near = servers.neighbours
        hops = observation.hops[servers.site[:, None], servers.site[near]]
        usable = (near >= 0) & servers.up[near] & (hops >= 0)
        usable[:, 0] = True
        near = usable * near
        due = servers.backlog_cycles + (0 if system.slotted else self.arrival_hz * system.step_s)
        shared = np.bincount(near.ravel(), (usable * (due / usable.sum(axis=1))[:, None]).ravel(), len(near))
        return Outlook(
            server=near,
            usable=usable,
            backlog_s=usable * (servers.backlog_cycles / servers.cpu_hz + servers.offline_s)[near],
            demand=usable * (self.arrival_hz / servers.cpu_hz)[near],
            exposure_s=usable * (shared / servers.cpu_hz)[near],
            speed=usable * servers.cpu_hz[near] / servers.cpu_hz[:, None],
            transfer_s=usable * hops.clip(0) * self._hop_s,
            waiting_tasks=usable * servers.waiting_tasks[near],
        )


def _mean(amount: Amount) -> float:
    return amount.exponential if isinstance(amount, Exponential) else float(np.mean(amount))
