"""Part 3: the actor's turn. It picks the device, an RSU or the cloud for one task after another.

Each choice changes what the next one sees, so the network is evaluated inside a compiled loop.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cosim_agents.tdlb_ddpg.classification import AT_RSU, IN_CLOUD, ON_DEVICE, UNDECIDED
from cosim_network.actions import CLOUD, LOCAL
from cosim_network.observations import Access, Observation
from cosim_network.workload.dags import Graph
from cosim_network.workload.tasks import Tasks

FEATURES, CHOICES = 24, 3
NEVER_S = 1e9

SAMPLE = np.dtype(
    [
        ("features", "f4", (FEATURES,)),
        ("allowed", "u1", (CHOICES,)),
        ("choice", "i1"),  # set beforehand to explore; UNDECIDED afterwards if the task bypassed the actor
        ("unit_s", "f4"),
        ("bit_s", "f4"),  # airtime of a bit on the chosen link
        ("load", "f4"),  # of the chosen RSU
    ],
    align=True,
)
"""A decision that is kept to learn from."""


class Rules(NamedTuple):
    """What the method's other parts ask of the loop."""

    bypass: Any
    """For each task: the choice that it takes without the actor, or `UNDECIDED`."""
    bypass_limit: float
    leader: Any
    """For each task: the row whose choice it copies, which may be its own."""
    atom: Any
    """For each task: it shares an RSU with a parent that has the same number, unless that is -1."""
    batch: Any
    priority: Any
    chances: Any
    """For each device and candidate: the chance that the RSU is drawn."""
    draws: Any
    """For each task: uniform numbers, each of which draws an RSU. With none, all that have a chance compete."""


class Constants(NamedTuple):
    """What an estimate needs of the scenario."""

    now_s: float
    step_s: float
    hop_bit_s: float
    hop_latency_s: float
    cloud_bit_s: float
    cloud_latency_s: float
    cloud_cycle_s: float
    dispatch_cycles: float
    common_work: float
    subtypes: int
    band_is_shared: bool
    cloud_link_is_shared: bool
    servers_queue: bool


def decision_order(tasks: Tasks, graph: Graph) -> Any:
    """The rows in about the order in which they will reach the queues: by depth in their DAG."""
    return np.argsort(graph.nodes["depth"].astype(np.int16).take(tasks.node), kind="stable")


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


def dispatch(
    observation: Observation, order: Any, stake: Any, rules: Rules, layers: Any, sample_of: Any, samples: Any
) -> Any:
    """A target for each task. A task whose `sample_of` is 0 or more fills in that one of `samples`."""
    system, servers = observation.system, observation.servers
    compute, cloud = system.compute, system.compute.cloud
    constants = Constants(
        observation.time_s, system.step_s, 1 / (system.backhaul.rate_bps or math.inf), float(system.backhaul.latency_s),
        1 / cloud.rate_bps, float(cloud.latency_s), 1 / cloud.cpu_hz, float(compute.dispatch_cycles),
        float(compute.common_work), int(system.graph.nodes["subtype"].max()) + 1, system.radio.sharing != "dedicated",
        cloud.shared_link, compute.edge.discipline != "parallel",
    )  # fmt: skip
    server_free_s = servers.offline_s + constants.servers_queue * servers.backlog_cycles / servers.cpu_hz
    cell_free_s = observation.cells.airtime_backlog_s * constants.band_is_shared
    lines = server_free_s, cell_free_s, float(observation.cloud_backlog_s), 1 / servers.cpu_hz, servers.load
    (hidden, hidden_bias), (output, output_bias) = layers
    network = hidden, hidden_bias, np.ascontiguousarray(output.T), output_bias
    world = observation.tasks, system.graph, observation.access, constants
    return _dispatch(*world, *lines, order, stake, rules, network, sample_of, samples)


@njit(cache=True, fastmath=True)
def _best_allowed(network: Any, features: Any, units: Any, allowed: Any) -> int:
    """The choice that a network with one hidden ReLU layer scores highest."""
    hidden, hidden_bias, output, output_bias = network
    for unit in range(len(units)):
        total = hidden_bias[unit]
        for feature in range(FEATURES):
            total += features[feature] * hidden[feature, unit]
        units[unit] = max(total, np.float32(0))
    best, best_score = ON_DEVICE, np.float32(-1e30)
    for choice in range(CHOICES):
        score = output_bias[choice]
        for unit in range(len(units)):
            score += units[unit] * output[choice, unit]
        if allowed[choice] and score > best_score:
            best, best_score = choice, score
    return best


