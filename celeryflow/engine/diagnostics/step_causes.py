"""Explains what blocks one step: a condition of its own, a constraint, or a missing worker."""

import shlex
from collections.abc import Collection
from copy import replace
from datetime import UTC, datetime
from functools import cache, cached_property
from zoneinfo import ZoneInfo

from celeryflow import durations
from celeryflow.domain.causes import Cause, format_command, format_run_command
from celeryflow.domain.conditions import Condition, MissingCode, NotDue, Notification, Poll, RetryDelay, Sleep
from celeryflow.domain.config import ALL_FLOWS, Worker, get_worker_name, parse_site_queue, select_live_workers
from celeryflow.domain.constraints import decode_admission_key
from celeryflow.domain.placement import ResourceAllocator
from celeryflow.domain.state import RunRow, Step, StepState
from celeryflow.domain.wait_state import get_pending_poll
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.runs.versions import (
    REMOVED_FLOW,
    UNDECLARED_INPUT,
    find_incompatible_nodes,
    find_upgrade_reason,
    list_deployed_specs,
    list_removed_flows,
)
from celeryflow.model.resources import format_resources
from celeryflow.model.specs import FlowSpec
from celeryflow.states import ENDED_STATES

EMBEDDED_REMEDY = "Run `celeryflow dev`."

_MAX_POLL_SECONDS = 10.0  # a poll that takes longer is reported as a queued or running step
_POLL_REMEDY = "Provide it; a notification makes the node check at once."


class StepDiagnostics:
    """It describes the state as of its creation."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.now, self._config = engine, engine.clock.now(), engine.get_config()
        self._get_deployed_specs = cache(self._load_deployed_specs)

    def explain_condition(self, run: RunRow, condition: Condition) -> Cause:
        due, flow, key, node = (
            self.format_time(run.flow, condition.due_at or 0),
            run.flow,
            run.key,
            condition.node or "",
        )
        match condition:
            case Notification(name):
                message = f"waits for the notification {name!r}{f' until {due}' if condition.due_at else ''}."
                remedy = f"Send it with {format_run_command('notify', flow, key, name)}."
            case Poll(description):
                message, remedy = f"waits for {description}, and checks again at {due}.", _POLL_REMEDY
            case Sleep():
                message, remedy = f"sleeps until {due}.", "Wait, or mark the node."
            case RetryDelay(error):
                message, remedy = f"failed and will retry at {due}: {error}", "Fix the error; it retries automatically."
            case NotDue():
                remedy = f"Wait for it, or run {format_run_command('start', flow, key, '--immediate')}."
                return Cause(condition.kind, f"{flow}/{key} is not due until {due}.", remedy, flow, key)
            case MissingCode(worker):
                deployed = self._get_deployed_specs(flow)
                if all(spec.digest != run.definition for spec in deployed):
                    reasons = self._find_incompatible_nodes(run)
                    return replace(
                        explain_stranded(flow, key, node, reasons.get(node, UNDECLARED_INPUT)), subject=worker
                    )
                message = f"was deferred by {get_worker_name(worker)}, which lacks its code."
                remedy = "Wait: it is offered again, and a worker with the version of this run is alive."
            case _:
                message = 'has rerun="manual", and waits for an operator.'
                options = self.get_upgrade_options(run, [node], is_rerun=True)
                remedy = (
                    f"Run it again with {format_run_command('rerun', flow, key, '--node', node, *options)}, "
                    f"or keep its last result with {format_run_command('mark', flow, key, node, 'succeeded')}."
                )
        return _make_cause(run, node, condition.kind, message, remedy, condition.detail)

    def explain_stranded_run(self, run: RunRow) -> Cause | None:
        """Name the first unfinished node that no deployed version can execute, even if it has not been reached."""
        if not (reasons := self._find_incompatible_nodes(run)):
            return None
        unfinished = {step.node for step in self._engine.inspection.get_steps(run.id) if step.state not in ENDED_STATES}
        node = next((name for name in reasons if name in unfinished), None)
        return explain_stranded(run.flow, run.key, node, reasons[node]) if node else None

    def get_upgrade_options(self, run: RunRow, nodes: Collection[str], *, is_rerun: bool) -> list[str]:
        """Return the options without which a command that executes `nodes` again would be refused."""
        engine, spec = self._engine, self._engine.catalog.get_spec(run.flow, run.definition)
        reason = find_upgrade_reason(engine, engine.database, spec, spec.get_with_descendants(nodes), is_rerun=is_rerun)
        return ["--upgrade"] if reason else []

    def explain_step(self, run: RunRow, step: Step) -> Cause:
        """`step` is parked, queued or running."""
        is_recent = step.state != StepState.PARKED and self.now - (step.state_entered_at or 0) < _MAX_POLL_SECONDS
        if is_recent and (description := get_pending_poll(step.wait_state)):  # so the cause is stable across polls
            message = f"waits for {description}, and is checking again."
            return _make_cause(run, step.node, "poll", message, _POLL_REMEDY, description)
        if step.state == StepState.RUNNING:
            message = f"has been running on {get_worker_name(step.worker)} for {self._format_age(step.started_at)}."
            return _make_cause(run, step.node, "running", message, "Wait, or cancel the run.")
        if self._config.is_paused(run.flow):
            flow = ALL_FLOWS if ALL_FLOWS in self._config.paused else run.flow
            message = (
                f"cannot start: {self._config.paused[flow]} paused {f'the flow {flow!r}' if flow else 'all flows'}."
            )
            return _make_cause(
                run, step.node, "pause", message, f"Run {format_command('resume', flow or '--all')}.", flow
            )
        queue = step.queue or ""
        if step.state == StepState.PARKED:
            key = decode_admission_key(step.admission_key or "")
            queue = self._config.resolve_queue(key.queue, key.site)
        if not any(worker.serves(queue) for worker in self._workers):
            remedy = (
                EMBEDDED_REMEDY if self._engine.dispatcher.is_single_process else get_worker_remedy(queue, step.site)
            )
            message = f"is for the queue {queue!r}, which no worker serves."
            return _make_cause(run, step.node, "no_worker", message, remedy, queue)
        if step.state == StepState.PARKED:
            return _make_cause(run, step.node, *self._explain_constraint(step, queue))
        message = f"has been in the queue {queue!r} for {self._format_age(step.state_entered_at)}."
        return _make_cause(run, step.node, "queued", message, "Wait for a free worker, or add workers.", queue)

    @property
    def scheduler_remedy(self) -> str:
        if self._engine.dispatcher.is_single_process and not self._workers:
            return EMBEDDED_REMEDY
        return "Start `celery beat` and a worker; `celeryflow doctor` shows the last tick."

    def format_time(self, flow: str, timestamp: float) -> str:
        timeline = self._engine.catalog.get_view(flow).timeline
        zone = ZoneInfo(timeline.timezone) if timeline else UTC
        return f"{datetime.fromtimestamp(timestamp, zone):%Y-%m-%d %H:%M:%S %Z}"

    def _load_deployed_specs(self, flow: str) -> list[FlowSpec]:
        engine = self._engine
        is_removed = flow not in engine.catalog.names and flow in list_removed_flows(engine)
        return [] if is_removed else list_deployed_specs(engine, engine.database, flow)

    def _find_incompatible_nodes(self, run: RunRow) -> dict[str, str]:
        spec = self._engine.catalog.get_spec(run.flow, run.definition)
        return find_incompatible_nodes(self._engine, spec, self._get_deployed_specs(run.flow))

    def _explain_constraint(self, step: Step, queue: str) -> tuple[str, str, str, str]:
        """Return the kind, message, remedy and subject of a parked step's cause."""
        engine, config, key = self._engine, self._config, decode_admission_key(step.admission_key or "")
        resources = format_resources(key.resources)
        if key.resources and not engine.dispatcher.is_single_process:
            allocator = ResourceAllocator(self._workers, self.now, engine.placement)
            if not allocator.find_capable(step.flow, queue, key.resources):
                message = f"requests {resources}, which no worker on the queue {queue!r} could ever meet."
                return "resources", message, "Start one with enough CELERYFLOW_RESOURCES, or request less.", resources
        if key.max_active_runs:
            message = f"waits for a slot under max_active_runs={key.max_active_runs}."
            return "max_active_runs", message, "Wait for the active runs, or raise it.", step.flow
        if key.limit:
            set_command = format_command("limit", "set", key.limit, "N")
            if key.limit not in config.limits:
                message = f"waits for the limit {key.limit!r}, which was never set."
                return "limit", message, f"Set it with {set_command}.", key.limit
            message = f"waits for a slot of the limit {key.limit!r}, which has {config.limits[key.limit]}."
            return (
                "limit",
                message,
                f"{format_command('limit', 'list')} shows the holders; {set_command} raises it.",
                key.limit,
            )
        if key.resources:
            return "resources", f"waits for a worker with {resources} free.", "Wait, or add workers.", resources
        if key.is_backfill and key.queue not in config.caps:
            message = f"is part of a backfill, and waits for the queue {queue!r} to shorten."
            return "cap", message, "Wait, or add workers.", queue
        remedy = f"Wait, or raise the cap with {format_command('queue', 'cap', key.queue, 'N')}."
        return "cap", f"waits for capacity in the queue {queue!r}.", remedy, queue

    @cached_property
    def _workers(self) -> list[Worker]:
        return select_live_workers(self._engine.database.system.list_workers(), self.now)

    def _format_age(self, timestamp: float | None) -> str:
        return durations.format_duration(max(0, self.now - (timestamp or self.now)))


