import json
import time

import pytest
from click.testing import CliRunner

from celeryflow import CeleryFlow
from celeryflow.api.doctor import diagnose
from celeryflow.cli import main
from celeryflow.engine.core.job_heartbeats import record_heartbeat
from celeryflow.store.database import VERSION_TABLE
from tests.harness import wait_until
from tests.helpers import TIMEOUT_SECONDS, with_short_timeouts

SOURCE = """
    daily = flows.flow("daily", period="day", schedule=True, covers="previous")
    daily.node(name="work")(lambda: None)
    heavy = flows.flow("heavy", queue="heavy")
    heavy.node(name="work")(lambda: None)
"""


def get_findings(deployment, status="problem"):
    findings = [finding for finding in diagnose(deployment.flows) if finding.status == status]
    assert all(finding.remedy for finding in findings)
    return {finding.check: f"{finding.message} {finding.remedy}" for finding in findings}


def invoke_doctor(deployment, *arguments):
    return CliRunner().invoke(main, ["doctor", *arguments], obj=deployment.flows)


def test_each_problem_clears_after_its_remedy(deploy):
    deployment = deploy(with_short_timeouts(SOURCE))
    assert "no celeryflow tables" in get_findings(deployment)["database"]
    assert deployment.run_sql("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []

    deployment.module.heavy.start()
    problems = get_findings(deployment)
    assert set(problems) == {"workers", "sweeper", "beat", "queues"}
    assert "celery worker -Q heavy" in problems["queues"]
    assert (invoke_doctor(deployment).exit_code, "celery beat" in invoke_doctor(deployment).output) == (1, True)

    deployment.start_worker(queues="heavy", pool="solo")
    wait_until(lambda: set(get_findings(deployment)) == {"beat"}, TIMEOUT_SECONDS)
    deployment.start_beat()
    wait_until(lambda: not get_findings(deployment), TIMEOUT_SECONDS)

    healthy = invoke_doctor(deployment, "--json")
    assert healthy.exit_code == 0
    assert {finding["check"] for finding in json.loads(healthy.output)} == {
        *("database", "redis", "broker", "flows", "settings", "workers", "sweeper", "beat", "queues"),
        *("versions", "flow_errors", "events"),
    }
    assert "fsync is off" in get_findings(deployment, "warning")["database"]

    deployment.rewrite(with_short_timeouts(SOURCE + "\n    heavy.node(name='more')(lambda: None)"))
    assert "'heavy' is missing or of another version" in get_findings(deployment, "warning")["workers"]


def test_stale_tick_or_sweep_heartbeat_is_problem(deploy):
    deployment = deploy(SOURCE)
    deployment.module.heavy.start()
    for job in "tick", "sweep":
        record_heartbeat(deployment.flows.runtime.engine, job, time.time() - 7200)

    assert "The last tick was 2h" in get_findings(deployment)["beat"]
    assert "The last sweep was 2h" in get_findings(deployment)["sweeper"]


def test_unreachable_servers_are_reported_without_passwords(deploy, postgres, database_url, redis_server):
    env = {"CELERY_BROKER_URL": redis_server.url.replace("//", "//:hunter2@")}
    deployment = deploy(SOURCE, database_url=database_url.replace("@", ":hunter2@"), env=env)
    postgres.stop()
    redis_server.stop()

    problems = get_findings(deployment)

    assert set(problems) == {"database", "broker", "redis"}
    assert "hunter2" not in str(problems)


def test_outdated_schema_is_problem(deploy):
    deployment = deploy(SOURCE)
    deployment.module.heavy.start()
    deployment.run_sql(f"UPDATE {VERSION_TABLE} SET version_num = '0000'")

    assert "celeryflow db upgrade" in get_findings(deployment)["database"]


@pytest.mark.parametrize(
    ("setting", "status", "expected_text"),
    [
        ("task_always_eager = True", "problem", "task_always_eager"),
        ("task_serializer = 'pickle'", "problem", "accept_content"),
        ("broker_connection_retry = False", "warning", "broker_connection_retry"),
        ("task_default_rate_limit = '1/s'", "warning", "rate limit"),
        ("task_annotations = {'*': {'rate_limit': '1/s'}}", "warning", "rate limit"),
        ("task_time_limit = 300", "warning", "daily.work and 1 more after 5m"),
    ],
)
def test_conflicting_celery_setting_is_reported(deploy, setting, status, expected_text):
    assert expected_text in get_findings(deploy(f"    app.conf.{setting}\n{SOURCE}"), status)["settings"]


def test_embedded_mode_remedy_is_dev_command(tmp_path):
    with CeleryFlow().embed(f"sqlite:///{tmp_path}/flows.db", hosts_worker=False) as flows:
        flows.flow("f").node(name="work")(lambda: None)
        flows["f"].start()

        remedies = {finding.remedy for finding in diagnose(flows) if finding.status != "ok"}

    assert remedies == {"Run `celeryflow dev`."}
