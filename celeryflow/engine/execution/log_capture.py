"""Stores what a node logs, through any logger, with its attempt."""

import logging
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache

from celeryflow.domain.state import Step
from celeryflow.engine.core.engine import log
from celeryflow.engine.execution.attempt import Attempt
from celeryflow.store.statement import sanitize_text
from celeryflow.store.transaction import Transaction
from celeryflow.values import mask_passwords

# In characters: the start and the end of an attempt's log, and any one line.
MAX_HEAD_SIZE, MAX_TAIL_SIZE, MAX_LINE_SIZE = 64_000, 1_000_000, 8_000

_CHUNK_SIZE = 16_000
_OMISSION, _OMISSION_PATTERN = "[... {:,} lines left out ...]\n", re.compile(r"\[\.\.\. ([\d,]+) lines")
_FLUSH_SECONDS = 1.0
_node_logger = logging.getLogger("celeryflow.node")
_traceback_formatter = logging.Formatter()
_current_capture: ContextVar[LogCapture | None] = ContextVar("celeryflow_capture", default=None)
_active_captures: set[LogCapture] = set()


class LogCapture:
    """An instrument. Its cost is negligible until the first line."""

    __slots__ = ("_token", "attempt", "partial_lines", "writer")

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.writer: _LogWriter | None = None
        self.partial_lines: dict[Callable[[str], object], str] = {}  # by the function that writes them

    def __enter__(self) -> None:
        self._token = _current_capture.set(self)
        _active_captures.add(self)

    def __exit__(self, *_: object) -> None:
        while self.partial_lines:
            write, text = self.partial_lines.popitem()
            write(text)
        _active_captures.discard(self)
        _current_capture.reset(self._token)
        if self.writer is not None:
            self.writer.close()


def write_complete_lines(write: Callable[[str], object], text: str) -> None:
    """print() writes each argument separately, so inside an attempt `text` is buffered until its line ends."""
    capture = _current_capture.get()
    if capture is None or capture not in _active_captures:
        write(text)
        return
    text = capture.partial_lines.pop(write, "") + text
    end = len(text) if len(text) > MAX_LINE_SIZE else max(text.rfind("\n"), text.rfind("\r")) + 1
    if text[end:]:
        capture.partial_lines[write] = text[end:]
    if end:
        write(text[:end])


@cache
def install_hook() -> None:
    """A handler is not enough: Celery removes those of the root logger, and its task loggers do not propagate."""
    call_handlers = logging.Logger.callHandlers
    writer_lock = threading.RLock()
    if hasattr(os, "register_at_fork"):  # a process that a node forks would store its unflushed lines again
        os.register_at_fork(after_in_child=_active_captures.clear)

    def call_and_capture(logger: logging.Logger, record: logging.LogRecord) -> None:
        capture = _current_capture.get() or (_find_capture(record) if logger is _node_logger else None)
        if capture is None or capture not in _active_captures or logger is log:
            call_handlers(logger, record)
            return
        attempt = capture.attempt
        shard = f"[{attempt.shard.number}]" if attempt.step.is_lane and attempt.shard else ""
        label = f"[{attempt.run.flow}/{attempt.run.key} {attempt.step.node}{shard}] "
        if type(record) is logging.LogRecord:
            record.__class__ = _LabelledRecord
        record.celeryflow = label
        call_handlers(logger, record)  # first, so that what their filters redact is not kept
        with writer_lock:
            writer = capture.writer = capture.writer or _LogWriter(attempt)
        writer.add(_format_line(record, label))

    logging.Logger.callHandlers = call_and_capture  # type: ignore[method-assign,assignment]


class _LabelledRecord(logging.LogRecord):
    """Leaves `msg` alone, since error trackers group by it."""

    celeryflow: str

    def getMessage(self) -> str:
        return self.celeryflow + super().getMessage().removeprefix(self.celeryflow)


def _find_capture(record: logging.LogRecord) -> LogCapture | None:
    """A thread that a node starts does not inherit its context, but ctx.log identifies the attempt."""
    identity = [getattr(record, name, None) for name in ("flow", "key", "node", "shard")]
    for capture in _active_captures.copy():
        run, step, shard = capture.attempt.run, capture.attempt.step, capture.attempt.shard
        if identity == [run.flow, run.key, step.node, shard and shard.number]:
            return capture
    return None


