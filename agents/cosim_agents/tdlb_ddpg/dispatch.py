"""Part 3: the actor picks the device, an RSU or the cloud for one task after another.

Each choice changes what the next one sees, so the network is evaluated inside a compiled loop.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cosim_agents.tdlb_ddpg.classification import AT_RSU, IN_CLOUD, ON_DEVICE, UNDECIDED
from cosim_agents.tdlb_ddpg.lines import Lines, Rules
from cosim_network.actions import CLOUD, LOCAL
from cosim_network.kernel.compiling import entry, inner
from cosim_network.observations import Access, Observation
from cosim_network.workload.dags import Graph
from cosim_network.workload.tasks import Tasks

FEATURES, CHOICES = 16, 3
NEVER_S = 1e15
_BARRED = np.float32(-1e30)
_int64: Any = np.int64

SAMPLE = np.dtype(
    [
        ("features", "f4", (FEATURES,)),
        ("allowed", "u1", (CHOICES,)),
        ("choice", "i1"),  # set beforehand to explore; UNDECIDED afterwards if the task bypassed the actor
        ("unit_s", "f4"),
        ("airtime_s", "f4"),
        ("load", "f4"),  # of the chosen RSU
    ],
    align=True,
)
"""A decision that is kept to learn from."""

_PLACED = np.dtype([("finish_s", "f8"), ("target", "i4"), ("choice", "i4")])


class Inputs(NamedTuple):
    """When a task's parents will be done, and when their outputs can be at each kind of target."""

    ready_s: float
    device_s: float
    edge_s: float
    cloud_s: float
    upload_bits: float
    atom_server: int
    """The server of a parent in its atomic task, or -1."""


class Option(NamedTuple):
    """One way to run a task."""

    takes_s: float
    """From its parents' end to its own; `NEVER_S` if it cannot be done."""
    target: int
    site: int
    airtime_s: float
    service_s: float
    """On the CPU or, for the cloud, on its link."""


def dispatch(
    observation: Observation, order: Any, stake: Any, rules: Rules, lines: Lines, layers: Any, sample_of: Any,
    samples: Any,
) -> Any:  # fmt: skip
    """A target for each task. A task whose `sample_of` is 0 or more fills in that one of `samples`."""
    (hidden, hidden_bias), (output, output_bias) = layers
    network = hidden, hidden_bias, np.ascontiguousarray(output.T), output_bias, np.empty_like(hidden_bias)
    placed = np.empty(len(order), _PLACED)
    placed["choice"] = UNDECIDED
    world = observation.tasks, observation.system.graph, observation.access
    _dispatch(*world, order, stake, rules, lines, network, sample_of, samples, placed, np.empty(FEATURES, np.float32))
    return placed["target"]


@entry
def _dispatch(
    tasks: Tasks, graph: Graph, access: Access, order: Any, stake: Any, rules: Rules, lines: Lines, network: Any,
    sample_of: Any, samples: Any, placed: Any, features: Any,
) -> None:  # fmt: skip
    step = lines.step[0]
    for row in range(len(order)):
        weight = stake[tasks.node[row]]
        lines.devices[tasks.device_row[row]].left += weight
        lines.devices[tasks.device_row[row]].stakes += weight
        step.left += weight
        step.stakes += weight

    for row in order:
        device, weight = lines.devices[tasks.device_row[row]], stake[tasks.node[row]]
        kind = tasks.type[row] * step.subtypes + graph.nodes[tasks.node[row]].subtype
        device.left -= weight
        step.left -= weight

        inputs = _inputs(tasks, graph, access, rules, step, placed, row)
        run_s = tasks.cycles[row] / access.cpu_hz[tasks.device_row[row]]
        local = Option(max(inputs.device_s, device.free_s) + run_s - inputs.ready_s, LOCAL, -1, 0.0, run_s)
        edge = _edge_option(tasks, access, rules, lines, inputs, row, kind)
        cloud = _cloud_option(tasks, access, lines, inputs, row)
        options, quickest_s = (local, edge, cloud), min(local.takes_s, edge.takes_s, cloud.takes_s)
        reachable = True, edge.site >= 0, cloud.site >= 0

        choice, sample, led = _int64(rules.bypass[row]), sample_of[row], placed[rules.leader[row]].choice
        if choice != UNDECIDED and reachable[choice] and options[choice].takes_s <= rules.bypass_limit * quickest_s:
            if sample >= 0:
                samples[sample].choice = UNDECIDED
        elif led != UNDECIDED and reachable[led]:
            choice = _int64(led)
        else:
            slack_s = max(tasks.deadline_s[row] - step.now_s - inputs.ready_s, 0.0)
            # A target that would miss the deadline is ruled out, if another would meet it.
            limit_s = slack_s if quickest_s <= slack_s else NEVER_S / 2
            allowed = local.takes_s <= limit_s, edge.takes_s <= limit_s, cloud.takes_s <= limit_s
            unit_s = _describe(lines, device, options, weight, features)
            choice = _best_allowed(network, features, np.float32(unit_s), allowed)
            if sample >= 0:
                choice = _keep(samples[sample], features, unit_s, options, allowed, choice, lines)
            placed[row].choice = choice

        option = options[choice]
        placed[row].target, placed[row].finish_s = option.target, inputs.ready_s + option.takes_s
        _book(lines, device, option, weight)
        if choice == AT_RSU and rules.batch[row] >= 0:
            lines.batched[option.target, kind] = True


