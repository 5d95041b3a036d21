"""Eq. 19 and 20: what the actor sees of each group of tasks, and where its choice sends them.

One actor serves all groups, so the state has a row for each. A task that is in no group has a row to itself.
"""

import math

import numpy as np

from cosim_agents.tdlb_ddpg.balancing import drawn
from cosim_agents.tdlb_ddpg.marks import AT_RSU, IN_CLOUD, UNDECIDED, Mark
from cosim_network.compiling import entry, inner
from cosim_network.dense import Matrix, Vector
from cosim_network.kernel.state import CLOUD, LOCAL, Batch, State
from cosim_network.kernel.survey import cell_of, reachable
from cosim_network.memory import NONE, FloatGrid, Floats, Int32, Longs, Record, Rows, Shared, empty_rows, grown
from cosim_network.observations import Observation
from cosim_network.randomness import fold, uniform

RSUS_SEEN = 4
"""A cell's own RSU and its three nearest neighbours."""
OF_TASKS, OF_RSU = 10, 6
OF_CELL = 1 + RSUS_SEEN * OF_RSU
INPUTS = OF_TASKS + OF_CELL


class Group(Record):
    """Tasks that one choice places."""

    first_task_id: int
    cell: Int32
    type: Int32
    tasks: Int32


class Cells(Shared):
    """What each RSU knows of itself and its neighbours; a row per site."""

    load_info: Matrix  # its part of the state
    odds: FloatGrid  # of each nearby server, by Eq. 16
    key: np.uint64  # seeds the draws among them
    device_cycles: Floats  # room for each device's work in one decision


def load_info(observation: Observation) -> Matrix:
    """For each cell, its number of devices, and the position and the four uses of each RSU that it sees."""
    servers, system = observation.servers, observation.system
    low_m, high_m = np.reshape(system.bounds_m, (2, 2))
    rsus = np.zeros((system.servers + 1, OF_RSU), np.float32)  # the last stands for a missing neighbour
    rsus[:-1, :2] = (system.site_xy_m[servers.site] - (low_m + high_m) / 2) / max(*(high_m - low_m), 1) / 2
    # Queues and memory matter long before they are full, which the roots bring out.
    rsus[:-1, 2], rsus[:-1, 3] = 2 * servers.cpu_use - 1, 3 * np.sqrt(servers.queue_use)
    rsus[:-1, 4], rsus[:-1, 5] = 3 * np.sqrt(servers.memory_use), servers.bandwidth_use - 0.5
    seen = rsus[observation.cells.servers[:, :RSUS_SEEN]].reshape(len(system.site_xy_m), -1)
    info = np.zeros((len(seen), OF_CELL), np.float32)
    info[:, 0] = np.log1p(np.bincount(observation.access.cell, minlength=len(seen))) - 2.5
    info[:, 1 : 1 + seen.shape[1]] = seen
    return info


def groups_and_states(state: State, batch: Batch, cells: Cells, marks: Rows[Mark]) -> tuple[Rows[Group], Matrix]:
    """The groups that the actor must place, and their states. Each task's mark gets its cell and its group's row."""
    if len(cells.device_cycles) < len(state.devices):
        cells.device_cycles = grown(cells.device_cycles, len(state.devices))
    groups, states = empty_rows(Group, batch.count), np.empty((batch.count, INPUTS), np.float32)
    count = _describe(state, batch, cells, marks, np.full(batch.count, NONE), groups, states)
    return groups[:count], states[:count]


@entry
def _describe(
    state: State, batch: Batch, cells: Cells, marks: Rows[Mark], row_of_group: Longs, groups: Rows[Group],
    states: Matrix,
) -> int:  # fmt: skip
    for index in range(batch.count):
        cells.device_cycles[batch.tasks[index].device] = 0.0
    for index in range(batch.count):
        cells.device_cycles[batch.tasks[index].device] += batch.tasks[index].cycles

    count = 0
    for index in range(batch.count):
        task, mark = batch.tasks[index], marks[index]
        mark.cell = cell_of(state, task.device)
        if mark.bypass != UNDECIDED:
            continue
        if mark.group == NONE or row_of_group[mark.group] == NONE:
            mark.row, group, count = count, groups[count], count + 1
            group.first_task_id, group.cell, group.type, group.tasks = task.task_id, mark.cell, task.type, 0
            for column in range(OF_TASKS):
                states[mark.row, column] = 0
            if mark.group != NONE:
                row_of_group[mark.group] = mark.row
        else:
            mark.row = row_of_group[mark.group]
        groups[mark.row].tasks += 1
        vertex, sums = state.vertices[task.node], states[mark.row]
        sums[1] += task.cycles
        sums[2] += task.size_bits
        sums[3] += cells.device_cycles[task.device]
        sums[4] += max(task.deadline_s - task.created_s, 0.0)
        sums[5] += min(max(task.priority, 1.0), 3.0)
        sums[6] += vertex.app_size
        sums[7] += mark.critical_path
        sums[8] += vertex.parents
        sums[9] += vertex.children

    for row in range(count):
        _scale(states[row], groups[row].tasks)
        for column in range(OF_CELL):
            states[row, OF_TASKS + column] = cells.load_info[groups[row].cell, column]
    return count


@inner
def _scale(inputs: Vector, tasks: int) -> None:
    """From sums over a group's tasks to inputs near 0."""
    inputs[0] = math.log(tasks) / 2
    inputs[1] = 2 * _log_ratio(inputs[1] / tasks, 8e7)
    inputs[2] = _log_ratio(inputs[2] / tasks, 4e6)
    inputs[3] = _log_ratio(inputs[3] / tasks, 8e8)
    inputs[4] = _log_ratio(inputs[4] / tasks, 3.0)
    inputs[5] = inputs[5] / tasks - 2
    for column in range(6, OF_TASKS):  # of the DAG
        inputs[column] = 2 * math.log(1 + inputs[column] / tasks) - (2.0 if column < 8 else 1.0)


@inner
def _log_ratio(amount: float, usual: float) -> float:
    return math.log(min(max(amount / usual, 0.01), 100.0))


@entry
def send(state: State, batch: Batch, cells: Cells, marks: Rows[Mark], groups: Rows[Group], choices: Longs) -> None:
    """Give each task its group's target, or its bypass. One that cannot get there stays on its device."""
    for index in range(batch.count):
        mark, device, target = marks[index], batch.tasks[index].device, LOCAL
        choice = choices[mark.row] if mark.bypass == UNDECIDED else int(np.int64(mark.bypass))
        if choice == AT_RSU:  # line 12, with the same draw for all tasks of a group
            column = drawn(cells.odds[mark.cell], uniform(fold(cells.key, groups[mark.row].first_task_id), 0))
            server = state.cell_servers[mark.cell, max(column, 0)]
            target = server if reachable(state, device, server) else LOCAL
        elif choice == IN_CLOUD and reachable(state, device, state.cloud):
            target = CLOUD
        batch.choices[index].target = target
