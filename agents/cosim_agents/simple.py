"""The simplest offloading rules. A task that cannot go where they want runs on its device."""

import numpy as np

from cosim_agents.agent import RuleAgent
from cosim_network.compiling import entry
from cosim_network.estimating import Rule
from cosim_network.kernel.foresight import begin, commit, foresee
from cosim_network.kernel.state import CLOUD, LOCAL, Batch, State
from cosim_network.kernel.survey import candidate, reachable
from cosim_network.memory import NONE
from cosim_network.shares import by_shares

AGENTS = {
    "local": "Local",
    "nearest": "Nearest",
    "nearest-in-time": "NearestInTime",
    "cloud": "Cloud",
    "random": "Random",
}


class Local(RuleAgent):
    """Run every task on its own device."""

    def compiled(self) -> Rule:
        return Rule(_stay)


class Nearest(RuleAgent):
    """Send every task to the nearest edge server that can be reached."""

    def compiled(self) -> Rule:
        return Rule(_to_nearest)


class NearestInTime(RuleAgent):
    """As nearest, but a task that would miss its deadline there stays on its device if that is sooner."""

    def compiled(self) -> Rule:
        return Rule(_to_nearest_in_time)


class Cloud(RuleAgent):
    """Send every task to the cloud."""

    def compiled(self) -> Rule:
        return Rule(_to_cloud)


class Random(RuleAgent):
    """Pick evenly among the device, the cloud and each candidate server and peer that can be reached."""

    def compiled(self) -> Rule:
        key = self.rng.integers(2**64, dtype=np.uint64)
        return by_shares(np.ones(2 + self.system.candidates + self.system.peers), key, whole_applications=False)


@entry
def _stay(state: State, batch: Batch) -> int:
    return 0


@entry
def _to_nearest(state: State, batch: Batch) -> int:
    for row in range(batch.count):
        device = batch.tasks[row].device
        for column in range(state.cell_servers.shape[1]):
            server = candidate(state, device, column)
            if server != NONE and reachable(state, device, server):
                batch.choices[row].target = server
                break
    return 0


@entry
def _to_nearest_in_time(state: State, batch: Batch) -> int:
    _to_nearest(state, batch)
    begin(state)
    for row in range(batch.count):
        chosen = foresee(state, batch, row, batch.choices[row].target)
        if state.now_s + chosen.finish_s > batch.tasks[row].deadline_s:
            local = foresee(state, batch, row, LOCAL)
            chosen = local if local.finish_s < chosen.finish_s else chosen
        commit(state, batch, row, chosen)
    return 0


@entry
def _to_cloud(state: State, batch: Batch) -> int:
    for row in range(batch.count):
        if reachable(state, batch.tasks[row].device, state.cloud):
            batch.choices[row].target = CLOUD
    return 0
