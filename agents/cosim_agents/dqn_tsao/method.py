"""DQN-TSAO. Each application is an episode of its own: it waits for some slots, and then runs somewhere."""

from functools import partial
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.dqn_tsao.costs import LATER, ON_DEVICE, Pool, outcomes_j
from cosim_agents.dqn_tsao.network import CHOICES, ConvolutionalPolicy, q_module
from cosim_agents.dqn_tsao.scheduler import Decisions, Scheduler
from cosim_agents.dqn_tsao.state import FEATURES, Observer
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.journal import Journal, last_rows, successors
from cosim_agents.learning.models import Model, ModelLearner
from cosim_agents.learning.settings import DQNSettings
from cosim_network import settings
from cosim_network.observations import Flags, Observation, StepResult


class DqnTsao(Scheduler, ModelLearner):
    """DQN-TSAO: a convolutional DQN picks device, edge, cloud, or a second application in a later slot."""

    episodes = 60
    fitted_settings = ("forecast", "displacement", "decline", "hidden")
    policy_class = ConvolutionalPolicy
    model: Model[DQN]

    class Settings(settings.Settings):
        reapply: bool = True
        """Let a task wait in the buffer pool, and apply again."""
        forecast: bool = True
        """Show the network its site's latest slots, and a forecast of the next."""
        displacement: bool = True
        """Take the saving of the task that it displaces off a task's reward."""
        decline: bool = False
        """Beyond the paper: a task that would save energy may pass up the channel that its priority wins."""
        hidden: tuple[PositiveInt, ...] = (160, 160, 160)
        """Widths of the layers after the convolution."""
        learning_rate: PositiveFloat = 1e-3
        """Adam's step size at the start. It falls linearly to a tenth."""
        discount: float = Field(0.95, ge=0, le=1)
        """Worth of a saving one slot later."""
        updates_per_slot: PositiveInt = 2
        """Gradient steps, of 128 decisions each."""

    def build(self, seed: int, device: str) -> None:
        own = self.settings
        dqn = DQNSettings(
            discount=own.discount, batch_rows=128, buffer_rows=40_000, exploration_updates=1200, epsilon_end=0.03,
            target_period=50, huber_delta=5,
        )  # fmt: skip
        module = partial(q_module, own.hidden)
        self.model = self.new_model(DQN, FEATURES, CHOICES, dqn, seed=seed, device=device, module=module)

    def reset(self) -> None:
        super().reset()
        self._observer = Observer(len(self.system.site_xy_m), self.settings.forecast)
        self._visits, self._charges = Journal(), Journal()

    def survey(self, observation: Observation) -> Pool:
        pool = super().survey(observation)
        pool.possible[:, LATER] &= self.settings.reapply
        self._features = self._observer.features(observation, pool)
        return pool

    def allowed(self, pool: Pool, has_channel: Flags) -> Flags:
        allowed = super().allowed(pool, has_channel)
        if not self.settings.decline:
            served = has_channel & (pool.saving_j.max(axis=1) > 0)
            allowed[served, ON_DEVICE] = allowed[served, LATER] = False
        return allowed

    def choose(self, pool: Pool, rows: Any, allowed: Flags) -> Any:
        return (self.model.algorithm.act if self.training else self.model.policy.choose)(self._features[rows], allowed)

    def decide(self, pool: Pool) -> Decisions:
        choice, allowed, displaced_j = decisions = super().decide(pool)
        if self.training:
            self._visits.note(
                app_id=pool.apps.task_id,
                features=self._features,
                allowed=allowed,
                choice=choice,
                break_even_j=pool.estimate.energy_j[:, ON_DEVICE] - self.settings.displacement * displaced_j,
                unit_j=np.full(len(choice), self._observer.unit_j),
            )
        return decisions

    def learn(self, result: StepResult) -> dict[str, float]:
        ended, dqn = result.outcomes, self.model.algorithm
        app_id = ended["task_id"] - self.system.graph.nodes["position"][ended["node"]]
        self._charges.note(app_id=app_id, energy_j=outcomes_j(result))
        if result.last and self._visits:
            self._remember()
        dqn.set_learning_rate(self.settings.learning_rate * (1 - 0.9 * self.progress))
        return dqn.updated(self.settings.updates_per_slot)

    def _remember(self) -> None:
        """Turn the run's decisions into transitions, now that each application's energy is known."""
        visit, charge = self._visits.take(), self._charges.take()
        features, (following, last) = visit["features"], successors(visit["app_id"])
        row = last_rows(visit["app_id"], charge["app_id"])
        spent_j = np.bincount(row[row >= 0], charge["energy_j"][row >= 0], len(last))
        reward, discount = last * (visit["break_even_j"] - spent_j) / visit["unit_j"], ~last * self.settings.discount
        self.model.algorithm.add(
            features, visit["choice"], reward, features[following], discount, next_mask=visit["allowed"][following]
        )
