"""Retry, rerun, upgrade, cancel or accept every run that matches a filter from `diagnostics.search.build_run_filter`.

preview = preview_bulk_action(engine, run_filter, BulkAction.RETRY)
result = apply_bulk_action(engine, run_filter, BulkAction.RETRY, actor, on_progress=show_progress)
"""

import hashlib
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import replace
from itertools import batched
from typing import NamedTuple

from celeryflow.domain.constraints import BACKFILL_CAP
from celeryflow.domain.lifecycle import RunCancelled
from celeryflow.domain.search import BulkAction, RunFilter
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.operations import repair
from celeryflow.engine.operations.backfill import ProgressCallback, register_backfill
from celeryflow.engine.runs.supersession import find_superseding_key
from celeryflow.engine.runs.versions import list_deployed_specs
from celeryflow.errors import InvalidInput, InvalidState

# A batch is one transaction. It holds the lineage lock, for which live runs with needs wait, so it is small.
_BATCH_SIZE = 10
_QUERY_SIZE = 1_000
_RESUME_SECONDS = 24 * 3600

type _Selection = Mapping[str, Sequence[tuple[int, str]]]  # ids and keys by flow, in the order of the action


class BulkPreview(NamedTuple):
    run_counts: Mapping[str, int]  # the runs that would change, by flow
    dependant_count: int  # for a rerun: the other runs that used them, directly or not, and so may become stale

    @property
    def run_count(self) -> int:
        return sum(self.run_counts.values())


class BulkResult(NamedTuple):
    run_counts: Mapping[str, int]  # the runs that changed, by flow
    skipped_count: int  # selected at the start, but changed by something else before their batch
    is_low_priority: bool

    @property
    def run_count(self) -> int:
        return sum(self.run_counts.values())


def preview_bulk_action(
    engine: Engine,
    run_filter: RunFilter,
    action: BulkAction,
    *,
    node: str | None = None,
    cascade: bool = False,
    upgrade: bool = False,
) -> BulkPreview:
    """Return what `apply_bulk_action` would change now. It takes no locks and writes nothing."""
    selection = _BulkOperation(engine, run_filter, action, node, cascade, upgrade).select_runs()
    dependant_count = _count_dependants(engine, selection) if action == BulkAction.RERUN else 0
    return BulkPreview({flow: len(runs) for flow, runs in selection.items()}, dependant_count)


def apply_bulk_action(
    engine: Engine,
    run_filter: RunFilter,
    action: BulkAction,
    actor: str,
    *,
    node: str | None = None,
    cascade: bool = False,
    upgrade: bool = False,
    on_progress: ProgressCallback = lambda done_count, total_count: None,
) -> BulkResult:
    """Apply `action` to the runs that match now and that it would change: upstream flows first, then oldest first.

    It blocks until all are done, and calls `on_progress(done_count, total_count)` at the start and after each batch.
    Each batch is committed by itself, so an exception, also one from `on_progress`, keeps the batches before it.
    Repeating the call continues the action. `node` applies to a rerun, and `cascade` to a rerun or an accept.
    If a run is rejected, as for an earlier graph, the others are still changed, and InvalidState is raised at the end.
    With `upgrade`, a retry or a rerun uses the deployed graph.
    More than BACKFILL_CAP runs are retried or rerun as a backfill: below live work in priority, and under its cap.
    """
    return _BulkOperation(engine, run_filter, action, node, cascade, upgrade).apply(actor, on_progress)


