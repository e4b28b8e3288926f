"""Unmodified `celery worker`, `celery beat` and `celery flower`, with an app that has its own settings and tasks."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.request import urlopen

import pytest
from celery import Celery

from celeryflow import CeleryFlow, ConfigurationError, Unavailable
from tests.harness import Redis, reserve_port, wait_until

NO_SWEEPER = {"CELERYFLOW_NO_SWEEPER": "1"}


def test_two_beats_and_manual_start_create_one_run_and_flower_lists_its_tasks(deploy):
    today = datetime.now(UTC).date()
    days = [today - timedelta(days=offset) for offset in range(20, 0, -1)]
    deployment = deploy(
        f"""
        flows = CeleryFlow(app, tick="0.1s")

        for dispatch in ("broker", "local"):
            flow = flows.flow(
                dispatch, period="day", schedule=True, covers="current", since="{days[0]}", until="{days[-1]}",
                dispatch=dispatch,
            )
            flow.node(lambda ctx: record(ctx.flow, ctx.key), name="read")
            flow.node(lambda read: None, name="check")
            post = flow.split(lambda check: range(3), name="post")
            post.shard(lambda item: item)
            post.merge(lambda results: sum(results))
        """
    )
    flower = deployment.start_flower(env={"FLOWER_UNAUTHENTICATED_API": "1"})
    deployment.start_worker(args=["--task-events"])

    def fetch_json(path):
        with urlopen(f"{flower.url}{path}") as response:
            return json.load(response)

    wait_until(lambda: fetch_json("/workers?json=1")["data"], waiting_for="Flower to list the worker")
    with ThreadPoolExecutor() as pool:
        beats = [pool.submit(deployment.start_beat) for _ in range(2)]
        wait_until(lambda: any(flow.runs() for flow in deployment.flows), 60, waiting_for="a tick")
        manual = [flow.start(at=days[-1]) for flow in deployment.flows]
        assert all(beat.result().running for beat in beats)

    keys = [f"{day:%Y%m%d}" for day in days]
    for flow, manual_run in zip(deployment.flows, manual, strict=True):
        wait_until(lambda flow=flow: len(flow.runs("succeeded")) == len(days), 60)
        assert manual_run == flow.runs()[-1]
        assert sorted(key for _, key in deployment.get_records(flow.name)) == keys
    names = ["read", "check", "post", "post.shard", "post.merge"]
    expected = {
        (f"{flow.name}.{name}", f"{flow.name}/{key}") for flow in deployment.flows for name in names for key in keys
    }
    wait_until(
        lambda: expected <= {(task["name"], task["args"]) for task in fetch_json("/api/tasks?state=SUCCESS").values()}
    )


SHARDED_SOURCE = """
    import time

    flow = flows.flow("sum")
    numbers = flow.split(lambda: range(100), name="numbers", parallelism=3)
    # The other lanes end, and their results may expire, well before this one does.
    numbers.shard(lambda item: time.sleep(1.5 * (item == 99 and app.conf.result_expires == 1)) or item)
    numbers.merge(lambda results: record("merge") or list(results))
    app.conf.update({settings})
