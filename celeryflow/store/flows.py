"""Queries on flows: their definitions, schedule cursors and partitions."""

import json
from collections.abc import Collection

from celeryflow.domain.reports import FlowRow
from celeryflow.model.specs import FlowSpec
from celeryflow.periods import Period
from celeryflow.store.compiler import one_of
from celeryflow.store.identifiers import SERVER_EPOCH
from celeryflow.store.statement import Queries, Statement, as_scalar


class FlowQueries(Queries):
    def get_spec(self, digest: str) -> Statement[FlowSpec]:
        return self._select(FlowSpec.from_text, t"SELECT spec FROM celeryflow_definitions WHERE digest = {digest}")

    def find_newest_definition(self, digests: Collection[str]) -> Statement[str]:
        query = (
            t"SELECT digest FROM celeryflow_definitions WHERE digest {one_of(digests)} ORDER BY first_seen DESC LIMIT 1"
        )
        return self._select(str, query)

    def add_definition(self, spec: FlowSpec, now: float) -> None:
        """`first_seen` orders the versions of a flow, so it increases even if the clock does not."""
        self._execute(t"""
            INSERT INTO celeryflow_definitions (digest, flow, spec, first_seen)
            SELECT {spec.digest}, {spec.name}, {spec.text}, coalesce(max(first_seen) + 0.001, {now})
            FROM celeryflow_definitions WHERE flow = {spec.name} AND first_seen >= {now} ON CONFLICT DO NOTHING""")

    def set_definition(self, spec: FlowSpec, history: str | None, cursor: float | None, now: float) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_flows (name, definition, timeline, history, scheduled_until, alerted_until)
            VALUES ({spec.name}, {spec.digest}, {spec.key_format[0]}, {history}, {cursor}, {now})
            ON CONFLICT (name) DO UPDATE SET definition = excluded.definition, timeline = excluded.timeline,
                history = excluded.history, scheduled_until = excluded.scheduled_until""")

    def get_calendar(self, flow: str) -> Statement[str | None]:
        return self._select(as_scalar, t"SELECT calendar FROM celeryflow_flows WHERE name = {flow}")

    def set_calendar(self, flow: str, calendar: str) -> None:
        self._execute(t"UPDATE celeryflow_flows SET calendar = {calendar} WHERE name = {flow}")

    def advance_cursor(self, flow: FlowRow, until: float) -> None:
        """It stays if, since `flow` was read, a failover may have lost runs or a deployment may have added periods."""
        self._execute(t"""UPDATE celeryflow_flows SET scheduled_until = {until}
            WHERE name = {flow.name} AND scheduled_until < {until} AND history = {flow.history}
            AND scheduled_until >= {flow.scheduled_until} AND {SERVER_EPOCH} = {flow.server_epoch}""")

    def set_alerted_until(self, flow: str, until: float) -> None:
        self._execute(t"UPDATE celeryflow_flows SET alerted_until = {until} WHERE name = {flow}")

    def set_partitions(self, flow: str, period: Period, members: object) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_partitions (flow, period, sort_time, members)
            VALUES ({flow}, {period.key}, {period.start.timestamp()}, {json.dumps(members)})
            ON CONFLICT (flow, period) DO UPDATE SET members = excluded.members""")

    def list_periods_with_partitions(self, flow: str, start: float, end: float) -> Statement[str]:
        query = t"""SELECT period FROM celeryflow_partitions
            WHERE flow = {flow} AND sort_time >= {start} AND sort_time < {end}"""
        return self._select(str, query)

    def find_last_period_with(self, flow: str, suffix: str, before: float) -> Statement[str]:
        query = t"""SELECT period FROM celeryflow_partitions WHERE flow = {flow} AND sort_time < {before}
            AND replace(members, {f"{json.dumps(suffix)}:"}, '') <> members ORDER BY sort_time DESC LIMIT 1"""
        return self._select(str, query)