class _BulkOperation:
    def __init__(
        self, engine: Engine, run_filter: RunFilter, action: BulkAction, node: str | None, cascade: bool, upgrade: bool
    ) -> None:
        if node is not None and len(run_filter.flows) != 1:
            raise InvalidInput(f"node={node!r} needs a search within one flow. Add flow= to it.")
        if node is not None:
            engine.catalog.get_view(run_filter.flows[0]).spec.check_node_name(node)
        self._engine, self._filter, self._action, self._node, self._cascade = engine, run_filter, action, node, cascade
        self._upgrade = upgrade
        self._rejections: list[InvalidState] = []
        self._restarts_nodes = action in (BulkAction.RETRY, BulkAction.RERUN)
        # A run that was rerun may match again, so the start time of an unfinished rerun is stored under this name.
        arguments = replace(run_filter, ended_before=None), node, cascade  # ended_before="now" differs in each call
        self._checkpoint_name = f"rerun:{hashlib.sha256(repr(arguments).encode()).hexdigest()}"
        started_at = engine.database.system.get_value(self._checkpoint_name).first if action == "rerun" else None
        self._resumed_from = started_at if started_at and engine.clock.now() - started_at < _RESUME_SECONDS else None

    def select_runs(self) -> _Selection:
        search, selection = self._engine.database.search, {}
        for flow in _sort_upstream_first(self._engine, self._filter.flows):
            runs = search.list_applicable(flow, self._filter, self._action).rows
            excluded_ids = set[int]()
            for batch in batched((run_id for run_id, _ in runs), _QUERY_SIZE, strict=False):
                excluded_ids.update(self._find_excluded(flow, batch))
            if selected := [run for run in runs if run[0] not in excluded_ids]:
                selection[flow] = selected
        return selection

    def apply(self, actor: str, on_progress: ProgressCallback) -> BulkResult:
        selection, system = self.select_runs(), self._engine.database.system
        total_count, done_count = sum(map(len, selection.values())), 0
        is_low_priority = self._restarts_nodes and total_count > BACKFILL_CAP
        backfill_id = secrets.token_hex(4) if is_low_priority else None
        with UnitOfWork(self._engine) as unit:
            if self._action == BulkAction.RERUN and self._resumed_from is None:
                unit.tx.system.set_value(self._checkpoint_name, unit.now)
            if backfill_id:
                register_backfill(unit, backfill_id)
                for flow, runs in selection.items():
                    unit.record_action(flow, "backfill", actor, f"{backfill_id}: {self._action} of {len(runs):,} runs")
        on_progress(0, total_count)
        changed: set[tuple[str, str]] = set()
        for flow, runs in selection.items():
            for batch in batched(runs, _BATCH_SIZE, strict=False):
                changed.update(self._apply_or_reject(flow, dict(batch), actor, backfill_id))
                on_progress(done_count := done_count + len(batch), total_count)
        counts = Counter(flow for flow, runs in selection.items() for _, key in runs if (flow, key) in changed)
        if self._rejections:
            raise InvalidState(
                f"Changed {counts.total():,} of {total_count:,} runs, and rejected {len(self._rejections):,}. "
                f"The first: {self._rejections[0]}"
            )
        if self._action == BulkAction.RERUN:
            system.delete_value(self._checkpoint_name)
        return BulkResult(dict(counts), total_count - counts.total(), is_low_priority)

    def _find_excluded(self, flow: str, run_ids: Sequence[int]) -> Iterable[int]:
        """Yield the runs that an interrupted rerun has done, that lack `node`, are superseded or need no upgrade."""
        database, catalog = self._engine.database, self._engine.catalog
        if self._resumed_from is not None:
            yield from database.search.find_rerun_since(run_ids, self._resumed_from)
        if self._action == BulkAction.UPGRADE:
            deployed = list_deployed_specs(self._engine, database, flow)[0]
            yield from (row.id for row in database.runs.get(run_ids) if row.definition == deployed.digest)
        if self._node or (self._restarts_nodes and catalog.get_view(flow).spec.catchup == "latest"):
            for row in database.runs.get(run_ids):
                spec = catalog.get_spec(flow, row.definition)
                if (self._node and self._node not in spec.nodes and not self._upgrade) or find_superseding_key(
                    database, spec, row
                ):
                    yield row.id

    def _apply_or_reject(
        self, flow: str, keys: Mapping[int, str], actor: str, backfill_id: str | None
    ) -> list[tuple[str, str]]:
        """A run that is rejected rolls its batch back, so the runs of that batch are then repeated one at a time."""
        try:
            return self._apply_batch(flow, keys, actor, backfill_id)
        except InvalidState as error:
            if len(keys) == 1:
                self._rejections.append(error.with_traceback(None))
                return []
        singles = ({run_id: key} for run_id, key in keys.items())
        return [run for single in singles for run in self._apply_or_reject(flow, single, actor, backfill_id)]

    def _apply_batch(
        self, flow: str, keys: Mapping[int, str], actor: str, backfill_id: str | None
    ) -> list[tuple[str, str]]:
        """Return the flow and key of each run that changed."""
        changed = []
        with self._engine.locks.lock_keys(flow, list(keys.values())), UnitOfWork(self._engine) as unit:
            unit.tx.lineage.lock(shared=False)
            unit.lock_runs(dict.fromkeys(keys, ()))
            # Under the locks, the filter is evaluated again: another operator may have repaired a run meanwhile.
            batch_filter = replace(self._filter, run_ids=keys.keys())
            for run_id, _ in unit.tx.search.list_applicable(flow, batch_filter, self._action):
                run = unit.runs[run_id]
                if self._restarts_nodes and find_superseding_key(unit.tx, run.spec, run.row):
                    continue
                if backfill_id and not run.row.backfill_id:
                    unit.tx.search.set_backfill_id(run_id, backfill_id)
                    run.update(backfill_id=backfill_id)
                changed += self._apply_to_run(unit, run, actor)
                unit.flush()
        return changed

    def _apply_to_run(self, unit: UnitOfWork, run: LockedRun, actor: str) -> list[tuple[str, str]]:
        own = [(run.row.flow, run.row.key)]
        match self._action:
            case BulkAction.RETRY:
                return own if repair.retry_locked_run(unit, run, actor, upgrade=self._upgrade) else []
            case BulkAction.RERUN:
                affected = repair.rerun_locked_run(
                    unit, run, self._node, actor, cascade=self._cascade, upgrade=self._upgrade
                )
                return affected if self._cascade else own
            case BulkAction.UPGRADE:
                repair.upgrade_locked_run(unit, run, actor)
                return own
            case BulkAction.ACCEPT:
                return repair.accept_locked_run(unit, run, actor, cascade=self._cascade)
            case BulkAction.CANCEL:
                run.apply(RunCancelled(actor))
                return own


def _sort_upstream_first(engine: Engine, flows: Sequence[str]) -> list[str]:
    """A run that is restarted after its upstream waits for it. In the reverse order it would become stale."""
    visited, ordered = set[str](), list[str]()

    def visit(flow: str) -> None:
        if flow not in visited:
            visited.add(flow)
            code = engine.catalog.get_code(flow)
            for _, need in code.spec.all_needs if code else ():
                visit(need.flow)
            ordered.append(flow)

    for flow in flows:
        visit(flow)
    return [flow for flow in ordered if flow in flows]


def _count_dependants(engine: Engine, selection: _Selection) -> int:
    visited_ids = {run_id for runs in selection.values() for run_id, _ in runs}
    selected_count, frontier = len(visited_ids), {flow: [key for _, key in runs] for flow, runs in selection.items()}
    while frontier:
        next_frontier = defaultdict[str, list[str]](list)
        for flow, keys in frontier.items():
            for batch in batched(keys, _QUERY_SIZE, strict=False):
                for run_id, dependant_flow, key in engine.database.search.find_dependants(flow, batch):
                    if run_id not in visited_ids:
                        visited_ids.add(run_id)
                        next_frontier[dependant_flow].append(key)
        frontier = next_frontier
    return len(visited_ids) - selected_count
