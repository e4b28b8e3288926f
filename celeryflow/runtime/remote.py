"""Changing a live worker through Celery's remote control."""

import time
from collections.abc import Callable
from typing import Any

from kombu.exceptions import OperationalError

from celeryflow.domain.config import format_site_queue, parse_site_queue
from celeryflow.engine.diagnostics.status import WorkerStatus, list_workers
from celeryflow.engine.operations.config import record_action
from celeryflow.errors import InvalidInput, InvalidState, NotFound, Unavailable
from celeryflow.model.names import check_key, suggest_names
from celeryflow.runtime.app_runtime import AppRuntime
from celeryflow.values import mask_passwords

_TIMEOUT_SECONDS = 10.0
_MAX_SLOT_COUNT = 1_000


class RemoteWorker:
    """Each change returns once the worker reports it, and lasts until that worker restarts."""

    def __init__(self, runtime: AppRuntime, name: str, actor: str) -> None:
        self._engine, self._name, self._actor = runtime.engine, name, actor
        if self._engine.dispatcher.is_single_process:
            raise InvalidState("Only the workers of a Celery app can be changed; these flows run in one process.")
        self._dispatcher, self._initial = runtime.dispatcher, self._get_status()

    def grow(self, slots: int) -> WorkerStatus:
        slot_count = self._initial.slots + _check_slot_count(slots)
        self._send_command("pool_grow", n=slots)
        return self._wait_for_report("grow worker", f"by {slots}", lambda worker: worker.slots >= slot_count)

    def shrink(self, slots: int) -> WorkerStatus:
        if (slot_count := self._initial.slots - _check_slot_count(slots)) < 1:
            raise InvalidInput(f"{self._name} has {self._initial.slots} slots and must keep one. To end it, stop it.")
        if slot_count < self._initial.busy:  # Celery would remove the idle ones, and then refuse the rest
            raise InvalidState(
                f"{self._name} is using {self._initial.busy} of its slots, and only idle slots can be removed."
            )
        self._send_command("pool_shrink", n=slots)
        return self._wait_for_report("shrink worker", f"by {slots}", lambda worker: worker.slots <= slot_count)

    def attach(self, queue: str) -> WorkerStatus:
        names = self._get_queue_names(queue)
        for name in names:
            self._send_command("add_consumer", queue=name)
        return self._wait_for_report("attach worker", queue, lambda worker: {*names} <= {*worker.queues})

    def detach(self, queue: str) -> WorkerStatus:
        names = [name for name in self._get_queue_names(queue) if name in self._initial.queues]
        if not names:
            raise NotFound(
                f"{self._name} does not serve the queue {queue!r}. {suggest_names(queue, self._initial.queues)}"
            )
        for name in names:
            self._send_command("cancel_consumer", queue=name)
        return self._wait_for_report("detach worker", queue, lambda worker: {*names}.isdisjoint(worker.queues))

    def _get_queue_names(self, queue: str) -> list[str]:
        if check_key(queue, "queue").startswith("celeryflow."):
            raise InvalidInput(f"The queue {queue!r} is celeryflow's own. Name one of your app's.")
        site = self._initial.site
        return [queue, format_site_queue(queue, site)] if site and not parse_site_queue(queue)[1] else [queue]

    def _get_status(self) -> WorkerStatus:
        live_workers = {worker.name: worker for worker in list_workers(self._engine)}
        if self._name not in live_workers:
            raise NotFound(f"No live worker is named {self._name!r}. {suggest_names(self._name, live_workers)}")
        return live_workers[self._name]

    def _send_command(self, command: str, **arguments: Any) -> None:
        self._dispatcher.ping()  # Celery's own connection would keep trying
        try:
            replies = self._dispatcher.app.control.broadcast(
                command, arguments, [self._name], reply=True, timeout=_TIMEOUT_SECONDS
            )
        except (OperationalError, OSError) as error:
            raise Unavailable(f"The broker cannot be reached: {mask_passwords(str(error))}") from None
        if not replies:
            raise Unavailable(
                f"{self._name} did not answer in {_TIMEOUT_SECONDS:g} s. Check that worker_enable_remote_control "
                "is on. It may still apply the command, so check its state before retrying."
            )
        if error_message := replies[0][self._name].get("error"):
            is_unsupported = command.startswith("pool_") and error_message.startswith("AttributeError")
            reason = (
                "its kind of pool has a fixed size. Restart it with another --concurrency."
                if is_unsupported
                else error_message
            )
            raise InvalidState(f"{self._name} refused: {reason}")

    def _wait_for_report(self, action: str, detail: str, is_done: Callable[[WorkerStatus], bool]) -> WorkerStatus:
        record_action(self._engine, action, f"{self._name}: {detail}", self._actor)
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not is_done(status := self._get_status()):
            if time.monotonic() > deadline:
                raise Unavailable(f"{self._name} accepted the command, but has not reported the change. Read its log.")
            time.sleep(0.05)
        return status


def _check_slot_count(slots: int) -> int:
    if type(slots) is not int or not 1 <= slots <= _MAX_SLOT_COUNT:
        raise InvalidInput(f"The number of slots must be an integer from 1 to {_MAX_SLOT_COUNT:,}; got {slots!r}.")
    return slots
