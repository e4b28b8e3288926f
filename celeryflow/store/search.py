"""Queries that find runs by a RunFilter. Each reads one index, which `_split_conditions` chooses."""

from collections.abc import Collection, Iterable
from string.templatelib import Template

from celeryflow.domain.search import BulkAction, FoundRun, RunFilter, RunPosition
from celeryflow.domain.state import UNBOUNDED_TIME
from celeryflow.store.compiler import as_filter, by_dialect, one_of
from celeryflow.store.inspection import PUBLIC_STATE
from celeryflow.store.reports import STATE_FILTERS
from celeryflow.store.statement import Queries, Statement, as_tuple

_MAX_CHARACTER = "\U0010ffff"
_FIND_SUBSTRING = by_dialect(postgres=t"strpos", sqlite=t"instr")
_NEWEST_FIRST = t"ORDER BY sort_time DESC, id DESC"
# The predicates of the partial indexes runs_ended and runs_unsucceeded.
_HAS_ENDED = t"ended_at > 0"
_IS_UNSUCCEEDED = t"state <> 'succeeded' AND state IN ('active', 'cancelled', 'failed')"
_IS_APPLICABLE = {
    # With EXISTS, PostgreSQL may hash the subquery, which scans all steps.
    BulkAction.RETRY: t"""NOT pruned AND state <> 'succeeded' AND (SELECT 1 FROM celeryflow_steps s
        WHERE s.run_id = r.id AND s.lane = 0 AND {as_filter(t"s.state IN ('failed', 'cancelled')")} LIMIT 1) = 1""",
    BulkAction.RERUN: t"NOT pruned",
    BulkAction.UPGRADE: t"state = 'active'",
    BulkAction.CANCEL: t"state = 'active'",
    BulkAction.ACCEPT: t"NOT pruned AND stale",
}


def is_index_ordered(run_filter: RunFilter) -> bool:
    """Return whether the filter's index yields runs in the order of a search."""
    return _split_conditions(run_filter)[0] in ("state", None) and run_filter.state != "stale"  # its index lacks id


def _split_conditions(run_filter: RunFilter) -> tuple[str | None, dict[str, Template]]:
    """Return the name of the condition that selects the index, and all conditions by name."""
    conditions: dict[str, Template] = {}  # those with an index come first, the most selective one in front
    state, prefix, substring = run_filter.state, run_filter.key_prefix, run_filter.error_substring
    if run_filter.run_ids is not None:
        conditions["ids"] = t"id {one_of(run_filter.run_ids)}"
    if state == "stale":  # without a range, SQLite prefers the index of all runs
        conditions["state"] = t"stale AND sort_time > {-UNBOUNDED_TIME}"
    elif state not in (None, "succeeded"):
        conditions["state"] = STATE_FILTERS[state]
    if substring is not None:
        conditions["error"] = t"{_IS_UNSUCCEEDED} AND {_FIND_SUBSTRING}(error, {substring}) > 0"
    if prefix is not None:
        conditions["key"] = t"key >= {prefix} AND key < {prefix + _MAX_CHARACTER}"
    after, before = run_filter.ended_after, run_filter.ended_before
    if after is not None or before is not None or state == "succeeded":
        after, before = -UNBOUNDED_TIME if after is None else after, UNBOUNDED_TIME if before is None else before
        conditions["ended"] = t"{_HAS_ENDED} AND ended_at >= {after} AND ended_at < {before}"
    indexed_name = next(iter(conditions), None)
    if state == "succeeded":
        conditions["succeeded"] = STATE_FILTERS[state]
    if run_filter.backfill_id is not None:
        conditions["backfill"] = t"backfill_id = {run_filter.backfill_id}"
    for pair in run_filter.partition_suffix.split("/")[1:]:
        conditions[f"/{pair}"] = t"{_FIND_SUBSTRING}(partition_suffix || '/', {f'/{pair}/'}) > 0"
    return indexed_name, conditions


def _match_sort_range(run_filter: RunFilter, after: RunPosition | None) -> Template:
    selected = t"TRUE"
    if (run_filter.min_sort_time, run_filter.max_sort_time) != (-UNBOUNDED_TIME, UNBOUNDED_TIME):
        selected = t"sort_time >= {run_filter.min_sort_time} AND sort_time < {run_filter.max_sort_time}"
    return t"{selected} AND (sort_time, id) < ({after.sort_time}, {after.id})" if after else selected


def _join_filters(conditions: Iterable[Template]) -> Template:
    return sum((t" AND {as_filter(condition)}" for condition in conditions), t"TRUE")


