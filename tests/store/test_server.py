from contextlib import closing
from uuid import uuid4

import psycopg
import pytest

from celeryflow.store.database import Database
from celeryflow.store.server import ATTEMPT_SESSION_PREFIX
from tests.harness.postgres import run_sql


def test_attempt_session_is_terminated_under_an_assumed_role(database_url):
    owner, login = f"owner_{uuid4().hex}", f"login_{uuid4().hex}"
    run_sql(database_url, f"CREATE ROLE {owner}; CREATE ROLE {login} LOGIN NOINHERIT IN ROLE {owner}")
    run_sql(database_url, f"GRANT ALL ON SCHEMA public TO {owner}")
    url = f"{database_url.replace('postgres@', f'{login}@')}?options=-c%20role%3D{owner}"
    with (
        closing(Database(url)) as database,
        closing(psycopg.connect(url, application_name=f"{ATTEMPT_SESSION_PREFIX}revoked")) as revoked,
        closing(psycopg.connect(url, application_name=f"{ATTEMPT_SESSION_PREFIX}live")) as live,
    ):
        database.server.terminate_attempt_sessions(["revoked"])
        with pytest.raises(psycopg.OperationalError):
            revoked.execute("SELECT pg_sleep(30)")
        assert live.execute("SELECT 1").fetchone() == (1,)
        assert database.get_identity() is not None  # the login role alone cannot read the tables
