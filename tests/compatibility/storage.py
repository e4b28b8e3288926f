"""Saves and restores the databases and the broker's contents."""

import json
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg

from tests.harness import Deployment, Redis, programs

APPLICATION = Path(__file__).with_name("application.py")
DATA_DIRECTORY = Path(__file__).with_name("data")
DATABASE_FILES = {"postgresql": "postgresql.sql", "sqlite": "sqlite.db"}
WORKER_ENVIRONMENT = {"CELERYFLOW_SITE": "east", "CELERYFLOW_RESOURCES": "cpu=2,memory=1GB,gpu=1"}


def read_json(name):
    return json.loads((DATA_DIRECTORY / f"{name}.json").read_text())


@contextmanager
def deploy_application(backend, postgres):
    """Deploy application.py on an empty database and broker."""
    with ExitStack() as stack:
        if backend == "sqlite":
            database_url = f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/flows.db"
        else:
            database_url = postgres.create_database()
            stack.callback(postgres.drop_database, database_url)
        redis = stack.enter_context(Redis())
        environment = {"CELERYFLOW_EMBEDDED": "1" if backend == "sqlite" else None}
        yield stack.enter_context(Deployment(APPLICATION, database_url=database_url, redis=redis, env=environment))


@contextmanager
def deploy_upgraded(backend, postgres):
    """Deploy application.py on a copy of the saved database, after `celeryflow db upgrade`."""
    with deploy_application(backend, postgres) as deployment:
        saved_path = DATA_DIRECTORY / DATABASE_FILES[backend]
        if backend == "sqlite":
            shutil.copyfile(saved_path, deployment.database_url.removeprefix("sqlite:///"))
        else:
            with psycopg.connect(deployment.database_url) as connection:
                connection.execute(saved_path.read_bytes())
        upgrade = deployment.run_cli("db", "upgrade")
        assert upgrade.returncode == 0, upgrade.stderr
        yield deployment


def save_database(backend, database_url):
    saved_path = DATA_DIRECTORY / DATABASE_FILES[backend]
    if backend == "sqlite":
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
            connection.backup(destination := sqlite3.connect(saved_path))
            destination.close()
        return
    pg_dump = programs.find_program("postgres").resolve().with_name("pg_dump")
    dump = subprocess.check_output([pg_dump, "--inserts", "--no-owner", "--no-privileges", database_url], text=True)
    # Only psql knows \restrict, and only PostgreSQL 17 and later know transaction_timeout.
    saved_path.write_text(re.sub(r"(?m)^(\\(un)?restrict |SET transaction_timeout ).*\n", "", dump))


def read_broker(client):
    """Return the messages in each Redis list, by key."""
    return {key: client.lrange(key, 0, -1) for key in client.scan_iter(_type="list")}


def restore_broker(client, messages_by_key):
    for key, messages in messages_by_key.items():
        client.rpush(key, *messages)
