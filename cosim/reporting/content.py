"""What a report shows, apart from how it is drawn. The page and the Matplotlib figures both start from this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from cosim.reporting.replay import Replay

BLUE, ORANGE, GREEN, RED, VIOLET, GREY = "#2166c4", "#e08214", "#14917a", "#d6334f", "#8155c6", "#6b7787"
_PALETTE = (BLUE, ORANGE, GREEN, RED, VIOLET, "#33a9d6", "#8c613c", "#d863b2", "#94a022", GREY)
NO_FIGURE = "\N{EN DASH}"


def colour(index: int) -> str:
    """The colour of the series with this number."""
    return _PALETTE[index % len(_PALETTE)]


@dataclass
class Series:
    """Values `y` at `x`, which are numbers or labels. `low` and `high` bound an interval."""

    name: str
    x: Sequence[Any]
    y: Sequence[float]
    colour: str = BLUE
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    faint: bool = False


@dataclass
class Chart:
    """One plot. `name` is its key among the Matplotlib figures, and `unit` is that of `y`."""

    name: str
    title: str
    unit: str
    series: list[Series]
    x_label: str = ""
    kind: Literal["lines", "points", "bars", "columns"] = "lines"
    """Lines show an interval as a band, and the others as whiskers. Bars lie, and columns stand."""
    log_x: bool = False
    log_y: bool = False
    from_zero: bool = True
    caption: str = ""


class Table(NamedTuple):
    """Text, of which the first `labels` columns name the row and the rest are figures, unless it is `prose`."""

    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    prose: bool = False


class Tile(NamedTuple):
    """A headline figure, which is `key` in summary.json or in the curves."""

    key: str
    label: str
    text: str
    detail: str = ""


@dataclass
class Section:
    """A heading, and what stands under it. A folded section opens on a click."""

    title: str
    text: str = ""
    table: Table | None = None
    charts: list[Chart] = field(default_factory=list)
    folded: bool = False


@dataclass
class Report:
    """A whole page. `over_time` stands beside the replay, and follows its cursor."""

    title: str
    subtitle: str
    sections: list[Section]
    notes: list[str] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    replay: "Replay | None" = None
    over_time: list[Chart] = field(default_factory=list)
    footer: str = ""

    @property
    def charts(self) -> list[Chart]:
        """Every chart, from the top of the page down."""
        return [*self.over_time, *(chart for section in self.sections for chart in section.charts)]


def shown(value: Any, form: str = "", unit: str = "", scale: float = 1) -> str:
    """A figure as text: by default a count in full, and any other number to four digits."""
    if isinstance(value, bool | str):
        return str(value)
    if value is None or math.isnan(value):
        return NO_FIGURE
    value *= scale
    form = form or ("," if isinstance(value, int) else ",.0f" if 1e3 <= abs(value) < 1e9 else ".4g")
    return f"{value:{form}}{unit}"


def counted(count: float, noun: str) -> str:
    """Such as "1 run" or "1,200 runs"."""
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"
