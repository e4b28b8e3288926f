"""A node's `ctx` argument: its run's values, and its waits."""

import logging
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

lazy import sqlalchemy

from celeryflow import durations
from celeryflow.api.run import Run
from celeryflow.durations import Duration
from celeryflow.engine.execution import lineage, waits
from celeryflow.engine.execution.attempt import Attempt
from celeryflow.engine.runs.conditions import make_notification
from celeryflow.engine.runs.results import decode_result
from celeryflow.errors import InvalidState, NotFound
from celeryflow.model.declarations import Named, get_name
from celeryflow.model.names import suggest_names
from celeryflow.periods import Period, When
from celeryflow.runtime.app_runtime import AppRuntime

_node_logger = logging.getLogger("celeryflow.node")
_node_logger.setLevel(logging.INFO)


class _UpstreamRun(Run):
    """Another run, as a node sees it: reading a result that is being recomputed suspends the node until it exists."""

    __slots__ = ("_reader",)

    def __init__(self, runtime: AppRuntime, flow: str, key: str, reader: Attempt) -> None:
        super().__init__(runtime, flow, key)
        self._reader = reader

    def _on_missing_result(self, node: str) -> None:
        waits.wait_for_result(self._reader, self.flow, self.key, node)


class Context:
    __slots__ = ("_attempt", "_runtime", "_shard")

    def __init__(self, runtime: AppRuntime, attempt: Attempt) -> None:
        self._runtime, self._attempt, self._shard = runtime, attempt, attempt.shard

    @property
    def flow(self) -> str:
        return self._attempt.run.flow

    @property
    def key(self) -> str:
        return self._attempt.run.key

    @property
    def node(self) -> str:
        return self._attempt.step.node

    @property
    def run(self) -> Run:
        return Run(self._runtime, self.flow, self.key)

    @property
    def period(self) -> Period:
        if self._attempt.period is None:
            raise InvalidState(f"Flow {self.flow!r} has no period, so ctx.period has no value. Give it period=.")
        return self._attempt.period

    @property
    def partition(self) -> Mapping[str, Any]:
        return self._attempt.partition

    @property
    def params(self) -> Any:
        """A dict, or an instance of the flow's `params` model."""
        return self._attempt.params

    @property
    def shard(self) -> int | None:
        """The index of the item, inside a shard."""
        return self._shard.number if self._shard else None

    @property
    def attempt(self) -> int:
        """From 1. Waiting does not increment it."""
        return (self._shard or self._attempt.step).attempt

    @property
    def generation(self) -> int:
        """From 1; incremented by a rerun."""
        return self._attempt.step.generation

    @property
    def idempotency_key(self) -> str:
        """One for each node or shard of a run, the same over retries and reruns."""
        return f"{self.flow}/{self.key}/{self.node}{'' if self._shard is None else f'.{self._shard.number}'}"

    @property
    def log(self) -> logging.LoggerAdapter[logging.Logger]:
        extra = {"flow": self.flow, "key": self.key, "node": self.node, "shard": self.shard}
        return logging.LoggerAdapter(_node_logger, extra, merge_extra=True)

    @property
    def connection(self) -> sqlalchemy.Connection:
        """With transactional=True: what is written through it commits together with the success."""
        return self._attempt.connect()

    @property
    def previous(self) -> Run | None:
        """The run of the previous period that exists, in the same partition."""
        key = lineage.get_previous_key(self._attempt)
        return None if key is None else _UpstreamRun(self._runtime, self.flow, key, self._attempt)

    def upstream(self, flow: Named | str) -> list[Run]:
        """The runs that a Needs on this flow resolved to, oldest first."""
        name, attempt = get_name(flow), self._attempt
        return [_UpstreamRun(self._runtime, name, key, attempt) for key in lineage.list_upstream_keys(attempt, name)]

    def result(self, node: Named | str) -> Any:
        """A direct parent's result; None if it gave none."""
        attempt, name = self._attempt, get_name(node)
        if name not in (parents := attempt.spec.parents[self.node]):
            lineage.defer_if_declared(attempt, lambda own: name in own.parents[self.node])
            raise NotFound(
                f"{name!r} is not a direct parent of {self.node!r}; add it to after=. {suggest_names(name, parents)}"
            )
        if name not in attempt.inputs and not lineage.load_input(attempt, name):
            return None
        return decode_result(attempt.engine, self.flow, attempt.run.id, name, attempt.inputs[name])

    def wait_for(self, name: str, timeout: Duration | None = None) -> Any:
        """The notification's payload. The node is suspended until it arrives, and then runs again from the start."""
        return waits.wait_for(self._attempt, name, _parse_timeout(timeout))

    def wait_until[T](
        self,
        predicate: Callable[[], Awaitable[T | None] | T | None],
        poll: Duration = "30s",
        timeout: Duration | None = None,
        *,
        what: str = waits.DEFAULT_DESCRIPTION,
    ) -> T:
        """The first true value of `predicate`, which may be async. `what` names the wait in why() and alerts."""
        interval = max(durations.parse_duration(poll, "poll"), 0.01)
        value: T = waits.wait_until(self._attempt, predicate, interval, _parse_timeout(timeout), what, sys._getframe(1))
        return value

    def sleep(self, duration: Duration, *, name: str | None = None) -> None:
        """Free the worker for this long. The node then starts again from its first line, and passes this call.

        `name` identifies the sleep in later executions. By default the call expression does.
        """
        waits.sleep(self._attempt, durations.parse_duration(duration, "sleep"), name, sys._getframe(1))

    def notify(self, flow: Named | str, key: When, name: str, payload: Any = None) -> None:
        """Sent with this node's success, and not otherwise."""
        self._attempt.notifications.append(make_notification(self._attempt.engine, get_name(flow), key, name, payload))


def _parse_timeout(timeout: Duration | None) -> float | None:
    return None if timeout is None else durations.parse_duration(timeout, "timeout")
