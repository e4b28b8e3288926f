"""A node, its shards and its merge go where Celery sends a plain task with the same name and options."""

import json
from base64 import b64decode
from contextlib import contextmanager

import pytest
from celery import Celery, Task
from celery.app.task import Context
from hypothesis import given, settings
from hypothesis import strategies as st
from kombu import Exchange, Queue, binding

from celeryflow import CeleryFlow, DefinitionError
from celeryflow.domain.state import StepKind
from celeryflow.engine.core.ports import Message
from tests.harness import Redis

TASK_NAME = "billing.charge"
QUEUE_NAMES = ["default", "urgent", "video", "feeds", "audit"]

destinations = st.sampled_from(
    [
        *({"queue": name} for name in QUEUE_NAMES),
        {"exchange": "media", "routing_key": "video"},
        {"exchange": "media", "routing_key": "audit"},
        {"exchange": "topics", "routing_key": "feed.import"},
        {"queue": "feeds", "routing_key": "feed.import"},
        {"queue": "urgent", "exchange": "media", "routing_key": "video"},
        {"queue": "video", "exchange": "media", "routing_key": "video"},
        {"queue": "urgent", "priority": 6},
        {"routing_key": "feed.import"},
    ]
)


@st.composite
def routes(draw):
    destination = draw(destinations)

    def route_by_task(name, args, kwargs, options, task=None):
        return dict(destination) if task.name == TASK_NAME else None

    return draw(st.sampled_from([None, {TASK_NAME: destination}, {"billing.*": destination}, [route_by_task]]))


@pytest.fixture(scope="module")
def redis():
    with Redis() as server:
        yield server


@contextmanager
def create_app(redis, task_routes=None, annotation=None, base_queue=None, default_exchange_type="direct"):
    media, topics = Exchange("media"), Exchange("topics", "topic")
    default_exchange = topics if default_exchange_type == "topic" else Exchange("default")
    task_class = type("Base", (Task,), {"queue": base_queue} if base_queue else {})
    with Celery("shop", broker=redis.url, task_cls=task_class, set_as_current=False) as app:
        app.conf.update(
            task_default_queue="default",
            task_routes=task_routes,
            task_annotations=annotation and {TASK_NAME: annotation},
            task_queues=[
                Queue("default", default_exchange, "default"),
                Queue("urgent", Exchange("urgent"), "urgent"),
                Queue("video", media, "video"),
                Queue("feeds", topics, "feed.#"),
                Queue("audit", Exchange("audit"), "audit", bindings=[binding(media, "audit")]),
            ],
        )
        redis.flush()
        with app.connection_for_write() as connection:
            for queue in app.amqp.queues.values():
                queue(connection.default_channel).declare()
        yield app


def pop_messages(redis):
    """Map the Redis list of each message, which names its queue and priority, to the message."""
    return {key: json.loads(redis.client.rpop(key)) for key in redis.client.scan_iter(_type="list")}


def get_node_destinations(app, redis, **options):
    """The queue that the engine records, and the Redis lists of the node, a shard and the merge."""
    with CeleryFlow(app) as flows:
        flow = flows.flow("billing")
        flow.split(lambda: [1], name="charge", **options).shard(lambda item: item)
        queue, dispatcher = flow.code.spec.nodes["charge"].queue, flows.runtime.dispatcher
        node = Message("billing", "key", 1, "charge", 0, "dispatch-id", queue, 0)
        merge = node._replace(dispatch_id="chord", kind=StepKind.MERGE)

        dispatcher.send([node])
        node_lists = set(pop_messages(redis))
        dispatcher.send_chord(merge, 1, [node._replace(lane=1, kind=StepKind.LANE, merge=merge)])
        shard_messages = pop_messages(redis)
        _, _, embedded = json.loads(b64decode(next(iter(shard_messages.values()))["body"]))
        context = Context(id="chord-1", group="chord", group_index=0, chord=embedded["chord"])
        dispatcher.chord_app.backend.on_chord_part_return(context, "SUCCESS", None)
        return queue, [node_lists, set(shard_messages), set(pop_messages(redis))]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    task_routes=routes(),
    annotation=st.none() | destinations,
    base_queue=st.sampled_from([None, None, "urgent"]),
    default_exchange_type=st.sampled_from(["direct", "topic"]),
)
def test_node_shards_and_merge_follow_plain_task(redis, **configuration):
    with create_app(redis, **configuration) as app:
        app.task(name=TASK_NAME, shared=False)(do_nothing).delay()
        expected_lists = set(pop_messages(redis))

    with create_app(redis, **configuration) as app:
        if expected_lists:  # otherwise Celery drops the task
            queue, lists = get_node_destinations(app, redis)
            assert lists == [expected_lists] * 3
            assert queue in {name.partition("\x06")[0] for name in expected_lists}


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(task_routes=routes(), annotation=st.none() | destinations, queue=st.sampled_from([*QUEUE_NAMES, "missing"]))
def test_queue_option_overrides_routes_and_annotations(redis, task_routes, annotation, queue):
    with create_app(redis, task_routes, annotation) as app:
        _, lists = get_node_destinations(app, redis, queue=queue)

    assert [{name.partition("\x06")[0] for name in names} for names in lists] == [{queue}] * 3


def test_route_that_reaches_no_queue_is_refused(redis):
    task_routes = {TASK_NAME: {"exchange": "media", "routing_key": "unbound"}}
    with create_app(redis, task_routes) as app, pytest.raises(DefinitionError, match="no queue of the app is bound"):
        get_node_destinations(app, redis)


def do_nothing():
    pass
