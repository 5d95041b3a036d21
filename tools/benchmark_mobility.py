"""How long a GPS log takes to read, against pandas reading the same file, and how that grows with its size.

python tools/benchmark_mobility.py [--rows 10000000]
"""

import argparse
import tempfile
from pathlib import Path

from timing import Usage, measured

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
    """All that comes between the file and the first frame."""
    from cosim.traffic import open_traffic
    from cosim.traffic.settings import TrafficSettings

    with open_traffic(TrafficSettings(fcd_file=file), None, seed=0, steps=1, step_s=1) as source:
        source.next_frame()


def usages(rows: int) -> tuple[Usage, Usage]:
    """Ours with an empty cache, and that of pandas."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "log.csv")
        measured(__file__, "--write", file, "--rows", str(rows))
        ours = measured(__file__, "--read", file, COSIM_CACHE=folder)
        return ours, measured("-c", f"import pandas; pandas.read_csv({str(file)!r}, parse_dates=['time'])")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write:
        write_log(arguments.write, arguments.rows)
    elif arguments.read:
        read_log(arguments.read)
    else:
        for count in (arguments.rows // 10, arguments.rows):
            print("{:,} rows: {}; pandas.read_csv alone: {}".format(count, *usages(count)))
