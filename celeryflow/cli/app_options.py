"""The options -A, --embedded and --database, which go before or after a command's name."""

import os
import re
import shlex
from collections.abc import Callable
from typing import Any

import click

lazy from celeryflow.values import mask_passwords

_META_KEY = "celeryflow.options"


def _store_option(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        ctx.meta.setdefault(_META_KEY, {})[option.name] = value


def app_options[Command: Callable[..., Any]](command: Command) -> Command:
    shared: dict[str, Any] = {"expose_value": False, "callback": _store_option, "allow_from_autoenv": False}
    for option in (
        click.option("--database", metavar="URL", help="Use this database, not the app's.", **shared),
        click.option("--embedded", is_flag=True, help="Use a SQLite file and no servers.", **shared),
        click.option("-A", "--app", metavar="MODULE", help="The module of the flows.  [env: CELERYFLOW_APP]", **shared),
    ):
        command = option(command)
    return command


def get_app_options() -> dict[str, Any]:
    options: dict[str, Any] = click.get_current_context().meta.setdefault(_META_KEY, {})
    return options


def get_app_name() -> str | None:
    return _get_app_argument() or os.environ.get("CELERYFLOW_APP") or os.environ.get("CELERY_APP")


def qualify_commands(text: str) -> str:
    """Add this invocation's app options to each `celeryflow ...` and `celery ...` in `text`, so that it can be run."""
    if "`" not in text or click.get_current_context(silent=True) is None:  # only the main thread has a context
        return text
    arguments = ["-A", app] if isinstance(app := _get_app_argument(), str) else []
    if get_app_options().get("embedded"):
        arguments.append("--embedded")
    if database := get_app_options().get("database"):
        arguments += ["--database", mask_passwords(database)]
    celery_arguments = ["-A", name] if (name := get_app_name()) else []
    text = re.sub(r"(?<=`)celeryflow (?!-A )", lambda _: f"{shlex.join(['celeryflow', *arguments])} ", text)
    return re.sub(r"\bcelery (?=worker\b|beat\b)", lambda _: f"{shlex.join(['celery', *celery_arguments])} ", text)


def _get_app_argument() -> str | None:
    """Under `celery -A app flow`, the root context has the argument."""
    name: str | None = get_app_options().get("app") or click.get_current_context().find_root().params.get("app")
    return name
