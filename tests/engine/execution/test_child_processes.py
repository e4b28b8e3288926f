"""Which processes end with an attempt that returns."""

import asyncio
import contextvars
import multiprocessing
import os
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.harness import wait_until

pytestmark = pytest.mark.slow

SLEEP = ["sleep", "60"]


class Converter:
    """A client that starts its helper process at first use."""

    def start_helper(self):
        return subprocess.Popen(SLEEP).pid


shared_converter = Converter()
shared_pool = None


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def start_multiprocessing_process():
    process = multiprocessing.get_context("spawn").Process(target=time.sleep, args=[60])
    process.start()
    return process.pid


async def start_asyncio_process():
    return (await asyncio.create_subprocess_exec(*SLEEP)).pid


@pytest.mark.parametrize(
    "start_process",
    [
        lambda: subprocess.Popen(SLEEP, start_new_session=True).pid,
        lambda: int(subprocess.check_output("sleep 60 > /dev/null & echo $!", shell=True)),
        lambda: os.posix_spawnp("sleep", SLEEP, os.environ),
        lambda: Converter().start_helper(),
        start_multiprocessing_process,
        start_asyncio_process,
    ],
    ids=["new session", "orphan", "posix_spawn", "local client", "multiprocessing", "asyncio"],
)
def test_process_left_running_is_killed(flow, run_to_end, start_process):
    flow.node(start_process, name="work")
    pid = run_to_end(flow).result()

    wait_until(lambda: not is_alive(pid), 20)


@pytest.mark.parametrize(
    "start_process",
    [lambda: shared_converter.start_helper(), lambda: contextvars.Context().run(subprocess.Popen, SLEEP).pid],
    ids=["module-level client", "empty context"],
)
def test_shared_or_detached_process_survives(flow, run_to_end, start_process):
    flow.node(start_process, name="work")
    process = psutil.Process(run_to_end(flow).result())
    process.terminate()

    assert process.wait(20) == -15


def test_module_level_process_pool_serves_later_attempts(flow, run_to_end, monkeypatch):
    flow.node(lambda: shared_pool.submit(os.getpid).result(), name="work")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        monkeypatch.setitem(globals(), "shared_pool", pool)
        first, second = run_to_end(flow), run_to_end(flow)

    assert (second.error, second.result()) == (None, first.result())


@pytest.mark.parametrize("command", ["exit 0", "exit 3", "kill -9 $$"])
def test_os_system_returns_the_same_status_inside_a_node(flow, run_to_end, command):
    flow.node(lambda: os.system(command), name="work")

    assert run_to_end(flow).result() == os.system(command)
