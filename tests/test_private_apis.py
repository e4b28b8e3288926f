"""Contract tests for the compat modules: each fails if a library changes a private API that celeryflow uses."""

import asyncio
import subprocess
import sys
import textwrap
import time
from types import SimpleNamespace

import psycopg
import pytest
from celery import Celery
from celery.contrib.testing.mocks import TaskMessage
from celery.worker.consumer import Consumer
from celery.worker.request import Request
from kombu import Connection, Queue

from celeryflow.engine.execution import compat as asyncio_compat
from celeryflow.runtime import compat
from celeryflow.store.compat import AttemptTimeoutConnection


def run_python(source):
    command = [sys.executable, "-c", textwrap.dedent(source)]
    return subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout.split()


def test_billiard_records_a_termination_signal():
    assert run_python("""
        import signal
        from billiard.common import reset_signals
        from celeryflow.runtime.compat import is_pool_process_exiting

        reset_signals()
        print(is_pool_process_exiting())
        try:
            signal.raise_signal(signal.SIGTERM)
        except SystemExit:
            print(is_pool_process_exiting())
    """) == ["False", "True"]


def test_daemonic_process_can_start_children():
    assert run_python("""
        import multiprocessing
        from celeryflow.runtime.compat import allow_multiprocessing_children

        multiprocessing.current_process().daemon = True
        allow_multiprocessing_children()
        child = multiprocessing.get_context("fork").Process(target=int)
        child.start()
        child.join()
        print(child.exitcode)
    """) == ["0"]


def test_redis_channel_creates_clients_from_the_pinned_pool(redis_server):
    with Connection(redis_server.url) as connection:
        channel = connection.default_channel
        pinned_pool = channel.pool
        compat.pin_redis_pool(channel)
        channel._pool = None
        assert channel.pool is pinned_pool


def test_consumer_reports_pending_operations():
    app = Celery(set_as_current=False, broker="memory://")
    options = {
        "pool": SimpleNamespace(num_processes=1, is_green=False),
        "controller": SimpleNamespace(use_eventloop=False),
    }
    consumer = Consumer(print, app=app, hostname="worker@test", timer=SimpleNamespace(), **options)
    assert not compat.has_pending_operations(consumer)
    consumer.call_soon(int)
    assert compat.has_pending_operations(consumer)


def test_memory_channel_reports_a_deliverable_message():
    with Connection("memory://") as connection, connection.Consumer([Queue("contract")], callbacks=[print]) as consumer:
        assert not compat.has_deliverable_message(consumer.channel)
        connection.Producer().publish("body", routing_key="contract")
        assert compat.has_deliverable_message(consumer.channel)
        consumer.purge()


def test_request_marks_a_failure_without_its_chord(monkeypatch):
    app = Celery(set_as_current=False)

    @app.task(name="lane", shared=False, lazy=False)
    def task():
        pass

    chords = []
    monkeypatch.setattr(type(task.backend), "mark_as_failure", lambda *_, request, **__: chords.append(request.chord))

    class ChordlessRequest(compat.ChordlessContextMixin, Request):
        pass

    for request_class in (Request, ChordlessRequest):
        message = TaskMessage("lane", chord={"task": "merge"})
        request_class(message, app=app, task=task).on_timeout(soft=False, timeout=1)
    assert chords == [{"task": "merge"}, None]


def test_running_loop_can_be_hidden():
    async def inspect_loops():
        with asyncio_compat.hide_running_loop():
            assert asyncio_compat.find_running_loop() is None
            assert asyncio.run(asyncio.sleep(0, "inner")) == "inner"
        return asyncio_compat.find_running_loop() is asyncio.get_running_loop()

    assert asyncio.run(inspect_loops())


def test_loop_runs_other_tasks_from_inside_a_task():
    async def run_nested():
        outer_task, inner_task = asyncio.current_task(), asyncio.create_task(asyncio.sleep(0.01, "done"))
        asyncio_compat.run_reentrantly(asyncio.get_running_loop(), inner_task.done, timeout=30)
        assert asyncio.current_task() is outer_task
        return inner_task.result()

    assert asyncio.run(run_nested()) == "done"


def test_connection_attempt_uses_the_shortened_timeout(postgres):
    class ShortTimeoutConnection(AttemptTimeoutConnection):
        @classmethod
        def limit_attempt_timeout(cls, timeout):
            return 0.1

    postgres.start()
    postgres.freeze()
    try:
        started_at = time.monotonic()
        with pytest.raises(psycopg.OperationalError, match="timeout"):
            ShortTimeoutConnection.connect(postgres.url, connect_timeout=60)
        assert time.monotonic() - started_at < 30
    finally:
        postgres.thaw()


def test_django_marks_the_atomic_block_of_a_test_case():
    assert run_python("""
        import unittest
        import django
        from django.conf import settings

        settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
        django.setup()
        from django.db import connection, transaction
        from django.test import TestCase
        from celeryflow.testing.compat import is_outside_application_transaction

        class Case(TestCase):
            def test_blocks(self):
                print(is_outside_application_transaction(connection))
                with transaction.atomic():
                    print(is_outside_application_transaction(connection))

        unittest.main()
    """) == ["True", "False"]
