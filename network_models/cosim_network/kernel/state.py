"""The kernel's memory: a record for each task, node, cell and device.

A node is anything that computes. The edge servers have the first numbers, then comes the cloud, and then each device.
"""

from typing import Annotated

import numpy as np

from cosim_network.memory import (
    Flags,
    Float32,
    FloatGrid,
    Floats,
    Int8,
    Int32,
    IntGrid,
    Ints,
    Longs,
    Record,
    Rows,
    Shared,
    Sheet,
)
from cosim_network.radio.sidelink import Sidelink
from cosim_network.radio.state import Radio
from cosim_network.workload.dags import Edge, Vertex
from cosim_network.workload.tasks import Arrival

# Where a task runs, if not on an edge server (0, 1, ...). An action names a peer by its number among the nodes.
# CLOUD and PEER also say where data is, in place of a site.
LOCAL, CLOUD, PEER = -1, -2, -3

# Where a task's time goes. OFFLINE is time that its device had no usable link, and SERVICE the wait for one.
STAGES = ("decision", "parents", "upload", "backhaul", "queue", "run", "return", "offline", "service")
DECISION, PARENTS, UPLOAD, BACKHAUL, QUEUE, RUN, RETURN, OFFLINE, SERVICE = range(9)
STAGE_COUNT = len(STAGES)

STATUSES = ("done", "late", "dropped", "unfinished")
DONE, LATE, DROPPED, UNFINISHED = range(4)

# Why a task missed. The first nine follow the stages, and the last ten are reasons for a drop.
CAUSES = (
    "decision", "parents", "upload", "backhaul", "server_queue", "server_cpu", "return", "offline", "service",
    "device_queue", "device_cpu", "cloud_link", "cloud_cpu", "no_coverage", "no_channel", "peer_queue", "peer_cpu",
    "buffer_full", "left_map", "outage", "no_route", "expired", "timeout", "parent_failed", "peer_lost",
    "battery_empty", "uav_landed",
)  # fmt: skip
DEVICE_QUEUE, DEVICE_CPU, CLOUD_LINK, CLOUD_CPU, NO_COVERAGE, NO_CHANNEL, PEER_QUEUE, PEER_CPU = range(9, 17)
BUFFER_FULL, LEFT_MAP, OUTAGE, NO_ROUTE, EXPIRED, TIMEOUT, PARENT_FAILED, PEER_LOST, BATTERY_EMPTY = range(17, 26)
UAV_LANDED = 26

EVENT_KINDS = (
    "handover", "coverage_lost", "left_map", "migration", "server_move", "site_down", "site_up", "link_down", "link_up",
    "no_channel", "relay", "battery_empty", "battery_recharged", "uav_takeoff", "uav_return", "uav_landing",
    "state_move",
)  # fmt: skip
HANDED_OVER, LOST_COVERAGE, LEFT, MIGRATED, MOVED, SITE_DOWN, SITE_UP, LINK_DOWN, LINK_UP, REFUSED = range(10)
RELAYED, EMPTIED, RECHARGED, TOOK_OFF, TURNED_HOME, LANDED, STATE_MOVED = range(10, 17)

# How a station divides its rate among the tasks in service.
EACH, SHARED, SPLIT = range(3)
MANY = 2**30
"""The seats of a station that has no queue."""
# What orders the tasks that wait for it.
BY_ARRIVAL, BY_PRIORITY, BY_DEADLINE = range(3)
# What a server keeps its services by.
BY_RECENCY, BY_FREQUENCY, BY_SCORE = range(3)
# A station's two lines. A sender has only the first.
WAITING, SERVED = 0, 1

# What an appointment does to the task, node, cell, sender or device that it names.
PROCEED, RUN_ENDS, UPLOAD_ENDS, FILL_SEATS, SENDER_WAKES, BATTERY_CHECK = range(6)

PerLine = Annotated[list[int], ("i4", (2,))]


