import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from celeryflow.cli import main
from tests.harness.process import TIMEOUT_SECONDS, build_environment

PATH = f"{Path(sys.executable).parent}:/usr/bin:/bin"


def test_printed_commands_run_starter_project_and_its_test(tmp_path):
    output = CliRunner().invoke(main, ["init", str(tmp_path / "my shop")]).output
    cd_command, run_command, _, test_command = output.splitlines()[1:]

    process = subprocess.run(
        "\n".join(["set -e", cd_command, run_command, test_command]),
        shell=True,
        env=build_environment({"PATH": PATH}),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )

    assert process.returncode == 0, process.stdout + process.stderr
    assert " took " in process.stdout
    assert "1 passed" in process.stdout


@pytest.mark.parametrize(
    "create_file", [lambda path: path.write_text("mine"), lambda path: path.symlink_to("elsewhere")]
)
def test_init_writes_nothing_if_a_file_exists(create_file, tmp_path):
    create_file(tmp_path / "test_pipeline.py")
    modified_at = (tmp_path / "test_pipeline.py").lstat().st_mtime_ns

    result = CliRunner().invoke(main, ["init", str(tmp_path)])

    assert result.exit_code != 0
    assert "test_pipeline.py exists already" in result.output
    assert [path.lstat().st_mtime_ns for path in tmp_path.iterdir()] == [modified_at]
