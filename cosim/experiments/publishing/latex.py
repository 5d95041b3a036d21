"""Tables for a two-column paper. They need booktabs and graphicx."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator

from cosim.experiments.publishing.tables import Best, Table

_ESCAPES = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ",
    "≤": r"$\leq$", "≥": r"$\geq$",
}  # fmt: skip
for _letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ":  # pdfLaTeX stops at these
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    _ESCAPES[_letter] = f"$\\{_name if _letter.islower() else _name.title()}$"

# In points, at \footnotesize. The column and the page are those of the article class, which are among the narrowest.
_COLUMN, _PAGE, _LETTER, _GAP = 229, 469, 4.1, 6
_ROWS_PER_PAGE, _PARAGRAPHS_PER_PAGE = 40, 20
_LEAST_IN_A_COLUMN = 3


def as_latex(table: Table, note: str) -> str:
    """As many floats as the figures need to keep their size: of one column's width, unless that holds too few."""
    if any(isinstance(cell, Best) for row in table.rows for cell in row):
        note = f"The best is in bold. {note}"
    parts = list(_parts(table, _COLUMN))
    if len(parts[0].header) < min(table.labels + _LEAST_IN_A_COLUMN, len(table.header)):
        parts = list(_parts(table, _PAGE))
    floats: list[str] = []
    for part in parts:
        letters = _letters(part)
        sides = ["l" if index < part.labels else "r" for index in range(len(letters))]
        header = [_stacked(*heading) for heading in zip(part.header, letters, sides, strict=True)]
        floats += _floats(part, header, "".join(sides), note, _ROWS_PER_PAGE, is_wide=_width(letters) > _COLUMN)
    return "\n".join(floats)


def prose_as_latex(table: Table, note: str) -> str:
    """Floats of the page's width, whose cells are paragraphs."""
    weights = [min(letters, 45) for letters in _letters(table)]
    shares = [(1 - len(weights) * _GAP / _PAGE) * weight / sum(weights) for weight in weights]
    rows: list[list[str]] = [[_Paragraph(cell) for cell in row] for row in table.rows]
    columns = "".join(rf"p{{{share:.3f}\linewidth}}" for share in shares)
    header = list(map(_escaped, table.header))
    return "\n".join(_floats(table._replace(rows=rows), header, columns, note, _PARAGRAPHS_PER_PAGE, is_wide=True))


class _Paragraph(str):
    """A cell that may take several lines."""


def _parts(table: Table, room: float) -> Iterator[Table]:
    """The table's figures from left to right, each time with its labels."""
    letters, labels = _letters(table), list(range(table.labels))
    figures: list[int] = []
    for index in range(table.labels, len(letters)):
        if figures and _width([letters[each] for each in (*labels, *figures, index)]) > room:
            yield table.keeping(labels + figures)
            figures = []
        figures.append(index)
    yield table.keeping(labels + figures)


def _letters(table: Table) -> list[int]:
    """The width of each column, whose heading may take two lines."""

    def in_two_lines(name: str) -> int:
        gaps = (gap.start() for gap in re.finditer(" ", name))
        return min((max(gap, len(name) - gap - 1) for gap in gaps), default=len(name))

    return [
        max(1, in_two_lines(name), *(len(row[index]) for row in table.rows)) for index, name in enumerate(table.header)
    ]


def _width(letters: list[int]) -> float:
    return _LETTER * sum(letters) + _GAP * len(letters)


def _floats(table: Table, header: list[str], columns: str, note: str, most_rows: int, is_wide: bool) -> Iterator[str]:
    kind, axes = "table*" if is_wide else "table", table.labels - 1
    for start in range(0, len(table.rows), most_rows):
        body, point = [], None
        for row in table.rows[start : start + most_rows]:
            if row[:axes] != point:
                body.append(r"\midrule")
            cells = [""] * axes + row[axes:] if row[:axes] == point else row
            body.append(" & ".join(map(_cell, cells)) + r" \tabularnewline")
            point = row[:axes]
        lines = [
            rf"\begin{{{kind}}}",
            rf"\caption{{{_escaped(f'{table.title}. {note}'.strip())}}}",
            r"\smallskip\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", " & ".join(header) + r" \tabularnewline", *body, r"\bottomrule"),
            r"\end{tabular}}",
            rf"\end{{{kind}}}",
        ]
        yield "\n".join(lines) + "\n"


def _stacked(heading: str, letters: int, side: str) -> str:
    lines = [_escaped(line) for line in textwrap.wrap(heading, letters, break_on_hyphens=False)]
    return (
        rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"
        if lines[1:]
        else "".join(lines)
    )


def _cell(text: str) -> str:
    latex = _escaped(text).replace(r" $\pm$ ", r"\,$\pm$\,")
    latex = re.sub(r"(?<=[\d)])e\+?(-?)0*(\d+)\b", r"$\\times10^{\1\2}$", latex) if _is_number(text) else latex
    latex = re.sub(r"(?<![\w{])-(?=\d)", "$-$", latex)
    if isinstance(text, _Paragraph):
        return rf"\raggedright {latex}"
    return rf"\textbf{{{latex}}}" if isinstance(text, Best) else latex


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+\d.() ±e]+", text))


def _escaped(text: str) -> str:
    latex = text.translate(str.maketrans(_ESCAPES))
    return re.sub("[⁻⁰¹²³⁴-⁹]+", lambda found: f"$^{{{_lowered(found[0])}}}$", latex)


def _lowered(superscripts: str) -> str:
    return unicodedata.normalize("NFKC", superscripts).replace("\N{MINUS SIGN}", "-")
