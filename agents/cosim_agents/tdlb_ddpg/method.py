"""TDLB-DDPG, step by step as in the paper's Algorithm 1.

This file adds the paper's four rules to plain DDPG. The other lines of the algorithm are in `learners.py`.
"""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cosim_agents.agent import Arrays
from cosim_agents.tdlb_ddpg.balancing import blacklisted, rsu_odds, rsu_weight
from cosim_agents.tdlb_ddpg.classification import classify, grade_table
from cosim_agents.tdlb_ddpg.grouping import first_of_group, note_cells, unite
from cosim_agents.tdlb_ddpg.learners import Ddpg
from cosim_agents.tdlb_ddpg.marks import UNDECIDED, decision_order, new_marks
from cosim_agents.tdlb_ddpg.settings import TdlbSettings
from cosim_network.actions import Offloading
from cosim_network.memory import Flags, Floats, Ints
from cosim_network.observations import Observation, Servers


class TdlbDdpg(Ddpg):
    """The paper's TDLB-DDPG: classifies and merges tasks, places them by DDPG, balances RSUs, orders their queues."""

    Settings: ClassVar[type[TdlbSettings]] = TdlbSettings
    settings: TdlbSettings

    def reset(self) -> None:
        super().reset()
        self._grades, servers = grade_table(self.system.type_names), self.system.servers
        self._weight, self._barred = rsu_weight(np.zeros(servers)), np.zeros(servers, bool)

    def act(self, observation: Observation) -> Offloading:
        s, tasks, graph = self.settings, observation.tasks, self.system.graph
        (state, batch), marks = observation.moment.batch_of(tasks), new_marks(tasks, graph)

        classify(tasks.records, graph.nodes, self._grades, marks)  # line 8
        if not s.classify:  # the other rules still need the grades
            marks["bypass"] = UNDECIDED
        if s.merge:  # line 9
            note_cells(state, batch, marks)
            unite(tasks.records, graph.nodes, graph.edges, marks)
        if s.estimates and not s.per_task:
            marks["leader"] = first_of_group(marks["group"], decision_order(marks))

        target = self._place(observation, state, batch, marks)  # lines 10 to 12

        group, timeout_s, priority, urgency = marks["batch"] if s.merge else None, None, None, None
        if np.count_nonzero(marks["on_large_cycle"]):
            timeout_s = np.where(
                marks["on_large_cycle"], s.cycle_timeout * (tasks.deadline_s - tasks.created_s), np.inf
            )
        if s.order:  # line 13
            rank, by_urgency = queue_rank(marks["priority"], marks["critical_path"], s.gpi_weights)
            at_rsu = target >= 0  # equal ranks leave the devices' own queues FIFO
            priority, urgency = rank * at_rsu, by_urgency * at_rsu
        return Offloading(target, group=group, priority=priority, urgency=urgency, timeout_s=timeout_s)

    def server_columns(self) -> Arrays:
        return {"weight": self._weight, "blacklisted": self._barred} if self.settings.balance else {}

    def _weigh(self, servers: Servers) -> tuple[Floats, Flags]:
        """Line 10."""
        odds, barred_site = super()._weigh(servers)
        if self.settings.balance:
            self._weight, self._barred = rsu_weight(servers.load), blacklisted(servers)
            odds, barred_site[servers.site[self._barred]] = rsu_odds(self._weight, self._barred), True
        return odds, barred_site


def queue_rank(
    priority: NDArray[np.int8], critical_path: Ints, weights: tuple[float, float, float]
) -> tuple[Floats, float]:
    """Eq. 17 as an action's `priority` and `urgency`, where P1 to P3 count as 3 to 1.

    Queues serve the smallest first, and keep working out Eq. 18 anew.
    """
    by_priority, by_urgency, by_path = weights
    return float(by_priority) * (priority - 4) - by_path * critical_path, by_urgency
