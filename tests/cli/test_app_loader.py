import subprocess
import sys

import pytest

from celeryflow.cli import main

APP = """
from celery import Celery
from celeryflow import CeleryFlow

print("a module may print")
app = Celery("shop", set_as_current=False, include={include})
shop_flows = CeleryFlow(app)
shop_flows.flow("orders").node(lambda: 1, name="take")
"""


def list_flow_names(rows):
    return [flow["flow"] for flow in rows]


@pytest.mark.parametrize(
    "name",
    [
        "shop",
        "shop.celery",
        "shop.celery:app",
        "shop.celery:shop_flows",
        "shop.celery.app",
        "shop/celery.py",
        "only_app",
    ],
)
def test_app_option_accepts_every_celery_form(project, name):
    project.write("shop/__init__.py")
    project.write("shop/celery.py", APP.format(include=[]))
    project.write("only_app.py", "from shop.celery import app")
    assert list_flow_names(project(f"-A {name} --embedded list --json")) == ["orders"]


def test_flows_of_included_modules_are_loaded(project):
    project.write("shop.py", APP.format(include=["refunds"]))
    project.write("refunds.py", "from shop import shop_flows; shop_flows.flow('refunds').node(lambda: 1, name='pay')")
    assert list_flow_names(project("-A shop --embedded list --json")) == ["orders", "refunds"]


@pytest.mark.parametrize("variable", ["CELERYFLOW_APP", "CELERY_APP"])
def test_environment_variables_replace_app_options(project, variable):
    project.write("shop.py", APP.format(include=[]))
    assert list_flow_names(project("list --json", CELERYFLOW_EMBEDDED="1", **{variable: "shop"})) == ["orders"]


def test_app_options_are_accepted_after_command(project):
    project.write("shop.py", APP.format(include=[]))
    output = project("start orders 17 -A shop --embedded --database sqlite:///other.db")
    assert "`celeryflow -A shop --embedded --database sqlite:///other.db run orders/17`" in output
    assert [path.name for path in project.directory.glob("*.db")] == ["other.db"]


def test_embedded_mode_must_be_explicit(project):
    project.write("shop.py", APP.format(include=[]))
    assert "has no database" in project("-A shop list", 2)
    assert "SQLite" in project("-A shop --database postgresql://127.0.0.1/shop dev", 2)
    assert not list(project.directory.glob("*.db"))


@pytest.mark.parametrize(
    ("options", "source", "message"),
    [
        ("", "", "No app is specified"),
        ("-A shpo", "", "There is no module 'shpo'"),
        ("-A .shop", "", "There is no module '.shop'"),
        ("-A shop:nothing", "", "has no 'nothing'"),
        ("-A shop", "", "shop has no CeleryFlow"),
        ("-A shop", "import absent_library", "No module named 'absent_library'"),
        ("-A shop", "\n1 / 0", 'shop.py", line 2'),
        ("-A shop", "from celeryflow import CeleryFlow; a, b = CeleryFlow(), CeleryFlow()", "-A shop:ATTRIBUTE"),
    ],
)
def test_load_error_names_its_cause(project, options, source, message):
    project.write("shop.py", source)
    output = project(f"{options} list", 2)
    assert message in output
    assert "importlib" not in output


def test_unknown_command_suggests_closest_name(project):
    assert "Did you mean 'rerun'" in project("rerum", 2)


@pytest.mark.parametrize("command", main.list_commands(None))
def test_every_listed_command_has_help(project, command):
    assert project(f"{command} --help").startswith(f"Usage: celeryflow {command} ")


def test_help_imports_no_large_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "celeryflow", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}
    assert "Start a run" in process.stdout
    assert "click" in imported
    assert not imported & {"celery", "kombu", "psycopg", "pydantic", "redis", "rich", "sqlalchemy", "sqlite3"}


def test_celery_plugin_does_not_import_engine():
    program = "import sys, celery.bin.celery as c; print('flow' in c.celery.commands, *sys.modules)"
    registered, *imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert registered == "True"
    assert not {"celeryflow.engine", "celeryflow.store", "rich"} & set(imported)


def test_listing_imports_only_libraries_that_it_uses(project):
    project.write("shop.py", APP.format(include=[]))
    project("-A shop --embedded start orders 17")  # creates the tables
    command = [sys.executable, "-X", "importtime", "-m", "celeryflow", "-A", "shop", "--embedded", "runs"]
    process = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}
    assert "orders/17" in process.stdout
    assert "rich" in imported
    assert not imported & {"alembic", "flower", "pyarrow", "sqlalchemy", "tornado"}
