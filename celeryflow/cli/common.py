"""The options and decorators that most commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from celeryflow.cli.app_loader import load_flows
from celeryflow.cli.app_options import app_options
lazy from celeryflow.cli.output import redirect_logs

type Command = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
by_option = click.option("--by", metavar="NAME", help="The name to record.  [default: your login]")
dry_run_option = click.option("--dry-run", is_flag=True, help="Print what would happen, and change nothing.")

_MAX_PAGE_SIZE, _MAX_OFFSET = 1_000_000, 1_000_000_000


def pass_flows(command: Command) -> Command:
    """Pass the CeleryFlow as the first argument, and accept the app options after the command's name."""

    @functools.wraps(command)
    def call_with_flows(*args: Any, **options: Any) -> Any:
        click.get_current_context().find_root().with_resource(redirect_logs())
        return command(load_flows(), *args, **options)

    return app_options(call_with_flows)


def paging_options(default_limit: int) -> Callable[[Command], Command]:
    limit_type, offset_type = click.IntRange(1, _MAX_PAGE_SIZE), click.IntRange(0, _MAX_OFFSET)
    limit_option = click.option(
        "-n", "--limit", type=limit_type, default=default_limit, metavar="N", show_default=True, help="The page size."
    )
    offset_option = click.option("--offset", type=offset_type, default=0, metavar="N", help="Skip N entries.")
    return lambda command: limit_option(offset_option(command))


class DefaultListGroup(click.Group):
    """Its default subcommand is `list`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        has_no_subcommand = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(
            ctx, ["list", *args] if has_no_subcommand and not self.commands.keys() & args else args
        )
