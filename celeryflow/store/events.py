"""Queries on events in the outbox.

An event is committed as one row of kind 'event'. A worker replaces it with one delivery row for each subscribed
handler, of kind 'event:<event name>:<handler name>'. A delivery is dormant while no live worker has its handler.
"""

from collections.abc import Collection
from string.templatelib import Template

from celeryflow.store.compiler import LOCK_OR_SKIP, one_of
from celeryflow.store.outbox import IS_EVENT, RETURNING_ENTRY, OutboxEntry
from celeryflow.store.statement import Queries, Statement

DORMANT_DUE_AT = 1e18


def _from_due(flows: Collection[str], kinds: Collection[str], now: float) -> Template:
    return t"FROM celeryflow_outbox WHERE due_at <= {now} AND flow {one_of(flows)} AND kind {one_of(kinds)}"


def _match_subscriptions(names: Collection[str]) -> Template:
    return t"flow || ':' || kind {one_of(names)}"


class EventQueries(Queries):
    def list_due_kinds(self, flows: Collection[str], kinds: Collection[str], now: float) -> Statement[str]:
        return self._select(str, t"SELECT DISTINCT kind {_from_due(flows, kinds, now)}")

    def take_unrouted(self, flows: Collection[str], now: float, limit: int) -> Statement[OutboxEntry]:
        batch = t"SELECT id {_from_due(flows, ['event'], now)} ORDER BY due_at, id LIMIT {limit} {LOCK_OR_SKIP}"
        return self._modify(OutboxEntry, t"DELETE FROM celeryflow_outbox WHERE id IN ({batch}) {RETURNING_ENTRY}")

    def claim_delivery(self, flows: Collection[str], kind: str, now: float, until: float) -> Statement[OutboxEntry]:
        first = t"SELECT id {_from_due(flows, [kind], now)} ORDER BY due_at, id LIMIT 1 {LOCK_OR_SKIP}"
        return self._modify(
            OutboxEntry, t"UPDATE celeryflow_outbox SET due_at = {until} WHERE id = ({first}) {RETURNING_ENTRY}"
        )

    def delete_delivery(self, delivery_id: int) -> None:
        self._execute(t"DELETE FROM celeryflow_outbox WHERE id = {delivery_id}")

    def reschedule_delivery(self, delivery_id: int, payload: str, due_at: float) -> None:
        self._execute(t"UPDATE celeryflow_outbox SET payload = {payload}, due_at = {due_at} WHERE id = {delivery_id}")

    def list_active_deliveries(self, flows: Collection[str]) -> Statement[OutboxEntry]:
        query = t"""SELECT id, flow, kind, payload, 0 FROM celeryflow_outbox
            WHERE due_at < {DORMANT_DUE_AT} AND flow {one_of(flows)} AND {IS_EVENT} AND kind <> 'event' ORDER BY id"""
        return self._select(OutboxEntry, query)

    def suspend_deliveries(self, subscriptions: Collection[str], now: float) -> None:
        selected = t"due_at <= {now} AND {_match_subscriptions(subscriptions)}"
        self._execute(t"UPDATE celeryflow_outbox SET due_at = {DORMANT_DUE_AT} WHERE {selected}")

    def resume_deliveries(self, subscriptions: Collection[str], now: float) -> None:
        selected = t"due_at >= {DORMANT_DUE_AT} AND {_match_subscriptions(subscriptions)}"
        self._execute(t"UPDATE celeryflow_outbox SET due_at = {now} WHERE {selected}")

    def discard_deliveries(self, subscriptions: Collection[str]) -> Statement[int]:
        return self._modify(
            int, t"DELETE FROM celeryflow_outbox WHERE {_match_subscriptions(subscriptions)} RETURNING id"
        )
