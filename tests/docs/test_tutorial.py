import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.docs.pages import DOCS, find_code_blocks
from tests.harness import Process, reserve_port
from tests.harness.process import TIMEOUT_SECONDS, build_environment

BIN = Path(sys.executable).parent


class Terminal:
    """Interprets the tutorial's shell commands, substituting this test's servers and ports."""

    def __init__(self, working_directory, server_urls, exit_stack):
        self.working_directory, self.server_urls, self.exit_stack = working_directory, server_urls, exit_stack
        self.env = {}

    def run_line(self, line):
        """Return the command's standard output."""
        match shlex.split(line):
            case ["pip", "install", *_]:
                pass  # covered by tests/packaging
            case ["cd", name]:
                self.working_directory /= name
            case ["export", *pairs]:
                self.env |= {
                    name: self.server_urls.get(name, value) for name, value in (pair.split("=") for pair in pairs)
                }
            case ["unset", name]:
                del self.env[name]
            case ["celeryflow", "dev"]:
                with self.create_process("celeryflow", "dev", "--port=0") as dev:
                    dev.wait_for_log("/flows", TIMEOUT_SECONDS)
                    dev.kill("SIGTERM")
            case [*arguments, "&"]:
                extra_arguments = {"worker": ["--concurrency=1"], "flower": [f"--port={reserve_port()}"]}.get(
                    arguments[3], []
                )
                self.exit_stack.enter_context(self.create_process(*arguments, *extra_arguments))
            case [program, *args]:
                options = {
                    "cwd": self.working_directory,
                    "env": build_environment(self.env),
                    "timeout": TIMEOUT_SECONDS,
                }
                result = subprocess.run([BIN / program, *args], capture_output=True, text=True, **options)
                assert result.returncode == 0, f"{line}\n{result.stdout}{result.stderr}"
                return result.stdout
        return ""

    def create_process(self, program, *args):
        return Process(program, [BIN / program, *args], env=self.env, cwd=self.working_directory)


@pytest.mark.timeout(400)
def test_tutorial_commands_produce_documented_output(tmp_path, database_url, redis_server):
    server_urls = {"CELERYFLOW_DATABASE": database_url, "CELERY_BROKER_URL": redis_server.url}
    with ExitStack() as exit_stack:
        terminal = Terminal(tmp_path, server_urls, exit_stack)
        for block in find_code_blocks(DOCS / "tutorial.md", "sh", "python", "text"):
            if block.info == "sh":
                output = "".join(map(terminal.run_line, block.content.splitlines()))
            elif block.info == "python":
                with (terminal.working_directory / "pipeline.py").open("a") as pipeline:
                    pipeline.write(block.content)
            else:
                assert block.content in output
