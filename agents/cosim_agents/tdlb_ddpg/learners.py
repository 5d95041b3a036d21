"""Algorithm 1 without TDLB-DDPG's four rules. That is the paper's DDPG baseline or, with Q-learning, its DQN."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from cosim_agents.agent import Arrays
from cosim_agents.learning.ddpg import DDPG
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.models import Model, ModelLearner
from cosim_agents.learning.policy import masked
from cosim_agents.learning.settings import DDPGSettings, DQNSettings
from cosim_agents.tdlb_ddpg.experience import Experience, Transitions
from cosim_agents.tdlb_ddpg.marks import AT_RSU, CHOICES, Mark, new_marks
from cosim_agents.tdlb_ddpg.plus.credit import WORST_COST
from cosim_agents.tdlb_ddpg.plus.features import FEATURES
from cosim_agents.tdlb_ddpg.plus.placing import CostLearner
from cosim_agents.tdlb_ddpg.settings import DdpgSettings, DqnSettings, OffloaderSettings
from cosim_agents.tdlb_ddpg.state import INPUTS, Cells, groups_and_states, load_info, send
from cosim_network.actions import Offloading
from cosim_network.kernel.state import Batch, State
from cosim_network.memory import NONE, Flags, Floats, Ints, Rows
from cosim_network.observations import Observation, Servers, StepResult

if TYPE_CHECKING:
    from cosim_agents.tdlb_ddpg.plus.critic import Critic

REWARD_MEMORY_SLOTS = 500


class Offloader(ModelLearner):
    """Places each task, or each group of them, on its device, on a nearby RSU or in the cloud."""

    Settings: ClassVar[type[OffloaderSettings]] = OffloaderSettings
    settings: OffloaderSettings
    fitted_settings = ("estimates", "hidden_layers", "hidden_units")
    episodes = 2000

    def __init__(self) -> None:
        self._usual_reward = np.zeros(2)  # a running mean, and the number of slots that it is over

    def reset(self) -> None:
        """Lines 5 and 6."""
        self._cells, self._link_updates = Cells(key=self.rng.integers(2**64, dtype=np.uint64)), NONE
        self._plus = (
            CostLearner(self, self.settings, self.remember, self._cells.key) if self.settings.estimates else None
        )
        if self.training and not self._plus:
            if self.system.steps < 2:
                raise ValueError("an episode needs at least 2 steps, as a transition ends in the next one")
            self._experience, self._noise = Experience(self.system, self.rng), self._new_noise()

    def act(self, observation: Observation) -> Offloading:
        state, batch = observation.moment.batch_of(observation.tasks)
        return Offloading(self._place(observation, state, batch, new_marks(observation.tasks, self.system.graph)))

    def _place(self, observation: Observation, state: State, batch: Batch, marks: Rows[Mark]) -> Ints:
        """Lines 10 to 12: a target for each task."""
        if state.radio.updates != self._link_updates:  # loads, outages and moves change only with the links
            self._link_updates = state.radio.updates
            self._look_at(observation)
        if self._plus:
            return self._plus.place(observation, state, batch, marks)

        groups, states = groups_and_states(state, batch, self._cells, marks)
        allowed = self._allowed[groups["cell"]]
        if self.training:
            scores = self.model.algorithm.network(states) + self._noise[groups["cell"], groups["type"]]
        else:
            scores = self.model.policy.outputs(states)
        choices = masked(scores, allowed).argmax(axis=1)
        send(state, batch, self._cells, marks, groups, choices)
        if self.training:
            self._experience.note(observation.tasks.device, marks["cell"], groups, states, choices, allowed)
        return batch.choices["target"][: batch.count].copy()

    def learn(self, result: StepResult) -> dict[str, float] | None:
        """Lines 14 to 19. The last five are the algorithm's `update`."""
        if self._plus:
            return self._plus.learn(result)
        for transitions in self._experience.after(result):
            self.remember(transitions._replace(reward=self._rescaled(transitions.reward)))
        figures = self.model.algorithm.updated(self.settings.updates_per_step)
        if (result.step + 1) % self.settings.noise_steps == 0:
            self._noise = self._new_noise()
        if result.last and self._experience.slot_rewards:
            figures["rsu_reward"] = float(np.mean(self._experience.slot_rewards))
        return figures

    def remember(self, transitions: Transitions) -> None:
        """Put these `transitions` into the replay buffer."""
        raise NotImplementedError

    def running_arrays(self) -> Arrays:
        return {} if self.settings.estimates else {"usual_reward": self._usual_reward}

    def _rescaled(self, reward: Floats) -> Floats:
        """Rewards as gains over their running mean.

        Neither a shift nor a scale changes which policy is best. Without the shift, Q would have to reach a hundred
        times the reward, and the differences between actions would be lost in its errors.
        """
        mean, slots = self._usual_reward[0], min(self._usual_reward[1] + 1, REWARD_MEMORY_SLOTS)
        mean += (reward.mean() - mean) / slots
        self._usual_reward[:] = mean, slots
        return (reward - mean) / max(-mean, 1e-9)

    def _look_at(self, observation: Observation) -> None:
        odds, barred_site = self._weigh(observation.servers)
        if self._plus:
            self._plus.look_at(observation, (odds, barred_site))
            return
        self._cells.load_info, self._cells.odds = load_info(observation), np.append(odds, 0)[observation.cells.servers]
        self._allowed = np.ones((len(self._cells.odds), CHOICES), bool)
        self._allowed[:, AT_RSU] = self._cells.odds.any(axis=1) & ~barred_site[:-1]

    def _weigh(self, servers: Servers) -> tuple[Floats, Flags]:
        """Each server's odds of being drawn, and the sites whose devices may use none. The last site is no coverage."""
        return np.ones(self.system.servers), np.zeros(len(self.system.site_xy_m) + 1, bool)

    def _new_noise(self) -> Floats:
        """What is added to the network's outputs in the next slots, for each cell, type and choice.

        A cell's reward is a mean over hundreds of tasks, in which the noise of a single one would leave no trace.
        """
        raise NotImplementedError

    def _exploration(self, first: float, last: float) -> tuple[float, tuple[int, int, int]]:
        """How much to explore by now, and the shape of the noise."""
        amount = first + (last - first) * min(self.progress / self.settings.exploration_share, 1)
        return amount, (len(self.system.site_xy_m), len(self.system.type_names), CHOICES)

    def _sizes(self) -> tuple[int, dict[str, object]]:
        """The number of inputs, and the settings that DQN and DDPG have in common."""
        s = self.settings
        shared = s.model_dump(include={"learning_rate", "discount", "batch_rows", "buffer_rows"})
        shared |= {"hidden": (s.hidden_units,) * s.hidden_layers, "warmup_rows": 1 if s.estimates else s.batch_rows}
        return FEATURES if s.estimates else INPUTS, shared


