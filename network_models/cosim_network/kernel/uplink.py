"""Uploads: each device sends its tasks one at a time, in order, over the cell that it is in."""

import math

from cosim_network.compiling import inner, rare
from cosim_network.kernel.agenda import drop, make_ready, schedule
from cosim_network.kernel.lines import join, take_first
from cosim_network.kernel.state import (
    EXPIRED,
    OFFLINE,
    SENDER_WAKES,
    SERVED,
    SHARED,
    SPLIT,
    TIMEOUT,
    UPLOAD,
    UPLOAD_ENDS,
    WAITING,
    Sender,
    State,
    Station,
    Task,
)
from cosim_network.kernel.stations import begin_service, end_service, plan_next_end, settle, work_left
from cosim_network.memory import NONE
from cosim_network.radio.rates import serving_bps, uplink_bps, usable
from cosim_network.radio.state import STATION


@inner
def expiry_cause(task: Task) -> int:
    """Why a task that is past `expires_s` is dropped."""
    return EXPIRED if task.expires_s == task.deadline_s else TIMEOUT


@inner
def _offline_so_far_s(sender: Sender, now_s: float) -> float:
    """All the time that this sender has had something to send and no link."""
    return sender.offline_s + max(now_s - sender.stalled_since_s, 0.0)


@inner
def way_up(state: State, device: int, host: int, power_w: float) -> tuple[int, float]:
    """The cell that takes a device's uploads for a node, and the rate with its whole band, which is 0 if none does."""
    if state.direct_access or state.cloud_by_base_station or power_w != state.power_w:
        return _other_way_up(state, device, host, power_w)
    return state.radio.terminals[device].site, serving_bps(state.radio, device)


@rare
def _other_way_up(state: State, device: int, host: int, power_w: float) -> tuple[int, float]:
    radio, power_db = state.radio, 10 * math.log10(power_w / state.power_w)
    wanted = state.nodes[host].site if state.direct_access else NONE
    if host == state.cloud:
        wanted = radio.links[device, STATION].site if state.cloud_by_base_station else NONE
    for column in range(len(radio.found) * (wanted != NONE)):
        if radio.links[device, column].site == wanted and usable(radio, radio.links[device, column], power_db):
            return wanted, uplink_bps(radio, device, column, power_db)
    terminal = radio.terminals[device]
    return terminal.site, 0.0 if terminal.site == NONE else uplink_bps(radio, device, terminal.serving, power_db)


@inner
def queued_bits(state: State, sender: Sender) -> float:
    """What a sender has yet to send."""
    if sender.cell == NONE:
        return max(sender.queued_bits, 0.0)
    task = state.tasks[sender.sending]
    left_bits = work_left(state.cells[sender.cell], task, state.now_s) * sender.rate_bps
    return max(sender.queued_bits - task.unsent_bits + left_bits, 0.0)


@inner
def expect_airtime(state: State, task: Task, bits: float) -> None:
    """Count bits that will go the way of this task in their cell's backlog. Each update of the links counts anew."""
    cell, rate_bps = way_up(state, task.device, task.host, task.power_w)
    if rate_bps:
        state.cells[cell].backlog += bits / rate_bps


@inner
def queue_upload(state: State, slot: int) -> None:
    """Put a task in its device's line. `start_sending` must follow."""
    task = state.tasks[slot]
    sender = state.senders[task.device]
    sender.queued_bits += task.unsent_bits
    task.offline_mark_s = _offline_so_far_s(sender, state.now_s)
    expect_airtime(state, task, task.unsent_bits)
    join(state, sender, WAITING, slot, 0.0)


@inner
def leave_sender(sender: Sender, task: Task, now_s: float) -> None:
    """Let go of a task, sent or not, and move the time it spent without a link to its own stage."""
    sender.queued_bits = sender.queued_bits - task.unsent_bits if sender.count[WAITING] else 0.0
    offline_s = _offline_so_far_s(sender, now_s) - task.offline_mark_s
    task.spent_s[OFFLINE] += offline_s
    task.spent_s[UPLOAD] -= offline_s


