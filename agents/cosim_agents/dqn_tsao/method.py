"""DQN-TSAO. Each application is an episode of its own: it waits for some slots, and then runs somewhere."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.agent import Arrays, Learner
from cosim_agents.dqn_tsao.costs import LATER, ON_DEVICE, Pool, outcomes_j
from cosim_agents.dqn_tsao.network import CHOICES, TrainedNetwork, q_module
from cosim_agents.dqn_tsao.scheduler import Decisions, Scheduler
from cosim_agents.dqn_tsao.state import FEATURES, Observer
from cosim_agents.learning.settings import DQNSettings
from cosim_network import settings
from cosim_network.observations import Flags, Floats, Observation, StepResult


class Visits(NamedTuple):
    """A row for each time that an application was decided on."""

    app_id: Any
    features: Any
    allowed: Flags
    choice: Any
    break_even_j: Floats
    """The energy at which its reward is 0: that of its device, less the saving that it displaced."""
    unit_j: Floats


class DqnTsao(Scheduler, Learner):
    """DQN-TSAO: a convolutional DQN picks device, edge, cloud, or a second application in a later slot."""

    episodes = 60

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
        if not self.training:
            return
        from cosim_agents.learning.dqn import DQN

        own = self.settings
        dqn = DQNSettings(
            discount=own.discount, batch_rows=128, buffer_rows=40_000, exploration_updates=1200, epsilon_end=0.03,
            target_period=50, huber_delta=5,
        )  # fmt: skip
        self._dqn = DQN(FEATURES, CHOICES, dqn, seed=seed, device=device, module=partial(q_module, own.hidden))

    def fit(self) -> dict[str, Any]:
        return {name: getattr(self.settings, name) for name in ("forecast", "displacement", "decline", "hidden")}

    def reset(self) -> None:
        super().reset()
        self._observer = Observer(len(self.system.site_xy_m), self.settings.forecast)
        self._visits: list[Visits] = []
        self._charges: list[tuple[Any, Floats]] = []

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
        return (self._dqn.act if self.training else self._network.choose)(self._features[rows], allowed)

    def decide(self, pool: Pool) -> Decisions:
        choice, allowed, displaced_j = decisions = super().decide(pool)
        if self.training:
            break_even_j = pool.estimate.energy_j[:, ON_DEVICE] - self.settings.displacement * displaced_j
            unit_j = np.full(len(choice), self._observer.unit_j)
            self._visits.append(Visits(pool.apps.task_id, self._features, allowed, choice, break_even_j, unit_j))
        return decisions

    def learn(self, result: StepResult) -> dict[str, float]:
        ended = result.outcomes
        app_id = ended["task_id"] - self.system.graph.nodes["position"][ended["node"]]
        self._charges.append((app_id, outcomes_j(result)))
        if result.last and self._visits:
            self._remember()
        self._dqn.optimiser.learning_rate = self.settings.learning_rate * (1 - 0.9 * self.progress)
        return [self._dqn.update() for _ in range(self.settings.updates_per_slot)][-1]

    def _remember(self) -> None:
        """Turn the run's decisions into transitions, now that each application's energy is known."""
        visits: Any = Visits._make(map(np.concatenate, zip(*self._visits, strict=True)))
        order = np.argsort(visits.app_id, kind="stable")
        app_id, features, allowed, choice, break_even_j, unit_j = (column[order] for column in visits)
        spent_j = np.bincount(*map(np.concatenate, zip(*self._charges, strict=True)))[app_id]
        returns = np.append(app_id[1:] == app_id[:-1], False)
        reward = np.where(returns, 0, (break_even_j - spent_j) / unit_j)
        following = np.arange(len(app_id)) + returns
        discount = returns * self.settings.discount
        self._dqn.add(features, choice, reward, features[following], discount, next_mask=allowed[following])

    def save(self) -> Arrays:
        return self._dqn.weights()

    def load(self, arrays: Arrays) -> None:
        if self.training:
            self._dqn.load_weights(arrays)
        else:
            self._network = TrainedNetwork(arrays)

    def save_training(self) -> Arrays:
        return self._dqn.training_state()

    def load_training(self, arrays: Arrays) -> None:
        self._dqn.load_training_state(arrays)
