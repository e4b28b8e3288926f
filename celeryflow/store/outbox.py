"""Queries on the outbox: the work that a transaction commits to having done afterwards."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from celeryflow.store.compiler import LOCK_OR_SKIP, as_table, declare_columns, one_of
from celeryflow.store.conditions import match_dependants
from celeryflow.store.identifiers import SERVER_EPOCH, generate_ids
from celeryflow.store.runs import has_version
from celeryflow.store.statement import Queries, Statement, as_scalar


class OutboxKind(StrEnum):
    WAKE_DEPENDANTS = "wake"
    CHECK_DEPENDENCIES = "recheck"
    DELIVER_NOTIFICATION = "notified"
    SUPERSEDE = "supersede"
    RECONCILE = "reconcile"
    SEND = "send"
    RESEND_IN_QUEUE = "resend"
    EVENT = "event"


class NewOutboxEntry(NamedTuple):
    run_id: int  # of the run whose version guards the insertion, or 0
    flow: str
    kind: str
    payload: str
    due_at: float


class OutboxEntry(NamedTuple):
    id: int
    flow: str
    kind: str
    payload: str
    server_epoch: int  # when the entry was added or claimed


IS_EVENT = t"substr(kind, 1, 5) = 'event'"
RETURNING_ENTRY = t"RETURNING id, flow, kind, payload, {SERVER_EPOCH}"

_INSERT = t"INSERT INTO celeryflow_outbox (id, flow, kind, payload, due_at) SELECT {generate_ids('celeryflow_outbox')}"
_NEW_ENTRY_COLUMNS = declare_columns(NewOutboxEntry)


class OutboxQueries(Queries):
    def add(self, entries: Sequence[NewOutboxEntry], version: int | None = None) -> Statement[OutboxEntry]:
        query = t"{_INSERT}, flow, kind, payload, due_at FROM {as_table(_NEW_ENTRY_COLUMNS, entries)} AS k"
        return self._modify(OutboxEntry, t"{query} WHERE {has_version(version)} {RETURNING_ENTRY}")

    def add_wake_ups(self, ended: Sequence[tuple[str, str, str | None]], due_at: float) -> Statement[OutboxEntry]:
        """`ended` has a flow, a key, and a node or None for the whole run. Add an entry only if something waits."""
        query = t"""{_INSERT}, flow, 'wake', key, {due_at} FROM (
                SELECT DISTINCT flow, key FROM {as_table("flow text, key text, node text", ended)} AS k WHERE (
                    SELECT 1 FROM celeryflow_wait_conditions c WHERE {match_dependants(t"k.flow", t"k.key")}
                    AND (k.node IS NULL OR c.upstream_node = k.node) LIMIT 1) IS NOT NULL) AS awaited
            {RETURNING_ENTRY}"""
        return self._modify(OutboxEntry, query)

    def delete(self, entry: OutboxEntry) -> None:
        """If a failover may have undone the entry's processing, it is left to the sweeper."""
        self._execute(t"DELETE FROM celeryflow_outbox WHERE id = {entry.id} AND {SERVER_EPOCH} = {entry.server_epoch}")

    def claim_due(self, flows: Collection[str], now: float, lease_expires_at: float, limit: int) -> list[OutboxEntry]:
        due = t"FROM celeryflow_outbox WHERE due_at <= {now} AND flow {one_of(flows)} AND NOT {IS_EVENT}"
        if not self._select(bool, t"SELECT 1 {due} LIMIT 1").first:  # an idle sweeper writes nothing
            return []
        query = t"""UPDATE celeryflow_outbox SET due_at = {lease_expires_at}
            WHERE id IN (SELECT id {due} ORDER BY due_at, id LIMIT {limit} {LOCK_OR_SKIP}) {RETURNING_ENTRY}"""
        return sorted(self._modify(OutboxEntry, query))

    def get_next_due_time(self, now: float) -> Statement[float | None]:
        """Return the time of the next outbox entry, timer or deadline."""
        query = t"""SELECT min(at) FROM (
            SELECT (SELECT due_at FROM celeryflow_outbox WHERE due_at > {now} ORDER BY due_at LIMIT 1) AS at
            UNION ALL SELECT (SELECT due_at FROM celeryflow_wait_conditions WHERE due_at > {now}
            ORDER BY due_at LIMIT 1)
            UNION ALL SELECT (SELECT deadline FROM celeryflow_runs WHERE deadline > {now}
            ORDER BY deadline LIMIT 1)) AS times"""
        return self._select(as_scalar, query)
