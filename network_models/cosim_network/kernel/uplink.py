"""Uploads: each device sends its tasks one at a time, in order, over the cell that it is in."""

import math

from cosim_network.kernel.agenda import drop, make_ready, schedule
from cosim_network.kernel.compiling import inner
from cosim_network.kernel.lines import join, take_first, take_ticket
from cosim_network.kernel.state import (
    CLOUD,
    EXPIRED,
    NONE,
    OFFLINE,
    RADIO_WAKES,
    SERVED,
    SHARED,
    SPLIT,
    TIMEOUT,
    UPLOAD,
    WAITING,
    Record,
    State,
)
from cosim_network.kernel.stations import begin_service, end_service, plan_next_end, settle, share_weight
from cosim_network.radio.channel import shannon_bps


@inner
def expiry_cause(task: Record) -> int:
    """Why a task that is past `expires_s` is dropped."""
    return EXPIRED if task.expires_s == task.deadline_s else TIMEOUT


@inner
def _expired_unsent(task: Record, now_s: float) -> bool:
    return task.expires_s < now_s and task.unsent_bits == task.size_bits + task.input_bits


@inner
def offline_so_far_s(device: Record, now_s: float) -> float:
    """All the time that this device has had something to send and no link."""
    return device.offline_s + max(now_s - device.stalled_since_s, 0.0)


@inner
def queue_upload(state: State, slot: int) -> None:
    """Put a task in its device's line. `start_sending` must follow."""
    clock, task = state.clock[0], state.tasks[slot]
    device = state.devices[task.device]
    device.queued_bits += task.unsent_bits
    task.offline_mark_s = offline_so_far_s(device, clock.now_s)
    take_ticket(clock, task, 0.0)
    join(state.tasks, device, WAITING, slot)


@inner
def leave_radio(device: Record, task: Record, now_s: float) -> None:
    """Let go of a task, sent or not, and move the time it spent without a link to its own stage."""
    device.queued_bits -= task.unsent_bits
    offline_s = offline_so_far_s(device, now_s) - task.offline_mark_s
    task.spent_s[OFFLINE] += offline_s
    task.spent_s[UPLOAD] -= offline_s


@inner
def link_for(state: State, server: int, row: int) -> int:
    """The column of the link that carries a device's uploads for this target, or NONE."""
    clock = state.clock[0]
    base_station = state.link_site.shape[1] - 1
    if server == CLOUD and clock.cloud_by_base_station and state.link_rate_bps[row, base_station] > 0:
        return base_station
    if server >= 0 and clock.direct_access:
        site = state.stations[clock.first_server + server].site
        for column in range(base_station + 1):
            if state.link_site[row, column] == site and state.link_rate_bps[row, column] > 0:
                return column
    return state.serving[row]


@inner
def start_sending(state: State, index: int) -> None:
    """Put a device's first task on the air, unless one already is or the device has no link."""
    clock, tasks, device = state.clock[0], state.tasks, state.devices[index]
    if device.cell != NONE or device.row == NONE:
        return
    device.offline_s = offline_so_far_s(device, clock.now_s)
    device.stalled_since_s = math.inf
    while device.sending == NONE or _expired_unsent(tasks[device.sending], clock.now_s):
        if device.sending != NONE:
            leave_radio(device, tasks[device.sending], clock.now_s)
            drop(clock, tasks, device.sending, expiry_cause(tasks[device.sending]))
            device.sending = NONE
        if device.count[WAITING] == 0:
            return
        device.sending = take_first(tasks, device, WAITING)

    task = tasks[device.sending]
    column = link_for(state, task.server, device.row)
    if column == NONE or device.resume_s > clock.now_s:
        device.stalled_since_s = clock.now_s
        if column != NONE:
            schedule(clock, state.agenda, device.resume_s, RADIO_WAKES, index)
        return

    device.cell = state.link_site[device.row, column]
    device.rate_bps = state.link_rate_bps[device.row, column]
    if task.power_ratio != 1:
        sinr = state.link_sinr[device.row, column] * task.power_ratio
        device.rate_bps = shannon_bps(state.sites[device.cell].bandwidth_hz, sinr, clock.max_efficiency)
    cell = state.stations[device.cell]
    settle(cell, clock.now_s)
    device.on_air_since_s = clock.now_s
    weight = share_weight(cell, task.bandwidth_weight)
    begin_service(clock, tasks, cell, device.sending, task.unsent_bits / device.rate_bps, weight)
    if cell.sharing == SPLIT:
        cell.reserved = max(cell.reserved, cell.weight)
    plan_next_end(clock, tasks, state.agenda, cell, device.cell)


@inner
def stop_sending(state: State, cell: Record, complete: bool) -> int:
    """Take a settled cell's first upload off the air, pay for what was sent, and return the task's slot."""
    clock, slot = state.clock[0], cell.root[SERVED]
    task = state.tasks[slot]
    device = state.devices[task.device]
    airtime_left_s = end_service(state.tasks, cell, share_weight(cell, task.bandwidth_weight))
    sent_bits = task.unsent_bits if complete else max(task.unsent_bits - airtime_left_s * device.rate_bps, 0.0)
    task.unsent_bits -= sent_bits
    device.queued_bits -= sent_bits
    device.cell = NONE

    # Sharing in time, a device is silent while the others send; on a slice of the band it never is.
    on_air_s = sent_bits / device.rate_bps if cell.sharing == SHARED else clock.now_s - device.on_air_since_s
    energy_j = clock.power_w * task.power_ratio * on_air_s
    device.radiated_j += energy_j
    task.device_energy_j += energy_j
    task.energy_j += energy_j
    return slot


@inner
def finish_upload(state: State, index: int) -> int:
    """End the upload that is due in cell `index`, and return its device. `start_sending` must follow."""
    clock, cell = state.clock[0], state.stations[index]
    slot = stop_sending(state, cell, True)
    task = state.tasks[slot]
    task.site = index
    leave_radio(state.devices[task.device], task, clock.now_s)
    state.devices[task.device].sending = NONE
    make_ready(clock, state.tasks, slot)
    return task.device
