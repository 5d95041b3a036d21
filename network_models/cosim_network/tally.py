"""Running totals of task outcomes, in constant memory."""

import math
from typing import Annotated

import numpy as np

from cosim_network.compiling import entry
from cosim_network.kernel.state import CAUSES, DONE, LATE, LOCAL, STAGES, STATUSES, Outcome
from cosim_network.memory import Longs, Record, Rows, rows_of

TARGETS = ("local", "edge", "cloud", "peer")

# Percentiles come from a histogram of a float's leading bits: 1024 bins an octave, so within 0.05%.
_SHIFT = 42
_FIRST_BIN = int(np.float64(2.0**-20).view(np.int64)) >> _SHIFT
_BINS = 40 * 1024


class Sums(Record):
    """Counts of tasks by their status, target and cause, and sums over them."""

    status: Annotated[list[float], ("f8", (len(STATUSES),))]
    app_status: Annotated[list[float], ("f8", (len(STATUSES),))]
    target: Annotated[list[float], ("f8", (len(TARGETS),))]
    cause: Annotated[list[float], ("f8", (len(CAUSES),))]
    stage_s: Annotated[list[float], ("f8", (len(STAGES),))]
    response_s: float
    makespan_s: float
    cost_s: float
    energy_j: float
    device_energy_j: float
    objective: float
    migrated: float
    split: float
    requests: float
    hits: float


def ratio(total: float, count: float) -> float:
    """A mean, which is NaN if there is nothing to take it over."""
    return float(total / count) if count else math.nan


class Tally:
    """Sums over all outcomes so far. Times are those of tasks that finished, in time or late."""

    def __init__(self) -> None:
        self._total, self._step = np.zeros(1, Sums.dtype), rows_of(Sums, 1)
        self._flat_total, self._flat_step = self._total.view(np.float64), self._step.view(np.float64)
        self._histogram = np.zeros(_BINS, np.int64)

    @property
    def tasks(self) -> int:
        """How many have ended."""
        return int(self._total["status"].sum())

    @property
    def ran_on_devices(self) -> bool:
        """Whether any task has stayed on its own device, or a part of it has."""
        return bool(self._total["target"][0, 0] or self._total["split"][0])

    def add(self, outcomes: Rows[Outcome]) -> dict[str, float]:
        """Count these outcomes, and return their own totals."""
        self._flat_step.fill(0)
        _add(outcomes, self._step, self._histogram)
        self._flat_total += self._flat_step
        step = dict(zip(Sums.dtype.names or (), self._step.item(), strict=True))
        done, late, dropped, unfinished = map(int, self._step["status"][0].tolist())
        return {
            "tasks_done": done,
            "tasks_late": late,
            "tasks_dropped": dropped,
            "tasks_unfinished": unfinished,
            "mean_response_s": ratio(step["response_s"], done + late),
            "cost_s": float(step["cost_s"]),
            "energy_j": float(step["energy_j"]),
            "cache_hit_rate": ratio(step["hits"], step["requests"]),
            "objective": float(step["objective"]),
        }

    def summary(self) -> dict[str, float | dict[str, float]]:
        """The task figures of `summary.json`."""
        total = self._total[0]
        tasks, apps = total["status"].sum(), total["app_status"].sum()
        finished = total["status"][: LATE + 1].sum()
        return {
            "tasks_created": int(tasks),
            **{f"tasks_{name}": int(count) for name, count in zip(STATUSES, total["status"], strict=True)},
            "success_rate": ratio(total["status"][DONE], tasks),
            "mean_response_s": ratio(total["response_s"], finished),
            **{f"p{percent}_response_s": self._percentile_s(percent) for percent in (50, 95, 99)},
            "mean_cost_s": ratio(total["cost_s"], tasks),
            "mean_objective": ratio(total["objective"], tasks),
            "mean_energy_j": ratio(total["energy_j"], tasks),
            "mean_device_energy_j": ratio(total["device_energy_j"], tasks),
            "apps_created": int(apps),
            "app_success_rate": ratio(total["app_status"][DONE], apps),
            "mean_makespan_s": ratio(total["makespan_s"], total["app_status"][: LATE + 1].sum()),
            **{f"{name}_share": ratio(count, tasks) for name, count in zip(TARGETS, total["target"], strict=True)},
            "split_share": ratio(total["split"], tasks),
            "cache_hit_rate": ratio(total["hits"], total["requests"]),
            "tasks_migrated": int(total["migrated"]),
            "mean_stage_s": {name: ratio(s, finished) for name, s in zip(STAGES, total["stage_s"], strict=True)},
            "causes": {name: int(count) for name, count in zip(CAUSES, total["cause"], strict=True) if count},
        }

    def _percentile_s(self, percent: int) -> float:
        reached = self._histogram.cumsum()
        if not reached[-1]:
            return math.nan
        index = int(np.searchsorted(reached, reached[-1] * percent / 100))
        return float(np.int64((2 * (_FIRST_BIN + index) + 1) << (_SHIFT - 1)).view(np.float64))


@entry
def _add(outcomes: Rows[Outcome], into: Rows[Sums], histogram: Longs) -> None:
    sums = into[0]
    for task in outcomes:
        sums.status[task.status] += 1
        sums.target[0 if task.server == LOCAL else 1 - min(task.server + 1, 0)] += 1
        sums.cost_s += task.cost_s
        sums.energy_j += task.energy_j
        sums.device_energy_j += task.device_energy_j
        sums.objective += task.objective
        sums.split += 0 < task.share < 1
        sums.requests += task.cache_hit >= 0
        sums.hits += task.cache_hit > 0
        sums.migrated += task.migrated
        if task.status != DONE:
            sums.cause[task.cause] += 1
        response_s = task.finished_s - task.created_s
        if task.app_status >= 0:
            sums.app_status[task.app_status] += 1
            sums.makespan_s += response_s if task.app_status <= LATE else 0.0
        if task.status <= LATE:
            sums.response_s += response_s
            index = (int(np.float64(response_s).view(np.int64)) >> _SHIFT) - _FIRST_BIN
            histogram[min(max(index, 0), _BINS - 1)] += 1
            spent_s = (
                task.decision_s, task.parents_s, task.upload_s, task.backhaul_s,
                task.queue_s, task.run_s, task.return_s, task.offline_s, task.service_s,
            )  # fmt: skip
            for stage in range(len(spent_s)):
                sums.stage_s[stage] += spent_s[stage]
