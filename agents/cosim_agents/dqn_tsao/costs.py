"""The paper's delay and energy model (Eq. 2-9), and the pool of applications that it describes."""

import math
from typing import Any, NamedTuple

import numpy as np

from cosim_agents.finish_times import server_wait_s
from cosim_network.admission import applications, competes, plain_priority
from cosim_network.kernel.state import DONE
from cosim_network.observations import Flags, Floats, Observation, StepResult, System
from cosim_network.workload.tasks import Tasks

ON_DEVICE, TO_EDGE, TO_CLOUD, LATER = range(4)
"""The choices for an application. Estimates have a column for each of the first three."""
OFFLOAD = slice(TO_EDGE, LATER)


class Estimate(NamedTuple):
    """A row per application, and a column for the device, the edge and the cloud."""

    server: Any
    """The edge server that would finish first."""
    upload_s: Floats
    delay_s: Floats
    """Infinite where the target cannot be reached, as are the other two."""
    energy_j: Floats


def estimate(apps: Tasks, seen: Observation | StepResult, wait_s: Floats) -> Estimate:
    """What each would take if it started now, and waited for nothing but its server."""
    access, servers, system = seen.access, seen.servers, seen.system
    compute, cloud, backhaul, radio = system.compute, system.compute.cloud, system.backhaul, system.radio
    rows, bits, cycles, each = apps.device_row, apps.size_bits, apps.cycles, np.arange(apps.rows)
    returns = apps.result_bits > 0
    edge_cycles = cycles + compute.dispatch_cycles

    candidates = access.candidates[rows]
    hop_s = (1 + returns) * backhaul.latency_s + (bits + apps.result_bits) / (backhaul.rate_bps or math.inf)
    uploads_s = _sending_s(bits[:, None], access.candidate_rate_bps[rows] * access.mask[rows])
    edge_s = uploads_s + access.candidate_hops[rows] * hop_s[:, None] + wait_s[candidates]
    edge_s += edge_cycles[:, None] / servers.cpu_hz[candidates]
    best = edge_s.argmin(axis=1)
    server = candidates[each, best]

    upload_s, delay_s, energy_j = np.zeros((3, apps.rows, 3))
    upload_s[:, TO_EDGE] = uploads_s[each, best]
    upload_s[:, TO_CLOUD] = _sending_s(bits, access.cloud_rate_bps[rows])
    link_s = (bits + apps.result_bits) / cloud.rate_bps + (1 + returns) * cloud.latency_s
    delay_s[:, ON_DEVICE] = cycles / access.cpu_hz[rows]
    delay_s[:, TO_EDGE] = edge_s[each, best]
    delay_s[:, TO_CLOUD] = upload_s[:, TO_CLOUD] + link_s + cycles / cloud.cpu_hz
    delay_s[:, OFFLOAD] += (apps.result_bits / np.maximum(access.downlink_bps[rows], 1))[:, None]

    energy_j[:, ON_DEVICE] = _device_cycle_j(system)[seen.devices.kind[rows]] * cycles
    energy_j[:, TO_EDGE] = compute.edge.kappa * servers.cpu_hz[server] ** 2 * edge_cycles
    energy_j[:, TO_CLOUD] = cloud.kappa * cloud.cpu_hz**2 * cycles + radio.cloud_link_power_w * bits / cloud.rate_bps
    energy_j += radio.device_power_w * upload_s
    return Estimate(server, upload_s, delay_s, energy_j)


def charged_j(energy_j: Floats, failed: Flags, cycles: Floats, system: System) -> Floats:
    """The energy, raised for work that fails to `failure_factor` times what it takes on the dearest device.

    So nothing is saved by dropping a task, or by running it too late.
    """
    return np.maximum(energy_j, failed * cycles * (system.compute.failure_factor * _device_cycle_j(system).max()))


def outcomes_j(result: StepResult) -> Floats:
    """The charged energy of each task that ended in a step."""
    ended = result.outcomes
    return charged_j(ended["energy_j"].astype(float), ended["status"] != DONE, ended["cycles"], result.system)


