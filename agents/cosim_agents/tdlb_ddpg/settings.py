"""The settings of TDLB-DDPG and of its baselines. Their defaults are the paper's, where it gives one."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from cosim_network.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]
_ONLY_WITH_ESTIMATES = {
    "deadline_mask", "others_cost", "load_cost", "lateness_cost", "per_task", "bypass_limit", "rsu_draws",
}  # fmt: skip
_ONLY_WITHOUT = {"discount", "exploration_share", "noise_steps", "epsilon", "target_period", "noise", "tau"}


class OffloaderSettings(Settings):
    """What `tdlb-ddpg`, `ddpg` and `dqn` share."""

    hidden_layers: int = Field(2, ge=1, le=8)
    """Hidden layers of each network."""
    hidden_units: int = Field(64, ge=1, le=4096)
    """Width of each hidden layer."""
    learning_rate: PositiveFloat = 1e-4
    """Adam's step size. With `estimates`, it falls linearly to zero over the training."""
    discount: float = Field(0.99, ge=0, le=1)
    """Worth of a reward one step later."""
    batch_rows: PositiveInt = 64
    """Transitions per gradient step."""
    buffer_rows: PositiveInt = 20_000
    """Transitions kept; the oldest go first."""
    updates_per_step: PositiveInt = 2
    """Gradient steps for each step. With `estimates` in continuous time, for each simulated second."""
    exploration_share: float = Field(0.5, gt=0, le=1)
    """The share of the episodes over which exploration falls from its first value to its last."""
    noise_steps: PositiveInt = 10
    """Steps for which a draw of the exploration holds. The state lacks the vehicles' queues, so only a choice that
    is kept up shows what it does to them."""

    estimates: bool = False
    """Ours: decide one task after another from 16 estimated costs, and credit each decision with its own cost.
    This replaces the paper's state, reward and exploration, and needs no discount or target network."""
    deadline_mask: bool = False
    """Ours: rule out a target that is estimated to miss the deadline, if another would meet it."""
    others_cost: NonNegativeFloat = 2
    """Ours: weight in a decision's cost of the time for which its task kept others waiting. It is above 1
    because those in turn hold up the tasks that come after them."""
    load_cost: NonNegativeFloat = 1
    """Ours: weight of its time on an RSU, multiplied by that RSU's load."""
    lateness_cost: NonNegativeFloat = 0.5
    """Ours: share of its deadline that is added when it misses that deadline."""

    @model_validator(mode="after")
    def _each_can_act(self) -> Self:
        idle, needed = (_ONLY_WITHOUT, "false") if self.estimates else (_ONLY_WITH_ESTIMATES, "true")
        for name, field in (DqnSettings.model_fields | TdlbSettings.model_fields).items():
            if name in idle and getattr(self, name, field.default) != field.default:
                raise ValueError(f"`{name}` acts only with `estimates: {needed}`")
        return self


class DqnSettings(OffloaderSettings):
    """Those of `dqn`."""

    epsilon: tuple[Share, Share] = (0.5, 0.1)
    """The first and the last chance of a random action."""
    target_period: PositiveInt = 4000
    """Updates between copies to the target network."""


class DdpgSettings(OffloaderSettings):
    """Those of `ddpg`."""

    noise: tuple[NonNegativeFloat, NonNegativeFloat] = (1.5, 0.5)
    """The first and the last standard deviation of the noise on the actor's three outputs."""
    tau: float = Field(0.00025, gt=0, le=1)
    """Fraction by which the target networks follow at each update."""


class TdlbSettings(DdpgSettings):
    """A switch for each part of the method, and the choices that its paper leaves open."""

    classify: bool = True
    """Tasks that Table 1 recommends only for the device, or only for the cloud, bypass the actor."""
    merge: bool = True
    """Unite DAGs of one type by Table 2, and handle the cycles that arise."""
    cycle_timeout: PositiveFloat = 2
    """Tasks on a cycle of large ones end if they have not started after this many times their deadline."""
    balance: bool = True
    """Draw RSUs by their dynamic weights, and keep a blacklist."""
    order: bool = True
    """Serve the RSUs' queues by descending GPI."""
    gpi_weights: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (1, 2, 0.1)
    """Weights in the GPI of priority, urgency and the critical path's length."""

    per_task: bool = False
    """Ours: the actor chooses for each task of a group in turn, and not once for the group."""
    bypass_limit: float | None = Field(None, ge=1)
    """Ours: a task goes to the actor after all where Table 1's target would take this many times as long as the
    quickest. null is no limit."""
    rsu_draws: int = Field(1, ge=1, le=64)
    """Ours: RSUs drawn for a task, of which the one that would finish first is offered."""
