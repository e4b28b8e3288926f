"""Waiting for a run to end, and reading what its nodes and shards returned."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from celeryflow.domain.state import Step
from celeryflow.engine.core.engine import Engine, retry_while_unavailable
from celeryflow.engine.core.ports import PostCommitWork
from celeryflow.errors import InvalidState, Unavailable
from celeryflow.model.code import NodeCodecs
from celeryflow.store.timeouts import limit_response_time as limit_response_time
from celeryflow.values import DeclaredType

_FIRST_PAGE_SIZE, _MAX_PAGE_SIZE, _MAX_PAGE_BYTES = 32, 4096, 4 << 20
# For a run this short a poll costs as much as a node, so its last commit notifies the caller that waits.
_SHORT_RUN_SECONDS = 0.2
_BUSY_POLL_SECONDS = 0.002  # after a notification, which may precede the commit by one disk flush


def notify_waiting_callers(engine: Engine, work: PostCommitWork) -> None:
    if engine.notifier and not work.has_notified:
        work.has_notified = True
        for run in work.ended_runs.values():
            if (run.ended_at or 0) - run.created_at < _SHORT_RUN_SECONDS:
                engine.notifier.notify(f"{run.flow}/{run.key}")


def wait_for_end(engine: Engine, flow: str, key: str, timeout: float) -> bool:
    """Poll at growing intervals. Return False if the run, which need not be visible yet, has not ended in time."""
    started_at, notifier, busy_poll_until = time.monotonic(), engine.notifier, 0.0
    read_state = partial(engine.inspection.get_stored_state, flow, key)
    while True:
        try:
            row = retry_while_unavailable(read_state, min(timeout - (time.monotonic() - started_at), 60))
        except Unavailable:
            row = read_state()  # the timeout may have expired on a stalled connection, so try a new one
        (state, created_at), elapsed = row.first or ("active", 0), time.monotonic() - started_at
        if state != "active" or elapsed >= timeout:
            return state != "active"
        notifiable_seconds = min(created_at + _SHORT_RUN_SECONDS - engine.clock.now(), _SHORT_RUN_SECONDS)
        may_block = notifiable_seconds > 0 and timeout - elapsed > 2 * _SHORT_RUN_SECONDS
        if notifier and may_block and notifier.wait(f"{flow}/{key}", notifiable_seconds):
            notifier, busy_poll_until = None, time.monotonic() + _BUSY_POLL_SECONDS
        if time.monotonic() > busy_poll_until:
            time.sleep(min(max(elapsed / 25, 0.0005), 0.2, timeout - elapsed))


def get_codecs(engine: Engine, flow: str, node: str) -> NodeCodecs:
    code = engine.catalog.get_code(flow)
    return code.nodes[node].codecs if code and node in code.nodes else NodeCodecs()


def read_shard_result_texts(engine: Engine, node: Step) -> Iterator[str]:
    """Yield them in item order, reading a page at a time. A skipped shard has none."""
    start, page_size, total = 0, _FIRST_PAGE_SIZE, node.shard_count or 0
    while start < total:
        end = min(start + page_size, total)
        rows = retry_while_unavailable(partial(engine.database.shards.get_results, node, start, end), 60).raw_rows
        if len(rows) != end - start:
            raise InvalidState(f"Node {node.node!r} was rerun or pruned while its results were read. Read them again.")
        texts = [text for (text,) in rows if text is not None]
        yield from texts
        size_by_bytes = _MAX_PAGE_BYTES * page_size // (sum(map(len, texts)) + 1)
        start, page_size = end, max(1, min(page_size * 16, _MAX_PAGE_SIZE, size_by_bytes))


def read_result_text(engine: Engine, run_id: int, node: str, text: str | None) -> str:
    """`text` is None for a split without a merge. Its list is stored in its shards, and so has no size limit."""
    if text is not None:
        return text
    return f"[{','.join(read_shard_result_texts(engine, engine.inspection.get_steps(run_id, node).one))}]"


def decode_result(
    engine: Engine, flow: str, run_id: int, node: str, text: str | None, consumer_type: DeclaredType | None = None
) -> Any:
    """Decode a succeeded node's result as `consumer_type`, or else as the node's return annotation."""
    return get_codecs(engine, flow, node).result.decode(read_result_text(engine, run_id, node, text), consumer_type)
