"""Credit for delays: which server's decision, in which step, a task's delay belongs to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim_agents.learning.state import Arrays
from cosim_network.kernel.state import BUFFER_FULL, DROPPED, LEFT_MAP, Outcome
from cosim_network.memory import Flags, Floats, Ints, Rows

_ROUNDING_STEPS = 1e-4  # stage times are float32
_NEEDED = (
    "first_server", "server", "migrated", "status", "cause", "cost_s",
    "arrived_s", "started_s", "finished_s", "backhaul_s", "queue_s", "run_s",
)  # fmt: skip


class Routed(NamedTuple):
    """A row for each time that a task was under a server's shares: on arrival, or waiting as a step began."""

    step: NDArray[np.intp]
    waiting: Flags
    origin: Ints
    destination: Ints
    """Where that step left it."""
    cycles: Floats
    delay_s: Floats
    """What it added to all tasks' delay: its own from then on, and its run time once for each task that waited
    for it. The run time that it needs at its origin is left out, since no choice changes it."""


class Credit(NamedTuple):
    """By step and decision. The decisions are each server's on arriving tasks, then each one's on waiting tasks."""

    tasks: Floats
    sent: Floats
    """The share of those tasks that really went to each choice."""
    reward: Floats
    """Minus their mean `delay_s` in steps, on a scale that is linear near 0 and then logarithmic."""
    context: Floats
    """For critics: the work that all other decisions put on each choice, and the work of this one."""


def edge_tasks(task: Rows[Outcome], servers: int) -> Arrays:
    """What credit needs to know of those tasks that got as far as an edge server, with their cycles there."""
    reached = np.isfinite(task["arrived_s"]) | task["migrated"] | (task["cause"] == BUFFER_FULL)
    rows = np.flatnonzero(reached & (task["first_server"] >= 0) & (task["first_server"] < servers))
    return {name: task[name][rows] for name in _NEEDED} | {"cycles": task["cycles"][rows] * task["share"][rows]}


def routed_tasks(task: Arrays, start_s: float, step_s: float, cpu_hz: Floats) -> Routed:
    """The decisions behind all `edge_tasks` of a run that began at `start_s`. A lost task also pays its cost."""
    waited_until_s = np.fmin(task["started_s"], task["finished_s"]) - start_s
    reached_s = waited_until_s - task["queue_s"] - task["backhaul_s"]
    settled_s = np.where(task["migrated"], np.fmin(task["arrived_s"] - start_s, waited_until_s), waited_until_s)
    lost = (task["status"] >= DROPPED) & (task["cause"] != LEFT_MAP)
    end_s = waited_until_s + task["run_s"] * (1 + _kept_waiting(task)) + lost * task["cost_s"]
    end_s -= task["cycles"] / cpu_hz[task["first_server"]]

    first = np.floor(reached_s / step_s + _ROUNDING_STEPS).astype(np.intp)
    last = np.maximum(np.floor(settled_s / step_s + _ROUNDING_STEPS).astype(np.intp), first)
    each = np.repeat(np.arange(len(first)), last - first + 1)
    step = first[each] + np.arange(len(each)) - np.searchsorted(each, each)
    origin = task["first_server"][each]
    destination = np.where(step == last[each], task["server"][each], origin)
    delay_s = end_s[each] - np.maximum(reached_s[each], step * step_s)
    return Routed(step, step > first[each], origin, destination, task["cycles"][each], delay_s)


def credit(routed: Routed, places: Ints, step_s: float, cpu_hz: Floats) -> Credit:
    """What each decision led to. `places` holds the server behind each [step, decision, choice]."""
    steps, servers = len(places), len(cpu_hz)
    routed = Routed._make(part[routed.step < steps] for part in routed)  # nobody decides while the run drains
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


def _kept_waiting(task: Arrays) -> Floats:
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
