"""The kernel's memory: one record per task, station and device, in plain NumPy arrays."""

from typing import Any, NamedTuple

import numpy as np

Record = Any
Array = Any

NONE = -1

# Where a task runs, when not on an edge server (0, 1, ...).
LOCAL, CLOUD = -1, -2

# Where a task's time goes. OFFLINE is time that its device had no usable link.
STAGES = ("decision", "parents", "upload", "backhaul", "queue", "run", "return", "offline")
DECISION, PARENTS, UPLOAD, BACKHAUL, QUEUE, RUN, RETURN, OFFLINE = range(8)

STATUSES = ("done", "late", "dropped", "unfinished")
DONE, LATE, DROPPED, UNFINISHED = range(4)

# A late or unfinished task's cause is the stage that took longest; the rest are reasons for a drop.
CAUSES = (*STAGES, "buffer_full", "left_map", "outage", "no_route", "expired", "timeout", "parent_failed")
BUFFER_FULL, LEFT_MAP, OUTAGE, NO_ROUTE, EXPIRED, TIMEOUT, PARENT_FAILED = range(8, 15)

# How a station divides its rate among the tasks in service.
EACH, SHARED, SPLIT = range(3)
# What orders the tasks that wait for it.
BY_ARRIVAL, BY_PRIORITY, BY_DEADLINE = range(3)
# A station's two lines. A device's radio has only the first.
WAITING, SERVED = 0, 1

# What an event does to the task, station or device that it names.
PROCEED, SERVICE_ENDS, FILL_SEATS, RADIO_WAKES = range(4)


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


_PUBLIC = {
    "task_id": "i8",
    "created_s": "f8",
    "decided_s": "f8",
    "deadline_s": "f8",
    "finished_s": "f8",
    "size_bits": "f8",
    "cycles": "f8",
    "step": "i4",
    "type": "i4",
    "first_server": "i4",  # its target before any migration
    "cost_s": "f4",
    "arrived_s": "f8",
    "started_s": "f8",
    "energy_j": "f4",
    "device_energy_j": "f4",
    "device": "i4",
    "server": "i4",
    "node": "i4",
    "status": "i1",  # NONE while it lives
    "cause": "i1",
    "app_status": "i1",  # set on the task that ends its application
    "migrated": "?",
}

OUTCOME = _record(**_PUBLIC, **{f"{stage}_s": "f4" for stage in STAGES})
"""What agents, rewards and traces learn of an ended task: the first part of its record."""

TASK = _record(
    **_PUBLIC,
    spent_s=("f4", (len(STAGES),)),
    key="f8",  # its place in the line it is in; `ticket` breaks ties by arrival
    ticket="i8",
    left="i4",
    right="i4",  # also links the ready and parked lists
    site="i4",  # where its data is: a site, CLOUD, or NONE while on the device
    first="i4",  # the slot of its application's first task; the others follow it
    pending_parents="i4",
    open_tasks="i4",  # this and the next are kept in the application's first task
    worst_status="i1",
    stage="i1",
    ranked="?",
    parked="?",
    downlinked="?",  # its result has been sent over the air from `site`
    unborn="?",  # admitted ahead of its arrival, so that nothing may count it yet
    since_s="f8",
    work_cycles="f8",
    expires_s="f8",
    result_bits="f8",
    unsent_bits="f8",
    input_bits="f8",  # outputs of parents that ran on the device, uploaded with it
    offline_mark_s="f8",
    priority="f8",
    power_ratio="f4",  # its transmit power over the radio's default
    bandwidth_weight="f4",
    cpu_weight="f4",
    urgency="f4",
)

STATION = _record(
    root=("i4", (2,)),
    tail=("i4", (2,)),
    count=("i4", (2,)),
    seats="i4",
    sharing="i1",
    order="i1",
    down="?",
    filling="?",
    rate="f8",  # cycles a second for a CPU; 1 for a cell, whose work is airtime
    weight="f8",  # of the tasks in service
    reserved="f8",  # under SPLIT, the weight that the rate is divided by until the step ends
    virtual="f8",  # work done so far per unit of weight
    updated_s="f8",  # lies ahead while the station is paused
    due_s="f8",
    backlog="f8",  # work assigned and not done, including tasks still on their way
    assigned_weight="f8",
    energy_per_cycle_j="f8",
    held_bits="f8",
    served="f8",  # this and the next three are sums over the current step
    offered="f8",
    waiting_area="f8",
    memory_area="f8",
    buffer_tasks="f8",
    memory_bits="f8",
    site="i4",
)

DEVICE = _record(
    root=("i4", (1,)),
    tail=("i4", (1,)),
    count=("i4", (1,)),
    sending="i4",
    row="i4",  # in this step's links; NONE when off the map
    cell="i4",  # the site that `sending` is on the air to, or NONE
    rate_bps="f8",
    resume_s="f8",  # the end of a handover's interruption
    on_air_since_s="f8",
    stalled_since_s="f8",  # infinite unless it has something to send and no link
    offline_s="f8",
    queued_bits="f8",
    radiated_j="f8",
)

SITE = _record(sender_free_s="f8", downlink_free_s="f8", bandwidth_hz="f8")
EVENT = _record(time_s="f8", code="i4", next="i4")
HOP = _record(time_s="f8", task_id="i8", origin="i4", destination="i4")

CLOCK = _record(
    now_s="f8",
    step_start_s="f8",
    tickets="i8",
    until_s="f8",  # minus infinity between steps
    buckets_per_s="f8",
    buckets="i8",
    bucket="i8",
    heap_size="i8",
    events="i8",
    free_event="i8",
    outcomes="i8",
    hops="i8",
    live="i8",
    slots="i8",  # ever used
    next_slot="i8",  # where the search for free ones goes on
    ready_first="i4",
    ready_last="i4",
    parked="i4",
    first_server="i4",  # stations are laid out as cells, servers, the cloud, then devices' CPUs
    cloud="i4",
    direct_access="?",
    cloud_by_base_station="?",
    cloud_link_shared="?",
    drop_late="?",
    migrating="?",
    power_w="f8",
    max_efficiency="f8",
    backhaul_bps="f8",
    backhaul_latency_s="f8",
    cloud_bps="f8",
    cloud_power_w="f8",
    cloud_latency_s="f8",
    cloud_free_s="f8",
    failure_factor="f8",
    migration_horizon_s="f8",
    migration_key="u8",
)


class Agenda(NamedTuple):
    """The timed events."""

    events: Array  # linked into a list for each bucket, and one of free entries
    first: Array  # each bucket's first entry
    filled: Array  # a bit for each bucket that has one
    heap: Array


class State(NamedTuple):
    """Everything that the compiled functions read and write."""

    clock: Array
    tasks: Array
    task_outcomes: Array  # the same memory, seen as OUTCOME
    stations: Array
    devices: Array
    sites: Array
    agenda: Agenda
    taken: Array  # whether each slot belongs to an application that still lives
    outcomes: Array
    hops: Array
    nodes: Array
    edges: Array
    next_site: Array
    hop_count: Array
    link_site: Array
    link_rate_bps: Array
    link_sinr: Array
    serving: Array
    downlink_bps: Array
    neighbours: Array
    migration_shares: Array
