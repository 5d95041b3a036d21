"""The best CPU speed and the best split of one task, in closed form."""

import math

from cosim_network.compiling import inner
from cosim_network.kernel.cpus import own_node, speed_of
from cosim_network.kernel.foresight import Forecast, foresee, node_wait_s, parents_done_s
from cosim_network.kernel.state import Batch, State, Station


@inner
def _home_start_s(state: State, batch: Batch, row: int) -> float:
    wait_s = min(node_wait_s(state, own_node(state, batch.tasks[row].device)), batch.choices[row].home_wait_s)
    return max(parents_done_s(state, batch, row), wait_s)


@inner
def try_split(state: State, batch: Batch, row: int, target: int, share: float, cpu_hz: float) -> Forecast:
    """Give a task this share and this speed on its device, and foresee it."""
    batch.choices[row].share, batch.choices[row].cpu_hz = share, cpu_hz
    return foresee(state, batch, row, target)


@inner
def held_up(state: State, batch: Batch, row: int) -> int:
    """The tasks whose end comes later with this one's: itself and, at most, the later ones of its application."""
    vertex = state.vertices[batch.tasks[row].node]
    return vertex.app_size - vertex.position if vertex.children else 1


@inner
def cheapest_hz(node: Station, per_second: float, per_joule: float) -> float:
    """The speed with the least per_second * time + per_joule * energy, whether or not the node can run at it."""
    return (per_second * node.rate**2 / max(2 * per_joule * node.energy_per_cycle_j, 1e-300)) ** (1 / 3)


@inner
def home_hz(state: State, batch: Batch, row: int, per_second: float, per_joule: float) -> float:
    """The `cheapest_hz` of a task's device, or else the least speed that meets the deadline."""
    task = batch.tasks[row]
    host = own_node(state, task.device)
    node = state.nodes[host]
    left_s = task.deadline_s - state.now_s - _home_start_s(state, batch, row)
    needed_hz = task.cycles * held_up(state, batch, row) / left_s * (1 + 1e-9) if left_s > 0 else math.inf
    return node.rate * speed_of(node, max(cheapest_hz(node, per_second, per_joule), needed_hz))


@inner
def best_pace(price_ratio: float) -> float:
    """The root r of 2 r^3 + 3 r^2 = price_ratio.

    Let offloading all of a task take the time t and cost A, and let running all of it on the device in that time take
    energy that costs B. If both parts end together, the device's part is r times the other, and the task costs
    (A + B r^3) / (1 + r). That is least at this root, for price_ratio = A / B.
    """
    turn = 2 * price_ratio - 1
    return (math.cosh(math.acosh(turn) / 3) if turn >= 1 else math.cos(math.acos(turn) / 3)) - 0.5


@inner
def split_for(state: State, batch: Batch, row: int, whole: Forecast, price: float) -> tuple[float, float]:
    """The share and the device's speed, from the forecast for offloading all of a task at a further `price`."""
    task = batch.tasks[row]
    host = own_node(state, task.device)
    node, cycles = state.nodes[host], max(task.cycles, 1.0)
    takes_s = max(whole.airtime_s + whole.link_s + whole.run_s, 1e-12)
    energy_j = whole.energy_j if state.weighs_all_energy else whole.device_energy_j
    home_price = state.energy_weight * node.energy_per_cycle_j * cycles * (cycles / takes_s / node.rate) ** 2
    away_price = state.delay_weight * held_up(state, batch, row) * takes_s + state.energy_weight * energy_j + price
    ratio = away_price / max(home_price, 1e-300)
    cpu_hz = node.rate * speed_of(node, best_pace(min(ratio, 1e100)) * cycles / takes_s)
    home_s, home_wait_s = cycles / cpu_hz, _home_start_s(state, batch, row)
    share = (home_wait_s + home_s - (whole.finish_s - takes_s)) / (home_s + takes_s)  # so that both end together
    return min(max(share, 0.0), 1.0), cpu_hz
