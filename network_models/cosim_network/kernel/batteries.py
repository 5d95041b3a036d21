"""What time does to a device: its battery, its idle power, and the age of its information."""

import math

from cosim_network.compiling import entry, inner, optional, rare
from cosim_network.kernel.agenda import log, schedule
from cosim_network.kernel.cpus import drop_all, own_node, running_energy_j
from cosim_network.kernel.state import BATTERY_CHECK, BATTERY_EMPTY, EMPTIED, RECHARGED, Device, State
from cosim_network.kernel.uplink import drop_first, sender_of, sending_energy_j, withdraw
from cosim_network.memory import NONE, Ints
from cosim_network.randomness import fold, uniform

RESERVE_S, MOST_RESERVE = 1e-3, 0.01
"""A battery is empty when it could not carry its device's greatest draw for this long, and holds less than this share.

It is checked before it can reach 0, so without a reserve the checks would come ever closer together.
"""


@inner
def count_time(state: State, device: Device) -> None:
    """Add a device's idle energy and age up to now to the run's sums. This comes before a change to either."""
    elapsed_s, device.counted_s = state.now_s - device.counted_s, state.now_s
    state.idle_energy_j += device.idle_power_w * elapsed_s * (device.stopped == NONE)
    if device.row != NONE and not math.isnan(device.fresh_s):
        state.age_area += elapsed_s * (state.now_s - device.fresh_s - elapsed_s / 2)
        state.aged_s += elapsed_s


@entry
def count_all_time(state: State) -> None:
    """`count_time` for every device on the map."""
    for number in state.radio.present:
        count_time(state, state.devices[number])


@entry
def forget_ages(state: State, numbers: Ints) -> None:
    """Stop counting the age of these devices' information, until they next create a task."""
    for number in numbers:
        count_time(state, state.devices[number])
        state.devices[number].fresh_s = math.nan


@rare
def set_stopped(state: State, number: int, cause: int) -> None:
    """Let a device work (NONE), or stop it for this cause. It then loses what it runs and sends."""
    device, node = state.devices[number], state.nodes[own_node(state, number)]
    device.stopped, node.down = cause, cause != NONE
    if len(state.sidelink.zones):
        state.sidelink.working[number] = cause == NONE
    if cause != NONE:
        drop_all(state, node, cause, number)
        for index in range(sender_of(state, number, False), sender_of(state, number + 1, False)):
            withdraw(state, index)
            while state.senders[index].sending != NONE:
                drop_first(state, state.senders[index], cause)


@optional
def level_j(state: State, number: int) -> tuple[float, float]:
    """What a battery holds now, and all that its device's work has taken so far, including the work under way."""
    battery, device, node = state.batteries[number], state.devices[number], state.nodes[own_node(state, number)]
    spent_j = node.spent_j + running_energy_j(state, node)
    for index in range(sender_of(state, number, False), sender_of(state, number + 1, False)):
        spent_j += state.senders[index].spent_j + sending_energy_j(state, state.senders[index])
    from_s, to_s = min(battery.checked_s, state.frozen_s), min(state.now_s, state.frozen_s)
    idle_j = device.idle_power_w * (device.stopped == NONE) * (to_s - from_s)
    change_j = _harvest_j(state, number, from_s, to_s) - idle_j - (spent_j - battery.seen_j)
    return min(battery.level_j + change_j, battery.capacity_j), spent_j


@inner
def _harvest_j(state: State, number: int, from_s: float, to_s: float) -> float:
    """The power is drawn anew for each second of the run."""
    battery = state.batteries[number]
    key, harvest_j = fold(state.harvest_key, state.radio.terminals[number].key), battery.harvest_w * (to_s - from_s)
    if battery.harvest_spread_w:
        for second in range(int(from_s - state.start_s), math.ceil(to_s - state.start_s)):
            within_s = min(to_s, state.start_s + second + 1) - max(from_s, state.start_s + second)
            harvest_j += battery.harvest_spread_w * uniform(key, second) * within_s
    return harvest_j


@optional
def check_battery(state: State, number: int) -> None:
    """Bring a battery up to date, stop or start its device, and look again before it can be empty."""
    battery, device = state.batteries[number], state.devices[number]
    if battery.capacity_j == math.inf or device.row == NONE:
        return
    battery.level_j, battery.seen_j = level_j(state, number)
    battery.checked_s, reserve_j = state.now_s, min(battery.most_draw_w * RESERVE_S, battery.capacity_j * MOST_RESERVE)
    empty = battery.level_j <= (reserve_j if device.stopped == NONE else max(battery.restart_j, 2 * reserve_j))
    if empty != (device.stopped == BATTERY_EMPTY):
        count_time(state, device)
        set_stopped(state, number, BATTERY_EMPTY if empty else NONE)
        log(state, EMPTIED if empty else RECHARGED, state.now_s, number, NONE, NONE, NONE)
    battery.due_s = math.inf if empty else state.now_s + battery.level_j / battery.most_draw_w
    if battery.due_s < state.update_s and (state.live or state.now_s <= state.frozen_s):
        schedule(state.agenda, battery.due_s, BATTERY_CHECK, number)
