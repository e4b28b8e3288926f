"""The interfaces through which the engine reaches the broker, Redis and the clock."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from celeryflow.domain.effects import RequestAdmission
from celeryflow.domain.state import RunRow, StepKind
from celeryflow.store.outbox import OutboxEntry
from celeryflow.store.statement import Statement


class Message(NamedTuple):
    """A hint that a step is queued. Losing or duplicating one changes no result."""

    flow: str
    key: str
    run_id: int
    node: str
    lane: int
    dispatch_id: str
    queue: str
    priority_rank: int
    kind: StepKind = StepKind.NODE
    worker: str | None = None  # the worker to which the step is assigned
    time_limit: float | None = None
    merge: Message | None = None  # for a lane, the body of its chord
    packed: tuple[Message, ...] = ()  # for the same node in other runs; the receiver executes or forwards them
    is_isolated: bool = False  # no other node may run in the process meanwhile


@dataclass(slots=True)
class PostCommitWork:
    """What a transaction leaves to be done once it has committed."""

    is_enabled: bool  # False if this process does not see the commit
    messages: list[Message] = field(default_factory=list)
    chords: list[tuple[Message, int]] = field(default_factory=list)  # each merge, with its lane count
    outbox_entries: list[Statement[OutboxEntry]] = field(default_factory=list)
    admission_requests: set[RequestAdmission] = field(default_factory=set)
    ended_runs: dict[int, RunRow] = field(default_factory=dict)
    packs_messages: bool = False
    has_notified: bool = False
    broker_error: str | None = None

    def discard_runs(self, run_ids: Collection[int]) -> None:
        if run_ids:
            self.messages = [message for message in self.messages if message.run_id not in run_ids]
            self.ended_runs = {run_id: run for run_id, run in self.ended_runs.items() if run_id not in run_ids}


class Dispatcher(Protocol):
    @property
    def connected(self) -> bool:
        """False in a process that leaves the sending to a worker's sweeper."""

    @property
    def is_single_process(self) -> bool:
        """True if one process serves every queue and site."""

    def send(self, messages: Sequence[Message]) -> None:
        """Raise Unavailable if any message may not have been sent."""

    def send_chord(self, merge: Message, size: int, lanes: Sequence[Message]) -> None:
        """Start a chord of `size` lanes. Those missing from `lanes` are parked, and join it through `send`."""

    def send_probe(self, flow: str, queue: str, priority_rank: int, sent_at: float) -> None: ...

    def is_ending_process(self) -> bool:
        """Return whether a SystemExit came from the worker rather than from a node."""


class Locks(Protocol):
    """Correctness never depends on them: if they are unavailable, work continues."""

    def lock_keys(self, flow: str, keys: Sequence[str]) -> AbstractContextManager[object]: ...

    def acquire(self, name: str, seconds: float | None, holder: str = "") -> bool:
        """Return True if the lock was free, or `holder` already had it. Raise Unavailable."""

    def release(self, name: str) -> None: ...


class CompletionNotifier(Protocol):
    """Wakes one `run.wait()` early. A notification may be lost, and is only a hint to read the database."""

    def notify(self, name: str) -> None: ...

    def wait(self, name: str, seconds: float) -> bool: ...


class Clock(Protocol):
    def now(self) -> float: ...


class Timers(Protocol):
    def call_if_slower(self, seconds: float, callback: Callable[[], None]) -> AbstractContextManager[object]:
        """Call `callback` from another thread if the block lasts `seconds`. Exiting waits for it to return."""
