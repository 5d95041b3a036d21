"""The report of a comparison, sweep or reproduction: the experiment's own tables and figures."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from cosim.errors import CosimError
from cosim.experiments.analysis import claims, ranking
from cosim.experiments.analysis.experiment import MOST_PANELS, Experiment
from cosim.experiments.analysis.panels import Kind, Panel
from cosim.experiments.analysis.ranking import Rankings
from cosim.experiments.publishing import tables
from cosim.experiments.publishing.leaderboard import MEANING, leaderboard_table
from cosim.reporting.content import Card, Cell, Chart, Report, Section, Series, Table, colour
from cosim.reporting.provenance import provenance_section
from cosim.traces.metrics import MEANINGS
from cosim.wording import counted

MAX_POINTS = 500
MAX_RANKED_ROWS = 10_000
"""Of all the rankings that a study's menus lead to. Beyond it, only the mean over all points is ranked."""

_KINDS: dict[Kind, Literal["lines", "points", "bars", "columns"]] = {
    "lines": "points",
    "bars": "columns",
    "list": "bars",
    "curves": "lines",
}
_METRIC, _POINT, _AGAINST = "Metric", "Point", "Compare with"
_LOOKS = {
    **dict.fromkeys((claims.REPRODUCED, ranking.BEST, ranking.BETTER), "good"),
    **dict.fromkeys((claims.REFUTED, ranking.WORSE), "bad"),
    **dict.fromkeys((claims.SMALLER, claims.LARGER, claims.INCONCLUSIVE, ranking.NOT_TOLD_APART), "unsure"),
}


def experiment_report(experiment: Experiment) -> Report:
    """The claims come first, and then each study."""
    notes = experiment.caveats
    for agent, runs in experiment.failures.groupby("agent", sort=False):
        notes.append(f"{len(runs)} of the runs of {agent} failed, so it lacks those means. results.csv says why.")
    charts: dict[str | None, list[Chart]] = {study: [] for study in experiment.sweep.studies}
    for name, figure in experiment.figures.items():
        try:
            if experiment.sweep.figures or figure.kind == "curves":  # the menu of metrics leads to the other defaults
                charts[figure.study] += _charts(f"figure/{name}", experiment.panels(name), figure.title)
        except CosimError as error:
            notes.append(f"The figure {name} is left out. {error}")

    sections = []
    if len(experiment.leaderboard):
        board = leaderboard_table(experiment)
        sections.append(Section("Leaderboard", f"{board.title}. {MEANING}", [_table(board)]))
    for table in tables.claims_tables(experiment):
        text = "A verdict rests on the 95% interval of the measurement, which is taken seed by seed."
        sections.append(Section(table.title, text, [replace(_table(table), prose=True)]))
    for study in experiment.sweep.studies if experiment.metrics else ():
        sections += _study_sections(experiment, study, charts[study])
    return Report(experiment.title, " · ".join(_facts(experiment)), [*sections, provenance_section(experiment)], notes)


def _facts(experiment: Experiment) -> Iterator[str]:
    results = experiment.results
    yield counted(len(experiment.sweep.agents), "agent")
    yield counted(results["seed"].nunique(), "seed")
    runs = counted(len(results), "run")
    if "steps" in results:
        least, most = results["steps"].min(), results["steps"].max()
        runs += f" of {f'{least:,.0f} to ' * bool(least < most)}{counted(most, 'step')}"
    yield runs


def _study_sections(experiment: Experiment, study: str, figures: list[Chart]) -> Iterator[Section]:
    sweep = experiment.sweep
    named, is_contest = f"{study}: " if len(sweep.studies) > 1 else "", len(sweep.agents_in(study)) > 1
    if metrics := experiment.metrics_of(study):
        yield _by_metric(experiment, study, metrics, named + ("Which agent is best?" if is_contest else "Results"))
    if figures:
        yield Section(f"{named}Figures", cards=figures)
    means = tables.means_table(experiment, study, experiment.metrics)
    text = f"{means.title}.{' The best is marked.' * is_contest}"
    folded = bool(named) or len(means.rows) > 30
    yield Section(f"{named}Every metric", text, [_table(means)], folded=folded)


def _by_metric(experiment: Experiment, study: str, metrics: list[str], title: str) -> Section:
    """The ranking and the charts of whichever metric the reader chooses."""
    agents, size = experiment.sweep.agents_in(study), experiment.sweep.studies[study].size
    at_each_point = len(metrics) * size * len(agents) * (len(agents) + 1) <= MAX_RANKED_ROWS
    rankings = Rankings(experiment, study, metrics, at_each_point)
    references = [None, *agents] if len(agents) > 1 else []
    cards: list[Card] = []
    text = ""
    for number, metric in enumerate(metrics):
        charts: list[Chart] = []
        if (panels := experiment.default_panels(study, metric)) is None:
            text = f"A chart would take over {MOST_PANELS} panels. Choose some points under `figures` in the sweep."
        else:
            charts = _charts(f"{study}/{metric}", panels)
        for (row, point), (column, against) in itertools.product(enumerate(rankings.points), enumerate(references)):
            table = tables.ranking_table(experiment, rankings, point, metric, against)
            caption = f"{tables.ranking_sentence(experiment, rankings, point, metric)} {MEANINGS.get(metric, '')}"
            when = {_METRIC: number, _POINT: row, _AGAINST: column}
            card = replace(_table(table), title=table.title, caption=caption.strip(), when=when)
            cards.append(replace(card, width="half") if len(charts) == 1 else card)
        for chart in charts:
            chart.when = {_METRIC: number}
        cards += charts
    choices = {_METRIC: list(map(experiment.label, metrics))}
    if references:
        choices |= {_POINT: rankings.points, _AGAINST: ["the best", *agents]}
    return Section(title, text, cards, choices)


def _table(table: tables.Table) -> Table:
    def cell(column: str, text: str) -> str | Cell:
        if isinstance(text, tables.Best):
            return Cell(text, "best")
        return Cell(text, _LOOKS[text]) if column == "Verdict" and text in _LOOKS else text

    return Table(
        table.header, [list(map(cell, table.header, row)) for row in table.rows], labels=table.labels, width="full"
    )


def _charts(name: str, panels: list[Panel], caption: str = "") -> list[Chart]:
    charts = []
    for index, panel in enumerate(panels):
        longest = max(len(each.x) for each in panel.series)
        stride = max(math.ceil(longest / MAX_POINTS), 1) if panel.kind == "curves" else 1
        series = []
        for each in panel.series:
            mean, low, high = (values[::stride].tolist() for values in (each.mean, each.low, each.high))
            x = [each.label] if panel.kind == "list" else each.x[::stride]
            series.append(Series(each.label, x, mean, colour(each.style), low, high, marker=each.style))
        chart = Chart(f"{name}/{index}", panel.y_label, "", series, panel.x_label, _KINDS[panel.kind], part=panel.part)
        chart.caption = f"{caption} (one episode in {stride})".strip() if stride > 1 else caption
        chart.log_x, chart.log_y, chart.from_zero = panel.x_ticks, panel.y_ticks, panel.kind in ("list", "bars")
        if panel.part:
            chart.width, chart.y_span = "third", panel.y_span
        charts.append(chart)
    return charts
