"""Which database errors are worth retrying."""

from celeryflow.errors import CeleryFlowError, NotFound, Unavailable

_OUTAGE_SQLSTATES = (
    "08",  # connection exception
    "53100",  # disk_full
    "53300",  # too_many_connections
    "57P",  # shutdown, crash or startup
    "58",  # I/O error
)
_CONFLICT_SQLSTATES = ("40", "55P03")  # deadlock, serialization failure, lock_timeout
# In celeryflow's own transactions these follow from a frozen process, and from a failover that left a replica.
_OWN_TRANSACTION_SQLSTATES = ("25P03", "25006")
_TIMEOUT_SETTINGS = {"57014": "statement_timeout", "25P04": "transaction_timeout"}


class StatementRejected(CeleryFlowError):
    """The database is available, but failed one of celeryflow's statements. Waiting will not help."""


class RunLost(NotFound, Unavailable):
    """A run id that was read earlier no longer exists. Callers that read their ids again can retry."""


def is_transient(sqlstate: str | None) -> bool:
    """`sqlstate` is that of a driver's OperationalError: None if the client detected a network failure."""
    return sqlstate is None or sqlstate.startswith(_OUTAGE_SQLSTATES + _CONFLICT_SQLSTATES + _OWN_TRANSACTION_SQLSTATES)


def describe_error(error: BaseException) -> str:
    """Return the first line of the driver's message, without the statement and parameters that SQLAlchemy appends."""
    return str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")


def make_rejection(error: BaseException) -> StatementRejected:
    if setting := _TIMEOUT_SETTINGS.get(getattr(error, "sqlstate", None) or ""):
        fix = f"Increase {setting} for celeryflow's role, or store smaller results and fewer shards in one node."
    else:
        fix = "Check the database's log, its limits and the privileges of celeryflow's role."
    return StatementRejected(f"The database rejected a statement of celeryflow: {describe_error(error)}. {fix}")
