"""TDLB-DDPG, step by step as in the paper's Algorithm 1."""

from typing import Any

import numpy as np

from cosim_agents.agent import Arrays
from cosim_agents.tdlb_ddpg.actor import Ddpg
from cosim_agents.tdlb_ddpg.balancing import blacklisted, rsu_chances, rsu_weight
from cosim_agents.tdlb_ddpg.classification import Classifier
from cosim_agents.tdlb_ddpg.grouping import merged, unmerged
from cosim_agents.tdlb_ddpg.rules import decision_order, no_rules
from cosim_agents.tdlb_ddpg.settings import TdlbSettings
from cosim_network.actions import LOCAL, Offloading
from cosim_network.observations import Observation


class TdlbDdpg(Ddpg):
    """Classifies and merges dependent tasks, places them by DDPG, balances RSUs and orders their queues."""

    Settings = TdlbSettings

    def reset(self) -> None:
        super().reset()
        self._classify = Classifier(self.system)

    def act(self, observation: Observation) -> Offloading:
        s, tasks, graph = self.settings, observation.tasks, self.system.graph
        self._servers = observation.servers
        if not tasks.rows:
            return Offloading(LOCAL)
        classes = self._classify(tasks)
        order, rules = decision_order(observation), no_rules(observation)
        if s.classify:
            rules = rules._replace(bypass=classes.bypass, bypass_limit=s.bypass_limit or np.inf)

        cell = observation.access.cell.take(tasks.device_row)
        groups = merged(tasks, graph, cell, classes) if s.merge else unmerged(tasks, graph)
        rules = rules._replace(atom=groups.atom, batch=groups.batch)
        if not s.per_task:
            rules = rules._replace(leader=first_of_group(groups.group, order))

        if s.balance:
            draws = self.rng.random((tasks.rows, s.rsu_draws), np.float32)
            rules = rules._replace(chances=rsu_chances(observation), draws=draws)

        target = self._place(observation, order, rules)
        action = Offloading(target)
        if s.merge:
            timeout_s = np.where(groups.on_large_cycle, s.cycle_timeout * (tasks.deadline_s - tasks.created_s), np.inf)
            action = action._replace(group=groups.batch, timeout_s=timeout_s)
        if s.order:
            priority, urgency = queue_rank(classes.priority, groups.critical_path, s.gpi_weights)
            at_rsu = target >= 0  # equal ranks leave the devices' own queues FIFO
            action = action._replace(priority=priority * at_rsu, urgency=urgency * at_rsu)
        return action

    def server_columns(self) -> Arrays:
        if not self.settings.balance:
            return {}
        return {"weight": rsu_weight(self._servers.load), "blacklisted": blacklisted(self._servers)}


def first_of_group(group: Any, order: Any) -> Any:
    """For each task, the row of its group that is decided first; its own if it stays alone."""
    _, first, member = np.unique(group[order], return_index=True, return_inverse=True)
    leader = np.empty_like(order)
    leader[order] = np.where(group[order] < 0, order, order[first][member])
    return leader


def queue_rank(priority: Any, critical_path: Any, weights: tuple[float, float, float]) -> tuple[Any, float]:
    """Eq. 17 as an action's `priority` and `urgency`, where P1 to P3 count as 3 to 1.

    Queues serve the smallest first, and work out Eq. 18 anew at each step.
    """
    by_priority, by_urgency, by_path = weights
    return float(by_priority) * (priority - 4) - by_path * critical_path, by_urgency
