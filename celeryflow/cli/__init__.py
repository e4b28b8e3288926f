"""The command line. Every `celery` command imports this module, so a command's own module is loaded only when used."""

import gc
from importlib import import_module
from typing import Any, NamedTuple
lazy from difflib import get_close_matches

import click

from celeryflow.cli.app_options import app_options
from celeryflow.cli.exits import CliError, Exit
from celeryflow.errors import CeleryFlowError


class _CommandEntry(NamedTuple):
    import_path: str  # module:attribute, relative to this package
    summary: str


_SECTIONS = {
    "Run": {
        "run": _CommandEntry("commands.start:start_and_follow_run", "Start a run and follow it to its end."),
        "start": _CommandEntry("commands.start:start_run", "Start a run and return immediately."),
        "wait": _CommandEntry("commands.start:wait_for_run", "Follow a run to its end."),
        "notify": _CommandEntry("commands.control:notify_run", "Send a notification to a run."),
        "backfill": _CommandEntry("commands.backfill:run_backfill", "Create the runs of a range of periods."),
    },
    "Inspect": {
        "list": _CommandEntry("commands.overview:list_flows", "List the flows and their status."),
        "runs": _CommandEntry("commands.overview:list_runs", "Search runs by state, key, error or time."),
        "plan": _CommandEntry("commands.overview:list_planned_runs", "List a flow's upcoming runs and their needs."),
        "show": _CommandEntry("commands.inspect:show_run", "Show a run and its nodes."),
        "why": _CommandEntry("commands.inspect:show_causes", "Show what blocks a run, and the remedy."),
        "result": _CommandEntry("commands.inspect:show_result", "Print a node's result."),
        "shards": _CommandEntry("commands.inspect:list_shards", "List a node's shards."),
        "history": _CommandEntry("commands.history:show_history", "List attempts, waits and operators' actions."),
        "logs": _CommandEntry("commands.logs:show_logs", "Print the logs of a run's nodes."),
        "graph": _CommandEntry("commands.graph:show_graph", "Print a flow or a run as Mermaid or DOT."),
    },
    "Repair": {
        "retry": _CommandEntry("commands.repair:retry_run", "Resume the failed nodes of one run or many."),
        "rerun": _CommandEntry("commands.repair:rerun_run", "Rerun one run or many, wholly or from a node."),
        "upgrade": _CommandEntry("commands.repair:upgrade_run", "Move unfinished runs to the deployed graph."),
        "accept": _CommandEntry("commands.repair:accept_run", "Keep the results of stale runs."),
        "mark": _CommandEntry("commands.repair:mark_node", "Set a node's final state manually."),
        "cancel": _CommandEntry("commands.repair:cancel_run", "Cancel one run or many."),
    },
    "Control": {
        "pause": _CommandEntry("commands.control:pause_flow", "Prevent a flow's nodes from starting."),
        "resume": _CommandEntry("commands.control:resume_flow", "Undo a pause."),
        "set-params": _CommandEntry("commands.control:set_params", "Set the params of future runs."),
        "limit": _CommandEntry("commands.capacity:limit_group", "List and set cluster-wide limits."),
        "queue": _CommandEntry("commands.capacity:queue_group", "List queues and set their caps."),
        "site": _CommandEntry("commands.capacity:site_group", "List, drain and restore sites."),
        "workers": _CommandEntry("commands.workers:workers_group", "List and resize the live workers."),
    },
    "Administer": {
        "init": _CommandEntry("commands.init:create_project", "Create a starter project."),
        "check": _CommandEntry("commands.admin:check_app", "Check the definitions, and optionally the servers."),
        "dev": _CommandEntry("commands.dev:run_dev_server", "Run a worker, beat and the dashboard, embedded."),
        "db": _CommandEntry("commands.admin:database_group", "Create or upgrade the tables."),
        "doctor": _CommandEntry("commands.admin:diagnose_deployment", "Diagnose a deployment."),
        "prune": _CommandEntry("commands.admin:prune_runs", "Reduce old runs to tombstones."),
        "file": _CommandEntry("commands.files:file_group", "Show, validate, convert and compare batch files."),
    },
}
_COMMANDS = {name: entry for section in _SECTIONS.values() for name, entry in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, attribute = _COMMANDS[cmd_name].import_path.partition(":")
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), attribute)
        if not gc.isenabled():  # __main__ disables it during start-up
            gc.freeze()
            gc.enable()
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            suggestions = " or ".join(map(repr, get_close_matches(args[0], _COMMANDS)))
            ctx.fail(f"No such command {args[0]!r}.{suggestions and f' Did you mean {suggestions}?'}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), entry.summary) for name, entry in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CeleryFlowError as error:
            raise CliError.from_error(error) from error
        except KeyboardInterrupt:
            ctx.exit(Exit.INTERRUPTED)


CONTEXT_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


@click.group("celeryflow", cls=LazyGroup, context_settings=CONTEXT_SETTINGS)
@app_options
@click.version_option(package_name="celeryflow", message="celeryflow %(version)s")
def main() -> None:
    """Run, inspect and repair the flows of a Celery app."""
