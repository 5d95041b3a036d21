"""What TDLB-DDPG and its baselines share: one small network that places every task, and its training."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from cosim_agents.learning.ddpg import DDPG
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.models import Model, ModelLearner
from cosim_agents.learning.settings import DDPGSettings, DQNSettings
from cosim_agents.tdlb_ddpg.credit import WORST_COST, Ledger
from cosim_agents.tdlb_ddpg.demand import no_demand, open_decision
from cosim_agents.tdlb_ddpg.dispatch import Sample, dispatch, plain_rules
from cosim_agents.tdlb_ddpg.features import FEATURES
from cosim_agents.tdlb_ddpg.marks import CHOICES, UNDECIDED, Mark, decision_order, new_marks
from cosim_agents.tdlb_ddpg.settings import ActorSettings
from cosim_network.actions import Offloading
from cosim_network.dense import dense_of
from cosim_network.kernel.state import Batch, State
from cosim_network.memory import NONE, Floats, Ints, Rows, grown, rows_of
from cosim_network.observations import Observation, Servers, StepResult

if TYPE_CHECKING:
    from cosim_agents.tdlb_ddpg.critic import Critic

# Only sampled decisions explore, so that the queues around them stay those of the policy itself.
SAMPLED_SHARE, MOST_SAMPLES_PER_PERIOD, EXPLORING_SHARE = 0.25, 1024, 0.5
PERIODS_PER_LESSON = 10
_NO_SAMPLES = rows_of(Sample, 0)


class Actor(ModelLearner):
    """Places each task on its device, the RSU where it would finish first, or the cloud."""

    Settings: ClassVar[type[ActorSettings]] = ActorSettings
    fitted_settings = ("hidden_units",)
    episodes = 30

    def reset(self) -> None:
        self._demand = no_demand(self.system)
        self._rules = plain_rules(self.system, self.rng.integers(2**64, dtype=np.uint64))
        self._network = dense_of(self.model.policy.layers)
        self._ledger = Ledger(self.system, self._demand.stake, self.settings)
        self._link_updates, self._tasks_seen, self._unlearned_periods = NONE, 0, 0.0

    def act(self, observation: Observation) -> Offloading:
        state, batch = observation.moment.batch_of(observation.tasks)
        return Offloading(self._place(observation, state, batch, new_marks(observation.tasks, self.system.graph)))

    def learn(self, result: StepResult) -> dict[str, float] | None:
        self._ledger.note_outcomes(result)
        self._unlearned_periods += self.system.step_s / self._demand.period_s
        if not self._ledger or (self._unlearned_periods < PERIODS_PER_LESSON - 1e-6 and not result.last):
            return None
        (samples, reward), periods, self._unlearned_periods = self._ledger.settle(), self._unlearned_periods, 0.0
        if not len(samples):
            return None
        self._remember(samples, reward + 1)  # most rewards are near -1, and a network starts near 0
        self.model.algorithm.set_learning_rate(self.settings.learning_rate * (1 - self.progress))
        figures = self.model.algorithm.updated(max(round(periods * self.settings.updates_per_step), 1))
        self._network = dense_of(self.model.policy.layers)
        return {"value_loss": figures["value_loss"]}

    def _place(self, observation: Observation, state: State, batch: Batch, marks: Rows[Mark]) -> Ints:
        """A target for each task."""
        if state.radio.updates != self._link_updates:  # loads, outages and moves change only with the links
            self._link_updates = state.radio.updates
            self._look_at(observation.servers)
            self._demand.devices = grown(self._demand.devices, len(state.devices))
        open_decision(state, batch, self._demand)
        samples = self._sample(observation, marks) if self.training else _NO_SAMPLES
        dispatch(state, batch, self._demand, self._rules, self._network, decision_order(marks), marks, samples)
        return batch.choices["target"][: batch.count].copy()

    def _look_at(self, servers: Servers) -> None:
        self._rules.load = servers.load

    def _sample(self, observation: Observation, marks: Rows[Mark]) -> Rows[Sample]:
        """Mark some decisions to learn from, and let some of those explore."""
        deciding = np.flatnonzero(marks["leader"] == np.arange(len(marks)))
        self._tasks_seen += len(deciding)
        share = min(SAMPLED_SHARE, MOST_SAMPLES_PER_PERIOD * (self._demand.period + 1) / max(self._tasks_seen, 1))
        rows = deciding[self.rng.random(len(deciding)) < share]
        if not len(rows):
            return _NO_SAMPLES
        exploring = self.rng.random(len(rows)) < EXPLORING_SHARE
        choice = np.where(exploring, self.rng.integers(CHOICES, size=len(rows)), UNDECIDED)
        samples, marks["sample"][rows] = rows_of(Sample, len(rows), choice=choice), np.arange(len(rows))
        sample = marks["sample"][marks["leader"]]
        self._ledger.note_decisions(samples, observation.tasks.task_id[sample != NONE], sample[sample != NONE])
        return samples

    def _shared_settings(self) -> dict[str, object]:
        s = self.settings
        return {"hidden": (s.hidden_units,), "batch_rows": s.batch_rows, "buffer_rows": 40_000, "warmup_rows": 1}

    def _remember(self, samples: Rows[Sample], reward: Floats) -> None:
        raise NotImplementedError


class Dqn(Actor):
    """TDLB-DDPG's DQN baseline: the same features and network, with FIFO queues and no merging."""

    model: Model[DQN]

    def build(self, seed: int, device: str) -> None:
        settings = DQNSettings.model_validate(self._shared_settings() | {"huber_delta": WORST_COST})
        self.model = self.new_model(DQN, FEATURES, CHOICES, settings, seed=seed, device=device)

    def _remember(self, samples: Rows[Sample], reward: Floats) -> None:
        self.model.algorithm.add(samples["features"], samples["choice"], reward)


class Ddpg(Actor):
    """TDLB-DDPG's plain DDPG baseline: the same actor, with FIFO queues and no merging."""

    model: Model[DDPG]

    def build(self, seed: int, device: str) -> None:
        settings = DDPGSettings.model_validate(self._shared_settings())
        self.model = self.new_model(
            DDPG, FEATURES, CHOICES, settings, seed=seed, device=device, shares=True, critic_module=self._new_critic
        )

    def _new_critic(self) -> "Critic":
        from cosim_agents.tdlb_ddpg.critic import Critic

        return Critic(self.settings.hidden_units)

    def _remember(self, samples: Rows[Sample], reward: Floats) -> None:
        shares = np.eye(CHOICES)[samples["choice"]]
        self.model.algorithm.add(samples["features"], shares, reward, mask=samples["allowed"])
