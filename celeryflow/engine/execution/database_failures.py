"""What a database outage or a rejected statement means for an attempt."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from celeryflow.domain.outcomes import LossKind, Lost
from celeryflow.engine.core.engine import retry_while_unavailable
from celeryflow.engine.execution.attempt import Attempt, make_failure
from celeryflow.errors import Unavailable
from celeryflow.store.failures import StatementRejected

LOST_COMMITS = Lost("A database failover or restore lost commits of this attempt.", loss_kind=LossKind.OUTAGE)

_REJECTION_RETRY_COUNT = 2
_LOCK_TIMEOUT_SECONDS = 20.0  # PostgreSQL ends the transaction of a frozen lock holder after 15 s


def make_lost_outcome(attempt: Attempt, error: BaseException) -> Lost:
    """The attempt lost its database connection, or could not open one. Call before `attempt.disconnect`."""
    failure = make_failure(error, retryable=False)
    message = f"The connection to the database was lost or refused during the attempt. {failure.error}"
    return Lost(message, failure.traceback, LossKind.OUTAGE if _is_outage(attempt, error) else LossKind.CHARGED)


def retry_write[T](attempt: Attempt, write: Callable[[], T], outage_timeout_seconds: float) -> T:
    """Repeat `write` during an outage. Raise StatementRejected only if the run's lock was not the cause."""
    for _ in range(_REJECTION_RETRY_COUNT):
        with suppress(StatementRejected):
            return retry_while_unavailable(write, outage_timeout_seconds)
        retry_while_unavailable(partial(_wait_for_run_lock, attempt), outage_timeout_seconds)
    return retry_while_unavailable(write, outage_timeout_seconds)


def _is_outage(attempt: Attempt, error: BaseException) -> bool:
    """False if the node may be the cause, as when it idles past a server's timeout, so that it cannot loop forever."""
    database, connection = attempt.engine.database, attempt.connection
    if database.is_sqlite:
        return False
    if connection is None or not connection.broken:
        return isinstance(error, Unavailable | ExceptionGroup)
    try:
        server_epoch = database.server.get_epoch().one
    except Unavailable:
        return True
    return bool(connection.driver.has_stalled or connection.driver.server_epoch != server_epoch)


def _wait_for_run_lock(attempt: Attempt) -> None:
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            attempt.engine.database.runs.lock([attempt.run.id])
            return
        except StatementRejected:
            time.sleep(0.1)
