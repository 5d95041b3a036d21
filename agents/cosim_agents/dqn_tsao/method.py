"""DQN-TSAO, after the paper's Algorithm 1. Our additions are switches, which are off here."""

from functools import partial

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.dqn_tsao.cost_state import CostState
from cosim_agents.dqn_tsao.history import History
from cosim_agents.dqn_tsao.metrics import outcomes_j
from cosim_agents.dqn_tsao.network import ConvolutionalDQN, ConvolutionalPolicy
from cosim_agents.dqn_tsao.pool import LATER, OFFLOAD, ON_DEVICE, TO_CLOUD, TO_EDGE, Pool
from cosim_agents.dqn_tsao.scheduler import Decisions, Scheduler, Selection
from cosim_agents.dqn_tsao.state import PaperState
from cosim_agents.dqn_tsao.transitions import along_each_application, along_the_line, displaced_j, is_repeat, saved_j
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.journal import Journal
from cosim_agents.learning.models import Model, ModelLearner
from cosim_agents.learning.settings import DQNSettings
from cosim_agents.periods import period_s
from cosim_network.actions import Admission
from cosim_network.admission import places_in_line
from cosim_network.kernel.building import nanoseconds
from cosim_network.memory import Flags, Longs
from cosim_network.observations import Observation, StepResult
from cosim_network.settings import Settings as BaseSettings

EDGE_LATER, CLOUD_LATER = LATER, LATER + 1
"""With `TO_EDGE` and `TO_CLOUD`, these are Eq. 13's actions. `ON_DEVICE` is the fifth."""
_SQUARED = 1e9  # no error is so large, so the loss is Eq. 16's


