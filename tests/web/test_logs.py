"""What nodes log, and the `logs` and `graph` commands."""

import asyncio
import json
import logging
import re
import signal
import threading
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from celeryflow.cli import main
from celeryflow.engine.execution import log_capture as logs
from celeryflow.testing import simulate
from celeryflow.web.metrics import Metrics
from celeryflow.web.views.logs import get_logs, iterate_log_text
from tests.harness import wait_until


def run_cli(flows, *arguments):
    result = CliRunner().invoke(main, arguments, obj=flows)
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


def list_chunks(flows, node="work", key="1", **options):
    return get_logs(flows, "job", key=key, node=node, **options)["logs"]


def read_log(flows, **options):
    return "".join(chunk["text"] for chunk in list_chunks(flows, **options))


def test_lines_from_any_logger_thread_or_coroutine_are_stored_with_their_attempt(flows, simulated):
    job, isolated = flows.flow("job"), logging.getLogger("tests.isolated")
    isolated.propagate = False

    @job.node(max_retries=1, retry_delay=0)
    async def work(ctx):
        ctx.log.info("try %d", ctx.attempt)
        await asyncio.to_thread(isolated.warning, "from a library")
        thread = threading.Thread(target=ctx.log.info, args=["from a thread"])
        thread.start(), thread.join()
        if ctx.attempt == 1:
            raise ValueError

    with simulated():
        job.start(key="1").wait()
        isolated.warning("afterwards")
        lines = [(chunk["attempt"], line[25:]) for chunk in list_chunks(flows) for line in chunk["text"].splitlines()]
    templates = "INFO    try {}", "WARNING tests.isolated: from a library", "INFO    from a thread"
    assert lines == [(attempt, line.format(attempt)) for attempt in (1, 2) for line in templates]


def test_each_shard_has_its_own_lines(flows, simulated):
    job = flows.flow("job")
    work = job.split(lambda: range(30), name="work")
    work.shard(lambda item, ctx: ctx.log.info("item %d", item))
    with simulated():
        job.start(key="1").wait()
        assert sorted((c["shard"], c["text"].split()[-1]) for c in list_chunks(flows)) == [
            (n, str(n)) for n in range(30)
        ]
        assert read_log(flows, shard=17).endswith("item 17\n")
        assert run_cli(flows, "logs", "job", "1", "--shard", "17").startswith("== work, shard 17, attempt 1 ==\n")


def download_log(flows):
    return "".join(iterate_log_text(flows, "job", key="1", node="work"))


def count_omitted_lines(log_text):
    [count] = re.findall(r"\[... ([\d,]+) lines left out", log_text)
    return int(count.replace(",", ""))


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(logs, "MAX_TAIL_SIZE", 32_000)
    return logs.MAX_HEAD_SIZE + 32_000 + logs.MAX_LINE_SIZE


def test_oversized_log_keeps_head_and_tail(flows, simulated, small_limit):
    job = flows.flow("job")

    @job.node
    def work(ctx):
        for number in range(5_000):
            ctx.log.info("line %d.", number)
        ctx.log.info("x" * 1_000_000)

    with simulated():
        job.start(key="1").wait()
        log_text = download_log(flows)
    assert len(log_text) < logs.MAX_HEAD_SIZE + logs.MAX_TAIL_SIZE + 200
    assert "line 0." in log_text
    assert "line 4999." in log_text
    assert count_omitted_lines(log_text) == 5_000 - log_text.count(" line ")


def test_log_of_polling_node_stays_within_size_limit(flows, simulated, small_limit):
    job, polls = flows.flow("job"), []

    @job.node
    def work(ctx):
        polls.append(None)
        ctx.log.info("poll %d %s", len(polls), "x" * 7_000)
        ctx.wait_until(lambda: False, poll="1m")

    with simulated() as sim:
        job.start(key="1")
        sim.advance("30m")
        log_text = download_log(flows)
    assert len(polls) > 25
    assert "poll 1 " in log_text
    assert f"poll {len(polls)} " in log_text
    assert len(log_text) <= small_limit
    assert count_omitted_lines(log_text) == len(polls) - log_text.count(" poll ")


def test_log_is_paged_searched_and_stripped_of_escape_codes(flows, simulated):
    job = flows.flow("job")

    @job.node
    def work(ctx):
        for number in range(500):
            ctx.log.info("\x1b[31mRow\x1b[0m %d; %s", number, "x" * 1_000)

    with simulated():
        job.start(key="1").wait()
        newest = get_logs(flows, "job", key="1", node="work")
        older = get_logs(flows, "job", key="1", node="work", before=newest["older"])
        assert older["older"] is None
        paged_text = "".join(chunk["text"] for chunk in older["logs"] + newest["logs"])
        assert re.findall(r" Row (\d+);", paged_text) == [str(number) for number in range(500)]
        assert download_log(flows).endswith(paged_text)
        assert re.findall(r"Row (\d+)", read_log(flows, search="ROW 7;")) == ["7"]


