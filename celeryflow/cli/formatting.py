"""Formats states, times, nodes and causes for a terminal."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo

from rich.table import Table
from rich.text import Text

from celeryflow.api.run import Run
from celeryflow.api.status import NodeStatus, Shards
from celeryflow.cli.app_options import qualify_commands
from celeryflow.cli.output import Unmasked, build_table, make_text, make_truncated_text, stdout_console
from celeryflow.domain.causes import Cause, format_command
from celeryflow.durations import format_duration
from celeryflow.states import NodeState

# The symbol and style of each state, in order of relevance to an operator.
_STATE_STYLES = {
    "failed": ("✗", "bold red"),
    "retrying": ("↻", "yellow"),
    "running": ("▶", "cyan"),
    "waiting": ("◷", "yellow"),
    "queued": ("○", "cyan"),
    "cancelled": ("⊘", "magenta"),
    "upstream_failed": ("↓", "red"),
    "pending": ("·", "dim"),
    "skipped": ("-", "dim"),
    "succeeded": ("✓", "green"),
}
_STATE_RANKS = {state: rank for rank, state in enumerate(_STATE_STYLES)}
_BAR_WIDTH = 10
MAX_CAUSES = 10


def format_state_symbol(state: str) -> Text:
    return make_text(*_STATE_STYLES.get(state, ("·", "")))


def format_state(state: str, *, stale: bool = False) -> Text:
    symbol, style = _STATE_STYLES.get(state, ("·", ""))
    return make_text(f"{symbol} {state}", style) + make_text(", stale" * stale, "bold yellow")


def format_run_name(run: Run) -> Text:
    return make_text(Unmasked(run), "bold")


def format_command_for_run(verb: str, run: Run, *arguments: str) -> Unmasked:
    return Unmasked(format_command(verb, str(run), *arguments))


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_names(names: Sequence[object], limit: int = 10) -> str:
    remainder = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(str, names[:limit])) + remainder


def get_first_line(text: str | None, max_length: int = 200) -> str:
    line = (text or "").partition("\n")[0]
    return line if len(line) == len(text or "") <= max_length else f"{line[:max_length]}…"


def format_elapsed(start: datetime | None, end: datetime) -> str:
    return format_duration(max(0, (end - start).total_seconds())) if start else ""


def format_datetime(value: datetime, timezone: tzinfo) -> str:
    return f"{value.astimezone(timezone):%Y-%m-%d %H:%M:%S}"


def format_state_counts(nodes: Iterable[NodeStatus]) -> str:
    counts = Counter(str(node.state) for node in nodes)
    return ", ".join(f"{counts[state]:,} {state}" for state in reversed(_STATE_STYLES) if counts[state])


def format_node_detail(node: NodeStatus) -> str:
    if node.state == "failed" and node.shards and node.shards.failed:
        return _format_shard_counts(node.shards)
    parts = [
        _format_shard_counts(node.shards) if node.shards else "",
        f"attempt {node.attempts}" if node.attempts > 1 else "",
        get_first_line(node.error) if node.state != "succeeded" else "",
    ]
    return "; ".join(filter(None, parts))


def build_node_table(nodes: Sequence[NodeStatus], now: datetime, limit: int | None) -> Table:
    """Select the `limit` most relevant nodes, and keep them in the graph's order."""
    selected_names = {node.name for node in sorted(nodes, key=lambda node: _STATE_RANKS[node.state])[:limit]}
    rows = [
        (
            node.name,
            format_state(node.state),
            format_elapsed(node.started_at, node.ended_at or now),
            make_truncated_text(_format_progress_bar(node) + format_node_detail(node)),
        )
        for node in nodes
        if node.name in selected_names
    ]
    return build_table(["Node", "State", ">Time", ""], rows)


def format_remedy(cause: Cause) -> Unmasked:
    return Unmasked(qualify_commands(cause.remedy))


def format_causes(
    causes: Sequence[Cause], limit: int | None = MAX_CAUSES, *, reported: Run | None = None
) -> list[Text]:
    """The failure of the run `reported` has been printed already, so only its remedy is included."""
    lines, selected = [], causes[:limit]
    for cause in selected:
        similar = f" ({cause.count - 1:,} more like it.)" * (cause.count > 1)
        remedy = make_text(format_remedy(cause))
        remedy.highlight_regex("`[^`]+`", "bold")
        if (cause.kind, f"{cause.flow}/{cause.key}") != ("failed", str(reported)):
            lines.append(make_text("• ", "yellow") + make_text(get_first_line(cause.message, 500) + similar))
        lines.append(make_text("  → " if lines else "→ ", "dim") + remedy)
    if omitted_count := len(causes) - len(selected):
        lines.append(make_text(f"… and {format_count(omitted_count, 'more cause')}, which `why --all` lists."))
    return lines


def _format_shard_counts(shards: Shards) -> str:
    done_count = shards.succeeded + shards.counts[NodeState.SKIPPED]
    return f"{done_count:,}/{shards.total:,} shards{f', {shards.failed:,} failed' * bool(shards.failed)}"


def _format_progress_bar(node: NodeStatus) -> str:
    if not node.shards or node.state.ended or not stdout_console.is_terminal:
        return ""
    filled_width = _BAR_WIDTH * node.shards.succeeded // node.shards.total
    return f"{'█' * filled_width:░<{_BAR_WIDTH}} "
