"""Arguments that several subcommands share, and how they print."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Scenario = Annotated[str, Argument(metavar="SCENARIO", help="A shipped scenario (see `cosim list`) or a YAML file.")]
Map = Annotated[
    str | None,
    Option(
        "--map",
        metavar="PATH",
        help="A shipped map, an OSM file, a folder from `cosim import`, a .net.xml or a .sumocfg.",
    ),
]
Agents = Annotated[
    list[str] | None,
    Option(
        "--agent",
        metavar="[LABEL=]NAME",
        help="A shipped agent, a folder from `cosim train`, or file.py:Class. May be repeated.",
    ),
]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Seeds traffic, tasks, fading, outages and agents.")]
Steps = Annotated[int | None, Option("--steps", metavar="N", help="The number of steps.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key, such as traffic.vehicles=100. May be repeated."),
]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="A new folder; by default one under runs/.")]


def print_table(rows: Iterable[Sequence[str]], title: str = "", header: Sequence[str] = ()) -> None:
    """Print rows of plain text in aligned columns."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000
    table = Table(*(Column(Text(name)) for name in header), box=None, show_header=bool(header), padding=(0, 0, 0, 2))
    for row in rows:
        table.add_row(*map(Text, row))
    with console.capture() as captured:
        if title:
            console.print(title, style="bold")
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
