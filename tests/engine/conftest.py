from contextlib import ExitStack

import pytest

from celeryflow import CeleryFlow
from celeryflow.testing import simulate
from tests.engine.manual_cluster import ManualCluster
from tests.harness.postgres import run_sql


@pytest.fixture
def flows():
    return CeleryFlow()


@pytest.fixture
def executions():
    """The node executions of the flows from `declare_flow`, each as "flow/key"."""
    return []


@pytest.fixture
def declare_flow(flows, executions):
    """Declare a flow whose only node, `work`, returns its generation."""

    def declare_flow(name, **options):
        flow = flows.flow(name, **options)

        @flow.node
        def work(ctx):
            executions.append(f"{ctx.flow}/{ctx.key}")
            return ctx.generation

        return flow

    return declare_flow


@pytest.fixture
def events(flows):
    received_events = []
    for name in ("deadline_missed", "run_stale"):
        flows.on(name)(received_events.append)
    return received_events


@pytest.fixture
def database():
    """None selects SQLite. A module that depends on SQL overrides this with `parametrized_database`."""
    return


@pytest.fixture(params=["sqlite", "postgres"])
def parametrized_database(request):
    return request.getfixturevalue("empty_database") if request.param == "postgres" else None


@pytest.fixture(scope="session")
def reusable_database(postgres):
    url = postgres.create_database()
    yield url
    postgres.start()
    postgres.drop_database(url)


@pytest.fixture
def empty_database(postgres, reusable_database):
    """A PostgreSQL database with no rows. Deleting rows is much faster than migrating a new database."""
    url = reusable_database
    postgres.start()
    tables = run_sql(url, "SELECT tablename FROM pg_tables WHERE tablename ~ '^celeryflow_(?!system_values|alembic)'")
    if tables:
        run_sql(url, "; ".join(f"DELETE FROM {name}" for (name,) in tables))
    return url


@pytest.fixture
def start_simulation(flows, database):
    """Call it after the test has declared its flows."""
    with ExitStack() as stack:
        yield lambda now="2027-03-10T12:00", **options: stack.enter_context(simulate(flows, now, database, **options))


@pytest.fixture(params=["sqlite", "postgres"])
def cluster(request):
    database = request.getfixturevalue("empty_database") if request.param == "postgres" else None
    with ExitStack() as cleanup:
        yield ManualCluster(database, cleanup)
