"""An experiment's tables as rows of text, for the terminal, the page, LaTeX and Markdown."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from cosim.experiments.analysis.claims import VERDICTS, Judged
from cosim.experiments.analysis.experiment import Experiment
from cosim.experiments.analysis.panels import axis_label
from cosim.experiments.analysis.ranking import ALL_POINTS, EQUAL, NO_VALUE, NOT_TOLD_APART, ONE_SEED, Rankings, Standing
from cosim.experiments.reading.grid import as_text
from cosim.log_axes import as_power
from cosim.traces.metrics import better_side, name_and_unit
from cosim.wording import counted

NOTHING = "-"
_OPPOSITE = {"lower": "higher", "higher": "lower", "less": "more"}
_PREFIXES = {-12: "p", -9: "n", -6: "μ", -3: "m", 3: "k", 6: "M", 9: "G", 12: "T"}
_PREFIXED_UNITS = ("s", "J", "W", "Hz", "m", "bit", "bit/s")


class Best(str):
    """A cell that holds the best value, or the best agent."""


class Table(NamedTuple):
    """Its first `labels` columns name the row."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1

    def keeping(self, columns: Iterable[int]) -> "Table":
        """The table with only the columns that have these numbers."""
        kept = list(columns)
        rows = [[row[index] for index in kept] for row in self.rows]
        return Table(self.title, [self.header[index] for index in kept], rows, sum(i < self.labels for i in kept))

    def without(self, *names: str) -> "Table":
        """The table without the columns that have these headings."""
        return self.keeping(index for index, name in enumerate(self.header) if name not in names)


def with_interval(mean: float, high: float) -> str:
    """`mean ± half-width`, to two digits of the half-width but at most four of the mean."""
    if not math.isfinite(mean):
        return NOTHING
    half, digits = high - mean, 4
    while mean < 1 == round(mean, digits) and digits < 9:  # a rate just under 1 must not pass for 1
        digits += 1
    if not half > 1e-12 * abs(mean):
        return f"{mean:.{digits}g}" if abs(mean) < 1e4 else f"{mean:.0f}"
    size = math.floor(math.log10(max(abs(mean), half)))
    places = digits if digits > 4 else min(1 - math.floor(math.log10(half)), 3 - size)
    if not -4 <= size <= 5:
        places = max(places + size, 0)
        return f"({mean / 10**size:.{places}f} ± {half / 10**size:.{places}f})e{size}"
    return f"{mean:.{max(places, 0)}f} ± {half:.{max(places, 0)}f}"


def in_handy_unit(label: str, means: Iterable[float]) -> tuple[str, float]:
    """A column's heading and its factor, so that its cells need no exponents: microseconds, say, for seconds."""
    sizes = [abs(mean) for mean in means if math.isfinite(mean) and mean]
    if not sizes or (min(sizes) >= 1e-3 and max(sizes) < 1e5):
        return label, 1
    power = 3 * math.floor(math.log10(max(min(sizes), max(sizes) / 100)) / 3)
    name, unit = name_and_unit(label)
    if not power:
        return label, 1
    if unit in _PREFIXED_UNITS and power in _PREFIXES:
        return f"{name} ({_PREFIXES[power]}{unit})", 10.0**-power
    return f"{name} ({f'{as_power(10.0**power)} {unit}'.strip()})", 10.0**-power


def means_table(experiment: Experiment, study: str, metrics: list[str]) -> Table:
    """A row for each point and agent, with the best of each point marked."""
    sweep, rows = experiment.sweep, []
    grid, rankings = sweep.studies[study].grid, Rankings(experiment, study, metrics)
    means = experiment.means.query("study == @study and metric in @metrics")
    found = {(mean.point, mean.agent, mean.metric): mean for mean in means.itertuples()}
    units = {name: in_handy_unit(experiment.label(name), means["mean"][means["metric"] == name]) for name in metrics}
    for point in sweep.studies[study].points():
        best = {metric: _best(rankings.ranks(point.name, metric), metric) for metric in metrics}
        for agent in rankings.agents:
            first = found[point.name, agent, metrics[0]]
            row = [*map(as_text, point.at.values()), agent]
            row.append(first.weights + (f" {first.training_seeds}x" if first.training_seeds else ""))
            for metric, (_, factor) in units.items():
                own = found[point.name, agent, metric]
                row.append(
                    (Best if agent in best[metric] else str)(with_interval(factor * own.mean, factor * own.high))
                )
            rows.append(row)
    seeds, name = len(sweep.seeds_in(study)), study_title(experiment, study)
    title = f"{name}: means with 95% intervals over {seeds} seeds" if seeds > 1 else f"{name}: one seed, no intervals"
    labels = [*(axis_label(key, axis) for key, axis in grid.items()), "Agent"]
    return _without_empty_columns(
        Table(title, [*labels, "Weights", *(h for h, _ in units.values())], rows, len(labels))
    )


def study_title(experiment: Experiment, study: str) -> str:
    """The experiment's title and, if it has several studies, this one's name."""
    return experiment.title + (f", {study}" if len(experiment.sweep.studies) > 1 else "")