def _format_line(record: logging.LogRecord, label: str) -> str:
    try:
        message = record.getMessage().removeprefix(label)
    except Exception:  # logging never raises into a node, whatever its arguments
        message = f"{record.msg!s} (its arguments could not be formatted)"
    if record.exc_info:
        message += f"\n{record.exc_text or _traceback_formatter.formatException(record.exc_info)}"
    when = f"{time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime(record.created))}.{int(record.msecs):03}Z"
    source = "" if record.name == _node_logger.name else f"{record.name}: "
    return f"{when} {record.levelname:<7} {source}{sanitize_text(mask_passwords(message), MAX_LINE_SIZE)}\n"


class _LogBuffer:
    """The lines of one attempt that are not stored yet. Its size is bounded like that of the stored log."""

    def __init__(self) -> None:
        self.total_size = 0
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._tail_size = self._omitted_count = 0

    def add(self, line: str) -> None:
        if self.total_size < MAX_HEAD_SIZE:
            self._head.append(line)
        else:
            self._tail.append(line)
            self._tail_size += len(line)
            while self._tail_size - len(self._tail[0]) > MAX_TAIL_SIZE:
                self._tail_size -= len(omitted := self._tail.popleft())
                self._omitted_count += omitted.count("\n")
        self.total_size += len(line)

    def take_chunks(self) -> list[str]:
        omission = [_OMISSION.format(self._omitted_count)] if self._omitted_count else []
        chunks = [*_join_chunks(self._head), *omission, *_join_chunks(self._tail)]
        self._head, self._tail, self._tail_size, self._omitted_count = [], deque(), 0, 0
        return chunks


def _join_chunks(lines: Iterable[str]) -> Iterator[str]:
    chunk = ""
    for line in lines:
        chunk += line
        if len(chunk) >= _CHUNK_SIZE:
            yield chunk
            chunk = ""
    if chunk:
        yield chunk


def _trim_log(tx: Transaction, step: Step, shard: int | None, attempt: int) -> None:
    """Replace the middle of an oversized log with the count of its lines."""
    if deleted := tx.history.trim_logs(step, shard, attempt, MAX_HEAD_SIZE, MAX_TAIL_SIZE).rows:
        line_count = sum(
            int(omission[1].replace(",", "")) if (omission := _OMISSION_PATTERN.match(text)) else text.count("\n")
            for _, text in deleted
        )
        tx.history.insert_log_at(min(deleted)[0], step, shard, attempt, _OMISSION.format(line_count))


class _LogWriter:
    """Stores lines within a second, so that they can be watched and survive a kill."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._engine = attempt, attempt.engine
        self._buffers: dict[tuple[int | None, int], _LogBuffer] = {}
        self._buffer_lock, self._flush_lock = threading.RLock(), threading.Lock()
        self._timer: AbstractContextManager[object] | None = None
        # The node's own transaction may hold SQLite's one write lock until after this is closed.
        self._must_defer = attempt.options.transactional and self._engine.database.is_sqlite

    def add(self, line: str) -> None:
        step, shard = self._attempt.step, self._attempt.shard
        key = (shard.number, shard.attempt) if step.is_lane and shard else (None, step.attempt)
        with self._buffer_lock:
            if key not in self._buffers:
                self._buffers[key] = _LogBuffer()
            self._buffers[key].add(line)
            if self._timer is None and not self._must_defer:
                self._timer = self._engine.timers.call_if_slower(_FLUSH_SECONDS, self._flush)
                self._timer.__enter__()

    def close(self) -> None:
        if timer := self._timer:
            timer.__exit__(None, None, None)
        if self._must_defer and self._attempt.connection is not None:
            threading.Thread(target=self._flush, name="celeryflow-logs", daemon=False).start()
        else:
            self._flush()

    def _flush(self) -> None:
        step = self._attempt.step
        with self._flush_lock:
            with self._buffer_lock:
                self._timer = None
                chunks = [(*key, text) for key, buffer in self._buffers.items() for text in buffer.take_chunks()]
                # Each resumption after a wait belongs to the same attempt, so its earlier size is unknown here.
                oversized = {
                    key
                    for key in {chunk[:2] for chunk in chunks}
                    if self._buffers[key].total_size > MAX_TAIL_SIZE or (step.wait_state and not step.is_lane)
                }
            if not chunks:
                return
            try:
                with self._engine.database.transaction(durable=False) as tx:
                    tx.history.add_logs(step, chunks)
                    for shard, attempt in oversized:
                        _trim_log(tx, step, shard, attempt)
            except Exception as error:
                log.warning("Log lines of %s.%s could not be stored: %s", step.flow, step.node, error)
