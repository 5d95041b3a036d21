"""How much faster `cosim sweep` finishes with two local workers than with one. The target is 1.8x.

Each time is the whole command's, from start-up to figures, on traffic that was recorded before.
The two alternate, and the median of the paired ratios is printed. It needs two idle cores.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cosim
from cosim.scenario.yaml_files import dump


def sweep_s(folder: Path, agents: list[str], steps: int, seeds: int, workers: int) -> tuple[float, list[float]]:
    """The wall time of a sweep into a new folder, and each run's cost per task."""
    grid = {"compute.edge.cpu_hz": [6e9, 8e9, 10e9, 12e9, 14e9, 16e9] if len(agents) > 1 else [10e9]}
    data = {"scenario": "city", "set": {"steps": steps}, "seeds": seeds, "agents": dict.fromkeys(agents)}
    (folder / "sweep.yaml").write_text(dump(data | {"studies": {"cpu": {"grid": grid}}}))
    out = tempfile.mkdtemp(dir=folder)
    words = ["sweep", str(folder / "sweep.yaml"), "--out", out, "--workers", str(workers)]
    began_s = time.perf_counter()
    subprocess.run([sys.executable, "-m", "cosim", *words], check=True, capture_output=True)
    return time.perf_counter() - began_s, cosim.load_experiment(out).results["mean_cost_s"].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    agents, ratios = ["greedy", "heft", "nearest", "random"], []
    with tempfile.TemporaryDirectory() as scratch:
        sweep_s(Path(scratch), agents[:1], options.steps, options.seeds, workers=2)  # records the traffic
        for _ in range(options.repeats):
            (one_s, alone), (two_s, shared) = (
                sweep_s(Path(scratch), agents, options.steps, options.seeds, workers) for workers in (1, 2)
            )
            if alone != shared:
                sys.exit("The results depend on the number of workers.")
            ratios.append(one_s / two_s)
            print(f"{len(alone)} runs: one worker {one_s:.1f} s, two workers {two_s:.1f} s")
    print(f"Two workers are {statistics.median(ratios):.2f}x as fast as one.")


if __name__ == "__main__":
    main()
