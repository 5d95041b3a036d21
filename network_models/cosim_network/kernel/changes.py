"""What the world does to the work in flight: new links, devices that come and go, outages, moves and migration."""

import math

from cosim_network.compiling import entry, inner, rare
from cosim_network.kernel.agenda import log, make_ready, schedule
from cosim_network.kernel.backhaul import migrate, receiver
from cosim_network.kernel.batteries import check_battery, count_time, set_stopped
from cosim_network.kernel.caches import follow
from cosim_network.kernel.cpus import drop_all, failure_of, rank
from cosim_network.kernel.lines import join, put_back, take_all, take_first
from cosim_network.kernel.state import (
    FILL_SEATS,
    HANDED_OVER,
    LEFT,
    LEFT_MAP,
    LOST_COVERAGE,
    RUN_ENDS,
    SPLIT,
    UPLOAD_ENDS,
    WAITING,
    State,
)
from cosim_network.kernel.stations import plan_next_end, settle
from cosim_network.kernel.uplink import clear_air, expect_airtime, sender_of, start_sending
from cosim_network.memory import NONE, FloatGrid, Floats, Ints

FASTEST_MPS = 1001.0
"""A device that covers more ground between two frames has jumped, and stays where it is until the second."""


@inner
def silence(state: State) -> None:
    """Take every upload off the air, so that each is paid for and heard up to now. `reconnect` must follow."""
    for band in state.cells:
        clear_air(state, band)


@rare
def reconnect(state: State) -> None:
    """Carry on over links that have just been updated."""
    radio, now_s, state.links_changed = state.radio, state.now_s, False
    for device in radio.present:
        terminal, first = radio.terminals[device], sender_of(state, device, False)
        if terminal.previous_site != NONE and terminal.site != terminal.previous_site:
            kind = LOST_COVERAGE if terminal.site == NONE else HANDED_OVER
            log(state, kind, now_s, device, NONE, terminal.previous_site, terminal.site)
            state.senders[first].resume_s = now_s + state.interruption_s
        if terminal.site != terminal.previous_site and len(state.services.users):
            follow(state, device)
        if len(state.batteries):
            check_battery(state, device)
        for index in range(first, first + state.senders_per_device):
            sender = state.senders[index]
            if sender.sending != NONE:
                expect_airtime(state, sender, state.tasks[sender.sending], sender.queued_bits)
                start_sending(state, index)
    while state.parked != NONE:
        slot = state.parked
        state.parked = state.tasks[slot].right
        make_ready(state, slot)
    state.ranked_s = now_s
    if state.any_urgency:
        _rank_queues(state)


@rare
def _rank_queues(state: State) -> None:
    """Rank the servers' waiting tasks by their urgency now."""
    for server in range(state.cloud):
        node = state.nodes[server]
        if node.count[WAITING]:
            settle(node, state.now_s)
        following = take_all(state, node, WAITING)
        while following != NONE:
            slot, task = following, state.tasks[following]
            following = task.right
            join(state, node, WAITING, slot, rank(state, node, task))


@inner
def _has_receiver(state: State, server: int, shares: FloatGrid) -> bool:
    """Whether any task could still leave a server. Without this check, each step would walk every long queue."""
    for column in range(1, shares.shape[1]):
        if shares[server, column] and receiver(state, state.nodes[server].site, column, state.least_cycles) != NONE:
            return True
    return False


@entry
def migrate_waiting(state: State, shares: FloatGrid) -> None:
    """Migrate the servers' waiting tasks by these shares, from the front of each queue until its receivers are full."""
    for server in range(state.cloud):
        node = state.nodes[server]
        if node.count[WAITING]:
            settle(node, state.now_s)
        first = last = NONE
        stayed = 0
        while node.count[WAITING] and _has_receiver(state, server, shares):
            slot = take_first(state, node, WAITING)
            task = state.tasks[slot]
            if migrate(state, task, shares):
                node.held_bits -= task.part * task.size_bits
                make_ready(state, slot)
                continue
            task.left = task.right = NONE
            if stayed:
                state.tasks[last].left = slot
            else:
                first = slot
            last, stayed = slot, stayed + 1
        put_back(state, node, WAITING, first, last, stayed)


