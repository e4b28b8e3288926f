"""Reports missed deadlines: one event for each root cause, however many runs it makes late."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial

from celeryflow.domain.causes import SCHEDULER, Cause
from celeryflow.domain.conditions import Dependency
from celeryflow.domain.reports import FlowRow
from celeryflow.domain.state import RunRow
from celeryflow.engine.core import flow_errors
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.isolation import CallFailed, CallPending, InlineIsolator
from celeryflow.engine.core.locked_run import LockedRun
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.diagnostics.root_cause import RootCauseAnalyzer
from celeryflow.engine.diagnostics.step_causes import StepDiagnostics

_TIME_BUDGET_SECONDS = 0.2
_REPORT_JOB = "Reporting a missed deadline"

type _Analysis = tuple[Sequence[Cause], RootCauseAnalyzer]
type _Analyses = dict[tuple[str, str], _Analysis]  # by flow and key


def report_late_runs(engine: Engine, limit: int) -> int:
    """Return the number of runs past their deadline, less those of flows whose callbacks block."""
    flows, now, budget_end = set(engine.catalog.names), engine.clock.now(), None
    analyses: _Analyses = {}
    while run_ids := engine.database.runs.find_past_deadline(flows, now, limit).rows:
        for run_id in run_ids:
            run = engine.database.runs.get([run_id]).one
            if not _report_isolated(engine, run, analyses):
                flows.discard(run.flow)  # its runs could fill every batch
                break
            budget_end = budget_end or time.monotonic() + _TIME_BUDGET_SECONDS  # the first may trace a long chain
            if time.monotonic() > budget_end:
                return len(run_ids)
        else:
            return len(run_ids)
    return 0


def raise_alert(
    unit: UnitOfWork, event: str, cause: Cause, run_id: int, *, flow: str, key: str | None, message: str
) -> None:
    """Emit an event for a cause, unless one was emitted and the cause still blocks something."""
    alert_id = flow_errors.get_alert_id(unit.engine, cause.id) if event == "deadline_missed" else cause.id
    unit.tx.system.lock("alerts")
    if not unit.tx.system.has_alert(alert_id).first:
        unit.emit_event(event, flow, key=key, node=cause.node, message=message, cause=asdict(cause))
    unit.tx.system.add_alert(alert_id, run_id)


def get_uncreated_deadline(engine: Engine, row: FlowRow) -> tuple[float, str] | None:
    """Return the deadline and key of the next run that the schedule has yet to create."""
    view = engine.catalog.get_view(row.name)
    if not (view.timeline and (deadline := view.deployed_spec.deadline)) or row.scheduled_until is None:
        return None
    after = datetime.fromtimestamp(max(row.scheduled_until, row.alerted_until or 0), UTC)
    firing = next(view.timeline.iterate_firings(after), None)
    return firing and (firing[0].timestamp() + deadline, firing[1].key)


def report_all_uncreated(engine: Engine) -> None:
    if names := [code.spec.name for code in engine.catalog.list_codes() if code.timeline and code.spec.deadline]:
        job = flow_errors.FlowJob(engine, "Checking for uncreated runs")
        for row in engine.reports.list_flows(names):
            job.run(row.name, partial(report_uncreated, engine, row))


def report_uncreated(engine: Engine, row: FlowRow) -> None:
    now, uncreated = engine.clock.now(), get_uncreated_deadline(engine, row)
    if uncreated is None or uncreated[0] > now:
        return
    flow, key = row.name, uncreated[1]
    cause = Cause(SCHEDULER, f"{flow}/{key} was never created.", StepDiagnostics(engine).scheduler_remedy, flow, key)
    if error := flow_errors.get_errors(engine).get(flow):
        cause = replace(error, key=key)
    with UnitOfWork(engine) as unit:
        raise_alert(
            unit, "deadline_missed", cause, 0, flow=flow, key=key, message=f"{flow}/{key} missed its deadline. {cause}"
        )
        unit.tx.flows.set_alerted_until(flow, now - (engine.catalog.get_view(flow).deployed_spec.deadline or 0))


def _report_isolated(engine: Engine, run: RunRow, analyses: _Analyses) -> bool:
    """Return whether the run was reported. If the analysis fails, that failure is reported as its cause."""

    def analyze_and_report() -> None:
        analyses[run.flow, run.key] = analysis = _analyze(engine, run, analyses)
        _report_run(engine, run.id, *analysis)

    try:
        try:
            flow_errors.call_isolated(engine, run.flow, _REPORT_JOB, analyze_and_report)
        except CallFailed as failure:
            flow_errors.record_error(engine, run.flow, _REPORT_JOB, failure)
            cause = flow_errors.build_cause(run.flow, f"Its cause could not be determined: {failure}.")
            InlineIsolator().call(_REPORT_JOB, partial(_report_run, engine, run.id, [cause], RootCauseAnalyzer(engine)))
    except CallPending, CallFailed:
        return False
    return True


def _analyze(engine: Engine, run: RunRow, analyses: _Analyses) -> _Analysis:
    """A run that waits only for one that was just analyzed has the same causes, so a chain is traced once."""
    for condition in (
        engine.database.conditions.get_unmet(run.id) if analyses and run.unmet_condition_count == 1 else ()
    ):
        if not isinstance(condition, Dependency) or condition.step or condition.upstream_node:
            continue
        if analysis := analyses.get((condition.upstream_flow, condition.upstream_key)):
            analysis[1].is_behind_late_run = True
            return analysis
    analyzer = RootCauseAnalyzer(engine)
    return analyzer.analyze(run).causes, analyzer


def _report_run(engine: Engine, run_id: int, causes: Sequence[Cause], analyzer: RootCauseAnalyzer) -> None:
    with UnitOfWork(engine) as unit:
        run = unit.lock_run(run_id)
        if run.row.deadline is None:
            return
        run.update(deadline=None, deadline_missed=True)
        run.record_action("deadline missed", "celeryflow", causes[0].message if causes else None)
        flow, key = run.row.flow, run.row.key
        for cause in _select_causes(unit, run, causes, analyzer):
            raise_alert(
                unit,
                "deadline_missed",
                cause,
                run_id,
                flow=flow,
                key=key,
                message=f"{flow}/{key} missed its deadline. {cause}",
            )


def _select_causes(
    unit: UnitOfWork, run: LockedRun, causes: Sequence[Cause], analyzer: RootCauseAnalyzer
) -> Sequence[Cause]:
    """Work in progress is a cause only if nothing is blocked, and the run is not just catching up with a late one."""
    if blocking := [cause for cause in causes if not cause.is_progress and cause.kind != "not_due"]:
        return blocking
    if analyzer.max_step_age < (run.spec.deadline or 0) and (
        analyzer.is_behind_late_run or unit.tx.lineage.has_waited_for_late_run(run.row, unit.engine.catalog.names).first
    ):
        return []
    return causes[:1] or [Cause("running", "It is making progress.", "Wait.", run.row.flow, run.row.key)]
