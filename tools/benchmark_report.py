"""Time `cosim report` on a run, beside pandas reading the same tables, and then play the page in Chromium.

cosim run benchmark --map MAP --out runs/reference
python tools/benchmark_report.py runs/reference
"""

import argparse
import time
from pathlib import Path

from report_browser import chromium, load
from timing import measured

PLAY_S = 5
_READ_WITH_PANDAS = """
import pathlib, sys, pandas
for part in pathlib.Path(sys.argv[1]).glob("*/part-*.parquet"):
    pandas.read_parquet(part)
"""
_PLAY = """async (seconds) => {
    const ticks_ms = [];
    player.play(true);
    while (player.playing && !(ticks_ms.at(-1) - ticks_ms[0] > 1000 * seconds)) {
        ticks_ms.push(await new Promise(requestAnimationFrame));
    }
    player.play(false);
    return ticks_ms.slice(1).map((tick_ms, index) => tick_ms - ticks_ms[index]);
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    run = parser.parse_args().run
    ours, theirs = measured("-m", "cosim", "report", run), measured("-c", _READ_WITH_PANDAS, run)
    print(f"{'cosim report':<34}{ours}")
    print(f"{'pandas, only reading each part':<34}{theirs}")
    print(f"{'ratio of CPU times':<34}{ours.cpu_s / theirs.cpu_s:.2f}")
    print(f"{'page':<34}{(run / 'report.html').stat().st_size / 1e6:.1f} MB")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        began_s = time.perf_counter()
        load(page, run / "report.html")
        print(f"{'opening it':<34}{time.perf_counter() - began_s:.1f} s")
        gaps_ms = sorted(page.evaluate(_PLAY, PLAY_S))
    rate, slow_ms = 1e3 * len(gaps_ms) / sum(gaps_ms), gaps_ms[int(0.95 * len(gaps_ms))]
    print(f"{'playing it without a GPU':<34}{rate:.0f} pictures a second, 95% within {slow_ms:.0f} ms")


if __name__ == "__main__":
    main()
