"""The command init."""

import shlex
from importlib.resources import files
from pathlib import Path

import click

from celeryflow.cli.exits import CliError
from celeryflow.cli.output import make_text, print_line

_FILE_NAMES = ("pipeline.py", "test_pipeline.py")
_NEXT_COMMANDS = {
    "celeryflow -A pipeline --embedded run sales": "run the current period, with no servers",
    "celeryflow -A pipeline dev": "run its schedule, and serve the dashboard",
    "python -m pytest": "test it on a simulated clock, if you have pytest",
}


@click.command("init")
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path), default=".")
def create_project(directory: Path) -> None:
    """Create a small, runnable project in DIRECTORY, by default the current one. No file is ever overwritten."""
    paths = [directory / name for name in _FILE_NAMES]
    if existing_paths := [path for path in paths if path.exists() or path.is_symlink()]:
        advice = "Name a new directory: `celeryflow init NAME`."
        raise CliError(f"{existing_paths[0]} exists already, so nothing was written. {advice}")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for path in paths:
            with path.open("xb") as file:
                file.write((files("celeryflow.cli") / "starter" / f"{path.name}.txt").read_bytes())
    except OSError as error:
        raise CliError(
            f"Cannot write {error.filename or directory}: {error.strerror}. Name another directory."
        ) from None
    print_line(f"Wrote {' and '.join(map(str, paths))}. Next:")
    if directory != Path():
        print_line(make_text(f"  cd {shlex.quote(str(directory.absolute()))}", "bold"))
    width = max(map(len, _NEXT_COMMANDS))
    for command, purpose in _NEXT_COMMANDS.items():
        print_line(make_text(f"  {command:<{width}}", "bold"), make_text(f"  # {purpose}", "dim"))
