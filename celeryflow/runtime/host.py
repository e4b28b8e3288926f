"""The interface between the Celery tasks and the `AppRuntime` that registers them."""

from typing import Protocol

from celeryflow.engine.execution.attempt import ExecutionEngine
from celeryflow.runtime.dispatch import CeleryDispatcher
from celeryflow.runtime.redis_connection import RedisConnection


class TaskHost(Protocol):
    worker_id: str

    @property
    def engine(self) -> ExecutionEngine: ...

    @property
    def dispatcher(self) -> CeleryDispatcher: ...

    @property
    def redis_connection(self) -> RedisConnection: ...

    def check_tasks(self) -> None: ...
