"""Train `generalist` three times, and compare it and its ablations with the best rule of each case on the test maps.

python tools/check_generalist.py --out DIR
"""

import argparse
from pathlib import Path

import pandas as pd

import cosim
from cosim.experiments.analysis.intervals import Estimate, average, percent_of
from cosim.experiments.analysis.leaderboard import FLOOR, Case, cases_of, times

RULES = ["greedy", "lyapunov", "best-split", "deadline-aware", "marginal-cost"]
FORMS = {
    "untrained": {"use": "generalist", "training": {"seeds": 1, "episodes": 0}},
    "fixed prices": {"use": "generalist", "adaptive": False, "learning_rate": 0.015, "training": {"episodes": 2000}},
    "generalist": {},
}


def best_rule(experiment: cosim.Experiment, case: Case, metric: str, sign: int) -> str:
    return min(RULES, key=lambda rule: sign * experiment.sample(*case, rule, metric).estimate().value)


def cost_change(experiment: cosim.Experiment, cases: list[Case], agent: str) -> Estimate:
    """In percent, against the rule with the least objective in each case."""
    ratio = times(experiment, cases, agent, lambda case: best_rule(experiment, case, "mean_objective", 1))
    return Estimate(*(100 * (each - 1) for each in ratio))


def misses_change(experiment: cosim.Experiment, cases: list[Case], agent: str) -> Estimate:
    """Of the avoidable misses in all these cases, in percent, against the rule with the fewest in each."""
    own, rival, floor = (
        average([experiment.sample(*case, label_in(case), "success_rate") for case in cases])
        for label_in in (lambda _: agent, lambda case: best_rule(experiment, case, "success_rate", -1), lambda _: FLOOR)
    )
    return percent_of(rival - own, floor - rival)


def compared(experiment: cosim.Experiment, cases: list[Case], agent: str) -> dict[str, str]:
    changes = {"objective": cost_change(experiment, cases, agent), "misses": misses_change(experiment, cases, agent)}
    return {name: "{:+.1f}% ({:+.1f} to {:+.1f})".format(*change) for name, change in changes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="a new folder, or one to go on in")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    agents = {rule: {} for rule in RULES} | FORMS
    experiment = cosim.bench(agents, train_seeds=3, out=arguments.out, workers=arguments.workers, progress=True)
    tests, every = cases_of(experiment, only_tests=True), cases_of(experiment)
    rows = {
        (name, form): compared(experiment, cases, form)
        for name, cases in {"test maps": tests, "all maps": every}.items()
        for form in FORMS
    }
    rows |= {case: compared(experiment, [case], "generalist") for case in every}
    print(pd.DataFrame(rows).T.to_string())
    own = experiment.results.query("agent == 'generalist'")
    print("Microseconds to decide a task:", (own.groupby("study")["decision_s_per_task"].median() * 1e6).to_dict())


if __name__ == "__main__":
    main()
