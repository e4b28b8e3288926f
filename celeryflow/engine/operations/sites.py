"""Routes a site's work to another: after an operator's drain, or after a failover to its declared fallback."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from itertools import batched

from celeryflow.domain.config import Worker, parse_site_queue
from celeryflow.domain.lifecycle import StepRequeued
from celeryflow.domain.state import StepId, StepKey, StepState
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.messages import build_stored_message
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.operations.config import set_setting
from celeryflow.errors import InvalidInput, InvalidState
from celeryflow.model.names import check_name

_BATCH_SIZE = 1_000
_ACTOR = "celeryflow"


def drain_site(engine: Engine, site: str, target: str, actor: str) -> None:
    for name in (site, target):
        check_name(name, "a site", InvalidInput)
    if _find_in_chain(target, engine.get_config().drains, [site]):
        remedy = "Choose another site" + ("" if target == site else f", or restore {target}")
        raise InvalidInput(f"Draining {site} to {target} would lead back to {site}. {remedy}.")
    set_setting(engine, "drain", site, target, actor, "drain site")
    _reroute_steps(engine)


def restore_site(engine: Engine, site: str, actor: str) -> None:
    config = engine.get_config()
    if check_name(site, "a site", InvalidInput) not in config.drains:
        reason = "It has failed over, and returns with its workers." if site in config.failovers else ""
        drained = f"Drained: {', '.join(sorted(config.drains))}." if config.drains else "No site is."
        raise InvalidState(f"The site {site} is not drained. {reason or drained}")
    set_setting(engine, "drain", site, None, actor, "restore site")
    _reroute_steps(engine)


def update_failovers(engine: Engine, live_workers: Sequence[Worker]) -> None:
    """Fail over the sites that have had no worker for a lease, and restore those whose workers have returned."""
    fallbacks, config = engine.settings.site_fallbacks, engine.get_config()
    leases = {worker.profile.site: worker.lease_expires_at for worker in live_workers if worker.profile.queues}
    for site in config.failovers.keys() & leases:
        set_setting(engine, "failover", site, None, _ACTOR, "restore site")
        _reroute_steps(engine)
    for site in fallbacks:
        if site in leases:  # stored, so that restarting a site's only worker causes no failover
            with engine.database.transaction(durable=False) as tx:
                tx.system.set_value(f"site:{site}", leases[site])
        elif site not in config.failovers and (target := _find_in_chain(site, fallbacks, leases)):
            last_lease_expires_at = engine.database.system.get_value(f"site:{site}").first or 0
            if last_lease_expires_at < engine.clock.now():
                _fail_over(engine, site, target)
    if config.drains or config.failovers:  # a commit that had not seen the change may have queued a step since
        _reroute_steps(engine, only_replaced_sites=True)


def requeue_step(engine: Engine, step_id: StepId) -> None:
    key = StepKey(step_id.node, step_id.lane)
    with UnitOfWork(engine) as unit:
        run = unit.lock_run(step_id.run_id, [key])
        if (step := run.snapshot.steps.get(key)) and step.state == StepState.QUEUED:
            run.apply(StepRequeued(key))


def _find_in_chain(start: str, successors: Mapping[str, str], targets: Collection[str | None]) -> str | None:
    chain = [start]
    while chain[-1] not in targets and (successor := successors.get(chain[-1])) and successor not in chain:
        chain.append(successor)
    return chain[-1] if chain[-1] in targets else None


def _fail_over(engine: Engine, site: str, target: str) -> None:
    set_setting(engine, "failover", site, target, _ACTOR, "fail site over")
    with UnitOfWork(engine) as unit:
        message = f"Site {site} has no workers left; {target} takes its work until they return."
        unit.emit_event("site_failed_over", min(engine.catalog.names, default=""), message=message)
    _reroute_steps(engine)


def _reroute_steps(engine: Engine, *, only_replaced_sites: bool = False) -> None:
    """Move queued steps to the queues that their sites now resolve to. Parked steps are routed at admission."""
    config = engine.get_config()
    for name in engine.database.queues.list_names():
        queue, site = parse_site_queue(name)
        if site is None or (only_replaced_sites and config.resolve_site(site) == site):
            continue
        moves = []
        for step in engine.database.queues.find_with_site(name):
            if (new_queue := config.resolve_queue(queue, step.site)) == name:
                continue
            if step.admission_key or queue in config.caps:  # it must be admitted again
                requeue_step(engine, step.id)
            else:
                moves.append((step, new_queue))
        for batch in batched(moves, _BATCH_SIZE, strict=False):
            with UnitOfWork(engine) as unit:
                updates = [unit.tx.queues.move(step, target, str(uuid.uuid4()), unit.now) for step, target in batch]
                unit.work.messages += [build_stored_message(engine, row) for update in updates for row in update]
