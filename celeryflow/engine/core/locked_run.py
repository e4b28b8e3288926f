"""A run inside a transaction. It feeds events to the state machine, and loads the steps that they turn out to need."""

from collections.abc import Collection, Iterable
from copy import replace
from itertools import count
from random import Random
from typing import Any

from celeryflow.domain.effects import Effect, EmitEvent, RecordHistory, ReleaseRunSlot
from celeryflow.domain.snapshot import MissingSteps, RunSnapshot, Transition
from celeryflow.domain.state import IN_FLIGHT, HistoryRecord, RunRow, Step, StepId, StepKey
from celeryflow.domain.transitions import RunEvent, apply_event
from celeryflow.store.transaction import Transaction


class LockedRun:
    def __init__(
        self, tx: Transaction, snapshot: RunSnapshot, now: float, random: Random, unsaved: dict[int, LockedRun]
    ) -> None:
        """The run adds itself to `unsaved` when it changes."""
        self._tx, self._now, self._random, self._unsaved = tx, now, random, unsaved
        self.snapshot, self.spec = snapshot, snapshot.spec
        self.changed_steps: dict[StepKey, Step] = {}
        self.effects: list[Effect] = []

    @property
    def row(self) -> RunRow:
        return self.snapshot.run

    def apply(self, event: RunEvent) -> None:
        for miss_count in count():
            result = apply_event(self.snapshot, event, self._now, self._random)
            if isinstance(result, Transition):
                self.accept(result)
                return
            self._load_missing(result, miss_count)

    def accept(self, transition: Transition) -> None:
        snapshot = self.snapshot
        snapshot.run = transition.run
        snapshot.steps |= transition.steps
        self.changed_steps |= transition.steps
        self.effects += transition.effects
        if self.spec.max_active_runs and ReleaseRunSlot() in transition.effects:
            snapshot.is_admitted = False
        for node, lanes in transition.lanes.items():
            for key in snapshot.lanes.get(node, [])[len(lanes) :]:
                del snapshot.steps[key]
                self.changed_steps.pop(key, None)
            snapshot.lanes[node] = lanes
        self._unsaved[transition.run.id] = self

    def update(self, **columns: Any) -> None:
        """Set flags and counters of the run on which no transition follows."""
        self.accept(Transition(replace(self.row, **columns), {}, {}, []))

    def record_action(self, what: str, actor: str, detail: str | None = None, node: str | None = None) -> None:
        record = HistoryRecord(
            self.row.id, self.row.flow, "action", what, self._now, None, node, detail=detail, actor=actor
        )
        self.accept(Transition(self.row, {}, {}, [RecordHistory(record)]))

    def emit_event(self, name: str, **details: object) -> None:
        self.accept(Transition(self.row, {}, {}, [EmitEvent(name, self.row.flow, {"key": self.row.key, **details})]))

    def find_claimed(self, claimed: Step) -> Step | None:
        """Return the current state of a step that was locked with the run, if it still has the token of `claimed`."""
        step = self.snapshot.steps.get(claimed.key)
        return step if step and step.token == claimed.token else None

    def get_nodes(self, names: Iterable[str]) -> list[Step]:
        keys = list(map(StepKey, names))
        self._load(keys)
        return [self.snapshot.steps[key] for key in keys]

    def add_steps(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if self.snapshot.steps.setdefault(step.key, step) is step:
                self.snapshot.is_admitted |= step.state in IN_FLIGHT

    def _load(self, keys: Collection[StepKey]) -> None:
        if missing := [StepId(self.row.id, *key) for key in keys if key not in self.snapshot.steps]:
            self.add_steps(self._tx.steps.lock(missing))

    def _load_missing(self, missing: MissingSteps, miss_count: int) -> None:
        """Each further miss loads more than it needs, which bounds how often a long cascade is computed again."""
        if missing.lanes_of:
            every_node = bool(self.snapshot.lanes)
            lanes = self._tx.steps.lock_lanes(self.row.id, None if every_node else missing.lanes_of).rows
            self.add_steps(lanes)
            found: dict[str, list[StepKey]] = {
                node: [] for node in (self.spec.nodes if every_node else [missing.lanes_of])
            }
            for key in sorted(lane.key for lane in lanes):
                found[key.node].append(key)
            self.snapshot.lanes = found | self.snapshot.lanes
            return
        names = frontier = {key.node for key in missing.keys}
        for _ in range(min(2**miss_count - 1, len(self.spec.nodes))):
            frontier = {child for name in frontier for child in self.spec.children[name]} - names
            names |= frontier
        self._load({*missing.keys, *map(StepKey, names)})
        if absent := [key for key in missing.keys if key not in self.snapshot.steps]:
            raise LookupError(f"Run {self.row.flow}/{self.row.key} has no rows for the steps {absent}.")