class Known(Record):
    """What agents, rewards and traces learn of an ended task, apart from its time in each stage."""

    task_id: int
    created_s: float
    decided_s: float
    deadline_s: float
    finished_s: float
    size_bits: float
    cycles: float
    step: Int32
    type: Int32
    first_server: Int32  # its target before any migration
    cost_s: Float32
    arrived_s: float
    started_s: float
    energy_j: Float32
    device_energy_j: Float32
    objective: Float32
    share: Float32  # the part that is offloaded
    device: Int32
    server: Int32
    peer: Int32  # a device, or NONE
    node: Int32  # of the graph
    service: Int32  # or NONE
    status: Int8  # NONE while it lives
    cause: Int8
    app_status: Int8  # set on the task that ends its application
    migrated: bool
    cache_hit: Int8  # whether its service was ready on its server; NONE if it asked none for it


class Outcome(Known):
    """An ended task: the first part of its record."""

    decision_s: Float32
    parents_s: Float32
    upload_s: Float32
    backhaul_s: Float32
    queue_s: Float32
    run_s: Float32
    return_s: Float32
    offline_s: Float32
    service_s: Float32


class Task(Known):
    """A task that has been decided. A split task has a second record for the part that stays on its device."""

    spent_s: Annotated[list[float], ("f4", (STAGE_COUNT,))]
    key: float  # its place in the line it is in; `ticket` breaks ties by arrival
    ticket: int
    left: Int32
    right: Int32  # also links the ready and parked lists
    host: Int32  # the node that runs it
    site: Int32  # where its data is: a site, CLOUD, PEER, or NONE while on the device
    sender: Int32  # in whose line it is, or NONE
    twin: Int32  # the slot of its other part, or NONE
    first: Int32  # the slot of its application's first task; the others follow it
    pending_parents: Int32
    open_tasks: Int32  # this and the next two are kept in the application's first task
    unsent_tasks: Int32
    worst_status: Int8
    stage: Int8
    kept_home: Int8  # the cause that left it no choice but its device, or NONE
    ranked: bool
    comes_home: bool  # its output goes to its device before its children start: it is split, or on a peer
    part_ended: bool
    ended_at_home: bool  # of a split task: the part on the device ended last
    parted: bool  # its peer could not reach its device
    parked: bool
    begun: bool  # its upload has been on the air
    unsent: bool  # it holds its application's channel
    downlinked: bool  # its result has been sent over the air from `site`
    since_s: float
    part: float  # this record's share of the task
    speed: float  # over its host's full speed
    work_cycles: float  # that the host could do at full speed in the time that it takes
    expires_s: float
    result_bits: float
    unsent_bits: float
    input_bits: float  # outputs of parents that ran on the device, uploaded with it
    offline_mark_s: float
    priority: float
    power_w: float
    bandwidth_weight: Float32
    cpu_weight: Float32
    urgency: Float32


class Choice(Record):
    """What has been decided for a task. NaN leaves a part as the scenario has it."""

    target: Int32
    kept_home: Int32
    share: float
    cpu_hz: float
    target_cpu_hz: float
    group: float
    work_cycles: float
    priority: float
    urgency: float
    timeout_s: float
    power_w: float
    bandwidth_weight: float
    cpu_weight: float
    finish_s: float  # from now, as the estimator expects it
    target_wait_s: float  # this and the next two cap the waits that it expects, for a task that goes before others
    home_wait_s: float
    air_wait_s: float


class Batch(Shared):
    """The tasks of one decision."""

    count: int
    tasks: Rows[Arrival]
    choices: Rows[Choice]
    alone: bool  # for the estimator: take each task's parents to have finished


class Lines(Record):
    """What tasks can stand in line for, and the estimator's note of when it will be free."""

    root: PerLine
    tail: PerLine
    count: PerLine
    plan: int
    planned_s: float


