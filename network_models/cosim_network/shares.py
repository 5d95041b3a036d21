"""Offloading by shares per cell and type of task, which gives a changing batch a fixed shape."""

from typing import Any

import numpy as np
from numba import njit

from cosim_network.kernel.state import CLOUD, LOCAL
from cosim_network.observations import Access
from cosim_network.randomness import uniform
from cosim_network.workload.dags import Graph
from cosim_network.workload.tasks import Tasks


@njit(cache=True, nogil=True)
def demand_by_cell(tasks: Tasks, access: Access, now_s: float, cells: int, types: int) -> Any:
    """Indexed by [exists now or arrives later, cycles or airtime in seconds, cell, type]."""
    demand = np.zeros((2, 2, cells, types))
    bit_s = np.where(access.rate_bps > 0, 1 / access.rate_bps, 0.0)
    for row, device in enumerate(tasks.device_row):
        later, cell = int(tasks.created_s[row] > now_s), access.cell[device]
        demand[later, 0, cell, tasks.type[row]] += tasks.cycles[row]
        demand[later, 1, cell, tasks.type[row]] += tasks.size_bits[row] * bit_s[device]
    return demand


@njit(cache=True, nogil=True)
def targets_by_shares(tasks: Tasks, access: Access, graph: Graph, shares: Any, key: Any) -> Any:
    """A target for each application, drawn by `shares[cell, type]` over device, cloud and candidates.

    Targets that cannot be reached are left out, and if no share remains the application stays on its device.
    """
    target = np.empty(len(tasks.node), np.int64)
    reached = np.empty(shares.shape[2])
    for row, device in enumerate(tasks.device_row):
        if graph.nodes[tasks.node[row]].position:
            target[row] = target[row - 1]
            continue
        cell, kind = access.cell[device], tasks.type[row]
        reached[0] = shares[cell, kind, 0]
        reached[1] = reached[0] + shares[cell, kind, 1] * (access.cloud_site[device] >= 0)
        for column in range(2, len(reached)):
            reached[column] = reached[column - 1] + shares[cell, kind, column] * access.mask[device, column - 2]
        draw = uniform(key, tasks.task_id[row]) * reached[-1]
        choice = 0
        for column in range(len(reached)):
            choice += reached[column] < draw
        target[row] = LOCAL if choice == 0 else CLOUD if choice == 1 else access.candidates[device, choice - 2]
    return target
