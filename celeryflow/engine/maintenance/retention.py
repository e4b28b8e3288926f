"""Reduces old runs to tombstones, in short transactions."""

from collections.abc import Iterator, Sequence
from itertools import batched

from celeryflow.domain.state import UNBOUNDED_TIME
from celeryflow.engine.core.engine import Engine
from celeryflow.model.code import FlowCode
from celeryflow.model.history import to_datetime
from celeryflow.periods import Window

_PAGE_SIZE = 1_000
_TOMBSTONE_ROW_COUNT = 2_000
_DELETE_ROW_COUNT = 10_000


def prune_runs(engine: Engine, code: FlowCode, keep: float, *, dry_run: bool = False) -> Iterator[int]:
    """Prune the runs that ended more than `keep` seconds ago. After each transaction, yield how many it pruned."""
    spec, cutoff, queries = code.spec, engine.clock.now() - keep, engine.database.retention
    batch_size = max(1, _TOMBSTONE_ROW_COUNT // (len(spec.nodes) + len(spec.edges) + 3))
    needed_from = _find_earliest_needed_time(engine, spec.name, cutoff)
    succeeded_suffixes, cursor = set[str](), (UNBOUNDED_TIME, 0)
    while page := queries.list_candidates(spec.name, cursor, _PAGE_SIZE).rows:  # newest first
        cursor, expired_ids = (page[-1].sort_time, page[-1].id), []
        for run in page:
            # A partition's next runs look back to its last success and to the runs after that.
            is_replaced = run.partition_suffix in succeeded_suffixes or not code.timeline
            if is_replaced and run.sort_time < needed_from and not run.pruned and (run.ended_at or cutoff) < cutoff:
                expired_ids.append(run.id)
            if run.state == "succeeded":
                succeeded_suffixes.add(run.partition_suffix)
        yield 0
        if not dry_run:
            yield from _delete_rows(engine, [run.id for run in page if run.has_undeleted_rows])
        for ids in batched(expired_ids, batch_size, strict=False):
            if dry_run:
                yield len(queries.find_prunable(ids, cutoff, lock=False).rows)
            else:
                pruned_ids = _write_tombstones(engine, spec.name, ids, cutoff)
                yield len(pruned_ids)
                yield from _delete_rows(engine, pruned_ids)


def _find_earliest_needed_time(engine: Engine, flow: str, cutoff: float) -> float:
    """Return the start of the first period of `flow` that a scheduled run, not yet created, will need."""
    catalog, upstream, starts = engine.catalog, engine.catalog.get_view(flow).timeline, [UNBOUNDED_TIME]
    cursors = {row.name: row.scheduled_until for row in engine.reports.list_flows()}
    for name in {*cursors, *catalog.names} if upstream else ():
        view = catalog.get_view(name)
        needs = [need for _, need in view.deployed_spec.all_needs if need.flow == flow and need.pick != "newest"]
        if not (needs and view.timeline and upstream):
            continue
        after = to_datetime(cursor) if (cursor := cursors.get(name)) else view.timeline.get_initial_cursor()
        firing = next(view.timeline.iterate_firings(after or engine.get_datetime()), None)
        # The cursor of a flow that was removed stops, and must not prevent pruning for ever.
        if firing and (name in catalog.names or firing[0].timestamp() > cutoff):
            windows = (Window(need.shift, need.span) for need in needs)
            starts += (window.find_earliest_start(view.timeline, firing[1], upstream) for window in windows)
    return min(starts)


def _write_tombstones(engine: Engine, flow: str, ids: Sequence[int], cutoff: float) -> list[int]:
    with engine.database.transaction() as tx:
        tx.lineage.lock(shared=False)  # so that no run starts to use one of these meanwhile
        if keys := dict(tx.retention.find_prunable(ids, cutoff, lock=True)):
            tx.retention.write_tombstones(flow, keys)
    return list(keys)


def _delete_rows(engine: Engine, ids: list[int]) -> Iterator[int]:
    """A run may have a million shards, each with history and logs. The next pruning finds what a crash leaves."""
    while ids and engine.database.retention.delete_rows(ids, _DELETE_ROW_COUNT):
        yield 0
