from tests.harness import reserve_port
from tests.harness.postgres import run_sql

APP = """
from celery import Celery
from celeryflow import CeleryFlow, Needs

app = Celery("shop", broker="redis://:hunter2@127.0.0.1:{port}/0", set_as_current=False)
flows = CeleryFlow(app)
flows.flow("orders", period="day").node(lambda: 1, name="take")
"""


def get_problems(report):
    return {each["what"]: each["message"] for each in report["checks"] if not each["ok"]}


def test_check_needs_no_server_and_creates_no_file(project):
    project.write("shop.py", APP.format(port=reserve_port()))
    assert "✓ orders" in project("-A shop check")
    assert [path.name for path in project.directory.iterdir()] == ["shop.py"]


def test_check_reports_every_invalid_flow(project):
    invalid_source = (
        "flows.flow('a').node(lambda tkae: 1, name='n')\nflows.flow('b', period='fortnight').node(lambda: 1, name='n')"
    )
    project.write("shop.py", APP.format(port=reserve_port()) + invalid_source)
    problems = get_problems(project("-A shop check --json", 1))
    assert list(problems) == ["a", "b"]
    assert "tkae" in problems["a"]


def test_check_reports_unsatisfiable_need(project):
    dependent_source = "flows.flow('a', period='day', needs=[Needs('odrers')]).node(lambda: 1, name='n')"
    project.write("shop.py", APP.format(port=reserve_port()) + dependent_source)
    assert "Did you mean 'orders'" in project("-A shop check", 1)


def test_unreachable_servers_are_reported_without_passwords(project):
    project.write("shop.py", APP.format(port=reserve_port()))
    options = f"-A shop --database postgresql://me:hunter2@127.0.0.1:{reserve_port()}/shop"
    assert list(get_problems(project(f"{options} check --servers --json", 1))) == ["database", "broker", "Redis"]
    for line, exit_code in ("check --servers", 1), ("list", 3), ("db upgrade", 3):
        output = project(f"{options} {line}", exit_code)
        assert "cannot be reached" in output
        assert "hunter2" not in output


def test_db_upgrade_is_idempotent_and_rejects_newer_schema(project, database_url):
    assert "No database is specified" in project("db upgrade", 2)
    assert "Created the tables" in project(f"db upgrade --database {database_url}")
    assert run_sql(database_url, "SELECT count(*) FROM celeryflow_runs") == [(0,)]
    assert "nothing to upgrade" in project("db upgrade", CELERYFLOW_DATABASE=database_url)
    run_sql(database_url, "UPDATE celeryflow_alembic_version SET version_num = '9999'")
    assert "Install the newer celeryflow" in project(f"db upgrade --database {database_url}", 2)
