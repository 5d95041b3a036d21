"""The offline optimum: the cheapest assignment of a finished run's tasks to the channels of its slots."""

import math

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array

from cosim_agents.dqn_tsao.metrics import charged_j
from cosim_agents.dqn_tsao.pool import OFFLOAD, ON_DEVICE, TO_CLOUD, TO_EDGE
from cosim_agents.learning.journal import Journal, last_rows
from cosim_network.admission import competes
from cosim_network.memory import FloatGrid
from cosim_network.observations import StepResult
from cosim_network.workload.tasks import NO_TASKS, Tasks, concatenate


class OfflineOptimum:
    """A metric: the least charged energy per slot, for one who knew every task and link in advance.

    It needs the future, so it is no policy, and has a value only at the last step. Nothing queues in it, and an
    upload keeps the rate of the slot that it starts in. So it bounds every policy where links do not change and
    servers are alike, and is a reference elsewhere.
    """

    def __init__(self) -> None:
        self._open = NO_TASKS
        self._local_j = 0.0
        self._open_local_j = np.empty(0)
        self._offers = Journal()

    def __call__(self, result: StepResult) -> float:
        new, system = result.created, result.system
        plain = (system.graph.nodes["app_size"][new.node] == 1) & (new.created_s <= result.time_s)
        if not (plain & (new.device_row >= 0) & (new.site < 0)).all():
            raise ValueError(
                "the offline optimum needs single tasks, created on devices under `workload.timing: slotted`"
            )
        compute = system.compute
        kappas = [compute.edge.kappa, *(cpu.kappa for cpu in compute.device_cpus)]
        if compute.classes or any(isinstance(kappa, list) for kappa in kappas):
            raise ValueError("the offline optimum needs one kappa for each kind of CPU, and no compute.classes")
        self._note_offers(result)
        return (
            (self._local_j - self._greatest_saving_j(system.radio.channels)) / system.steps if result.last else math.nan
        )

    def _note_offers(self, result: StepResult) -> None:
        """For each task that could start in this slot: what that would save, and which channels it would hold."""
        system, devices, old = result.system, result.devices, self._open
        old = old.replace(device_row=last_rows(devices.device, old.device))
        alive = (old.device_row >= 0) & (old.deadline_s > result.time_s)
        self._open = tasks = concatenate([old.take(alive), result.created])

        upload_s, delay_s, energy_j = _without_queues(tasks, result)
        late = delay_s > (tasks.deadline_s - result.time_s)[:, None]
        cost_j = charged_j(energy_j, late, tasks.cycles[:, None], system)
        new_local_j = cost_j[alive.sum() :, ON_DEVICE]
        self._local_j += new_local_j.sum()
        self._open_local_j = np.concatenate([self._open_local_j[alive], new_local_j])

        saving_j = self._open_local_j[:, None] - cost_j[:, OFFLOAD]
        upload_s = upload_s[:, OFFLOAD]
        worthwhile = saving_j > 0
        # The worse target is of use only if it frees the channel sooner.
        each, best = np.arange(tasks.rows), saving_j.argmax(axis=1)
        worthwhile[each, 1 - best] &= upload_s[each, 1 - best] < upload_s[each, best]
        row, target = np.nonzero(worthwhile)
        slots = np.ceil(upload_s[row, target] / system.step_s).clip(1, system.steps - result.step).astype(int)
        slots *= competes(devices.kind[tasks.device_row[row]], system.radio)
        first_channel = result.access.site[tasks.device_row[row]].astype(int) * system.steps + result.step
        self._offers.note(task=tasks.task_id[row], saving_j=saving_j[row, target], channel=first_channel, slots=slots)

    def _greatest_saving_j(self, channels: int | None) -> float:
        """A linear programme. Its solution is whole if uploads end within their slot, and else errs upward."""
        task_id, saving_j, first_channel, slots = self._offers.take().values()
        if not len(task_id):
            return 0.0
        offers, tasks = np.arange(len(task_id)), task_id.max() + 1
        holder = np.repeat(offers, slots)
        held = first_channel[holder] + np.arange(len(holder)) - (slots.cumsum() - slots)[holder]
        limits, row = np.unique(np.concatenate([task_id, tasks + held]), return_inverse=True)
        uses = coo_array((np.ones(len(row)), (row, np.concatenate([offers, holder]))))
        return -linprog(-saving_j, A_ub=uses, b_ub=np.where(limits < tasks, 1, channels or 0)).fun


def _without_queues(tasks: Tasks, result: StepResult) -> tuple[FloatGrid, FloatGrid, FloatGrid]:
    """Upload time, delay and energy at each target, by the paper's Eq. 2-9, in which backhaul and results are free.

    `cosim.estimate` cannot serve a bound, since it counts the queues that the run's own agents have caused.
    """
    access, compute, radio, cloud = (
        result.access,
        result.system.compute,
        result.system.radio,
        result.system.compute.cloud,
    )
    rows, bits, edge_hz = tasks.device_row, tasks.size_bits, result.servers.cpu_hz
    upload_s, cpu_hz, kappa = np.zeros((3, tasks.rows, 3))
    edge_bps = (access.candidate_rate_bps * access.mask)[rows].max(axis=1)
    for target, rate_bps in ((TO_EDGE, edge_bps), (TO_CLOUD, access.cloud_rate_bps[rows])):
        upload_s[:, target] = np.divide(bits, rate_bps, out=np.full(tasks.rows, np.inf), where=rate_bps > 0)
    cpu_hz[:, ON_DEVICE], cpu_hz[:, OFFLOAD] = access.cpu_hz[rows], (edge_hz.mean(), cloud.cpu_hz)
    own_kappa = np.array([cpu.kappa for cpu in compute.device_cpus])
    kappa[:, ON_DEVICE], kappa[:, OFFLOAD] = own_kappa[result.devices.kind[rows]], (compute.edge.kappa, cloud.kappa)
    delay_s = upload_s + tasks.cycles[:, None] / cpu_hz
    energy_j = radio.device_power_w * upload_s + kappa * cpu_hz**2 * tasks.cycles[:, None]
    delay_s[:, TO_CLOUD] += bits / cloud.rate_bps + cloud.latency_s
    energy_j[:, TO_CLOUD] += radio.cloud_link_power_w * bits / cloud.rate_bps
    return upload_s, delay_s, energy_j
