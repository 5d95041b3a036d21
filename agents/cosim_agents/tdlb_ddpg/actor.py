"""What TDLB-DDPG and its baselines share: one small network that places every task, and its training."""

from typing import Any, ClassVar

import numpy as np

from cosim_agents.agent import Arrays, Learner
from cosim_agents.learning.policy import Policy
from cosim_agents.learning.settings import DDPGSettings, DQNSettings
from cosim_agents.tdlb_ddpg.classification import UNDECIDED
from cosim_agents.tdlb_ddpg.credit import WORST_COST, Ledger
from cosim_agents.tdlb_ddpg.demand import Demand, open_demand, stakes
from cosim_agents.tdlb_ddpg.dispatch import CHOICES, FEATURES, SAMPLE, dispatch
from cosim_agents.tdlb_ddpg.rules import Rules, decision_order, no_rules
from cosim_agents.tdlb_ddpg.settings import ActorSettings
from cosim_network.actions import LOCAL, Offloading
from cosim_network.observations import Observation, StepResult

# Only sampled decisions explore, so that the queues around them stay those of the policy itself.
SAMPLED_SHARE, MOST_SAMPLES, EXPLORING_SHARE = 0.25, 1024, 0.5
STEPS_PER_LESSON = 10


class Actor(Learner):
    """Places each task on its device, the RSU where it would finish first, or the cloud."""

    Settings: ClassVar[type[ActorSettings]] = ActorSettings
    episodes = 30

    def build(self, seed: int, device: str) -> None:
        if self.training:
            s = self.settings
            shared = {"hidden": (s.hidden_units,), "batch_rows": s.batch_rows, "buffer_rows": 40_000, "warmup_rows": 1}
            self._learner = self._new_learner(shared, seed, device)
            self._act_on(self.save())

    def fit(self) -> dict[str, Any]:
        return {"hidden_units": self.settings.hidden_units}

    def reset(self) -> None:
        self._stake = stakes(self.system.graph)
        self._demand: Demand | None = None
        self._ledger = Ledger(self.system, self._stake, self.settings)

    def act(self, observation: Observation) -> Offloading:
        if not observation.tasks.rows:
            return Offloading(LOCAL)
        return Offloading(self._place(observation, decision_order(observation), no_rules(observation)))

    def learn(self, result: StepResult) -> dict[str, float] | None:
        self._ledger.note_outcomes(result)
        steps = result.step % STEPS_PER_LESSON + 1
        if steps < STEPS_PER_LESSON and not result.last:
            return None
        samples, reward = self._ledger.settle()
        if not len(samples):
            return None
        # Most rewards are near -1, and a network starts near 0.
        self._remember(samples, reward + 1)
        for optimiser in self._optimisers():
            optimiser.learning_rate = self.settings.learning_rate * (1 - self.progress)
        losses = [self._learner.update()["value_loss"] for _ in range(steps * self.settings.updates_per_step)]
        self._act_on(self.save())
        return {"value_loss": float(np.mean(losses))}

    def save(self) -> Arrays:
        return self._learner.weights()

    def load(self, arrays: Arrays) -> None:
        self._act_on(arrays)
        if self.training:
            self._learner.load_weights(arrays)

    def save_training(self) -> Arrays:
        return self._learner.training_state()

    def load_training(self, arrays: Arrays) -> None:
        self._learner.load_training_state(arrays)
        self._act_on(self.save())

    def _place(self, observation: Observation, order: Any, rules: Rules) -> Any:
        sample_of, samples = np.full(len(order), -1), np.zeros(0, SAMPLE)
        if self.training:
            deciding = np.flatnonzero(rules.leader == np.arange(len(order)))
            samples = np.zeros(min(int(SAMPLED_SHARE * len(deciding)) + 1, MOST_SAMPLES), SAMPLE)
            exploring = self.rng.random(len(samples)) < EXPLORING_SHARE
            samples["choice"] = np.where(exploring, self.rng.integers(CHOICES, size=len(samples)), UNDECIDED)
            sample_of[self.rng.choice(deciding, len(samples), replace=False)] = np.arange(len(samples))
            sample = sample_of[rules.leader]
            self._ledger.note_decisions(samples, observation.tasks.task_id[sample >= 0], sample[sample >= 0])
        self._demand = open_demand(observation, self._stake, self._demand)
        return dispatch(observation, order, rules, self._demand, self._layers, sample_of, samples)

    def _act_on(self, weights: Arrays) -> None:
        self._layers = Policy(weights, FEATURES, CHOICES).layers

    def _new_learner(self, settings: dict[str, Any], seed: int, device: str) -> Any:
        raise NotImplementedError

    def _remember(self, samples: Any, reward: Any) -> None:
        raise NotImplementedError

    def _optimisers(self) -> list[Any]:
        raise NotImplementedError


class Dqn(Actor):
    """TDLB-DDPG's DQN baseline: the same features and network, with FIFO queues and no merging."""

    def _new_learner(self, settings: dict[str, Any], seed: int, device: str) -> Any:
        from cosim_agents.learning.dqn import DQN

        return DQN(FEATURES, CHOICES, DQNSettings(**settings, huber_delta=WORST_COST), seed=seed, device=device)

    def _remember(self, samples: Any, reward: Any) -> None:
        self._learner.add(samples["features"], samples["choice"], reward)

    def _optimisers(self) -> list[Any]:
        return [self._learner.optimiser]


class Ddpg(Actor):
    """TDLB-DDPG's plain DDPG baseline: the same actor, with FIFO queues and no merging."""

    def _new_learner(self, settings: dict[str, Any], seed: int, device: str) -> Any:
        from cosim_agents.learning.ddpg import DDPG
        from cosim_agents.tdlb_ddpg.critic import Critic

        return DDPG(
            FEATURES, CHOICES, DDPGSettings(**settings), seed=seed, device=device, shares=True,
            critic_module=lambda: Critic(self.settings.hidden_units),
        )  # fmt: skip

    def _remember(self, samples: Any, reward: Any) -> None:
        self._learner.add(samples["features"], np.eye(CHOICES)[samples["choice"]], reward, mask=samples["allowed"])

    def _optimisers(self) -> list[Any]:
        return [self._learner.actor_optimiser, self._learner.critic_optimiser]
