"""What `cosim import` costs, as a multiple of netconvert alone. The target is 1.5x.

python tools/benchmark_import.py FILE [--rounds 5]

netconvert gets the same options and the same roads, already cut out and unpacked. The import is the whole
command, from start-up to the summary. They take turns, and the medians are printed. It needs two idle cores.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from cosim_maps.convert import most_drive_on_left, prepare_netconvert
from cosim_maps.osm import read_osm
from cosim_maps.study_area import select_roads
from cosim_maps.sumo_tools import run_tool


def wall_and_cpu_s(start_child: Callable[[], object]) -> tuple[float, float]:
    began_s, before = time.perf_counter(), os.times()
    start_child()
    return time.perf_counter() - began_s, sum(os.times()[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    extract = read_osm(options.file)
    roads, _ = select_roads(extract, None)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = prepare_netconvert(Path(scratch), extract, roads, most_drive_on_left(extract, roads))

        def netconvert() -> None:
            run_tool("netconvert", arguments, Path(scratch))

        def cosim_import() -> None:
            words = ["import", str(options.file), "--out", tempfile.mkdtemp(dir=scratch)]
            subprocess.run([sys.executable, "-m", "cosim", *words], check=True, stdout=subprocess.DEVNULL)

        rounds = [(*wall_and_cpu_s(netconvert), *wall_and_cpu_s(cosim_import)) for _ in range(options.rounds)]
    medians = [statistics.median(values) for values in zip(*rounds, strict=True)]
    for clock, alone_s, whole_s in zip(("wall", "CPU"), medians[:2], medians[2:], strict=True):
        print(f"{clock} time: netconvert {alone_s:.2f} s, cosim import {whole_s:.2f} s: {whole_s / alone_s:.2f}x")


if __name__ == "__main__":
    main()
