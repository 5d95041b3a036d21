"""Part 3: the actor picks the device, an RSU or the cloud for one task after another.

Each choice changes what the next one sees, so the network is evaluated inside a compiled loop.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cosim_agents.finish_times import (
    NEVER_S,
    PLACED,
    Inputs,
    Lines,
    Option,
    at_edge,
    book,
    entry,
    in_cloud,
    inputs_of,
    on_device,
    open_lines,
)  # fmt: skip
from cosim_agents.tdlb_ddpg.classification import AT_RSU, IN_CLOUD, ON_DEVICE, UNDECIDED
from cosim_agents.tdlb_ddpg.demand import Demand
from cosim_agents.tdlb_ddpg.rules import Rules
from cosim_network.actions import LOCAL
from cosim_network.kernel.compiling import inner
from cosim_network.observations import Access, Floats, Observation
from cosim_network.workload.dags import Graph
from cosim_network.workload.tasks import Tasks

FEATURES, CHOICES = 16, 3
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

_PLACED = np.dtype([*PLACED.descr, ("choice", "i8")])


class Step(NamedTuple):
    """What the loop needs beside lines and demand."""

    step_s: float
    common_work: float
    load: Floats
    batched: Any
    """For each server, type and subtype, whether a batch has begun."""


def dispatch(
    observation: Observation, order: Any, rules: Rules, demand: Demand, layers: Any, sample_of: Any, samples: Any
) -> Any:
    """A target for each task. A task whose `sample_of` is 0 or more fills in that one of `samples`."""
    system, ((hidden, hidden_bias), (output, output_bias)) = observation.system, layers
    network = hidden, hidden_bias, np.ascontiguousarray(output.T), output_bias, np.empty_like(hidden_bias)
    batched = np.zeros((system.servers, len(system.type_names), system.graph.nodes["subtype"].max() + 1), bool)
    step = Step(float(system.step_s), float(system.compute.common_work), observation.servers.load, batched)
    placed, features = np.empty(len(order), _PLACED), np.empty(FEATURES, np.float32)
    placed["choice"] = UNDECIDED
    world = observation.tasks, system.graph, observation.access, open_lines(observation), demand, step
    _dispatch(*world, order, rules, network, sample_of, samples, placed, features)
    return placed["target"]


@entry
def _dispatch(
    tasks: Tasks, graph: Graph, access: Access, lines: Lines, demand: Demand, step: Step, order: Any, rules: Rules,
    network: Any, sample_of: Any, samples: Any, placed: Any, features: Any,
) -> None:  # fmt: skip
    for row in order:
        device, weight = tasks.device_row[row], demand.stake[tasks.node[row]]
        demand.devices[device].undecided -= weight
        demand.devices[-1].undecided -= weight

        inputs = inputs_of(tasks, graph, access, lines.wires, placed, row, 0.0)
        competing = _competing(access, rules, device, row, _atom_server(tasks, graph, rules, placed, row))
        subtype = graph.nodes[tasks.node[row]].subtype
        local, cloud = on_device(tasks, access, lines, inputs, row), in_cloud(tasks, access, lines, inputs, row)
        edge = _best_rsu(tasks, access, rules, lines, step, inputs, row, subtype, competing)
        options, quickest_s = (local, edge, cloud), min(local.takes_s, edge.takes_s, cloud.takes_s)
        reachable = True, edge.site >= 0, cloud.site >= 0

        choice, sample, led = _int64(rules.bypass[row]), sample_of[row], placed[rules.leader[row]].choice
        if choice != UNDECIDED and reachable[choice] and options[choice].takes_s <= rules.bypass_limit * quickest_s:
            if sample >= 0:
                samples[sample].choice = UNDECIDED
        elif led != UNDECIDED and reachable[led]:
            choice = led
        else:
            slack_s = max(tasks.deadline_s[row] - lines.wires.now_s - inputs.ready_s, 0.0)
            # A target that would miss the deadline is ruled out, if another would meet it.
            limit_s = slack_s if quickest_s <= slack_s else NEVER_S / 2
            allowed = local.takes_s <= limit_s, edge.takes_s <= limit_s, cloud.takes_s <= limit_s
            unit_s = _describe(lines, demand, step, device, options, weight, features)
            choice = _best_allowed(network, features, np.float32(unit_s), allowed)
            if sample >= 0:
                choice = _keep(samples[sample], features, unit_s, options, allowed, choice, step.load)
            placed[row].choice = choice

        option = options[choice]
        placed[row].target, placed[row].finish_s = option.target, inputs.ready_s + option.takes_s
        book(lines, device, option, 0.0)
        if choice != ON_DEVICE:
            demand.links[option.site].joined += weight
        if choice == IN_CLOUD:
            demand.links[-1].joined += weight
        if choice == AT_RSU:
            demand.servers[option.target].joined += weight
            step.batched[option.target, tasks.type[row], subtype] |= rules.batch[row] >= 0


@inner
def _atom_server(tasks: Tasks, graph: Graph, rules: Rules, placed: Any, row: int) -> int:
    """The server of a parent in the task's atomic task, or -1."""
    node, server = graph.nodes[tasks.node[row]], -1
    for index in range(node.first_parent, node.first_parent + node.parents * (rules.atom[row] >= 0)):
        parent = row - node.position + graph.edges[index].other
        if placed[parent].target >= 0 and rules.atom[row] == rules.atom[parent]:
            server = placed[parent].target
    return server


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
def _best_rsu(
    tasks: Tasks, access: Access, rules: Rules, lines: Lines, step: Step, inputs: Inputs, row: int, subtype: int,
    competing: int,
) -> Option:  # fmt: skip
    """The competing RSU at which the task would finish first. As in the paper, RSUs forward for free."""
    device, cycles, best = tasks.device_row[row], tasks.cycles[row], Option(NEVER_S, LOCAL, -1, 0.0, 0.0)
    for column in range(rules.chances.shape[1]):
        if competing >> column & (rules.chances[device, column] > 0):
            saves = step.batched[access.candidates[device, column], tasks.type[row], subtype] & (rules.batch[row] >= 0)
            work = cycles * (1 - step.common_work) if saves else cycles + lines.wires.dispatch_cycles
            option = at_edge(tasks, access, lines, inputs, row, column, work, inputs.edge_s)
            if option.takes_s < best.takes_s:
                best = option
    return best