@entry
def meet(state: State, before: Ints, x_m: Floats, y_m: Floats, speed_mps: Floats, heading_deg: Floats) -> None:
    """Put the devices in `radio.present` at these places. Those of `before` that have left lose their work."""
    radio, state.links_changed = state.radio, True
    radio.frame_s = state.now_s
    for number in before:
        count_time(state, state.devices[number])
        if len(state.batteries):
            check_battery(state, number)
        state.devices[number].row = NONE
    for row, number in enumerate(radio.present):
        device, terminal = state.devices[number], radio.terminals[number]
        if device.stopped == LEFT_MAP:  # it is new, or back
            device.counted_s = state.now_s
            set_stopped(state, number, NONE)
            if len(state.batteries):
                state.batteries[number].checked_s = state.now_s
        device.row, device.speed_mps, heading = row, speed_mps[row], math.radians(heading_deg[row])
        device.east, device.north = math.sin(heading), math.cos(heading)
        terminal.x_m, terminal.y_m, terminal.east_mps, terminal.north_mps = x_m[row], y_m[row], 0.0, 0.0
    for number in before:
        if state.devices[number].row == NONE:
            log(state, LEFT, state.now_s, number, NONE, NONE, NONE)
            set_stopped(state, number, LEFT_MAP)
            terminal = radio.terminals[number]
            terminal.site, terminal.serving, terminal.searched_x_m = NONE, NONE, math.inf
            terminal.radiated_j = terminal.uplink_bps = terminal.downlink_bps = 0.0


@entry
def aim(state: State, numbers: Ints, x_m: Floats, y_m: Floats, after_s: float, velocity_mps: FloatGrid) -> None:
    """Send devices in straight lines to where they will be `after_s` from now, and note it in their rows."""
    for index, number in enumerate(numbers):
        row = state.devices[number].row if number < len(state.devices) else NONE
        if row != NONE:
            terminal = state.radio.terminals[number]
            east_mps, north_mps = (x_m[index] - terminal.x_m) / after_s, (y_m[index] - terminal.y_m) / after_s
            if east_mps**2 + north_mps**2 <= FASTEST_MPS**2:
                terminal.east_mps, terminal.north_mps = east_mps, north_mps
                velocity_mps[0, row], velocity_mps[1, row] = east_mps, north_mps


@entry
def fail_server(state: State, server: int) -> None:
    """Lose the tasks of a server whose RSU has failed, or whose UAV has landed."""
    drop_all(state, state.nodes[server], failure_of(state, state.nodes[server]), NONE)


@entry
def pause_server(state: State, server: int, downtime_s: float) -> None:
    """Let a server's tasks wait while it is moved."""
    node = state.nodes[server]
    settle(node, state.now_s)
    node.updated_s, node.filling = max(node.updated_s, state.now_s + downtime_s), True
    schedule(state.agenda, node.updated_s, FILL_SEATS, server)
    plan_next_end(state, node, RUN_ENDS, server)


@entry
def divide_anew(state: State) -> None:
    """Fix a step's equal splits: of a server among the tasks assigned to it, and of a band among its uploads."""
    for index in range(state.cloud + len(state.cells)):
        is_server = index < state.cloud
        station = state.nodes[index] if is_server else state.cells[index - state.cloud]
        if station.sharing == SPLIT:
            settle(station, state.now_s)
            station.reserved = station.assigned_weight if is_server else station.weight
            action, number = (RUN_ENDS, index) if is_server else (UPLOAD_ENDS, index - state.cloud)
            plan_next_end(state, station, action, number)
