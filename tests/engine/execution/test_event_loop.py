"""Async nodes on the process's one event loop."""

import asyncio
import contextvars
import os
import threading
from contextlib import nullcontext

import pytest
import sqlalchemy as sa

from celeryflow import CeleryFlow
from celeryflow.engine.execution.event_loop import run_coroutine
from celeryflow.testing import simulate


class Client:
    """Starts a background task at first use, as a client with a reader task does."""

    reader = None

    async def request(self):
        self.reader = self.reader or asyncio.create_task(asyncio.Event().wait())
        await asyncio.sleep(0)
        return not self.reader.done()


shared_client = Client()


@pytest.fixture
def embedded_flows(tmp_path):
    with CeleryFlow(database=f"sqlite:///{tmp_path}/flows.db") as flows:
        yield flows


def test_nodes_splits_shards_and_conditions_share_one_open_loop(flow, run_to_end):
    loops = []

    async def record_loop(item=None):
        loops.append(asyncio.get_running_loop())
        return True

    @flow.split(after=[flow.node(record_loop).when(record_loop)])
    async def items():
        yield await record_loop()

    items.shard(record_loop)

    assert run_to_end(flow).state == "succeeded"
    assert (len(loops), len(set(loops)), loops[0].is_closed()) == (4, 1, False)


def test_leftover_tasks_end_before_the_next_node_starts(flow, run_to_end):
    ended = []

    async def run_forever(name):
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(name)

    async def spawn_and_run_forever():
        asyncio.create_task(run_forever("grandchild"))  # noqa: RUF006
        await run_forever("child")

    @flow.node
    async def first():
        asyncio.create_task(spawn_and_run_forever())  # noqa: RUF006
        await asyncio.sleep(0.01)

    flow.node(lambda first: sorted(ended), name="second")

    assert run_to_end(flow).result() == ["child", "grandchild"]


def test_background_task_survives_only_for_a_module_level_client(flow, run_to_end):
    local_clients = []

    @flow.node
    async def work():
        local_clients.append(Client())
        return await local_clients[-1].request() and await shared_client.request()

    assert [run_to_end(flow).result() for _ in range(2)] == [True, True]
    assert [client.reader.cancelled() for client in local_clients] == [True, True]


def test_producer_task_of_an_async_split_lives_until_the_last_item(flow, run_to_end):
    @flow.split
    async def items():
        queue = asyncio.Queue(1)

        async def produce():
            for number in range(5):
                await queue.put(number)

        producer = asyncio.create_task(produce())
        for _ in range(5):
            yield await queue.get()
        await producer

    items.shard(lambda item: item)

    assert run_to_end(flow).result() == [0, 1, 2, 3, 4]


def test_context_variable_set_by_an_async_node_does_not_reach_the_next(flow, run_to_end):
    tenant = contextvars.ContextVar("tenant", default="none")

    @flow.node
    async def first():
        tenant.set("acme")

    @flow.node
    async def second(first):
        return tenant.get()

    assert run_to_end(flow).result() == "none"


def test_system_exit_in_a_task_does_not_stop_the_loop(flow, run_to_end):
    async def call_exit():
        raise SystemExit(3)

    @flow.node
    async def work(ctx):
        return await asyncio.create_task(call_exit()) if ctx.key == "exit" else "alive"

    assert "SystemExit" in run_to_end(flow, key="exit").error
    assert run_to_end(flow, key="next").result() == "alive"


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_forked_process_gets_its_own_loop():
    assert run_coroutine(asyncio.sleep(0, 1)) == 1
    if (pid := os.fork()) == 0:
        exit_code = 1
        try:
            exit_code = run_coroutine(asyncio.sleep(0, 7), timeout=20)
        finally:
            os._exit(exit_code)

    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7
    assert run_coroutine(asyncio.sleep(0, 2), timeout=20) == 2


def define_parent_that_waits_for_child(flows):
    parent, child = flows.flow("parent"), flows.flow("child")

    @child.node
    async def get_answer():
        return await asyncio.sleep(0, 42)

    @parent.node
    async def wait_for_child():
        return child.start().wait(20).result()

    return parent


def test_simulated_async_node_can_wait_for_an_async_child_run(flows, run_to_end):
    assert run_to_end(define_parent_that_waits_for_child(flows)).result() == 42


def test_embedded_async_node_can_wait_for_an_async_child_run(embedded_flows):
    assert define_parent_that_waits_for_child(embedded_flows).start().wait(60).result() == 42


def test_concurrent_async_nodes_do_not_deadlock_on_a_transaction(embedded_flows):
    flow, audit = embedded_flows.flow("count"), embedded_flows.flow("audit")
    audit.node(lambda: None, name="work")
    barrier = asyncio.Barrier(4)

    @flow.node(transactional=True)
    async def increment(ctx):
        await barrier.wait()
        if ctx.key == "non_writer":
            await asyncio.sleep(0.02)
            return audit.start().is_new
        ctx.connection.execute(sa.text("CREATE TABLE IF NOT EXISTS counts (key TEXT)"))
        await asyncio.sleep(0.05)
        ctx.connection.execute(sa.text("INSERT INTO counts VALUES (:key)"), {"key": ctx.key})
        return ctx.connection.scalar(sa.text("SELECT count(*) FROM counts"))

    *writers, non_writer = flow.start_many([{"key": key} for key in ("a", "b", "c", "non_writer")])

    assert sorted(run.wait(25).result() for run in writers) == [1, 2, 3]
    assert non_writer.wait(25).result() is True


@pytest.mark.parametrize("mode", ["simulated", "embedded"])
@pytest.mark.parametrize("is_async", [False, True])
def test_child_started_through_ctx_connection_commits_with_the_node(embedded_flows, mode, is_async):
    parent, child = embedded_flows.flow("parent"), embedded_flows.flow("child")
    child.node(lambda ctx: ctx.wait_for("go"), name="work")

    def start_child(ctx):
        child.start(key=ctx.key, connection=ctx.connection)
        child.notify(ctx.key, "go", "payload", connection=ctx.connection)
        if ctx.key == "rolled-back":
            raise ValueError("after the start")

    async def start_child_async(ctx):
        start_child(ctx)

    parent.node(start_child_async if is_async else start_child, name="work", transactional=True)

    with simulate(embedded_flows) if mode == "simulated" else nullcontext():
        assert parent.start(key="committed").wait(25).state == "succeeded"
        assert "after the start" in parent.start(key="rolled-back").wait(25).error
        assert [(run.key, run.wait(25).result()) for run in child.runs()] == [("committed", "payload")]


def test_cancel_runs_the_finally_block_of_an_embedded_async_node(embedded_flows):
    flow, started, ended = embedded_flows.flow("slow"), threading.Event(), threading.Event()

    @flow.node
    async def work():
        started.set()
        try:
            await asyncio.sleep(40)
        finally:
            ended.set()

    run = flow.start()
    assert started.wait(30)
    run.cancel()

    assert ended.wait(20)
