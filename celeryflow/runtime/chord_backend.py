"""The result backend that counts the lanes of chords."""

from typing import Any

from celery import Celery
from celery.backends.redis import RedisBackend
from redis import Redis

from celeryflow.runtime.redis_connection import RedisConnection


class CountingBackend(RedisBackend):  # type: ignore[misc]
    """Nobody waits for a lane's result. Celery would keep a subscription and an object for each, indefinitely."""

    def __init__(self, app: Celery, connection: RedisConnection) -> None:
        self._connection = connection
        self.task_keyprefix = connection.key_prefix + RedisBackend.task_keyprefix
        self.group_keyprefix = connection.key_prefix + RedisBackend.group_keyprefix
        super().__init__(app=app)

    @property
    def client(self) -> Redis:
        return self._connection.client

    def ensure(self, function: Any, args: tuple[object, ...], **_: object) -> Any:
        """The client retries once. After that the sweeper resends the chord's messages."""
        return function(*args)

    def set_chord_size(self, group_id: str, chord_size: int) -> None:
        with self._connection.translate_errors():
            super().set_chord_size(group_id, chord_size)

    def on_chord_part_return(self, *args: object, **options: object) -> None:
        with self._connection.translate_errors():
            super().on_chord_part_return(*args, **options)

    def add_pending_result(self, result: Any, *args: object, **options: object) -> Any:
        return result

    def remove_pending_result(self, result: Any) -> Any:
        return result

    def on_task_call(self, producer: object, task_id: str) -> None:
        pass