class Station(Lines):
    """A node's processor, or a cell's band."""

    seats: Int32
    cores: Int32
    assigned: Int32  # tasks, including those on their way
    planned_tasks: Int32
    site: Int32  # a server's RSU, CLOUD, or NONE for a device
    sharing: Int8
    order: Int8
    down: bool
    closed: bool  # a server that is down, or about to land, is offered to nobody
    filling: bool
    rate: float  # cycles a second of one core; 1 for a cell, whose work is airtime
    weight: float  # of the tasks in service
    peak_weight: float
    reserved: float  # under SPLIT, the weight that the rate is divided by until the step ends
    virtual: float  # work done so far per unit of weight
    updated_s: float  # lies ahead while the station is paused
    due_s: float
    backlog: float  # work assigned and not done
    assigned_weight: float
    energy_per_cycle_j: float  # at full speed
    min_speed: float
    spent_j: float
    held_bits: float
    buffer_tasks: float
    memory_bits: float
    served: float  # this and the next three are sums over the run
    offered: float
    waiting_area: float
    memory_area: float


class Gauge(Record):
    """A station at one time."""

    served: float
    offered: float
    waiting_area: float
    memory_area: float
    backlog: float
    waiting: Int32
    assigned: Int32


class Sender(Lines):
    """A device's transmitter for the uplink or for the sidelink, which sends its tasks one at a time."""

    device: Int32
    sideways: bool
    sending: Int32
    cell: Int32  # in which `sending` is on the air, or NONE
    rate_bps: float
    resume_s: float  # the end of a handover's interruption
    on_air_since_s: float
    stalled_since_s: float  # infinite unless it has something to send and no link
    offline_s: float
    queued_bits: float
    spent_j: float


class Device(Record):
    """A vehicle, a pedestrian or a field device."""

    row: Int32  # among those on the map, or NONE
    unsent_apps: Int32
    speed_mps: Float32
    east: Float32  # this and the next are its heading, as a vector of length 1
    north: Float32
    stopped: Int32  # the cause for which its work is dropped, or NONE
    idle_power_w: float
    fresh_s: float  # when the newest application that has finished was created; NaN before its first is decided
    counted_s: float


class Battery(Record):
    """A device's, whose capacity is infinite if it has none."""

    capacity_j: float
    level_j: float  # this and the next are as of `checked_s`
    seen_j: float
    checked_s: float
    due_s: float
    restart_j: float
    harvest_w: float
    harvest_spread_w: float
    most_draw_w: float


class Router(Record):
    """When a site's wired sender and its downlink have sent what they hold. A UAV's sender is its link to `anchor`."""

    anchor: int
    air_bps: float
    failed: bool  # a UAV that is down for an outage, and not to recharge
    sender_free_s: float
    downlink_free_s: float


class Holding(Record):
    """One service on one server."""

    ready_s: float  # of the latest fetch, whether or not it is kept
    used: float  # the number of the latest request
    score: float
    uses: Int32
    held: bool


class Cache(Record):
    """A server's room for services."""

    free_bits: float
    count: int
    plan: int  # this and the rest are the estimator's note of the latest service that the server would fetch
    planned_s: float
    planned_service: Int32
    planned_uses: Int32
    planned_held: bool


class User(Record):
    """What a device has to do with services."""

    service: Int32  # of its latest task
    state_of: Int32  # the service of which `server` holds its state, or NONE
    server: Int32
    ready_s: float
    follow_hops: float  # NaN for that of all users
    plan: int  # this and the rest are the estimator's note of a state that would begin
    planned_state_of: Int32
    planned_server: Int32


class Services(Shared):
    """Its arrays are empty in a scenario without services."""

    size_bits: Floats
    stateful: Flags
    holdings: Sheet[Holding]  # by server and service
    caches: Rows[Cache]
    held: IntGrid  # the first `count` of a server's row
    demand: IntGrid  # by service and server
    users: Rows[User]
    keeps: int
    requests: int
    fetched_bits: float
    cold_start_s: float
    state_bits: float
    state_pause_s: float
    follow_hops: float


