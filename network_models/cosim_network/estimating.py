"""`cosim.estimate`: the delay and energy that tasks can expect."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cosim_network.actions import LARGEST, Offloading, OffloadingLike, write_choices
from cosim_network.compiling import entry
from cosim_network.kernel.foresight import NOWHERE, begin, commit, foresee, option, weighed
from cosim_network.kernel.state import LOCAL, Batch, State
from cosim_network.memory import Flags, FloatGrid, Floats, Longs, Shared
from cosim_network.merging import merge
from cosim_network.observations import Observation
from cosim_network.tables import Table


class Estimate(Table):
    """What `estimate` gives: a row for each task.

    Without an action, each column has a value for each of the task's options. These are its device, the cloud, its
    device's `access.candidates`, and then its `peers`. With an action, each column has one value for each task.
    """

    target: Longs
    """What to answer in order to take the option; `LOCAL` where there is no such option."""
    mask: Flags
    """Whether the option can be reached. If not, its delay and energy are infinite."""
    delay_s: Floats
    """The time from now until the task has ended, including the way back."""
    energy_j: Floats
    """The energy that is spent on it anywhere."""
    device_energy_j: Floats
    """The part of that energy which its own device spends."""
    objective: Floats
    """Delay and energy as the scenario's `objective` weighs them. The delay counts from its creation, with no cap."""
    airtime_s: Floats
    """The time that its upload takes with the whole band."""
    run_s: Floats
    """The time that it takes on a core of the target."""


_FIGURES = Estimate.columns[2:]


def estimate(observation: Observation, action: OffloadingLike | None = None) -> Estimate:
    """The delay and energy of an observation's tasks, by the simulator's own models and the queues as they are.

    It is exact for a task that has the system to itself, as long as its links stay as they are.

    Args:
        observation: The one that the agent is being asked about, at admission or offloading.
        action: Without one, each task is estimated at each of its options, as if it were the only new task and its
            parents had finished. With an `Offloading` or targets, each task is estimated under that action, behind
            the tasks before it and after its parents.

    Returns:
        A table with a row for each task.
    """
    state, batch = observation.moment.batch_of(observation.tasks)
    batch.alone, shape = action is None, (batch.count, 2 + observation.system.candidates + observation.system.peers)
    if action is not None:
        write_choices(action, batch, state)
        merge(batch, observation.system)
        shape = shape[:1]  # type: ignore[assignment]
    figures = np.empty((1 + len(_FIGURES), math.prod(shape)))
    _fill(state, batch, shape[-1] if batch.alone else 1, figures)
    target, *rest = figures.reshape(len(figures), *shape)
    columns = dict(zip(_FIGURES, rest, strict=True))
    return Estimate((columns | {"target": target.astype(int), "mask": columns["delay_s"] < np.inf}).__getitem__)


@entry
def _fill(state: State, batch: Batch, columns: int, figures: FloatGrid) -> None:
    begin(state)
    for row in range(batch.count):
        for column in range(columns):
            target = option(state, batch.tasks[row].device, column) if batch.alone else batch.choices[row].target
            forecast = foresee(state, batch, row, LOCAL if target == NOWHERE else target)
            if not batch.alone:
                commit(state, batch, row, forecast)
            never = math.inf if target == NOWHERE or forecast.finish_s == math.inf else 0.0
            own = figures[:, row * columns + column]
            own[0], own[1], own[2] = forecast.target, forecast.finish_s + never, forecast.energy_j + never
            own[3], own[4] = forecast.device_energy_j + never, weighed(state, batch, row, forecast) + never
            own[5], own[6] = forecast.airtime_s, forecast.run_s


class Rule(NamedTuple):
    """An offloading policy in compiled code, which the kernel can run at each tick without a pause for Python."""

    decide: Callable[[State, Batch], int]
    """An `entry` that fills in the batch's choices. It finds `parameters` in `state.rule_parameters`."""
    parameters: Floats = np.empty(0)
    parts: tuple[str, ...] = ()
    """The parts of an `Offloading` that it chooses, besides the target."""
    memory: Shared | None = None
    """What it keeps from one decision to the next. It finds the address in `state.rule_memory`."""

    def install(self, state: State) -> None:
        """Put its parameters and its memory where `decide` looks for them."""
        if state.rule_parameters is not self.parameters:
            state.rule_parameters = self.parameters
        state.rule_memory = self.memory.address if self.memory else 0

    def apply(self, state: State, batch: Batch) -> None:
        """Decide one batch."""
        self.install(state)
        self.decide(state, batch)

    def action(self, observation: Observation) -> Offloading:
        """What it would answer to an observation."""
        state, batch = observation.moment.batch_of(observation.tasks)
        self.apply(state, batch)
        choices, idle = batch.choices[: batch.count], () if state.splits else ("share",)
        parts = {name: np.fmin(choices[name], LARGEST) for name in self.parts if name not in idle}
        return Offloading(choices["target"].astype(int), **parts)
