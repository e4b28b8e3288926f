"""The installed command, in processes of its own."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from urllib.request import urlopen

from tests.harness import reserve_port, wait_until

SOURCE = """
asks, slow = flows.flow("asks"), flows.flow("slow")
daily = flows.flow("daily", period="day", schedule=True, covers="current", since="2020-01-01", until="2020-01-02")

@asks.node
def approval(ctx):
    return ctx.wait_for("approved")

@slow.node
def first():
    record("first")
    block_until_released("gate")

@slow.node
def second(first):
    record("second")

@daily.node
def report(ctx):
    record("report", ctx.key)
"""


def assert_succeeded(process):
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def test_run_prints_causes_until_workers_finish_it(deploy):
    deployment = deploy(SOURCE)
    run_process = deployment.spawn("run", "asks", "a")
    run_process.wait_for_log(f"`celery -A {deployment.name} worker -Q celery`")
    deployment.start_worker()
    run_process.wait_for_log(f"`celeryflow -A {deployment.name} notify asks a approved`")
    celery_flow = [sys.executable, "-m", "celery", "-A", deployment.name, "flow"]
    subprocess.run(
        [*celery_flow, "notify", "asks", "a", "approved", "yes"],
        env=deployment.env,
        cwd=deployment.directory,
        check=True,
    )
    assert run_process.wait() == 0
    assert 'approval: "yes"' in run_process.logs()
    assert json.loads(assert_succeeded(deployment.run_cli("check", "--servers", "--json")))["ok"]


def test_without_a_broker_run_refuses_and_start_warns(deploy):
    deployment = deploy(SOURCE)
    unreachable_broker = {"CELERY_BROKER_URL": f"redis://:hunter2@127.0.0.1:{reserve_port()}/0"}
    refused, warned = (
        deployment.run_cli("run", "asks", "a", env=unreachable_broker),
        deployment.run_cli("start", "asks", "b", env=unreachable_broker),
    )
    assert (refused.returncode, warned.returncode) == (3, 0)
    assert refused.stderr.startswith("Error: The broker")
    assert warned.stderr.startswith("Warning: The broker")
    assert "hunter2" not in refused.stderr + warned.stderr
    assert [run.key for run in deployment.module.asks.runs()] == ["b"]


def test_dev_schedules_serves_dashboard_and_executes_external_starts(deploy):
    deployment = deploy(SOURCE)
    dev = deployment.spawn("dev", "--port", 0)
    address = wait_until(lambda: re.search(r"http://127\.0\.0\.1:\d+/flows", dev.logs()))[0]
    assert f"`celeryflow -A {deployment.name} --embedded start asks`" in dev.logs()
    with urlopen(address) as page:
        assert page.status == 200
    dev.wait_for_log("succeeded daily/20200102")
    deployment.release("gate")
    assert assert_succeeded(deployment.run_cli("--embedded", "start", "slow", "s")) == "Started slow/s\n"
    dev.wait_for_log("succeeded slow/s")
    assert dev.kill(signal.SIGTERM) == 0


def test_sigint_lets_running_node_finish_and_run_resumes_later(deploy):
    deployment = deploy(SOURCE)
    run_process = deployment.spawn("--embedded", "run", "slow", "s")
    deployment.wait_until_blocked("gate")
    run_process.send_signal(signal.SIGINT)
    run_process.wait_for_log("Stopping")
    deployment.release("gate")
    assert run_process.wait() == 130
    assert f"Continue it with `celeryflow -A {deployment.name} --embedded run slow/s`" in run_process.logs()
    assert_succeeded(deployment.run_cli("--embedded", "run", "slow/s"))
    assert deployment.get_records() == [("first",), ("second",)]


def test_second_sigint_exits_immediately_and_node_runs_again(deploy):
    deployment = deploy(SOURCE)
    run_process = deployment.spawn("--embedded", "run", "slow", "s")
    deployment.wait_until_blocked("gate")
    run_process.send_signal(signal.SIGINT)
    run_process.wait_for_log("Stopping")
    assert run_process.kill(signal.SIGINT) == -signal.SIGINT
    deployment.release("gate")
    assert_succeeded(deployment.run_cli("--embedded", "run", "slow/s"))
    assert deployment.get_records() == [("first",), ("first",), ("second",)]


def test_wait_survives_database_restart(deploy, postgres):
    deployment = deploy(SOURCE)
    run = deployment.module.asks.start(key="a")
    wait_process = deployment.spawn("wait", "asks", "a")
    wait_process.wait_for_log("no worker serves")
    postgres.stop()
    wait_process.wait_for_log("Trying again")
    postgres.start()
    run.mark("approval", "succeeded")
    assert wait_process.wait() == 0


def test_terminal_progress_is_redrawn_within_width(deploy):
    deployment = deploy(SOURCE)
    master_fd, slave_fd = pty.openpty()
    env = deployment.env | {"TERM": "xterm", "COLUMNS": "50"}
    command = [sys.executable, "-m", "celeryflow", "-A", deployment.name, "--embedded", "run", "slow", "s"]
    received = b""
    with subprocess.Popen(command, env=env, cwd=deployment.directory, stdout=slave_fd, stderr=slave_fd) as process:
        os.close(slave_fd)
        with open(master_fd, "rb", buffering=0) as output, suppress(OSError):  # Linux ends a terminal with an error
            while chunk := output.read(4096):
                received += chunk
                if "▶ running".encode() in received:
                    deployment.release("gate")
    lines = re.split("[\r\n]", re.sub(r"\x1b\[[\d;?]*\w", "", received.decode()))
    assert process.returncode == 0
    assert any(re.match("second +· pending", line) for line in lines)
    assert any(re.match("second +✓ succeeded", line) for line in lines)
    assert max(map(len, lines)) <= 50
