"""An experiment's tables as rows of text, for the terminal, LaTeX and Markdown."""

import itertools
import math
import re
import unicodedata
from typing import Any, NamedTuple

import pandas as pd

from cosim.experiments.analysis.experiment import Experiment

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ",
    "≤": r"$\leq$", "≥": r"$\geq$",
}  # fmt: skip
for _letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ":  # pdfLaTeX stops at these
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    _LATEX[_letter] = f"$\\{_name if _letter.islower() else _name.title()}$"
_OPPOSITE = {"% lower": "% higher", "% higher": "% lower", "less": "more"}
_ROWS_PER_PAGE = 40


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def without_last_column(self) -> "Table":
        return Table(self.title, self.header[:-1], [row[:-1] for row in self.rows])


def with_interval(mean: float, high: float, sign: str = "") -> str:
    """`mean ± half-width`, to two digits of the half-width but at most four of the mean."""
    if not math.isfinite(mean):
        return "-"
    half = high - mean
    if not half > 1e-12 * abs(mean):
        return f"{mean:{sign}.4g}"
    size = math.floor(math.log10(max(abs(mean), half)))
    places = min(1 - math.floor(math.log10(half)), 3 - size)
    if not -4 <= size <= 5:
        places = max(places + size, 0)
        return f"({mean / 10**size:{sign}.{places}f} ± {half / 10**size:.{places}f})e{size}"
    return f"{mean:{sign}.{max(places, 0)}f} ± {half:.{max(places, 0)}f}"


def means_table(experiment: Experiment, study: str, metrics: list[str]) -> Table:
    """A row for each point and agent."""
    sweep, rows = experiment.sweep, []
    means = experiment.means.query("study == @study and metric in @metrics")
    found = {(mean.point, mean.agent, mean.metric): mean for mean in means.itertuples()}
    for point, agent in itertools.product(sweep.studies[study].points(), sweep.agents_in(study)):
        own: list[Any] = [found[point.name, agent, metric] for metric in metrics]
        weights = own[0].weights + (f" {own[0].training_seeds}x" if own[0].training_seeds else "")
        rows.append([point.name, agent, weights, *(with_interval(each.mean, each.high) for each in own)])
    seeds = len(sweep.seeds_in(study))
    name = experiment.title + (f", {study}" if len(sweep.studies) > 1 else "")
    title = f"{name}: means with 95% intervals over {seeds} seeds" if seeds > 1 else f"{name}: one seed, no intervals"
    return _without_empty_columns(Table(title, ["Point", "Agent", "Weights", *map(experiment.label, metrics)], rows))


def differences_table(experiment: Experiment, study: str, metrics: list[str]) -> Table:
    """Each agent against the study's first."""
    first, *others = experiment.sweep.agents_in(study)
    differences = experiment.differences.query("study == @study and against == @first and metric in @metrics")
    found: Any = {(each.point, each.agent, each.metric): each for each in differences.itertuples()}
    rows = []
    for point, agent in itertools.product(experiment.sweep.studies[study].points(), others):
        own = [found[point.name, agent, metric] for metric in metrics]
        rows.append([point.name, agent, *(with_interval(each.difference, each.high, "+") for each in own)])
    header = ["Point", "Agent", *map(experiment.label, metrics)]
    return _without_empty_columns(Table(f"Differences from {first}, seed by seed", header, rows))


def claims_table(claims: pd.DataFrame) -> Table:
    """Each claim beside its measurement, interval and verdict."""

    def row(claim: Any) -> list[str]:
        value, low, high, unit = claim.measured, claim.low, claim.high, claim.unit
        if value < 0 and unit in _OPPOSITE:
            value, low, high, unit = -value, -high, -low, _OPPOSITE[unit]
        measured = "-" if math.isnan(value) else f"{_rounded(value)} {unit}".replace(" %", "%").strip()
        interval = "-" if math.isnan(low) else f"{_rounded(low)} to {_rounded(high)}"
        return [claim.claim, claim.paper, measured, interval, claim.verdict, claim.detail]

    header = ["Claim", "Paper", "Measured", "95% interval", "Verdict", "Detail"]
    return Table("Claims", header, list(map(row, claims.itertuples())))


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}') + 0:g}"


def _without_empty_columns(table: Table) -> Table:
    kept = [index for index in range(len(table.header)) if any(row[index].strip("-") for row in table.rows)]
    return Table(table.title, [table.header[i] for i in kept], [[row[i] for i in kept] for row in table.rows])


def as_latex(table: Table, note: str) -> str:
    """A `table*` for each page of rows, shrunk if it is too wide. It needs booktabs and graphicx."""
    starts = range(0, len(table.rows), _ROWS_PER_PAGE)
    return "".join(_latex_page(table._replace(rows=table.rows[i : i + _ROWS_PER_PAGE]), note) for i in starts)


def _latex_page(table: Table, note: str) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells)

    body = [rf"{line(table.header)} \\", r"\midrule", *(rf"{line(row)} \\" for row in table.rows)]
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{line([f'{table.title}. {note}'.strip()])}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
            *(r"\toprule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            "\\end{table*}\n",
        ]
    )


def as_markdown(table: Table, note: str) -> str:
    """A pipe table."""

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"([\\|<*`\[$])", r"\\\1", cell).replace("\n", " ") for cell in cells) + " |\n"

    return (note and f"{note}\n\n") + "".join(map(line, [table.header, ["---"] * len(table.header), *table.rows]))
