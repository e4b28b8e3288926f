"""Queries on runs and their edges."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from operator import attrgetter
from string.templatelib import Template
from typing import Any, NamedTuple

from celeryflow.domain.reports import RunInputs
from celeryflow.domain.state import RunRow, Step, format_supersession
from celeryflow.store.compiler import LOCK, LOCK_OR_SKIP, as_filter, as_table, declare_columns, list_columns, one_of
from celeryflow.store.identifiers import generate_ids
from celeryflow.store.statement import Queries, Statement, as_tuple
from celeryflow.store.system import CONFIG_VERSION

# It repeats the condition of the partial index, so that either planner can use that index.
IS_ACTIVE = t"state <> 'succeeded' AND state = 'active'"

_RUN = list_columns(RunRow)
_MUTABLE = [field.name for field in fields(RunRow)][9:]
_ASSIGNMENTS = Template(", ".join(f"{name} = k.{name}" for name in _MUTABLE))
_SAVED_COLUMNS = f"id bigint, version bigint, {', '.join(declare_columns(RunRow).split(', ')[9:])}"
_get_saved_values = attrgetter("id", "version", *_MUTABLE)
_NEW_ID = generate_ids("celeryflow_runs")
_START_LOCK = t"hashtext('celeryflow start')"


class NewRunRow(NamedTuple):
    key: str
    sort_time: float
    partition_suffix: str
    params: str | None
    start_arguments: str | None
    deadline: float | None


_NEW_RUN, _NEW_RUN_COLUMNS = list_columns(NewRunRow), declare_columns(NewRunRow)


def has_version(version: int | None) -> Template:
    """Select the rows `k` of those runs that this transaction has saved as `version`. None selects all rows."""
    return t"TRUE" if version is None else t"(SELECT version FROM celeryflow_runs WHERE id = k.run_id) = {version}"


def _make_locked_run(*values: Any) -> tuple[RunRow, float]:
    return RunRow(*values[:-1]), values[-1]


class RunQueries(Queries):
    def lock(self, ids: Collection[int], *, skip_locked: bool = False) -> Statement[tuple[RunRow, float]]:
        """Return each run with the version of the runtime config."""
        lock = LOCK_OR_SKIP if skip_locked else LOCK
        query = t"SELECT {_RUN}, {CONFIG_VERSION} FROM celeryflow_runs WHERE id {one_of(ids)} {lock}"
        return self._select(_make_locked_run, query)

    def get(self, ids: Collection[int]) -> Statement[RunRow]:
        return self._select(RunRow, t"SELECT {_RUN} FROM celeryflow_runs WHERE id {one_of(ids)}")

    def get_by_key(self, flow: str, key: str) -> Statement[RunRow]:
        return self._select(RunRow, t"SELECT {_RUN} FROM celeryflow_runs WHERE flow = {flow} AND key = {key}")

    def get_inputs_by_keys(self, flow: str, keys: Collection[str]) -> Statement[RunInputs]:
        return self._select(
            RunInputs,
            t"SELECT id, key, params, start_arguments FROM celeryflow_runs WHERE flow = {flow} AND key {one_of(keys)}",
        )

    def exists_in_flow(self, flow: str) -> Statement[bool]:
        return self._select(bool, t"SELECT 1 FROM celeryflow_runs WHERE flow = {flow} LIMIT 1")

    def create(self, common: RunRow, rows: Sequence[NewRunRow]) -> Statement[tuple[str, int]]:
        """Return the key and id of each run that did not exist. `common` supplies the columns that `rows` lack."""
        query = t"""
            INSERT INTO celeryflow_runs
                (id, flow, definition, backfill_id, created_at, state, unfinished_node_count, {_NEW_RUN})
            SELECT {_NEW_ID}, {common.flow}, {common.definition}, {common.backfill_id}, {common.created_at}, 'active',
                {common.unfinished_node_count}, {_NEW_RUN}
            FROM {as_table(_NEW_RUN_COLUMNS, rows)} AS k WHERE TRUE ON CONFLICT (flow, key) DO NOTHING
            RETURNING key, id"""
        return self._modify(as_tuple, query)

    def save(self, runs: Sequence[RunRow], version: int) -> None:
        """Write runs that this transaction has locked."""
        self._execute(t"""
            UPDATE celeryflow_runs SET version = {version}, {_ASSIGNMENTS}
            FROM {as_table(_SAVED_COLUMNS, list(map(_get_saved_values, runs)))} AS k WHERE celeryflow_runs.id = k.id""")

    def save_if_unchanged(
        self, runs: Sequence[tuple[RunRow, Step]], version: int, config_version: float, *, skip_locked: bool
    ) -> Statement[int]:
        """Write each run that still has the version that was read, and whose step still has the attempt's token.

        Return the ids of the runs that were written.
        """
        rows = [(*_get_saved_values(run), step.node, step.lane, step.token) for run, step in runs]
        is_free = t"AND (SELECT 1 FROM celeryflow_runs r WHERE r.id = k.id {LOCK_OR_SKIP}) IS NOT NULL"
        query = t"""
            UPDATE celeryflow_runs SET version = {version}, {_ASSIGNMENTS}
            FROM {as_table(f"{_SAVED_COLUMNS}, node text, lane integer, token text", rows)} AS k
            WHERE celeryflow_runs.id = k.id AND celeryflow_runs.version = k.version
            AND {CONFIG_VERSION} = {config_version} {is_free if skip_locked else t""}
            AND k.token = (SELECT token FROM celeryflow_steps WHERE run_id = k.id AND node = k.node AND lane = k.lane)
            RETURNING celeryflow_runs.id"""
        return self._modify(int, query)

    def lock_start(self, flow: str, key: str) -> None:
        """An uncommitted row cannot be waited for, so a start that publishes early holds a lock on its run's id."""
        self._execute_on_postgres(t"""
            SELECT pg_advisory_xact_lock_shared({_START_LOCK}, hashint8(id))
            FROM celeryflow_runs WHERE flow = {flow} AND key = {key}""")

    def wait_for_start(self, run_id: int) -> None:
        self._execute_on_postgres(t"""
            SELECT pg_advisory_xact_lock({_START_LOCK}, hashint8({run_id}))
            WHERE NOT EXISTS (SELECT 1 FROM celeryflow_runs WHERE id = {run_id})""")

    def create_edges(self, run_ids: Collection[int], edges: Sequence[tuple[str, str]]) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_edges (run_id, source, target, state) SELECT r.id, source, target, 'unchecked'
            FROM {as_table("id bigint", [(run_id,) for run_id in run_ids])} AS r
            CROSS JOIN {as_table("source text, target text", edges)} AS e""")

    def save_edges(self, edges: Sequence[tuple[int, str, str, str]], version: int | None) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_edges (run_id, source, target, state)
            SELECT * FROM {as_table("run_id bigint, source text, target text, state text", edges)} AS k
            WHERE {has_version(version)} ON CONFLICT (run_id, source, target) DO UPDATE SET state = excluded.state""")

    def find_newer_started(self, run: RunRow) -> Statement[str]:
        query = t"""SELECT key FROM celeryflow_runs WHERE flow = {run.flow} AND sort_time > {run.sort_time}
            AND partition_suffix = {run.partition_suffix} AND has_started LIMIT 1"""
        return self._select(str, query)

    def find_older_unstarted(self, run: RunRow) -> Statement[int]:
        query = t"""SELECT id FROM celeryflow_runs WHERE flow = {run.flow} AND {IS_ACTIVE}
            AND sort_time < {run.sort_time} AND partition_suffix = {run.partition_suffix} AND NOT has_started"""
        return self._select(int, query)

    def find_active_in_backfill(self, backfill_id: str) -> Statement[int]:
        query = t"""SELECT id FROM celeryflow_runs
            WHERE backfill_id = {backfill_id} AND backfill_id IS NOT NULL AND state = 'active' LIMIT 1000"""
        return self._select(int, query)

    def find_past_deadline(self, flows: Collection[str], now: float, limit: int) -> Statement[int]:
        query = t"""SELECT id FROM celeryflow_runs WHERE deadline IS NOT NULL AND deadline <= {now}
            AND {as_filter(t"flow {one_of(flows)}")} ORDER BY deadline LIMIT {limit}"""
        return self._select(int, query)

    def find_newest_ready(self, run: RunRow) -> Statement[str]:
        """Return the key of the newest later run that only waits for a worker, unless `run` has superseded another.

        Without that exception, no run would ever start while the queue is longer than a period.
        """
        same_partition = t"flow = {run.flow} AND partition_suffix = {run.partition_suffix}"
        is_ready = as_filter(t"s.state IN ('queued', 'parked')")
        query = t"""SELECT key FROM celeryflow_runs r
            WHERE {same_partition} AND {IS_ACTIVE} AND sort_time > {run.sort_time}
            AND EXISTS (SELECT 1 FROM celeryflow_steps s WHERE s.run_id = r.id AND {is_ready})
            AND NOT EXISTS (SELECT 1 FROM (
                    SELECT error FROM celeryflow_runs WHERE {same_partition} AND state <> 'succeeded'
                    AND state = 'cancelled' AND sort_time < {run.sort_time}
                    ORDER BY sort_time DESC LIMIT 1000) AS older
                WHERE error = {format_supersession(run.key)})
            ORDER BY sort_time DESC LIMIT 1"""
        return self._select(str, query)
