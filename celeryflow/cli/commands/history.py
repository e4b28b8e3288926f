"""The command history."""

import sys
from datetime import tzinfo

import click
from rich.text import Text

from celeryflow.api.status import HistoryEntry
from celeryflow.cli.arguments import RunSelector, get_display_timezone, pass_selector
from celeryflow.cli.common import json_option, paging_options
from celeryflow.cli.formatting import format_datetime, format_state, get_first_line
from celeryflow.cli.json_output import print_json
from celeryflow.cli.output import make_text, print_line, print_page_footer, print_table
from celeryflow.durations import format_duration


@click.command("history")
@click.option("--node", metavar="NODE", help="Only this node's entries.")
@paging_options(100)
@click.option("--tracebacks", is_flag=True, help="Print the tracebacks of failed attempts.")
@json_option
@pass_selector("[KEY]")
def show_history(
    selector: RunSelector, node: str | None, limit: int, offset: int, tracebacks: bool, as_json: bool
) -> None:
    """List a run's attempts, waits and operators' actions. Without KEY, list the actions on the flow itself.

    The first page has the latest entries.
    """
    is_flow_history = selector.key_or_time is None
    if node is not None and not is_flow_history:
        selector.spec.check_node_name(node, selector.key)
    entries = selector.flow.history(sys.maxsize) if is_flow_history else selector.run.history()
    entries = [entry for entry in entries if node in (None, entry.node)]
    page = entries[: max(0, len(entries) - offset)][-limit:]
    if as_json:
        print_json(page)
    elif page:
        timezone = get_display_timezone(selector.flows, selector.flow_name)
        print_table([f"At ({timezone})", "Node", ">Time", "Event"], (_format_row(entry, timezone) for entry in page))
    elif not entries:
        print_line("This flow has no actions. Add a KEY for a run's history." if is_flow_history else "No entries yet.")
    print_page_footer("Latest entries", offset, len(page), len(entries), as_json=as_json)
    for entry in page if tracebacks and not as_json else ():
        if entry.traceback:
            print_line()
            print_line(make_text(f"{_format_step_name(entry)}, attempt {entry.attempt}", "bold"))
            print_line(make_text(entry.traceback.rstrip()))


def _format_row(entry: HistoryEntry, timezone: tzinfo) -> tuple[object, ...]:
    duration = None if entry.duration is None else format_duration(entry.duration.total_seconds())
    detail = make_text(f": {get_first_line(entry.detail)}" if entry.detail else "")
    return format_datetime(entry.at, timezone), _format_step_name(entry), duration, _format_event(entry) + detail


def _format_event(entry: HistoryEntry) -> Text:
    if entry.kind == "attempt":
        return format_state(entry.what) + make_text(f", attempt {entry.attempt}{f' on {entry.by}' * bool(entry.by)}")
    if entry.kind == "wait":
        return make_text(f"{'waited' if entry.until else 'waits'} for {entry.what}", "dim")
    return make_text(entry.what, "bold") + make_text(f" by {entry.by}" * bool(entry.by))


def _format_step_name(entry: HistoryEntry) -> str:
    return f"{entry.node or ''}{f'[{entry.shard}]' * (entry.shard is not None)}"
