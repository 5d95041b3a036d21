"""Algorithm 1's loop, which MDDPG and its learning baselines share: act, store the transition, and update."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.learning.models import ModelLearner
from cosim_agents.learning.settings import LearnerSettings
from cosim_agents.learning.state import Reals
from cosim_agents.mddpg.additions import DETAILED_FEATURES, detailed_situation_of, with_waiting
from cosim_agents.mddpg.credit import CONTEXT, Credit, credit, routed_tasks
from cosim_agents.mddpg.neighbourhood import Monitor
from cosim_agents.mddpg.process import FEATURES, edge_tasks, situation_of, slot_rewards
from cosim_network.actions import Migration
from cosim_network.kernel.state import Outcome
from cosim_network.memory import Flags, Floats, Ints, Longs, Rows, joined
from cosim_network.observations import Observation, StepResult

ADDITIONS = ("detailed_state", "move_waiting", "own_reward", "hindsight")


class MigrationSettings(LearnerSettings):
    """What MDDPG and its learning baselines have in common. The last four are our additions to the paper."""

    hidden: tuple[PositiveInt, ...] = (32, 32)
    """Widths of the hidden ReLU layers."""
    discount: float = Field(0.001, ge=0, le=1)
    """Worth of the next slot's reward."""
    reward_scale: PositiveFloat = 3.0
    """Rewards are multiplied by this."""
    detailed_state: bool = False
    """Choose among the neighbours with the least backlog, and see seven features of each in place of two."""
    move_waiting: bool = False
    """Also migrate tasks that already wait in a queue, by a second set of shares."""
    own_reward: bool = False
    """Reward each decision by the delay that its own tasks suffer and cause, in place of the mean of all."""
    hindsight: bool = False
    """Show the critic where the slot's tasks really went."""


class Decisions(NamedTuple):
    """A slot's decisions, a row each."""

    state: Reals
    mask: Flags
    places: Ints
    """The server behind each choice."""
    action: NDArray[np.number]
    log_prob: Reals


class Transitions(NamedTuple):
    """One slot's s(t), a(t), r(t) and s(t + 1), with a row for each decision."""

    number: Longs
    """Tells the decisions of a slot apart."""
    decided: Decisions
    reward: Floats
    following: Decisions
    earned: Credit | None = None
    """This and the next are given with `hindsight`."""
    next_context: Floats | None = None

    @property
    def context(self) -> Floats | None:
        """What only the critic sees."""
        return self.earned.context if self.earned else None


class MigrationLearner(ModelLearner):
    """Learns from an episode's slots in turn once it has ended, since a slot's reward waits for all of its tasks."""

    points = ("migration",)
    episodes = 1000
    settings: MigrationSettings

    @property
    def n_features(self) -> int:
        """The width of a decision's state."""
        return (DETAILED_FEATURES if self.settings.detailed_state else FEATURES) + self.settings.move_waiting

    @property
    def n_context(self) -> int:
        """How many more inputs the critic has."""
        return CONTEXT * self.settings.hindsight

    def exploit(self, state: Reals, mask: Flags) -> Reals:
        """The shares that the trained policy gives."""
        raise NotImplementedError

    def explore(self, state: Reals, mask: Flags) -> tuple[Reals, NDArray[np.number], Reals]:
        """Shares to try, the action behind them, and its log-probability where that matters."""
        raise NotImplementedError

    def remember(self, rows: Transitions) -> None:
        """Hand one slot's transitions to the algorithm."""
        raise NotImplementedError

    def reset(self) -> None:
        self._monitor = Monitor(self.system)
        self._decisions: list[Decisions] = []
        self._ended: list[Rows[Outcome]] = []

    def act(self, observation: Observation) -> Migration:
        s, servers, nearby = self.settings, self.system.servers, self._monitor.look(observation)
        situation = (detailed_situation_of if s.detailed_state else situation_of)(nearby, self.system.step_s)
        state, mask, columns = with_waiting(situation) if s.move_waiting else situation
        rows = np.arange(len(state))[:, None]
        if self.training:
            chosen, action, log_prob = self.explore(state, mask)
            self._decisions.append(Decisions(state, mask, nearby.server[rows % servers, columns], action, log_prob))
        else:
            chosen = self.exploit(state, mask)
        shares = np.zeros((len(state), self.system.candidates))
        np.add.at(shares, (rows, columns), chosen)
        return Migration(arriving=shares[:servers], waiting=shares[servers:] if s.move_waiting else None)

    def learn(self, result: StepResult) -> dict[str, float] | None:
        if result.step == 0:
            self._start_s = result.time_s
        self._ended.append(result.outcomes)
        if not result.last:
            return None

        figures = defaultdict(list)
        for rows in self._transitions(edge_tasks(joined(self._ended), self.system.servers), result.servers.cpu_hz):
            self.remember(rows._replace(reward=self.settings.reward_scale * rows.reward))
            for name, value in self.model.algorithm.update().items():
                figures[name].append(value)
        return {name: sum(values) / len(values) for name, values in figures.items()}

    def _transitions(self, tasks: Rows[Outcome], cpu_hz: Floats) -> Iterator[Transitions]:
        s, step_s, decisions = self.settings, self.system.step_s, self._decisions
        rewards = slot_rewards(tasks, self._start_s, step_s, len(decisions))
        everyone, earned = np.arange(len(decisions[0].state)), None
        if s.own_reward or s.hindsight:
            routed = routed_tasks(tasks, self._start_s, step_s, cpu_hz)
            earned = credit(routed, np.stack([each.places for each in decisions]), step_s, cpu_hz)
        for now, decided in enumerate(decisions):
            then = min(now + 1, len(decisions) - 1)  # a time limit ends nothing: the last state follows itself
            rows = Transitions(everyone, decided, np.full(len(everyone), rewards[now]), decisions[then])
            yield self._credited(rows, earned, now, then) if earned else rows

    def _credited(self, rows: Transitions, earned: Credit, now: int, then: int) -> Transitions:
        """The decisions that had a task to route, with what `own_reward` and `hindsight` add to them."""
        busy, s = np.flatnonzero(earned.tasks[now]), self.settings
        return Transitions(
            number=busy,
            decided=Decisions._make(part[busy] for part in rows.decided),
            reward=(earned.reward[now] if s.own_reward else rows.reward)[busy],
            following=Decisions._make(part[busy] for part in rows.following),
            earned=Credit._make(part[now, busy] for part in earned) if s.hindsight else None,
            next_context=earned.context[then, busy] if s.hindsight else None,
        )
