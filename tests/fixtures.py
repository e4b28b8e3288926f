"""Fixtures for the tests that run flows in their own process. tests/conftest.py loads them."""

from contextlib import closing

import pytest
import sqlalchemy as sa
from celery import Celery

from celeryflow import CeleryFlow
from celeryflow.store.database import Database
from celeryflow.testing import simulate


@pytest.fixture
def flows():
    with Celery("shop", set_as_current=False, broker="memory://") as app, CeleryFlow(app) as flows:
        yield flows


@pytest.fixture
def sim(flows, request):
    """A simulation on SQLite, or on PostgreSQL with the indirect parameter "postgresql"."""
    database = request.getfixturevalue("database_url") if getattr(request, "param", None) == "postgresql" else None
    with simulate(flows, now="2027-01-02T10:00Z", database=database) as sim:
        yield sim


@pytest.fixture
def flow(flows, sim):
    return flows.flow("order")


@pytest.fixture(params=["broker", "local"])
def dispatch(request):
    return request.param


@pytest.fixture
def run_to_end(sim):
    """A function that starts a flow, and returns the run after it has ended."""

    def run_to_end(flow, **arguments):
        run = flow.start(**arguments)
        sim.advance("1d")
        return run.wait(0)

    return run_to_end


@pytest.fixture(params=["postgresql", "sqlite"])
def any_database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/flows.db"
    return request.getfixturevalue("database_url")


@pytest.fixture
def any_database(any_database_url):
    with closing(Database(any_database_url)) as database:
        yield database


@pytest.fixture
def execute_sql(any_database):
    """A function that executes and commits one statement on `any_database`."""

    def execute_sql(text, **params):
        with any_database.sqlalchemy.begin() as connection:
            result = connection.execute(sa.text(text), params)
            return [tuple(row) for row in result] if result.returns_rows else []

    return execute_sql
