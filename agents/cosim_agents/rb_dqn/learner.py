"""The DQN that RB-DQN and its two learning baselines share: the paper's Algorithm 2.

It hands its network to the slot loop for a whole step, and then learns from the step's log.
"""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from cosim_agents.learning.buffers import UniformReplay
from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.models import Model, ModelLearner
from cosim_agents.learning.settings import DQNSettings
from cosim_agents.rb_dqn.spanning import spanning
from cosim_agents.rb_dqn.transitions import Transitions, transitions
from cosim_network.memory import Floats, Longs
from cosim_network.observations import Observation, StepResult
from cosim_network.tdma.device_state import device_inputs
from cosim_network.tdma.features import ACTIONS, FEATURES, allowed
from cosim_network.tdma.interface import SlotNetwork


class SlotLearnerSettings(DQNSettings):
    """What the three share. The paper's table of these is lost."""

    learning_rate: PositiveFloat = 1e-3
    """Adam's step size at first."""
    annealing_updates: PositiveInt = 30_000
    """Updates over which the step size falls to a twentieth."""
    exploration_updates: PositiveInt = 10_000
    """Updates over which exploration falls linearly from its start to its end."""
    updates_per_step: PositiveInt = 100
    """Gradient steps after each step of the simulation."""
    discount: float = Field(0.95, ge=0, le=1)
    """Worth of a reward one slot later."""
    batch_rows: PositiveInt = 128
    """Transitions per gradient step."""
    buffer_rows: PositiveInt = 50_000
    """Transitions kept; the oldest go first."""
    target_period: PositiveInt = 50
    """Updates between copies to the target network."""
    huber_delta: PositiveFloat = 1000
    """TD error beyond which the loss grows linearly. This default leaves the paper's squared error."""
    normalise: Literal["none"] = "none"
    """The slot loop passes the state on as it is."""
    urgency_features: bool = False
    """Ours: see and choose among the most urgent packets, with forecasts, and only where there is a real choice."""
    span_bursts: bool = False
    """Ours: make one transition of each burst, from the choice that began it to the next choice."""
    span_harmless: bool = True
    """With span_bursts, false leaves the bursts that made no packet expire as they are."""


class SlotLearner(ModelLearner):
    """A DQN that gives each slot to one of the devices. A subclass says what it is rewarded for."""

    points = ("slots",)
    episodes = 30
    Settings = SlotLearnerSettings
    settings: SlotLearnerSettings
    fitted_settings: ClassVar[tuple[str, ...]] = ("urgency_features", "span_bursts")
    model: Model[DQN]

    @property
    def every_slot(self) -> bool:
        """The paper's agent decides each slot in which no burst is running, even if nothing waits."""
        return not self.settings.urgency_features

    def fit(self) -> dict[str, object]:
        size = {} if self.settings.urgency_features else {"field.per_rsu": self._devices}
        return super().fit() | size

    def build(self, seed: int, device: str) -> None:
        settings = self.settings
        sizes = (FEATURES, ACTIONS) if settings.urgency_features else (device_inputs(self._devices), self._devices)
        self.model = self.new_model(DQN, *sizes, settings, seed=seed, device=device, buffer=self.buffer_class())

    def buffer_class(self) -> type[UniformReplay] | None:
        """Its replay buffer, if that is not the one that the settings' `replay` names."""
        return None

    def act(self, observation: Observation) -> SlotNetwork:
        epsilon = self.model.algorithm.epsilon if self.training else 0.0
        by_device = not self.settings.urgency_features
        return SlotNetwork(self.model.policy.layers, epsilon, log=self.training, by_device=by_device)

    def learn(self, result: StepResult) -> dict[str, float]:
        assert result.slots is not None and result.system.slots is not None
        settings, dqn = self.settings, self.model.algorithm
        self._counts, self._delay_weight = result.slots.counts, result.system.slots.delay_weight
        steps = transitions(result.slots.log)
        self.remember(spanning(steps, settings.span_harmless) if settings.span_bursts else steps)
        dqn.set_learning_rate(settings.learning_rate * max(1 - dqn.updates / settings.annealing_updates, 0.05))
        return dqn.updated(settings.updates_per_step)

    def remember(self, steps: Transitions) -> None:
        """Put a step's transitions into the replay buffer."""
        self.store(steps, self.reward(steps))

    def reward(self, steps: Transitions) -> Floats:
        """Each transition's reward."""
        raise NotImplementedError

    def store(self, steps: Transitions, reward: Floats) -> Longs:
        """Store (s, a, r, s'), discounted once for each slot between s and s', and return their ids."""
        log, discount = steps.log, self.settings.discount ** steps.gained("slots")
        before, after = log.features.take(steps.start, 0), log.features.take(steps.end, 0)
        next_mask = allowed(after) if self.settings.urgency_features else None
        return self.model.algorithm.add(before, log.action[steps.start], reward, after, discount, next_mask=next_mask)

    @property
    def _devices(self) -> int:
        """The paper's N."""
        return self.system.most_field_devices

    def _weighed(self, sensitive: Floats, media: Floats) -> Floats:
        return self._delay_weight * sensitive + (1 - self._delay_weight) * media

    def _per_slot(self, steps: Transitions, *counts: str) -> Floats:
        """These counts per slot of the step, at each transition's access point.

        Dividing by it turns a sum over packets into a reward whose mean per slot is the mean per packet.
        """
        total = np.maximum(sum(self._counts[count] for count in counts), 1)
        return (total / np.maximum(self._counts["slots"], 1))[steps.log.access_point[steps.start]]

    def _delay(self, steps: Transitions) -> Floats:
        return steps.gained("waited_periods") / self._per_slot(steps, "sensitive_packets")
