import json
import os
import pty
import subprocess
import sys

import pytest
from click.testing import CliRunner

from celeryflow.cli.commands.files import file_group

TEMPLATE = {
    "protocol": "DE",
    "head": ["totalCount|Count|Long", "total|Total|BigDecimal", "day|Day|Date:yyyyMMdd"],
    "body": ["id|Id|Long", "name|Name", "amount|Amount|BigDecimal"],
    "summaryColumnPairs": ["total|amount"],
}
DATA = "Count:3|Total:6.75|Day:20240315\r\nId|Name|Amount\r\n10|=甲|1.50\r\n2|[red]b\x1b[2Jc\x9b|5\r\n3||0.25\r\n"
PROGRAM = "from celeryflow.cli.commands.files import file_group; file_group()"


@pytest.fixture
def run_command(save_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_file(json.dumps(TEMPLATE), "t.json")
    save_file(DATA, "day.txt")

    def invoke(command, exit_code=0):
        result = CliRunner().invoke(file_group, [*command.split(), "-t", "t.json"], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return json.loads(result.stdout) if "--json" in command else result.output

    return invoke


def test_show_prints_exact_values_as_json(run_command):
    assert run_command("show day.txt -n 1 --json") == {
        "head": {"totalCount": 3, "total": "6.75", "day": "2024-03-15"},
        "rows": [{"id": 10, "name": "=甲", "amount": "1.50"}],
        "tail": None,
        "more": True,
    }


def test_show_escapes_control_characters(run_command):
    assert r"[red]b\x1b[2Jc\x9b" in run_command("show day.txt")
    assert r"\u009b" in CliRunner().invoke(file_group, ["show", "day.txt", "-t", "t.json", "--json"]).output


def test_validate_reports_result_in_exit_status(run_command, save_file):
    assert run_command("validate day.txt") == "day.txt is valid: totalCount 3, total 6.75\n"
    save_file(DATA.replace("6.75", "6.70"), "sum.txt")
    save_file(DATA.replace("0.25", "x"), "line.txt")

    assert run_command("validate sum.txt --json", 1)["mismatches"] == [
        {"key": "total", "section": "head", "declared": "6.70", "actual": "6.75"}
    ]
    assert "line.txt, line 5, column 'amount', value 'x'" in run_command("validate line.txt", 1)
    assert "absent.txt: There is no such file" in run_command("validate absent.txt", 2)
    assert "control totals" in run_command("show sum.txt", 2)
    assert run_command("show sum.txt --no-check --json")["head"]["total"] == "6.70"


def test_encoding_and_separator_can_be_overridden(run_command, save_file):
    save_file(DATA.replace("|", "\t").encode("gb18030"), "partner.txt")
    assert run_command(r"validate partner.txt --encoding gb18030 --separator \t --json")["valid"]


def test_convert_writes_csv_or_template_and_requires_drop_columns(run_command, save_file, tmp_path):
    run_command("convert day.txt --to csv -o day.csv")
    assert (tmp_path / "day.csv").read_text().startswith("id,name,amount\n10,'=甲,1.50\n")

    run_command("convert day.csv --csv --to t.json -o back.txt --head day=2024-03-15")
    assert (tmp_path / "back.txt").read_bytes() == DATA.encode()

    fund_template = {
        "protocol": "FUND",
        "head": ["day||Date:yyMMdd|[6]", "to||[2]"],
        "body": ["amount||BigDecimal|[4,1]"],
    }
    save_file(json.dumps(fund_template), "fund.json")
    assert "--drop-columns" in run_command("convert day.txt --to fund.json -o fund.txt", 2)
    run_command("convert day.txt --to fund.json -o fund.txt --drop-columns --rounding half-up --head to=H0")
    assert (tmp_path / "fund.txt").read_text() == "240315\nH0\n001\namount\n00000003\n0015\n0050\n0003\n"


def test_split_files_are_valid_and_merge_to_original(run_command, tmp_path):
    slice_files = [file_slice["file"] for file_slice in run_command("split day.txt --size 1 -o slice_files --json")]

    assert [run_command(f"validate {file_slice} --json")["summary"]["total"] for file_slice in slice_files] == [
        "1.50",
        "5",
        "0.25",
    ]
    assert run_command(f"merge {' '.join(slice_files)} -o merged.txt") == "Wrote merged.txt: totalCount 3, total 6.75\n"
    assert (tmp_path / "merged.txt").read_bytes() == DATA.encode()


def test_sorted_file_compares_equal_and_modified_file_differs(run_command, save_file):
    run_command("sort day.txt --by id --descending -o sorted.txt")
    assert [row["id"] for row in run_command("show sorted.txt --json")["rows"]] == [10, 3, 2]
    assert run_command("compare day.txt sorted.txt --on id").startswith("Equal: matched 3")

    save_file(DATA.replace("3||", "3|c|").replace("10|", "11|"), "changed.txt")
    result = run_command("compare day.txt changed.txt --on id --json", 1)
    assert result["counts"] == {"matched": 1, "missing": 1, "extra": 1, "differing": 1}
    assert result["differing"][0]["columns"] == ["name"]
    assert "only on the left" in run_command("compare day.txt changed.txt --on id", 1)


def test_progress_bar_is_shown_on_terminal(run_command):
    controller, terminal_device = pty.openpty()
    command = [sys.executable, "-c", PROGRAM, "validate", "day.txt", "-t", "t.json"]
    subprocess.run(
        command, stderr=terminal_device, stdout=subprocess.DEVNULL, check=True, env={**os.environ, "TERM": "xterm"}
    )
    os.close(terminal_device)
    with open(controller, "rb", buffering=0) as terminal:
        assert b"Validating" in terminal.read(4096)


def test_help_does_not_import_arrow():
    program = f"import sys; sys.modules['pyarrow'] = None; {PROGRAM}"
    assert b"validate" in subprocess.check_output([sys.executable, "-c", program, "--help"])
    result = subprocess.run([sys.executable, "-c", program, "show", "x", "-t", "y"], capture_output=True, check=False)
    assert result.stderr.startswith(b"Error: celeryflow.files needs the 'files' extra")
