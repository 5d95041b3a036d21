"""The page in a folder of results. It must be replaced when the results change, and nothing else may be."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cosim.errors import CosimError

PAGE = "report.html"
SIGNATURE = '<meta name="generator" content="cosim report">'
"""Near the top of every page, so that a new report replaces nothing but an old one."""


def is_report(file: Path) -> bool:
    """Whether cosim wrote `file`."""
    return file.is_file() and SIGNATURE.encode() in file.read_bytes()[:500]


@contextmanager
def renewing_page(folder: Path) -> Iterator[None]:
    """If `folder` has a page, it is written anew after this work, also if the work was cut short."""
    try:
        yield
    finally:
        if is_report(folder / PAGE):
            from cosim.reporting import report

            with suppress(CosimError):  # it would hide what went wrong with the work itself
                report(folder)
