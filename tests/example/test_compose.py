"""Runs the Compose file's commands and health checks on private servers, without containers."""

import json
import os
import re
import subprocess
import sys
import urllib.request
from base64 import b64encode
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.harness import Process, programs, reserve_port, wait_until
from tests.harness.process import TIMEOUT_SECONDS, build_environment
from tests.harness.programs import ROOT

pytestmark = pytest.mark.slow

LONG_RUNNING_SERVICES = ["worker", "urgent", "beat", "flower"]


@pytest.fixture(scope="module")
def compose():
    command = [programs.find_program("docker-compose"), "config", "--format", "json"]
    output = subprocess.run(
        command, cwd=ROOT, env=build_environment(), capture_output=True, text=True, check=True
    ).stdout
    return json.loads(output.replace("$$", "$"))


def test_services_have_health_checks_and_bind_only_loopback(compose):
    services = compose["services"]

    assert [name for name, service in services.items() if "healthcheck" not in service] == ["prepare"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_dockerignore_allows_every_copied_file():
    copied_paths = [
        name for line in re.findall("^COPY (.*) ", (ROOT / "Dockerfile").read_text(), re.M) for name in line.split()
    ]

    assert sorted(copied_paths) == sorted(re.findall("^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / name).exists() for name in copied_paths)


class ComposeProject:
    """The compose project, with the addresses of the test servers in place of its own."""

    def __init__(self, compose, postgres, redis, working_directory, cleanup):
        self.services, self.working_directory, self._cleanup = compose["services"], working_directory, cleanup
        account_databases = re.findall(r"CREATE DATABASE (\w+)", compose["configs"]["accounts"]["content"])
        self._databases = {
            name: postgres.create_database()
            for name in [self.services["postgres"]["environment"]["POSTGRES_DB"], *account_databases]
        }
        for url in self._databases.values():
            cleanup.callback(postgres.drop_database, url)
        self._redis, self.flower_port = redis, reserve_port()

    def build_environment(self, service):
        service_environment = {
            name: re.sub(r"\S+://\S+", lambda url: self._rewrite_url(url[0]), value)
            for name, value in self.services[service]["environment"].items()
        }
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        loopback = {"FLOWER_ADDRESS": "127.0.0.1", "FLOWER_PORT": self.flower_port}
        return service_environment | loopback | {"PATH": path, "PYTHONPATH": ROOT, "BACK_OFFICE_HOME": None}

    def start_service(self, service):
        process = Process(
            service, self.services[service]["command"], env=self.build_environment(service), cwd=self.working_directory
        )
        return self._cleanup.enter_context(process)

    def run_command(self, service, command):
        options = {
            "env": build_environment(self.build_environment(service)),
            "cwd": self.working_directory,
            "timeout": TIMEOUT_SECONDS,
        }
        return subprocess.run(command, capture_output=True, text=True, **options)

    def is_healthy(self, service):
        kind, line = self.services[service]["healthcheck"]["test"]
        assert kind == "CMD-SHELL"
        return self.run_command(service, ["sh", "-c", line]).returncode == 0

    def _rewrite_url(self, url):
        parts = urlsplit(url)
        if parts.hostname == "redis":
            return self._redis.url
        assert parts.hostname == "postgres"
        return urlsplit(self._databases[parts.path[1:]])._replace(scheme=parts.scheme).geturl()


AUDIT_SCRIPT = """
import json, pathlib, time
from workers.demo import audit
from workers.flows.close import close
from workers.flows.stuck_orders import chase, watch
from workers.settings import SINCE

def wait_until(predicate):
    while not (value := predicate()):
        time.sleep(0.1)
    return value

disputed = wait_until(lambda: close.get(SINCE, partition={"fund": "B"}))
wait_until(lambda: disputed.nodes["approval"].state == "waiting" or disputed.error)
assert not list(pathlib.Path().glob("back-office/outbox/*/interest_B.txt"))
close.notify(disputed.key, "approved")

expected = audit.compute_expected_totals(SINCE.date())
assert expected["orders imported"] == 426
for run in close.runs():
    assert run.wait().state == "succeeded", run.error
    fund = run.partition["fund"]
    assert run.result("agreed") == expected[f"fund {fund}: closing balance"]
    assert audit.sum_exported_interest(pathlib.Path(run.result("interest").url)) == expected[f"fund {fund}: interest"]
    print(run.key, run.nodes["approval"].state)

last_minute = wait_until(watch.runs)[0].wait()
last_minute.rerun()  # it may have run before the orders were imported
last_minute.wait()
assert [(run.key, run.wait().state) for run in chase.runs()] == [("2025010323200000", "succeeded")]
"""


def test_day_closes_with_real_servers_workers_and_beat(compose, postgres, redis_server, tmp_path):
    with ExitStack() as cleanup:
        project = ComposeProject(compose, postgres, redis_server, tmp_path, cleanup)
        last_hour = ["--since", "2025-01-03T23:00", "--last-day", "2025-01-03"]
        for command in ["python", "-m", "workers.prepare", *last_hour], compose["services"]["prepare"]["command"]:
            result = project.run_command("prepare", command)
            assert result.returncode == 0, result.stderr
        assert not project.is_healthy("beat")
        processes = [project.start_service(service) for service in LONG_RUNNING_SERVICES]
        cleanup.callback(lambda: print(*(process.logs()[-5000:] for process in processes), sep="\n=====\n"))

        audit = project.run_command("worker", ["python", "-c", AUDIT_SCRIPT])

        assert audit.returncode == 0, audit.stderr
        assert audit.stdout.splitlines() == ["20250103/fund=A skipped", "20250103/fund=B succeeded"]
        for service, process in zip(LONG_RUNNING_SERVICES, processes, strict=True):
            assert process.running, service
            wait_until(partial(project.is_healthy, service), TIMEOUT_SECONDS, waiting_for=service)
        processes[1].wait_for_log("Task chase.settle")
        login = {"Authorization": f"Basic {b64encode(b'office:office').decode()}"}
        request = urllib.request.Request(f"http://127.0.0.1:{project.flower_port}/api/flows/close", headers=login)
        with urllib.request.urlopen(request) as response:
            assert "fund=B" in response.read().decode()
