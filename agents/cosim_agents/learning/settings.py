"""Hyperparameters of the learners."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from cosim_network.settings import Settings

Scaling = Literal["none", "min-max"]


class LearnerSettings(Settings):
    """What every learner takes."""

    hidden: tuple[PositiveInt, ...] = (64, 64)
    """Widths of the hidden ReLU layers."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's step size."""
    discount: float = Field(0.99, ge=0, le=1)
    """Worth of a reward one step later, for transitions that bring no discount of their own."""
    batch_rows: PositiveInt = 64
    """Transitions per gradient step."""
    normalise: Scaling = "none"
    """min-max rescales inputs by their least and greatest values so far, which are saved with the weights."""


class ReplaySettings(LearnerSettings):
    """What DQN and DDPG share."""

    replay: Literal["uniform", "ranked", "boosted"] = "uniform"
    """Sample transitions evenly, by the rank of their TD error, or by priorities that the agent raises."""
    buffer_rows: PositiveInt = 100_000
    """Transitions kept; the oldest go first."""
    warmup_rows: PositiveInt = 500
    """Transitions gathered with random actions before learning starts."""
    exploration_updates: PositiveInt = 5000
    """Updates over which exploration falls linearly from its start to its end."""
    rank_exponent: float = Field(0.7, ge=0)
    """Ranked replay samples in proportion to (1 / rank) to this power (zeta)."""
    importance_exponent: float = Field(0.5, ge=0, le=1)
    """How much of ranked replay's bias the importance weights undo: 0 none, 1 all."""


class DQNSettings(ReplaySettings):
    """Deep Q-learning. `double` with `dueling` is D3QN."""

    epsilon_start: float = Field(1.0, ge=0, le=1)
    """Chance of a random action when learning starts."""
    epsilon_end: float = Field(0.05, ge=0, le=1)
    """Chance of a random action once exploration has decayed."""
    target_period: PositiveInt = 100
    """Updates between copies to the target network."""
    huber_delta: PositiveFloat = 1.0
    """TD error beyond which the loss grows linearly. Below the rewards' spread, Q tends to their median."""
    double: bool = False
    """Choose the next action with the online network, and value it with the target network."""
    dueling: bool = False
    """Split the last layer into the state's value and each action's advantage."""


class DDPGSettings(ReplaySettings):
    """Deep deterministic policy gradient."""

    actor_learning_rate: PositiveFloat | None = None
    """The actor's step size, if it differs from `learning_rate`."""
    tau: float = Field(0.01, gt=0, le=1)
    """Fraction by which the target networks follow at each update."""
    noise: Literal["gaussian", "ou"] = "gaussian"
    """Independent exploration noise, or an Ornstein-Uhlenbeck process per row."""
    noise_start: float = Field(0.5, ge=0)
    """The noise's standard deviation when learning starts. It is added to actions, or to shares' logits."""
    noise_end: float = Field(0.1, ge=0)
    """The noise's standard deviation once exploration has decayed."""
    ou_theta: float = Field(0.15, gt=0, le=1)
    """Fraction by which Ornstein-Uhlenbeck noise returns to zero at each step."""
    saturation_penalty: float = Field(1e-3, ge=0)
    """Weight of the actor's squared pre-activations, which keeps tanh and softmax from going flat."""
    swa: bool = False
    """Take TD targets from a stochastic weight average of the target critic."""
    swa_period: PositiveInt = 10
    """Updates between the snapshots that enter the average."""
    swa_window: PositiveInt | None = 10
    """Snapshots weigh equally up to this many, or always if None. Then older ones fade, so that targets can move."""


class PPOSettings(LearnerSettings):
    """Proximal policy optimisation, or synchronous A3C."""

    rollout_rows: PositiveInt = 1024
    """Transitions gathered before each round of learning."""
    epochs: PositiveInt = 4
    """Passes over each rollout."""
    gae_lambda: float = Field(0.95, ge=0, le=1)
    """How far advantages look along a trajectory: 0 one step, 1 to its end."""
    clip: PositiveFloat = 0.2
    """Relative change in an action's probability beyond which a rollout stops pushing it."""
    entropy_weight: float = Field(0.01, ge=0)
    """Weight of the bonus for an undecided policy."""
    max_gradient_norm: PositiveFloat = 0.5
    """Longer gradients are shortened to this."""
    a2c: bool = False
    """Synchronous A3C: one unclipped step on each whole rollout, so keep `rollout_rows` small."""
