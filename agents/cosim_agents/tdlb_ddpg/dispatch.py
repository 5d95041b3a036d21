"""Part 3: the actor picks the device, an RSU or the cloud for one task after another.

Each choice changes what the next one sees, so the network is evaluated inside a compiled loop.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cosim_agents.tdlb_ddpg.classification import AT_RSU, IN_CLOUD, ON_DEVICE, UNDECIDED
from cosim_agents.tdlb_ddpg.demand import Demand
from cosim_agents.tdlb_ddpg.rules import Rules
from cosim_network.compiling import entry, inner
from cosim_network.kernel.cpus import own_node
from cosim_network.kernel.foresight import Forecast, begin, commit, foresee, node_wait_s, parents_done_s
from cosim_network.kernel.state import CLOUD, EACH, LOCAL, MANY, Batch, State
from cosim_network.kernel.survey import candidate
from cosim_network.memory import NONE, Floats
from cosim_network.observations import Observation

NEVER_S = 1e15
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
    chosen, features = np.full(len(order), UNDECIDED), np.empty(FEATURES, np.float32)
    state, batch = observation.moment.batch_of(observation.tasks)
    _dispatch(state, batch, demand, step, order, rules, network, sample_of, samples, chosen, features)
    return batch.choices["target"][: batch.count].astype(int)


@entry
def _dispatch(
    state: State, batch: Batch, demand: Demand, step: Step, order: Any, rules: Rules,
    network: Any, sample_of: Any, samples: Any, chosen: Any, features: Any,
) -> None:  # fmt: skip
    begin(state)
    for row in order:
        task = batch.tasks[row]
        weight, subtype = demand.stake[task.node], state.vertices[task.node].subtype
        demand.devices[task.device_row].undecided -= weight
        demand.devices[-1].undecided -= weight

        ready_s = parents_done_s(state, batch, row)
        competing = _competing(state, batch, rules, row, _atom_server(state, batch, rules, row))
        local, cloud = foresee(state, batch, row, LOCAL), foresee(state, batch, row, CLOUD)
        edge = _best_rsu(state, batch, rules, step, row, subtype, competing)
        options = local, edge, cloud
        takes_s = _takes_s(local, ready_s), _takes_s(edge, ready_s), _takes_s(cloud, ready_s)
        quickest_s, reachable = min(takes_s), (True, takes_s[AT_RSU] < NEVER_S, takes_s[IN_CLOUD] < NEVER_S)

        choice, sample, led = _int64(rules.bypass[row]), sample_of[row], chosen[rules.leader[row]]
        if choice != UNDECIDED and reachable[choice] and takes_s[choice] <= rules.bypass_limit * quickest_s:
            if sample >= 0:
                samples[sample].choice = UNDECIDED
        elif led != UNDECIDED and reachable[led]:
            choice = led
        else:
            slack_s = max(task.deadline_s - state.now_s - ready_s, 0.0)
            # A target that would miss the deadline is ruled out, if another would meet it.
            limit_s = slack_s if quickest_s <= slack_s else NEVER_S / 2
            allowed = takes_s[0] <= limit_s or quickest_s == NEVER_S, takes_s[1] <= limit_s, takes_s[2] <= limit_s
            unit_s = _describe(state, demand, step, task, options, takes_s, weight, features)
            choice = _best_allowed(network, features, np.float32(unit_s), allowed)
            if sample >= 0:
                choice = _keep(samples[sample], features, unit_s, options, allowed, choice, step.load)
            chosen[row] = choice

        option = options[choice]
        commit(state, batch, row, option)
        if choice != ON_DEVICE:
            demand.links[option.cell].joined += weight
        if choice == IN_CLOUD:
            demand.links[-1].joined += weight
        if choice == AT_RSU:
            demand.servers[option.target].joined += weight
            step.batched[option.target, task.type, subtype] |= rules.batch[row] >= 0


@inner
def _takes_s(forecast: Forecast, ready_s: float) -> float:
    return forecast.finish_s - ready_s if forecast.finish_s < math.inf else NEVER_S


@inner
def _atom_server(state: State, batch: Batch, rules: Rules, row: int) -> int:
    """The server of a parent in the task's atomic task, or -1."""
    vertex, server = state.vertices[batch.tasks[row].node], -1
    for index in range(vertex.first_parent, vertex.first_parent + vertex.parents * (rules.atom[row] >= 0)):
        parent = row - vertex.position + state.edges[index].other
        if batch.choices[parent].target >= 0 and rules.atom[row] == rules.atom[parent]:
            server = batch.choices[parent].target
    return server


