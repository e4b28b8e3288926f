"""Tests of the harness itself, on plain Celery."""

import os
import time
from contextlib import suppress
from urllib.request import urlopen

import psutil
import psycopg
import pytest
from celery import chord
from pytest_celery import CeleryTestWorker

from tests.harness import CeleryProcess, Deployment, LatencyProxy, PgBouncer, programs, wait_until
from tests.harness.postgres import run_sql
from tests.harness.source import complete_source

pytestmark = pytest.mark.slow

TASKS = """
    from celery import Celery

    app = Celery(__name__)
    VERSION = 1

    @app.task(name="note")
    def note(word):
        record(word, VERSION)

    @app.task
    def pause(name):
        block_until_released(name)
        record("passed", name)

    @app.task
    def add(numbers):
        return sum(numbers)
"""


def list_process_tree(process):
    return [psutil.Process(process.pid), *process.children(recursive=True)]


def get_statuses(processes):
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found.add(process.status())
    return found - {psutil.STATUS_ZOMBIE}


def list_listening_addresses(processes):
    connections = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            connections += process.net_connections()
    return [connection.laddr for connection in connections if connection.status == psutil.CONN_LISTEN]


def test_postgres_keeps_its_commits_and_its_port_through_a_crash(postgres, database_url):
    run_sql(database_url, "CREATE TABLE kept AS SELECT 7 AS number")
    processes = list_process_tree(postgres)

    postgres.crash()
    assert not get_statuses(processes)
    with pytest.raises(psycopg.OperationalError):
        run_sql(database_url, "SELECT 1")
    postgres.start()

    assert run_sql(database_url, "SELECT number FROM kept WHERE number > %s", 1) == [(7,)]
    assert "not properly shut down" in postgres.logs(since_start=True)


def test_redis_restarts_empty_on_the_same_port(redis_server):
    redis_server.client.set("key", "value")

    redis_server.stop()
    redis_server.start()

    assert redis_server.client.keys() == []


def test_clients_of_pgbouncer_share_a_session_between_transactions(postgres, database_url):
    with PgBouncer(postgres, pool_size=1) as pgbouncer:
        url = pgbouncer.route(database_url)
        with psycopg.connect(url, autocommit=True) as first, psycopg.connect(url, autocommit=True) as second:
            sessions = {client.execute("SELECT pg_backend_pid()").fetchone() for client in (first, second)}

    assert len(sessions) == 1


def test_the_latency_proxy_delays_a_round_trip_and_alters_nothing(postgres, database_url):
    text = os.urandom(500_000).hex()
    with LatencyProxy(postgres, 0.02) as proxy, psycopg.connect(proxy.route(database_url), autocommit=True) as slow:
        began = time.monotonic()
        slow.execute("SELECT 1")
        assert time.monotonic() - began >= 0.02
        assert slow.execute("SELECT %s::text", [text]).fetchone() == (text,)


def test_rabbitmq_delivers_tasks_and_listens_on_loopback_only(rabbitmq, deploy):
    d = deploy(TASKS, env={"CELERY_BROKER_URL": rabbitmq.url})
    d.start_worker(pool="solo")

    d.module.note.delay("hello")

    assert wait_until(d.get_records) == [("hello", 1)]
    assert d.redis.client.keys() == []
    addresses = list_listening_addresses(psutil.Process().children(recursive=True))
    assert rabbitmq.port in {address.port for address in addresses}
    assert {address.ip for address in addresses} <= {"127.0.0.1", "::1"}


def test_blocked_task_finishes_only_when_released_and_thawed(deploy):
    d = deploy(TASKS)
    worker = d.start_worker()
    d.module.pause.delay("gate")
    holder = d.wait_until_blocked("gate")
    assert holder in [child.pid for child in worker.children()]

    worker.freeze()
    wait_until(lambda: get_statuses(list_process_tree(worker)) == {psutil.STATUS_STOPPED})
    d.release("gate")
    assert d.get_records() == []
    thawed_at = time.time()
    worker.thaw()

    [passed] = wait_until(lambda: d.get_records("passed"))
    assert (passed, passed.pid) == (("passed", "gate"), holder)
    assert passed.time >= thawed_at
    assert worker.kill("SIGTERM") == 0


def test_a_worker_keeps_the_old_code_until_it_restarts(deploy):
    d = deploy(TASKS)
    worker = d.start_worker(pool="threads", queues=["other"], loglevel="WARNING")

    d.rewrite(TASKS.replace("VERSION = 1", "VERSION = 2"))
    d.module.note.apply_async(["before"], queue="other")
    wait_until(d.get_records)
    worker.restart(signal="SIGKILL")
    d.module.note.apply_async(["after"], queue="other")
    wait_until(lambda: d.get_records("after"))
    d.module.note("here")

    assert d.get_records() == [("before", 1), ("after", 2), ("here", 2)]


def test_beat_sends_and_flower_serves(deploy):
    d = deploy(TASKS + "\n    app.add_periodic_task(0.1, note.s('tick'))")

    d.start_beat()
    flower = d.start_flower()

    assert wait_until(lambda: d.redis.client.llen("celery"))
    with urlopen(f"{flower.url}/healthcheck") as response:
        assert response.read() == b"OK"


def test_a_failure_leaves_no_process_file_or_setting_behind(database_url, redis_server):
    with suppress(ZeroDivisionError), Deployment(TASKS, database_url=database_url, redis=redis_server) as d:
        worker = d.start_worker()
        processes = list_process_tree(worker)
        worker.freeze()
        raise ZeroDivisionError

    assert len(processes) == 3
    assert not get_statuses(processes)
    assert not d.directory.exists()
    assert "CELERY_BROKER_URL" not in os.environ
    assert d.app.connection_for_write().port == redis_server.port


def test_worker_start_failure_includes_its_log(redis_server):
    worker = CeleryProcess("absent_module", env={"CELERY_BROKER_URL": redis_server.url})

    with pytest.raises(RuntimeError, match="absent_module was not found"), worker:
        pass


def test_worker_requires_an_explicit_broker_url():
    with pytest.raises(ValueError, match="CELERY_BROKER_URL"):
        CeleryProcess("tasks", env={})


def test_failed_installation_error_states_the_fix(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(programs, "CONDA_DIRECTORY", tmp_path)

    with pytest.raises(programs.MissingProgramError, match=r"(?s)need redis-server.*apt-get.*micromamba"):
        programs.find_program.__wrapped__("redis-server")


@pytest.mark.parametrize(
    ("source", "apps", "flows"),
    [("x = 1", 1, 1), ("flows = CeleryFlow(app, lease=2)", 1, 1), ("app = Celery()", 1, 0), ("import a as app", 0, 0)],
)
def test_the_header_adds_only_what_the_source_lacks(source, apps, flows):
    text = complete_source(f"from __future__ import annotations\n{source}", hooks="probes")

    compile(text, "module", "exec")
    assert (text.count("app = Celery("), text.count("flows = CeleryFlow(")) == (apps, flows)


class TestPytestCelery:
    @pytest.fixture
    def celery_source(self):
        return TASKS + "\n    from pytest_celery import ping"

    def test_its_setup_runs_a_chord_on_a_real_worker(self, celery_setup, celery_deployment):
        add = celery_deployment.module.add

        assert chord([add.s([1, 2]), add.s([3])])(add.s()).get(timeout=30) == 6
        assert celery_setup.ready(ping=True)
        assert isinstance(celery_setup.worker, CeleryTestWorker)
        celery_setup.worker.assert_log_exists(f"{celery_setup.worker.hostname()} ready.")
