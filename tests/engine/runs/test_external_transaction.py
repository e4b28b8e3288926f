"""connection= joins the caller's transaction, on PostgreSQL and with a real worker."""

import subprocess
import sys
import textwrap
from contextlib import contextmanager

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import Session

from celeryflow import InvalidInput, RunConflict
from tests.harness import wait_until


@pytest.fixture(scope="module")
def deployment(deploy_module):
    deployment = deploy_module("""
        ship = flows.flow("ship")
        ship.node(lambda ctx: ctx.wait_for("paid"), name="work")
    """)
    deployment.run_sql("CREATE TABLE orders (key text PRIMARY KEY)")
    deployment.start_worker(concurrency=1)
    return deployment


@pytest.fixture(scope="module")
def engine(deployment):
    engine = sa.create_engine(deployment.database_url)
    yield engine
    engine.dispose()


@pytest.fixture(params=["Connection", "Session"])
def connection(request, engine):
    with engine.connect() if request.param == "Connection" else Session(engine) as connection:
        yield connection


@pytest.fixture
def key(request):
    return request.node.name[-60:]


def create_order(connection, ship, key):
    connection.execute(sa.text("INSERT INTO orders VALUES (:key)"), {"key": key})
    run = ship.start(key=key, connection=connection)
    ship.start_many([{"key": f"{key}-batch"}], connection=connection)
    ship.notify(key, "paid", "100%", connection=connection)
    return run


def test_start_and_notify_take_effect_on_commit(deployment, connection, key):
    run = create_order(connection, deployment.module.ship, key)
    assert deployment.module.ship.get(key) is None

    connection.commit()

    assert run.wait(60).result() == "100%"
    assert deployment.module.ship.get(f"{key}-batch") is not None


def test_rollback_discards_start_and_notify(deployment, connection, key):
    create_order(connection, deployment.module.ship, key)

    connection.rollback()

    assert deployment.run_sql("SELECT 1 FROM orders WHERE key = %s", key) == []
    assert deployment.module.ship.get(f"{key}-batch") is None
    run = deployment.module.ship.start(key=key)
    assert run.is_new
    wait_until(lambda: run.state == "waiting")


def test_notification_wakes_waiting_run_on_commit(deployment, connection, key):
    run = deployment.module.ship.start(key=key)
    wait_until(lambda: run.state == "waiting")

    deployment.module.ship.notify(key, "paid", 1, connection=connection)
    connection.commit()

    assert run.wait(60).result() == 1


def test_run_conflict_leaves_caller_transaction_usable(deployment, connection, key):
    deployment.module.ship.start(key=key, params={"a": 1})
    connection.execute(sa.text("INSERT INTO orders VALUES (:key)"), {"key": key})

    with pytest.raises(RunConflict):
        deployment.module.ship.start_many(
            [{"key": f"{key}-batch"}, {"key": key, "params": {"a": 2}}], connection=connection
        )
    connection.commit()

    assert deployment.run_sql("SELECT 1 FROM orders WHERE key = %s", key) == [(1,)]
    assert deployment.module.ship.get(f"{key}-batch") is None


@contextmanager
def open_connection(url, **options):
    with sa.create_engine(url, poolclass=sa.NullPool, **options).connect() as connection:
        yield connection


def test_connection_that_cannot_commit_atomically_is_rejected(deployment, postgres):
    with open_connection(postgres.url) as other_connection, pytest.raises(InvalidInput, match="another database"):
        deployment.module.ship.start(connection=other_connection)
    with (
        open_connection(deployment.database_url, isolation_level="AUTOCOMMIT") as autocommit_connection,
        pytest.raises(InvalidInput, match="AUTO"),
    ):
        deployment.module.ship.start(connection=autocommit_connection)
    with pytest.raises(InvalidInput, match="SQLAlchemy Connection or Session"):
        deployment.module.ship.start(connection=deployment.database_url)


def test_django_transaction_commits_or_rolls_back_run_even_if_caller_exits(deployment):
    # In a process of its own, since Django can be configured only once.
    script = f"""
        import contextlib, os
        from django.conf import settings
        from django.db import connection, transaction
        from sqlalchemy import make_url
        from {deployment.name} import ship

        url = make_url(os.environ["CELERYFLOW_DATABASE"])
        database = dict(NAME=url.database, USER=url.username, HOST=url.host, PORT=url.port)
        settings.configure(DATABASES=dict(default=dict(ENGINE="django.db.backends.postgresql", **database)))

        def create_order(key):
            connection.cursor().execute("INSERT INTO orders VALUES (%s)", [key])
            ship.start(key=key, connection=connection)
            ship.notify(key, "paid", "100%", connection=connection)

        with contextlib.suppress(ZeroDivisionError), transaction.atomic():
            create_order("django rolled back")
            1 / 0
        create_order("django autocommit")
        with transaction.atomic():
            create_order("django committed")
            assert ship.get("django committed") is None
        os._exit(0)
    """

    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], env=deployment.env, check=True)

    for key in ("django committed", "django autocommit"):
        assert deployment.module.ship.get(key).wait(60).result() == "100%"
    assert deployment.module.ship.get("django rolled back") is None
    assert len(deployment.run_sql("SELECT 1 FROM orders WHERE key LIKE %s", "django%")) == 2
