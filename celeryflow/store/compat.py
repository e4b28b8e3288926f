"""Every use of a private API of psycopg. Each has a contract test."""

from typing import Any, Self

import psycopg


class AttemptTimeoutConnection(psycopg.Connection[Any]):
    """`connect_timeout` cannot be less than 2 s. A subclass can shorten each connection attempt further."""

    @classmethod
    def limit_attempt_timeout(cls, timeout: float) -> float:
        return timeout

    @classmethod
    def _connect_attempt(cls, conninfo: str, *, timeout: float) -> Self:
        return super()._connect_attempt(conninfo, timeout=cls.limit_attempt_timeout(timeout))
