"""Turns the changed steps and the effects of many runs into one statement for each table."""

import json
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from celeryflow.domain import effects
from celeryflow.domain.conditions import Condition
from celeryflow.domain.config import RuntimeConfig
from celeryflow.domain.state import HistoryRecord, StepState, get_step_values
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.engine.core.messages import build_merge_message, build_message
from celeryflow.engine.core.ports import PostCommitWork
from celeryflow.store.outbox import NewOutboxEntry, OutboxKind
from celeryflow.store.transaction import Transaction

# The process that adds an outbox entry processes it right after its commit. The sweeper does so only after this delay.
OUTBOX_GRACE_SECONDS = 3.0
# The effects that are safe for a run whose version is checked only when it is saved.
VERSION_GUARDED_EFFECTS = (
    effects.SendMessage,
    effects.RequestAdmission,
    effects.EmitEvent,
    effects.WakeDependants,
    effects.SetEdge,
    effects.SetResult,
    effects.RecordHistory,
    effects.ReleaseRunSlot,
)


class EffectWriter:
    def __init__(self, engine: Engine, tx: Transaction, work: PostCommitWork, now: float) -> None:
        self._engine, self._tx, self._work, self._now = engine, tx, work, now
        self.history: list[HistoryRecord] = []
        self._immediate_entries: list[NewOutboxEntry] = []
        self._deferred_entries: list[NewOutboxEntry] = []
        self._steps: list[tuple[Any, ...]] = []
        self._edges: dict[tuple[int, str, str], str] = {}
        self._conditions: list[tuple[int, Condition]] = []
        self._wake_ups: list[tuple[str, str, str | None]] = []
        self._unchecked_runs: defaultdict[str, dict[int, None]] = defaultdict(dict)
        self._idle_runs: set[int] = set()

    def add_run(self, run: LockedRun) -> None:
        results: dict[str, str | None] = {}
        for effect in run.effects:
            if type(effect) is effects.SetResult:
                results[effect.node] = effect.result
            else:
                self._add_effect(run, effect)
        if cleared := [node for node, result in results.items() if result is None]:
            self._tx.steps.clear_results(run.row.id, cleared)
        for step in run.changed_steps.values():
            result = None if step.is_lane else results.get(step.node)
            self._steps.append((*get_step_values(step), run.row.sort_time, result))
        run.changed_steps, run.effects = {}, []

    def add_outbox_entry(
        self, flow: str, kind: OutboxKind, payload: str, *, run_id: int = 0, delay: float | None = None
    ) -> None:
        """With `delay`, the entry is left to a worker's background threads."""
        if delay is None and self._work.is_enabled:
            self._immediate_entries.append(
                NewOutboxEntry(run_id, flow, kind, payload, self._now + OUTBOX_GRACE_SECONDS)
            )
        else:
            self._deferred_entries.append(NewOutboxEntry(run_id, flow, kind, payload, self._now + (delay or 0)))

    def add_event(self, event: effects.EmitEvent, config: RuntimeConfig, run_id: int = 0) -> None:
        if self._engine.may_have_subscriber(event.flow, event.name, config):
            payload = json.dumps({"name": event.name, "at": self._now, **event.details})
            self.add_outbox_entry(event.flow, OutboxKind.EVENT, payload, run_id=run_id, delay=0)

    def write(self, version: int | None = None) -> None:
        """With `version`, write only for the runs that were saved as that version."""
        tx = self._tx
        if self._steps:
            tx.steps.save(self._steps, version)
        if self._edges:
            tx.runs.save_edges([(*edge, state) for edge, state in self._edges.items()], version)
        self._write_conditions()
        if self.history:
            tx.history.add(self.history, version)
        if self._idle_runs:
            tx.constraints.release_idle_run_slots(self._idle_runs)
        for flow, run_ids in self._unchecked_runs.items():
            self.add_outbox_entry(flow, OutboxKind.CHECK_DEPENDENCIES, json.dumps(list(run_ids)))
        if self._immediate_entries:
            self._work.outbox_entries.append(tx.outbox.add(self._immediate_entries, version))
        if self._deferred_entries:
            tx.outbox.add(self._deferred_entries, version)
        if self._wake_ups:
            self._work.outbox_entries.append(tx.outbox.add_wake_ups(self._wake_ups, self._now + OUTBOX_GRACE_SECONDS))

    def _add_effect(self, run: LockedRun, effect: effects.Effect) -> None:
        tx, row, snapshot = self._tx, run.row, run.snapshot
        match effect:
            case effects.SetEdge():
                self._edges[row.id, effect.source, effect.target] = effect.state
            case effects.SendMessage():
                step = snapshot.steps.get(effect.step)  # a later transition may have dequeued it
                if step and step.state == StepState.QUEUED and step.dispatch_id == effect.dispatch_id:
                    self._work.messages.append(
                        build_message(step, row.key, snapshot.options[step.node], snapshot.config)
                    )
            case effects.WakeDependants():
                nodes: Collection[str | None] = effect.nodes or (None,)
                self._wake_ups += [(row.flow, row.key, node) for node in nodes]
            case effects.EmitEvent():
                self.add_event(effect, snapshot.config, row.id)
            case effects.RequestAdmission():
                self._work.admission_requests.add(effect)
            case effects.RecordHistory():
                self.history.append(effect.record)
            case effects.StartChord():
                merge = build_merge_message(effect.lane, row.key, snapshot.options[effect.lane.node], snapshot.config)
                self._work.chords.append((merge, effect.lane_count))
            case effects.ReleaseRunSlot():
                self._idle_runs.add(row.id)
            case effects.CheckDependencies():
                self._unchecked_runs[row.flow][row.id] = None
            case effects.SupersedeOlderRuns():
                self.add_outbox_entry(row.flow, OutboxKind.SUPERSEDE, str(row.id))
            case effects.AddCondition():
                self._conditions.append((row.id, effect.condition))
            case effects.UpdateCondition():
                tx.conditions.update(effect.dependency)
            case effects.DeleteCondition():
                tx.conditions.delete(effect.id)
            case effects.DeleteNodeConditions():
                self._write_conditions()
                tx.conditions.delete_of_nodes(row.id, effect.nodes, include_met=effect.include_met)
            case effects.DiscardNotifications():
                tx.conditions.delete_notifications(row.flow, row.key, effect.names)
            case effects.ResetShards():
                tx.steps.delete_lanes(row.id, effect.node)
                (tx.shards.reset_unsucceeded if effect.keep_succeeded else tx.shards.delete)(row.id, effect.node)
            case effects.RevokeAttempt():
                tx.steps.add_revoked(effect.step)
            case effects.ClearAlerts():
                tx.system.clear_alerts_of_run(row.id)
            case _:
                raise TypeError(f"{effect!r} has no handler.")

    def _write_conditions(self) -> None:
        if self._conditions:
            self._tx.conditions.add(self._conditions)
            self._conditions = []
