"""The settings of a Celery app that conflict with its flows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from celery import Celery
from kombu.serialization import prepare_accept_content

from celeryflow import durations
from celeryflow.model.specs import FlowSpec
from celeryflow.runtime.routing import uses_quorum_queues
from celeryflow.runtime.tasks import TICK_TASK


@dataclass(frozen=True)
class Conflict:
    message: str
    remedy: str
    is_fatal: bool = False
    prevents_start: bool = False  # a worker refuses to start


def find_conflicts(app: Celery, specs: Sequence[FlowSpec]) -> Iterator[Conflict]:
    conf = app.conf
    if conf.task_always_eager:
        yield Conflict(
            "task_always_eager is on: beat would tick inside itself, and nodes still need a worker.",
            "Switch it off. In tests, use celeryflow.testing.simulate.",
            is_fatal=True,
        )
    if not prepare_accept_content([conf.task_serializer]) <= prepare_accept_content(conf.accept_content):
        yield Conflict(
            f"task_serializer is {conf.task_serializer!r}, which accept_content refuses, so workers drop every node.",
            "Add it to accept_content.",
            is_fatal=True,
            prevents_start=True,
        )
    if conf.task_queue_max_priority is not None and uses_quorum_queues(app):
        yield Conflict(
            f"task_queue_max_priority is {conf.task_queue_max_priority}, which RabbitMQ refuses for quorum queues.",
            "Remove it: quorum queues have priorities without it.",
            is_fatal=True,
            prevents_start=True,
        )
    if not conf.broker_connection_retry:
        yield Conflict("broker_connection_retry is off, so workers exit when the broker restarts.", "Switch it on.")
    nodes = {f"{spec.name}.{name}": node for spec in specs for name, node in spec.nodes.items()}
    tasks = {name: app.tasks[name] for name in (*nodes, TICK_TASK)}
    if throttled := [name for name, task in tasks.items() if task.rate_limit]:
        yield Conflict(
            f"A Celery rate limit delays {_summarize_names(throttled)}, whose messages look lost and are resent.",
            "Keep task_default_rate_limit and task_annotations to your own tasks, and give nodes limit=.",
        )
    inherited = {name: tasks[name].soft_time_limit or tasks[name].time_limit for name in nodes}
    if limited := [name for name, limit in inherited.items() if limit and not nodes[name].time_limit]:
        duration = durations.format_duration(inherited[limited[0]])
        yield Conflict(
            f"Celery's own time limit ends {_summarize_names(limited)} after {duration}.",
            "If that is too soon, give the node or its flow time_limit=, which takes precedence.",
        )


def _summarize_names(names: Sequence[str]) -> str:
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 1 else names[0]
