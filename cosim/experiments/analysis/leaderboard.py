"""The benchmark's scores: how many times the floor an agent's objective is, as a geometric mean over the cases."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cosim.experiments.analysis.intervals import Estimate, Sample, average
from cosim.experiments.analysis.results import Results

FLOOR = "floor"
TEST_PLACES = ("grid", "suburb")
"""No shipped agent was trained or tuned on their maps."""
_MEANS = ("mean_cost_s", "success_rate", "mean_device_energy_j", "decision_s_per_task")

Case = tuple[str, str]
"""A track, which is a study, and one of its points."""


def cases_of(results: Results, only_tests: bool = False) -> list[Case]:
    """Those of all maps, or of the test maps."""
    points = [(track, point) for track, study in results.sweep.studies.items() for point in study.points()]
    return [(track, point.name) for track, point in points if not only_tests or point.at["place"] in TEST_PLACES]


def times(results: Results, cases: Sequence[Case], agent: str, rival_in: Callable[[Case], str]) -> Estimate:
    """An agent's objective over that of its rival in each case, as a geometric mean with its interval."""

    def logs(case: Case, label: str) -> Sample:
        parts = results.sample(*case, label, "mean_objective").parts
        return Sample({seeds: np.log(part) for seeds, part in parts.items()})

    return Estimate(*np.exp(average([logs(case, agent) - logs(case, rival_in(case)) for case in cases]).estimate()))


def leaderboard(results: Results) -> pd.DataFrame:
    """A row for each agent, from the best down. An agent with a failed run has no score."""
    cases, rows = cases_of(results), []
    parts = {track: [case for case in cases if case[0] == track] for track in results.sweep.studies}
    parts["test_maps"] = cases_of(results, only_tests=True)
    for agent in results.sweep.agents:
        runs = results.results[results.results["agent"] == agent].reindex(columns=_MEANS)
        row = dict(zip(("score", "low", "high"), times(results, cases, agent, lambda _: FLOOR), strict=True))
        row |= {
            name: times(results, own, agent, lambda _: FLOOR).value if own else np.nan for name, own in parts.items()
        }
        rows.append({"agent": agent, **row, **runs.mean(skipna=False)})
    table = pd.DataFrame(rows).rename(columns={"success_rate": "missed"})
    table["missed"] = 1 - table["missed"]
    table["avoidable_missed"] = table["missed"] - table["missed"][table["agent"] == FLOOR].item()
    return table.sort_values("score", ignore_index=True)
