"""The package as a user gets it: built or cloned, and installed in a clean environment outside the checkout."""

import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.harness import Process, reserve_port, wait_until
from tests.harness.process import build_environment
from tests.harness.programs import ROOT
from tests.harness.server import HOST, is_listening

UV = (sys.executable, "-m", "uv", "--quiet")
CLEAN_ENVIRONMENT = {"PYTHONPATH": None, "PYTHONDONTWRITEBYTECODE": None, "VIRTUAL_ENV": None}
open_url = build_opener(ProxyHandler({})).open
AUTHORIZATION = f"Basic {b64encode(b'ops:pw').decode()}"

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]  # the first run downloads every dependency


def run_command(*command, cwd=None, env=None, expect_success=True):
    options = {"cwd": cwd, "env": build_environment(CLEAN_ENVIRONMENT | (env or {})), "stdin": subprocess.DEVNULL}
    result = subprocess.run([str(argument) for argument in command], capture_output=True, text=True, **options)
    assert (result.returncode == 0) == expect_success, result.stdout + result.stderr
    return result.stdout if expect_success else result.stderr


def list_source_files(directory):
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    names = run_command(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", directory, cwd=ROOT
    ).split("\0")
    return {name for name in names if (ROOT / name).is_file()}


@pytest.fixture(scope="module")
def dist_directory(tmp_path_factory):
    """The sdist, and the wheel that is built from it, of a copy of the checkout that also holds output files."""
    checkout, directory = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("dist")
    for name in list_source_files("."):
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, checkout / name)
    for name in "demo-day", "other-output", "workers/output":
        (checkout / name).mkdir(exist_ok=True)
        (checkout / name / "flows.db").touch()
    run_command(*UV, "build", "--python", sys.executable, "--out-dir", directory, checkout)
    return directory


@dataclass
class Project:
    """The starter project, with its own virtual environment."""

    bin: Path
    directory: Path

    @classmethod
    def install(cls, requirement, python, base_directory):
        run_command(*UV, "venv", "--python", python, base_directory / "venv", cwd=base_directory)
        project = cls(base_directory / "venv/bin", base_directory / "shop")
        run_command(*UV, "pip", "install", "--python", project.bin / "python", requirement, cwd=base_directory)
        run_command(project.bin / "celeryflow", "init", project.directory, cwd=base_directory)
        assert project.run_command("python", "-c", "import celeryflow; print(celeryflow.__file__)").startswith(
            str(base_directory)
        )
        return project

    def run_command(self, program, *args, **options):
        return run_command(self.bin / program, *args, cwd=self.directory, **options)

    def create_celery_process(self, role, *args, env):
        return Process(
            role, [self.bin / "celery", "-A", "pipeline", role, *args], env=CLEAN_ENVIRONMENT | env, cwd=self.directory
        )


def check_embedded(project):
    output = project.run_command("celeryflow", "-A", "pipeline", "--embedded", "run", "sales", "2027-01-01")
    assert "Friday took 900: all is well" in output


def check_on_servers(project, database_url, redis):
    env = {"CELERYFLOW_DATABASE": database_url, "CELERY_BROKER_URL": redis.url}
    project.run_command("celeryflow", "db", "upgrade", env=env)
    port = reserve_port()
    with (
        project.create_celery_process("worker", "--concurrency=1", "--without-mingle", env=env),
        project.create_celery_process("flower", f"--address={HOST}", f"--port={port}", "--basic-auth=ops:pw", env=env),
    ):
        output = project.run_command(
            "celery", "-A", "pipeline", "flow", "run", "sales", "2026-12-29", "--timeout=2m", env=env
        )
        assert "Tuesday took 360: 140 short of the target" in output

        wait_until(lambda: is_listening(port), 90, waiting_for="Flower")

        def fetch_path(path):
            request = Request(f"http://{HOST}:{port}/{path}", headers={"Authorization": AUTHORIZATION})
            with open_url(request, timeout=60) as response:
                return response.read()

        assert json.loads(fetch_path("api/flows/sales/run?key=20261229"))["state"] == "succeeded"
        assert b"main.js" in fetch_path("flows")
        for name in "main.js", "flows.css", "vendor/preact.js":
            assert fetch_path(f"flows/-/static/{name}") == (ROOT / "celeryflow/web/static" / name).read_bytes()


def check_without_the_files_extra(project):
    for name in "day.txt", "day.json":
        (project.directory / name).write_text("{}")
    for command in (
        ("python", "-c", "import celeryflow.files"),
        ("python", "-c", "import celeryflow.recipes"),
        ("celeryflow", "file", "validate", "day.txt", "--template", "day.json"),
    ):
        error_output = project.run_command(*command, expect_success=False)
        assert 'pip install ".[files]"' in error_output
    assert "Traceback" not in error_output


def check_with_the_files_extra(project):
    project.run_command("python", "-c", "import celeryflow.recipes")
    assert "validate" in project.run_command("celeryflow", "file", "--help")


def test_archives_contain_only_source_files(dist_directory):
    with zipfile.ZipFile(next(dist_directory.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == list_source_files("celeryflow")
    with tarfile.open(next(dist_directory.glob("*.tar.gz"))) as sdist:
        assert {name.partition("/")[2] for name in sdist.getnames()} - {"PKG-INFO"} <= list_source_files(".")


def test_wheel_runs_flows_and_names_missing_files_extra(dist_directory, tmp_path, database_url, redis_server):
    project = Project.install(next(dist_directory.glob("*.whl")), sys.executable, tmp_path)

    check_embedded(project)
    check_on_servers(project, database_url, redis_server)
    check_without_the_files_extra(project)


def test_git_url_installs_with_files_extra(tmp_path, database_url, redis_server):
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    commit = run_command("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    project = Project.install(f"celeryflow[files] @ git+{ROOT.as_uri()}@{commit}", sys.executable, tmp_path)

    check_embedded(project)
    check_on_servers(project, database_url, redis_server)
    check_with_the_files_extra(project)
