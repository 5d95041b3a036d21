"""Placing one task after another by its estimated costs, and learning to from each decision's own cost."""

import math
from collections.abc import Callable

import numpy as np

from cosim_agents.learning.models import ModelLearner
from cosim_agents.tdlb_ddpg.experience import Transitions
from cosim_agents.tdlb_ddpg.marks import CHOICES, UNDECIDED, Mark, decision_order
from cosim_agents.tdlb_ddpg.plus.credit import Ledger
from cosim_agents.tdlb_ddpg.plus.demand import no_demand, open_decision
from cosim_agents.tdlb_ddpg.plus.dispatch import Sample, dispatch, plain_rules
from cosim_agents.tdlb_ddpg.settings import OffloaderSettings, TdlbSettings
from cosim_network.dense import Dense, dense_of
from cosim_network.kernel.state import Batch, State
from cosim_network.memory import NONE, Flags, Floats, Ints, Rows, grown, rows_of
from cosim_network.observations import Observation, StepResult, System

# Only sampled decisions explore, so that the queues around them stay those of the policy itself.
SAMPLED_SHARE, MOST_SAMPLES_PER_PERIOD, EXPLORING_SHARE = 0.25, 1024, 0.5
PERIODS_PER_LESSON = 10
_NO_SAMPLES = rows_of(Sample, 0)


class CostPlacer:
    """One run's decisions by a `network` that scores the three choices. `key` seeds any draws among the RSUs."""

    def __init__(self, system: System, network: Dense, key: np.uint64) -> None:
        self._network, self._demand, self._rules = network, no_demand(system), plain_rules(system, key)

    def look_at(self, observation: Observation, weighed: tuple[Floats, Flags] | None = None) -> None:
        """Note the servers' loads in an `observation` and, if they are `weighed`, their odds and the barred sites."""
        self._rules.load = observation.servers.load
        if weighed:
            self._rules.odds, self._rules.barred_site = weighed

    def place(self, observation: Observation, state: State, batch: Batch, marks: Rows[Mark]) -> Ints:
        """A target for each task of an `observation`, which is the `batch` of this `state` and has these `marks`."""
        if len(self._demand.devices) < len(state.devices):
            self._demand.devices = grown(self._demand.devices, len(state.devices))
        open_decision(state, batch, self._demand)
        samples = self._sample(observation, marks)
        dispatch(state, batch, self._demand, self._rules, self._network, decision_order(marks), marks, samples)
        return batch.choices["target"][: batch.count].copy()

    def _sample(self, observation: Observation, marks: Rows[Mark]) -> Rows[Sample]:
        return _NO_SAMPLES


class CostLearner(CostPlacer):
    """Places by an `agent`'s network, and trains it as a bandit, as a decision's cost holds its later effects.

    `settings` are the agent's, `remember` puts transitions into its replay buffer, and `key` seeds the draws.
    """

    def __init__(
        self, agent: ModelLearner, settings: OffloaderSettings, remember: Callable[[Transitions], None], key: np.uint64
    ) -> None:
        super().__init__(agent.system, dense_of(agent.model.policy.layers), key)
        self._agent, self._settings, self._remember, s = agent, settings, remember, settings
        self._ledger = Ledger(agent.system, self._demand.stake, s)
        self._tasks_seen, self._unlearned_periods = 0, 0.0
        self._rules.deadline_mask, self._rules.squashed = s.deadline_mask, True
        if isinstance(s, TdlbSettings):
            self._rules.bypass_limit, self._rules.draws = s.bypass_limit or math.inf, s.rsu_draws * s.balance

    def learn(self, result: StepResult) -> dict[str, float] | None:
        """Note a step's `result`, and every few steps learn from the decisions whose tasks have ended."""
        agent, algorithm = self._agent, self._agent.model.algorithm
        self._ledger.note_outcomes(result)
        self._unlearned_periods += agent.system.step_s / self._demand.period_s
        if not self._ledger or (self._unlearned_periods < PERIODS_PER_LESSON - 1e-6 and not result.last):
            return None
        (samples, reward), periods, self._unlearned_periods = self._ledger.settle(), self._unlearned_periods, 0.0
        if not len(samples):
            return None
        reward += 1  # most rewards are near -1, and a network starts near 0
        self._remember(Transitions(samples["features"], samples["choice"], reward, None, samples["allowed"], None))
        algorithm.set_learning_rate(self._settings.learning_rate * (1 - agent.progress))
        figures = algorithm.updated(max(round(periods * self._settings.updates_per_step), 1))
        self._network = dense_of(agent.model.policy.layers)
        return {"value_loss": figures["value_loss"]}

    def _sample(self, observation: Observation, marks: Rows[Mark]) -> Rows[Sample]:
        """In training, mark some decisions to learn from, and let some of those explore."""
        if not self._agent.training:
            return _NO_SAMPLES
        deciding, rng = np.flatnonzero(marks["leader"] == np.arange(len(marks))), self._agent.rng
        self._tasks_seen += len(deciding)
        share = min(SAMPLED_SHARE, MOST_SAMPLES_PER_PERIOD * (self._demand.period + 1) / max(self._tasks_seen, 1))
        rows = deciding[rng.random(len(deciding)) < share]
        if not len(rows):
            return _NO_SAMPLES
        exploring = rng.random(len(rows)) < EXPLORING_SHARE
        choice = np.where(exploring, rng.integers(CHOICES, size=len(rows)), UNDECIDED)
        samples, marks["sample"][rows] = rows_of(Sample, len(rows), choice=choice), np.arange(len(rows))
        sample = marks["sample"][marks["leader"]]
        self._ledger.note_decisions(samples, observation.tasks.task_id[sample != NONE], sample[sample != NONE])
        return samples
