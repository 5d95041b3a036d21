"""Opening a report in the Chromium or Firefox that is on PATH, for tests, benchmarks and pictures."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, Playwright, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_FLAGS = ("gpu", "quic", "background-networking", "component-update", "sync")
_PREFERENCES = {
    "app.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
}


def launch(playwright: Playwright, name: str, downloads: Path | None = None) -> Browser:
    """A headless `chromium` or `firefox` that makes no connections of its own, and saves into `downloads`."""
    if not (FIREFOX if name == "firefox" else CHROMIUM):
        raise SystemExit(f"This needs {name.title()} on PATH.")
    if name == "firefox":  # this channel drives Mozilla's own build, over WebDriver BiDi
        return playwright.firefox.launch(
            channel="moz-firefox", executable_path=FIREFOX, firefox_user_prefs=_PREFERENCES, downloads_path=downloads
        )
    flags = ["--no-first-run", *(f"--disable-{flag}" for flag in _FLAGS)]
    return playwright.chromium.launch(executable_path=CHROMIUM, args=flags, downloads_path=downloads)


@contextmanager
def chromium() -> Iterator[Browser]:
    """Chromium, for as long as it is needed."""
    with sync_playwright() as playwright:
        yield launch(playwright, "chromium")


def load(page: Page, report: Path) -> None:
    """Open a report, and wait until it is drawn."""
    page.goto(report.resolve().as_uri())
    page.wait_for_selector("body[data-ready]")