class DqnTsao(Scheduler, ModelLearner):
    """The paper's DQN-TSAO: a convolutional DQN sends each task to the edge or the cloud, in this slot or the next."""

    episodes = 40
    fitted_settings = ("forecast", "displacement", "decline", "estimates", "replan", "charge_winners", "hidden")
    model: Model[DQN]

    class Settings(BaseSettings):
        reapply: bool = True
        """Let a task wait in the buffer pool, and apply again."""
        forecast: bool = True
        """Show the network a forecast of the next slot's tasks."""
        displacement: bool = True
        """Take the saving of the task that it displaces off a task's reward."""
        decline: bool = True
        """As in Eq. 13, a task may pass up the channel that its priority wins. False makes it send."""
        estimates: bool = False
        """Ours: in place of Eq. 12, show the task's estimated savings and delays, and its rank among its rivals."""
        replan: bool = False
        """Ours: a task that waits decides anew in each slot, and learns from its own future, not the next task's."""
        charge_winners: bool = False
        """Ours: a first application, too, pays for the task that it displaces."""
        hidden: tuple[PositiveInt, ...] = (160, 160, 160)
        """Widths of the layers after the convolution."""
        learning_rate: PositiveFloat = 1e-3
        """Adam's step size at the start. It falls linearly to a tenth."""
        discount: float = Field(0.8, ge=0, le=1)
        """Worth of the next decision's value, and of a saving one slot later."""
        updates_per_slot: PositiveInt = 3
        """Gradient steps, of 128 decisions each."""

    settings: Settings

    def build(self, seed: int, device: str) -> None:
        own = self.settings
        shape, actions = (CostState if own.estimates else PaperState).shape, 1 + (LATER if own.replan else CLOUD_LATER)
        dqn = DQNSettings(
            hidden=own.hidden, discount=own.discount, batch_rows=128, buffer_rows=40_000, exploration_updates=1200,
            epsilon_end=0.03, target_period=50, huber_delta=_SQUARED,
            normalise="none" if own.estimates else "min-max",
        )  # fmt: skip
        learner = ConvolutionalDQN(shape, actions, dqn, seed) if self.training else None
        self.model = Model(partial(ConvolutionalPolicy, shape, actions, dqn), learner)

    def reset(self) -> None:
        super().reset()
        own, self._history = self.settings, History(len(self.system.site_xy_m))
        self._state = (CostState if own.estimates else PaperState)(self.system, self._history, own.forecast)
        self._visits, self._endings = Journal(), Journal()
        self._due, self._buffered = dict[int, int](), dict[int, int]()  # the targets of second applications, by task
        self.barred = () if own.reapply else (LATER,)

    def survey(self, observation: Observation, barred: tuple[int, ...]) -> Pool:
        """Observe the state, and find the actions that meet the conditions for offloading."""
        pool = super().survey(observation, barred)
        if pool.slot.number != self._history.slot:
            self._due, self._buffered = self._buffered, {}
        self._history.observe(pool)
        self._features = self._state.features(observation, pool)
        # Those that apply for the second time have their target already.
        self._target = np.array([self._due.pop(task_id, ON_DEVICE) for task_id in pool.apps.task_id.tolist()])
        if self.settings.replan:
            return pool
        saves = pool.saving_j[:, OFFLOAD] > 0  # in time, and worth executing
        possible = np.concatenate([pool.possible[:, :1], saves, saves & pool.possible[:, LATER:]], axis=1)
        if (again := self._target != ON_DEVICE).any():
            possible[again, 1:] &= self._target[again, None] == np.arange(1, CLOUD_LATER + 1)
        return pool._replace(possible=possible)

    def with_channel(self, pool: Pool) -> Flags:
        may_decline = self.settings.decline & (pool.free < np.inf)  # without a limit, it would help nobody
        bound = (self._target != ON_DEVICE) | ((pool.best_saving_j > 0) & ~may_decline)
        if not bound.any():
            return pool.possible
        allowed, bound = pool.possible.copy(), bound & pool.possible[:, OFFLOAD].any(axis=1)
        allowed[bound, ON_DEVICE] = allowed[bound, LATER:] = False
        return allowed

    def choose(self, pool: Pool, rows: Selection, allowed: Flags) -> Longs:
        return (self.model.algorithm.act if self.training else self.model.policy.choose)(self._features[rows], allowed)

    def decide(self, pool: Pool) -> Decisions:
        state = self._state
        decisions = self._in_turn(pool, state) if isinstance(state, PaperState) else super().decide(pool)
        if not self.settings.replan and (later := decisions.choice >= LATER).any():
            targets = decisions.choice[later] - EDGE_LATER + TO_EDGE
            self._buffered.update(zip(pool.apps.task_id[later].tolist(), targets.tolist(), strict=True))
        if self.training:
            self._visits.note(
                **decisions._asdict(),
                app_id=pool.apps.task_id,
                features=self._features,
                place=pool.site + 1j * pool.time_s,
                priority=pool.priority,
                saving_j=pool.saving_j,
                upload_s=pool.upload_s,
                local_j=pool.energy_j[:, ON_DEVICE],
                unit_j=np.full(pool.apps.rows, self._history.unit_j),
            )
        return decisions

    def _in_turn(self, pool: Pool, state: PaperState) -> Decisions:
        """A site's tasks act one after another by priority, and each sees the channels as those before left them."""
        site, allowed, choice = pool.site, self.with_channel(pool).copy(), np.zeros(len(pool.site), int)
        free, full = np.zeros(site.max() + 1), np.zeros(len(site), bool)
        free[site] = pool.free
        acts = allowed[:, TO_EDGE:].any(axis=1)
        # Those that need no channel all act in the first turn.
        turn = np.where(acts, places_in_line(site, acts & (pool.free < np.inf), pool.priority), -1)
        for number in range(turns := turn.max() + 1):
            rows = np.flatnonzero(turn == number)
            at = site[rows]
            if len(refused := rows[free[at] < 1]):
                full[refused], allowed[refused] = True, pool.possible[refused]
                allowed[refused, OFFLOAD] = False
            if number:
                state.show_channels(self._features, rows, at, free[at])
            choice[rows] = chosen = self.choose(pool, rows, allowed[rows])
            free[at] -= (chosen == TO_EDGE) | (chosen == TO_CLOUD)
            state.book(at[chosen >= LATER])
        first = full & (pool.best_saving_j > 0)
        if turns > 1:
            first &= places_in_line(site, first, pool.priority) == 0
        return Decisions(choice, allowed, first, wish=pool.saving_j.argmax(axis=1))

    def admission(self, pool: Pool, waits: Flags) -> Admission:
        if self.settings.replan:
            return super().admission(pool, waits)
        return Admission(waits[pool.of_task], pool.priority[pool.of_task])  # always until the very next slot

    def learn(self, result: StepResult) -> dict[str, float]:
        ended, dqn, own = result.outcomes, self.model.algorithm, self.settings
        app_id = ended["task_id"] - self.system.graph.nodes["position"][ended["node"]]
        self._endings.note(app_id=app_id, energy_j=outcomes_j(result))
        if result.last and self._visits:
            self._remember()
        step_ns, slot_ns = nanoseconds(self.system.step_s), nanoseconds(period_s(self.system))
        slots = (result.step + 1) * step_ns // slot_ns - result.step * step_ns // slot_ns
        dqn.set_learning_rate(own.learning_rate * (1 - 0.9 * self.progress))
        return dqn.updated(own.updates_per_slot * slots)

    def _remember(self) -> None:
        """Store the run's transitions. The reward is r = E(t) - E(t'): a task's saving, less that of the displaced."""
        visit, own = self._visits.take(), self.settings
        pays = own.displacement & (own.charge_winners | is_repeat(visit))
        gain_j = saved_j(visit, self._endings.take()) - pays * displaced_j(visit, period_s(self.system))
        link = along_each_application if own.replan else along_the_line
        now, reward, then, discount = link(visit, gain_j / visit["unit_j"], own.discount)
        features, allowed = visit["features"], visit["allowed"]
        self.model.algorithm.add(
            features[now], visit["choice"][now], reward, features[then], discount, next_mask=allowed[then]
        )
