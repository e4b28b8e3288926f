"""Queries on wait conditions and notifications."""

import json
from collections.abc import Collection, Sequence
from string.templatelib import Template
from typing import Any

from celeryflow.domain import conditions
from celeryflow.domain.conditions import Condition, Dependency, NewestRun, PartitionList
from celeryflow.domain.state import StepKey
from celeryflow.store.compiler import as_filter, as_table, one_of
from celeryflow.store.identifiers import generate_ids
from celeryflow.store.statement import Queries, Statement, as_tuple

_WHOLE_RUN = ""  # in the column `node`
_COLUMNS = """run_id bigint, node text, lane integer, kind text, upstream_flow text, upstream_key text,
    upstream_node text, accepts_any_end_state boolean, detail text, due_at float8, is_met boolean, is_stale boolean"""
_NAMES = [column.split()[0] for column in _COLUMNS.split(",")]
_INSERTED, _NEW_ID = Template(", ".join(_NAMES)), generate_ids("celeryflow_wait_conditions")
_TYPES: dict[str, Any] = {each.kind: each for each in conditions.STORED_TYPES}

CONDITION = Template(", ".join(f"c.{name}" for name in ("id", *_NAMES)))
# Pruning deletes the steps that succeeded, and only those.
UPSTREAM_STATE = t"""CASE WHEN c.upstream_node IS NULL THEN u.state ELSE coalesce(
    (SELECT state FROM celeryflow_steps s WHERE s.run_id = u.id AND s.node = c.upstream_node AND s.lane = 0),
    CASE WHEN u.pruned THEN 'succeeded' END) END"""
IS_UPSTREAM = t"u.flow = c.upstream_flow AND u.key = c.upstream_key"

_SELECT = t"SELECT {CONDITION} FROM celeryflow_wait_conditions c"
# A NewestRun or a PartitionList that this selects may still turn out to be unmet.
_MAY_BE_MET = t"""CASE WHEN c.kind = 'partitions'
    THEN EXISTS (SELECT 1 FROM celeryflow_partitions p WHERE p.flow = c.upstream_flow AND p.period = c.upstream_key)
    ELSE c.upstream_key = '' OR EXISTS (SELECT 1 FROM celeryflow_runs u WHERE {IS_UPSTREAM} AND NOT u.stale AND (
        {UPSTREAM_STATE} = 'succeeded' OR (c.accepts_any_end_state
            AND {UPSTREAM_STATE} IN ('failed', 'upstream_failed', 'skipped', 'cancelled')))) END"""


def match_dependants(flow: object, key: object) -> Template:
    """Select the unmet conditions `c` on a run, including those that wait for the newest run of its flow."""
    return t"""c.upstream_flow IS NOT NULL AND c.upstream_flow = {flow} AND c.upstream_key IN ({key}, '')
        AND c.is_met = FALSE"""


def make_condition(condition_id: int, run_id: int, node: str, lane: int, kind: str, *values: Any) -> Any:
    flow, key, upstream_node, accepts_any_end_state, detail, due_at, is_met, is_stale = values
    common = {
        "id": condition_id,
        "run_id": run_id,
        "due_at": due_at,
        "is_met": bool(is_met),
        "is_stale": bool(is_stale),
    }
    common["step"] = None if node == _WHOLE_RUN else StepKey(node, lane)
    if flow is None:
        return _TYPES[kind](detail, **common) if _TYPES[kind].detail_field else _TYPES[kind](**common)
    if detail and kind == PartitionList.kind:
        common["match"], common["optional"] = json.loads(detail)
    elif detail:
        return NewestRun(flow, key, upstream_node, bool(accepts_any_end_state), **common, **json.loads(detail))
    return _TYPES[kind](flow, key, upstream_node, bool(accepts_any_end_state), **common)


def _encode_detail(condition: Condition) -> str | None:
    match condition:
        case NewestRun(start=start, end=end, suffix=suffix):
            return json.dumps({"start": start, "end": end, "suffix": suffix})
        case PartitionList(match=match, optional=optional) if match is not None:
            return json.dumps([match, optional])
    return None if isinstance(condition, Dependency) else condition.detail


def _encode(run_id: int, each: Condition) -> tuple[object, ...]:
    upstream = each.upstream if isinstance(each, Dependency) else (None, None, None, False)
    step = each.step or (_WHOLE_RUN, 0)
    return run_id, *step, each.kind, *upstream, _encode_detail(each), each.due_at, each.is_met, each.is_stale


