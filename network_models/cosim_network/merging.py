"""What dispatching a task costs an edge server, and what grouping tasks saves."""

from typing import Any

import numpy as np
from numba import njit

from cosim_network.infrastructure import ComputeSettings
from cosim_network.workload.dags import Graph
from cosim_network.workload.tasks import Tasks


def work_cycles(tasks: Tasks, target: Any, group: Any, graph: Graph, compute: ComputeSettings) -> Any:
    """The cycles that each task really takes. The first task of a batch pays for what the others skip."""
    if not compute.dispatch_cycles and not (compute.common_work and len(group)):
        return tasks.cycles
    if not len(group):
        return tasks.cycles + compute.dispatch_cycles * (target >= 0)
    subtype = graph.nodes["subtype"][tasks.node]
    return _batched(tasks, target, group, subtype, compute.dispatch_cycles, compute.common_work)


@njit(cache=True)
def _batched(tasks: Tasks, target: Any, group: Any, subtype: Any, dispatch_cycles: float, common: float) -> Any:
    cycles = tasks.cycles.copy()
    seen: set[Any] = {(-1, -1, -1, -1)}
    for row in range(len(cycles)):
        if target[row] < 0:
            continue
        if group[row] >= 0:
            batch = (int(group[row]), int(target[row]), np.int64(tasks.type[row]))
            if (*batch, np.int64(subtype[row])) in seen:
                cycles[row] *= 1 - common
                continue
            seen.add((*batch, np.int64(subtype[row])))
            if (*batch, -1) in seen:
                continue
            seen.add((*batch, -1))
        cycles[row] += dispatch_cycles
    return cycles