"""


@pytest.mark.parametrize(
    "settings",
    [
        "result_backend=os.environ['CELERY_BROKER_URL'], result_expires=1, task_acks_late=True",
        "task_ignore_result=True, task_serializer='pickle', accept_content=['pickle'], task_compression='zlib'",
        "result_backend='rpc://', task_always_eager=True, broker_transport_options={'global_keyprefix': 'shop:'}",
    ],
    ids=["expiring results, late acks", "no backend, ignored results, pickle", "rpc, eager, key prefix"],
)
def test_merge_runs_once_with_any_app_settings(deploy, settings):
    deployment = deploy(SHARDED_SOURCE.format(settings=settings), env={**NO_SWEEPER, "C_FORCE_ROOT": "1"})
    deployment.start_worker()

    assert deployment.module.flow.start().wait(30).result() == list(range(100))
    assert deployment.get_records() == [("merge",)]


def test_concurrent_shards_do_not_exceed_parallelism(deploy):
    deployment = deploy(
        """
        import threading, time

        running_items, is_full = set(), threading.Event()
        flow = flows.flow("bulk")
        numbers = flow.split(lambda: range(10_000), name="numbers", parallelism=20)

        @numbers.shard
        def count(item):
            running_items.add(item)
            if (concurrent_count := len(running_items)) >= 20:
                is_full.set()
            is_full.wait(30)
            time.sleep(0.001)
            running_items.remove(item)
            return concurrent_count

        numbers.merge(lambda results: max(results))
        """
    )
    deployment.start_worker(pool="threads", concurrency=30, loglevel="WARNING")

    assert deployment.module.flow.start().wait(120).result() == 20


def test_local_chain_allows_warm_shutdown_and_resumes_after_restart(deploy):
    deployment = deploy(
        """
        import pathlib, time

        skip_sleep = pathlib.Path(__file__).with_name("skip_sleep")
        flow = flows.flow("long", dispatch="local")
        for n in range(500):
            body = lambda ctx: record(ctx.node) or skip_sleep.exists() or time.sleep(0.1)
            flow.node(body, name=f"n{n}", after=[f"n{n - 1}"] if n else [])
        """
    )
    worker, run = deployment.start_worker(loglevel="WARNING"), deployment.module.flow.start()
    wait_until(lambda: len(deployment.get_records()) >= 2)

    assert worker.kill("SIGTERM") == 0
    assert {node.state for node in run.nodes.values()} == {"succeeded", "queued", "pending"}
    (deployment.directory / "skip_sleep").touch()
    worker.restart()

    assert run.wait(60).state == "succeeded"
    assert deployment.get_records() == [(f"n{n}",) for n in range(500)]


def test_lazily_configured_app_keeps_routes_signals_base_class_and_tasks(deploy):
    deployment = deploy(
        """
        import os, types
        from celery import Celery, Task, signals
        from celeryflow import CeleryFlow
        from kombu import Queue

        class Base(Task):
            autoretry_for = (Exception,)

            def __call__(self, *args, **kwargs):
                record("call", self.name)
                return super().__call__(*args, **kwargs)

            def apply_async(self, *args, **options):
                record("apply_async", self.name)
                return super().apply_async(*args, **options)

            def on_failure(self, error, *args):
                record("on_failure", self.name, repr(error))

        app = Celery(__name__, task_cls=Base)
        flows = CeleryFlow(app, tick="0.2s")
        flow = flows.flow("order", period="day")
        numbers = flow.split(lambda: range(3), name="numbers")
        numbers.shard(lambda item: item)
        flow.node(lambda numbers: 1 / 0, name="routed")
        flow.node(lambda: None, name="pinned", queue="special")
        nightly = flows.flow("nightly", period="day", schedule=True, covers="current", since="2020-01-01",
                             until="2020-01-01")
        nightly.node(lambda: None, name="clean_up")

        @app.task(name="add", shared=False)
        def add(a, b):
            record("add")
            return a + b

        @signals.task_prerun.connect
        def on_prerun(task, **_):
            record("prerun", task.name, task.request.delivery_info["routing_key"])

        assert not app.configured
        settings = types.SimpleNamespace(
            CELERY_TIMEZONE="Asia/Shanghai",
            CELERY_RESULT_BACKEND=os.environ["CELERY_BROKER_URL"],
            CELERY_TASK_DEFAULT_QUEUE="default",
            CELERY_TASK_QUEUES=[Queue(name, routing_key=name) for name in ("default", "slow", "special")],
            CELERY_TASK_CREATE_MISSING_QUEUES=False,
            CELERY_TASK_ROUTES={"order.routed": {"queue": "slow"}},
            CELERY_BEAT_SCHEDULE={"own": {"task": "add", "schedule": 0.5, "args": (1, 1)}},
        )
        app.config_from_object(settings, namespace="CELERY")
        """,
        env=NO_SWEEPER,
    )
    deployment.start_worker()
    deployment.start_beat()

    run = deployment.module.flow.start(at="2027-01-01T16:00Z").wait(30)

    assert (run.key, run.result("numbers")) == ("20270102", [0, 1, 2])
    assert wait_until(lambda: deployment.get_records("on_failure")) == [
        ("on_failure", "order.routed", "ZeroDivisionError('division by zero')")
    ]
    for name, queue in {"numbers": "default", "routed": "slow", "pinned": "special"}.items():
        assert {record[2] for record in deployment.get_records("prerun", f"order.{name}")} == {queue}
        assert deployment.get_records("call", f"order.{name}")
        assert deployment.get_records("apply_async", f"order.{name}")
    assert len(deployment.get_records("call", "order.routed")) == 1
    wait_until(
        lambda: deployment.get_records("add") and deployment.module.nightly.runs("succeeded"),
        waiting_for="both of beat's entries",
    )
    assert deployment.module.add.delay(2, 3).get(30) == 5


def build_app(broker, database, **options):
    flows = CeleryFlow(Celery(set_as_current=False, broker=broker), database, **options)
    flows.flow("order").node(lambda: None, name="pay")
    return flows


def format_traceback(error):
    return logging.Formatter().formatException((type(error), error, error.__traceback__))


PASSWORD = "hunter2"


@pytest.mark.parametrize(
    ("url", "error", "expected_message"),
    [
        ("postgresql://me:{password}@127.0.0.1:{closed_port}/shop", Unavailable, "cannot be reached"),
        ("postgresql://127.0.0.1:{closed_port}/shop?password={password}", Unavailable, "cannot be reached"),
        ("postgresql://postgres:{password}@127.0.0.1:{open_port}/absent", Unavailable, '"absent" does not exist'),
        ("postgresql://me:{password}%zz@127.0.0.1:{closed_port}/shop", ConfigurationError, "percent-encoded"),
        ("postgresql://me:a@{password}@127.0.0.1:{closed_port}/shop", ConfigurationError, "%40"),
        ("postgresql://me:{password}/a@127.0.0.1:{closed_port}/shop", ConfigurationError, "%2F"),
        ("mysql://me:{password}@127.0.0.1:{closed_port}/shop", ConfigurationError, "must be postgresql://"),
        (None, ConfigurationError, "CELERYFLOW_DATABASE"),
    ],
)
def test_unusable_database_error_omits_password(postgres, caplog, url, error, expected_message):
    closed_port = reserve_port()
    database = url and url.format(password=PASSWORD, closed_port=closed_port, open_port=postgres.port)

    with (
        build_app(f"redis://127.0.0.1:{closed_port}", database) as flows,
        pytest.raises(error, match=expected_message) as caught,
    ):
        flows["order"].start()

    assert PASSWORD not in format_traceback(caught.value) + caplog.text


def test_start_without_broker_is_stored_and_logged_without_password(database_url, caplog):
    with build_app(f"redis://:{PASSWORD}@127.0.0.1:{reserve_port()}", database_url) as flows:
        run = flows["order"].start()

        assert (run.is_new, run.nodes["pay"].state) == (True, "queued")
    assert "cannot be reached" in caplog.text
    assert "will be sent when the broker is back" in caplog.text
    assert PASSWORD not in caplog.text


def test_non_redis_broker_requires_redis_option(database_url):
    with build_app("memory://", database_url) as flows, pytest.raises(ConfigurationError, match="Pass redis="):
        flows["order"].start()
    with Redis() as redis, build_app("memory://", database_url, redis=redis.url) as flows:
        assert flows["order"].start().is_new


def test_first_use_creates_only_prefixed_tables(deploy):
    deployment = deploy('flows.flow("order").node(lambda: None, name="pay")')
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    assert deployment.run_sql(tables) == []

    deployment.flows["order"].start()

    assert {name.partition("_")[0] for (name,) in deployment.run_sql(tables)} == {"celeryflow"}
