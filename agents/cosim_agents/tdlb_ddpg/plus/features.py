"""What the actor sees of a task, and what it chooses."""

from typing import NamedTuple

import numpy as np

from cosim_agents.tdlb_ddpg.marks import AT_RSU, IN_CLOUD, ON_DEVICE
from cosim_agents.tdlb_ddpg.plus.demand import Demand, coming, coming_later, own_later
from cosim_network.compiling import inner
from cosim_network.dense import Dense, Vector, forward
from cosim_network.kernel.cpus import own_node
from cosim_network.kernel.foresight import Forecast, node_wait_s
from cosim_network.kernel.state import EACH, MANY, State
from cosim_network.kernel.uplink import sender_of
from cosim_network.memory import Floats
from cosim_network.workload.tasks import Arrival

Options = tuple[Forecast, Forecast, Forecast]
"""On the device, at an RSU and in the cloud. Where no RSU is on offer, the second is the first again."""
Allowed = tuple[bool, bool, bool]
LOAD_GAIN = 16
"""Brings the last feature to the size of the others."""
_BARRED = np.float32(-1e30)


class Costs(NamedTuple):
    """The features before scaling. Each is a time, multiplied by the stakes of those whom it would hold up."""

    local_finish: float  # the task itself and its descendants
    edge_finish: float
    cloud_finish: float
    siblings_at_cpu: float  # its device's tasks that are still undecided
    siblings_at_radio_for_edge: float
    siblings_at_radio_for_cloud: float
    others_in_band_for_edge: float  # other devices' tasks
    others_in_band_for_cloud: float
    others_at_server: float
    others_at_cloud_link: float
    later_at_cpu: float  # tasks that come while the line lasts
    later_at_radio_for_edge: float
    later_at_radio_for_cloud: float
    later_at_server: float
    later_at_cloud_link: float
    server_load: float  # its time on the RSU, multiplied by that RSU's load


FEATURES = len(Costs._fields)
CHOICE_OF_COST = (
    ON_DEVICE, AT_RSU, IN_CLOUD, ON_DEVICE, AT_RSU, IN_CLOUD, AT_RSU, IN_CLOUD, AT_RSU, IN_CLOUD,
    ON_DEVICE, AT_RSU, IN_CLOUD, AT_RSU, IN_CLOUD, AT_RSU,
)  # fmt: skip
"""The choice that would cause each of the costs."""


@inner
def describe(
    state: State, demand: Demand, load: Floats, task: Arrival, options: Options, takes_s: tuple[float, float, float],
    features: Vector, squashed: bool,
) -> float:  # fmt: skip
    """Fill in a task's features, and return their unit: a rough guess of the best option's cost.

    Being ratios of costs, they mean the same in any scenario. If they are `squashed`, they run from -1 to 3.
    """
    (local, edge, cloud), own, stake = options, demand.devices[task.device], demand.stake[task.node]
    server, edge_run_s, siblings = max(edge.target, 0), edge.run_s * (edge.target >= 0), own.undecided / 2
    queued_run_s = edge_run_s * (state.nodes[server].cores < MANY)
    queued_link_s = cloud.link_s * state.cloud_link_shared
    cpu_s = node_wait_s(state, own_node(state, task.device))
    sender_s = state.senders[sender_of(state, task.device, False)].planned_s
    costs = Costs(
        local_finish=stake * takes_s[ON_DEVICE],
        edge_finish=stake * takes_s[AT_RSU],
        cloud_finish=stake * takes_s[IN_CLOUD],
        siblings_at_cpu=siblings * local.run_s,
        siblings_at_radio_for_edge=siblings * edge.airtime_s,
        siblings_at_radio_for_cloud=siblings * cloud.airtime_s,
        others_in_band_for_edge=_others_in_band(state, demand, edge),
        others_in_band_for_cloud=_others_in_band(state, demand, cloud),
        others_at_server=coming(demand, demand.servers[server], edge_run_s) * queued_run_s,
        others_at_cloud_link=coming(demand, demand.links[-1], cloud.link_s) * queued_link_s,
        later_at_cpu=own_later(demand, own, cpu_s, local.run_s) * local.run_s,
        later_at_radio_for_edge=own_later(demand, own, sender_s, edge.airtime_s) * edge.airtime_s,
        later_at_radio_for_cloud=own_later(demand, own, sender_s, cloud.airtime_s) * cloud.airtime_s,
        later_at_server=coming_later(demand, demand.servers[server], node_wait_s(state, server)) * queued_run_s,
        later_at_cloud_link=coming_later(demand, demand.links[-1], state.cloud_planned_s) * queued_link_s,
        server_load=LOAD_GAIN * load[server] * edge_run_s,
    )
    unit_s = 1e-9 + min(
        costs.local_finish + costs.siblings_at_cpu,
        costs.edge_finish + costs.siblings_at_radio_for_edge,
        costs.cloud_finish + costs.siblings_at_radio_for_cloud,
    )
    for index in range(FEATURES):
        features[index] = 4 * costs[index] / (costs[index] + 2 * unit_s) - 1 if squashed else costs[index] / unit_s
    return unit_s


@inner
def _others_in_band(state: State, demand: Demand, option: Forecast) -> float:
    band = state.cells[option.cell]
    others = coming(demand, demand.links[option.cell], band.planned_s + option.airtime_s)
    return others * option.airtime_s * (band.sharing != EACH)


@inner
def best_allowed(network: Dense, allowed: Allowed) -> int:
    """The choice that the network scores highest for its inputs."""
    forward(network)
    scores = network.units[-1]
    local, edge = scores[ON_DEVICE] if allowed[ON_DEVICE] else _BARRED, scores[AT_RSU] if allowed[AT_RSU] else _BARRED
    if allowed[IN_CLOUD] & (scores[IN_CLOUD] > max(local, edge)):
        return IN_CLOUD
    return AT_RSU if edge > local else ON_DEVICE
