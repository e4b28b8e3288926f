"""Runs the jobs that finish whatever a crash left undone. They are independent, and correct even with two sweepers."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from celeryflow.engine import effects
from celeryflow.engine.core import flow_errors, job_heartbeats
from celeryflow.engine.core.engine import Engine, log
from celeryflow.engine.maintenance import deadlines, leases, queue_monitor, retention, workers
from celeryflow.engine.runs import admission, conditions
from celeryflow.errors import DefinitionError, Unavailable
from celeryflow.model.code import FlowCode

_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 50, 1_000
_LEADER_LEASE_SECONDS = 2.0
_PRUNE_INTERVAL_SECONDS = 3600.0


@dataclass
class MaintenanceJob:
    name: str
    function: Callable[[int], int | None]  # takes a batch size, and returns the number of items that it found
    idle_interval: float
    due_at: float = 0.0
    batch_size: int = _MIN_BATCH_SIZE

    def run(self, now: float) -> int:
        """While the job finds work it is due again at once, and a full batch doubles the next."""
        self.due_at = now + self.idle_interval
        item_count = self.function(self.batch_size) or 0
        if item_count:
            self.due_at = now
        self.batch_size = (
            min(self.batch_size * 2, _MAX_BATCH_SIZE) if item_count >= self.batch_size else _MIN_BATCH_SIZE
        )
        return item_count


class Sweeper:
    def __init__(self, engine: Engine, worker_id: str, may_expire_leases: Callable[[], bool]) -> None:
        self._engine, self._worker_id, self._may_expire_leases = engine, worker_id, may_expire_leases
        self._lock_scope = ""
        self._is_leader, self._next_election_at, self._has_set_sentinel = False, 0.0, False
        self._pruning: Iterator[int] = iter(())
        self._next_prune_at, self._registered_config_version = 0.0, -1.0
        self._jobs_of_every_worker = [
            MaintenanceJob("definitions", lambda _: self._register_definitions(), 1.0),
            # Only the worker that started last publishes, and it need not be the leader.
            MaintenanceJob("calendars", lambda _: self._publish_calendars(), 5.0),
            # The leader may have started too recently to expire leases.
            MaintenanceJob("leases", self._revoke_expired_attempts, 2.0),
        ]
        self.jobs = [
            MaintenanceJob("outbox", partial(effects.process_due_entries, engine), 0.2),
            MaintenanceJob("timers", partial(conditions.fire_timers, engine), 0.2),
            MaintenanceJob("leases", self._revoke_expired_attempts, 0.4),
            MaintenanceJob("revoked attempts", lambda _: leases.terminate_revoked_sessions(engine), 1.0),
            MaintenanceJob("admission", lambda _: admission.admit_if_any_parked(engine), 0.4),
            MaintenanceJob("deadlines", partial(deadlines.report_late_runs, engine), 0.6),
            MaintenanceJob("uncreated runs", lambda _: deadlines.report_all_uncreated(engine), 2.0),
            MaintenanceJob("flow errors", lambda _: flow_errors.expire_errors(engine), 5.0),
            MaintenanceJob("queues", lambda _: queue_monitor.check_queues(engine), 1.0),
            MaintenanceJob("workers", lambda _: self._check_workers(), 1.0),
            MaintenanceJob("retention", lambda _: self._prune_batch(), 5.0),
        ]

    def sweep(self) -> float:
        """Run the jobs that are due; most run only on the leader. Return the seconds until the next."""
        clock = self._engine.clock
        self._elect_leader()
        for job in (*self._jobs_of_every_worker, *(self.jobs if self._is_leader else ())):
            if job.due_at <= clock.now():
                try:
                    job.run(clock.now())
                except Unavailable as error:
                    log.debug("The sweeper's job %r is postponed: %s", job.name, error)
                except Exception:
                    log.exception("The sweeper's job %r failed", job.name)
        return (
            max(0.0, min(job.due_at for job in self.jobs) - clock.now())
            if self._is_leader
            else _LEADER_LEASE_SECONDS / 4
        )

    def _elect_leader(self) -> None:
        engine, now = self._engine, self._engine.clock.now()
        if now < self._next_election_at:
            return
        self._next_election_at = now + _LEADER_LEASE_SECONDS / 4
        try:
            self._lock_scope = self._lock_scope or _compute_lock_scope(engine)
            self._detect_broker_loss(f"broker-sentinel:{self._lock_scope}")
            self._is_leader = engine.locks.acquire(
                f"sweeper:{self._lock_scope}", _LEADER_LEASE_SECONDS, self._worker_id
            )
        except Unavailable:  # timers and leases matter during a Redis outage too
            self._is_leader, self._next_election_at = True, engine.clock.now() + _LEADER_LEASE_SECONDS

    def _detect_broker_loss(self, sentinel: str) -> None:
        """The worker that finds the sentinel key missing knows that the broker has lost its messages."""
        if self._engine.locks.acquire(sentinel, None) and self._has_set_sentinel:
            try:
                queue_monitor.resend_all(self._engine)
            except Unavailable:
                self._engine.locks.release(sentinel)
                raise
        self._has_set_sentinel = True

    def _revoke_expired_attempts(self, limit: int) -> int:
        return leases.revoke_expired_attempts(self._engine, limit) if self._may_expire_leases() else 0

    def _register_definitions(self) -> None:
        """After a rollback, the older definition becomes current once the last worker of the newer one has left."""
        catalog, version = self._engine.catalog, self._engine.get_config().version
        if version != self._registered_config_version:
            try:
                catalog.follow_workers(catalog.list_codes())
            except DefinitionError:  # which rolled back the other flows too
                job = flow_errors.FlowJob(self._engine, "Registering the definition")
                for code in catalog.list_codes():
                    job.run(code.spec.name, partial(catalog.follow_workers, [code]))
            self._registered_config_version = version

    def _publish_calendars(self) -> None:
        catalog = self._engine.catalog
        if codes := [code for code in catalog.list_codes() if code.spec.has_calendar]:
            job = flow_errors.FlowJob(self._engine, "Publishing the calendar")
            for code in codes:
                job.run(code.spec.name, partial(catalog.publish_calendar, code))

    def _check_workers(self) -> None:
        job_heartbeats.record_heartbeat(self._engine, "sweep", self._engine.clock.now())
        if self._may_expire_leases():
            workers.remove_expired_workers(self._engine)

    def _prune_batch(self) -> int:
        """One batch at a time, so that the other jobs are not delayed."""
        engine, now = self._engine, self._engine.clock.now()
        try:
            if next(self._pruning, None) is not None:
                return 1
        except Unavailable:
            self._next_prune_at = now
            raise
        if now < self._next_prune_at:
            return 0
        self._next_prune_at = now + _PRUNE_INTERVAL_SECONDS
        retained = [(code, keep) for code in engine.catalog.list_codes() if (keep := code.keep or engine.settings.keep)]
        self._pruning = (count for code, keep in retained for count in _prune_flow(engine, code, keep))
        return len(retained)


def _prune_flow(engine: Engine, code: FlowCode, keep: float) -> Iterator[int]:
    with flow_errors.recording_errors(engine, code.spec.name, "Pruning"):
        yield from retention.prune_runs(engine, code, keep)


def _compute_lock_scope(engine: Engine) -> str:
    """Databases that share a Redis, apps that share a database, and versions with other flows each need a sweeper."""
    parts = [str(engine.database.get_identity()), *sorted(engine.catalog.names)]
    return hashlib.blake2b(" ".join(parts).encode(), digest_size=8).hexdigest()
