"""The numbers that an experiment takes from summaries and learning curves, and what they are called."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Curves = TypeVar("Curves", pd.Series, pd.DataFrame)

TABLE = {
    "mean_response_s": "Mean response time (s)",
    "success_rate": "Success rate",
    "mean_cost_s": "Cost per task (s)",
    "mean_objective": "Objective",
    "mean_device_energy_j": "Device energy per task (J)",
    "mean_energy_j": "Energy per task (J)",
    "p95_response_s": "p95 response time (s)",
    "p99_response_s": "p99 response time (s)",
    "ltt": "LTT",
    "delay_slots": "Delay (slots)",
    "jitter_slots": "Jitter (slots)",
    "media_delivery_ratio": "Media delivery ratio",
    "cache_hit_rate": "Cache hit rate",
    "mean_age_s": "Mean age of information (s)",
    "load_imbalance": "Load imbalance",
    "decision_s_per_task": "Decision time per task (s)",
}
"""The metrics of every table. The objective and the device's energy are shown where the scenario weighs energy."""

RANKED_BY = ("mean_objective", "mean_cost_s", "ltt")
"""Agents are ranked by the first of these in which they differ."""

_ONLY_FINISHED = "It counts only the tasks that finished, so dropping tasks lowers it."
MEANINGS = {
    "mean_cost_s": (
        "A task's cost is its response time, up to a limit that is twice its deadline by default. "
        "A dropped or unfinished task costs that limit, so giving up never pays."
    ),
    "mean_objective": "The objective weighs the cost per task against energy, with the scenario's weights.",
    "success_rate": "It is the share of tasks that were done by their deadline.",
    "mean_device_energy_j": "It counts only what the task's own device spends.",
    "mean_energy_j": "It includes devices, servers and the cloud.",
    "ltt": "LTT weighs the delay of packets against its jitter.",
    "load_imbalance": "It is the standard deviation of the servers' load.",
    "decision_s_per_task": "It is wall time, so it depends on the machine.",
    **dict.fromkeys(("mean_response_s", "p95_response_s", "p99_response_s"), _ONLY_FINISHED),
}
"""What a reader of a ranking must know about its metric."""

_HIGHER_IS_BETTER = re.compile(
    r"(app_)?success_rate|cache_hit_rate|media_delivery_ratio|total_reward|coverage|tasks_done"
)
_LOWER_IS_BETTER = re.compile(
    r"(mean|p\d+)_\w+_[sj]|mean_objective|ltt|\w+_slots|load_imbalance|decision_s_\w+|moving_cost"
    r"|tasks_(late|dropped|unfinished)|(causes|mean_stage_s|convergence_episode|late_spread)\..+"
)
CURVE_METRICS = ("convergence_episode.", "late_spread.")
LATE_SHARE = 0.2
"""The last part of a training, whose mean counts as the level that a curve converges to."""
_OTHERS = {"total_reward": "Reward per episode", "mean_load": "Mean server load"}
_UNITS = {"s": "s", "j": "J", "m": "m", "w": "W", "hz": "Hz", "db": "dB", "bps": "bit/s", "mps": "m/s", "bits": "bit"}
_NOT_METRICS = ("format_version", "sumo_version", "seed", "complete")


def default_label(name: str) -> str:
    """A metric's or key's name in words, with the unit that it ends in."""
    if name in TABLE or name in _OTHERS:
        return (TABLE | _OTHERS)[name]
    words = name.removeprefix("metrics.").removeprefix("traffic.").removeprefix("agent.").replace(".", "_").split("_")
    unit = next((word for word in reversed(words[1:]) if word in _UNITS), None)
    text = " ".join(word for word in words if word != unit)
    return text[:1].upper() + text[1:] + (f" ({_UNITS[unit]})" if unit else "")


def name_and_unit(label: str) -> tuple[str, str]:
    """The two parts of a label such as "Energy (J)". The unit may be empty."""
    found = re.fullmatch(r"(.+) \(([^()]+)\)", label)
    return (found[1], found[2]) if found else (label, "")


def better_side(metric: str) -> int:
    """1 if more of `metric` is better, -1 if less is, and 0 if only the user can know."""
    return 1 if _HIGHER_IS_BETTER.fullmatch(metric) else -1 if _LOWER_IS_BETTER.fullmatch(metric) else 0


def has_own_objective(figures: Mapping[str, ArrayLike] | pd.DataFrame) -> bool:
    """Whether a summary or a table has an objective that is not the cost per task, as it is by default."""
    if "mean_objective" not in figures:
        return False
    objective, cost_s = (np.asarray(figures[name], float) for name in ("mean_objective", "mean_cost_s"))
    return not np.allclose(objective, cost_s, rtol=1e-9, atol=0, equal_nan=True)


def numbers_in(summary: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Every number of a summary, under its dotted name."""
    for name, value in summary.items():
        if isinstance(value, Mapping):
            yield from numbers_in(value, f"{prefix}{name}.")
        elif (value is None or isinstance(value, int | float)) and prefix + name not in _NOT_METRICS:
            yield prefix + name, np.nan if value is None else float(value)


def smoothed(curves: Curves) -> Curves:
    """The moving mean over a tenth of the episodes."""
    return curves.rolling(max(len(curves) // 10, 1), min_periods=1, center=True).mean()


def curve_metrics(curves: pd.DataFrame) -> dict[str, float]:
    """When each curve of one training converged, and how much it still moves at the end."""
    metrics: dict[str, float] = {}
    for name in curves.columns.drop(["episode", "wall_s"], errors="ignore") if len(curves) else ():
        late, smooth = curves[name].tail(max(int(len(curves) * LATE_SHARE), 2)), smoothed(curves[name]).dropna()
        if len(smooth):
            way = late.mean() - smooth.iloc[0]
            arrived = curves["episode"][smooth.index[(smooth - smooth.iloc[0]) * way >= 0.9 * way**2]]
            figures = float(min(arrived, default=len(curves))), float(late.std())
            metrics |= {prefix + name: figure for prefix, figure in zip(CURVE_METRICS, figures, strict=True)}
    return metrics
