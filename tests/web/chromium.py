"""The system's Chromium, with its background networking disabled."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.harness import programs

_DISABLED_FEATURES = ["gpu", "quic", "background-networking", "component-update", "sync"]


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in _DISABLED_FEATURES)]
        yield playwright.chromium.launch(executable_path=str(programs.find_program("chromium")), args=flags)
