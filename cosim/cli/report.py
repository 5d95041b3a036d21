"""`cosim report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def report(folder: Annotated[Path, Argument(metavar="DIR", help="A run, comparison, sweep or training.")]) -> None:
    """Write one HTML page that shows a folder's results and opens offline."""
    from cosim.reporting import report as write_report

    print(f"Open {write_report(folder)} in a browser.")