class Appointment(Record):
    """Something that is due."""

    time_s: float
    code: Int32
    next: Int32


class Agenda(Shared):
    """The appointments, in buckets of time."""

    pool: Rows[Appointment]  # linked into a list for each bucket, and one of free entries
    first: Ints  # each bucket's first entry
    filled: Longs  # a bit for each bucket that has one
    heap: Rows[Appointment]
    start_s: float
    end_s: float  # minus infinity while no buckets are laid out
    buckets_per_s: float
    buckets: int
    bucket: int
    heap_size: int
    used: int
    free: int
    pending: int
    taken: int


class Event(Record):
    """A row of the events table. A part that does not apply is NONE."""

    time_s: float
    task_id: int
    kind: Int32
    device: Int32
    server: Int32
    origin: Int32
    destination: Int32


class State(Shared):
    """Everything that the compiled functions read and write."""

    now_s: float
    start_s: float
    step: int
    interrupted: bool  # for lack of room, in the middle of an instant
    updates: int  # of the links, on their own clock
    update_interval_ns: int
    update_s: float
    frozen_s: float  # when the run ended; after that, a battery pays only for the work in flight
    links_changed: bool  # by a new frame, an outage or a move, so that they are updated at once
    decision_interval_ns: int
    decision_s: float
    deciding_ns: int

    agenda: Agenda
    radio: Radio
    sidelink: Sidelink
    services: Services
    batch: Batch
    inbox: Rows[Arrival]  # in order of creation
    inbox_next: int
    tasks: Rows[Task]
    taken: Flags  # whether each slot belongs to an application that still lives
    live: int  # records, including twins
    twins: int
    slots: int  # ever used
    next_slot: int  # where the search for free ones goes on
    tickets: int
    ready_first: int
    ready_last: int
    parked: int
    outcomes: Rows[Outcome]
    ended: int
    events: Rows[Event]
    logged: int

    nodes: Rows[Station]
    cloud: int
    cells: Rows[Station]  # the sites', and then the sidelink's zones
    routers: Rows[Router]
    first_uav: int  # among the sites
    senders: Rows[Sender]
    senders_per_device: int
    devices: Rows[Device]
    batteries: Rows[Battery]  # empty if no device has one
    harvest_key: np.uint64
    idle_energy_j: float  # this and the next two are sums over the devices and the run
    age_area: float
    aged_s: float
    vertices: Rows[Vertex]
    edges: Rows[Edge]
    next_site: IntGrid
    hop_count: IntGrid
    cell_servers: IntGrid
    history: Sheet[Gauge]  # a ring of the latest updates: the cells, and then the servers
    stale_updates: int

    connect: int  # this and the next are addresses of compiled functions
    rule: int  # takes the decisions; 0 leaves them to Python
    rule_parameters: Floats
    rule_memory: int  # the address of a `Shared` object of the rule's own
    plan: int  # numbers the estimator's batches
    cloud_planned_s: float

    direct_access: bool
    cloud_by_base_station: bool
    cloud_link_shared: bool
    drop_late: bool
    splits: bool
    empty_results_return: bool
    relays: bool
    any_urgency: bool
    ranked_s: float
    power_w: float
    max_power_w: float
    interruption_s: float
    dispatch_cycles: float
    backhaul_bps: float
    backhaul_latency_s: float
    cloud_bps: float
    cloud_power_w: float
    cloud_latency_s: float
    cloud_free_s: float
    failure_factor: float
    delay_weight: float
    energy_weight: float
    weighs_all_energy: bool
    migration_shares: FloatGrid  # empty unless tasks migrate in this step
    migration_horizon_s: float
    least_cycles: float  # the least work of any task that has gone to a server
    migration_key: np.uint64
