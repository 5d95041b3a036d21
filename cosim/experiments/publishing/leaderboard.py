"""The benchmark's leaderboard as rows of text."""

import math

from cosim.experiments.analysis.experiment import Experiment
from cosim.experiments.analysis.leaderboard import FLOOR, cases_of
from cosim.experiments.publishing.tables import NOTHING, Best, Table

MEANING = (
    "A score says how many times the floor an agent's objective is, so lower is better. It is a geometric mean over "
    "the cases, with a 95% interval. The other figures are means per task. Of the floor's, only the score and "
    "the misses are bounds."
)
_COLUMNS = {
    "whole": ("Whole", 1, 2),
    "split": ("Split", 1, 2),
    "test_maps": ("Test maps", 1, 2),
    "mean_cost_s": ("Cost (ms)", 1e3, 0),
    "missed": ("Missed (%)", 100, 2),
    "mean_device_energy_j": ("Device energy (mJ)", 1e3, 0),
    "decision_s_per_task": ("Decision (μs)", 1e6, 1),
}


def leaderboard_table(experiment: Experiment) -> Table:
    """A row for each agent, with the best one marked."""
    board, rows = experiment.leaderboard, []
    best = board["score"][board["agent"] != FLOOR].min()
    for row in board.to_dict("records"):
        score = _number(row["score"], 2) + f" ± {row['high'] - row['score']:.2f}" * (row["high"] > row["score"])
        figures = [_number(row[name] * factor, places) for name, (_, factor, places) in _COLUMNS.items()]
        rows.append([row["agent"], Best(score) if row["score"] == best else score, *figures])
    title = f"{experiment.title}: {len(cases_of(experiment))} cases, {len(experiment.sweep.seeds)} seeds"
    return Table(title, ["Agent", "Score", *(heading for heading, _, _ in _COLUMNS.values())], rows)


def _number(value: float, places: int) -> str:
    return f"{value:.{places}f}" if math.isfinite(value) else NOTHING
