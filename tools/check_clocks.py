"""How much the results of `city` depend on its clocks, for the figure in docs/time.md.

python tools/check_clocks.py helsinki adlershof MAP [--seeds 5] [--duration-s 60]
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats

import cosim
from cosim.running import summary_of

AGENTS = (
    "greedy", "heft", "best-split", "lyapunov", "tdlb-ddpg-plus", "nearest", "nearest-in-time",
    "random", "local", "cloud",
)  # fmt: skip
CHANGES = (("step_s", 0.1), ("step_s", 2), ("radio.update_interval_s", 0.05), ("decision_interval_s", 0.005))


def figures(map: str, seeds: int, duration_s: float, changes: dict[str, float]) -> NDArray[np.float64]:
    """The cost per task and the handovers, each with a row per agent and a column per seed."""
    steps, settings = round(duration_s / changes.get("step_s", 1)), {"traffic.backend": "replay", **changes}
    summaries = [
        summary_of(cosim.load_scenario("city", map=map, agent=agent, seed=seed, steps=steps, set=settings))
        for agent in AGENTS
        for seed in range(seeds)
    ]
    return np.array([[each[key] for each in summaries] for key in ("mean_cost_s", "handovers")]).reshape(2, -1, seeds)


def lead(costs_s: NDArray[np.float64], one: int, other: int) -> int:
    """+1 or -1 if one agent's cost is above or below the other's by more than the 95% interval, and otherwise 0."""
    gaps_s = costs_s[one] - costs_s[other]
    margin_s = stats.t.ppf(0.975, len(gaps_s) - 1) * stats.sem(gaps_s)
    return int(np.sign(gaps_s.mean())) * bool(abs(gaps_s.mean()) > margin_s)


def main(maps: list[str], seeds: int, duration_s: float) -> None:
    print("| map | setting | `greedy`'s cost | largest change of a cost | of handovers | pairs that swap |")
    print("|---|---|---|---|---|---|")
    for map in maps:
        usual, name = figures(map, seeds, duration_s, {}), Path(map).name.split(".")[0]
        print(f"| {name} | the defaults | {usual[0, 0].mean() * 1e3:.1f} ms | | | |")
        for key, value in CHANGES:
            changed = figures(map, seeds, duration_s, {key: value})
            costs, handovers = changed.mean(axis=2) / usual.mean(axis=2) - 1
            swaps = [
                f"{AGENTS[one]} and {AGENTS[other]}"
                for one, other in combinations(range(len(AGENTS)), 2)
                if lead(usual[0], one, other) * lead(changed[0], one, other) < 0
            ]
            worst = np.abs(costs).argmax()
            print(
                f"| | `{key}: {value}` | {changed[0, 0].mean() * 1e3:.1f} ms | {costs[worst]:+.1%} (`{AGENTS[worst]}`) "
                f"| {handovers[np.abs(handovers).argmax()]:+.1%} | {', '.join(swaps) or 'none'} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--duration-s", type=float, default=60)
    main(**vars(parser.parse_args()))
