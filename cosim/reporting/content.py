"""What a report shows, apart from how it is drawn. The page and the Matplotlib figures both start from this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

if TYPE_CHECKING:
    from cosim.reporting.of_run.replay import Replay

BLUE, ORANGE, GREEN, RED, VIOLET, GREY = "#2166c4", "#e08214", "#14917a", "#d6334f", "#8155c6", "#6b7787"
_PALETTE = (BLUE, ORANGE, GREEN, RED, VIOLET, "#33a9d6", "#8c613c", "#d863b2", "#94a022", GREY)


def colour(index: int) -> str:
    """The colour of the series with this number."""
    return _PALETTE[index % len(_PALETTE)]


@dataclass(kw_only=True)
class Card:
    """One box of a section. It is in sight while each of the section's choices in `when` has that option."""

    form: ClassVar[str]
    """The macro in web/cards.html that draws it."""
    caption: str = ""
    width: Literal["third", "half", "full"] = "half"
    when: dict[str, int] = field(default_factory=dict)


@dataclass
class Series:
    """Values `y` at `x`, which are numbers or labels. `low` and `high` bound an interval."""

    name: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float]
    colour: str = BLUE
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    faint: bool = False
    marker: int = 0


@dataclass
class Chart(Card):
    """One plot. `name` is its key among the Matplotlib figures, and `unit` is that of `y`."""

    form = "chart"
    name: str
    title: str
    unit: str
    series: list[Series]
    x_label: str = ""
    kind: Literal["lines", "points", "bars", "columns"] = "lines"
    """Lines show an interval as a band, and the others as whiskers. Bars lie and are stacked, and columns stand."""
    log_x: dict[str, float] | None = None
    """The ticks of a logarithmic axis, by their labels."""
    log_y: dict[str, float] | None = None
    from_zero: bool = True
    y_span: tuple[float, float] | None = None
    """Values that the axis must take in, so that charts side by side have one scale."""
    part: str = ""
    """What sets it apart from the charts beside it that have the same title."""


class Cell(NamedTuple):
    """A table's text, with a `look` from web/page.css. A click on it shows the server or site `find` on the map."""

    text: str
    look: str = ""
    find: str = ""


@dataclass
class Table(Card):
    """Text, of which the first `labels` columns name the row and the rest are figures, unless it is `prose`."""

    form = "table"
    header: list[str]
    rows: Sequence[Sequence[str | Cell]]
    title: str = ""
    labels: int = 1
    prose: bool = False


@dataclass
class Listing(Card):
    """A command or a file, to be copied."""

    form = "listing"
    title: str
    text: str


@dataclass
class MissesMap(Card):
    """The replay's map, with a circle wherever tasks missed."""

    form = "misses"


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
    cards: Sequence[Card] = ()
    choices: dict[str, list[str]] = field(default_factory=dict)
    """Menus, by their labels. Each begins at its first option."""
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
        cards = (card for section in self.sections for card in section.cards)
        return [*self.over_time, *(card for card in cards if isinstance(card, Chart))]
