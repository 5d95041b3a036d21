"""The numbers that an experiment takes from summaries and learning curves, and what they are called."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

TABLE = {
    "mean_response_s": "Mean response time (s)",
    "success_rate": "Success rate",
    "mean_cost_s": "Cost per task (s)",
    "mean_energy_j": "Energy per task (J)",
    "p95_response_s": "p95 response time (s)",
    "p99_response_s": "p99 response time (s)",
    "ltt": "LTT",
    "delay_slots": "Delay (slots)",
    "jitter_slots": "Jitter (slots)",
    "media_delivery_ratio": "Media delivery ratio",
    "load_imbalance": "Load imbalance",
    "decision_s_per_task": "Decision time per task (s)",
}
"""The metrics of every table."""

CURVE_METRICS = ("convergence_episode.", "late_spread.")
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


def numbers_in(summary: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Every number of a summary, under its dotted name."""
    for name, value in summary.items():
        if isinstance(value, Mapping):
            yield from numbers_in(value, f"{prefix}{name}.")
        elif (value is None or isinstance(value, int | float)) and prefix + name not in _NOT_METRICS:
            yield prefix + name, np.nan if value is None else float(value)


def smoothed(curves: Any) -> Any:
    """The moving mean over a tenth of the episodes."""
    return curves.rolling(max(len(curves) // 10, 1), min_periods=1, center=True).mean()


def curve_metrics(curves: pd.DataFrame) -> dict[str, float]:
    """When each curve of one training converged, and how much it still moves at the end."""
    metrics: dict[str, float] = {}
    for name in curves.columns.drop(["episode", "wall_s"], errors="ignore") if len(curves) else ():
        late, smooth = curves[name].tail(max(len(curves) // 5, 2)), smoothed(curves[name]).dropna()
        if len(smooth):
            way = late.mean() - smooth.iloc[0]
            arrived = curves["episode"][smooth.index[(smooth - smooth.iloc[0]) * way >= 0.9 * way**2]]
            figures = float(min(arrived, default=len(curves))), float(late.std())
            metrics |= {prefix + name: figure for prefix, figure in zip(CURVE_METRICS, figures, strict=True)}
    return metrics
