"""The page in a folder of results. It must be replaced when the results change, and nothing else may be."""

from pathlib import Path

PAGE = "report.html"
SIGNATURE = '<meta name="generator" content="cosim report">'
"""Near the top of every page, so that a new report replaces nothing but an old one."""


def is_report(file: Path) -> bool:
    """Whether cosim wrote `file`."""
    return file.is_file() and SIGNATURE.encode() in file.read_bytes()[:500]
