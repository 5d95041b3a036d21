"""The settings of TDLB-DDPG and of its baselines."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cosim_network.settings import Settings


class ActorSettings(Settings):
    """What `tdlb-ddpg`, `ddpg` and `dqn` share."""

    hidden_units: int = Field(32, ge=1, le=4096)
    """Width of the one hidden layer."""
    learning_rate: PositiveFloat = 5e-3
    """Adam's first step size. It falls linearly to zero over the training."""
    batch_rows: PositiveInt = 256
    """Decisions per gradient step."""
    updates_per_step: PositiveInt = 8
    """Gradient steps for each slot or, where tasks arrive in continuous time, for each simulated second."""
    others_cost: NonNegativeFloat = 2
    """Weight in a decision's cost of the time for which its task kept others waiting. It is above 1
    because those in turn hold up the tasks that come after them."""
    load_cost: NonNegativeFloat = 1
    """Weight of its time on an RSU, multiplied by that RSU's load."""
    lateness_cost: NonNegativeFloat = 0.5
    """Share of its deadline that is added when it misses that deadline."""


class TdlbSettings(ActorSettings):
    """A switch for each part of the method, and the choices that its paper leaves open."""

    classify: bool = True
    """Part 1: tasks that Table 1 recommends only for the device, or only for the cloud, bypass the actor."""
    bypass_limit: float | None = Field(1.25, ge=1)
    """They go to the actor after all where that target would take this many times as long as the quickest.
    null is no limit, as in the paper."""
    merge: bool = True
    """Part 2: unite DAGs of one type by Table 2, and handle the cycles that arise."""
    cycle_timeout: PositiveFloat = 2
    """Tasks on a cycle of large ones end if they have not started after this many times their deadline."""
    per_task: bool = True
    """Part 3: the actor chooses for each task of a group in turn. If false, once for the group, as in the paper."""
    balance: bool = True
    """Part 4: draw RSUs by their dynamic weights, and keep a blacklist. If false, all reachable ones compete."""
    rsu_draws: int = Field(4, ge=1, le=64)
    """RSUs drawn for a task, of which the one that would finish first is offered. The paper draws 1."""
    order: bool = True
    """Part 5: serve the RSUs' queues by descending GPI."""
    gpi_weights: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (1, 2, 0.1)
    """Weights in the GPI of priority, urgency and the critical path's length."""