@inner
def release_channel(state: State, task: Task) -> None:
    """Note that a task has nothing left to upload. An application holds a channel until none of its tasks has."""
    if task.unsent:
        first, task.unsent = state.tasks[task.first], False
        first.unsent_tasks -= 1
        state.devices[task.device].unsent_apps -= first.unsent_tasks == 0


@rare
def drop_first(state: State, sender: Sender, cause: int) -> None:
    """Drop the task whose turn it is, which must be off the air, and give the turn to the next one."""
    leave_sender(sender, state.tasks[sender.sending], state.now_s)
    drop(state, sender.sending, cause)
    sender.sending = take_first(state, sender, WAITING) if sender.count[WAITING] else NONE


@rare
def start_sending(state: State, index: int) -> None:
    """Put a sender's first task on the air, unless one already is or it has no link."""
    sender, now_s = state.senders[index], state.now_s
    if sender.cell != NONE:
        return
    sender.offline_s, sender.stalled_since_s = _offline_so_far_s(sender, now_s), math.inf
    if sender.sending == NONE and sender.count[WAITING]:
        sender.sending = take_first(state, sender, WAITING)
    while True:
        if sender.sending == NONE:
            return
        task = state.tasks[sender.sending]
        if task.expires_s >= now_s or task.unsent_bits < task.size_bits + task.input_bits:
            break
        drop_first(state, sender, expiry_cause(task))

    cell, sender.rate_bps = way_up(state, index, task.host, task.power_w)
    if sender.rate_bps == 0 or sender.resume_s > now_s:
        sender.stalled_since_s = now_s
        if sender.rate_bps and sender.resume_s < state.update_s:
            schedule(state.agenda, sender.resume_s, SENDER_WAKES, index)
        return
    band, sender.cell, sender.on_air_since_s = state.cells[cell], cell, now_s
    settle(band, now_s)
    begin_service(state, band, sender.sending, task.unsent_bits / sender.rate_bps)
    if band.sharing == SPLIT:
        band.reserved = max(band.reserved, band.weight)
    plan_next_end(state, band, UPLOAD_ENDS, cell)


@inner
def _stop_sending(state: State, band: Station, complete: bool) -> int:
    """Take a settled cell's first upload off the air, pay for what was sent, and return the task's slot."""
    slot = band.root[SERVED]
    task = state.tasks[slot]
    sender, terminal = state.senders[task.device], state.radio.terminals[task.device]
    sent_bits = max(task.unsent_bits - end_service(state, band) * sender.rate_bps * (not complete), 0.0)
    task.unsent_bits -= sent_bits
    sender.queued_bits -= sent_bits

    # Sharing in time, a device is silent while the others send; on a slice of the band it never is.
    on_air_s = sent_bits / sender.rate_bps if band.sharing == SHARED else state.now_s - sender.on_air_since_s
    energy_j = task.power_w * on_air_s
    terminal.radiated_j += energy_j
    terminal.radiated_to, sender.cell = sender.cell, NONE
    task.device_energy_j += energy_j
    task.energy_j += energy_j
    return slot


@rare
def clear_air(state: State, cell: int) -> None:
    """Take all of a cell's uploads off the air. `start_sending` must follow for each."""
    band = state.cells[cell]
    settle(band, state.now_s)
    while band.count[SERVED]:
        _stop_sending(state, band, False)
    band.due_s, band.backlog = math.inf, 0.0


@inner
def finish_upload(state: State, cell: int) -> int:
    """End the upload that is due in a settled cell, and return its sender. `start_sending` must follow."""
    slot = _stop_sending(state, state.cells[cell], True)
    task = state.tasks[slot]
    task.site, state.senders[task.device].sending = cell, NONE
    leave_sender(state.senders[task.device], task, state.now_s)
    release_channel(state, task)
    make_ready(state, slot)
    return task.device
