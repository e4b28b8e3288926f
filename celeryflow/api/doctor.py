"""The health of an installation, as findings that each state a remedy."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from celeryflow import durations
from celeryflow.api.flows import CeleryFlow
from celeryflow.domain.config import parse_site_queue
from celeryflow.domain.reports import EventBacklog
from celeryflow.engine.core import flow_errors, job_heartbeats
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.handlers import describe_handler
from celeryflow.engine.diagnostics.attention import get_heartbeat_timeout
from celeryflow.engine.diagnostics.deployment import group_stranded_runs
from celeryflow.engine.diagnostics.status import list_live_workers, list_queues
from celeryflow.engine.diagnostics.step_causes import EMBEDDED_REMEDY, get_worker_remedy
from celeryflow.engine.maintenance import subscriptions
from celeryflow.engine.maintenance.events import UNROUTED
from celeryflow.engine.maintenance.scheduler import list_scheduled_flows
from celeryflow.engine.operations.schema import inspect_server
from celeryflow.errors import CeleryFlowError
from celeryflow.runtime.conflicts import find_conflicts

type Status = Literal["ok", "warning", "problem"]
type _Result = tuple[Status, str, str]


@dataclass(frozen=True)
class Finding:
    check: (
        str  # database, broker, redis, settings, flows, workers, versions, sweeper, beat, queues, flow_errors or events
    )
    status: Status
    message: str
    remedy: str = ""


def diagnose(flows: CeleryFlow) -> list[Finding]:
    """Never raises for a server that is unreachable: that is a finding, and the checks that need it are skipped."""
    findings: list[Finding] = []

    def run_check(check: str, check_function: Callable[[], Iterator[_Result]]) -> bool:
        first_index = len(findings)
        try:
            findings.extend(Finding(check, *result) for result in check_function())
        except CeleryFlowError as error:
            cause, separator, fix = str(error).rpartition(". ")
            findings.append(Finding(check, "problem", f"{cause}." if separator else fix, fix if separator else ""))
        return all(finding.status != "problem" for finding in findings[first_index:])

    runtime = flows.runtime
    is_database_usable = run_check("database", lambda: _check_database(flows))
    if not runtime.is_embedded:
        if not run_check("redis", lambda: _check_redis(flows)) and not _is_configured(flows):
            return findings
        run_check("broker", lambda: _check_broker(flows))
    if run_check("flows", lambda: _check_flows(flows)):
        if not runtime.is_embedded:
            run_check("settings", lambda: _check_settings(flows))
        if is_database_usable:
            for check, check_function in (
                ("workers", _check_workers),
                ("versions", _check_versions),
                ("sweeper", _check_sweeper),
                ("beat", _check_beat),
                ("queues", _check_queues),
                ("flow_errors", _check_flow_errors),
                ("events", _check_events),
            ):
                run_check(check, partial(check_function, runtime.engine))
    if runtime.is_embedded:  # where one command is worker, sweeper and beat
        return [
            replace(each, remedy=EMBEDDED_REMEDY) if each.remedy.startswith("Start ") else each for each in findings
        ]
    return findings


def _check_database(flows: CeleryFlow) -> Iterator[_Result]:
    revision, durability = inspect_server(flows.runtime.database_url)
    if durability is None:
        yield "problem", "It answers, but has no celeryflow tables.", "Start a worker, which creates them."
        return
    if durability.is_replica:
        yield "problem", "It is a read-only replica.", "Point database= at the primary."
        return
    yield "ok", f"It answers, and its tables are version {revision}.", ""
    for name, value in ("fsync", durability.fsync), ("synchronous_commit", durability.synchronous_commit):
        if value == "off":
            yield "warning", f"{name} is off, so a crash can undo recorded results.", f"Set {name} = on in PostgreSQL."


def _is_configured(flows: CeleryFlow) -> bool:
    try:
        return bool(flows.runtime.redis_connection)
    except CeleryFlowError:
        return False


def _check_broker(flows: CeleryFlow) -> Iterator[_Result]:
    flows.runtime.dispatcher.ping()
    yield "ok", "It answers.", ""


def _check_redis(flows: CeleryFlow) -> Iterator[_Result]:
    flows.runtime.redis_connection.check_writable()
    yield "ok", "It answers.", ""


def _check_flows(flows: CeleryFlow) -> Iterator[_Result]:
    flows.check()
    if count := len(list(flows)):
        yield "ok", f"{count:,} declared, without errors.", ""
    else:
        yield "warning", "None is declared.", "Import the modules that declare them from the one that -A names."


def _check_settings(flows: CeleryFlow) -> Iterator[_Result]:
    found = list(find_conflicts(flows.app, [flow.code.spec for flow in flows]))
    for conflict in found:
        yield "problem" if conflict.is_fatal else "warning", conflict.message, conflict.remedy
    if not found:
        yield "ok", "No Celery setting conflicts.", ""


def _check_workers(engine: Engine) -> Iterator[_Result]:
    alive = list_live_workers(engine)
    own_workers = [worker for worker in alive if worker.profile.definitions.keys() & engine.catalog.names]
    if not own_workers:
        yield "problem", "No worker of these flows is alive.", "Start one: `celery worker`."
        return
    yield "ok", f"{len(own_workers):,} alive, with {sum(worker.profile.slots for worker in own_workers):,} slots.", ""
    for code in engine.catalog.list_codes():
        name = code.spec.name
        if outdated := [
            worker.name for worker in own_workers if worker.profile.definitions.get(name) != code.spec.digest
        ]:
            message = f"The flow {name!r} is missing or of another version on {', '.join(outdated[:5])}."
            yield "warning", message, "Unless a deployment is under way, restart them with this code."


def _check_versions(engine: Engine) -> Iterator[_Result]:
    groups = group_stranded_runs(engine, engine.catalog.names)
    for cause in groups:
        more = f" {cause.count - 1:,} more runs are stranded for the same reason." if cause.count > 1 else ""
        # The flow may be one of another app, whose workers are down.
        yield "problem" if cause.flow in engine.catalog.names else "warning", cause.message + more, cause.remedy
    if not groups:
        yield "ok", "Every unfinished run has a version that can execute it.", ""


def _check_sweeper(engine: Engine) -> Iterator[_Result]:
    remedy = "Start a worker; if one is running, read its log."
    yield _check_heartbeat(engine, "sweep", remedy)


def _check_beat(engine: Engine) -> Iterator[_Result]:
    if list_scheduled_flows(engine):
        remedy = "Start `celery beat`; if it is running, a worker needs a free slot to take its tick."
        yield _check_heartbeat(engine, "tick", remedy)
    else:
        yield "ok", "No flow has a schedule, so none is needed.", ""


def _check_heartbeat(engine: Engine, job: job_heartbeats.Job, remedy: str) -> _Result:
    if (last := job_heartbeats.get_last_heartbeat(engine, job)) is None:
        return "problem", f"There has never been a {job}.", remedy
    age = max(0, round(engine.clock.now() - last))
    message = f"The last {job} was {durations.format_duration(age)} ago."
    return ("problem", message, remedy) if age > get_heartbeat_timeout(engine, job) else ("ok", message, "")


def _check_queues(engine: Engine) -> Iterator[_Result]:
    unserved = [queue for queue in list_queues(engine) if queue.depth + queue.parked and not queue.workers]
    for queue in unserved:
        message = f"The queue {queue.name!r} has {queue.depth + queue.parked:,} waiting, and no worker."
        yield "problem", message, get_worker_remedy(queue.name, parse_site_queue(queue.name)[1])
    if not unserved:
        yield "ok", "Every queue with work has a worker.", ""


def _check_flow_errors(engine: Engine) -> Iterator[_Result]:
    causes = [cause for flow, cause in flow_errors.get_errors(engine).items() if flow in engine.catalog.names]
    for cause in causes:
        yield "problem", cause.message, cause.remedy
    if not causes:
        yield "ok", "No flow has an error in the scheduler or the sweeper.", ""


def _check_events(engine: Engine) -> Iterator[_Result]:
    inactive_kinds = subscriptions.get_inactive_kinds(engine)
    backlogs = engine.reports.list_event_backlogs(engine.catalog.names)
    findings = [each for backlog in backlogs if (each := _assess_backlog(engine, backlog, inactive_kinds))]
    yield from findings or [("ok", "No event is overdue.", "")]


def _assess_backlog(engine: Engine, backlog: EventBacklog, inactive_kinds: set[str]) -> _Result | None:
    oldest = json.loads(backlog.oldest_payload)
    age = max(0, round(engine.clock.now() - oldest["at"]))
    is_overdue = age > get_heartbeat_timeout(engine, "sweep")
    recipient = "a worker" if backlog.kind == UNROUTED else f"the {describe_handler(backlog.kind)}"
    message = (
        f"Events waiting for {recipient}: {backlog.event_count:,}, the oldest for {durations.format_duration(age)}."
    )
    if backlog.kind in inactive_kinds:
        retention = durations.format_duration(subscriptions.RETENTION_SECONDS)
        remedy = f"Start a worker that imports it. If it was removed, its events are discarded after {retention}."
        return "warning", f"{message} No worker has that handler.", remedy
    if error := oldest.get("error"):
        remedy = "Fix the handler; a worker's log has the traceback. It is retried automatically."
        return "problem" if is_overdue else "warning", f"{message} Last error: {error}.", remedy
    if is_overdue:
        return (
            "problem",
            message,
            "Start a worker that has the handler; if one is running, the handler is slow or blocked.",
        )
    return None
