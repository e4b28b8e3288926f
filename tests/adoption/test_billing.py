"""Nightly billing for each tenant, in a Django project that had a Celery app already."""

import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.harness import CeleryProcess, wait_until
from tests.harness.postgres import run_sql

pytestmark = pytest.mark.slow

TEST_DIRECTORY = Path(__file__).parent
PROJECT_DIRECTORY = TEST_DIRECTORY / "saas"
format_sign_up_script = "from django.test import Client; Client().post('/sign-up', {})".format


def run_python(*arguments, env, cwd=PROJECT_DIRECTORY):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=cwd, env=os.environ | env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_each_tenant_is_invoiced_for_its_own_days(database_url, redis_server):
    # Without the checks nothing imports the views, so billing.flows has to be discovered.
    env = {"DATABASE_URL": database_url, "CELERY_BROKER_URL": redis_server.url, "CELERY_SKIP_CHECKS": "1"}

    def execute_sql(text):
        return run_sql(database_url, text)

    def select_invoices():
        return execute_sql(
            "SELECT name, days, total FROM billing_invoice JOIN billing_tenant t ON t.id = tenant_id ORDER BY 1"
        )

    run_python("manage.py", "migrate", "--run-syncdb", env=env)
    execute_sql("""INSERT INTO billing_tenant (name, joined, "left", welcomed) VALUES
        ('came', '2025-12-15', NULL, true), ('stays', '2025-01-01', NULL, true),
        ('went', '2025-01-01', '2025-12-10', true)""")
    execute_sql("""INSERT INTO billing_usage (tenant_id, at, amount) SELECT id, at, 1.10 FROM billing_tenant,
        generate_series(timestamptz '2025-12-01 12:00Z', '2025-12-31 12:00Z', '1 day') AS at""")
    with (
        CeleryProcess("saas", env=env, cwd=PROJECT_DIRECTORY) as worker,
        CeleryProcess("saas", "beat", env=env, cwd=PROJECT_DIRECTORY),
    ):
        wait_until(lambda: len(select_invoices()) == 3, 60)
        assert select_invoices() == [
            (name, days, days * Decimal("1.10")) for name, days in [("came", 17), ("stays", 31), ("went", 10)]
        ]
        worker.wait_for_log("Task billing.tasks.count_tenants")

        forms = [{"name": "unpaid", "from": "2025-12-29", "card": "declined"}, {"name": "late", "from": "2025-12-29"}]
        run_python("manage.py", "shell", "-c", "\n".join(map(format_sign_up_script, forms)), env=env)
        wait_until(lambda: execute_sql("SELECT 1 FROM billing_tenant WHERE name = 'late' AND welcomed"))
        backfill_arguments = ["backfill", "monthly", "2025-12", "--partition", "tenant=late", "--upstream"]
        assert "Created 3 runs" in run_python("-m", "celeryflow", "-A", "saas", *backfill_arguments, env=env)
        wait_until(lambda: ("late", 3, 0) in select_invoices())
        backfill_output = run_python("-m", "celeryflow", "-A", "saas", "backfill", "nightly", "2025-12", env=env)
        assert "Created 0 runs" in backfill_output, "the sign-up that was rolled back left a partition behind"


def test_django_test_case_simulates_view_with_transaction(database_url):
    env = {"DATABASE_URL": database_url, "CELERY_BROKER_URL": "memory://"}
    assert "Ran 1 test" in run_python("manage.py", "test", "--noinput", env=env)


def test_handler_gets_new_django_connection_after_disconnect(database_url):
    script = """
from django.db import connection
from celeryflow.testing import simulate
from saas.celery import flows

flows.flow("ping").node(lambda: None, name="work")
flows.runtime.handlers.clear()
flows.on("run_succeeded")(lambda event: connection.cursor().execute("SELECT 1") and print("handled"))
connection.ensure_connection()
connection.connection.close()
with simulate(flows, now="2025-01-01"):
    flows["ping"].start().wait()
"""
    env = {"DATABASE_URL": database_url, "CELERY_BROKER_URL": "memory://"}
    assert "handled\n" in run_python("manage.py", "shell", "-c", script, env=env)


def test_user_programs_pass_strict_mypy(tmp_path):
    # Django and Celery come without types. assert_type shows that celeryflow's are seen, and are not Any.
    (tmp_path / "typed.py").write_text(
        "from typing import assert_type\nfrom rollup import hourly, metered\n"
        "assert_type(hourly.start().wait().result(metered), int)\n"
    )
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nstrict = True\nfollow_imports = silent\n[mypy-celery.*,django.*]\nignore_missing_imports = True\n"
    )
    programs = [
        tmp_path / "typed.py",
        TEST_DIRECTORY / "rollup.py",
        PROJECT_DIRECTORY / "billing/flows.py",
        PROJECT_DIRECTORY / "saas/celery.py",
    ]
    env = {"MYPYPATH": str(TEST_DIRECTORY.parents[1])}
    assert "Success" in run_python(
        "-m",
        "mypy",
        "--cache-dir",
        TEST_DIRECTORY.parents[1] / ".mypy_cache/adoption",
        *programs,
        env=env,
        cwd=tmp_path,
    )


def test_flows_module_as_app_option_reports_error():
    command = [sys.executable, "-m", "celeryflow", "-A", "billing.flows", "list"]
    env = os.environ | {"DATABASE_URL": "postgresql:///unused", "CELERY_BROKER_URL": "memory://"}
    assert (
        "Give -A the project"
        in subprocess.run(command, cwd=PROJECT_DIRECTORY, env=env, capture_output=True, text=True).stderr
    )
