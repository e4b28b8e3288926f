"""A real database, a simulated broker and simulated timers, with fault points before and after their operations."""

from contextlib import contextmanager, suppress
from functools import partial
from string.templatelib import Template
from typing import NamedTuple

import sqlalchemy as sa

from celeryflow import Unavailable
from celeryflow.runtime.local_ports import ProcessLocks
from celeryflow.store import tables
from celeryflow.store.database import Database
from celeryflow.store.statement import as_tuple

_CLEARED_TABLES = [*(name for name in tables.metadata.tables if name != tables.system_values.name), "ledger"]


class FaultyDatabase(Database):
    """It is reused for many clusters, since creating the tables takes longer than running a seed."""

    cluster = None

    def __init__(self, url):
        super().__init__(url, is_temporary=True)
        self.add(t"CREATE TABLE ledger (unit text, generation integer, signature text)", as_tuple, writes=True)
        dialect = self.sqlalchemy.dialect
        dialect.do_commit = partial(self._commit_for_node, dialect.do_commit, dialect.loaded_dbapi.OperationalError)
        if self.is_sqlite:
            sa.event.listen(self.sqlalchemy, "connect", lambda driver, _: driver.execute("PRAGMA synchronous = OFF"))
        sa.event.listen(self.sqlalchemy, "checkout", partial(self._count_node_transaction, 1))
        sa.event.listen(self.sqlalchemy, "checkin", partial(self._count_node_transaction, -1))

    def attach_cluster(self, cluster):
        with super().transaction(durable=False) as tx:
            for name in _CLEARED_TABLES:
                tx.add(Template(f"DELETE FROM {name}"), as_tuple)
        self.cluster = cluster

    def read_rows(self, query):
        return self.read_each(query)[0]

    def read_each(self, *queries):
        """Return the rows of each query, without passing a fault point."""
        with super().transaction(writes=False) as tx:
            statements = [tx.add(query, as_tuple) for query in queries]
        return [statement.raw_rows for statement in statements]

    def transaction(self, *, writes=True, **options):
        tx = super().transaction(writes=writes, **options)
        if self.cluster and self.cluster.loop.current_thread:
            tx._session = _FaultySession(tx._session, self.cluster, writes)
        return tx

    def _count_node_transaction(self, increment, *_):
        if self.cluster and (thread := self.cluster.loop.current_thread):
            thread.transaction_count += increment

    def _commit_for_node(self, commit, error_type, connection):
        """The commit of ctx.connection, which goes through SQLAlchemy."""
        if not self.cluster.loop.current_thread:  # a snapshot is being restored
            commit(connection)
            return
        try:
            self.cluster.inject_fault("before commit", error_type)
        except BaseException:
            connection.rollback()
            raise
        commit(connection)
        self.cluster.on_commit()
        self.cluster.inject_fault("after commit", error_type)


class _FaultySession:
    def __init__(self, session, cluster, writes):
        self._session, self._cluster, self._writes = session, cluster, writes
        self._thread = cluster.loop.current_thread
        self._is_nested = bool(self._thread.transaction_count)
        self._has_begun = self._has_committed = False

    def send(self, statements, commit, callback):
        self._thread.raise_if_killed()
        if self._is_nested:
            self._session.send(statements, commit, None)
            return
        if not self._has_begun:
            self._cluster.add_latency()
            self._has_begun = True
            self._thread.transaction_count += 1
        if callback:  # as on PostgreSQL, messages are published before a commit that may still fail
            self._session.send(statements, False, None)
            statements = ()
            callback()
        self._cluster.inject_fault("before commit" if commit and self._writes else "before read")
        self._session.send(statements, commit, None)
        if commit and self._writes:
            self._has_committed = True
            self._cluster.on_commit()
            self._cluster.inject_fault("after commit")

    def release(self):
        self._session.release()
        self._thread.transaction_count -= self._has_begun
        if self._has_committed:
            self._cluster.add_latency()


class Probe(NamedTuple):
    flow: str
    queue: str
    priority_rank: int
    sent_at: float
    worker: str | None = None


class Broker:
    """Simulates Redis: the queue, chord counters and locks."""

    connected = True
    is_single_process = False

    def __init__(self, cluster):
        self._cluster, self._loop = cluster, cluster.loop
        self.locks = ProcessLocks(self._loop.now)
        self.queue = []
        self._unfinished_lanes = {}  # by chord id

    def send(self, messages):
        for message in messages:
            self._cluster.add_latency()
            self._cluster.inject_fault("before publish")
            self._publish_message(message)
            self._cluster.inject_fault("after publish")

    def send_chord(self, merge, size, lanes):
        self._cluster.inject_fault("before publish")
        self._unfinished_lanes[merge.dispatch_id] = set(range(1, size + 1))
        self.send(lanes)

    def send_probe(self, flow, queue, priority_rank, sent_at):
        self.send([Probe(flow, queue, priority_rank, sent_at)])

    def is_ending_process(self):
        return False

    def complete_chord_member(self, message):
        if message.merge and (unfinished := self._unfinished_lanes.get(message.merge.dispatch_id)):
            unfinished.discard(message.lane)
            if not unfinished:
                self.send([message.merge])

    def flush(self):
        self.queue.clear()
        self._unfinished_lanes.clear()
        self.locks.__init__(self._loop.now)

    def _publish_message(self, message):
        random, fault = self._cluster.random, self._cluster.faults.draw_fault("message")
        label = "a probe" if isinstance(message, Probe) else f"{message.key}/{message.node} lane {message.lane}"
        self._loop.trace(f"sends {label}{f': {fault}' if fault else ''}")
        latency = random.choice([0.001, 0.05, 1, 8]) * random.random()
        for delay in {None: [0], "drop": [], "duplicate": [0, latency], "delay": [latency]}[fault]:
            self._loop.call_later(delay, partial(self._enqueue_message, message))

    def _enqueue_message(self, message):
        self.queue.append(message)
        self._cluster.deliver_messages()


class Timers:
    """They fire while a body sleeps, which is when the real timer thread would be scheduled."""

    def __init__(self, loop):
        self._loop = loop

    @contextmanager
    def call_if_slower(self, seconds, callback):
        timers, timer = self._loop.current_thread.timers, (self._loop.now() + seconds, callback)
        timers.append(timer)
        try:
            yield
        finally:
            with suppress(ValueError):
                timers.remove(timer)

    def fire_due_timers(self):
        timers = self._loop.current_thread.timers
        for due_at, callback in [timer for timer in timers if timer[0] <= self._loop.now()]:
            timers.remove((due_at, callback))
            with suppress(Unavailable):
                callback()
