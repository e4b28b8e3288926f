"""How API calls reach a simulated engine, including `connection=` transactions on the test's own database."""

from collections.abc import Callable
from functools import partial
from typing import Any

lazy from sqlalchemy import event

from celeryflow.engine.core.engine import Engine
from celeryflow.runtime.driver import EngineDriver
from celeryflow.testing.compat import is_outside_application_transaction


class _DjangoTransaction:
    def __init__(self, connection: Any) -> None:
        self._connection, self._has_committed = connection, False
        self._callback = lambda: setattr(self, "_has_committed", True)
        connection.on_commit(self._callback)

    @property
    def has_committed(self) -> bool | None:
        """None while it is open. The transaction that a TestCase wraps around a test does not count."""
        if self._has_committed:
            return True
        if not any(entry[1] is self._callback for entry in self._connection.run_on_commit):
            return False
        return is_outside_application_transaction(self._connection) or None


class _AlchemyTransaction:
    def __init__(self, connection: Any) -> None:
        self.has_committed: bool | None = None
        self._inner_savepoint_count = 0
        if not connection.in_transaction():
            connection.begin()
        for name in ("commit", "rollback", "savepoint", "release_savepoint", "rollback_savepoint"):
            event.listen(connection, name, lambda *_, name=name: self._handle_event(name))

    def _handle_event(self, name: str) -> None:
        if self.has_committed is not None:
            return
        if name == "savepoint":
            self._inner_savepoint_count += 1
        elif name.endswith("savepoint") and self._inner_savepoint_count:
            self._inner_savepoint_count -= 1
        elif name != "release_savepoint":
            self.has_committed = name == "commit"


class SimulationDriver(EngineDriver):
    """With `postpones_writes`, a write in another database's transaction is applied only once that has committed."""

    timeout_advice = " Simulated time moves only with sim.advance()."

    def __init__(self, drain: Callable[[], object], *, postpones_writes: bool) -> None:
        self._drain, self._postpones_writes = drain, postpones_writes
        self._postponed: list[tuple[_DjangoTransaction | _AlchemyTransaction, Callable[[], object]]] = []

    def write[T](
        self,
        engine: Engine,
        write: Callable[[object], T],
        connection: Any,
        replay: Callable[[T], object] | None = None,
    ) -> T:
        if not (self._postpones_writes and _is_on_other_database(engine, connection)):
            return super().write(engine, write, connection)
        with engine.database.sqlalchemy.connect() as rolled_back:  # gives the result or the error at once
            result = write(rolled_back)
        transaction = (
            _DjangoTransaction(connection)
            if hasattr(connection, "in_atomic_block")
            else _AlchemyTransaction(_get_alchemy_connection(connection))
        )
        self._postponed.append((transaction, partial(replay, result) if replay else partial(write, None)))
        return result

    def apply_committed_writes(self) -> None:
        ended = [each for each in self._postponed if each[0].has_committed is not None]
        self._postponed = [each for each in self._postponed if each not in ended]
        for transaction, write in ended:
            if transaction.has_committed:
                write()

    def drain(self) -> None:
        self._drain()

    def wait_for_end(self, engine: Engine, flow: str, key: str, timeout: float) -> bool:
        return super().wait_for_end(engine, flow, key, 0)


def _is_on_other_database(engine: Engine, connection: Any) -> bool:
    if hasattr(connection, "in_atomic_block"):
        return True
    if not hasattr(connection, "begin_nested") or hasattr(connection, "run_sync"):
        return False  # None, or refused as it would be outside a simulation
    other = _get_alchemy_connection(connection).engine  # that of ctx.connection has no path in its URL
    return other is not engine.database.sqlalchemy and other.url.database != engine.database.path


def _get_alchemy_connection(connection: Any) -> Any:
    return connection.connection() if hasattr(connection, "get_bind") else connection