def _from_matching_runs(flow: str, run_filter: RunFilter, after: RunPosition | None = None) -> Template:
    indexed_name, conditions = _split_conditions(run_filter)
    indexed = conditions.pop(indexed_name) if indexed_name else t"TRUE"
    of_flow, in_range = t"flow = {flow}", _match_sort_range(run_filter, after)
    if indexed_name == "ids":
        of_flow = as_filter(of_flow)
    if not is_index_ordered(run_filter):
        in_range = as_filter(in_range)
    selected = t"{of_flow} AND {indexed} AND {in_range} AND {_join_filters(conditions.values())}"
    return t"FROM celeryflow_runs r WHERE {selected}"


class SearchQueries(Queries):
    def count(self, flow: str, run_filter: RunFilter) -> Statement[int]:
        if run_filter == RunFilter(run_filter.flows, "succeeded"):  # most runs: subtracting reads narrower indexes
            count_all = t"SELECT count(*) FROM celeryflow_runs WHERE flow = {flow}"
            return self._select(int, t"SELECT ({count_all}) - ({count_all} AND {_IS_UNSUCCEEDED})")
        return self._select(int, t"SELECT count(*) {_from_matching_runs(flow, run_filter)}")

    def list_positions(
        self, flow: str, run_filter: RunFilter, after: RunPosition | None, limit: int
    ) -> Statement[RunPosition]:
        """Unless `is_index_ordered`, this sorts all matches: "+ 0" keeps the planner off the index on sort_time."""
        order = _NEWEST_FIRST if is_index_ordered(run_filter) else t"ORDER BY sort_time + 0 DESC, id DESC"
        query = t"SELECT sort_time, id {_from_matching_runs(flow, run_filter, after)} {order} LIMIT {limit}"
        return self._select(RunPosition, query)

    def scan_newest(
        self, flow: str, run_filter: RunFilter, after: RunPosition | None, limit: int, max_scanned: int
    ) -> Statement[RunPosition]:
        """Like `list_positions`, among the newest `max_scanned` runs only."""
        query = t"""SELECT sort_time, id FROM (SELECT * FROM celeryflow_runs
                WHERE flow = {flow} AND {_match_sort_range(run_filter, after)} {_NEWEST_FIRST} LIMIT {max_scanned}) AS r
            WHERE {_join_filters(_split_conditions(run_filter)[1].values())} {_NEWEST_FIRST} LIMIT {limit}"""
        return self._select(RunPosition, query)

    def get_runs(self, ids: Collection[int]) -> Statement[FoundRun]:
        query = t"""SELECT id, flow, key, {PUBLIC_STATE}, stale, sort_time, created_at, ended_at, error
            FROM celeryflow_runs r WHERE id {one_of(ids)} ORDER BY sort_time + 0 DESC, id DESC"""
        return self._select(FoundRun, query)

    def list_applicable(self, flow: str, run_filter: RunFilter, action: BulkAction) -> Statement[tuple[int, str]]:
        """Return the id and key of each matching run that `action` would change, oldest first."""
        selected = t"{_from_matching_runs(flow, run_filter)} AND {as_filter(_IS_APPLICABLE[action])}"
        return self._select(as_tuple, t"SELECT id, key {selected} ORDER BY sort_time + 0, id")

    def find_rerun_since(self, ids: Collection[int], since: float) -> Statement[int]:
        """Return the runs that an operator has rerun, other than by the cascade from another run."""
        is_rerun = t"what = 'rerun' AND at >= {since} AND substr(coalesce(detail, ''), 1, 10) <> 'because of'"
        query = t"SELECT run_id FROM celeryflow_history WHERE run_id {one_of(ids)} AND {as_filter(is_rerun)}"
        return self._select(int, query)

    def find_dependants(self, flow: str, keys: Collection[str]) -> Statement[tuple[int, str, str]]:
        """Return the id, flow and key of the runs that have used any of these runs."""
        query = t"""SELECT id, flow, key FROM celeryflow_runs WHERE id IN (
            SELECT run_id FROM celeryflow_wait_conditions WHERE upstream_flow IS NOT NULL AND upstream_flow = {flow}
            AND upstream_key {one_of(keys)} AND is_met = TRUE AND kind <> 'partitions')"""
        return self._select(as_tuple, query)

    def set_backfill_id(self, run_id: int, backfill_id: str) -> None:
        self._execute(t"UPDATE celeryflow_runs SET backfill_id = {backfill_id} WHERE id = {run_id}")
