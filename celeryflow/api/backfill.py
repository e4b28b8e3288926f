"""The runs of a backfill."""

from collections.abc import Sequence
from typing import overload

from celeryflow.api.actor import resolve_actor
from celeryflow.api.run import Run
from celeryflow.engine.operations.backfill import BackfillResult, cancel_backfill
from celeryflow.runtime.app_runtime import AppRuntime


class Backfill(Sequence[Run]):
    """Every run in the range, upstream ones first. `is_new` marks those that it created or would create."""

    def __init__(self, runtime: AppRuntime, result: BackfillResult) -> None:
        self._runtime, self._result = runtime, result
        self.id = result.id

    @property
    def created(self) -> int:
        return self._result.created_count

    def cancel(self, *, by: str | None = None) -> int:
        """Cancel the unfinished runs that it created. Return their number."""
        return cancel_backfill(self._runtime.engine, self.id, resolve_actor(by))

    def __len__(self) -> int:
        return self._result.run_count

    @overload
    def __getitem__(self, index: int) -> Run: ...
    @overload
    def __getitem__(self, index: slice) -> list[Run]: ...
    def __getitem__(self, index: int | slice) -> Run | list[Run]:
        selected = range(len(self))[index]
        if isinstance(selected, range):
            return [self[each] for each in selected]
        return Run(self._runtime, *self._result.get_run(selected))

    def __repr__(self) -> str:
        return f"<Backfill {self.id}: {len(self)} runs, {self.created} new>"