class ConditionQueries(Queries):
    def add(self, added: Sequence[tuple[int, Condition]]) -> None:
        rows = as_table(_COLUMNS, [_encode(run_id, condition) for run_id, condition in added])
        self._execute(t"INSERT INTO celeryflow_wait_conditions (id, {_INSERTED}) SELECT {_NEW_ID}, * FROM {rows} AS k")

    def update(self, dependency: Dependency) -> None:
        self._execute(t"""
            UPDATE celeryflow_wait_conditions SET is_met = {dependency.is_met}, is_stale = {dependency.is_stale},
                upstream_key = {dependency.upstream_key}, detail = {_encode_detail(dependency)}
            WHERE id = {dependency.id}""")

    def delete(self, condition_id: int) -> None:
        self._execute(t"DELETE FROM celeryflow_wait_conditions WHERE id = {condition_id}")

    def delete_of_nodes(self, run_id: int, nodes: Collection[str | None], *, include_met: bool) -> None:
        self._execute(t"""
            DELETE FROM celeryflow_wait_conditions
            WHERE run_id = {run_id} {t"" if include_met else t"AND is_met = FALSE"}
            AND node {one_of([node or _WHOLE_RUN for node in nodes])}""")

    def get_all(self, run_id: int) -> Statement[Condition]:
        return self._select(make_condition, t"{_SELECT} WHERE run_id = {run_id} ORDER BY id")

    def get_unmet(self, run_id: int, *, due_by: float | None = None) -> Statement[Condition]:
        is_due = t"" if due_by is None else t"AND {as_filter(t'due_at <= {due_by}')}"
        return self._select(
            make_condition, t"{_SELECT} WHERE run_id = {run_id} AND is_met = FALSE {is_due} ORDER BY id"
        )

    def find_runs_with_due_timers(self, flows: Collection[str], now: float, limit: int) -> Statement[int]:
        query = t"""SELECT run_id FROM celeryflow_wait_conditions c WHERE due_at IS NOT NULL AND due_at <= {now}
            AND (SELECT flow FROM celeryflow_runs WHERE id = c.run_id) {one_of(flows)} ORDER BY due_at LIMIT {limit}"""
        return self._select(int, query)

    def find_candidates_on(self, flow: str, key: str) -> Statement[tuple[int, int]]:
        """Return the run id and id of each condition on this upstream that may be met now, oldest run first."""
        return self._find_candidates(match_dependants(flow, key))

    def find_candidates_in(self, run_ids: Collection[int]) -> Statement[tuple[int, int]]:
        return self._find_candidates(t"c.run_id {one_of(run_ids)} AND c.is_met = FALSE")

    def _find_candidates(self, selected: Template) -> Statement[tuple[int, int]]:
        query = t"""SELECT c.run_id, c.id FROM celeryflow_wait_conditions c WHERE {selected} AND {_MAY_BE_MET}
            ORDER BY (SELECT sort_time FROM celeryflow_runs WHERE id = c.run_id), c.run_id"""
        return self._select(as_tuple, query)

    def confirm_candidates(self, run_id: int, ids: Collection[int]) -> Statement[Dependency]:
        """`run_id` is compared because SQLite can reissue the id of a deleted condition within a millisecond."""
        is_unmet = as_filter(t"c.run_id = {run_id} AND NOT c.is_met")
        return self._select(
            make_condition, t"{_SELECT} WHERE c.id {one_of(ids)} AND {is_unmet} AND {_MAY_BE_MET} ORDER BY id"
        )

    def find_newest_run(self, newest: NewestRun) -> Statement[tuple[str, bool, float]]:
        """Return its key, whether it is stale, and its sort time."""
        query = t"""SELECT u.key, u.stale, u.sort_time FROM celeryflow_runs u, celeryflow_wait_conditions c
            WHERE c.id = {newest.id} AND u.flow = {newest.upstream_flow} AND u.partition_suffix = {newest.suffix}
            AND u.sort_time >= {newest.start} AND u.sort_time < {newest.end} AND {UPSTREAM_STATE} = 'succeeded'
            ORDER BY u.sort_time DESC, u.id DESC LIMIT 1"""
        return self._select(as_tuple, query)

    def wait_for_upstream_commits(self, run_ids: Collection[int]) -> None:
        """Prevent a lost wake-up. A transaction that ends a run looks for dependants while it holds the run's lock.

        A new dependant that it could not see waits here for that commit, and then checks the upstream run itself.
        """
        unmet = t"c.run_id {one_of(run_ids)} AND NOT c.is_met"
        self._execute_on_postgres(t"""
            SELECT 1 FROM celeryflow_wait_conditions c JOIN celeryflow_runs u ON {IS_UPSTREAM}
            WHERE {unmet} AND (u.state <> 'succeeded' OR u.stale) FOR SHARE OF u""")
        self._execute_on_postgres(t"""
            SELECT 1 FROM celeryflow_runs u WHERE u.state <> 'succeeded' AND u.state = 'active' AND u.flow = ANY(ARRAY(
                SELECT upstream_flow FROM celeryflow_wait_conditions c
                WHERE {unmet} AND {as_filter(t"upstream_key = ''")}))
            FOR SHARE OF u""")

    def save_notification(self, flow: str, key: str, name: str, payload: str, actor: str, now: float) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_notifications (flow, key, name, payload, actor, at)
            VALUES ({flow}, {key}, {name}, {payload}, {actor}, {now}) ON CONFLICT (flow, key, name)
            DO UPDATE SET payload = excluded.payload, actor = excluded.actor, at = excluded.at""")

    def get_notification(self, flow: str, key: str, name: str) -> Statement[str]:
        query = t"SELECT payload FROM celeryflow_notifications WHERE flow = {flow} AND key = {key} AND name = {name}"
        return self._select(str, query)

    def record_notification_use(self, run_id: int, node: str | None, name: str) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_wait_conditions (id, run_id, node, kind, detail, is_met)
            SELECT {_NEW_ID}, {run_id}, {node}, 'notification', {name}, TRUE WHERE NOT EXISTS (
                SELECT 1 FROM celeryflow_wait_conditions
                WHERE run_id = {run_id} AND is_met = TRUE AND node = {node} AND kind = 'notification'
                AND detail = {name})""")

    def delete_notifications(self, flow: str, key: str, names: Collection[str]) -> None:
        self._execute(
            t"DELETE FROM celeryflow_notifications WHERE flow = {flow} AND key = {key} AND name {one_of(names)}"
        )