def explain_stranded(flow: str, key: str, node: str, reason: str) -> Cause:
    if reason == REMOVED_FLOW:
        problem = "no live worker has its flow"
        remedy = f"Start a worker that has it, or if it was removed, run {format_run_command('cancel', flow, key)}."
    else:
        problem = f"the deployed version {reason}"
        remedy = f"Run {format_run_command('upgrade', flow, key)}, or start a worker with the version of this run."
    return Cause("code", f"Node {node!r} of {flow}/{key} cannot be executed: {problem}.", remedy, flow, key, node)


def get_wait_kind(engine: Engine, run: RunRow, step: Step) -> str:
    """Return the `what` that history() will record for a step's current wait."""
    if step.state == StepState.QUEUED:
        return "queue"
    if step.state == StepState.PARKED:
        kind = StepDiagnostics(engine).explain_step(run, step).kind
        return "queue" if kind == "no_worker" else kind
    kinds = {condition.node: condition.kind for condition in engine.database.conditions.get_unmet(run.id)}
    return kinds.get(step.node) or kinds.get(None, "need")


def get_worker_remedy(queue: str, site: str | None) -> str:
    if not site:
        return f"Start one: `celery worker -Q {shlex.quote(queue)}`."
    base_queue, serving_site = parse_site_queue(queue)
    drain = format_command("site", "drain", serving_site, "--to", "SITE")
    return f"Start one: `CELERYFLOW_SITE={serving_site} celery worker -Q {shlex.quote(base_queue)}`, or run {drain}."


def _make_cause(run: RunRow, node: str, kind: str, message: str, remedy: str, subject: str | None = None) -> Cause:
    return Cause(kind, f"Node {node!r} of {run.flow}/{run.key} {message}", remedy, run.flow, run.key, node, subject)
