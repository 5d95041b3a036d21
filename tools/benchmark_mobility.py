"""How long a GPS log takes to read, against pandas reading the same file, and how that grows with its size.

python tools/benchmark_mobility.py [--rows 10000000] [--rounds 3]
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from timing import measured

ROWS_PER_TAXI = 1000


def write_log(file: Path, rows: int) -> None:
    """Taxis that wander through Beijing and report every 10 to 50 s, in order of time."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    rng, shape = np.random.default_rng(0), (rows // ROWS_PER_TAXI, ROWS_PER_TAXI)
    time_s = 1_583_020_800 + rng.integers(10, 50, shape).cumsum(axis=1).ravel()
    order = time_s.argsort()
    columns = {"taxi_id": np.arange(rows) // ROWS_PER_TAXI, "time": time_s.astype("datetime64[s]")}
    for name, centre in ("longitude", 116.4), ("latitude", 39.9):
        start = rng.normal(centre, 0.05, (shape[0], 1))
        columns[name] = (start + rng.normal(0, 0.001, shape).cumsum(axis=1)).ravel().round(6)
    columns |= {"speed": rng.integers(80, size=rows), "occupied": rng.integers(2, size=rows)}
    pyarrow.csv.write_csv(pa.table(columns).take(order), file)


def read_log(file: Path) -> None:
    """All that comes between the file and the first frame. The CPU time that it takes goes to a file beside it."""
    import pyproj  # noqa: F401  (The imports are not timed.)

    import cosim.traffic.mobility  # noqa: F401
    from cosim.traffic import open_traffic
    from cosim.traffic.settings import TrafficSettings

    began_s = time.process_time()
    with open_traffic(TrafficSettings(fcd_file=file), None, seed=0, steps=1, step_s=1) as source:
        source.next_frame()
    file.with_suffix(".cpu").write_text(str(time.process_time() - began_s))


def compare(rows: int, rounds: int) -> None:
    reading_s = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "log.csv")
        for count in (rows // 10, rows):
            measured(__file__, "--write", file, "--rows", str(count))
            taken = []
            for _ in range(rounds):
                with tempfile.TemporaryDirectory() as os.environ["COSIM_CACHE"]:
                    first = measured(__file__, "--read", file)
                    cpu_s = float(file.with_suffix(".cpu").read_text())
                    taken.append((cpu_s, first, measured(__file__, "--read", file)))
            cpu_s, first, again = statistics.median_low(taken)
            peer = measured("-c", f"import pandas; pandas.read_csv({str(file)!r}, parse_dates=['time'])")
            print(f"{count:,} rows, {file.stat().st_size / 1e6:.0f} MB: {first}; from the cache: {again}")
            print(f"  pandas.read_csv alone: {peer}; we take {first.cpu_s / peer.cpu_s:.2f}x its CPU time")
            reading_s.append(cpu_s)
    print(f"ten times the rows, without imports: {reading_s[1] / reading_s[0]:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write:
        write_log(arguments.write, arguments.rows)
    elif arguments.read:
        read_log(arguments.read)
    else:
        compare(arguments.rows, arguments.rounds)
