"""The public views of a run's nodes, shards and history."""

from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any, overload

from celeryflow import values
from celeryflow.domain.config import get_worker_name
from celeryflow.domain.reports import ShardRow
from celeryflow.domain.state import HistoryRecord, RunRow, Step
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.runs.results import get_codecs
from celeryflow.errors import InvalidInput
from celeryflow.model.specs import FlowSpec
from celeryflow.states import NodeState

_PAGE_SIZE = 1_000
_LANE_PRECEDENCE = ("running", "queued", "retrying")


@overload
def to_datetime(seconds: float) -> datetime: ...
@overload
def to_datetime(seconds: None) -> None: ...
def to_datetime(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


@dataclass(frozen=True)
class ShardStatus:
    index: int
    state: NodeState
    attempts: int
    error: str | None
    item: Any
    result: Any
    site: str | None


def _decode_for_status(codec: values.Codec, text: str | None) -> Any:
    """A shard may have failed because its item cannot be decoded, and its status must still be readable."""
    try:
        return codec.decode(text or "null")
    except InvalidInput:
        return values.decode_plain(text or "null")


class Shards(Sequence[ShardStatus]):
    """A node's shards, read a page at a time. Counting does not read those that succeeded."""

    def __init__(self, engine: Engine, node: Step) -> None:
        self._inspection, self._node = engine.inspection, node
        self._codecs = get_codecs(engine, node.flow, node.node)
        self.total = node.shard_count or 0

    @cached_property
    def counts(self) -> dict[NodeState, int]:
        counts = dict.fromkeys(map(NodeState, ("pending", "running", "retrying", "failed", "skipped")), 0)
        for state, count in self._inspection.count_unsucceeded_shards(self._node) if self.total else ():
            counts[self._get_state(state)] = counts.get(self._get_state(state), 0) + count
        return {NodeState.SUCCEEDED: self.total - sum(counts.values()), **counts}

    @property
    def succeeded(self) -> int:
        return self.counts[NodeState.SUCCEEDED]

    @property
    def failed(self) -> int:
        return self.counts[NodeState.FAILED]

    def failures(self, most: int = 100) -> list[ShardStatus]:
        return [self._make_status(row) for row in self._inspection.get_failed_shards(self._node, most)]

    def _get_masked_item(self, index: int) -> Any:
        row = self._inspection.get_shards(self._node, index, 1).first
        return row and self._codecs.item.decode_masked(row.item)

    def __len__(self) -> int:
        return self.total

    @overload
    def __getitem__(self, index: int) -> ShardStatus: ...
    @overload
    def __getitem__(self, index: slice) -> list[ShardStatus]: ...
    def __getitem__(self, index: int | slice) -> ShardStatus | list[ShardStatus]:
        selected = range(self.total)[index]
        if isinstance(selected, int):
            return self._read_page(selected, 1)[0]
        return (
            self._read_page(selected.start, len(selected)) if selected.step == 1 else [self[each] for each in selected]
        )

    def __iter__(self) -> Iterator[ShardStatus]:
        for start in range(0, self.total, _PAGE_SIZE):
            yield from self._read_page(start, _PAGE_SIZE)

    def __repr__(self) -> str:
        return f"<{self.total} shards: {', '.join(f'{n} {state}' for state, n in self.counts.items() if n)}>"

    def _read_page(self, start: int, limit: int) -> list[ShardStatus]:
        return [self._make_status(row) for row in self._inspection.get_shards(self._node, start, limit)]

    def _get_state(self, stored: str) -> NodeState:
        state = NodeState(stored)
        return NodeState.CANCELLED if NodeState(_to_public_state(self._node.state)).ended and not state.ended else state

    def _make_status(self, row: ShardRow) -> ShardStatus:
        attempts = row.attempt - (row.state in ("pending", "retrying"))
        item = _decode_for_status(self._codecs.item, row.item)
        result = _decode_for_status(self._codecs.shard_result, row.result)
        return ShardStatus(row.number, self._get_state(row.state), attempts, row.error, item, result, row.site or None)


@dataclass(frozen=True)
class NodeStatus:
    name: str
    state: NodeState
    attempts: int
    generation: int = 1
    error: str | None = None
    shards: Shards | None = None  # None unless the node is a split
    started_at: datetime | None = None  # of its latest attempt; for a split, of the one that yielded its items
    ended_at: datetime | None = None
    worker: str | None = None
    task_id: str | None = None


def _to_public_state(state: str) -> str:
    return {"parked": "waiting", "sharding": "running"}.get(state, state)


class Nodes(Mapping[str, NodeStatus]):
    """Each lookup queries the database; items() and values() read all nodes in one query."""

    def __init__(self, engine: Engine, run: RunRow, spec: FlowSpec) -> None:
        self._engine, self._run, self._spec = engine, run, spec

    def __getitem__(self, name: str) -> NodeStatus:
        self._spec.check_node_name(name, self._run.key, KeyError)
        return self._make_status(name, self._engine.inspection.get_steps(self._run.id, name).rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self._spec.nodes)

    def __len__(self) -> int:
        return len(self._spec.nodes)

    def items(self) -> ItemsView[str, NodeStatus]:
        return self._read_all().items()

    def values(self) -> ValuesView[NodeStatus]:
        return self._read_all().values()

    def __repr__(self) -> str:
        return repr({name: str(node.state) for name, node in self.items()})

    def _read_all(self) -> dict[str, NodeStatus]:
        by_node: dict[str, list[Step]] = {name: [] for name in self._spec.nodes}
        for step in self._engine.inspection.get_steps(self._run.id):
            by_node[step.node].append(step)
        return {name: self._make_status(name, rows) for name, rows in by_node.items()}

    def _make_status(self, name: str, rows: list[Step]) -> NodeStatus:
        if not rows:  # pruning removes only those that succeeded
            return NodeStatus(name, NodeState.SUCCEEDED, 0)
        step, lanes = rows[0], {lane.state for lane in rows[1:]}
        state = _to_public_state(step.state)
        if step.state == "sharding":
            state = next((each for each in _LANE_PRECEDENCE if each in lanes), "waiting").replace("queued", "running")
        has_split = step.shard_count is not None
        split_started_at = self._engine.inspection.get_split_start(self._run.id, name).first if has_split else None
        return NodeStatus(
            name,
            NodeState(state),
            step.attempt - (step.started_at is None),
            step.generation,
            step.error if step.state != "pending" else None,
            Shards(self._engine, step) if self._spec.nodes[name].sharded and not self._run.pruned else None,
            to_datetime(split_started_at or step.started_at),
            to_datetime(step.ended_at),
            step.worker and get_worker_name(step.worker),
            step.dispatch_id,
        )


@dataclass(frozen=True)
class HistoryEntry:
    kind: str  # attempt, wait or action
    what: str  # how the attempt ended, what was waited for, or what was done
    at: datetime
    until: datetime | None = None
    node: str | None = None
    shard: int | None = None
    generation: int | None = None
    attempt: int | None = None
    detail: str | None = None
    traceback: str | None = field(default=None, repr=False)
    by: str | None = None  # the operator, or the worker
    task_id: str | None = None

    @property
    def duration(self) -> timedelta | None:
        return self.until - self.at if self.until else None

    @classmethod
    def from_record(cls, record: HistoryRecord) -> HistoryEntry:
        subject = record.node, record.shard, record.generation, record.attempt
        by = get_worker_name(record.actor) if record.actor and record.kind == "attempt" else record.actor
        at, until = to_datetime(record.at), to_datetime(record.until)
        return cls(record.kind, record.what, at, until, *subject, record.detail, record.traceback, by, record.task_id)


def build_history(
    engine: Engine, run: RunRow, get_wait_kind: Callable[[Step], str], stored: Iterable[HistoryRecord] | None = None
) -> list[HistoryEntry]:
    """Combine the stored records with those that the steps imply: a success writes no record of its own."""
    make_record = partial(HistoryRecord, run.id, run.flow)
    records = [make_record("action", "start", run.created_at, detail=run.backfill_id and "backfill")]
    records += engine.inspection.get_history(run.id) if stored is None else stored
    for step in engine.inspection.get_steps(run.id):
        if step.is_lane or (entered_at := step.state_entered_at) is None:
            continue
        details: dict[str, Any] = {"node": step.node, "generation": step.generation, "attempt": step.attempt}
        if step.state in ("waiting", "retrying", "parked", "queued"):
            records.append(make_record("wait", get_wait_kind(step), entered_at, **details))
        elif step.started_at and step.state in ("running", "succeeded", "skipped"):
            if entered_at < step.started_at:
                records.append(make_record("wait", "queue", entered_at, step.started_at, detail=step.queue, **details))
            details |= {"until": step.ended_at, "actor": step.worker, "task_id": step.dispatch_id}
            records.append(make_record("attempt", str(step.state), step.started_at, **details))
    return [HistoryEntry.from_record(record) for record in sorted(records, key=lambda record: record.at)]
