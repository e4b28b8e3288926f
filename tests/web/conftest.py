import pytest
from celery import Celery
from playwright.sync_api import expect

from celeryflow import CeleryFlow
from celeryflow.testing import simulate
from tests.web.chromium import launch_chromium

TIMEOUT_MS = 60_000


# Not session-scoped: while Playwright is open, its event loop prevents other tests from starting one.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=TIMEOUT_MS)
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    """Logged in as ops. The test fails if the console shows an error that it has not taken from `page.errors`."""
    credentials = {"username": "ops", "password": "secret"}
    with browser.new_context(viewport={"width": 1440, "height": 900}, http_credentials=credentials) as context:
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.errors = errors = []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.stack))
        yield page
        assert errors == []


@pytest.fixture
def flows():
    return CeleryFlow(Celery("web", set_as_current=False))


@pytest.fixture(params=["sqlite", "postgres"])
def simulated(request, flows):
    """Start a simulation on each kind of database."""
    database = request.getfixturevalue("database_url") if request.param == "postgres" else None
    return lambda now="2027-01-10T10:02+00:00": simulate(flows, now=now, database=database)
