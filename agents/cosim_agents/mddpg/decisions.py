"""The decision process that MDDPG and its learning baselines share.

Each server takes two decisions a step, on its arriving and on its waiting tasks, and each is a row for one shared
network. A decision divides tasks among `CHOICES` places: the server, then its neighbours with the least backlog.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim_agents.learning.journal import Journal
from cosim_agents.learning.models import ModelLearner
from cosim_agents.learning.state import Reals
from cosim_agents.mddpg.credit import Credit, credit, edge_tasks, routed_tasks
from cosim_agents.mddpg.neighbourhood import Monitor, Neighbourhood
from cosim_network.actions import Migration
from cosim_network.observations import Flags, Floats, Ints, Observation, StepResult

CHOICES = 4
FEATURES = 1 + 7 * CHOICES
CONTEXT = CHOICES + 1


class Decisions(NamedTuple):
    """A step's decisions, a row each."""

    state: Floats
    mask: Flags
    places: Ints
    """The server behind each choice."""
    action: np.ndarray
    log_prob: Floats


class Transitions(NamedTuple):
    """The decisions of one step that had a task to route."""

    number: NDArray[np.intp]
    decided: Decisions
    earned: Credit
    following: Decisions
    next_context: Floats
    discount: float


def state_of(nearby: Neighbourhood, step_s: float) -> tuple[np.ndarray, Flags, NDArray[np.intp]]:
    """Each decision's features, the choices that it has, and each choice's column among the neighbours."""
    delay_s = np.where(nearby.usable, nearby.backlog_s + nearby.transfer_s, np.inf)
    delay_s[:, 0] = -1
    order = delay_s.argsort(axis=1, kind="stable")[:, :CHOICES]
    servers, width = order.shape
    parts = (
        3 * np.log1p(nearby.backlog_s / step_s) - 1.5,  # scaled to lie around 0 on a busy server
        3 * np.log1p(nearby.demand) - 1.5,
        6 * np.log1p(nearby.exposure_s / step_s) - 3,
        np.log1p(nearby.waiting_tasks),
        np.log(nearby.speed + ~nearby.usable),
        np.log1p(nearby.transfer_s / step_s),
        ~nearby.usable,
    )
    features = np.empty((servers, CHOICES, len(parts)), np.float32)
    features[:] = -1.5, -1.5, -3, 0, 0, 0, 1  # a choice that does not exist looks like one that is down
    features[:, :width] = np.stack(parts, axis=2)[np.arange(servers)[:, None], order]
    state = np.zeros((2, servers, FEATURES), np.float32)
    state[1, :, 0], state[:, :, 1:] = 2, features.reshape(servers, -1)
    columns = np.zeros((2, servers, CHOICES), np.intp)
    columns[:, :, :width] = order
    mask = features[:, :, -1] == 0
    return state.reshape(-1, FEATURES), np.concatenate([mask, mask]), columns.reshape(-1, CHOICES)


class MigrationLearner(ModelLearner):
    """Learns from an episode's steps in turn, once it has ended and every delay is known."""

    points = ("migration",)
    episodes = 30

    def exploit(self, state: Floats, mask: Flags) -> Reals:
        """The shares that the trained policy gives."""
        raise NotImplementedError

    def explore(self, state: Floats, mask: Flags) -> tuple[Reals, np.ndarray, Floats]:
        """Shares to try, the action behind them, and its log-probability where that matters."""
        raise NotImplementedError

    def remember(self, rows: Transitions) -> None:
        """Hand one step's transitions to the algorithm."""
        raise NotImplementedError

    def reset(self) -> None:
        self._monitor = Monitor(self.system)
        self._decisions: list[Decisions] = []
        self._ended = Journal()

    def act(self, observation: Observation) -> Migration:
        nearby, servers = self._monitor.look(observation), self.system.servers
        state, mask, columns = state_of(nearby, self.system.step_s)
        rows = np.arange(len(state))[:, None]
        if self.training:
            chosen, action, log_prob = self.explore(state, mask)
            self._decisions.append(Decisions(state, mask, nearby.server[rows % servers, columns], action, log_prob))
        else:
            chosen = self.exploit(state, mask)
        shares = np.zeros((len(state), self.system.candidates))
        np.add.at(shares, (rows, columns), chosen)
        return Migration(arriving=shares[:servers], waiting=shares[servers:])

    def learn(self, result: StepResult) -> dict[str, float] | None:
        step_s, cpu_hz = self.system.step_s, result.servers.cpu_hz
        if result.step == 0:
            self._start_s = result.time_s
        self._ended.note(**edge_tasks(result.outcomes, self.system.servers))
        if not result.last:
            return None

        routed = routed_tasks(self._ended.take(), self._start_s, step_s, cpu_hz)
        earned = credit(routed, np.stack([each.places for each in self._decisions]), step_s, cpu_hz)
        figures = defaultdict(list)
        for rows in self._transitions(earned):
            self.remember(rows)
            for name, value in self.model.algorithm.update().items():
                figures[name].append(value)
        return {name: float(np.mean(values)) for name, values in figures.items()}

    def _transitions(self, earned: Credit) -> Iterator[Transitions]:
        for step, decided in enumerate(self._decisions):
            busy, then = np.flatnonzero(earned.tasks[step]), min(step + 1, len(self._decisions) - 1)
            yield Transitions(
                number=busy,
                decided=Decisions._make(part[busy] for part in decided),
                earned=Credit._make(part[step, busy] for part in earned),
                following=Decisions._make(part[busy] for part in self._decisions[then]),
                next_context=earned.context[then, busy],
                discount=self.settings.discount,  # a time limit ends nothing: the last state follows itself
            )
