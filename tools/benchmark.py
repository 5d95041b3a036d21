"""Measure every table of docs/performance.md, and print it as Markdown. It needs two idle cores and seven minutes.

python tools/benchmark.py [--update] [--rounds 3] [--only coupled network ...]
"""

import argparse
import os
import platform
import re
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import benchmark_interfaces as interfaces
import benchmark_peers as peers
import benchmark_simulator as simulator
from cosim import CosimWarning
from timing import Row

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"


def machine(rounds: int) -> Iterator[Row]:
    described = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", described.read_text()) if described.exists() else None
    yield "processor", "cores", "Python", "load average at the start", "rounds"
    processor = model[1] if model else platform.processor()
    yield processor, str(os.cpu_count()), platform.python_version(), f"{os.getloadavg()[0]:.1f}", str(rounds)


TABLES: list[Callable[[int], Iterator[Row]]] = [
    machine,
    simulator.coupled,
    simulator.network,
    simulator.features,
    simulator.scaling,
    simulator.agents,
    interfaces.commands,
    interfaces.views,
    interfaces.tasks,
    peers.peers,
]
"""Each takes a number of rounds, and gives a header and then its rows."""


def markdown(header: Row, *rows: Row) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])


def update_page(table: str) -> None:
    """Replace the page's table that has the same header."""
    old = re.compile(re.escape(table.splitlines()[0]) + r"\n(\|.*\n)+")
    text, found = old.subn(lambda _: table, PAGE.read_text())
    if found != 1:
        raise LookupError(f"{PAGE} has {found} tables with this header.")
    PAGE.write_text(text)


def main() -> None:
    tables, failed = {table.__name__: table for table in TABLES}, []
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--update", action="store_true", help="also write the tables into the page")
    parser.add_argument("--rounds", type=int, default=3, help="of which each figure is the median")
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", CosimWarning)
    for name in arguments.only:
        began_s = time.perf_counter()
        try:
            print(table := markdown(*tables[name](arguments.rounds)), flush=True)
            if arguments.update:
                update_page(table)
        except Exception:  # the other tables are still worth having
            traceback.print_exc()
            failed.append(name)
        print(f"({name} took {time.perf_counter() - began_s:.0f} s)\n", file=sys.stderr)
    if failed:
        sys.exit(f"These tables failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
