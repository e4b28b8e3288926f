"""With catchup="latest", a run that starts cancels the older runs of its partition that have not."""

from celeryflow.domain.lifecycle import LatestRunStarting
from celeryflow.domain.state import RunRow
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.model.specs import FlowSpec
from celeryflow.store.transaction import Store


def find_superseding_key(store: Store, spec: FlowSpec, run: RunRow) -> str | None:
    return store.runs.find_newer_started(run).first if spec.catchup == "latest" else None


def start_or_supersede(unit: UnitOfWork, run: LockedRun) -> None:
    """Call in the transaction that has claimed a step of `run`."""
    if run.spec.catchup == "latest" and not run.row.has_started:
        unit.tx.system.lock(f"latest:{run.row.flow}")
        started, ready = unit.tx.runs.find_newer_started(run.row), unit.tx.runs.find_newest_ready(run.row)
        run.apply(LatestRunStarting(started.first or ready.first))


def supersede_older_runs(engine: Engine, run_id: int) -> None:
    for newer in engine.database.runs.get([run_id]):
        for older_id in engine.database.runs.find_older_unstarted(newer):
            with UnitOfWork(engine) as unit:
                run = unit.lock_run(older_id)
                if run.row.state == "active" and not run.row.has_started:
                    run.apply(LatestRunStarting(newer.key))
