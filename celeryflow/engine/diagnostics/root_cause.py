"""Implements why(): follows a run's waits, across flows, to their root causes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from copy import replace
from datetime import UTC, datetime
from functools import cache, partial

from celeryflow.domain.causes import SCHEDULER, Cause, Why, format_command, format_run_command
from celeryflow.domain.conditions import Dependency, NewestRun, PartitionList
from celeryflow.domain.state import IN_FLIGHT, RunRow, Step, StepState
from celeryflow.engine.core import flow_errors
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.diagnostics.step_causes import StepDiagnostics
from celeryflow.engine.runs.supersession import find_superseding_key
from celeryflow.engine.runs.versions import find_upgrade_reason
from celeryflow.errors import CeleryFlowError
from celeryflow.model.specs import FlowSpec
from celeryflow.states import ENDED_STATES
from celeryflow.store.lineage import Wait

_TICK_GRACE_SECONDS = 30.0  # after a run is due, before the scheduler counts as the cause
_LATEST_REMEDY = 'Its flow has catchup="latest", so only the newest run counts: need it with pick="newest".'


class RootCauseAnalyzer:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._database, self._diagnostics = engine, engine.database, StepDiagnostics(engine)
        self._get_cursor = cache(self._read_cursor)
        self._get_flow_errors = cache(partial(flow_errors.get_errors, engine))
        self.is_behind_late_run = False  # of this app, whose handlers have been told of it
        self.max_step_age = 0.0  # in seconds, among the steps that are parked, queued or running

    def analyze(self, run: RunRow) -> Why:
        state = self._engine.inspection.get_state(run.flow, run.key).one
        causes, upstream_count = list(self._explain_stale([run.id])) if run.stale else [], 0
        if run.state == "active":
            active_causes, upstream_count = self._explain_active(run)
            causes += active_causes
        elif run.state != "succeeded":
            causes.append(self._explain_ended(run))
        merged: dict[tuple[str | None, ...], Cause] = {}
        for cause in causes:
            first = merged.setdefault(merge_key := _get_merge_key(cause), cause)
            if (first.key, first.node) != (cause.key, cause.node):
                merged[merge_key] = replace(first, count=first.count + 1)
        return Why(
            run.flow, run.key, state, sorted(merged.values(), key=lambda cause: cause.is_progress), upstream_count
        )

    def _explain_active(self, run: RunRow) -> tuple[list[Cause], int]:
        chain, leaves = self._trace_waits(run)
        local = [wait.condition for wait in leaves if not isinstance(wait.condition, Dependency)]
        absent = [wait.condition for wait in leaves if isinstance(wait.condition, Dependency) and not wait.upstream_id]
        ended = {wait.upstream_id: wait for wait in leaves if wait.upstream_id and not wait.stale}
        steps = [
            step
            for step in self._engine.reports.find_steps(chain.keys(), [*IN_FLIGHT, StepState.PARKED, StepState.FAILED])
            if (nodes := chain[step.run_id]) is None or step.node in nodes
        ]
        run_ids = {*ended, *(condition.run_id for condition in local), *(step.run_id for step in steps)}
        runs = {row.id: row for row in self._database.runs.get(run_ids)}
        own_runs = {
            run_id: row for run_id, row in runs.items() if run_id in chain and row.flow in self._engine.catalog.names
        }
        causes = [self._explain_upstream(runs[run_id], wait) for run_id, wait in ended.items()]
        causes += self._explain_stale({wait.upstream_id for wait in leaves if wait.upstream_id and wait.stale})
        causes += (self._diagnostics.explain_condition(runs[condition.run_id], condition) for condition in local)
        causes += filter(None, map(self._diagnostics.explain_stranded_run, {run.id: run, **own_runs}.values()))
        causes += (self._explain_step(runs[step.run_id], step) for step in steps)
        causes += map(self._explain_absent, sorted(absent, key=lambda dependency: dependency.upstream_key))
        return causes, len(chain) - 1

    def _trace_waits(self, run: RunRow) -> tuple[dict[int, set[str] | None], list[Wait]]:
        """Return the blocking active runs, each with its relevant nodes (None for all), and the leaf waits."""
        waits: defaultdict[int, list[Wait]] = defaultdict(list)
        for wait in self._database.lineage.trace_waits(run.id):
            waits[wait.condition.run_id].append(wait)
        chain: dict[int, set[str] | None] = {run.id: None}
        leaves, unvisited = {}, [run.id]
        while unvisited:
            nodes = chain[run_id := unvisited.pop()]
            for wait in waits[run_id]:
                condition, upstream_id = wait.condition, wait.upstream_id
                if nodes is not None and condition.node and condition.node not in nodes:
                    continue
                if upstream_id is None or not isinstance(condition, Dependency):
                    leaves[condition.id] = wait
                    continue
                flow, node = condition.upstream_flow, condition.upstream_node
                self.is_behind_late_run |= bool(wait.deadline_missed) and flow in self._engine.catalog.names
                if wait.stale or wait.state != "active" or wait.needed_state in (None, *ENDED_STATES):
                    leaves[condition.id] = wait
                elif (visited := chain.get(upstream_id, set())) is not None and node not in visited:
                    spec = self._engine.catalog.get_spec(flow, wait.definition)
                    chain[upstream_id] = visited | _get_ancestors(spec, node) if node else None
                    unvisited.append(upstream_id)
        return chain, list(leaves.values())

    def _explain_stale(self, run_ids: Collection[int]) -> Iterator[Cause]:
        """Name the first stale run of each chain, since a later one would only wait for it when rerun."""
        if not run_ids:
            return
        uses = self._database.lineage.trace_staleness(run_ids).rows
        reasons = {
            use.run_id: f"it used {use.upstream_flow}/{use.upstream_key}, which was rerun or added later"
            if use.upstream_flow
            else use.detail
            for use in uses
        }
        first_ids = reasons.keys() - {use.run_id for use in uses if use.is_upstream_stale}
        # The cascade may reach any stale run.
        specs = [self._engine.catalog.get_spec(*each) for each in self._database.deployments.list_stale_definitions()]
        needs_upgrade = any(
            find_upgrade_reason(self._engine, self._database, each, each.nodes, is_rerun=True) for each in specs
        )
        for run in sorted(self._database.runs.get(first_ids or run_ids), key=lambda run: run.sort_time):
            flow, key = run.flow, run.key
            message = f"{flow}/{key} is stale: {reasons.get(run.id, 'it used a run that was rerun')}."
            rerun = format_run_command("rerun", flow, key, "--cascade", *["--upgrade"] * needs_upgrade)
            accept = format_run_command("accept", flow, key, "--cascade")
            yield Cause("stale", message, f"Run {rerun}, or {accept} to keep it.", flow, key)

    def _explain_ended(self, run: RunRow) -> Cause:
        verb = "failed" if run.state == "failed" else "was cancelled"
        message = f"{run.flow}/{run.key} {verb}{f': {run.error}' if run.error else '.'}"
        steps = self._engine.reports.find_steps([run.id], [StepState.FAILED, StepState.CANCELLED])
        options = self._diagnostics.get_upgrade_options(run, {step.node for step in steps}, is_rerun=False)
        remedy = f"Fix the error, then run {format_run_command('retry', run.flow, run.key, *options)}."
        if run.pruned:
            remedy = "It was pruned."
        elif find_superseding_key(self._database, self._engine.catalog.get_view(run.flow).spec, run):
            remedy = _LATEST_REMEDY
        node = run.error.partition(":")[0] if run.error and run.state == "failed" else None
        return Cause(run.state, message, remedy, run.flow, run.key, node)

    def _explain_upstream(self, run: RunRow, wait: Wait) -> Cause:
        """The upstream run, or the node of it that is needed, has ended or does not exist."""
        assert isinstance(wait.condition, Dependency)
        flow, key, node, state = run.flow, run.key, wait.condition.upstream_node, wait.needed_state
        if state == "succeeded" or (state and wait.condition.accepts_any_end_state):  # its dependants are being woken
            return Cause("running", f"{flow}/{key} has just ended.", "Wait.", flow, key)
        if node is None or state in ("failed", "upstream_failed", "cancelled"):
            return self._explain_ended(replace(run, state="failed") if run.state == "active" else run)
        remedy = (
            f"Run {format_run_command('mark', flow, key, node, 'succeeded')}" if state else "Mark the node that waits"
        )
        message = f"Node {node!r} of {flow}/{key} is needed, but {'was skipped' if state else 'is not in that run'}."
        return Cause("failed", message, f"{remedy}, or cancel the run that waits.", flow, key, node)

    def _explain_step(self, run: RunRow, step: Step) -> Cause:
        if step.state == StepState.FAILED:
            return self._explain_ended(replace(run, state="failed", error=f"{step.node}: {step.error}"))
        now, since = (
            self._diagnostics.now,
            step.started_at if step.state == StepState.RUNNING else step.state_entered_at,
        )
        self.max_step_age = max(self.max_step_age, now - (since or now))
        return self._diagnostics.explain_step(run, step)

    def _explain_absent(self, dependency: Dependency) -> Cause:
        flow, key = dependency.upstream_flow, dependency.upstream_key
        if isinstance(dependency, NewestRun) and not key:
            return self._explain_no_newest(dependency)
        if isinstance(dependency, PartitionList) and self._engine.reports.get_partitions(flow, [key]).first:
            return Cause("running", f"The partitions of {flow}/{key} have just been listed.", "Wait.", flow, key)
        if (due_at := self._get_due_time(flow, key)) is not None:
            due = self._diagnostics.format_time(flow, due_at)
            if due_at + _TICK_GRACE_SECONDS > self._diagnostics.now:
                return Cause("not_due", f"{flow}/{key} is not due until {due}.", "Wait for it.", flow, key)
            if error := self._get_flow_errors().get(flow):
                return replace(error, key=key)
            message = f"{flow}/{key} was due at {due} but was never created."
            return Cause(SCHEDULER, message, self._diagnostics.scheduler_remedy, flow, key)
        is_period = isinstance(dependency, PartitionList)
        command = format_command("backfill", flow, key, key) if is_period else format_run_command("start", flow, key)
        remedy = _LATEST_REMEDY if self._engine.catalog.get_view(flow).spec.catchup == "latest" else f"Run {command}."
        return Cause("missing", f"{flow}/{key} does not exist, and no schedule will create it.", remedy, flow, key)

    def _explain_no_newest(self, newest: NewestRun) -> Cause:
        """Blame the newest period that would meet the need."""
        flow, suffix = newest.upstream_flow, newest.suffix
        spec, timeline, _ = self._engine.catalog.get_view(flow)
        if spec.has_calendar and (error := self._get_flow_errors().get(flow)):
            return error  # finding that period would call the calendar
        end = datetime.fromtimestamp(min(newest.end - 1, self._diagnostics.now), UTC)
        period = timeline and timeline.find_last_ended_by(timeline.get_containing_period(end).end)
        run = self._database.runs.get_by_key(flow, period.key + suffix).first if period else None
        if run and run.stale:
            return next(self._explain_stale([run.id]))
        if run and run.state in ("failed", "cancelled"):
            return self._explain_ended(run)
        if run:
            remedy = f"{format_run_command('why', flow, run.key)} shows what blocks its newest run."
        else:
            start = format_run_command("start", flow, period.key + suffix) if period else format_command("start", flow)
            remedy = f"Run {start}."
        return Cause(
            "missing",
            f"No run of {flow}{suffix} is both recent enough and succeeded, without being stale.",
            remedy,
            flow,
        )

    def _get_due_time(self, flow: str, key: str) -> float | None:
        """Return when the schedule will create this run, if it has yet to."""
        try:
            timeline = self._engine.catalog.get_view(flow).timeline
            due = timeline and timeline.get_due_time(timeline.from_run_key(key))
        except CeleryFlowError:
            return None
        return due.timestamp() if due and due.timestamp() > self._get_cursor(flow) else None

    def _read_cursor(self, flow: str) -> float:
        row = self._engine.reports.list_flows([flow]).first
        return (row and row.scheduled_until) or self._diagnostics.now


def _get_merge_key(cause: Cause) -> tuple[str | None, ...]:
    """Runs or nodes that one thing blocks share a cause, unless each needs a remedy of its own."""
    if cause.kind in ("missing", "not_due"):
        return cause.kind, cause.flow
    discriminators = {"notification": cause.subject, "poll": cause.subject, "operator": cause.node}
    return cause.id, cause.kind, discriminators.get(cause.kind)


def _get_ancestors(spec: FlowSpec, node: str) -> set[str]:
    """The result includes `node`."""
    ancestors, unvisited = {node}, [node]
    while unvisited:
        added = spec.parents[unvisited.pop()] - ancestors
        ancestors |= added
        unvisited += added
    return ancestors
