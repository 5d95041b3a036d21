"""What the benchmarks share."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

MAP, VEHICLES = "portland", 1000
Row = tuple[str, ...]
Changes = dict[str, object]
CITY_SCENARIOS = {
    "offloading": "city",
    "placement": "hkdmp-city",
    "migration": "mddpg-city",
    "admission": "dqn-tsao-city",
    "slots": "rb-dqn-city",
}
"""By decision point."""


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Of the largest process, and never less than the caller's own."""

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s, {self.cpu_s:.1f} s of CPU, {self.peak_mb:,.0f} MB"


def measured(*arguments: str | Path, **variables: str) -> Usage:
    """What Python takes when run with these arguments, and these variables added to its environment."""
    began_s = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, env=os.environ | variables)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Usage(time.perf_counter() - began_s, usage.ru_utime + usage.ru_stime, peak_mb)


def cpu_s(work: Callable[..., object], *arguments: object) -> float:
    """The CPU time of one call, in this process."""
    began_s = time.process_time()
    work(*arguments)
    return time.process_time() - began_s


def medians(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """Each measure's median, over rounds in which they take turns."""
    taken = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(values) for values in zip(*taken, strict=True)]


def roaming(vehicles: int, rows: int, columns: int = 10, vehicles_per_km2: float = 400) -> Changes:
    """Settings for a grid of RSUs among vehicles that roam at random, so that SUMO plays no part."""
    side_m = 1000 * (vehicles / vehicles_per_km2 / (columns * rows)) ** 0.5
    area_m = [columns * side_m, rows * side_m]
    return {
        "map": None,
        "traffic": {"mobility": "random_direction", "vehicles": vehicles, "speed_mps": 10, "area_m": area_m},
        "sites": {"rsus": None, "grid": {"columns": columns, "rows": rows, "spacing_m": side_m}},
    }
