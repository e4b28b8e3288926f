"""Writing history and logs."""

from collections.abc import Sequence
from operator import attrgetter

from celeryflow.domain.state import HistoryRecord, Step
from celeryflow.store.compiler import as_table, declare_columns, list_columns
from celeryflow.store.runs import has_version
from celeryflow.store.statement import Queries, Statement, as_tuple

RECORD = list_columns(HistoryRecord)

_COLUMNS = declare_columns(HistoryRecord)
_get_values = attrgetter(*HistoryRecord.__annotations__)


class HistoryQueries(Queries):
    def add(self, records: Sequence[HistoryRecord], version: int | None = None) -> None:
        rows = as_table(_COLUMNS, list(map(_get_values, records)))
        self._execute(
            t"INSERT INTO celeryflow_history ({RECORD}) SELECT * FROM {rows} AS k WHERE {has_version(version)}"
        )

    def add_logs(self, step: Step, chunks: Sequence[tuple[int | None, int, str]]) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_logs (run_id, node, generation, shard, attempt, text)
            SELECT {step.run_id}, {step.node}, {step.generation}, shard, attempt, lines
            FROM {as_table("shard integer, attempt integer, lines text", chunks)} AS k
            WHERE EXISTS (SELECT 1 FROM celeryflow_runs WHERE id = {step.run_id})""")

    def trim_logs(
        self, step: Step, shard: int | None, attempt: int, head_size: int, tail_size: int
    ) -> Statement[tuple[int, str]]:
        """Delete an attempt's chunks between its first `head_size` and last `tail_size` characters, and return them."""
        query = t"""DELETE FROM celeryflow_logs WHERE id IN (SELECT id FROM (
                SELECT id, sum(length(text)) OVER (ORDER BY id) - length(text) AS size_before,
                    sum(length(text)) OVER (ORDER BY id DESC) AS size_to_end
                FROM celeryflow_logs WHERE run_id = {step.run_id} AND node = {step.node}
                AND coalesce(shard, -1) = {-1 if shard is None else shard}
                AND generation = {step.generation} AND attempt = {attempt}) AS chunks
            WHERE size_before >= {head_size} AND size_to_end > {tail_size}) RETURNING id, text"""
        return self._modify(as_tuple, query)

    def insert_log_at(self, chunk_id: int, step: Step, shard: int | None, attempt: int, text: str) -> None:
        """`chunk_id` is that of a chunk that this transaction has deleted."""
        self._execute(t"""
            INSERT INTO celeryflow_logs (id, run_id, node, generation, shard, attempt, text)
            VALUES ({chunk_id}, {step.run_id}, {step.node}, {step.generation}, {shard}, {attempt}, {text})""")
