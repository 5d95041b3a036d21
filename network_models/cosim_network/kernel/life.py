"""The life of a task: parents, upload, backhaul, queue, run, return.

At any moment a living task is in exactly one place: waiting for a parent, in the ready or parked list,
on the agenda, or in one line. That is why none is lost or runs twice.
"""

import math

from cosim_network.compiling import inner
from cosim_network.kernel.agenda import drop, enter_stage, log, make_ready, proceed_at
from cosim_network.kernel.backhaul import delivered, hop, migrate, output_s, return_hop, travels
from cosim_network.kernel.cpus import arrive, book
from cosim_network.kernel.endings import end_task
from cosim_network.kernel.state import (
    BACKHAUL,
    DECISION,
    LEFT_MAP,
    LOCAL,
    MIGRATED,
    NO_ROUTE,
    OFFLINE,
    PARENT_FAILED,
    PARENTS,
    RETURN,
    RUN,
    UPLOAD,
    State,
    Task,
)
from cosim_network.kernel.uplink import queue_upload, release_channel
from cosim_network.memory import NONE


@inner
def proceed(state: State, slot: int) -> tuple[int, int]:
    """Move a task on from the stage it has completed. Returns a sender and a node that now have work, or NONE."""
    task = state.tasks[slot]
    if task.parked:
        task.spent_s[OFFLINE] += state.now_s - task.since_s
        task.since_s = state.now_s
    if task.cause != NONE or task.stage >= RUN:
        _go_home(state, slot)
        return NONE, NONE
    if task.stage <= PARENTS:
        if not _has_inputs(state, slot):
            return NONE, NONE
        if task.server != LOCAL and task.site == NONE:
            if task.unsent_bits > 0 or state.vertices[task.node].parents == 0:
                enter_stage(task, UPLOAD, state.now_s)
                queue_upload(state, slot)
                return task.device, NONE
            task.site = state.nodes[task.host].site
            release_channel(state, task)
    if task.server != LOCAL and _travel(state, slot):
        return NONE, NONE
    return NONE, task.host if arrive(state, slot) else NONE


@inner
def _has_inputs(state: State, slot: int) -> bool:
    """Whether the outputs of a task's finished parents are where it runs. If not, it waits for them or is dropped."""
    task = state.tasks[slot]
    if task.site == NONE and state.devices[task.device].row == NONE:
        task.parked = False
        drop(state, slot, LEFT_MAP)
        return False
    if task.stage == DECISION and state.vertices[task.node].parents:
        inputs_s = _fetch_inputs(state, task)
        task.stage = PARENTS if inputs_s < math.inf else DECISION
        if inputs_s > state.now_s:
            proceed_at(state, slot, inputs_s)
            return False
    task.parked = False
    return True


@inner
def _fetch_inputs(state: State, task: Task) -> float:
    """When the outputs of a task's parents will be where it runs. Those on the device join its upload."""
    vertex, ready_s = state.vertices[task.node], state.now_s
    task.input_bits = 0.0
    for index in range(vertex.first_parent, vertex.first_parent + vertex.parents):
        edge = state.edges[index]
        parent = state.tasks[task.first + edge.other]
        if parent.host == task.host:
            continue
        if parent.server == LOCAL:
            task.input_bits += edge.bits
        else:
            origin, destination = state.nodes[parent.host].site, state.nodes[task.host].site
            sent_s = state.now_s if task.parked else parent.finished_s
            ready_s = max(ready_s, sent_s + output_s(state, origin, destination, task.device, edge.bits))
    task.unsent_bits = task.size_bits + task.input_bits
    return ready_s


@inner
def _travel(state: State, slot: int) -> bool:
    """Send an offloaded task one hop towards its host. Returns False if it is there."""
    task = state.tasks[slot]
    if len(state.migration_shares) and task.host < state.cloud and task.site == state.nodes[task.host].site:
        migrate(state, task, state.migration_shares)
    origin, destination = task.site, state.nodes[task.host].site
    if origin == destination:
        return False
    enter_stage(task, BACKHAUL, state.now_s)
    arrival_s = hop(state, task, destination, task.size_bits + task.input_bits)
    if arrival_s == math.inf:
        task.cause, arrival_s = NO_ROUTE, state.now_s
    elif task.migrated:
        log(state, MIGRATED, arrival_s, NONE, task.task_id, origin, task.site)
    proceed_at(state, slot, arrival_s)
    return True


@inner
def _go_home(state: State, slot: int) -> None:
    """A task has run, or never will. Send its result one hop on, or end it."""
    task = state.tasks[slot]
    vertex = state.vertices[task.node]
    if task.stage != RETURN:
        book(state, task, -1)
        for index in range(vertex.first_child, vertex.first_child + vertex.children):
            _release(state, task.first + state.edges[index].other, task.cause != NONE)
    returns = task.cause == NONE and task.site != NONE and vertex.children == 0 and travels(state, task.result_bits)
    while returns and not delivered(state, task):
        if state.devices[task.device].row == NONE:
            task.cause = LEFT_MAP
            break
        enter_stage(task, RETURN, state.now_s)
        time_s = return_hop(state, task)
        if time_s > state.now_s:
            proceed_at(state, slot, time_s)
            return
    end_task(state, slot)


@inner
def _release(state: State, slot: int, failed: bool) -> None:
    """One of a task's parents has ended. If that one failed, so does the task."""
    child = state.tasks[slot]
    if failed:
        child.cause = PARENT_FAILED
    child.pending_parents -= 1
    if child.pending_parents == 0:
        make_ready(state, slot)