@inner
def _describe(
    lines: Lines, demand: Demand, step: Step, device: int, options: Any, weight: float, features: Any
) -> float:
    """Fill in the parts of each option's cost, and return a rough guess of the best one's, which is their unit.

    Being ratios of costs, the features mean the same in any scenario.
    """
    wires, links, (local, edge, cloud) = lines.wires, demand.links, options
    own, everyone, server = demand.devices[device], demand.devices[-1], max(edge.target, 0)
    # A task may hold up those still undecided, and those of the next step. Divisors only centre a part.
    later, siblings = everyone.undecided / everyone.total, own.undecided / 2
    in_bands, on_server = later / 4 * wires.band_is_shared, demand.servers[server].usual / 4 * wires.servers_queue
    next_on_radio = _spill(lines.radio_free_s[device], step) * own.total
    costs_s = (
        weight * local.takes_s, weight * edge.takes_s, weight * cloud.takes_s,
        siblings * local.service_s, siblings * edge.airtime_s, siblings * cloud.airtime_s,
        in_bands * links[edge.site].usual * edge.airtime_s,
        in_bands * links[cloud.site].usual * cloud.airtime_s,
        later * on_server * edge.service_s,
        later / 4 * wires.cloud_link_is_shared * links[-1].usual * cloud.service_s,
        _spill(lines.cpu_free_s[device], step) * own.total * local.service_s,
        next_on_radio * edge.airtime_s, next_on_radio * cloud.airtime_s,
        _spill(lines.server_free_s[server], step) * on_server * edge.service_s,
        _spill(lines.link_free_s[-1], step) * links[-1].usual / 4 * cloud.service_s,
        16 * step.load[server] * edge.service_s,
    )  # fmt: skip
    for index in range(FEATURES):
        features[index] = costs_s[index]
    return min(costs_s[0] + costs_s[3], costs_s[1] + costs_s[4], costs_s[2] + costs_s[5]) + 1e-9


@inner
def _spill(free_s: float, step: Step) -> float:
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
def _keep(sample: Any, features: Any, unit_s: float, options: Any, allowed: Any, choice: int, load: Floats) -> int:
    """Fill in a sample, and return the choice that it explores or else the actor's."""
    if sample.choice != UNDECIDED and allowed[sample.choice]:
        choice = _int64(sample.choice)
    for index in range(FEATURES):
        sample.features[index] = features[index]
    for index in range(CHOICES):
        sample.allowed[index] = allowed[index]
    sample.choice, sample.unit_s, sample.airtime_s = choice, unit_s, options[choice].airtime_s
    sample.load = load[options[choice].target] if choice == AT_RSU else 0.0
    return choice
