"""The applications that are up for a decision, with their delay and energy (the paper's Eq. 2-9)."""

from typing import NamedTuple

import numpy as np

from cosim_agents.periods import period_s
from cosim_network.admission import ageing_priority, applications, competes
from cosim_network.estimating import estimate
from cosim_network.kernel.building import nanoseconds
from cosim_network.memory import Flags, FloatGrid, Floats, Longs
from cosim_network.observations import Observation
from cosim_network.workload.tasks import Tasks

ON_DEVICE, TO_EDGE, TO_CLOUD, LATER = range(4)
"""The choices for an application. The first three are its targets."""
OFFLOAD = slice(TO_EDGE, LATER)
_FIRST_SERVER = 2  # among the estimator's options, after the device and the cloud


class Slot(NamedTuple):
    """The paper's unit of time: a step under slotted timing, and else a second."""

    number: int
    length_s: float
    rest_s: float
    """Until the next one begins."""
    more: int
    """How many begin before the run ends."""


def slot_of(observation: Observation) -> Slot:
    """The slot in which an observation is made."""
    system = observation.system
    length_ns = nanoseconds(period_s(system))
    number, gone_ns = divmod(nanoseconds(observation.time_s - observation.moment.state.start_s), length_ns)
    last = (system.steps * nanoseconds(system.step_s) - 1) // length_ns
    return Slot(number, length_ns / 1e9, (length_ns - gone_ns) / 1e9, last - number)


class Pool(NamedTuple):
    """A row per application, and in a grid a column per target. A DAG is one piece of work, with one target."""

    time_s: float
    slot: Slot
    apps: Tasks
    """Their first tasks, with the bits and cycles of all."""
    of_task: Longs
    """Each task's row here."""
    site: Longs
    """Where it asks for a channel. Those that need none share a site of their own, after the real ones."""
    free: Floats
    """The channels that are free there."""
    priority: Floats
    left_s: Floats
    """Time to the deadline."""
    spare_s: Floats
    """How long it can wait, and still finish on its device in time."""
    server: Longs
    """The edge server that would finish first."""
    upload_s: FloatGrid
    delay_s: FloatGrid
    energy_j: FloatGrid
    cost_j: FloatGrid
    """The energy, with the charge for missing the deadline."""
    possible: Flags
    """A column per choice. Offloading must be in time or beat the device; waiting must leave the device time."""
    saving_j: FloatGrid
    """What each target saves against the device; minus infinity where it is not possible."""
    best_saving_j: Floats


def pool_of(observation: Observation, barred: tuple[int, ...] = ()) -> Pool:
    """The observation's tasks as the paper's task scheduler manager sees them, without the `barred` choices."""
    system, apps = observation.system, observation.tasks
    first, of_task = applications(apps, system.graph)
    if len(first) < apps.rows:
        sums = {name: np.bincount(of_task, getattr(apps, name)) for name in ("size_bits", "cycles", "result_bits")}
        # With its last task's place in the DAG, the whole has a result to bring back.
        apps = apps.take(first).replace(**sums, node=apps.node[np.append(first[1:], apps.rows) - 1])
    rows, each = apps.device_row, np.arange(apps.rows)[:, None]

    site, free = np.full(apps.rows, len(system.site_xy_m)), np.full(apps.rows, np.inf)
    if system.radio.channels:
        serving = observation.access.site[rows]
        limited = competes(observation.devices.kind[rows], system.radio) & (serving >= 0)
        site[limited] = serving = serving[limited]
        free[limited] = observation.cells.free_channels[serving]

    options, column = estimate(observation._replace(tasks=apps)), np.zeros((apps.rows, 3), int)
    column[:, TO_EDGE] = _FIRST_SERVER + options.delay_s[:, _FIRST_SERVER:][:, : system.candidates].argmin(axis=1)
    column[:, TO_CLOUD] = 1
    delay_s, energy_j, run_s = options.delay_s[each, column], options.energy_j[each, column], options.run_s[:, 0]

    left_s = apps.deadline_s - observation.time_s
    siblings_s = np.bincount(rows, run_s)[rows] - run_s  # its device's other applications may come to run there first
    spare_s, slot = left_s - delay_s[:, 0] - siblings_s, slot_of(observation)
    possible = np.empty((apps.rows, 4), bool)
    possible[:, :LATER] = delay_s <= np.maximum(left_s[:, None], delay_s[:, :1])
    possible[:, LATER] = slot.more > 0 and spare_s > slot.length_s
    for choice in barred:
        possible[:, choice] = False
    cost_j = np.maximum(energy_j, (delay_s > left_s[:, None]) * (system.compute.failure_factor * energy_j[:, :1]))
    saving_j = np.where(possible[:, :LATER], cost_j[:, :1] - cost_j, -np.inf)
    return Pool(
        observation.time_s, slot, apps, of_task, site, free, ageing_priority(left_s - run_s, apps.priority), left_s,
        spare_s, options.target[each, column][:, TO_EDGE], options.airtime_s[each, column], delay_s, energy_j,
        cost_j, possible, saving_j, saving_j.max(axis=1),
    )  # fmt: skip