@njit(cache=True, nogil=True, error_model="numpy")
def _dispatch(
    tasks: Tasks, graph: Graph, access: Access, c: Constants, server_free_s: Any, cell_free_s: Any,
    cloud_free_s: float, server_cycle_s: Any, server_load: Any, order: Any, stake: Any, rules: Rules, network: Any,
    sample_of: Any, samples: Any,
) -> Any:  # fmt: skip
    """Each resource is a line of work that ends at its `free_s`, in seconds from now."""
    cpu_free_s = access.backlog_cycles / access.cpu_hz
    radio_free_s = access.upload_backlog_bits / np.maximum(access.rate_bps, 1.0)
    # The stakes of the tasks still undecided, which are those that a choice can delay.
    left_on_device, left_in_cell, left = np.zeros(len(cpu_free_s)), np.zeros(len(cell_free_s)), 0.0
    for row in order:
        left_on_device[tasks.device_row[row]] += stake[tasks.node[row]]
        left_in_cell[access.cell[tasks.device_row[row]]] += stake[tasks.node[row]]
        left += stake[tasks.node[row]]
    batched = np.zeros((len(server_free_s), (tasks.type.max() + 1) * c.subtypes), np.bool_)
    target, finish_s = np.empty(len(order), np.int64), np.empty(len(order))
    chosen = np.full(len(order), UNDECIDED, np.int8)
    features, units = np.empty(FEATURES, np.float32), np.empty(len(network[1]), np.float32)

    for row in order:
        device, node, weight = tasks.device_row[row], graph.nodes[tasks.node[row]], stake[tasks.node[row]]
        cycles, cell, kind = tasks.cycles[row], access.cell[device], tasks.type[row] * c.subtypes + node.subtype
        left_on_device[device] -= weight
        left_in_cell[cell] -= weight
        left -= weight

        # When its parents are done, and how much later their outputs reach each kind of target.
        ready_s = local_s = edge_s = cloud_s = 0.0
        bits, atom_server = tasks.size_bits[row], -1
        downlink_bit_s = 1 / max(access.downlink_bps[device], 1.0)
        for index in range(node.first_parent, node.first_parent + node.parents):
            edge = graph.edges[index]
            parent = row - node.position + edge.other
            where, done_s = target[parent], finish_s[parent]
            wan_s = c.cloud_latency_s + edge.bits * c.cloud_bit_s if edge.bits else 0.0
            bits += edge.bits * (where == LOCAL)
            ready_s = max(ready_s, done_s)
            edge_s = max(edge_s, done_s + wan_s * (where == CLOUD))
            local_s = max(local_s, done_s + wan_s * (where == CLOUD) + edge.bits * downlink_bit_s * (where != LOCAL))
            cloud_s = max(cloud_s, done_s + wan_s * (where >= 0))
            if where >= 0 and rules.atom[row] >= 0 and rules.atom[row] == rules.atom[parent]:
                atom_server = where
        return_s = tasks.result_bits[row] * downlink_bit_s

        local_run_s = cycles / access.cpu_hz[device]
        local_s = max(local_s, cpu_free_s[device]) + local_run_s

        drawn = 0 if rules.draws.shape[1] else -1  # a bit for each candidate that competes
        for draw in range(rules.draws.shape[1]):
            column, number = 0, rules.draws[row, draw] - rules.chances[device, 0]
            while number >= 0 and column + 1 < rules.chances.shape[1]:
                column += 1
                number -= rules.chances[device, column]
            drawn |= 1 << column
        if atom_server >= 0:
            for column in range(rules.chances.shape[1]):
                if access.candidates[device, column] == atom_server and rules.chances[device, column] > 0:
                    drawn = 1 << column
        server, site, edge_bit_s, edge_run_s, inputs_s, edge_s = -1, -1, 0.0, 0.0, edge_s, NEVER_S
        for column in range(rules.chances.shape[1]):
            if drawn >> column & 1 and rules.chances[device, column] > 0:
                rival, via = access.candidates[device, column], access.candidate_site[device, column]
                bit_s = 1 / access.candidate_rate_bps[device, column]
                sent_s = max(inputs_s, radio_free_s[device], cell_free_s[via]) + bits * bit_s
                there_s = sent_s + access.candidate_hops[device, column] * (c.hop_latency_s + bits * c.hop_bit_s)
                saves = rules.batch[row] >= 0 and batched[rival, kind]
                run_s = (cycles * (1 - c.common_work) if saves else cycles + c.dispatch_cycles) * server_cycle_s[rival]
                end_s = max(there_s, server_free_s[rival]) + run_s + return_s
                if end_s < edge_s:
                    server, site, edge_bit_s, edge_run_s, edge_s = rival, via, bit_s, run_s, end_s

        cloud_site, cloud_bit_s, link_s = access.cloud_site[device], 0.0, bits * c.cloud_bit_s
        if cloud_site >= 0:
            cloud_bit_s = 1 / access.cloud_rate_bps[device]
            sent_s = max(cloud_s, radio_free_s[device], cell_free_s[cloud_site]) + bits * cloud_bit_s
            cloud_s = max(sent_s, cloud_free_s) + link_s + cycles * c.cloud_cycle_s + return_s
            cloud_s += c.cloud_latency_s * (1 + (return_s > 0))
        else:
            cloud_s = NEVER_S

        allowed = (True, server >= 0, cloud_site >= 0)
        takes_s = (local_s - ready_s, edge_s - ready_s, cloud_s - ready_s)
        choice, sample = np.int64(rules.bypass[row]), sample_of[row]
        if choice != UNDECIDED and allowed[choice] and takes_s[choice] <= rules.bypass_limit * min(takes_s):
            if sample >= 0:
                samples[sample].choice = UNDECIDED
        elif chosen[rules.leader[row]] != UNDECIDED and allowed[chosen[rules.leader[row]]]:
            choice = np.int64(chosen[rules.leader[row]])
        else:
            # Times are in a unit that is a rough guess of this decision's cost, so they carry to any scenario.
            airtime_s, cloud_airtime_s = bits * edge_bit_s, bits * cloud_bit_s
            behind = left_on_device[device] / 2
            unit_s = 1e-9 + min(
                weight * takes_s[ON_DEVICE] + behind * local_run_s,
                weight * takes_s[AT_RSU] + behind * airtime_s,
                weight * takes_s[IN_CLOUD] + behind * cloud_airtime_s,
            )
            in_cell = left_in_cell[cell] / 8
            by_unit_s = (
                weight * takes_s[ON_DEVICE], weight * takes_s[AT_RSU], weight * takes_s[IN_CLOUD],
                behind * local_run_s, behind * airtime_s, behind * cloud_airtime_s,
                in_cell * airtime_s * c.band_is_shared, in_cell * cloud_airtime_s * c.band_is_shared,
                in_cell * edge_run_s * c.servers_queue, left / 64 * link_s * c.cloud_link_is_shared,
                4 * local_run_s, 16 * edge_run_s, 8 * airtime_s,
                max(tasks.deadline_s[row] - c.now_s - ready_s, 0.0),
            )  # fmt: skip
            by_step_s = (
                ready_s, cpu_free_s[device], radio_free_s[device], cloud_free_s,
                server_free_s[server] if server >= 0 else 0.0, cell_free_s[site] if server >= 0 else 0.0,
            )  # fmt: skip
            for index in range(len(by_unit_s)):
                features[index] = 4 * by_unit_s[index] / (by_unit_s[index] + 2 * unit_s) - 1
            for index in range(len(by_step_s)):
                features[len(by_unit_s) + index] = 4 * by_step_s[index] / (by_step_s[index] + c.step_s) - 1
            load = server_load[server] if server >= 0 else 0.0
            features[-4], features[-3] = 2 * load - 1, 1 - 2 / weight
            features[-2], features[-1] = rules.priority[row] - 2, node.parents > 0

            choice = _best_allowed(network, features, units, allowed)
            if sample >= 0:
                record = samples[sample]
                if record.choice != UNDECIDED and allowed[record.choice]:
                    choice = np.int64(record.choice)
                for index in range(FEATURES):
                    record.features[index] = features[index]
                for index in range(CHOICES):
                    record.allowed[index] = allowed[index]
                record.choice, record.unit_s, record.load = choice, unit_s, load * (choice == AT_RSU)
                record.bit_s = (0.0, edge_bit_s, cloud_bit_s)[choice]
            chosen[row] = choice

        target[row], finish_s[row] = (LOCAL, server, CLOUD)[choice], ready_s + takes_s[choice]
        if choice == ON_DEVICE:
            cpu_free_s[device] += local_run_s
        elif choice == AT_RSU:
            radio_free_s[device] += bits * edge_bit_s
            cell_free_s[site] += bits * edge_bit_s * c.band_is_shared
            server_free_s[server] += edge_run_s * c.servers_queue
            batched[server, kind] |= rules.batch[row] >= 0
        else:
            radio_free_s[device] += bits * cloud_bit_s
            cell_free_s[cloud_site] += bits * cloud_bit_s * c.band_is_shared
            cloud_free_s += link_s * c.cloud_link_is_shared
    return target
