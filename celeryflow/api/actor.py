"""The user name under which an operator's action is recorded."""

import getpass
from contextlib import suppress

from celeryflow.model.names import check_key


def resolve_actor(by: str | None) -> str:
    if by is not None:
        return check_key(by, "name for by=")
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return "unknown"
