"""Statements are buffered and sent together, so a transaction costs as few round trips as its logic allows."""

from collections.abc import Callable, Sequence
from string.templatelib import Template
from typing import Any, Protocol, Self

from celeryflow.store.compiler import compile_query
from celeryflow.store.conditions import ConditionQueries
from celeryflow.store.constraints import ConstraintQueries
from celeryflow.store.deployments import DeploymentQueries
from celeryflow.store.events import EventQueries
from celeryflow.store.flows import FlowQueries
from celeryflow.store.history import HistoryQueries
from celeryflow.store.inspection import InspectionQueries
from celeryflow.store.lineage import LineageQueries
from celeryflow.store.outbox import OutboxQueries
from celeryflow.store.queues import QueueQueries
from celeryflow.store.reports import ReportQueries
from celeryflow.store.retention import RetentionQueries
from celeryflow.store.runs import RunQueries
from celeryflow.store.search import SearchQueries
from celeryflow.store.server import ServerQueries
from celeryflow.store.shards import ShardQueries
from celeryflow.store.statement import Executor, Queries, Statement
from celeryflow.store.steps import StepQueries
from celeryflow.store.system import SystemQueries

type CommitCallback = Callable[[], None] | None


class _Bound[Q: Queries]:
    def __init__(self, queries_class: type[Q]) -> None:
        self._queries_class = queries_class

    def __get__(self, executor: Executor, owner: type) -> Q:
        return self._queries_class(executor)


class Store(Executor):
    """The interface of the store: `tx.steps.claim(...)` in a transaction, or `database.steps.claim(...)` by itself."""

    conditions = _Bound(ConditionQueries)
    constraints = _Bound(ConstraintQueries)
    deployments = _Bound(DeploymentQueries)
    events = _Bound(EventQueries)
    flows = _Bound(FlowQueries)
    history = _Bound(HistoryQueries)
    inspection = _Bound(InspectionQueries)
    lineage = _Bound(LineageQueries)
    outbox = _Bound(OutboxQueries)
    queues = _Bound(QueueQueries)
    reports = _Bound(ReportQueries)
    retention = _Bound(RetentionQueries)
    runs = _Bound(RunQueries)
    search = _Bound(SearchQueries)
    server = _Bound(ServerQueries)
    shards = _Bound(ShardQueries)
    steps = _Bound(StepQueries)
    system = _Bound(SystemQueries)


class Session(Protocol):
    """One transaction's use of a connection."""

    def send(self, statements: Sequence[Statement[Any]], commit: bool, callback: CommitCallback) -> None:
        """A session that waits for a server calls `callback` meanwhile, once the first statement holds its locks."""

    def release(self) -> None:
        """Roll back whatever was not committed, and release the connection."""


class Transaction(Store):
    def __init__(self, session: Session, *, is_sqlite: bool) -> None:
        self._session, self.is_sqlite = session, is_sqlite
        self._buffered: list[Statement[Any]] = []
        self.commit_callback: CommitCallback = None

    def add[Row](self, query: Template, make_row: Callable[..., Row], *, writes: bool = False) -> Statement[Row]:
        self._buffered.append(
            statement := Statement(compile_query(query, is_sqlite=self.is_sqlite), make_row, self.flush)
        )
        return statement

    def flush(self, *, commit: bool = False) -> None:
        statements, self._buffered = self._buffered, []
        for statement in statements:
            statement.flush = None
        self._session.send(statements, commit, self.commit_callback if commit else None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self.flush(commit=True)
        finally:
            self.commit_callback, self._buffered = None, []  # both refer back to this transaction
            self._session.release()
