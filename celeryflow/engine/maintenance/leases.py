"""Tracks which attempts are alive. Each worker renews the leases of its own; the sweeper revokes the expired ones."""

from collections.abc import Callable, Collection, Container

from celeryflow.domain.completion import AttemptEnded
from celeryflow.domain.config import WorkerProfile
from celeryflow.domain.crashes import LossCause, classify_loss
from celeryflow.domain.state import Step
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.flow_errors import process_items
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.execution.attempt import make_timeout
from celeryflow.engine.execution.complete import end_attempt
from celeryflow.engine.execution.time_limits import delete_body_deadline, is_body_overdue
from celeryflow.errors import Unavailable

_TIME_LIMIT_GRACE_SECONDS = 0.2  # in which an interrupted attempt can record its own timeout


class LeaseManager:
    """Runs in a worker's main process, outside its pool."""

    def __init__(self, engine: Engine, worker_id: str, name: str) -> None:
        self._engine, self.worker_id, self._name = engine, worker_id, name
        self._connected_since = self._last_heartbeat_at = 0.0
        self._orphan_candidates: set[str | None] = set()

    @property
    def may_expire_leases(self) -> bool:
        """After a database outage, every other worker first gets a whole lease in which to renew its own."""
        now, lease = self._engine.clock.now(), self._engine.settings.lease
        return now - self._last_heartbeat_at < lease / 2 and now - self._connected_since >= lease

    def record_disconnect(self) -> None:
        self._last_heartbeat_at = 0.0

    def send_heartbeat(
        self, profile: WorkerProfile, *, busy_slot_count: int, load: float, memory: float, last_active_at: float
    ) -> None:
        engine, now, lease = self._engine, self._engine.clock.now(), self._engine.settings.lease
        with engine.database.transaction(durable=False) as tx:
            stored_profile = tx.system.update_worker(
                self.worker_id, busy_slot_count, load, memory, last_active_at, now + lease
            )
            tx.steps.renew_leases(self.worker_id, now + lease)
        if stored_profile.first != profile.to_json():
            with UnitOfWork(engine) as unit:
                unit.tx.system.register_worker(self.worker_id, self._name, profile, now, now + lease)
                unit.request_admission()
        if now - self._last_heartbeat_at >= lease / 2:
            self._connected_since = now
        self._last_heartbeat_at = now

    def check_attempts(
        self, list_live_tasks: Callable[[], Container[str]], *, is_shutting_down: bool = False
    ) -> set[str]:
        """End the attempts that are overdue or whose task has ended. Return the tasks that must be stopped.

        Tasks are identified by their dispatch ids.
        """
        engine = self._engine
        with engine.database.transaction(writes=False) as tx:
            running, revoked = tx.steps.find_running(self.worker_id), tx.steps.find_revoked(self.worker_id)
        live_tasks = list_live_tasks()  # after the query, so a task that is missing has ended since its claim
        orphans = [step for step in running if step.host_dispatch_id not in live_tasks]
        for step in orphans:
            if step.token in self._orphan_candidates:  # seen twice, since the task list has gaps during a reconnect
                _end_lost_attempt(engine, step, LossCause.SHUTDOWN if is_shutting_down else LossCause.POOL_PROCESS_EXIT)
        self._orphan_candidates = {step.token for step in orphans}
        cutoff = engine.clock.now() - _TIME_LIMIT_GRACE_SECONDS
        for step in (step for step in running if step.host_dispatch_id in live_tasks):
            if step.deadline and step.deadline < cutoff and is_body_overdue(step.token, cutoff):
                _end_lost_attempt(engine, step, None, may_be_executing=True)
                engine.database.server.terminate_attempt_sessions([step.token])
        for token, host_dispatch_id in revoked:
            if host_dispatch_id not in live_tasks:
                delete_body_deadline(token)
                with UnitOfWork(engine, durable=False) as unit:
                    if unit.tx.steps.delete_revoked(token).first:
                        unit.request_admission()
        return {host_dispatch_id for _, host_dispatch_id in revoked if host_dispatch_id in live_tasks}

    def unregister(self, *, has_crashed: bool = False) -> None:
        for step in self._engine.database.steps.find_running(self.worker_id):
            _end_lost_attempt(self._engine, step, LossCause.WORKER_CRASH if has_crashed else LossCause.SHUTDOWN)
        self.check_attempts(frozenset)
        with self._engine.database.transaction() as tx:
            tx.system.delete_worker(self.worker_id)


def revoke_expired_attempts(engine: Engine, limit: int) -> int:
    """Revoke up to `limit` attempts whose `lease_expires_at` has passed. Return the number revoked."""
    now, locked_run_ids = engine.clock.now(), set[int]()

    def fetch_expired(flows: Collection[str]) -> list[Step]:
        expired = engine.database.steps.find_expired(flows, now, limit).rows
        engine.database.server.terminate_attempt_sessions([step.token for step in expired])
        return expired

    def revoke(step: Step) -> None:
        try:
            if step.run_id not in locked_run_ids:
                _end_lost_attempt(engine, step, LossCause.WORKER_CRASH, may_be_executing=True)
        except Unavailable:  # a process that froze while it held this run's lock must not delay the other runs
            engine.get_config()  # raises if the database itself is unavailable
            locked_run_ids.add(step.run_id)

    return process_items(engine, "Revoking an attempt", fetch_expired, lambda step: step.flow, revoke)


def terminate_revoked_sessions(engine: Engine) -> None:
    engine.database.server.terminate_attempt_sessions([token for token, _ in engine.database.steps.find_revoked()])


def _end_lost_attempt(
    engine: Engine, claimed: Step, cause: LossCause | None, *, may_be_executing: bool = False
) -> None:
    """A `cause` of None means that the attempt has exceeded its time limit."""
    with UnitOfWork(engine) as unit:
        if may_be_executing:
            unit.tx.server.shorten_lock_timeout()
        run = unit.lock_run(claimed.run_id, [claimed.key])
        if (step := run.find_claimed(claimed)) is None:
            return
        if cause is None:
            time_limit, attempt_number = (
                run.snapshot.options[step.node].time_limit or 0,
                None if step.is_lane else step.attempt,
            )
            event = AttemptEnded(step.key, make_timeout(step.node, time_limit, attempt_number))
        elif not may_be_executing or (step.lease_expires_at or 0) < unit.now:
            event = AttemptEnded(step.key, classify_loss(step, cause, unit.config))
        else:  # its lease was renewed meanwhile
            return
        end_attempt(unit, run, event._replace(may_be_executing=may_be_executing))
    delete_body_deadline(claimed.token)
