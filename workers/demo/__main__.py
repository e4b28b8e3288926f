"""Run the next business day of the back office, embedded, and check its totals."""

import os
import shutil
import sys
from datetime import datetime, timedelta
from importlib import import_module, reload
from pathlib import Path

import click

_MARKER_FILE = ".made-by-the-demo"


@click.command(help=__doc__)
@click.option(
    "--output-directory", type=click.Path(file_okay=False, path_type=Path), default="demo-day", show_default=True
)
@click.option("--from-hour", type=click.IntRange(0, 21), default=0, help="The hour at which the day starts.")
def run_demo(output_directory: Path, from_hour: int) -> None:
    if (output_directory / _MARKER_FILE).exists():
        shutil.rmtree(output_directory)
    elif output_directory.exists() and any(output_directory.iterdir()):
        raise click.ClickException(
            f"{output_directory} contains files that the demo did not create. Choose another --output-directory."
        )
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / _MARKER_FILE).touch()
    os.environ.update(BACK_OFFICE_HOME=str(output_directory.absolute()), BACK_OFFICE_DATABASES="")

    # These modules read the environment and the pinned dates at import time, so the order of imports matters.
    settings = import_module("workers.settings")
    day = datetime.now(settings.ZONE).date() + timedelta(1)
    while not settings.is_business_day(day):
        day += timedelta(1)
    import_module("workers.prepare").prepare_deployment([f"--since={day}T{from_hour:02}:00"], standalone_mode=False)
    reload(settings)
    sys.exit(0 if import_module("workers.demo.day").run_day() else 1)


run_demo()
