"""Greedy and HEFT: give each task in turn to the target where it is estimated to finish first."""

import numpy as np

from cosim_agents.agent import Agent
from cosim_network import settings
from cosim_network.actions import Offloading
from cosim_network.compiling import entry, inner
from cosim_network.estimating import Rule
from cosim_network.kernel.cpus import own_node
from cosim_network.kernel.foresight import NOWHERE, begin, commit, earliest_s, foresee, option, options, parents_done_s
from cosim_network.kernel.state import LOCAL, Batch, State
from cosim_network.memory import Floats, Longs
from cosim_network.observations import Observation
from cosim_network.radio.rates import serving_bps

AGENTS = {"greedy": "Greedy", "heft": "Heft"}


class Greedy(Agent):
    """Least estimated finish time, counting the work that it has just assigned."""

    class Settings(settings.Settings):
        merge: bool = False
        """Group the tasks that go to one server, which earns the scenario's savings from merging."""

    def offloading_rule(self) -> Rule | None:
        return None if self.settings.merge or type(self).act is not Greedy.act else EARLIEST_FINISH

    def act(self, observation: Observation) -> Offloading:
        return EARLIEST_FINISH.action(observation)._replace(group=0 if self.settings.merge else None)


class Heft(Agent):
    """Heterogeneous earliest finish time: place and run tasks in order of the work that hangs on them."""

    def reset(self) -> None:
        self._ranked = 0

    def act(self, observation: Observation) -> Offloading:
        state, batch = observation.moment.batch_of(observation.tasks)
        rank_s, priority = np.zeros((2, batch.count))
        _fill_upward_ranks(state, batch, rank_s)
        order = np.argsort(-rank_s, kind="stable")
        _place_in_order(state, batch, order)
        # Queues serve earlier decisions' tasks first, so that none starves, and then follow the list.
        priority[order], self._ranked = self._ranked + np.arange(batch.count), self._ranked + batch.count
        return Offloading(batch.choices["target"][: batch.count], priority=priority)


@inner
def _place(state: State, batch: Batch, row: int) -> None:
    device, ready_s = batch.tasks[row].device, parents_done_s(state, batch, row)
    best = foresee(state, batch, row, LOCAL)
    for column in range(2, options(state) + 1):
        target = option(state, device, column if column < options(state) else 1)  # the cloud last: it is seldom best
        if target != NOWHERE and earliest_s(state, batch, row, target, ready_s) < best.finish_s:
            forecast = foresee(state, batch, row, target)
            if forecast.finish_s < best.finish_s:
                best = forecast
    commit(state, batch, row, best)


@entry
def _place_each(state: State, batch: Batch) -> int:
    begin(state)
    for row in range(batch.count):
        _place(state, batch, row)
    return 0


@entry
def _place_in_order(state: State, batch: Batch, order: Longs) -> None:
    begin(state)
    for row in order:
        _place(state, batch, row)


@entry
def _fill_upward_ranks(state: State, batch: Batch, rank_s: Floats) -> None:
    """Mean time from each task's start to its application's end, over its device, a server and the cloud."""
    for row in range(batch.count - 1, -1, -1):
        task = batch.tasks[row]
        vertex, rate_bps = state.vertices[task.node], serving_bps(state.radio, task.device)
        bit_s = 1 / rate_bps if rate_bps else 0.0
        for edge in state.edges[vertex.first_child : vertex.first_child + vertex.children]:
            rank_s[row] = max(rank_s[row], edge.bits * bit_s + rank_s[row - vertex.position + edge.other])
        rank_s[row] += task.size_bits * bit_s
        for host in (own_node(state, task.device), max(option(state, task.device, 2), 0), state.cloud):
            rank_s[row] += task.cycles / state.nodes[host].rate / 3


EARLIEST_FINISH = Rule(_place_each)