@inner
def _inputs(tasks: Tasks, graph: Graph, access: Access, rules: Rules, step: Any, placed: Any, row: int) -> Inputs:
    node = graph.nodes[tasks.node[row]]
    ready_s = device_s = edge_s = cloud_s = 0.0
    bits, atom_server = tasks.size_bits[row], -1
    for index in range(node.first_parent, node.first_parent + node.parents):
        edge = graph.edges[index]
        parent = row - node.position + edge.other
        where, done_s = placed[parent].target, placed[parent].finish_s
        cloud_link_s = step.cloud_latency_s * (edge.bits > 0) + edge.bits * step.cloud_bit_s
        at_edge_s = done_s + cloud_link_s * (where == CLOUD)
        downlink_s = edge.bits * (where != LOCAL) / max(access.downlink_bps[tasks.device_row[row]], 1.0)
        ready_s, edge_s, device_s = max(ready_s, done_s), max(edge_s, at_edge_s), max(device_s, at_edge_s + downlink_s)
        cloud_s = max(cloud_s, done_s + cloud_link_s * (where >= 0))
        bits += edge.bits * (where == LOCAL)
        if where >= 0 and rules.atom[row] >= 0 and rules.atom[row] == rules.atom[parent]:
            atom_server = where
    return Inputs(ready_s, device_s, edge_s, cloud_s, bits, atom_server)


@inner
def _competing(access: Access, rules: Rules, device: int, row: int, atom_server: int) -> int:
    """A bit for each candidate that was drawn, or else for the one that holds the task's atomic task."""
    candidates = rules.chances.shape[1]
    for column in range(candidates * (atom_server >= 0)):
        if access.candidates[device, column] == atom_server and rules.chances[device, column] > 0:
            return 1 << column
    drawn = 0 if rules.draws.shape[1] else -1
    for draw in range(rules.draws.shape[1]):
        passed, chance_so_far = 0, 0.0
        for column in range(candidates - 1):
            chance_so_far += rules.chances[device, column]
            passed += rules.draws[row, draw] >= chance_so_far
        drawn |= 1 << passed
    return drawn


@inner
def _edge_option(tasks: Tasks, access: Access, rules: Rules, lines: Lines, inputs: Inputs, row: int, kind: int) -> Any:
    """The competing RSU at which the task would finish first."""
    step, device, cycles, bits = lines.step[0], tasks.device_row[row], tasks.cycles[row], inputs.upload_bits
    competing = _competing(access, rules, device, row, inputs.atom_server)
    may_send_s = max(inputs.edge_s, lines.devices[device].radio_free_s)
    hop_s = step.hop_latency_s + bits * step.hop_bit_s
    return_s = tasks.result_bits[row] / max(access.downlink_bps[device], 1.0)
    best = Option(NEVER_S, LOCAL, -1, 0.0, 0.0)
    for column in range(rules.chances.shape[1]):
        if competing >> column & (rules.chances[device, column] > 0):
            index, site = _int64(access.candidates[device, column]), _int64(access.candidate_site[device, column])
            server, airtime_s = lines.servers[index], bits / access.candidate_rate_bps[device, column]
            sent_s = max(may_send_s, lines.links[site].free_s) + airtime_s
            start_s = max(sent_s + access.candidate_hops[device, column] * hop_s, server.free_s)
            saves = lines.batched[index, kind] & (rules.batch[row] >= 0)
            run_s = (cycles * (1 - step.common_work) if saves else cycles + step.dispatch_cycles) * server.cycle_s
            takes_s = start_s + run_s + return_s - inputs.ready_s
            if takes_s < best.takes_s:
                best = Option(takes_s, index, site, airtime_s, run_s)
    return best


@inner
def _cloud_option(tasks: Tasks, access: Access, lines: Lines, inputs: Inputs, row: int) -> Option:
    step, device = lines.step[0], tasks.device_row[row]
    site = _int64(access.cloud_site[device])
    if site < 0:
        return Option(NEVER_S, CLOUD, site, 0.0, 0.0)
    airtime_s, link_s = inputs.upload_bits / access.cloud_rate_bps[device], inputs.upload_bits * step.cloud_bit_s
    sent_s = max(inputs.cloud_s, lines.devices[device].radio_free_s, lines.links[site].free_s) + airtime_s
    end_s = max(sent_s, lines.links[-1].free_s) + link_s + step.cloud_latency_s + tasks.cycles[row] * step.cloud_cycle_s
    if tasks.result_bits[row]:
        end_s += step.cloud_latency_s + tasks.result_bits[row] / max(access.downlink_bps[device], 1.0)
    return Option(end_s - inputs.ready_s, CLOUD, site, airtime_s, link_s)


