"""The result of CeleryFlow.search()."""

from collections.abc import Iterator, Sequence
from typing import overload

from celeryflow.api.actor import resolve_actor
from celeryflow.api.run import Run
from celeryflow.domain.search import BulkAction, RunFilter
from celeryflow.engine.diagnostics import search
from celeryflow.engine.execution.callbacks import make_synchronous
from celeryflow.engine.operations.backfill import ProgressCallback
from celeryflow.engine.operations.bulk import apply_bulk_action, preview_bulk_action
from celeryflow.model.declarations import Named, get_name
from celeryflow.runtime.app_runtime import AppRuntime

_MAX_PAGE_END = 1_000_000


class RunSearch(Sequence[Run]):
    """The matching runs, newest first. It is lazy: each use queries the database again.

    Each action returns the number of runs that it changed, or with `dry_run` would change. It commits in batches, and
    repeating it after an interruption continues it. `progress` is called with the runs done and their total.
    """

    def __init__(self, runtime: AppRuntime, run_filter: RunFilter) -> None:
        self._runtime, self._filter = runtime, run_filter

    def retry(
        self,
        *,
        dry_run: bool = False,
        by: str | None = None,
        progress: ProgressCallback | None = None,
        upgrade: bool = False,
    ) -> int:
        """Resume the failed and cancelled nodes of each run. `upgrade` first moves it to the deployed graph."""
        return self._apply_action(BulkAction.RETRY, dry_run, by, progress, upgrade=upgrade)

    def upgrade(self, *, dry_run: bool = False, by: str | None = None, progress: ProgressCallback | None = None) -> int:
        """Move each unfinished run of another version to the deployed graph."""
        return self._apply_action(BulkAction.UPGRADE, dry_run, by, progress)

    def rerun(
        self,
        node: Named | str | None = None,
        cascade: bool = False,
        dry_run: bool = False,
        *,
        by: str | None = None,
        progress: ProgressCallback | None = None,
        upgrade: bool = False,
    ) -> int:
        """Rerun each run, or `node` and its descendants. Dependent runs become stale, or with `cascade` are rerun."""
        node_name = None if node is None else get_name(node)
        return self._apply_action(BulkAction.RERUN, dry_run, by, progress, node_name, cascade, upgrade)

    def cancel(self, *, dry_run: bool = False, by: str | None = None, progress: ProgressCallback | None = None) -> int:
        """Cancel each run that has not ended."""
        return self._apply_action(BulkAction.CANCEL, dry_run, by, progress)

    def accept(
        self,
        cascade: bool = False,
        *,
        dry_run: bool = False,
        by: str | None = None,
        progress: ProgressCallback | None = None,
    ) -> int:
        """Keep the results of each stale run."""
        return self._apply_action(BulkAction.ACCEPT, dry_run, by, progress, cascade=cascade)

    def __len__(self) -> int:
        return search.count_runs(self._runtime.engine, self._filter)

    def __bool__(self) -> bool:
        return bool(self._read_range(0, 1))

    def __iter__(self) -> Iterator[Run]:
        for row in search.iterate_runs(self._runtime.engine, self._filter):
            yield Run(self._runtime, row.flow, row.key)

    def __reversed__(self) -> Iterator[Run]:
        return reversed(list(self))

    @overload
    def __getitem__(self, index: int) -> Run: ...
    @overload
    def __getitem__(self, index: slice) -> list[Run]: ...
    def __getitem__(self, index: int | slice) -> Run | list[Run]:
        if isinstance(index, slice):
            is_from_start = (index.start or 0) >= 0 and (index.step or 1) > 0
            # A page that is bounded from the start needs no count.
            length = (
                index.stop if is_from_start and index.stop is not None and 0 <= index.stop <= _MAX_PAGE_END else None
            )
            if not (indexes := range(len(self) if length is None else length)[index]):
                return []
            return self._read_range(min(indexes[0], indexes[-1]), max(indexes[0], indexes[-1]) + 1)[:: indexes.step]
        position = index + len(self) if index < 0 else index
        if position < 0 or not (runs := self._read_range(position, position + 1)):
            raise IndexError(f"The search has no run at index {index}.")
        return runs[0]

    def __repr__(self) -> str:
        return f"<RunSearch: {len(self):,} runs>"

    def _read_range(self, start: int, stop: int) -> list[Run]:
        rows = search.list_runs(self._runtime.engine, self._filter, stop - start, offset=start)
        return [Run(self._runtime, row.flow, row.key) for row in rows]

    def _apply_action(
        self,
        action: BulkAction,
        dry_run: bool,
        by: str | None,
        progress: ProgressCallback | None,
        node: str | None = None,
        cascade: bool = False,
        upgrade: bool = False,
    ) -> int:
        runtime, actor = self._runtime, resolve_actor(by)
        if dry_run:
            return preview_bulk_action(
                runtime.engine, self._filter, action, node=node, cascade=cascade, upgrade=upgrade
            ).run_count
        engine = runtime.engine if action == BulkAction.CANCEL else runtime.get_started_engine()
        on_progress = make_synchronous(progress or (lambda done_count, total_count: None))
        result = apply_bulk_action(
            engine, self._filter, action, actor, node=node, cascade=cascade, upgrade=upgrade, on_progress=on_progress
        )
        return result.run_count
