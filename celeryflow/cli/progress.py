"""Progress displays. A run is redrawn in a terminal, and otherwise gets a line for each change."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from rich.console import Group
from rich.text import Text
lazy from rich.live import Live
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from celeryflow.api.run import Run
from celeryflow.api.status import NodeStatus
from celeryflow.cli.formatting import (
    build_node_table,
    format_causes,
    format_elapsed,
    format_node_detail,
    format_state,
    format_state_counts,
)
from celeryflow.cli.output import make_text, print_line, stderr_console, stdout_console
from celeryflow.domain.causes import Cause
from celeryflow.engine.core.engine import Engine, retry_while_unavailable
from celeryflow.engine.operations.backfill import ProgressCallback
from celeryflow.states import NodeState, RunState

_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.02, 0.25
_CAUSE_POLL_SECONDS = 1.0
_LINE_INTERVAL_SECONDS = 2.0  # between two lines that differ only in their counts
_OUTAGE_TIMEOUT_SECONDS = 60.0
_MAX_LIVE_CAUSES = 3


@dataclass(frozen=True)
class RunProgress:
    state: RunState
    nodes: Sequence[NodeStatus]
    now: datetime
    causes: Sequence[Cause]  # what blocks the run, other than work in progress


def follow_run(engine: Engine, run: Run, timeout: float, *, quiet: bool) -> RunProgress:
    """Return the last progress that was polled. The run has ended unless `timeout` has passed."""
    poller, started_at = _ProgressPoller(engine, run), time.monotonic()
    with _open_display(run, quiet) as display_progress:
        while True:
            polled_at = time.monotonic()
            progress = retry_while_unavailable(poller.poll, min(timeout, _OUTAGE_TIMEOUT_SECONDS))
            display_progress(progress)
            now = time.monotonic()
            if progress.state.ended or now - started_at >= timeout:
                return progress
            # A large graph is polled less often, so that polling takes at most a fifth of the time.
            interval = max(min((now - started_at) / 10, _MAX_POLL_SECONDS), _MIN_POLL_SECONDS, 4 * (now - polled_at))
            time.sleep(min(interval, started_at + timeout - now))


@contextmanager
def open_progress_bar(label: str, unit: str) -> Iterator[ProgressCallback]:
    """Draw a bar on standard error. Outside a terminal, print a line there every few seconds."""
    if not stderr_console.is_terminal:
        next_line_at = time.monotonic() + _LINE_INTERVAL_SECONDS

        def print_counts(done_count: int, total_count: int) -> None:
            nonlocal next_line_at
            if time.monotonic() >= next_line_at:
                print_line(f"{label}: {done_count:,}/{total_count:,} {unit}", console=stderr_console)
                next_line_at = time.monotonic() + _LINE_INTERVAL_SECONDS

        yield print_counts
        return
    counts = TextColumn(f"{{task.completed:,}}/{{task.fields[total_text]}} {unit}")
    columns = TextColumn(label, markup=False), BarColumn(), counts, TimeRemainingColumn()
    with Progress(*columns, console=stderr_console, transient=True) as bar:
        task = bar.add_task(label, total=None, total_text="?")
        yield lambda done, total: bar.update(task, completed=done, total=total, total_text=f"{total:,}")


class _ProgressPoller:
    def __init__(self, engine: Engine, run: Run) -> None:
        self._engine, self._run = engine, run
        self._causes: list[Cause] = []
        self._next_cause_poll_at = time.monotonic() + _CAUSE_POLL_SECONDS / 2

    def poll(self) -> RunProgress:
        state, nodes = self._run.state, list(self._run.nodes.values())  # in this order, an ended run's nodes are final
        if time.monotonic() >= self._next_cause_poll_at:
            is_waiting = state == RunState.WAITING
            self._causes = [cause for cause in self._run.why() if is_waiting or not cause.is_progress]
            self._next_cause_poll_at = time.monotonic() + _CAUSE_POLL_SECONDS
        for node in nodes:
            format_node_detail(node)  # caches the shard counts here, where an outage is retried
        return RunProgress(state, nodes, self._engine.get_datetime(), [] if state.ended else self._causes)


@contextmanager
def _open_display(run: Run, quiet: bool) -> Iterator[Callable[[RunProgress], None]]:
    if quiet:
        yield lambda progress: None
    elif stdout_console.is_terminal and not stdout_console.is_dumb_terminal:
        with Live(console=stdout_console, auto_refresh=False, transient=True) as live:
            created_at = run.created_at
            yield lambda progress: live.update(_render_frame(progress, created_at), refresh=True)
    else:
        yield _ChangePrinter().print_changes


def _render_frame(progress: RunProgress, created_at: datetime) -> Group:
    cause_lines = format_causes(progress.causes, _MAX_LIVE_CAUSES)
    max_rows = max(3, stdout_console.height - 5 - 2 * len(cause_lines))
    summary = make_text(f" for {format_elapsed(created_at, progress.now)}: {format_state_counts(progress.nodes)}")
    node_table = build_node_table(progress.nodes, progress.now, max_rows)
    return Group(node_table, Text(), format_state(progress.state) + summary, *cause_lines)


class _ChangePrinter:
    def __init__(self) -> None:
        self._printed_nodes: dict[str, tuple[NodeState, int, str, float]] = {}
        self._printed_causes: set[tuple[str, str]] = set()

    def print_changes(self, progress: RunProgress) -> None:
        for node in progress.nodes:
            if node.state not in ("pending", "queued") and self._record_if_changed(node):
                elapsed = format_elapsed(node.started_at, node.ended_at) if node.ended_at else ""
                detail = format_node_detail(node)
                print_line(
                    make_text(f"{node.name} {node.state}{elapsed and f' in {elapsed}'}{detail and f': {detail}'}")
                )
        for line in format_causes(
            [each for each in progress.causes if (each.id, each.kind) not in self._printed_causes]
        ):
            print_line(line)
        self._printed_causes = {(cause.id, cause.kind) for cause in progress.causes}

    def _record_if_changed(self, node: NodeStatus) -> bool:
        detail, now = format_node_detail(node), time.monotonic()
        state, attempts, printed_detail, printed_at = self._printed_nodes.get(node.name, (None, 0, "", 0.0))
        is_detail_due = printed_detail != detail and now - printed_at >= _LINE_INTERVAL_SECONDS
        if (state, attempts) == (node.state, node.attempts) and not is_detail_due:
            return False
        self._printed_nodes[node.name] = node.state, node.attempts, detail, now
        return True