@inner
def _describe(lines: Lines, device: Any, options: Any, weight: float, features: Any) -> float:
    """Fill in the parts of each option's cost, and return a rough guess of the best one's, which is their unit.

    Being ratios of costs, the features mean the same in any scenario.
    """
    step, (local, edge, cloud) = lines.step[0], options
    server, cloud_link = lines.servers[max(edge.target, 0)], lines.links[-1]
    # A task may hold up those still undecided, and those of the next step. Divisors only centre a part.
    later, on_device = step.left / step.stakes, device.left / 2
    in_bands, on_server = later / 4 * step.band_is_shared, server.usual / 4 * step.servers_queue
    next_on_radio = _spill(device.radio_free_s, step) * device.stakes
    costs_s = (
        weight * local.takes_s, weight * edge.takes_s, weight * cloud.takes_s,
        on_device * local.service_s, on_device * edge.airtime_s, on_device * cloud.airtime_s,
        in_bands * lines.links[edge.site].usual * edge.airtime_s,
        in_bands * lines.links[cloud.site].usual * cloud.airtime_s,
        later * on_server * edge.service_s,
        later / 4 * step.cloud_link_is_shared * cloud_link.usual * cloud.service_s,
        _spill(device.free_s, step) * device.stakes * local.service_s,
        next_on_radio * edge.airtime_s, next_on_radio * cloud.airtime_s,
        _spill(server.free_s, step) * on_server * edge.service_s,
        _spill(cloud_link.free_s, step) * cloud_link.usual / 4 * cloud.service_s,
        16 * server.load * edge.service_s,
    )  # fmt: skip
    for index in range(FEATURES):
        features[index] = costs_s[index]
    return min(costs_s[0] + costs_s[3], costs_s[1] + costs_s[4], costs_s[2] + costs_s[5]) + 1e-9


@inner
def _spill(free_s: float, step: Any) -> float:
    """From 0 to 1, how likely a line is to last into the next step, and so to hold up that step's tasks."""
    return min(free_s / step.step_s, 1.0) ** 2


@njit(error_model="numpy", fastmath=True)
def _best_allowed(network: Any, features: Any, unit_s: Any, allowed: Any) -> int:
    """Squash costs into features between -1 and 3, and return the choice that the network scores highest."""
    hidden, hidden_bias, output, output_bias, units = network
    for index in range(FEATURES):
        features[index] = np.float32(4) * features[index] / (features[index] + unit_s + unit_s) - np.float32(1)
    for unit in range(len(units)):
        units[unit] = hidden_bias[unit]
    for i in range(0, FEATURES, 4):  # four rows of weights at a time take half as long as one
        a, b, c, d = features[i], features[i + 1], features[i + 2], features[i + 3]
        for j in range(len(units)):
            units[j] += a * hidden[i, j] + b * hidden[i + 1, j] + c * hidden[i + 2, j] + d * hidden[i + 3, j]
    local, edge, cloud = output_bias[ON_DEVICE], output_bias[AT_RSU], output_bias[IN_CLOUD]
    for j in range(len(units)):
        active = max(units[j], np.float32(0))
        local += active * output[ON_DEVICE, j]
        edge += active * output[AT_RSU, j]
        cloud += active * output[IN_CLOUD, j]
    local, edge = local if allowed[ON_DEVICE] else _BARRED, edge if allowed[AT_RSU] else _BARRED
    if allowed[IN_CLOUD] & (cloud > max(local, edge)):
        return IN_CLOUD
    return AT_RSU if edge > local else ON_DEVICE


@inner
def _keep(sample: Any, features: Any, unit_s: float, options: Any, allowed: Any, choice: int, lines: Lines) -> int:
    """Fill in a sample, and return the choice that it explores or else the actor's."""
    if sample.choice != UNDECIDED and allowed[sample.choice]:
        choice = _int64(sample.choice)
    for index in range(FEATURES):
        sample.features[index] = features[index]
    for index in range(CHOICES):
        sample.allowed[index] = allowed[index]
    sample.choice, sample.unit_s, sample.airtime_s = choice, unit_s, options[choice].airtime_s
    sample.load = lines.servers[options[choice].target].load if choice == AT_RSU else 0.0
    return choice


@inner
def _book(lines: Lines, device: Any, option: Option, weight: float) -> None:
    """Lengthen the lines that a task joins."""
    step = lines.step[0]
    if option.target == LOCAL:
        device.free_s += option.service_s
        return
    device.radio_free_s += option.airtime_s
    lines.links[option.site].free_s += option.airtime_s * step.band_is_shared
    lines.links[option.site].demand += weight
    if option.target == CLOUD:
        lines.links[-1].free_s += option.service_s * step.cloud_link_is_shared
        lines.links[-1].demand += weight
        return
    lines.servers[option.target].demand += weight
    lines.servers[option.target].free_s += option.service_s * step.servers_queue
