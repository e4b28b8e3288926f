"""Redis locks, on each flow key and for the sweeper's lease, and the notification that a run has ended."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import batched
from uuid import uuid4

lazy from redis.exceptions import LockNotOwnedError

from celeryflow.errors import Unavailable
from celeryflow.runtime.redis_connection import RedisConnection

_KEY_LOCK_SECONDS = 30
_CONTENTION_TIMEOUT_SECONDS = 5.0
_KEYS_PER_CALL = 2_000

# redis-py's Lock takes one key per round trip. These take all or none, so two bulk starts cannot each hold half.
_LOCK_ALL = """
for _, key in ipairs(KEYS) do if redis.call('exists', key) == 1 then return 0 end end
for _, key in ipairs(KEYS) do redis.call('set', key, ARGV[1], 'EX', ARGV[2]) end
return 1"""
_UNLOCK_ALL = "for _, key in ipairs(KEYS) do if redis.call('get', key) == ARGV[1] then redis.call('del', key) end end"
_NOTIFY = "redis.call('rpush', KEYS[1], '') redis.call('expire', KEYS[1], 1)"


class RedisLocks:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection, self._prefix = connection, f"{connection.key_prefix}celeryflow:"

    @contextmanager
    def lock_keys(self, flow: str, keys: Sequence[str]) -> Iterator[None]:
        """Continues without the lock if Redis is unavailable or the holder is slow: a unique index backs it."""
        token, deadline = uuid4().hex, time.monotonic() + _CONTENTION_TIMEOUT_SECONDS
        requested_batches = []
        with suppress(Unavailable):
            for names in batched((f"lock:{flow}:{key}" for key in keys), _KEYS_PER_CALL, strict=False):
                requested_batches.append(names)
                while not self._run_script(_LOCK_ALL, names, token, _KEY_LOCK_SECONDS) and time.monotonic() < deadline:
                    time.sleep(0.005)
        try:
            yield
        finally:
            with suppress(Unavailable):
                for names in requested_batches:
                    self._run_script(_UNLOCK_ALL, names, token)

    def acquire(self, name: str, seconds: float | None, holder: str = "") -> bool:
        with self._connection.translate_errors(), suppress(LockNotOwnedError):
            lock = self._connection.client.lock(self._prefix + name, seconds, blocking=False, thread_local=False)
            if lock.acquire(token=holder or None):
                return True
            lock.local.token = holder.encode()
            return bool(holder and lock.reacquire())
        return False

    def release(self, name: str) -> None:
        with suppress(Unavailable), self._connection.translate_errors():
            self._connection.client.delete(self._prefix + name)

    def notify(self, name: str) -> None:
        """The notification is a short-lived list, so a caller that starts to wait just after it still receives it."""
        with suppress(Unavailable):
            self._run_script(_NOTIFY, [f"run-ended:{name}"])

    def wait(self, name: str, seconds: float) -> bool:
        with suppress(Unavailable), self._connection.translate_errors():
            return bool(self._connection.client.blpop([f"{self._prefix}run-ended:{name}"], max(seconds, 0.01)))
        return False

    def _run_script(self, script: str, names: Sequence[str], *arguments: str | int) -> object:
        with self._connection.translate_errors():
            keys = [self._prefix + name for name in names]
            return self._connection.client.eval(script, len(keys), *keys, *arguments)
