"""One transaction on runs: lock and load them, apply events, write the transitions, and start the post-commit work."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from copy import replace

from celeryflow.domain.effects import EmitEvent, RequestAdmission
from celeryflow.domain.snapshot import RunSnapshot, Transition
from celeryflow.domain.state import HistoryRecord, RunRow, Step, StepId, StepKey
from celeryflow.domain.transitions import RunEvent, apply_event
from celeryflow.engine.core.effect_writer import VERSION_GUARDED_EFFECTS, EffectWriter
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.engine.core.ports import Message, PostCommitWork
from celeryflow.store.failures import RunLost
from celeryflow.store.outbox import OutboxKind
from celeryflow.store.statement import Statement


class UnitOfWork:
    """A context manager. Leaving it without an exception commits."""

    def __init__(
        self, engine: Engine, *, durable: bool = True, connection: object = None, sees_commit: bool = False
    ) -> None:
        """`connection` is a driver connection in a transaction that its owner commits later.

        The post-commit work is then left to the sweeper, unless the caller `sees_commit` and runs the hooks itself.
        """
        self.engine, self.now, self.config = engine, engine.clock.now(), engine.config
        self.tx = (
            engine.database.transaction(durable=durable) if connection is None else engine.database.join(connection)
        )
        self.runs: dict[int, LockedRun] = {}
        self.work = PostCommitWork(is_enabled=connection is None or sees_commit)
        # Only for a transaction whose lock a claim waits for when its message overtakes the commit.
        self.publishes_before_commit = False
        self._commits = connection is None
        self._version = engine.random.getrandbits(53)
        self._writer = EffectWriter(engine, self.tx, self.work, self.now)
        self._unsaved: dict[int, LockedRun] = {}
        self._unverified: dict[int, Step] = {}  # the claimed step of each run that was not locked but prefetched
        self._verified: Statement[int] | None = None

    def lock_run(self, run_id: int, steps: Collection[StepKey] = ()) -> LockedRun:
        """Lock a run, and these of its steps in the same round trip."""
        if run_id not in self.runs:
            self.lock_runs({run_id: steps})
        if run_id not in self.runs:
            raise RunLost(f"There is no run with the id {run_id}: a database failover or restore has lost it.")
        return self.runs[run_id]

    def lock_runs(self, steps_by_run: Mapping[int, Collection[StepKey]], *, skip_locked: bool = False) -> None:
        """Add to `runs` those that exist. Only the holder of the lineage lock may wait for more than one run."""
        locked = self.tx.runs.lock(steps_by_run.keys(), skip_locked=skip_locked)
        run_ids = [row.id for row, _ in locked] if skip_locked else steps_by_run
        ids = [StepId(run_id, *key) for run_id in run_ids for key in steps_by_run[run_id]]
        steps = self.tx.steps.lock(ids) if ids else ()
        for row, config_version in locked:
            self.config = self.engine.get_config_as_of(config_version, self.tx)
            self.add_run(row)
        for step in steps:
            if step.run_id in self.runs:
                self.runs[step.run_id].add_steps([step])

    def add_run(self, row: RunRow) -> LockedRun:
        """Add a run that this transaction has locked or created."""
        return self._add_snapshot(self.engine.catalog.make_snapshot(row, self.config))

    def apply_unlocked(self, snapshot: RunSnapshot, claimed: Step, event: RunEvent) -> LockedRun | None:
        """Apply an event to a prefetched snapshot. It is written only if the run and the token are still unchanged.

        Return None if the transition needs more than the snapshot offers. After the commit, ask `has_conflict`.
        """
        transition = apply_event(snapshot, event, self.now, self.engine.random)
        if not isinstance(transition, Transition) or snapshot.config.version != self.config.version:
            return None
        if not all(isinstance(effect, VERSION_GUARDED_EFFECTS) for effect in transition.effects):
            return None
        self._unverified[snapshot.run.id] = claimed
        run = self._add_snapshot(replace(snapshot, steps=snapshot.steps.copy()))
        run.accept(transition)
        return run

    def has_conflict(self, run_id: int) -> bool:
        return run_id in self._unverified and self._verified is not None and run_id not in self._verified.rows

    def is_unverified(self, run_id: int) -> bool:
        return run_id in self._unverified

    def record_action(self, flow: str, what: str, actor: str, detail: str | None = None, run_id: int = 0) -> None:
        self.record_history(HistoryRecord(run_id, flow, "action", what, self.now, detail=detail, actor=actor))

    def record_history(self, record: HistoryRecord) -> None:
        self._writer.history.append(record)

    def add_outbox_entry(self, flow: str, kind: OutboxKind, payload: str, *, delay: float | None = None) -> None:
        self._writer.add_outbox_entry(flow, kind, payload, delay=delay)

    def emit_event(self, name: str, flow: str, **details: object) -> None:
        config = self.engine.get_config_as_of(self.tx.system.get_config_version().one, self.tx)
        self._writer.add_event(EmitEvent(name, flow, details), config)

    def request_admission(self) -> None:
        self.work.admission_requests.add(RequestAdmission())

    def defer_messages(self, messages: Iterable[Message], delay: float) -> None:
        """Leave the sending to the sweeper."""
        run_ids: defaultdict[str, set[int]] = defaultdict(set)
        for message in messages:
            run_ids[message.flow].add(message.run_id)
        for flow, ids in run_ids.items():
            self.add_outbox_entry(flow, OutboxKind.SEND, json.dumps([self.now, sorted(ids)]), delay=delay)

    def flush(self) -> None:
        """Add the statements for all changes so far, so that later queries in the transaction see them."""
        self._flush_runs()
        self._writer.write()
        self._writer = EffectWriter(self.engine, self.tx, self.work, self.now)

    def __enter__(self) -> UnitOfWork:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._flush_runs()
                self._defer_unsendable()
                self._writer.write()
                if self.publishes_before_commit and (self.work.messages or self.work.ended_runs):
                    self.tx.commit_callback = self._publish_before_commit
        except BaseException as error:
            error_type = type(error)
            raise
        finally:
            self._unsaved.clear()  # a reference cycle
            self.tx.__exit__(error_type)
        if error_type is None and self._commits:
            self.run_post_commit_hooks()

    def run_post_commit_hooks(self) -> None:
        self.work.discard_runs(set(filter(self.has_conflict, self._unverified)))
        for hook in self.engine.post_commit_hooks:
            hook(self.engine, self.work)

    def _add_snapshot(self, snapshot: RunSnapshot) -> LockedRun:
        run = self.runs[snapshot.run.id] = LockedRun(self.tx, snapshot, self.now, self.engine.random, self._unsaved)
        return run

    def _flush_runs(self) -> None:
        if not self._unsaved:
            return
        locked = [run for run_id, run in self._unsaved.items() if run_id not in self._unverified]
        prefetched = [run for run_id, run in self._unsaved.items() if run_id in self._unverified]
        self._unsaved.clear()
        if prefetched:
            rows = [(run.row, self._unverified[run.row.id]) for run in prefetched]
            config_version, is_batch = prefetched[0].snapshot.config.version, len(self.runs) > 1
            self._verified = self.tx.runs.save_if_unchanged(rows, self._version, config_version, skip_locked=is_batch)
            writer = EffectWriter(self.engine, self.tx, self.work, self.now)
            for run in prefetched:
                writer.add_run(run)
            writer.write(self._version)
        if locked:
            self.tx.runs.save([run.row for run in locked], self._version)
            for run in locked:
                self._writer.add_run(run)
        for run in (*locked, *prefetched):
            run.row.version = self._version
            if run.row.ended_at == self.now:
                self.work.ended_runs[run.row.id] = run.row

    def _defer_unsendable(self) -> None:
        work, engine = self.work, self.engine
        own_flows = engine.catalog.names if work.is_enabled and engine.dispatcher.connected else ()
        if unsendable := [message for message in work.messages if message.flow not in own_flows]:
            self.defer_messages(unsendable, 0)
            work.messages = [message for message in work.messages if message.flow in own_flows]
            work.chords = [(merge, lane_count) for merge, lane_count in work.chords if merge.flow in own_flows]

    def _publish_before_commit(self) -> None:
        if self._verified is None or len(self._verified.raw_rows) == len(self._unverified):
            self.engine.publish_before_commit(self.engine, self.work)
