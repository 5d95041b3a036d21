"""The report of a comparison, sweep or reproduction: the experiment's own tables and figures."""

import math
from collections.abc import Iterator
from typing import Any

from cosim.errors import CosimError
from cosim.experiments.analysis.experiment import Experiment
from cosim.experiments.analysis.panels import Panel
from cosim.experiments.publishing import tables
from cosim.reporting.content import Chart, Report, Section, Series, Table, colour, counted

MAX_POINTS = 500
_KINDS: dict[str, Any] = {"lines": "points", "bars": "columns", "list": "bars", "curves": "lines"}
_NAMING_COLUMNS = ("Point", "Agent", "Weights")


def experiment_report(experiment: Experiment) -> Report:
    """The claims come first, and then each study."""
    notes = experiment.caveats
    for agent, runs in experiment.failures.groupby("agent", sort=False):
        notes.append(f"{len(runs)} of the runs of {agent} failed, so it lacks those means. results.csv says why.")
    charts: dict[str | None, list[Chart]] = {study: [] for study in experiment.sweep.studies}
    for name, figure in experiment.figures.items():
        try:
            panels = enumerate(experiment.panels(name))
            charts[figure.study] += [_chart(f"{name}/{index}", figure.title, panel) for index, panel in panels]
        except CosimError as error:
            notes.append(f"The figure {name} is left out. {error}")

    claims = tables.claims_table(experiment.claims)
    sections = [Section(claims.title, table=Table(claims.header, claims.rows, prose=True))] if claims.rows else []
    for study in experiment.sweep.studies if experiment.metrics else ():
        sections += _study_sections(experiment, study, charts[study])
    facts = [counted(len(experiment.sweep.agents), "agent"), counted(len(experiment.results), "run")]
    return Report(experiment.title, " · ".join(facts), sections, notes)


def _study_sections(experiment: Experiment, study: str, charts: list[Chart]) -> Iterator[Section]:
    means = tables.means_table(experiment, study, experiment.metrics)
    one_of_several = len(experiment.sweep.studies) > 1
    yield Section(f"Study: {study}" if one_of_several else "Results", means.title, _table(means), charts)
    differences = tables.differences_table(experiment, study, experiment.metrics)
    if differences.rows and differences.header:
        text = "Where an interval takes in 0, these seeds do not tell the two agents apart."
        yield Section(differences.title, text, _table(differences), folded=one_of_several)


def _table(table: tables.Table) -> Table:
    return Table(table.header, table.rows, labels=sum(name in _NAMING_COLUMNS for name in table.header))


def _chart(name: str, caption: str, panel: Panel) -> Chart:
    longest = max(len(each.x) for each in panel.series)
    stride = max(math.ceil(longest / MAX_POINTS), 1) if panel.kind == "curves" else 1
    series = []
    for each in panel.series:
        mean, low, high = (values[::stride].tolist() for values in (each.mean, each.low, each.high))
        x = [each.label] if panel.kind == "list" else each.x[::stride]
        series.append(Series(each.label, x, mean, colour(each.style), low, high))
    if stride > 1:
        caption = f"{caption} (one episode in {stride})".strip()
    chart = Chart(name, panel.y_label, "", series, panel.x_label, log_x=panel.log_x, log_y=panel.log_y, caption=caption)
    chart.kind, chart.from_zero = _KINDS[panel.kind], panel.kind in ("list", "bars")
    return chart