def ranking_table(experiment: Experiment, rankings: Rankings, point: str, metric: str, against: str | None) -> Table:
    """The agents from the best down, each against the best or the agent `against`."""
    standings, label = rankings.standings(point, metric, against), experiment.label(metric)
    heading, factor = in_handy_unit(label, (each.mean for each in standings))
    best = _best(rankings.ranks(point, metric), metric)
    rows = []
    for each in standings:
        mark, compared = Best if each.agent in best else str, each.agent != each.against
        rows.append(
            [
                mark(f"{each.rank}. {each.agent}" if each.rank else each.agent),
                mark(with_interval(factor * each.mean, factor * each.high)),
                f"{_rounded(each.percent, '+')}%" if compared and math.isfinite(each.percent) else "",
                _span(each.percent_low, each.percent_high, "%", "+")
                if compared and math.isfinite(each.percent)
                else "",
                each.verdict,
            ]
        )
    order = {1: "higher is better", -1: "lower is better", 0: "from the lowest up"}[better_side(metric)]
    where = "" if not point else f", on the {point}" if point == ALL_POINTS else f", at {point}"
    header = ["Agent", heading, f"Against {standings[0].against}", "95% interval", "Verdict"]
    return _without_empty_columns(Table(f"Ranking by {_in_a_sentence(label)}{where}: {order}", header, rows))


def ranking_sentence(experiment: Experiment, rankings: Rankings, point: str, metric: str) -> str:
    """Who leads, and whether the seeds bear that out."""
    first, *others = rankings.standings(point, metric)
    if first.rank is None:
        return "No agent has a value."
    lead = "best" if better_side(metric) else "lowest"
    text = f"{first.agent} has the {lead} {_in_a_sentence(experiment.label(metric))}"
    text += _doubt(others)
    if point == ALL_POINTS and len(rankings.points) > 1:
        led = sum(rankings.ranks(each, metric).get(first.agent) == 1 for each in rankings.points[1:])
        text += f" It is first at {led} of {len(rankings.points) - 1} points."
    return text


def _doubt(rivals: list[Standing]) -> str:
    def those(verdict: str) -> str:
        return ", ".join(each.agent for each in rivals if each.verdict == verdict)

    if not any(each.rank for each in rivals):
        return ", but no other agent has a value."
    if those(ONE_SEED):
        return ", but one seed cannot tell a lead from luck."
    doubts = [f"it ties with {those(EQUAL)}"] * bool(those(EQUAL))
    doubts += [f"these seeds do not tell it apart from {those(NOT_TOLD_APART)}"] * bool(those(NOT_TOLD_APART))
    doubts += [f"there is no value for {those(NO_VALUE)}"] * bool(those(NO_VALUE))
    return f", but {', and '.join(doubts)}." if doubts else ", and these seeds tell it apart from every other agent."


def claims_tables(experiment: Experiment) -> list[Table]:
    """The paper's claims and then ours, each beside its metric, its measurement, its verdict and the reason."""

    def row(claim: Judged) -> list[str]:
        value, low, high = claim.measured, claim.low, claim.high
        *units, side = claim.unit.split() if claim.unit.endswith(tuple(_OPPOSITE)) else (claim.unit, "")
        if value < 0 and side:
            value, low, high, side = -value, -high, -low, _OPPOSITE[side]
        unit = f" {' '.join(units)}".replace(" %", "%").rstrip()
        sign = "+" if unit == "%" and not side else ""
        measured = f"{_rounded(value, sign)}{unit} {side}".strip()
        if not math.isfinite(value):
            measured = NOTHING if math.isnan(value) else f"{side or 'different'}, from a base of 0"
        why = claim.reason + (f" ({claim.detail})" if claim.detail else "")
        label = experiment.label(claim.metric) or NOTHING
        return [claim.claim, label, claim.paper, measured, _span(low, high, unit, sign) or NOTHING, claim.verdict, why]

    header = ["Claim", "Metric", "Paper", "Measured", "95% interval", "Verdict", "Why"]
    claims = experiment.claims
    owners = {"paper": "The paper's " * any(claims["by"] == "us"), "us": "Our "}
    found = []
    for by, owner in owners.items():
        if len(own := claims[claims["by"] == by]):
            table = Table(
                owner + claims_count(own), header, [row(Judged(*each)) for each in own.itertuples(index=False)]
            )
            found.append(table.without("Paper") if by == "us" and not any(own["paper"]) else table)
    return found


def claims_count(claims: pd.DataFrame) -> str:
    """Such as "3 claims: 2 reproduced; 1 inconclusive"."""
    counts = Counter(claims["verdict"])
    return f"{counted(len(claims), 'claim')}: " + "; ".join(
        f"{counts[each]} {each}" for each in VERDICTS if counts[each]
    )


def as_markdown(table: Table) -> str:
    """A pipe table under its title."""

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"([\\|<*`\[$])", r"\\\1", cell).replace("\n", " ") for cell in cells) + " |\n"

    lines = map(line, [table.header, ["---"] * len(table.header), *table.rows])
    return f"{table.title}.\n\n" + "".join(lines)


def _best(ranks: dict[str, int], metric: str) -> list[str]:
    """Nobody, if all are equal or neither side is better."""
    first = [agent for agent, rank in ranks.items() if rank == 1]
    return first if better_side(metric) and len(first) < len(ranks) else []


def _span(low: float, high: float, unit: str, sign: str = "") -> str:
    """An interval in words. The data may leave an end of a percentage open."""
    least, most = (f"{_rounded(end, sign)}{unit}" for end in (low, high))
    if math.isinf(low):
        return "unbounded" if math.isinf(high) else f"at most {most}"
    return "" if math.isnan(low) else f"at least {least}" if math.isinf(high) else f"{least} to {most}"


def _in_a_sentence(label: str) -> str:
    name = name_and_unit(label)[0]
    return name if name[:2].isupper() else name[:1].lower() + name[1:]


def _rounded(value: float, sign: str = "") -> str:
    return f"{float(f'{value:.3g}') + 0:{sign},.9g}"


def _without_empty_columns(table: Table) -> Table:
    return table.keeping(i for i in range(len(table.header)) if any(row[i].strip(NOTHING) for row in table.rows))