def test_newest_lines_of_a_running_node_are_stored_beyond_the_size_limit(deploy):
    d = deploy("""
        job = flows.flow("job")

        @job.node
        def work(ctx):
            for batch in range(2):
                for number in range(200):
                    ctx.log.info("batch %d, line %d %s", batch, number, "x" * 6_000)
                print("printed", batch, end=".\\n")
                block_until_released(f"batch_{batch}")
            print("no", "newline", end="")
    """)
    d.start_worker(concurrency=1, loglevel="WARNING")
    run = d.module.job.start(key="1")
    for batch in range(2):
        wait_until(lambda batch=batch: read_log(d.flows).endswith(f"celery.redirected: printed {batch}.\n"), 60)
        assert run.state == "running"
        d.release(f"batch_{batch}")
    run.wait(60)
    log_text = download_log(d.flows)
    assert log_text.endswith("celery.redirected: no newline\n")
    assert len(log_text) < logs.MAX_HEAD_SIZE + logs.MAX_TAIL_SIZE + logs.MAX_LINE_SIZE
    assert count_omitted_lines(log_text) + log_text.count(", line ") + log_text.count("printed") == 402


def test_passwords_filtered_records_and_escape_codes_are_not_printed(flows, simulated):
    job, filtered = flows.flow("job"), logging.getLogger("tests.filtered")
    filtered.addFilter(lambda record: "card" not in record.msg)

    @job.node
    def work(ctx):
        ctx.log.info("at redis://:hunter2@cache \x1b[2J\0\ud800 [bold]")
        filtered.warning("card 4111")

    # pytest's own handlers could not pass a lone surrogate on to its report.
    with patch.object(logging.root, "handlers", [logging.NullHandler()]), simulated():
        job.start(key="1").wait()
        printed = run_cli(flows, "logs", "job")
        assert "hunter2" not in read_log(flows)
        assert json.loads(run_cli(flows, "logs", "job", "--json"))[0]["node"] == "work"
    assert printed.endswith("@cache \\x1b[2J\\0\\ud800 [bold]\n")


def test_log_of_failed_transactional_node_survives_rollback(flows, simulated):
    job = flows.flow("job")

    @job.node(transactional=True)
    def work(ctx):
        ctx.connection.exec_driver_sql("CREATE TABLE undone (n integer)")
        ctx.log.info("about to fail")
        raise ValueError

    with simulated():
        assert job.start(key="1").wait().state == "failed"
        wait_until(lambda: "about to fail" in read_log(flows))


def test_log_can_be_followed_and_survives_sigkill(deploy):
    d = deploy("""
        import os
        from celery.utils.log import get_task_logger

        job = flows.flow("job")

        @job.node
        def work(ctx):
            print(f"printed in attempt {ctx.attempt}")
            get_task_logger(__name__).warning("through the task logger")
            block_until_released("gate")
    """)
    d.start_worker(concurrency=1, loglevel="WARNING")
    d.module.job.start(key="1")
    follower, child = d.spawn("logs", "job", "1", "--follow"), d.wait_until_blocked("gate")
    follower.wait_for_log("through the task logger")
    d.module.os.kill(child, signal.SIGKILL)
    d.wait_until_blocked("gate", 2, timeout=90)
    d.release("gate")

    assert follower.wait() == 0
    assert [line[-9:] for line in follower.logs().splitlines() if "printed" in line] == ["attempt 1", "attempt 2"]
    assert 'celeryflow_lost_attempts_last_hour{flow="job"} 1.0' in Metrics(d.flows).render().decode()


@pytest.fixture
def branching(flows):
    job = flows.flow("job")
    check = job.node(lambda: 0, name="check")
    job.node(lambda: None, name="end", after=[check.when(bool)])
    job.split(lambda check: [1], name="__fan-out__").shard(lambda item: item)
    with simulate(flows):
        job.start(key='"];x').wait()
        yield


def test_a_graph_is_printed_as_mermaid(flows, branching):
    assert run_cli(flows, "graph", "job").splitlines() == [
        "flowchart LR",
        '    n0["check"]',
        '    n1["end"]',
        '    n2[["#95;#95;fan-out#95;#95;"]]',
        "    n0 -.->|when| n1",
        "    n0 --> n2",
    ]
    run_graph = run_cli(flows, "graph", "job", '"];x')
    assert 'n1["end<br>skipped"]:::skipped' in run_graph
    assert "n0 -.->|when: unsatisfied| n1" in run_graph


def test_a_graph_is_printed_as_dot_or_json(flows, branching):
    printed = run_cli(flows, "graph", "job", '"];x', "--format", "dot")
    assert printed.startswith('digraph "job" {')
    assert '"end" [label="end\\nskipped"' in printed
    assert '"check" -> "__fan-out__" [label="satisfied"];' in printed
    edges = json.loads(run_cli(flows, "graph", "job", '"];x', "--json"))["edges"]
    assert {"source": "check", "target": "end", "kind": "when", "state": "unsatisfied"} in edges
