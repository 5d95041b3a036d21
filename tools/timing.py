"""What the benchmarks share."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Of the largest process, and never less than the caller's own."""

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s, {self.cpu_s:.1f} s of CPU, {self.peak_mb:,.0f} MB"


def measured(*arguments: str | Path) -> Usage:
    """What Python takes when run with these arguments."""
    began_s = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{process.args} failed.")
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Usage(time.perf_counter() - began_s, usage.ru_utime + usage.ru_stime, peak_mb)


def medians(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """Each measure's median, over rounds in which they take turns."""
    taken = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(values) for values in zip(*taken, strict=True)]


def roaming(vehicles: int, rows: int) -> dict[str, Any]:
    """Settings for rows of ten RSUs among 400 vehicles a km2. These roam at random, so that SUMO plays no part."""
    side_m = 50 * (vehicles / (10 * rows)) ** 0.5
    area_m = [10 * side_m, rows * side_m]
    return {
        "map": None,
        "traffic": {"mobility": "random_direction", "vehicles": vehicles, "speed_mps": 10, "area_m": area_m},
        "sites": {"rsus": None, "grid": {"columns": 10, "rows": rows, "spacing_m": side_m}},
    }
