"""The report of a training."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cosim.reporting.content import Chart, Report, Section, Series, Tile, colour
from cosim.traces.metrics import default_label, has_own_objective, smoothed
from cosim.training.checkpoints import Card, read_card
from cosim.training.curves import read_curves
from cosim.wording import counted, shown

MAX_POINTS = 2000
_TILES = 5


def training_report(folder: Path) -> Report:
    """A curve for each column of curves.csv that holds a number."""
    card, curves = read_card(folder), read_curves(folder)
    measured = curves.select_dtypes("number").dropna(axis=1, how="all")
    repeated = [] if has_own_objective(curves) else ["mean_objective"]
    measured = measured.drop(columns=["episode", "wall_s", *repeated], errors="ignore")
    tenth, stride = math.ceil(len(curves) / 10), math.ceil(len(curves) / MAX_POINTS)
    first, last = measured.head(tenth).mean(), measured.tail(tenth).mean()
    tiles = [
        Tile(name, default_label(name), shown(last[name]), f"from {shown(first[name])}")
        for name in measured.columns[:_TILES]
    ]
    charts = [_curve(curves, name, stride, colour(index)) for index, name in enumerate(measured.columns)]
    text = (
        f"Headline figures are means over the last {counted(tenth, 'episode')}, beside those over the first. "
        "Pale lines are single episodes, and bold ones the moving mean over a tenth of the training."
    )
    sections = [Section("Learning curves", text, charts)] if charts else []
    notes = [
        *_if_unfinished(folder, card, len(curves)),
        "These episodes include exploration. To judge the trained agent, use cosim compare.",
    ]
    if stride > 1:
        notes.append(f"This long training is thinned: the curves show one episode in {stride}.")
    title = f"Training of {Path(card.agent).name}"
    return Report(title, counted(len(curves), "episode"), sections, notes, tiles, footer=card.command)


def _if_unfinished(folder: Path, card: Card, episodes: int) -> Iterator[str]:
    """The command names the episodes that were asked for. Otherwise the picture tells, which is drawn at the end."""
    asked = re.search(r" --episodes (\d+)", card.command)
    if episodes < int(asked[1]) if asked else card.command and not (folder / "curves.png").exists():
        done = f"{episodes:,} of its {int(asked[1]):,} episodes" if asked else counted(episodes, "episode")
        yield f"This training is unfinished: it has done {done}. If it has stopped, its command with --resume goes on."


def _curve(curves: pd.DataFrame, name: str, stride: int, colour: str) -> Chart:
    episodes = curves["episode"].iloc[::stride].tolist()
    series = [
        Series("This episode alone", episodes, curves[name].iloc[::stride].tolist(), colour, faint=True),
        Series(default_label(name), episodes, smoothed(curves[name]).iloc[::stride].tolist(), colour),
    ]
    return Chart(name, default_label(name), "", series, "Episode", from_zero=False, width="third")