class Dqn(Offloader):
    """TDLB-DDPG's DQN baseline: the paper's state and reward, with FIFO queues and no merging."""

    Settings = DqnSettings
    settings: DqnSettings
    model: Model[DQN]

    def build(self, seed: int, device: str) -> None:
        inputs, shared = self._sizes()
        settings = DQNSettings.model_validate(
            shared | {"target_period": self.settings.target_period, "huber_delta": WORST_COST}
        )
        self.model = self.new_model(DQN, inputs, CHOICES, settings, seed=seed, device=device)

    def remember(self, transitions: Transitions) -> None:
        state, choice, reward, next_state, _, next_allowed = transitions
        self.model.algorithm.add(state, choice, reward, next_state, next_mask=next_allowed)

    def _new_noise(self) -> Floats:
        epsilon, shape = self._exploration(*self.settings.epsilon)
        return 1e9 * self.rng.random(shape) * (self.rng.random((*shape[:2], 1)) < epsilon)


class Ddpg(Offloader):
    """TDLB-DDPG's DDPG baseline: the paper's state and reward, with FIFO queues and no merging.

    The actor's action is a share for each of the three choices. The largest is taken, and stored as the whole action.
    """

    Settings: ClassVar[type[DdpgSettings]] = DdpgSettings
    settings: DdpgSettings
    model: Model[DDPG]

    def build(self, seed: int, device: str) -> None:
        """Lines 1 to 3."""
        inputs, shared = self._sizes()
        # The penalty keeps the actor's outputs within reach of the noise.
        critic, penalty = (self._linear_critic, 1e-3) if self.settings.estimates else (None, 1e-2)
        settings = DDPGSettings.model_validate(shared | {"tau": self.settings.tau, "saturation_penalty": penalty})
        self.model = self.new_model(
            DDPG, inputs, CHOICES, settings, seed=seed, device=device, shares=True, critic_module=critic
        )

    def remember(self, transitions: Transitions) -> None:
        state, choice, reward, next_state, allowed, next_allowed = transitions
        action = np.eye(CHOICES)[choice]
        self.model.algorithm.add(state, action, reward, next_state, mask=allowed, next_mask=next_allowed)

    def _new_noise(self) -> Floats:
        deviation, shape = self._exploration(*self.settings.noise)
        return deviation * self.rng.standard_normal(shape)

    def _linear_critic(self) -> "Critic":
        from cosim_agents.tdlb_ddpg.plus.critic import Critic

        return Critic(self.settings.hidden_units)
