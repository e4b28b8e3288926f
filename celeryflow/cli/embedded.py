"""Runs the embedded worker in the process of `run` or `dev`."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import click

from celeryflow.api.flows import CeleryFlow
from celeryflow.cli.output import print_line, stderr_console
from celeryflow.runtime.embedded import DEFAULT_CONCURRENCY

_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM

concurrency_option = click.option(
    "-c",
    "--concurrency",
    type=click.IntRange(1, 1_000),
    default=DEFAULT_CONCURRENCY,
    metavar="N",
    show_default=True,
    help="The number of embedded worker threads.",
)


@contextmanager
def host_worker(flows: CeleryFlow, concurrency: int, *, events: bool = False) -> Iterator[None]:
    """SIGINT or SIGTERM lets running nodes finish. A second signal ends the process, and they run again later."""
    runtime = flows.runtime
    # Celery would log each node's failure, which the command reports itself.
    logging.getLogger("celery.app.trace").addHandler(logging.NullHandler())
    previous_handlers = {number: signal.signal(number, signal.default_int_handler) for number in _STOP_SIGNALS}
    try:
        runtime.embedded.start(runtime.engine, concurrency, events=events)
        yield
    except KeyboardInterrupt:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        message = "\nStopping once the running nodes have finished. Press Ctrl-C again to stop immediately."
        print_line(message, console=stderr_console)
        raise
    finally:
        runtime.embedded.stop()
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
