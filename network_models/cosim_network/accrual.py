"""The cost that tasks run up while they live, so that a reward need not wait for their end.

A living task has cost its age so far, up to its failure cost. Sums by step make this take time in the tasks that come
and go, however many are waiting.
"""

import numpy as np

from cosim_network.compiling import entry, inner
from cosim_network.kernel.state import Outcome
from cosim_network.memory import FloatGrid, Rows, Shared
from cosim_network.workload.tasks import Arrival


class Debts(Shared):
    """Of the living tasks. Times count from step 0."""

    step_s: float
    failure_factor: float
    tasks: int
    created_s: float  # summed, as is the next
    capped_s: float  # when those that have reached their failure cost did so
    capped: int
    capping: FloatGrid  # for each step: how many will reach their failure cost in it, and the sum of when
    owed_s: float


def no_debts(step_s: float, steps: int, failure_factor: float) -> Debts:
    """For a run of so many `steps`."""
    return Debts(step_s=step_s, failure_factor=failure_factor, capping=np.zeros((steps + 1, 2)))


@inner
def _count(debts: Debts, step: int, created_s: float, deadline_s: float, sign: int) -> None:
    cap_s = created_s + debts.failure_factor * (deadline_s - created_s)
    due = int(min(max(cap_s / debts.step_s, 0.0), len(debts.capping) - 1))
    debts.tasks += sign
    debts.created_s += sign * created_s
    if due < step:
        debts.capped += sign
        debts.capped_s += sign * cap_s
    else:
        debts.capping[due, 0] += sign
        debts.capping[due, 1] += sign * cap_s


@entry
def accrue(debts: Debts, step: int, start_s: float, created: Rows[Arrival], ended: Rows[Outcome]) -> float:
    """The cost that was run up in a step. Over a run, this adds up to the cost of all tasks."""
    paid_s, now_s = 0.0, (step + 1) * debts.step_s
    for new in created:
        _count(debts, step, new.created_s - start_s, new.deadline_s - start_s, 1)
    for task in ended:
        _count(debts, step, task.created_s - start_s, task.deadline_s - start_s, -1)
        paid_s += task.cost_s
    debts.capped += int(debts.capping[step, 0])
    debts.capped_s += debts.capping[step, 1]
    before_s = debts.owed_s
    debts.owed_s = (debts.tasks - debts.capped) * now_s - debts.created_s + debts.capped_s if debts.tasks else 0.0
    return paid_s + debts.owed_s - before_s
