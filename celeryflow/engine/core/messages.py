"""Builds the messages that announce queued steps."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import batched

from celeryflow.domain.config import RuntimeConfig
from celeryflow.domain.crashes import needs_isolation
from celeryflow.domain.state import Step, StepKind
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.ports import Message
from celeryflow.model.specs import NodeSpec
from celeryflow.store.steps import StepWithRun

_MAX_PACK_SIZE = 16
_MIN_PACKS_PER_SLOT = 8


def get_time_limit(step: Step, options: NodeSpec) -> float | None:
    """A sharded node's time limit applies to each shard, not to its split or merge."""
    return options.time_limit if step.is_lane or not options.sharded else None


def build_message(step: Step, run_key: str, options: NodeSpec, config: RuntimeConfig) -> Message:
    assert step.dispatch_id
    assert step.queue
    return Message(
        step.flow,
        run_key,
        *step.id,
        step.dispatch_id,
        step.queue,
        step.priority_rank,
        step.get_kind(options),
        step.assigned_worker,
        get_time_limit(step, options),
        build_merge_message(step, run_key, options, config) if step.is_lane and step.chord_id else None,
        is_isolated=needs_isolation(step),
    )


def build_merge_message(lane: Step, run_key: str, options: NodeSpec, config: RuntimeConfig) -> Message:
    """The chord's id becomes the node's dispatch id when its last lane ends."""
    assert lane.chord_id
    queue = config.resolve_queue(options.queue, options.site)
    return Message(
        lane.flow, run_key, lane.run_id, lane.node, 0, lane.chord_id, queue, lane.priority_rank, StepKind.MERGE
    )


def build_stored_message(engine: Engine, row: StepWithRun) -> Message:
    options = engine.catalog.get_options(engine.catalog.get_spec(row.step.flow, row.definition))
    return build_message(row.step, row.run_key, options[row.step.node], engine.config)


def pack_messages(messages: Sequence[Message], config: RuntimeConfig) -> list[Message]:
    """Let one message start several runs, if there are so many that every worker slot still gets several messages."""
    groups: defaultdict[tuple[object, ...], list[Message]] = defaultdict(list)
    for message in messages:
        groups[message.flow, message.node, message.queue, message.priority_rank].append(message)
    packs: list[Message] = []
    for group in groups.values():
        slot_count = 0 if group[0].time_limit else config.count_slots(group[0].queue)
        size = max(1, min(_MAX_PACK_SIZE, len(group) // (slot_count * _MIN_PACKS_PER_SLOT))) if slot_count else 1
        packs += (pack[0]._replace(packed=pack[1:]) for pack in batched(group, size, strict=False))
    return packs
