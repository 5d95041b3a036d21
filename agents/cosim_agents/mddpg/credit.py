"""Our additions to the paper's reward and critic: which decision, in which step, a task's delay belongs to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim_agents.learning.state import Reals
from cosim_agents.mddpg.process import CHOICES, lost, reached_s, slot_at
from cosim_network.kernel.state import Outcome
from cosim_network.memory import Flags, Floats, Ints, Longs, Rows

CONTEXT = CHOICES + 1
_FEW_TASKS = 4


class Routed(NamedTuple):
    """A row for each time that a task was under a server's shares: on arrival, or waiting as a step began."""

    step: Longs
    waiting: Flags
    origin: Ints
    destination: Ints
    """Where that step left it."""
    cycles: Floats
    delay_s: Floats
    """What it added to all tasks' delay: its own from then on, and its run time once for each task that waited
    for it. The run time that it needs at its origin is left out, since no choice changes it."""


class Credit(NamedTuple):
    """By step and decision. The decisions are each server's on arriving tasks, then any on waiting tasks."""

    tasks: Floats
    sent: Floats
    """The share of those tasks that really went to each choice."""
    reward: Floats
    """Minus their mean `delay_s` in steps, on a scale that is linear near 0 and then logarithmic."""
    context: Floats
    """For critics: the work that all other decisions put on each choice, and the work of this one."""


def routed_tasks(task: Rows[Outcome], start_s: float, step_s: float, cpu_hz: Floats) -> Routed:
    """The decisions behind all `edge_tasks` of a run that began at `start_s`. A lost task also pays its cost."""
    waited_until_s = np.fmin(task["started_s"], task["finished_s"]) - start_s
    came_s, cycles = reached_s(task) - start_s, task["cycles"] * task["share"]
    settled_s = np.where(task["migrated"], np.fmin(task["arrived_s"] - start_s, waited_until_s), waited_until_s)
    end_s = waited_until_s + task["run_s"] * (1 + _kept_waiting(task)) + lost(task) * task["cost_s"]
    end_s -= cycles / cpu_hz[task["first_server"]]

    first = slot_at(came_s, step_s)
    last = np.maximum(slot_at(settled_s, step_s), first)
    each = np.repeat(np.arange(len(first)), last - first + 1)
    step = first[each] + np.arange(len(each)) - np.searchsorted(each, each)
    origin = task["first_server"][each]
    destination = np.where(step == last[each], task["server"][each], origin)
    delay_s = end_s[each] - np.maximum(came_s[each], step * step_s)
    return Routed(step, step > first[each], origin, destination, cycles[each], delay_s)


def credit(routed: Routed, places: Ints, step_s: float, cpu_hz: Floats) -> Credit:
    """What each decision led to. `places` holds the server behind each [step, decision, choice]."""
    steps, servers = len(places), len(cpu_hz)
    decided = (routed.step < steps) & (~routed.waiting | (places.shape[1] > servers))  # nobody does as the run drains
    routed = Routed._make(part[decided] for part in routed)
    decision = routed.step, routed.origin + servers * routed.waiting
    choice = *decision, (places[decision] == routed.destination[:, None]).argmax(axis=1)
    run_steps = routed.cycles / cpu_hz[routed.destination] / step_s

    sent, work = _sums(places.shape, choice, 1), _sums(places.shape, choice, run_steps)
    landed = _sums((steps, servers), (routed.step, routed.destination), run_steps)
    others = landed[np.arange(steps)[:, None, None], places] - work
    tasks = sent.sum(axis=2)
    mean_delay_s = _sums(tasks.shape, decision, routed.delay_s) / tasks.clip(1)
    context = 2 * np.log1p(np.dstack([others, work.sum(axis=2)]))
    return Credit(tasks, sent / tasks.clip(1)[..., None], -np.arcsinh(mean_delay_s / step_s), context)


def with_hindsight(shares: Reals, earned: Credit) -> Reals:
    """The action from which a critic learns.

    With few tasks, chance decides the split, so it learns from where they went. With many, a gap means that a
    receiver was full, and only the shares that were asked for can teach it that.
    """
    chance = np.minimum(_FEW_TASKS / earned.tasks, 1)[:, None]
    return chance * earned.sent + (1 - chance) * shares


def _kept_waiting(task: Rows[Outcome]) -> Floats:
    """For each task, how many stood in its server's queue halfway through its run, and later ran there."""
    counts, ran = np.zeros(len(task["server"])), np.isfinite(task["started_s"])
    for server in np.unique(task["server"]):
        rows = np.flatnonzero(ran & (task["server"] == server))
        arrived_s, started_s = task["arrived_s"][rows], task["started_s"][rows]
        halfway_s = started_s + task["run_s"][rows] / 2
        counts[rows] = np.sort(arrived_s).searchsorted(halfway_s) - np.sort(started_s).searchsorted(halfway_s)
    return counts


def _sums(shape: tuple[int, ...], index: tuple[NDArray[np.integer], ...], values: Floats | float) -> Floats:
    sums = np.zeros(shape)
    np.add.at(sums, index, values)
    return sums
