"""Nothing that a node raises or spawns outlives its attempt or harms its worker."""

import os
import signal
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from tests.harness import wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded, list_attempt_outcomes, with_short_timeouts

pytestmark = pytest.mark.slow

SOURCE = """
    import asyncio, os, subprocess
    from concurrent.futures import ThreadPoolExecutor

    import httpx
    from celery.exceptions import Reject

    class Abort(BaseException):
        pass

    class Unprintable(Exception):
        def __repr__(self):
            raise RuntimeError("no repr")

        __str__ = __repr__

    ERROR_TYPES = {each.__name__: each for each in (MemoryError, Abort, KeyboardInterrupt, Unprintable, Reject)}
    client = httpx.AsyncClient(trust_env=False)
    raising, fetching, awaiting, spawning = map(flows.flow, ["raising", "fetching", "awaiting", "spawning"])
    limited = flows.flow("limited", time_limit="2s")

    @raising.node
    def raise_error(ctx):
        record("raised", ctx.key)
        raise ERROR_TYPES[ctx.key]()

    @fetching.split(parallelism=3)
    def pages():
        return range(30)

    @pages.shard
    async def fetch(item, ctx):
        return (await client.get(ctx.params["url"])).status_code

    @fetching.node
    def run_own_loop(pages):
        return asyncio.run(asyncio.sleep(0, pages))

    @awaiting.node
    async def await_forever(ctx):
        try:
            record("awaiting", ctx.key)
            await asyncio.sleep(600)
        finally:
            await asyncio.sleep(0.01)
            record("finally", ctx.key)

    def run_pipeline(ctx):
        path = ctx.params["path"]
        # One process in the pipeline, one that loses its parent and its session, and one with no environment.
        child = f"sh -c 'echo $$ >> {path}; exec sleep 90'"
        command = f"(setsid {child} &); env -i {child} | {child}; touch {path}.late"
        if ctx.key == "os.system":
            os.system(command)
        elif ctx.key == "thread":
            ThreadPoolExecutor().submit(subprocess.run, command, shell=True).result()
        elif ctx.key == "background":
            subprocess.Popen(command, shell=True)
            block_until_released("background")
            return
        else:
            subprocess.run(command, shell=True)
        subprocess.run(["touch", f"{path}.late"])

    spawning.node(run_pipeline)
    limited.node(run_pipeline)
"""


class OkHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture
def http_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), OkHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


class Pipeline:
    """A run of `run_pipeline`, once its three processes have started."""

    def __init__(self, flow, key, directory):
        self._path = directory / f"{flow.name}-{key}"
        self._path.touch()
        self.run = flow.start(key=key, params={"path": str(self._path)})
        wait_until(lambda: len(self._path.read_text().split()) == 3, TIMEOUT_SECONDS)

    def count_live_processes(self):
        count = 0
        for pid in self._path.read_text().split():
            with suppress(psutil.NoSuchProcess):
                count += psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        return count

    def assert_killed(self):
        wait_until(lambda: not self.count_live_processes(), 20, waiting_for="the end of the pipeline")
        assert not os.path.exists(f"{self._path}.late")


@pytest.mark.parametrize("pool", ["prefork", "threads", "solo", "gevent"])
def test_worker_isolates_attempts(deploy, pool, http_url, tmp_path, subtests):
    deployment = deploy(with_short_timeouts(SOURCE))
    worker, module = deployment.start_worker(pool=pool, concurrency=3), deployment.module

    for name in module.ERROR_TYPES:
        with subtests.test(f"{name} fails one attempt"):
            run = module.raising.start(key=name).wait(TIMEOUT_SECONDS)
            assert (list_attempt_outcomes(run), len(deployment.get_records("raised", name))) == (["failed"], 1)
            assert name in run.error

    with subtests.test("a module-level client serves every shard"):
        assert assert_succeeded(module.fetching.start(params={"url": http_url})).result() == [200] * 30

    with subtests.test("cancel unwinds an async node"):
        run = module.awaiting.start()
        wait_until(lambda: deployment.get_records("awaiting"), TIMEOUT_SECONDS)
        run.cancel()
        wait_until(lambda: deployment.get_records("finally"), 20)

    for key in ("subprocess", "os.system", "thread"):
        with subtests.test(f"cancel kills the processes of {key}"):
            pipeline = Pipeline(module.spawning, key, tmp_path)
            pipeline.run.cancel()
            pipeline.assert_killed()

    with subtests.test("time_limit kills the processes"):
        pipeline = Pipeline(module.limited, "subprocess", tmp_path)
        assert "time_limit=2s" in pipeline.run.wait(TIMEOUT_SECONDS).error
        pipeline.assert_killed()

    with subtests.test("success kills the processes left running"):
        pipeline = Pipeline(module.spawning, "background", tmp_path)
        assert pipeline.count_live_processes() == 3
        deployment.release("background")
        assert_succeeded(pipeline.run)
        pipeline.assert_killed()

    assert worker.running
    assert "WorkerLostError" not in worker.logs()
    assert not list(tmp_path.glob("*.late"))

    with subtests.test("the worker's death kills the processes"):
        pipeline = Pipeline(module.spawning, "killed", tmp_path)
        os.kill(worker.pid, signal.SIGKILL)
        pipeline.assert_killed()
