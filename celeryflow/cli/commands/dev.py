"""The command dev."""

import os
import threading
from contextlib import suppress

import click

from celeryflow.api.flows import CeleryFlow, Event
from celeryflow.cli.app_options import get_app_options
from celeryflow.cli.common import pass_flows
from celeryflow.cli.embedded import concurrency_option, host_worker
from celeryflow.cli.formatting import format_names, format_state, get_first_line
from celeryflow.cli.output import make_text, print_line
from celeryflow.domain.causes import format_command
from celeryflow.engine.core.engine import Engine, log
from celeryflow.engine.maintenance import scheduler
from celeryflow.web import serve_embedded

_MAX_TICK_INTERVAL_SECONDS = 1.0


@click.command("dev")
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=5555,
    metavar="PORT",
    show_default=True,
    help="The dashboard's port; 0 selects a free one.",
)
@click.option("--no-web", is_flag=True, help="Do not serve the dashboard.")
@concurrency_option
@pass_flows
def run_dev_server(flows: CeleryFlow, port: int, no_web: bool, concurrency: int) -> None:
    """Run a worker, the schedule and the dashboard in this process, on a SQLite file. Ctrl-C stops it."""
    get_app_options()["embedded"] = flows.app is not None  # for the commands that it prints
    flows.embed(get_app_options().get("database"), hosts_worker=False).check()
    engine, stopped = flows.runtime.engine, threading.Event()
    for event in ("run_succeeded", "run_failed", "run_cancelled", "deadline_missed"):
        flows.on(event)(_print_event)
    beat = threading.Thread(target=_run_scheduler, args=[engine, stopped], name="celeryflow-beat", daemon=True)
    with suppress(KeyboardInterrupt), host_worker(flows, concurrency, events=not no_web):
        names, path = [flow.name for flow in flows], engine.database.path.removeprefix(os.getcwd() + os.sep)
        print_line(make_text("Running ", "bold"), format_names(names), f" on {path}. Ctrl-C stops it.")
        print_line(
            f"From another terminal, in this directory: {format_command('start', names[0] if names else 'FLOW')}"
        )
        beat.start()
        try:
            if no_web:
                stopped.wait()
            else:
                serve_embedded(flows, port)
                raise KeyboardInterrupt  # the server has caught the original one
        finally:
            stopped.set()
            beat.join()


def _run_scheduler(engine: Engine, stopped: threading.Event) -> None:
    delay = 0.0
    while not stopped.wait(delay):
        delay = min(engine.settings.tick, _MAX_TICK_INTERVAL_SECONDS)
        try:
            if scheduler.tick(engine):  # more runs are due
                delay = 0.0
        except Exception:
            log.exception("Creating the runs that are due failed; retrying")


def _print_event(event: Event) -> None:
    line = make_text(f"{event.at.astimezone():%H:%M:%S} ", "dim")
    if event.name.startswith("run_"):
        line += format_state(event.name.removeprefix("run_")) + make_text(f" {event.flow}/{event.key}")
        line += make_text(f": {get_first_line(event.message)}" * bool(event.message))
    else:
        line += make_text(event, "yellow")
    print_line(line)
