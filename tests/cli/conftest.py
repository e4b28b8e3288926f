import json
import shlex
import sys
import textwrap
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from celeryflow import CeleryFlow, testing
from celeryflow.cli import main


def invoke_cli(line, exit_code, **options):
    """Return the parsed standard output of a command with --json, and otherwise all its output."""
    arguments = shlex.split(line) if isinstance(line, str) else line
    result = CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
    assert result.exit_code == exit_code, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@pytest.fixture
def flows():
    return CeleryFlow()


@pytest.fixture
def start_simulation(flows):
    """Call it after declaring the flows."""
    with ExitStack() as stack:
        yield lambda now="2027-01-10T12:00Z", **options: stack.enter_context(testing.simulate(flows, now, **options))


@pytest.fixture
def cli(flows):
    return lambda line, exit_code=0, **options: invoke_cli(line, exit_code, obj=flows, **options)


class Project:
    """A directory of modules. Each command imports them again, as a new process would."""

    def __init__(self, directory):
        self.directory = directory

    def write(self, path, source=""):
        (self.directory / path).parent.mkdir(exist_ok=True)
        (self.directory / path).write_text(textwrap.dedent(source))

    def __call__(self, line, exit_code=0, **env):
        try:
            return invoke_cli(line, exit_code, env=env)
        finally:
            sys.path_importer_cache.pop(str(self.directory), None)
            for name, module in list(sys.modules.items()):
                if (vars(module).get("__file__") or "").startswith(str(self.directory)):
                    del sys.modules[name]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return Project(tmp_path)
