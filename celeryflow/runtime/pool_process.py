"""Preparing a process of the prefork pool to run nodes."""

from celery import current_app

from celeryflow.runtime import broker, compat, interruption


def initialize_process() -> None:
    """Runs in the pool process, because a spawned process inherits no signal handler."""
    interruption.install_handler()
    broker.set_default_timeouts(current_app)  # a spawned process runs plain tasks on a copy of the app
    compat.allow_multiprocessing_children()