class Pool(NamedTuple):
    """The applications that are up for a decision, a row each. A DAG is one piece of work, with one target."""

    apps: Tasks
    """Their first tasks, with the bits and cycles of all."""
    of_task: Any
    """Each task's row here."""
    site: Any
    """Where it asks for a channel. Those that need none share a site of their own, after the real ones."""
    free: Floats
    """The channels that are free there."""
    priority: Floats
    left_s: Floats
    """Time to the deadline."""
    estimate: Estimate
    """Its delays include every wait that can be foreseen."""
    cost_j: Floats
    """The charged energy of each target."""
    possible: Flags
    """A column per choice. Offloading must be in time or beat the device; waiting must leave the device time."""

    @property
    def saving_j(self) -> Floats:
        """What each target saves against the device; minus infinity where it is not possible."""
        return np.where(self.possible[:, :LATER], self.cost_j[:, :1] - self.cost_j, -np.inf)


def pool_of(observation: Observation) -> Pool:
    """The observation's tasks, as the paper's task scheduler manager sees them."""
    tasks, access, system = observation.tasks, observation.access, observation.system
    first, of_task = applications(tasks, system.graph)
    sums: Any = {name: np.bincount(of_task, getattr(tasks, name)) for name in ("size_bits", "cycles", "result_bits")}
    apps = tasks.take(first).replace(**sums)
    rows, sites = apps.device_row, len(observation.cells.up)

    limited = competes(observation.devices.kind[rows], system.radio) & (access.site[rows] >= 0)
    site = np.where(limited, access.site[rows], sites)
    free = np.full(apps.rows, np.inf)
    if system.radio.channels:
        free[limited] = observation.cells.free_channels[site[limited]]

    guess = estimate(apps, observation, server_wait_s(observation))
    guess.delay_s[:] += _waits_s(observation, apps, guess, free)
    left_s = apps.deadline_s - observation.time_s
    local_s = guess.delay_s[:, ON_DEVICE]
    possible = np.empty((apps.rows, 4), bool)
    possible[:, :LATER] = guess.delay_s <= np.maximum(left_s, local_s)[:, None]
    # Its device's other applications may come to run there first.
    siblings_s = (np.bincount(rows, apps.cycles)[rows] - apps.cycles) / access.cpu_hz[rows]
    possible[:, LATER] = (left_s - local_s - siblings_s > system.step_s) & (observation.step + 1 < system.steps)
    cost_j = charged_j(guess.energy_j, guess.delay_s > left_s[:, None], apps.cycles[:, None], system)
    return Pool(apps, of_task, site, free, plain_priority(observation), left_s, guess, cost_j, possible)


def _waits_s(observation: Observation, apps: Tasks, guess: Estimate, free: Floats) -> Floats:
    """Waits behind earlier work, and behind the share of this slot's work that can get a channel."""
    access, system, rows = observation.access, observation.system, apps.device_row
    cell = access.site[rows]
    chance = np.minimum(free / np.bincount(cell + 1)[cell + 1], 1) * (cell >= 0)

    def of_others(group: Any, amount: Floats) -> Floats:
        return np.bincount(group + 1, chance * amount)[group + 1] - chance * amount

    waits_s = np.zeros((apps.rows, 3))
    waits_s[:, ON_DEVICE] = access.backlog_cycles[rows] / access.cpu_hz[rows]
    rate_bps = np.maximum(access.rate_bps[rows], 1)
    if system.radio.sharing == "dedicated":
        radio_s = access.upload_backlog_bits[rows] / rate_bps
    else:
        radio_s = observation.cells.airtime_backlog_s[cell] + of_others(cell, apps.size_bits / rate_bps)
    waits_s[:, OFFLOAD] = radio_s[:, None]
    if system.compute.edge.discipline != "parallel":
        waits_s[:, TO_EDGE] += of_others(guess.server, apps.cycles) / observation.servers.cpu_hz[guess.server]
    if (cloud := system.compute.cloud).shared_link:
        waits_s[:, TO_CLOUD] += observation.cloud_backlog_s + of_others(0 * cell, apps.size_bits) / cloud.rate_bps
    return waits_s


def _device_cycle_j(system: System) -> Floats:
    compute = system.compute
    return np.array([cpu.kappa * cpu.cpu_hz**2 for cpu in (compute.vehicle, compute.pedestrian, compute.field)])


def _sending_s(bits: Floats, rate_bps: Floats) -> Floats:
    return np.divide(bits, rate_bps, out=np.full(rate_bps.shape, np.inf), where=rate_bps > 0)
