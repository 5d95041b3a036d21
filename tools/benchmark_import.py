"""What `cosim import` costs, as a multiple of netconvert alone. The target is 1.5x.

python tools/benchmark_import.py FILE [--rounds 5]

netconvert gets the same options and the same roads, already cut out and unpacked. The import is the whole
command, from start-up to the summary. They take turns, and the medians are printed. It needs two idle cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cosim_maps.convert import most_drive_on_left, prepare_netconvert
from cosim_maps.osm import read_osm
from cosim_maps.study_area import select_roads
from cosim_maps.sumo_tools import run_tool
from timing import medians


def wall_s(file: Path, rounds: int) -> list[float]:
    """Of `cosim import`, and of netconvert."""
    extract = read_osm(file)
    roads, _ = select_roads(extract, None)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = prepare_netconvert(Path(scratch), extract, roads, most_drive_on_left(extract, roads))

        def netconvert() -> None:
            run_tool("netconvert", arguments, Path(scratch))

        def cosim_import() -> None:
            words = ["import", str(file), "--out", tempfile.mkdtemp(dir=scratch)]
            subprocess.run([sys.executable, "-m", "cosim", *words], check=True, stdout=subprocess.DEVNULL)

        return medians(rounds, partial(_timed_s, cosim_import), partial(_timed_s, netconvert))


def _timed_s(work: Callable[[], None]) -> float:
    began_s = time.perf_counter()
    work()
    return time.perf_counter() - began_s


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    whole_s, alone_s = wall_s(options.file, options.rounds)
    print(f"netconvert {alone_s:.2f} s, cosim import {whole_s:.2f} s: {whole_s / alone_s:.2f}x")
