"""Rules that weigh delay against energy by the scenario's `objective`, and choose shares and CPU speeds for it."""

import math

import numpy as np
from pydantic import PositiveFloat

from cosim_agents.agent import RuleAgent
from cosim_network import settings
from cosim_network.compiling import entry, inner, rare
from cosim_network.estimating import Rule
from cosim_network.kernel.cpus import host_of, own_node, speed_of
from cosim_network.kernel.foresight import (
    NOWHERE,
    Forecast,
    begin,
    cell_wait_s,
    commit,
    foresee,
    node_wait_s,
    option,
    options,
    parents_done_s,
    weighed,
)
from cosim_network.kernel.state import LOCAL, Batch, State
from cosim_network.memory import NONE

AGENTS = {"best-split": "BestSplit", "lyapunov": "Lyapunov"}

V_S = 0.1
"""The best of 0.01, 0.03, 0.1, 0.3 and 1 over three loads and objectives of partial-city, on seeds 100 and 101."""


class BestSplit(RuleAgent):
    """For each target, the share and the device's speed that are best in closed form; then the best target."""

    def compiled(self) -> Rule:
        return Rule(_split_each, tunes=True)


class Lyapunov(RuleAgent):
    """Drift plus penalty: the target and speed at which growth of the queues plus V times the objective is least."""

    class Settings(settings.Settings):
        v_s: PositiveFloat = V_S
        """V, in seconds of backlog. A larger one favours the objective, and a smaller one short queues."""

    def compiled(self) -> Rule:
        return Rule(_drift_plus_penalty, np.array([self.settings.v_s], float), tunes=True)


@inner
def _try(state: State, batch: Batch, row: int, target: int, share: float, cpu_hz: float) -> Forecast:
    batch.choices[row].share, batch.choices[row].cpu_hz = share, cpu_hz
    return foresee(state, batch, row, target)


@inner
def _held_up(state: State, batch: Batch, row: int) -> int:
    """The tasks whose end comes later with this one's: itself and, at most, the later ones of its application."""
    vertex = state.vertices[batch.tasks[row].node]
    return vertex.app_size - vertex.position if vertex.children else 1


@rare
def _score(state: State, batch: Batch, row: int, forecast: Forecast, v_s: float) -> float:
    """Drift plus penalty. The drift is each queue's length times the work that joins it, both in seconds.

    The penalty is the objective, with the delay of the tasks that wait for this one.
    """
    if forecast.finish_s == math.inf:
        return math.inf
    device, others = batch.tasks[row].device, _held_up(state, batch, row) - 1
    drift = node_wait_s(state, host_of(state, forecast.target, device)) * forecast.run_s
    drift += node_wait_s(state, own_node(state, device)) * forecast.home_s
    if forecast.cell != NONE:
        drift += cell_wait_s(state, forecast.cell) * forecast.airtime_s
        drift += state.cloud_planned_s * forecast.link_s * state.cloud_link_shared
    return drift + v_s * (weighed(state, batch, row, forecast) + state.delay_weight * others * forecast.finish_s)


@inner
def _home_hz(state: State, batch: Batch, row: int, per_second: float, per_joule: float) -> float:
    """The speed f with the least per_second * time + per_joule * energy, or else the least that meets the deadline."""
    task = batch.tasks[row]
    host = own_node(state, task.device)
    node = state.nodes[host]
    best_hz = (per_second * node.rate**2 / max(2 * per_joule * node.energy_per_cycle_j, 1e-300)) ** (1 / 3)
    left_s = task.deadline_s - state.now_s - max(parents_done_s(state, batch, row), node_wait_s(state, host))
    needed_hz = task.cycles * _held_up(state, batch, row) / left_s * (1 + 1e-9) if left_s > 0 else math.inf
    return node.rate * speed_of(node, max(best_hz, needed_hz))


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
def _split_for(state: State, batch: Batch, row: int, whole: Forecast) -> tuple[float, float]:
    """The share and the device's speed, from the forecast for offloading all of a task."""
    task = batch.tasks[row]
    host = own_node(state, task.device)
    node, cycles = state.nodes[host], max(task.cycles, 1.0)
    takes_s = max(whole.airtime_s + whole.link_s + whole.run_s, 1e-12)
    energy_j = whole.energy_j if state.weighs_all_energy else whole.device_energy_j
    home_price = state.energy_weight * node.energy_per_cycle_j * cycles * (cycles / takes_s / node.rate) ** 2
    ratio = (state.delay_weight * _held_up(state, batch, row) * takes_s + state.energy_weight * energy_j) / max(
        home_price, 1e-300
    )
    cpu_hz = node.rate * speed_of(node, best_pace(min(ratio, 1e100)) * cycles / takes_s)
    home_s, home_wait_s = cycles / cpu_hz, max(parents_done_s(state, batch, row), node_wait_s(state, host))
    share = (home_wait_s + home_s - (whole.finish_s - takes_s)) / (home_s + takes_s)  # so that both end together
    return min(max(share, 0.0), 1.0), cpu_hz


@entry
def _split_each(state: State, batch: Batch) -> int:
    begin(state)
    for row in range(batch.count):
        best = (
            LOCAL,
            1.0,
            _home_hz(state, batch, row, state.delay_weight * _held_up(state, batch, row), state.energy_weight),
        )
        least = _score(state, batch, row, _try(state, batch, row, *best), V_S)
        for column in range(1, options(state)):
            target = option(state, batch.tasks[row].device, column)
            if target == NOWHERE:
                continue
            whole = _try(state, batch, row, target, 1.0, math.nan)
            if whole.finish_s == math.inf:
                continue
            share, cpu_hz = _split_for(state, batch, row, whole)
            # A split task's output must come home, which can cost more than the split saves.
            whole_cost = _score(state, batch, row, whole, V_S)
            split_cost = _score(state, batch, row, _try(state, batch, row, target, share, cpu_hz), V_S)
            if min(whole_cost, split_cost) < least:
                least, best = min(whole_cost, split_cost), (target, share if split_cost < whole_cost else 1.0, cpu_hz)
        commit(state, batch, row, _try(state, batch, row, *best))
    return 0


@entry
def _drift_plus_penalty(state: State, batch: Batch) -> int:
    v_s = state.rule_parameters[0]
    begin(state)
    for row in range(batch.count):
        device, best, least = batch.tasks[row].device, LOCAL, math.inf
        per_second = v_s * state.delay_weight * _held_up(state, batch, row)
        per_second += node_wait_s(state, own_node(state, device))
        cpu_hz = _home_hz(state, batch, row, per_second, v_s * state.energy_weight)
        for column in range(options(state)):
            target = option(state, device, column)
            if target == NOWHERE:
                continue
            forecast = _try(state, batch, row, target, 1.0, cpu_hz)
            score = _score(state, batch, row, forecast, v_s)
            if score < least:
                best, least = target, score
        commit(state, batch, row, _try(state, batch, row, best, 1.0, cpu_hz))
    return 0
