"""A block marked `python` runs. One marked `py` is a fragment, and only has to parse."""

import ast
import shlex
import subprocess
import sys

from click.testing import CliRunner

from celeryflow.cli import main
from tests.docs.pages import DOCS, PAGES, find_code_blocks, parametrize_pages
from tests.harness.process import build_environment

FILES, TUTORIAL = DOCS / "files.md", DOCS / "tutorial.md"


def run_examples(page, working_directory):
    """Run the page's blocks in a subprocess, keeping their line numbers so that tracebacks match the page."""
    script = ""
    for block in find_code_blocks(page, "python"):
        script += "\n" * (block.map[0] + 1 - script.count("\n")) + block.content
    path = working_directory / f"{page.stem}_md.py"
    path.write_text(script, encoding="utf-8")
    result = subprocess.run(
        [sys.executable, path], cwd=working_directory, env=build_environment(), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@parametrize_pages([page for page in PAGES if page not in (FILES, TUTORIAL) and find_code_blocks(page, "python")])
def test_examples_run_in_order(page, tmp_path):
    run_examples(page, tmp_path)


def test_fragments_parse_as_python():
    for page in PAGES:
        for block in find_code_blocks(page, "py"):
            ast.parse("\n" * (block.map[0] + 1) + block.content, page)


def test_file_examples_write_documented_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "confirm.json").write_text(find_code_blocks(FILES, "json")[0].content)

    run_examples(FILES, tmp_path)
    for command in find_code_blocks(FILES, "sh")[-1].content.splitlines():
        result = CliRunner().invoke(main, shlex.split(command)[1:])
        assert result.exit_code == 0, result.output

    assert (tmp_path / "day.txt").read_text(encoding="utf-8") == find_code_blocks(FILES, "text")[0].content
    assert len({(tmp_path / name).read_bytes() for name in ("day.txt", "back.txt", "merged.txt")}) == 1
