"""Rules that weigh delay against energy by the scenario's `objective`, and choose shares and CPU speeds for it."""

import math

import numpy as np
from pydantic import PositiveFloat

from cosim_agents.agent import RuleAgent
from cosim_agents.speeds import held_up, home_hz, split_for, try_split
from cosim_network import settings
from cosim_network.compiling import entry, rare
from cosim_network.estimating import Rule
from cosim_network.kernel.cpus import host_of, own_node
from cosim_network.kernel.foresight import (
    NOWHERE,
    Forecast,
    begin,
    cell_wait_s,
    commit,
    node_wait_s,
    option,
    options,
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
        return Rule(_split_each, parts=("share", "cpu_hz"))


class Lyapunov(RuleAgent):
    """Drift plus penalty: the target and speed at which growth of the queues plus V times the objective is least."""

    class Settings(settings.Settings):
        v_s: PositiveFloat = V_S
        """V, in seconds of backlog. A larger one favours the objective, and a smaller one short queues."""

    def compiled(self) -> Rule:
        return Rule(_drift_plus_penalty, np.array([self.settings.v_s], float), parts=("share", "cpu_hz"))


@rare
def _score(state: State, batch: Batch, row: int, forecast: Forecast, v_s: float) -> float:
    """Drift plus penalty. The drift is each queue's length times the work that joins it, both in seconds.

    The penalty is the objective, with the delay of the tasks that wait for this one.
    """
    if forecast.finish_s == math.inf:
        return math.inf
    device, others = batch.tasks[row].device, held_up(state, batch, row) - 1
    drift = node_wait_s(state, host_of(state, forecast.target, device)) * forecast.run_s
    drift += node_wait_s(state, own_node(state, device)) * forecast.home_s
    if forecast.cell != NONE:
        drift += cell_wait_s(state, forecast.cell) * forecast.airtime_s
        drift += state.cloud_planned_s * forecast.link_s * state.cloud_link_shared
    return drift + v_s * (weighed(state, batch, row, forecast) + state.delay_weight * others * forecast.finish_s)


@entry
def _split_each(state: State, batch: Batch) -> int:
    begin(state)
    for row in range(batch.count):
        best = (
            LOCAL,
            1.0,
            home_hz(state, batch, row, state.delay_weight * held_up(state, batch, row), state.energy_weight),
        )
        least = _score(state, batch, row, try_split(state, batch, row, *best), V_S)
        for column in range(1, options(state)):
            target = option(state, batch.tasks[row].device, column)
            if target == NOWHERE:
                continue
            whole = try_split(state, batch, row, target, 1.0, math.nan)
            if whole.finish_s == math.inf:
                continue
            share, cpu_hz = split_for(state, batch, row, whole, 0.0)
            # A split task's output must come home, which can cost more than the split saves.
            whole_cost = _score(state, batch, row, whole, V_S)
            split_cost = _score(state, batch, row, try_split(state, batch, row, target, share, cpu_hz), V_S)
            if min(whole_cost, split_cost) < least:
                least, best = min(whole_cost, split_cost), (target, share if split_cost < whole_cost else 1.0, cpu_hz)
        commit(state, batch, row, try_split(state, batch, row, *best))
    return 0


@entry
def _drift_plus_penalty(state: State, batch: Batch) -> int:
    v_s = state.rule_parameters[0]
    begin(state)
    for row in range(batch.count):
        device, best, least = batch.tasks[row].device, LOCAL, math.inf
        per_second = v_s * state.delay_weight * held_up(state, batch, row)
        per_second += node_wait_s(state, own_node(state, device))
        cpu_hz = home_hz(state, batch, row, per_second, v_s * state.energy_weight)
        for column in range(options(state)):
            target = option(state, device, column)
            if target == NOWHERE:
                continue
            forecast = try_split(state, batch, row, target, 1.0, cpu_hz)
            score = _score(state, batch, row, forecast, v_s)
            if score < least:
                best, least = target, score
        commit(state, batch, row, try_split(state, batch, row, best, 1.0, cpu_hz))
    return 0
