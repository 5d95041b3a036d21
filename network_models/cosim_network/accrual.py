"""What tasks run up while they live, so that a reward need not wait for their end.

A living task has cost its age so far, up to its failure cost. Past its deadline, it is also sure to be charged the
energy of a miss. Sums by step make this take time in the tasks that come and go, however many are waiting.
"""

import numpy as np

from cosim_network.compiling import entry, inner
from cosim_network.kernel.endings import objective
from cosim_network.kernel.state import Outcome, State
from cosim_network.memory import FloatGrid, Floats, Rows, Shared
from cosim_network.workload.tasks import Arrival


class Debts(Shared):
    """Of the living tasks. Times count from step 0."""

    step_s: float
    tasks: int
    created_s: float  # summed, as is the next
    capped_s: float  # when those that have reached their failure cost did so
    capped: int
    capping: FloatGrid  # for each step: how many will reach their failure cost in it, and the sum of when
    missing: Floats  # for each step: the weighted energy of a miss, of those whose deadline is in it
    missed: float  # the same for the steps that are over
    owed_s: float


def no_debts(step_s: float, steps: int) -> Debts:
    """For a run of so many `steps`."""
    return Debts(step_s=step_s, capping=np.zeros((steps + 1, 2)), missing=np.zeros(steps + 1))


@inner
def _step_of(debts: Debts, time_s: float) -> int:
    return int(min(max(time_s / debts.step_s, 0.0), len(debts.capping) - 1))


@inner
def _count(debts: Debts, state: State, step: int, task: Arrival | Outcome, sign: int) -> None:
    created_s, deadline_s = task.created_s - state.start_s, task.deadline_s - state.start_s
    cap_s = created_s + state.failure_factor * (deadline_s - created_s)
    due = _step_of(debts, cap_s)
    debts.tasks += sign
    debts.created_s += sign * created_s
    if due < step:
        debts.capped += sign
        debts.capped_s += sign * cap_s
    else:
        debts.capping[due, 0] += sign
        debts.capping[due, 1] += sign * cap_s
    if state.energy_weight:
        due, charge = _step_of(debts, deadline_s), sign * objective(state, task.device, task.cycles, 0.0, 0.0, True)
        if due < step:
            debts.missed += charge
        else:
            debts.missing[due] += charge


@entry
def accrue(debts: Debts, state: State, step: int, created: Rows[Arrival], ended: Rows[Outcome]) -> tuple[float, float]:
    """The cost that was run up in a step, and the growth of the weighted energy that living tasks owe for a miss.

    Over a run, the first adds up to the cost of all tasks, and the second to 0.
    """
    paid_s, now_s, owed_s, missed = 0.0, (step + 1) * debts.step_s, debts.owed_s, debts.missed
    for new in created:
        _count(debts, state, step, new, 1)
    for task in ended:
        _count(debts, state, step, task, -1)
        paid_s += task.cost_s
    debts.capped += int(debts.capping[step, 0])
    debts.capped_s += debts.capping[step, 1]
    debts.missed += debts.missing[step]
    debts.owed_s = (debts.tasks - debts.capped) * now_s - debts.created_s + debts.capped_s if debts.tasks else 0.0
    return paid_s + debts.owed_s - owed_s, debts.missed - missed
