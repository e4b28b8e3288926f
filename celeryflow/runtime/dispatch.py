"""Sending the engine's messages as Celery tasks and chords."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

from celery import Celery, Task
from celery.backends.base import Backend
from celery.canvas import Signature
from celery.worker import state
from kombu import Producer, Queue

from celeryflow.domain.state import StepKind
from celeryflow.engine.core.ports import Message
from celeryflow.runtime import compat, routing
from celeryflow.runtime.broker import AMQP_TIMEOUT_SECONDS, ProducerPool, get_driver_type
from celeryflow.runtime.priorities import PriorityBand, get_band, get_message_priority

ISOLATION_HEADER = "celeryflow_isolated"
PROBE_TASK = "celeryflow.probe"

# After the soft limit has raised inside a node, it has this long to clean up before it is killed.
KILL_GRACE_SECONDS = 3.0
_POOL_LIMIT_MARGIN_SECONDS = 2 * 24 * 3600  # longer than an outcome waits for the database
_UNBATCHED_COUNT, _BATCH_SIZE = 4, 50
_PUBLISH_OPTIONS = frozendict(retry=False, confirm_timeout=AMQP_TIMEOUT_SECONDS)
_SEND_OPTION_NAMES = ("queue", "exchange", "routing_key", "priority", "headers")


def format_worker_queue(worker_name: str) -> str:
    return f"celeryflow.worker.{worker_name}"


def get_task_id(message: Message) -> str:
    """A lane keeps one id over all its time slices, since that is what its chord counts."""
    return f"{message.merge.dispatch_id}-{message.lane}" if message.merge else message.dispatch_id


class _ChordApp(Celery):  # type: ignore[misc]
    """The user's app may have no result backend, or one that cannot count a chord, so chords have their own app."""

    def __init__(self, create_backend: Callable[[Celery], Backend], send_body: Callable[..., None]) -> None:
        super().__init__(set_as_current=False, fixups=[])
        self._create_backend, self._send_body = create_backend, send_body

    @cached_property
    def backend(self) -> Backend:
        return self._create_backend(self)

    def send_task(self, name: str, args: Sequence[Any], kwargs: object = None, **options: Any) -> None:
        self._send_body(name, tuple(args), options)


