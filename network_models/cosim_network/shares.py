"""Offloading by shares per cell and type of task, which gives a changing batch a fixed shape."""

import numpy as np

from cosim_network.compiling import entry, inner
from cosim_network.estimating import Rule
from cosim_network.kernel.cpus import host_of
from cosim_network.kernel.foresight import NOWHERE, option
from cosim_network.kernel.state import LOCAL, Batch, State
from cosim_network.kernel.survey import cell_of, reachable
from cosim_network.memory import Floats
from cosim_network.randomness import Key, uniform


def by_shares(shares: Floats, key: Key, whole_applications: bool = True) -> Rule:
    """The rule that draws a target by `shares[cell, type]`, which has a share for each of a task's first options.

    Targets that cannot be reached are left out, and if no share remains the task stays on its device. One row of
    shares stands for all cells and types.
    """
    types = shares.shape[1] if shares.ndim > 1 else 0
    return Rule(
        _draw_targets, np.concatenate([[key >> Key(12), types, whole_applications, shares.shape[-1]], shares.ravel()])
    )


@inner
def _share(state: State, device: int, first: int, column: int) -> float:
    target = option(state, device, column)
    possible = target == LOCAL or (target != NOWHERE and reachable(state, device, host_of(state, target, device)))
    return state.rule_parameters[first + column] * possible


@entry
def _draw_targets(state: State, batch: Batch) -> int:
    key, types, whole_applications = state.rule_parameters[0], int(state.rule_parameters[1]), state.rule_parameters[2]
    columns = int(state.rule_parameters[3])
    for row in range(batch.count):
        task, choice = batch.tasks[row], batch.choices[row]
        if whole_applications and state.vertices[task.node].position:
            choice.target = batch.choices[row - 1].target
            continue
        first = 4 + (cell_of(state, task.device) * types + task.type) * columns * (types > 0)
        total = 0.0
        for column in range(columns):  # each option takes the place of those before it by its share of them all
            share = _share(state, task.device, first, column)
            total += share
            if uniform(np.uint64(key), task.task_id * columns + column) * total < share:
                choice.target = option(state, task.device, column)
    return 0