@inner
def _competing(state: State, batch: Batch, rules: Rules, row: int, atom_server: int) -> int:
    """A bit for each candidate that was drawn, or else for the one that holds the task's atomic task."""
    task, candidates = batch.tasks[row], rules.chances.shape[1]
    for column in range(candidates * (atom_server >= 0)):
        if candidate(state, task.device, column) == atom_server and rules.chances[task.device_row, column] > 0:
            return 1 << column
    drawn = 0 if rules.draws.shape[1] else -1
    for draw in range(rules.draws.shape[1]):
        passed, chance_so_far = 0, 0.0
        for column in range(candidates - 1):
            chance_so_far += rules.chances[task.device_row, column]
            passed += rules.draws[row, draw] >= chance_so_far
        drawn |= 1 << passed
    return drawn


@inner
def _best_rsu(state: State, batch: Batch, rules: Rules, step: Step, row: int, subtype: int, competing: int) -> Forecast:
    """The competing RSU at which the task would finish first."""
    task, best = batch.tasks[row], Forecast(math.inf, LOCAL, NONE, 0.0, 0.0, 0.0, 0.0, 0.0)
    for column in range(rules.chances.shape[1]):
        if competing >> column & (rules.chances[task.device_row, column] > 0):
            server = candidate(state, task.device, column)
            saves = step.batched[server, task.type, subtype] & (rules.batch[row] >= 0)
            batch.choices[row].work_cycles = task.cycles * (1 - step.common_work) if saves else math.nan
            forecast = foresee(state, batch, row, server)
            if forecast.finish_s < best.finish_s:
                best = forecast
    return best


@inner
def _describe(
    state: State, demand: Demand, step: Step, task: Any, options: Any, takes_s: Any, weight: float, features: Any
) -> float:
    """Fill in the parts of each option's cost, and return a rough guess of the best one's, which is their unit.

    Being ratios of costs, the features mean the same in any scenario.
    """
    links, (local, edge, cloud) = demand.links, options
    own, everyone, server = demand.devices[task.device_row], demand.devices[-1], max(edge.target, 0)
    # A task may hold up those still undecided, and those of the next step. Divisors only centre a part.
    later, siblings = everyone.undecided / everyone.total, own.undecided / 2
    in_bands = later / 4 * (state.cells[0].sharing != EACH)
    on_server = demand.servers[server].usual / 4 * (state.nodes[server].cores < MANY)
    next_on_radio = _spill(state.senders[task.device].planned_s, step) * own.total
    costs_s = (
        weight * takes_s[0], weight * takes_s[1], weight * takes_s[2],
        siblings * local.run_s, siblings * edge.airtime_s, siblings * cloud.airtime_s,
        in_bands * links[edge.cell].usual * edge.airtime_s,
        in_bands * links[cloud.cell].usual * cloud.airtime_s,
        later * on_server * edge.run_s,
        later / 4 * state.cloud_link_shared * links[-1].usual * cloud.link_s,
        _spill(node_wait_s(state, own_node(state, task.device)), step) * own.total * local.run_s,
        next_on_radio * edge.airtime_s, next_on_radio * cloud.airtime_s,
        _spill(node_wait_s(state, server), step) * on_server * edge.run_s,
        _spill(state.cloud_planned_s * state.cloud_link_shared, step) * links[-1].usual / 4 * cloud.link_s,
        16 * step.load[server] * edge.run_s,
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