class CeleryDispatcher:
    connected = True
    is_single_process = False

    def __init__(
        self, app: Celery, create_chord_backend: Callable[[Celery], Backend], get_top_priority: Callable[[], int]
    ) -> None:
        self.app = app
        self._create_chord_backend, self._get_top_priority = create_chord_backend, get_top_priority
        self._producers = ProducerPool(app)
        self._routes: dict[str, routing.Route] = {}

    @cached_property
    def chord_app(self) -> Celery:
        return _ChordApp(self._create_chord_backend, self._send_task)

    def send(self, messages: Sequence[Message]) -> None:
        def publish(producer: Producer) -> None:
            # In a batch, the first messages would wait for the last to be built.
            for group in (messages[:_UNBATCHED_COUNT], messages[_UNBATCHED_COUNT:]):
                with producer.batch(max_size=_BATCH_SIZE) if len(group) > _UNBATCHED_COUNT else nullcontext():
                    publish_each(producer, group)

        def publish_each(producer: Producer, group: Sequence[Message]) -> None:
            for message in group:
                arguments, options = self._get_arguments_and_options(message)
                if message.merge:
                    body = self._make_signature(message.merge)
                    options |= {"group_id": message.merge.dispatch_id, "group_index": message.lane - 1, "chord": body}
                self._publish(producer, f"{message.flow}.{message.node}", arguments, options)

        self._producers.call_with_producer(publish)

    def send_chord(self, merge: Message, size: int, lanes: Sequence[Message]) -> None:
        app = self.chord_app
        members = [app.AsyncResult(f"{merge.dispatch_id}-{lane}") for lane in range(1, size + 1)]
        app.backend.apply_chord((merge.dispatch_id, members), self._make_signature(merge))
        app.backend.set_chord_size(merge.dispatch_id, size)
        self.send(lanes)

    def send_probe(self, flow: str, queue: str, priority_rank: int, sent_at: float) -> None:
        """Routes can give a flow's nodes different priorities. The probe must overtake none of them."""
        names = [name for name, task in self.app.tasks.items() if getattr(task, "celeryflow_flow", None) == flow]
        priorities = [self._get_priority(name, priority_rank) for name in names]
        priority = (min if self._is_amqp else max)(priorities, key=lambda each: each or 0, default=None)
        options = {"queue": queue, "priority": priority, "task_id": os.urandom(16).hex()}
        self._send_task(PROBE_TASK, (flow, queue, priority_rank, sent_at), options)

    def send_tick(self, apply_async: Callable[..., Any]) -> Any:
        """Ticks are in the highest band, because Redis serves a band of every queue before the next band of any."""
        priority = get_message_priority(PriorityBand.HIGHEST, None, is_amqp=self._is_amqp)
        options = {"queue": self._tick_queue, "exchange": "", "priority": priority, **_PUBLISH_OPTIONS}
        return self._producers.call_with_producer(lambda producer: apply_async(producer=producer, **options))

    def is_ending_process(self) -> bool:
        return compat.is_pool_process_exiting() or state.should_terminate is not None

    def ping(self) -> None:
        self._producers.call_with_producer(lambda producer: producer.connection.ensure_connection(max_retries=0))

    def get_queue(self, name: str) -> Queue:
        return routing.get_queue(self.app, name)

    def close(self) -> None:
        self._producers.close()

    def _get_arguments_and_options(self, message: Message) -> tuple[tuple[Any, ...], dict[str, Any]]:
        name = f"{message.flow}.{message.node}"
        options: dict[str, Any] = {
            "queue": format_worker_queue(message.worker) if message.worker else message.queue,
            "task_id": get_task_id(message),
            "priority": self._get_priority(name, message.priority_rank),
            "argsrepr": f"{message.flow}/{message.key}",  # Flower shows and searches this
            "kwargsrepr": f"lane {message.lane}" if message.lane else "",
        }
        if message.is_isolated:
            options["headers"] = {ISOLATION_HEADER: True}
        if message.kind in (StepKind.LANE, StepKind.MERGE):
            options["shadow"] = f"{name}.{message.kind}"
        if message.time_limit:  # the engine enforces it, so these only override the app's limits
            pool_limit = message.time_limit + _POOL_LIMIT_MARGIN_SECONDS
            options |= {"soft_time_limit": pool_limit, "time_limit": pool_limit}
        arguments: tuple[Any, ...] = message.run_id, message.dispatch_id, message.lane
        if message.packed:
            arguments += (
                [(each.key, each.run_id, each.dispatch_id, each.queue, each.priority_rank) for each in message.packed],
            )
        return arguments, options

    def _make_signature(self, message: Message) -> Signature:
        arguments, options = self._get_arguments_and_options(message)
        name = f"{message.flow}.{message.node}"
        return Signature(name, arguments, options=options, immutable=True, app=self.chord_app)

    def _send_task(self, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        self._producers.call_with_producer(lambda producer: self._publish(producer, name, arguments, options))

    def _publish(self, producer: Producer, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        app, task = self.app, self.app.tasks.get(name)
        options = options | self._get_destination(name, options["queue"])
        # The in-memory backend joins a chord by its stored results.
        options["ignore_result"] = not (self.is_single_process and "chord" in options)
        if task is not None and type(task).apply_async is not Task.apply_async:
            task.apply_async(arguments, producer=producer, **options | _PUBLISH_OPTIONS)
            return
        # What apply_async does, less the routing that is already done and the unused result.
        send_options = {key: options[key] for key in _SEND_OPTION_NAMES if key in options}
        message = app.amqp.create_task_message(
            name=name, args=arguments, create_sent_event=self._sends_events, **options
        )
        declared = vars(producer).setdefault("declared_queues", set())  # kombu would copy the queue to find that out
        declare: list[Queue] | None = [] if options["queue"].name in declared else None
        app.amqp.send_task_message(producer, name, message, declare=declare, **send_options, **_PUBLISH_OPTIONS)
        declared.add(options["queue"].name)

    @cached_property
    def _sends_events(self) -> bool:
        return bool(self.app.conf.task_send_sent_event)

    def _get_route(self, name: str) -> routing.Route:
        if name not in self._routes:
            self._routes[name] = routing.resolve_route(self.app, name)
        return self._routes[name]

    def _get_destination(self, name: str, queue_name: str) -> dict[str, Any]:
        """The configured exchange and routing key apply only if they lead to `queue_name`."""
        route, queue = self._get_route(name), self.get_queue(queue_name)
        if route.queue_name == queue_name and route.publish_options:
            return {"queue": queue, **route.publish_options}
        # RabbitMQ's default exchange and kombu's equivalent deliver to the queue that the routing key names.
        return {"queue": queue, "exchange": "", "routing_key": queue.name}

    def _get_priority(self, name: str, priority_rank: int) -> int | None:
        band = get_band(priority_rank, self._get_top_priority())
        return get_message_priority(band, self._get_route(name).priority, is_amqp=self._is_amqp)

    @cached_property
    def _tick_queue(self) -> Queue:
        return routing.get_tick_queue(self.app)

    @cached_property
    def _is_amqp(self) -> bool:
        return get_driver_type(self.app) == "amqp"
