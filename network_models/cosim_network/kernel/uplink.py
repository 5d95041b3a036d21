"""Sending over the air: each transmitter sends its tasks one at a time, in order, in the cell or zone that it is in."""

import math

from cosim_network.compiling import inner, rare
from cosim_network.kernel.agenda import drop, make_ready, schedule
from cosim_network.kernel.lines import join, take_first
from cosim_network.kernel.state import (
    EXPIRED,
    OFFLINE,
    PEER,
    PEER_LOST,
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
from cosim_network.kernel.stations import begin_service, end_service, plan_next_end, settle, start_afresh, work_left
from cosim_network.memory import NONE
from cosim_network.radio.rates import serving_bps, uplink_bps, usable
from cosim_network.radio.sidelink import radiate, side_way
from cosim_network.radio.state import STATION


@inner
def expiry_cause(task: Task) -> int:
    """Why a task that is past `expires_s` is dropped."""
    return EXPIRED if task.expires_s == task.deadline_s else TIMEOUT


@inner
def loss_cause(task: Task, cause: int, device: int) -> int:
    """Why a task is dropped when this device, if any, stops for this cause."""
    return PEER_LOST if NONE != device != task.device else cause


@inner
def sender_of(state: State, device: int, sideways: bool) -> int:
    """The number of one of a device's transmitters."""
    return device * state.senders_per_device + sideways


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
def way_across(state: State, device: int, other: int, power_w: float) -> tuple[int, float]:
    """As `way_up`, from one device to another over the sidelink."""
    power_db = 0.0 if power_w == state.power_w else 10 * math.log10(power_w / state.power_w)
    zone, rate_bps = side_way(state.sidelink, state.radio, device, other, power_db)
    return len(state.routers) + zone, rate_bps


@inner
def _way_of(state: State, sender: Sender, task: Task) -> tuple[int, float]:
    if sender.sideways:
        return way_across(state, sender.device, task.peer if task.stage == UPLOAD else task.device, task.power_w)
    return way_up(state, sender.device, task.host, task.power_w)


@inner
def queued_bits(state: State, sender: Sender) -> float:
    """What a sender has yet to send."""
    if sender.cell == NONE:
        return max(sender.queued_bits, 0.0)
    task = state.tasks[sender.sending]
    left_bits = work_left(state.cells[sender.cell], task, state.now_s) * sender.rate_bps
    return max(sender.queued_bits - task.unsent_bits + left_bits, 0.0)


@inner
def expect_airtime(state: State, sender: Sender, task: Task, bits: float) -> None:
    """Count bits that will go the way of this task in their cell's backlog. Each update of the links counts anew."""
    cell, rate_bps = _way_of(state, sender, task)
    if rate_bps:
        state.cells[cell].backlog += bits / rate_bps


@inner
def queue_upload(state: State, slot: int, index: int) -> None:
    """Put a task in a sender's line. `start_sending` must follow."""
    task, sender = state.tasks[slot], state.senders[index]
    task.sender = index
    sender.queued_bits += task.unsent_bits
    task.offline_mark_s = _offline_so_far_s(sender, state.now_s)
    expect_airtime(state, sender, task, task.unsent_bits)
    join(state, sender, WAITING, slot, 0.0)


@inner
def leave_sender(sender: Sender, task: Task, now_s: float) -> None:
    """Let go of a task, sent or not, and move the time it spent without a link to its own stage."""
    sender.queued_bits = sender.queued_bits - task.unsent_bits if sender.count[WAITING] else 0.0
    offline_s = _offline_so_far_s(sender, now_s) - task.offline_mark_s
    task.sender = NONE
    task.spent_s[OFFLINE] += offline_s
    task.spent_s[task.stage] -= offline_s


@inner
def release_channel(state: State, task: Task) -> None:
    """Note that a task has nothing left to upload. An application holds a channel until none of its tasks has."""
    if task.unsent:
        first, task.unsent = state.tasks[task.first], False
        first.unsent_tasks -= 1
        state.devices[task.device].unsent_apps -= first.unsent_tasks == 0


@rare
def drop_first(state: State, sender: Sender, cause: int) -> None:
    """Drop the task whose turn it is, which must be off the air, or pass it on for NONE. The next one gets the turn."""
    task = state.tasks[sender.sending]
    leave_sender(sender, task, state.now_s)
    drop(state, sender.sending, NONE if cause == NONE else loss_cause(task, cause, sender.device))
    sender.sending = take_first(state, sender, WAITING) if sender.count[WAITING] else NONE


@rare
def start_sending(state: State, index: int) -> None:
    """Put a sender's first task on the air, unless one already is or it has no link."""
    sender, now_s, cell = state.senders[index], state.now_s, NONE
    if sender.cell != NONE:
        return
    sender.offline_s, sender.stalled_since_s = _offline_so_far_s(sender, now_s), math.inf
    if sender.sending == NONE and sender.count[WAITING]:
        sender.sending = take_first(state, sender, WAITING)
    while sender.sending != NONE:
        task = state.tasks[sender.sending]
        if task.expires_s < now_s and task.stage == UPLOAD and not task.begun:
            drop_first(state, sender, expiry_cause(task))
            continue
        cell, sender.rate_bps = _way_of(state, sender, task)
        if sender.rate_bps or not sender.sideways:
            break
        task.parted = True
        drop_first(state, sender, PEER_LOST if task.stage == UPLOAD or not state.relays else NONE)
    if sender.sending == NONE:
        return

    if sender.rate_bps == 0 or sender.resume_s > now_s:
        sender.stalled_since_s = now_s
        if sender.rate_bps and sender.resume_s < state.update_s:
            schedule(state.agenda, sender.resume_s, SENDER_WAKES, index)
        return
    band, task, sender.cell, sender.on_air_since_s = state.cells[cell], state.tasks[sender.sending], cell, now_s
    task.begun = True
    settle(band, now_s)
    begin_service(state, band, sender.sending, task.unsent_bits / sender.rate_bps)
    if band.sharing == SPLIT:
        band.reserved = max(band.reserved, band.weight)
    plan_next_end(state, band, UPLOAD_ENDS, cell)


@inner
def _used(state: State, sender: Sender, airtime_left_s: float) -> tuple[float, float]:
    """The bits that a sender has sent since it went on the air, and their energy."""
    task = state.tasks[sender.sending]
    sent_bits = max(task.unsent_bits - airtime_left_s * sender.rate_bps, 0.0)
    # Sharing in time, a device is silent while the others send; on a slice of the band it never is.
    takes_turns = state.cells[sender.cell].sharing == SHARED
    return sent_bits, task.power_w * (
        sent_bits / sender.rate_bps if takes_turns else state.now_s - sender.on_air_since_s
    )


@inner
def sending_energy_j(state: State, sender: Sender) -> float:
    """What the transfer on the air has taken so far, and will pay when it stops."""
    if sender.cell == NONE:
        return 0.0
    return _used(state, sender, work_left(state.cells[sender.cell], state.tasks[sender.sending], state.now_s))[1]


@rare
def _pay(state: State, sender: Sender, airtime_left_s: float) -> None:
    """Account for a transfer that has just left its cell's service."""
    task, (sent_bits, energy_j) = state.tasks[sender.sending], _used(state, sender, airtime_left_s)
    task.unsent_bits -= sent_bits
    sender.queued_bits -= sent_bits
    sender.spent_j += energy_j
    task.energy_j += energy_j
    task.device_energy_j += energy_j * (sender.device == task.device)
    if sender.sideways:
        radiate(state.sidelink, state.radio, sender.cell - len(state.routers), sender.device, energy_j)
    elif len(state.radio.victims):
        terminal = state.radio.terminals[sender.device]
        terminal.radiated_j, terminal.radiated_to = terminal.radiated_j + energy_j, sender.cell
    sender.cell = NONE


@inner
def clear_air(state: State, band: Station) -> None:
    """Take all of a cell's transfers off the air. `start_sending` must follow for each."""
    if band.count[SERVED]:
        settle(band, state.now_s)
    while band.count[SERVED]:
        sender = state.senders[state.tasks[band.root[SERVED]].sender]
        _pay(state, sender, end_service(state, band))
    band.due_s, band.backlog = math.inf, 0.0


@rare
def withdraw(state: State, index: int) -> None:
    """Take one sender off the air, if it is on it."""
    sender, cell = state.senders[index], state.senders[index].cell
    if cell != NONE:
        band = state.cells[cell]
        settle(band, state.now_s)
        _pay(state, sender, work_left(band, state.tasks[sender.sending], state.now_s))
        start_afresh(state, band, sender.sending)
        plan_next_end(state, band, UPLOAD_ENDS, cell)


@inner
def finish_upload(state: State, cell: int) -> int:
    """End the transfer that is due in a settled cell, and return its sender. `start_sending` must follow."""
    slot = state.cells[cell].root[SERVED]
    task, index = state.tasks[slot], state.tasks[slot].sender
    sender = state.senders[index]
    end_service(state, state.cells[cell])
    _pay(state, sender, 0.0)
    task.site, sender.sending = cell if not sender.sideways else PEER if task.stage == UPLOAD else NONE, NONE
    leave_sender(sender, task, state.now_s)
    release_channel(state, task)
    make_ready(state, slot)
    return index
