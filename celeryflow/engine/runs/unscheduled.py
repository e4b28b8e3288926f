"""Starts that depart from the schedule: of a period that did not exist when it was due, or that is not due yet."""

from copy import replace
from functools import partial

from celeryflow.domain.conditions import NotDue
from celeryflow.domain.lifecycle import ConditionMet
from celeryflow.domain.state import StartArguments
from celeryflow.engine.core import activation, calendars
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.flow_view import load_history
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.model.code import FlowCode
from celeryflow.periods import Period
from celeryflow.store.deployments import encode_history


def add_late_period(engine: Engine, code: FlowCode, period: Period) -> bool:
    """Add a period to the flow's history, if `code` is the current definition and includes it."""
    spec, bounds = code.spec, (period.start.timestamp(), period.end.timestamp())
    if not (code.timeline and code.timeline.exists(period)):
        return False
    with engine.database.transaction() as tx:
        activation.lock_schedule(tx, spec.name)
        row, now = tx.reports.list_flows([spec.name]).one, engine.clock.now()
        if row.definition != spec.digest:
            return False
        history = load_history(row, partial(engine.catalog.get_spec, spec.name)).assign_range(*bounds, spec)
        tx.flows.set_definition(spec, encode_history(history), row.scheduled_until, now)
        if spec.has_calendar:
            calendars.add_day(tx, spec.name, period.date)
        activation.request_reconciliation(tx, spec.name, [bounds], now)
        tx.system.bump_config_version()
    engine.get_config()  # which discards the cached view
    return True


def release_early_run(engine: Engine, flow: str, key: str, connection: object) -> None:
    """Let a run that waits for its due time start now."""
    with UnitOfWork(engine, connection=connection) as unit:
        run = unit.lock_run(unit.tx.runs.get_by_key(flow, key).one.id)
        for condition in unit.tx.conditions.get_unmet(run.row.id):
            if isinstance(condition, NotDue):
                arguments = StartArguments.from_json(unit.tx.inspection.get_inputs([run.row.id]).one.start_arguments)
                unit.tx.deployments.set_start_arguments(run.row.id, replace(arguments, waits_until_due=False))
                run.apply(ConditionMet(condition))
