"""The actor picks the device, an RSU or the cloud for one task after another.

Each choice changes what the next one sees, so the network is evaluated inside a compiled loop.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from cosim_agents.tdlb_ddpg.balancing import drawn
from cosim_agents.tdlb_ddpg.marks import AT_RSU, CHOICES, IN_CLOUD, ON_DEVICE, UNDECIDED, Mark
from cosim_agents.tdlb_ddpg.plus.demand import Demand
from cosim_agents.tdlb_ddpg.plus.features import FEATURES, Allowed, Options, best_allowed, describe
from cosim_network.compiling import entry, inner
from cosim_network.dense import Dense
from cosim_network.kernel.foresight import Forecast, begin, commit, foresee, parents_done_s
from cosim_network.kernel.state import CLOUD, LOCAL, Batch, State
from cosim_network.kernel.survey import candidate, reachable
from cosim_network.memory import NONE, Flags, Float32, Floats, Int8, Longs, Record, Rows, Shared
from cosim_network.observations import System
from cosim_network.randomness import fold, uniform

NEVER_S = 1e15


class Sample(Record):
    """A decision that is kept to learn from."""

    features: Annotated[list[float], ("f4", (FEATURES,))]
    allowed: Annotated[list[int], ("u1", (CHOICES,))]
    choice: Int8  # set beforehand to explore; UNDECIDED afterwards if the task bypassed the actor
    unit_s: Float32
    airtime_s: Float32
    link_s: Float32
    load: Float32  # of the chosen RSU


class Rules(Shared):
    """What holds for all tasks of a decision."""

    bypass_limit: float
    deadline_mask: bool
    squashed: bool  # whether the features are bounded, as a network that learns needs them
    load: Floats  # this and the next are of each server
    odds: Floats
    barred_site: Flags  # the last stands for no coverage
    draws: int  # of an RSU for each task; with none, all compete
    key: np.uint64
    offered: Floats  # the odds of one task's candidates
    common_work: float
    batch_begun: Annotated[NDArray[np.int64], "i8", 3]  # for each server, type and subtype, in which decision


def plain_rules(system: System, key: np.uint64) -> Rules:
    """The actor is offered the best of all RSUs within reach. `key` seeds the draws, should there be any."""
    return Rules(
        odds=np.ones(system.servers),
        barred_site=np.zeros(len(system.site_xy_m) + 1),
        key=key,
        offered=np.zeros(system.candidates),
        common_work=system.compute.common_work,
        batch_begun=np.zeros(
            (system.servers, len(system.type_names), system.graph.nodes["subtype"].max(initial=0) + 1)
        ),
    )


@entry
def dispatch(
    state: State, batch: Batch, demand: Demand, rules: Rules, network: Dense, order: Longs, marks: Rows[Mark],
    samples: Rows[Sample],
) -> None:  # fmt: skip
    """Give each of the batch's tasks a target, in this order, and fill in the samples that their marks name."""
    begin(state)
    for row in order:
        task, mark = batch.tasks[row], marks[row]
        stake, subtype = demand.stake[task.node], state.vertices[task.node].subtype
        demand.devices[task.device].undecided -= stake
        demand.undecided -= stake

        ready_s = parents_done_s(state, batch, row)
        local, cloud = foresee(state, batch, row, LOCAL), foresee(state, batch, row, CLOUD)
        edge = _best_rsu(state, batch, rules, marks, row, local)
        options, edge_s = (local, edge, cloud), NEVER_S if edge.target == LOCAL else _takes_s(edge, ready_s)
        takes_s = _takes_s(local, ready_s), edge_s, _takes_s(cloud, ready_s)
        quickest_s, possible = min(takes_s), (True, takes_s[AT_RSU] < NEVER_S, takes_s[IN_CLOUD] < NEVER_S)

        choice, led = int(np.int64(mark.bypass)), marks[mark.leader].choice
        if choice != UNDECIDED and possible[choice] and takes_s[choice] <= rules.bypass_limit * quickest_s:
            if mark.sample != NONE:
                samples[mark.sample].choice = UNDECIDED
        elif led != UNDECIDED and possible[led]:
            choice = led
        else:
            slack_s = max(task.deadline_s - state.now_s - ready_s, 0.0)
            # A target that would miss the deadline is ruled out, if another would meet it.
            limit_s = slack_s if rules.deadline_mask and quickest_s <= slack_s else NEVER_S / 2
            allowed = takes_s[0] <= limit_s or quickest_s == NEVER_S, takes_s[1] <= limit_s, takes_s[2] <= limit_s
            unit_s = describe(state, demand, rules.load, task, options, takes_s, network.units[0], rules.squashed)
            choice = best_allowed(network, allowed)
            if mark.sample != NONE:
                choice = _keep(samples[mark.sample], network, unit_s, options, allowed, choice, rules.load)
            mark.choice = choice

        option = options[choice]
        commit(state, batch, row, option)
        if choice != ON_DEVICE:
            demand.links[option.cell].joined += stake
        if choice == IN_CLOUD:
            demand.links[-1].joined += stake
        if choice == AT_RSU:
            demand.servers[option.target].joined += stake
            if mark.batch != NONE:
                rules.batch_begun[option.target, task.type, subtype] = state.plan


