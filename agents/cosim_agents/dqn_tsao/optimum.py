"""The offline optimum: the cheapest assignment of a finished run's tasks to the channels of its slots."""

import math
from typing import Any

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array

from cosim_agents.dqn_tsao.costs import OFFLOAD, ON_DEVICE, charged_j, estimate
from cosim_network.admission import competes
from cosim_network.observations import StepResult
from cosim_network.workload.tasks import NO_TASKS, concatenate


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
        self._offers: list[tuple[Any, ...]] = []

    def __call__(self, result: StepResult) -> float:
        new, system = result.created, result.system
        plain = (system.graph.nodes["app_size"][new.node] == 1) & (new.created_s <= result.time_s)
        if not (plain & (new.device_row >= 0) & (new.site < 0)).all():
            raise ValueError("the offline optimum needs single tasks, created on devices at the start of a step")
        self._note_offers(result)
        return (
            (self._local_j - self._greatest_saving_j(system.radio.channels)) / system.steps if result.last else math.nan
        )

    def _note_offers(self, result: StepResult) -> None:
        """For each task that could start in this slot: what that would save, and which channels it would hold."""
        system, devices, old = result.system, result.devices, self._open
        row_of = np.full(max(devices.device.max(initial=0), old.device.max(initial=0)) + 1, -1, np.int32)
        row_of[devices.device] = np.arange(len(devices.device))
        alive = (row_of[old.device] >= 0) & (old.deadline_s > result.time_s)
        self._open = tasks = concatenate([old.replace(device_row=row_of[old.device]).take(alive), result.created])

        guess = estimate(tasks, result, np.zeros(system.servers))
        late = guess.delay_s > (tasks.deadline_s - result.time_s)[:, None]
        cost_j = charged_j(guess.energy_j, late, tasks.cycles[:, None], system)
        new_local_j = cost_j[alive.sum() :, ON_DEVICE]
        self._local_j += new_local_j.sum()
        self._open_local_j = np.concatenate([self._open_local_j[alive], new_local_j])

        saving_j = self._open_local_j[:, None] - cost_j[:, OFFLOAD]
        upload_s = guess.upload_s[:, OFFLOAD]
        worthwhile = saving_j > 0
        # The worse target is of use only if it frees the channel sooner.
        each, best = np.arange(tasks.rows), saving_j.argmax(axis=1)
        worthwhile[each, 1 - best] &= upload_s[each, 1 - best] < upload_s[each, best]
        row, target = np.nonzero(worthwhile)
        slots = np.ceil(upload_s[row, target] / system.step_s).clip(1, system.steps - result.step).astype(int)
        slots *= competes(devices.kind[tasks.device_row[row]], system.radio)
        first_channel = result.access.site[tasks.device_row[row]].astype(int) * system.steps + result.step
        self._offers.append((tasks.task_id[row], saving_j[row, target], first_channel, slots))

    def _greatest_saving_j(self, channels: int | None) -> float:
        """A linear programme. Its solution is whole if uploads end within their slot, and else errs upward."""
        task_id, saving_j, first_channel, slots = map(np.concatenate, zip(*self._offers, strict=True))
        if not len(task_id):
            return 0.0
        offers, tasks = np.arange(len(task_id)), task_id.max() + 1
        holder = np.repeat(offers, slots)
        held = first_channel[holder] + np.arange(len(holder)) - (slots.cumsum() - slots)[holder]
        limits, row = np.unique(np.concatenate([task_id, tasks + held]), return_inverse=True)
        uses = coo_array((np.ones(len(row)), (row, np.concatenate([offers, holder]))))
        return -linprog(-saving_j, A_ub=uses, b_ub=np.where(limits < tasks, 1, channels or 0)).fun
