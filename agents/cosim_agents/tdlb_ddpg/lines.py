"""What the actor's loop reads and keeps: the method's rules, and the line of work before each resource."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cosim_agents.tdlb_ddpg.classification import UNDECIDED
from cosim_network.observations import Observation
from cosim_network.workload.dags import Graph

MEMORY = 0.7
"""The part of a shared resource's usual demand that carries over from one step to the next."""


class Rules(NamedTuple):
    """What the method's other parts ask of the actor's loop. Arrays have a row per task, except `chances`."""

    bypass: Any
    """The choice that it takes without the actor, or `UNDECIDED`."""
    bypass_limit: float
    leader: Any
    """The row whose choice it copies, which may be its own."""
    atom: Any
    """It shares an RSU with a parent that has the same number, unless that is -1."""
    batch: Any
    chances: Any
    """For each device and candidate, the chance that the RSU is drawn."""
    draws: Any
    """Uniform numbers, each of which draws an RSU. With none, all RSUs that have a chance compete."""


def no_rules(observation: Observation) -> Rules:
    """The actor decides every task, among all RSUs within reach."""
    rows = observation.tasks.rows
    bypass, none = np.full(rows, UNDECIDED, np.int8), np.full(rows, -1, np.int32)
    chances, draws = observation.access.mask.astype(float), np.empty((rows, 0), np.float32)
    return Rules(bypass, np.inf, np.arange(rows), none, none, chances, draws)


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# A line ends at `free_s`, in seconds from now. `demand` sums the stakes that joined it
# in this step, and `usual` is its mean over the last steps. `left` sums the stakes that are still undecided.
DEVICE = _record(free_s="f8", radio_free_s="f8", stakes="f8", left="f8")
SERVER = _record(free_s="f8", cycle_s="f8", load="f8", demand="f8", usual="f8")
LINK = _record(free_s="f8", demand="f8", usual="f8")
STEP = _record(
    now_s="f8",
    step_s="f8",
    hop_bit_s="f8",
    hop_latency_s="f8",
    cloud_bit_s="f8",
    cloud_latency_s="f8",
    cloud_cycle_s="f8",
    dispatch_cycles="f8",
    common_work="f8",
    subtypes="i8",
    band_is_shared="?",
    cloud_link_is_shared="?",
    servers_queue="?",
    stakes="f8",
    left="f8",
)


class Lines(NamedTuple):
    """The state of one step's decisions."""

    step: Any
    devices: Any
    servers: Any
    links: Any
    """Each site's band, and then the link to the cloud."""
    batched: Any
    """For each server, type and subtype, whether a batch has begun."""


def open_lines(observation: Observation, before: Lines | None) -> Lines:
    """The lines as this step finds them, with the usual demands that follow from the step before."""
    system, access, seen = observation.system, observation.access, observation.servers
    compute, cloud, backhaul = system.compute, system.compute.cloud, system.backhaul
    subtypes, queueing = system.graph.nodes["subtype"].max() + 1, compute.edge.discipline != "parallel"
    shared = system.radio.sharing != "dedicated"
    wires = 1 / (backhaul.rate_bps or math.inf), backhaul.latency_s, 1 / cloud.rate_bps, cloud.latency_s
    work = 1 / cloud.cpu_hz, compute.dispatch_cycles, compute.common_work, subtypes
    flags = shared, cloud.shared_link, queueing
    step = np.array([(observation.time_s, system.step_s, *wires, *work, *flags, 0, 0)], STEP)

    devices = np.zeros(len(access.cpu_hz), DEVICE)
    devices["free_s"] = access.backlog_cycles / access.cpu_hz
    devices["radio_free_s"] = access.upload_backlog_bits / np.maximum(access.rate_bps, 1.0)
    servers = np.zeros(system.servers, SERVER)
    servers["free_s"] = seen.offline_s + queueing * seen.backlog_cycles / seen.cpu_hz
    servers["cycle_s"], servers["load"] = 1 / seen.cpu_hz, seen.load
    links = np.zeros(len(system.site_xy_m) + 1, LINK)
    links["free_s"] = np.append(observation.cells.airtime_backlog_s * shared, observation.cloud_backlog_s)

    if before is None:  # a guess: half of the tasks go to the RSUs, and an eighth to the cloud
        servers["usual"] = links["usual"] = observation.tasks.rows / 2 / system.servers
        links["usual"][-1] = observation.tasks.rows / 8
    else:
        for now, then in ((servers, before.servers), (links, before.links)):
            now["usual"] = MEMORY * then["usual"] + (1 - MEMORY) * then["demand"]
    return Lines(step, devices, servers, links, np.zeros((system.servers, len(system.type_names) * subtypes), bool))


def decision_order(observation: Observation) -> Any:
    """The rows in about the order in which they will reach the queues: by depth in their DAG."""
    depth = observation.system.graph.nodes["depth"].astype(np.int16)
    return np.argsort(depth.take(observation.tasks.node), kind="stable")


@njit(cache=True)
def stakes(graph: Graph) -> Any:
    """For each node, how many tasks a delay of it holds up: itself, and its part of each descendant."""
    stake = np.ones(len(graph.nodes))
    for index in range(len(stake) - 1, -1, -1):
        node = graph.nodes[index]
        for edge in graph.edges[node.first_child : node.first_child + node.children]:
            child = index - node.position + edge.other
            stake[index] += stake[child] / graph.nodes[child].parents
    return stake
