"""DQN-TSAO. Each application is an episode of its own: it waits for some slots, and then runs somewhere."""

from functools import partial

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.dqn_tsao.metrics import outcomes_j
from cosim_agents.dqn_tsao.network import CHOICES, ConvolutionalPolicy, q_module
from cosim_agents.dqn_tsao.pool import LATER, ON_DEVICE, TO_CLOUD, TO_EDGE, Pool
from cosim_agents.dqn_tsao.scheduler import Decisions, Scheduler, Selection
from cosim_agents.dqn_tsao.state import FEATURES, Observer
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.journal import Journal, last_rows, successors
from cosim_agents.learning.models import Model, ModelLearner
from cosim_agents.learning.settings import DQNSettings
from cosim_agents.learning.state import Arrays
from cosim_network import settings
from cosim_network.memory import Flags, Floats, Longs
from cosim_network.observations import Observation, StepResult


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
        self.barred = () if self.settings.reapply else (LATER,)

    def survey(self, observation: Observation, barred: tuple[int, ...]) -> Pool:
        pool = super().survey(observation, barred)
        self._features, self._time_s = self._observer.features(observation, pool), observation.time_s
        return pool

    def with_channel(self, pool: Pool) -> Flags:
        if self.settings.decline:
            return pool.possible
        allowed, keen = pool.possible.copy(), pool.best_saving_j > 0
        allowed[keen, ON_DEVICE] = allowed[keen, LATER] = False
        return allowed

    def choose(self, pool: Pool, rows: Selection, allowed: Flags) -> Longs:
        return (self.model.algorithm.act if self.training else self.model.policy.choose)(self._features[rows], allowed)

    def decide(self, pool: Pool) -> Decisions:
        decisions = super().decide(pool)
        if self.training:
            self._visits.note(
                **decisions._asdict(),
                app_id=pool.apps.task_id,
                features=self._features,
                place=pool.site + 1j * self._time_s,
                saving_j=pool.saving_j,
                upload_s=pool.upload_s,
                local_j=pool.energy_j[:, ON_DEVICE],
                unit_j=np.full(pool.apps.rows, self._observer.unit_j),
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
        saved_j = visit["local_j"] - spent_j - self.settings.displacement * displaced_j(visit, self.system.step_s)
        reward, discount = last * saved_j / visit["unit_j"], ~last * self.settings.discount
        self.model.algorithm.add(
            features, visit["choice"], reward, features[following], discount, next_mask=visit["allowed"][following]
        )


def displaced_j(visit: Arrays, step_s: float) -> Floats:
    """For each visit that took a channel, the saving of the first application that its site refused meanwhile.

    That is while its upload was expected to last, and within a slot's time. `place` is site + i * time.
    """
    place, choice, refused = visit["place"], visit["choice"], np.flatnonzero(visit["first_refused"])
    refused = refused[np.argsort(place[refused], kind="stable")]
    lost_j = np.append(visit["saving_j"][refused, visit["wish"][refused]], 0)
    first = place[refused].searchsorted(place)
    gap = np.append(place[refused], -1)[first] - place
    held_s = np.minimum(visit["upload_s"][np.arange(len(choice)), choice % LATER], step_s * (1 - 1e-9))
    took = (choice == TO_EDGE) | (choice == TO_CLOUD)
    return np.where(took & (gap.real == 0) & (gap.imag <= held_s), lost_j[first], 0)