@inner
def _takes_s(forecast: Forecast, ready_s: float) -> float:
    return forecast.finish_s - ready_s if forecast.finish_s < math.inf else NEVER_S


@inner
def _best_rsu(state: State, batch: Batch, rules: Rules, marks: Rows[Mark], row: int, none: Forecast) -> Forecast:
    """The competing RSU at which the task would finish first, or else `none`."""
    task, best, best_s = batch.tasks[row], none, math.inf
    competing = _competing(state, batch, rules, row, _atom_server(state, batch, marks, row))
    for column in range(len(rules.offered)):
        if competing >> column & (rules.offered[column] > 0):
            server = candidate(state, task.device, column)
            begun = rules.batch_begun[server, task.type, state.vertices[task.node].subtype] == state.plan
            saves = begun and marks[row].batch != NONE
            batch.choices[row].work_cycles = task.cycles * (1 - rules.common_work) if saves else math.nan
            forecast = foresee(state, batch, row, server)
            if forecast.finish_s < best_s:
                best, best_s = forecast, forecast.finish_s
    return best


@inner
def _atom_server(state: State, batch: Batch, marks: Rows[Mark], row: int) -> int:
    """The server of a parent in the task's atomic task, or NONE."""
    vertex, server = state.vertices[batch.tasks[row].node], NONE
    for index in range(vertex.first_parent, vertex.first_parent + vertex.parents * (marks[row].atom != NONE)):
        parent = row - vertex.position + state.edges[index].other
        if batch.choices[parent].target >= 0 and marks[row].atom == marks[parent].atom:
            server = batch.choices[parent].target
    return server


@inner
def _competing(state: State, batch: Batch, rules: Rules, row: int, atom_server: int) -> int:
    """A bit for each candidate that was drawn, or else for the one that holds the task's atomic task.

    It also fills in `rules.offered`. A device whose own RSU is blacklisted is offered none.
    """
    task, competing = batch.tasks[row], 0 if rules.draws else -1
    barred = rules.barred_site[state.radio.terminals[task.device].site]
    for column in range(len(rules.offered)):
        server = candidate(state, task.device, column)
        usable = server != NONE and not barred and reachable(state, task.device, server)
        rules.offered[column] = rules.odds[server] if usable else 0.0
    for column in range(len(rules.offered) * (atom_server != NONE)):
        if rules.offered[column] > 0 and candidate(state, task.device, column) == atom_server:
            return 1 << column
    for draw in range(rules.draws):
        competing |= 1 << max(drawn(rules.offered, uniform(fold(rules.key, task.task_id), draw)), 0)
    return competing


@inner
def _keep(
    sample: Sample, network: Dense, unit_s: float, options: Options, allowed: Allowed, choice: int, load: Floats
) -> int:
    """Fill in a sample, and return the choice that it explores or else the actor's."""
    if sample.choice != UNDECIDED and allowed[sample.choice]:
        choice = sample.choice
    for index in range(FEATURES):
        sample.features[index] = network.units[0, index]
    for index in range(CHOICES):
        sample.allowed[index] = allowed[index]
    option = options[choice]
    sample.choice, sample.unit_s, sample.airtime_s, sample.link_s = choice, unit_s, option.airtime_s, option.link_s
    sample.load = load[option.target] if choice == AT_RSU else 0.0
    return choice
