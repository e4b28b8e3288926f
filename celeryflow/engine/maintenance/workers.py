"""Cleans up after workers whose leases have expired."""

from celeryflow.domain.constraints import decode_admission_key
from celeryflow.domain.placement import ResourceAllocator, has_idle_slot
from celeryflow.domain.state import StepId
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.flow_errors import recording_errors
from celeryflow.engine.operations import sites


def remove_expired_workers(engine: Engine) -> None:
    """Call only once this process has been connected to the database for a whole lease."""
    database, now, live_workers = engine.database, engine.clock.now(), []
    for worker in database.system.list_workers():
        if worker.lease_expires_at > now:
            live_workers.append(worker)
        elif not database.steps.find_running(worker.id).first:  # revoking an attempt reads its worker's profile
            with database.transaction() as tx:
                tx.system.delete_worker(worker.id)
    database.steps.delete_expired_revoked(now)
    _reassign_steps(engine, ResourceAllocator(live_workers, now, engine.placement))
    sites.update_failovers(engine, live_workers)


def _reassign_steps(engine: Engine, allocator: ResourceAllocator) -> None:
    """Requeue a step whose worker is gone, or has been full of other tasks for a lease while another is idle."""
    assigned = [each for each in engine.database.constraints.list_slot_holders() if each.assigned_worker]
    cutoff = engine.clock.now() - engine.settings.lease
    for step in assigned:
        allocator.allocate(step.assigned_worker or "", decode_admission_key(step.admission_key).resources)
    for step in (each for each in assigned if each.state == "queued"):
        if (worker := allocator.workers.get(step.assigned_worker or "")) and worker.profile.queues:
            if has_idle_slot(worker) or (step.held_since or 0) > cutoff:
                continue
            request = decode_admission_key(step.admission_key).resources
            idle = next(filter(has_idle_slot, allocator.find_available(step.flow, step.queue or "", request)), None)
            if idle is None:
                continue
            allocator.allocate(idle.name, request)
        with recording_errors(engine, step.flow, "Reassigning a node"):
            sites.requeue_step(engine, StepId(step.run_id, step.node, step.lane))
