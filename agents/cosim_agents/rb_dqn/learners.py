"""RB-DQN, and the two learners that its paper compares it with.

All three hand their network to the slot loop for a whole step, and then learn from the step's log. The
network sees an access point's most urgent packets, so one set of weights serves any number of devices.
"""

from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cosim_agents.learning.dqn import DQN
from cosim_agents.learning.models import Model, ModelLearner
from cosim_agents.learning.settings import DQNSettings
from cosim_agents.rb_dqn.backtracking import Transitions, backtrack, store, transitions
from cosim_network.observations import Floats, Observation, StepResult
from cosim_network.tdma.features import ACTIONS, FEATURES
from cosim_network.tdma.interface import SlotNetwork
from cosim_network.tdma.state import SlotLog


class SlotLearnerSettings(DQNSettings):
    """What the three share."""

    learning_rate: PositiveFloat = 4e-3
    """Adam's step size at first."""
    annealing_updates: PositiveInt = 15_000
    """Updates over which the step size falls to a twentieth."""
    updates_per_step: PositiveInt = 100
    """Gradient steps after each step of the simulation."""
    discount: float = Field(0.99, ge=0, le=1)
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
    """The slot loop passes the features on as they are."""


class SlotLearner(ModelLearner):
    """A DQN at the slots point. A subclass says what it is rewarded for."""

    points = ("slots",)
    episodes = 15
    Settings = SlotLearnerSettings
    model: Model[DQN]

    def build(self, seed: int, device: str) -> None:
        self.model = self.new_model(DQN, FEATURES, ACTIONS, self.settings, seed=seed, device=device)

    def act(self, observation: Observation) -> SlotNetwork:
        epsilon = self.model.algorithm.epsilon if self.training else 0.0
        return SlotNetwork(self.model.policy.layers, epsilon, log=self.training)

    def learn(self, result: StepResult) -> dict[str, float]:
        assert result.slots is not None and result.system.slots is not None
        settings, dqn = self.settings, self.model.algorithm
        self._counts, self._delay_weight = result.slots.counts, result.system.slots.delay_weight
        self.remember(result.slots.log)
        dqn.set_learning_rate(settings.learning_rate * max(1 - dqn.updates / settings.annealing_updates, 0.05))
        return dqn.updated(settings.updates_per_step)

    def remember(self, log: SlotLog) -> None:
        """Store a step's transitions."""
        steps = transitions(log, backtracking=False)
        store(self.model.algorithm, steps, self.reward(steps))

    def reward(self, steps: Transitions) -> Floats:
        """Each transition's reward."""
        raise NotImplementedError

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


class RbDqnSettings(SlotLearnerSettings):
    """RB-DQN's own."""

    backtracking: bool = True
    """Charge expired packets to the choice that began the burst, and delete the burst's forced transitions."""
    expiry_weight: NonNegativeFloat = 0.5
    """That charge for each packet (omega_d)."""
    replay: Literal["uniform", "boosted"] = "boosted"
    """boosted gives a charged transition one more priority, until it has been sampled."""
    idle_weight: NonNegativeFloat = 0.1
    """The device term's penalty for an empty slot while a packet waits (omega_a)."""
    deadline_weight: NonNegativeFloat = 0.1
    """The device term's reward for a packet or burst that meets its deadline (omega_b)."""


class RbDqn(SlotLearner):
    """RB-DQN: a DQN for time slots that charges expired packets back to the burst that blocked them."""

    Settings = RbDqnSettings
    fitted_settings = ("backtracking", "replay", "expiry_weight", "idle_weight", "deadline_weight")

    def reward(self, steps: Transitions) -> Floats:
        """The system term, whose mean per slot is minus LTT, plus the device term."""
        jitter = steps.gained("jitter_periods") / self._per_slot(steps, "sensitive_packets")
        lost = (steps.gained("bursts") - steps.gained("bursts_delivered")) / self._per_slot(steps, "bursts")
        system = -self._weighed(self._delay(steps) + jitter, lost)
        in_time = steps.gained("sensitive_delivered") + steps.gained("bursts_delivered")
        return system + self.settings.deadline_weight * in_time - self.settings.idle_weight * steps.idled

    def remember(self, log: SlotLog) -> None:
        steps = transitions(log, self.settings.backtracking)
        ids = store(self.model.algorithm, steps, self.reward(steps))
        if self.settings.backtracking:
            backtrack(self.model.algorithm, steps, ids, self.settings.expiry_weight)


class SlotDqn(SlotLearner):
    """A DQN for time slots with uniform replay, rewarded on delay and throughput."""

    def reward(self, steps: Transitions) -> Floats:
        throughput = steps.gained("delivered_slots") / self._per_slot(steps, "offered_slots")
        return self._weighed(-self._delay(steps), throughput)


class SlotD3qnSettings(SlotLearnerSettings):
    """D3QN's own."""

    double: bool = True
    """Choose the next action with the online network, and value it with the target network."""
    dueling: bool = True
    """Split the last layer into the state's value and each action's advantage."""


class SlotD3qn(SlotLearner):
    """A dueling double DQN for time slots with uniform replay, rewarded on delay and reliability."""

    Settings = SlotD3qnSettings

    def reward(self, steps: Transitions) -> Floats:
        ended = steps.gained("sensitive_packets") + steps.gained("bursts")
        lost = ended - steps.gained("sensitive_delivered") - steps.gained("bursts_delivered")
        return -self._weighed(self._delay(steps), lost / self._per_slot(steps, "sensitive_packets", "bursts"))
