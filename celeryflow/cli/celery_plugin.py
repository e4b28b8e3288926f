"""The entry point for Celery's own command line: `celery flow`, and the Flows tab for `celery flower`."""

import click

from celeryflow.cli import CONTEXT_SETTINGS, LazyGroup
from celeryflow.cli.app_options import app_options
from celeryflow.web import extend_flower

extend_flower()


@click.group(cls=LazyGroup, context_settings=CONTEXT_SETTINGS)
@app_options
def flow() -> None:
    """Run, inspect and repair this app's flows."""
