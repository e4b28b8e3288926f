"""A statement and its typed result, and the base of the classes that hold a table's queries."""

from collections.abc import Callable, Iterator, Sequence
from string.templatelib import Template
from typing import Any, Protocol

from celeryflow.store.compiler import Sql


class Statement[Row]:
    __slots__ = ("flush", "make_row", "raw_rows", "sql")

    def __init__(self, sql: Sql, make_row: Callable[..., Row], flush: Callable[[], None] | None = None) -> None:
        self.sql, self.make_row = sql, make_row
        self.flush = flush  # None once the statement has been sent
        self.raw_rows: Sequence[Sequence[Any]] = ()

    @property
    def rows(self) -> list[Row]:
        """Reading them sends all the statements that the transaction has buffered, in one round trip."""
        if self.flush is not None:
            self.flush()
        return [self.make_row(*row) for row in self.raw_rows]

    @property
    def first(self) -> Row | None:
        return next(iter(self.rows), None)

    @property
    def one(self) -> Row:
        """For a query that always returns a row."""
        return self.rows[0]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)


class Executor(Protocol):
    """A transaction, or a database, which runs each statement in a transaction of its own."""

    is_sqlite: bool

    def add[Row](self, query: Template, make_row: Callable[..., Row], *, writes: bool) -> Statement[Row]: ...


class Queries:
    __slots__ = ("_executor",)

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def _select[Row](self, make_row: Callable[..., Row], query: Template) -> Statement[Row]:
        return self._executor.add(query, make_row, writes=False)

    def _modify[Row](self, make_row: Callable[..., Row], query: Template) -> Statement[Row]:
        return self._executor.add(query, make_row, writes=True)

    def _execute(self, query: Template) -> None:
        self._executor.add(query, as_tuple, writes=True)

    def _execute_on_postgres(self, query: Template) -> None:
        if not self._executor.is_sqlite:
            self._execute(query)


def as_tuple(*values: Any) -> Any:
    """The row factory for a query whose return annotation gives the types of its tuple."""
    return values


def as_scalar(value: Any) -> Any:
    return value


def sanitize_text(text: str, max_length: int) -> str:
    """Truncate human-readable text in the middle, and escape the characters that a database would reject."""
    if len(text) > max_length:
        head, tail = text[: max_length // 2], text[-max_length // 2 :]
        text = f"{head}\n[... {len(text) - max_length:,} characters left out ...]\n{tail}"
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()
