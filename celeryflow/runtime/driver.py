"""How calls of the public API reach the engine. `celeryflow.testing` substitutes its own driver."""

from collections.abc import Callable
from functools import partial

from celeryflow.engine.core.engine import Engine
from celeryflow.engine.execution.event_loop import call_blocking, call_writer
from celeryflow.engine.runs.results import wait_for_end


class EngineDriver:
    timeout_advice = ""

    def write[T](
        self,
        engine: Engine,
        write: Callable[[object], T],
        connection: object,
        replay: Callable[[T], object] | None = None,
    ) -> T:
        """Call `write` with the caller's `connection`, which may be None.

        A driver that must postpone the write calls `replay` with its provisional result, or else `write(None)`.
        """
        return call_writer(engine.database, partial(write, None)) if connection is None else write(connection)

    def apply_committed_writes(self) -> None:
        """Called before each use of the engine."""

    def drain(self) -> None:
        """Run whatever is ready, if there are no workers to do so."""

    def wait_for_end(self, engine: Engine, flow: str, key: str, timeout: float) -> bool:
        return call_blocking(partial(wait_for_end, engine, flow, key, timeout))
