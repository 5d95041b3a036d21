"""The life of a task: parents, upload, backhaul, queue, run, return.

At any moment a living task is in exactly one place: waiting for a parent, in the ready or parked list,
on the agenda, or in one line. That is why none is lost or runs twice.
"""

import math

from cosim_network.compiling import inner, rare
from cosim_network.kernel.agenda import drop, enter_stage, log, make_ready, proceed_at
from cosim_network.kernel.backhaul import delivered, hop, migrate, output_s, return_hop, travels
from cosim_network.kernel.caches import request
from cosim_network.kernel.cpus import arrive, book
from cosim_network.kernel.endings import end_task, join_parts
from cosim_network.kernel.state import (
    BACKHAUL,
    DECISION,
    LOCAL,
    MIGRATED,
    NO_ROUTE,
    OFFLINE,
    PARENT_FAILED,
    PARENTS,
    PEER,
    PEER_LOST,
    RELAYED,
    RETURN,
    RUN,
    SERVICE,
    UPLOAD,
    State,
    Task,
)
from cosim_network.kernel.uplink import queue_upload, release_channel, sender_of
from cosim_network.memory import NONE


@inner
def proceed(state: State, slot: int) -> tuple[int, int]:
    """Move a task on from the stage it has completed. Returns a sender and a node that now have work, or NONE."""
    task = state.tasks[slot]
    if task.parked:
        task.spent_s[OFFLINE] += state.now_s - task.since_s
        task.since_s = state.now_s
    if task.cause != NONE or RUN <= task.stage <= RETURN:
        return _go_home(state, slot), NONE
    if task.stage <= PARENTS:
        if not _has_inputs(state, slot):
            return NONE, NONE
        if task.server != LOCAL and task.site == NONE:
            if task.unsent_bits > 0 or state.vertices[task.node].parents == 0 or task.server == PEER:
                enter_stage(task, UPLOAD, state.now_s)
                queue_upload(state, slot, sender_of(state, task.device, task.server == PEER))
                return task.sender, NONE
            task.site = state.nodes[task.host].site
            release_channel(state, task)
    if task.server != LOCAL and task.server != PEER and task.stage != SERVICE and _travel(state, slot):
        return NONE, NONE
    return NONE, task.host if arrive(state, slot) else NONE


@inner
def _has_inputs(state: State, slot: int) -> bool:
    """Whether the outputs of a task's finished parents are where it runs. If not, it waits for them or is dropped."""
    task = state.tasks[slot]
    if task.site == NONE and state.devices[task.device].stopped != NONE:
        task.parked = False
        drop(state, slot, state.devices[task.device].stopped)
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
        parent, bits = state.tasks[task.first + state.edges[index].other], task.part * state.edges[index].bits
        at_home = parent.server == LOCAL or parent.comes_home
        if at_home or task.server == PEER:
            task.input_bits += bits
        if not at_home:
            origin, destination = state.nodes[parent.host].site, state.nodes[task.host].site
            sent_s = state.now_s if task.parked else parent.finished_s
            ready_s = max(ready_s, sent_s + output_s(state, origin, destination, task.device, bits))
    task.unsent_bits = task.part * task.size_bits + task.input_bits
    return ready_s


@inner
def _travel(state: State, slot: int) -> bool:
    """Send an offloaded task one hop towards its host, or let it wait there for its service.

    Returns False if it can join the host's line.
    """
    task = state.tasks[slot]
    if len(state.migration_shares) and task.host < state.cloud and task.site == state.nodes[task.host].site:
        migrate(state, task, state.migration_shares)
    origin, destination = task.site, state.nodes[task.host].site
    if origin != destination:
        enter_stage(task, BACKHAUL, state.now_s)
        arrival_s = hop(state, task, destination, task.part * task.size_bits + task.input_bits)
    else:
        needs_service = task.service != NONE and task.server >= 0 and not state.nodes[task.host].down
        arrival_s = request(state, task) if needs_service else state.now_s
        if arrival_s <= state.now_s:
            return False
        enter_stage(task, SERVICE, state.now_s)
    if arrival_s == math.inf:
        task.cause, arrival_s = NO_ROUTE, state.now_s
    elif task.migrated and origin != destination:
        log(state, MIGRATED, arrival_s, NONE, task.task_id, origin, task.site)
    proceed_at(state, slot, arrival_s)
    return True


@inner
def _go_home(state: State, slot: int) -> int:
    """A task has run, or never will. Send its result one hop on, or end it. Returns a sender that has work, or NONE."""
    task = state.tasks[slot]
    if task.stage != RETURN:
        book(state, task, -1)
    returns = state.vertices[task.node].children == 0 or task.comes_home
    while returns and task.cause == NONE and travels(state, task.result_bits) and not delivered(state, task):
        task.cause = state.devices[task.device].stopped
        if task.cause == NONE and task.site == PEER and state.devices[task.peer].stopped != NONE:
            task.cause = PEER_LOST
        if task.cause != NONE:
            break
        enter_stage(task, RETURN, state.now_s)
        if task.site == PEER:
            return _send_from_peer(state, slot)
        time_s = return_hop(state, task)
        if time_s > state.now_s:
            proceed_at(state, slot, time_s)
            return NONE
    if task.twin != NONE:
        task.part_ended = True
        if not state.tasks[task.twin].part_ended:
            return NONE
        slot = join_parts(state, slot)
    _release_children(state, state.tasks[slot])
    end_task(state, slot)
    return NONE


@rare
def _send_from_peer(state: State, slot: int) -> int:
    """Over the sidelink or, if the two have parted, up to the peer's own site."""
    task = state.tasks[slot]
    task.unsent_bits, task.power_w = task.result_bits, state.power_w
    if task.parted:
        log(state, RELAYED, state.now_s, task.device, task.task_id, state.radio.terminals[task.peer].site, NONE)
    queue_upload(state, slot, sender_of(state, task.peer, not task.parted))
    return task.sender


@inner
def _release_children(state: State, task: Task) -> None:
    """A task has ended. If it failed, so do its children."""
    vertex = state.vertices[task.node]
    for index in range(vertex.first_child, vertex.first_child + vertex.children):
        slot = task.first + state.edges[index].other
        child = state.tasks[slot]
        child.pending_parents -= 1
        if task.cause != NONE:
            child.cause = state.tasks[slot if child.twin == NONE else child.twin].cause = PARENT_FAILED
        if child.pending_parents == 0:
            make_ready(state, slot)
            if child.twin != NONE:
                make_ready(state, child.twin)
