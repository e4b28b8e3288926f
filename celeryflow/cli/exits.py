"""Exit codes, and the error with which a command exits."""

from enum import IntEnum
from typing import IO, Any

import click

from celeryflow.cli.app_options import qualify_commands
from celeryflow.errors import CeleryFlowError, Unavailable
lazy from celeryflow.cli.output import print_error


class Exit(IntEnum):
    FAILED = 1  # the command worked, but the run or the check did not succeed
    REFUSED = 2  # click's own code for a usage error
    UNAVAILABLE = 3
    TIMED_OUT = 124  # as timeout(1)
    INTERRUPTED = 130


class CliError(click.ClickException):
    """Its message may contain untrusted text."""

    exit_code = Exit.REFUSED

    def __init__(self, message: str) -> None:
        super().__init__(qualify_commands(message))  # show() is called after the click context has closed

    @staticmethod
    def from_error(error: CeleryFlowError) -> CliError:
        return (_UnavailableError if isinstance(error, Unavailable) else CliError)(str(error))

    def show(self, file: IO[Any] | None = None) -> None:
        print_error(self.message)


class _UnavailableError(CliError):
    exit_code = Exit.UNAVAILABLE
