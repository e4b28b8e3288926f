import subprocess
import sys
import textwrap
import threading
from contextlib import ExitStack

import pytest
from celery import Celery, Task, current_task

from celeryflow import CeleryFlow, ConfigurationError
from tests.harness import reserve_port, wait_until


@pytest.fixture
def create_embedded(tmp_path):
    with ExitStack() as stack:
        yield lambda name="flows": stack.enter_context(CeleryFlow(database=f"sqlite:///{tmp_path}/{name}.db"))


@pytest.fixture
def run_script(tmp_path):
    def run(source):
        command = [sys.executable, "-c", textwrap.dedent(source)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)

    return run


def declare_sum_flow(flows, factor=1, **options):
    flow = flows.flow("sum", **options)
    flow.node(lambda ctx: 1 / (ctx.attempt - 1), name="flaky", max_retries=1, retry_delay="10ms", queue="other")
    numbers = flow.split(lambda flaky: range(100), name="numbers")
    numbers.shard(lambda item: item * factor)
    numbers.merge(lambda results: sum(results))
    return flow


def test_flow_runs_without_servers(create_embedded, dispatch, monkeypatch):
    for name in ("CELERY_BROKER_URL", "CELERY_RESULT_BACKEND", "CELERYFLOW_REDIS"):
        monkeypatch.setenv(name, f"redis://127.0.0.1:{reserve_port()}")

    runs = declare_sum_flow(create_embedded(), dispatch=dispatch).start_many([{}] * 5)

    assert [run.wait(30).result() for run in runs] == [4950] * 5


def test_nodes_run_concurrently_as_celery_tasks(create_embedded):
    flow, barrier = create_embedded().flow("concurrent"), threading.Barrier(3)
    for name in "abc":
        flow.node(lambda: [barrier.wait(30), current_task.name][1], name=name)

    run = flow.start().wait(60)

    assert [run.result(name) for name in "abc"] == ["concurrent.a", "concurrent.b", "concurrent.c"]


def test_two_installations_in_one_process_are_isolated(create_embedded):
    first, second = create_embedded("first"), create_embedded("second")
    plain, doubled = declare_sum_flow(first), declare_sum_flow(second, factor=2)

    runs = [flow.start(key="same") for flow in (plain, doubled)]

    assert [run.wait(30).result() for run in runs] == [4950, 9900]
    first.close()
    assert doubled.start().wait(30).result() == 9900
    assert plain.start().wait(30).result() == 4950


def test_flow_declared_after_worker_start_runs(create_embedded):
    flows = create_embedded()
    declare_sum_flow(flows).start().wait(30)

    late = flows.flow("late")
    late.node(lambda: "here", name="arrive")

    assert late.start().wait(30).result() == "here"


def test_close_stops_worker_threads(create_embedded):
    before = set(threading.enumerate())
    flows = create_embedded()
    declare_sum_flow(flows).start().wait(30)

    flows.close()

    wait_until(lambda: {each.name for each in set(threading.enumerate()) - before} <= {"celeryflow-timers"})


def test_embedded_app_connects_to_no_configured_server(tmp_path, monkeypatch):
    called = []

    class Base(Task):
        def __call__(self, *args, **kwargs):
            called.append(self.name)
            return super().__call__(*args, **kwargs)

    monkeypatch.chdir(tmp_path)
    unused_address = f"127.0.0.1:{reserve_port()}"
    app = Celery(set_as_current=False, broker=f"redis://{unused_address}", task_cls=Base)
    with CeleryFlow(app, f"postgresql://{unused_address}/shop") as flows:
        flow = declare_sum_flow(flows)
        with pytest.raises(ConfigurationError, match="SQLite"):
            flows.embed(f"postgresql://{unused_address}/shop")

        flows.embed()

        assert flow.start().wait(30).result() == 4950
    assert "sum.flaky" in called
    assert (tmp_path / "celeryflow.db").exists()


def test_script_exits_cleanly_and_process_state_is_unchanged(run_script):
    completed = run_script(
        """
        import logging, signal, sys, warnings
        import celery
        from celery._state import task_join_will_block
        from celeryflow import CeleryFlow

        warnings.simplefilter("error")
        own_app = celery.Celery("own_app")

        def get_process_state():
            root, handlers = logging.getLogger(), [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
            return celery.current_app.main, root.level, root.handlers[:], sys.stdout, handlers, task_join_will_block()

        before = get_process_state()
        flow = CeleryFlow().flow("greet")
        flow.node(lambda: "hello", name="say")
        print(flow.start().wait(30).result(), get_process_state() == before)
        """
    )

    assert (completed.returncode, completed.stdout, completed.stderr) == (0, "hello True\n", "")


RESUMABLE_SOURCE = """
    import os, sys, threading, time
    from celeryflow import CeleryFlow

    flow, reached = CeleryFlow(lease="30s").flow("chain"), threading.Event()

    def work(ctx):
        print(ctx.node, flush=True)
        if ctx.node == "b":
            {at_b}

    for name, parents in dict(a="", b="a", c="b", d="c").items():
        flow.node(work, name=name, after=list(parents))
    run = flow.start(key="one")
    {at_end}
"""


@pytest.mark.parametrize(
    ("at_b", "exit_code", "expected_output"),
    [("reached.set(); time.sleep(0.5)", 0, "c d succeeded"), ("os._exit(9)", 9, "b c d succeeded")],
    ids=["exited", "killed"],
)
def test_unfinished_run_of_previous_process_resumes_before_lease_expires(run_script, at_b, exit_code, expected_output):
    first = run_script(RESUMABLE_SOURCE.format(at_b=at_b, at_end="reached.wait(30)"))
    # The timeout is shorter than the lease, because the exit of the previous process is detected directly.
    second = run_script(RESUMABLE_SOURCE.format(at_b="pass", at_end="print(run.wait(20).state)"))

    assert (first.returncode, first.stdout, first.stderr) == (exit_code, "a\nb\n", "")
    assert (second.returncode, second.stdout.split(), second.stderr) == (0, expected_output.split(), "")
