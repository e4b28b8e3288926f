"""Where Celery sends a task, and how it declares a queue."""

from typing import Any, NamedTuple

from celery import Celery
from celery.exceptions import QueueNotFound
from kombu import Exchange, Queue
from kombu.transport.virtual.exchange import STANDARD_EXCHANGE_TYPES

from celeryflow.errors import DefinitionError
from celeryflow.runtime.broker import get_driver_type


class Route(NamedTuple):
    queue_name: str | None  # None if no queue of the app is bound to the exchange and routing key
    publish_options: dict[str, Any]  # the exchange and routing key; empty if the queue is addressed by name
    priority: int | None


def get_queue(app: Celery, name: str) -> Queue:
    """Also creates a queue that `task_queues` lacks, with the arguments that Celery gives to a missing queue."""
    queues = app.amqp.queues
    return queues[name] if name in queues or name in queues.aliases else queues.add(queues.new_missing(name))


def get_tick_queue(app: Celery) -> Queue:
    """Every worker takes ticks, so that no single queue's backlog or absence stops the schedule."""
    name, arguments = f"celeryflow.tick.{app.main or 'celery'}", None
    if uses_quorum_queues(app):  # RabbitMQ cannot change the type of a queue, so each type has its own name
        name, arguments = f"{name}.quorum", {"x-queue-type": "quorum"}
    return app.amqp.queues.add(Queue(name, Exchange(name), name, queue_arguments=arguments))


def uses_quorum_queues(app: Celery) -> bool:
    types = [(queue.queue_arguments or {}).get("x-queue-type") for queue in _get_configured_queues(app)]
    return "quorum" in (*types, app.conf.task_create_missing_queue_type) and get_driver_type(app) == "amqp"


def resolve_route(app: Celery, task_name: str) -> Route:
    """What `apply_async()` would do with the task's attributes and annotations, and with `task_routes`."""
    task = app.tasks.get(task_name)  # None for a node of another version
    attributes = {name: getattr(task, name, None) for name in ("queue", "exchange", "routing_key", "priority")}
    try:
        options = app.amqp.router.route(attributes, task_name, task_type=task)
    except QueueNotFound as error:
        raise DefinitionError(f"Task {task_name!r} cannot be routed: {error}. Add it to task_queues.") from None
    queue, exchange, routing_key = (options.get(name) for name in ("queue", "exchange", "routing_key"))
    return Route(*_find_destination(app, queue, exchange, routing_key), options.get("priority"))


def get_default_queue_name(app: Celery, task_name: str) -> str:
    """The queue of a node that has no `queue=`."""
    route = resolve_route(app, task_name)
    if route.queue_name is None:
        raise DefinitionError(
            f"Task {task_name!r} is routed to an exchange and routing key to which no queue of the app is bound. "
            "Add that queue to task_queues, name it in the route, or give the node queue=."
        )
    return route.queue_name


def _get_configured_queues(app: Celery) -> list[Queue]:
    """Unlike `app.amqp.queues`, which grows as queues are used, these are the same in every process."""
    return list(app.amqp.Queues(app.conf.task_queues).values())


def _find_destination(
    app: Celery, queue: Queue | None, exchange: Exchange | str | None, routing_key: str | None
) -> tuple[str | None, dict[str, Any]]:
    """Apply the defaults of Celery's `send_task_message`, and then the bindings of the app's queues."""
    if queue is None and exchange is None:
        queue = app.amqp.default_queue
    if (exchange and routing_key) or (queue and queue.exchange.type != "direct"):
        if queue and exchange is None:
            exchange, routing_key = queue.exchange, routing_key or queue.routing_key
        exchange_name = getattr(exchange, "name", exchange)
        for candidate in filter(None, [queue, *_get_configured_queues(app)]):
            if routing_key and _is_bound(candidate, exchange_name, routing_key):
                return candidate.name, {"exchange": exchange_name, "routing_key": routing_key}
    return queue and queue.name, {}


def _is_bound(queue: Queue, exchange_name: object, routing_key: str) -> bool:
    if not exchange_name:
        return bool(queue.name == routing_key)
    for binding in (queue, *queue.bindings):
        exchange = binding.exchange
        if exchange and exchange.name == exchange_name and exchange.type in STANDARD_EXCHANGE_TYPES:
            matcher = STANDARD_EXCHANGE_TYPES[exchange.type](None)
            table = [matcher.prepare_bind(queue.name, exchange_name, binding.routing_key, None)]
            if matcher.lookup(table, exchange_name, routing_key, None):
                return True
    return False
