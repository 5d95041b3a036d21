"""Opening a report in the Chromium that is on PATH, for tests, benchmarks and pictures."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_FLAGS = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextmanager
def chromium() -> Iterator[Browser]:
    """A headless browser that makes no connections of its own."""
    if not CHROMIUM:
        raise SystemExit("This needs Chromium on PATH.")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in _FLAGS)]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def load(page: Page, report: Path) -> None:
    """Open a report, and wait until it is drawn."""
    page.goto(report.resolve().as_uri())
    page.wait_for_selector("body[data-ready]")
