import os
import re
import subprocess
import sys
import urllib.request

import pytest

from tests.harness import Process, reserve_port, wait_until
from tests.harness.process import build_environment
from tests.harness.programs import ROOT
from tests.harness.server import is_listening


def run_demo(*args):
    command = [sys.executable, "-m", "workers.demo", *map(str, args)]
    return subprocess.run(command, cwd=ROOT, env=build_environment(), capture_output=True, text=True, timeout=170)


@pytest.fixture(scope="module")
def demo_result(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("a demo")
    result = run_demo("--output-directory", output_directory, "--from-hour", 21)
    assert result.returncode == 0, result.stdout + result.stderr
    return output_directory, result.stdout


def test_demo_recovers_from_late_file_and_matches_audit(demo_result):
    output_directory, output = demo_result

    assert "25 ledger runs are waiting" in output
    assert re.search(r"waits for the file .*OFD_\d{8}2100.TXT", output)
    assert re.search(r"orders imported +1,290 +1,290", output)
    assert output.count(" equal") == 7
    exported_names = sorted(path.name for path in output_directory.glob("outbox/*/*"))
    assert exported_names == [
        "OFI_A.TXT",
        "OFI_B.TXT",
        "interest_A.txt",
        "interest_B.txt",
        "positions_A.txt",
        "positions_B.txt",
    ]


def test_printed_command_serves_demo_runs_in_flower(demo_result):
    port = reserve_port()
    with Process("flower", ["sh", "-c", f"{demo_result[1].splitlines()[-1]} --port {port}"], cwd=ROOT) as flower:
        wait_until(lambda: is_listening(port) or not flower.running, 90)
        assert flower.running, flower.logs()
        flower.wait_for_log(f"http://127.0.0.1:{port}/flows")
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/flows/close") as response:
            assert "fund=B" in response.read().decode()


def test_demo_refuses_directory_with_other_files(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")

    assert "did not create" in run_demo("--output-directory", tmp_path).stderr
    assert os.listdir(tmp_path) == ["thesis.txt"]
