"""The root causes across all flows, each with the runs that it blocks.

Runs are grouped by what blocks them, from rows that are read in bulk. Only one run of each group is then analyzed.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property, partial

from celeryflow.domain.causes import FLOW_ERROR, SCHEDULER, Cause
from celeryflow.domain.conditions import Dependency, MissingCode, NotDue, Notification, Sleep
from celeryflow.engine.core import flow_errors, job_heartbeats
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.diagnostics.deployment import find_stranded_runs
from celeryflow.engine.diagnostics.root_cause import RootCauseAnalyzer
from celeryflow.engine.diagnostics.step_causes import StepDiagnostics, explain_stranded
from celeryflow.store.lineage import Wait

MAX_RUNS_PER_FLOW = 2_000  # unfinished ones
MAX_ENDED_RUNS_PER_FLOW = 100_000  # failed or stale ones
FAILURE_WINDOW_SECONDS = 7 * 86_400.0

_MIN_HEARTBEAT_TIMEOUT_SECONDS = 15.0
_ABSENT_KINDS = frozenset({"missing", SCHEDULER, FLOW_ERROR})
_THROTTLE_KINDS = frozenset({"limit", "cap", "resources"})  # they work as configured, so they rank last
_CAPACITY_KINDS = frozenset({"pause", "no_worker", *_THROTTLE_KINDS})
_CROSS_FLOW_KINDS = frozenset({SCHEDULER, FLOW_ERROR, "stale", *_CAPACITY_KINDS})  # one cause for all flows
_BROKEN_KINDS = frozenset({"failed", "cancelled", "stale", "no_worker", "code", *_ABSENT_KINDS})


@dataclass(frozen=True)
class Concern:
    """The field names are those of the HTTP API."""

    id: str
    cause: Cause
    runs: int  # that have this cause themselves
    held: dict[str, int]  # by flow, the number of other runs that wait for those, directly or not
    late: int
    is_broken: bool  # False if it may clear by itself
    error_signature: str | None


@dataclass(frozen=True)
class Attention:
    concerns: list[Concern]
    total: int
    is_complete: bool  # False if some runs were not read, so that the counts are lower bounds


@dataclass
class _Group:
    kinds: frozenset[str]  # of the cause that explains it
    flow: str
    sample_run_id: int
    members: set[int] = field(default_factory=set)
    absent_keys: set[str] = field(default_factory=set)
    dependants_of_absent: set[int] = field(default_factory=set)
    error_signature: str | None = None


@dataclass
class _Candidate:
    """The groups of one concern. Finding a cause takes several queries, so `cause` is None until it is needed."""

    kind: str
    cause: Cause | None = None
    groups: list[_Group] = field(default_factory=list)
    affected_ids: set[int] = field(default_factory=set)

    @cached_property
    def own_ids(self) -> set[int]:
        return set() if self.kind in _CAPACITY_KINDS else {run_id for group in self.groups for run_id in group.members}

    def get_rank(self) -> tuple[bool, int, bool, int]:
        held_count = len(self.affected_ids) - len(self.own_ids)
        return self.kind in _THROTTLE_KINDS, -held_count, self.kind not in _BROKEN_KINDS, -len(self.own_ids)


def get_attention(engine: Engine, flows: Sequence[str], limit: int, offset: int = 0) -> Attention:
    aggregator = _CauseAggregator(engine, flows)
    ranked = sorted(aggregator.aggregate().items(), key=lambda item: item[1].get_rank())
    concerns = (aggregator.make_concern(*item) for item in ranked[offset : offset + limit])
    return Attention([concern for concern in concerns if concern], len(ranked), aggregator.has_all_runs)


def find_concern_members(engine: Engine, flows: Sequence[str], concern_id: str) -> set[int]:
    """Return the ids of the runs that have this cause now, or if there are none, of those that it blocks."""
    candidate = _CauseAggregator(engine, flows).aggregate().get(concern_id)
    return candidate.own_ids or candidate.affected_ids if candidate else set()


def get_heartbeat_timeout(engine: Engine, job: job_heartbeats.Job) -> float:
    return max(6 * engine.settings.tick if job == "tick" else engine.settings.lease, _MIN_HEARTBEAT_TIMEOUT_SECONDS)


def list_next_uncreated(engine: Engine, flows: Collection[str]) -> Iterator[tuple[str, float, str]]:
    """Yield each scheduled flow with the due time and key of the first period that its cursor has not passed."""
    cursors = {row.name: row.scheduled_until for row in engine.reports.list_flows(flows)}
    for flow in flows:
        if timeline := engine.catalog.get_view(flow).timeline:
            cursor = cursors.get(flow)
            after = timeline.get_initial_cursor() if cursor is None else datetime.fromtimestamp(cursor, UTC)
            read_firing = partial(next, timeline.iterate_firings(after or engine.get_datetime()), None)
            if firing := flow_errors.read_isolated(engine, flow, "first uncreated", read_firing, None):
                yield flow, firing[0].timestamp(), firing[1].key


def _hash_identity(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


class _CauseAggregator:
    def __init__(self, engine: Engine, flows: Sequence[str]) -> None:
        self._engine, self._now, self._analyzer = engine, engine.clock.now(), RootCauseAnalyzer(engine)
        self._flow_errors = [cause for flow, cause in flow_errors.get_errors(engine).items() if flow in flows]
        # A stranded node may not have been reached yet, so these runs are found by version instead of by their waits.
        self._stranded = find_stranded_runs(engine, flows)
        self._stranded_ids = {run.id for runs in self._stranded.values() for run in runs}
        self._is_due_later = cache(self._check_due_later)  # every partition of a day may wait for the same runs
        self._groups: dict[tuple[object, ...], _Group] = {}
        self._dependants: defaultdict[int, set[int]] = defaultdict(set)
        with engine.database.transaction(writes=False) as tx:
            active = {flow: tx.reports.list_run_ids(flow, "active", MAX_RUNS_PER_FLOW + 1) for flow in flows}
            stale = {flow: tx.reports.list_run_ids(flow, "stale", MAX_ENDED_RUNS_PER_FLOW + 1) for flow in flows}
            since = self._now - FAILURE_WINDOW_SECONDS
            failed = {flow: tx.reports.list_failures(flow, since, MAX_ENDED_RUNS_PER_FLOW + 1) for flow in flows}
            self._flows = {run_id: flow for flow, runs in active.items() for run_id, _ in runs}
            waits = tx.lineage.get_waits(self._flows.keys())
            steps = tx.reports.summarize_blocked_steps(self._flows.keys())
            failed_ids = {wait.upstream_id for wait in waits if wait.upstream_id and wait.state == "failed"}
            failed_ids |= {run_id for run_id, state, _, _ in steps if state == "failed"}
            self._signatures = dict(tx.reports.get_error_signatures(failed_ids))
        self._late_ids = {run_id for runs in active.values() for run_id, is_late in runs if is_late}
        self.has_all_runs = all(len(runs.raw_rows) <= MAX_RUNS_PER_FLOW for runs in active.values()) and all(
            max(len(stale[flow].raw_rows), len(failed[flow].raw_rows)) <= MAX_ENDED_RUNS_PER_FLOW for flow in flows
        )
        age_order = {run_id: index for index, run_id in enumerate(self._flows)}
        for wait in sorted(waits, key=lambda wait: age_order[wait.condition.run_id]):
            self._add_wait(wait)
        for run_id, state, queue, admission_key in sorted(steps, key=lambda step: age_order[step[0]]):
            if state == "failed":
                self._add_failure(self._flows[run_id], run_id, self._signatures.get(run_id))
            else:
                group = _Group(_CAPACITY_KINDS, self._flows[run_id], run_id)
                self._groups.setdefault((group.flow, state, queue, admission_key), group).members.add(run_id)
        for flow in flows:
            for run_id, signature in failed[flow]:
                self._add_failure(flow, run_id, signature)
            for run_id, _ in stale[flow]:
                self._add_member("stale", flow, run_id)

    def aggregate(self) -> dict[str, _Candidate]:
        """Return the candidates by concern id, which stays the same for as long as the cause lasts."""
        candidates: dict[str, _Candidate] = {}
        groups = [(key, group, self._find_blocked(group)) for key, group in self._groups.items()]
        for key, group, blocked_ids in sorted(groups, key=lambda each: (-len(each[2]), -len(each[1].members))):
            kind, cause, identity = min(group.kinds), None, repr(key)
            if group.kinds & _CROSS_FLOW_KINDS:
                if not (cause := self._find_cause(group)):
                    continue
                kind, identity = cause.kind, cause.id if cause.kind in _CROSS_FLOW_KINDS else identity
            candidate = candidates.setdefault(_hash_identity(identity), _Candidate(kind, cause))
            candidate.groups.append(group)
            candidate.affected_ids |= blocked_ids | group.members
        for key, runs in self._stranded.items():
            group = _Group(frozenset(["code"]), key[0], runs[0].id, {run.id for run in runs} & self._flows.keys())
            cause, affected_ids = explain_stranded(*runs[0][1:]), group.members | self._find_blocked(group)
            candidates[_hash_identity(repr(key))] = _Candidate(cause.kind, cause, [group], affected_ids)
        for cause in filter(None, [self._find_overdue_schedule(), *self._flow_errors]):
            candidates.setdefault(_hash_identity(cause.id), _Candidate(cause.kind, cause))
        return candidates

    def _find_overdue_schedule(self) -> Cause | None:
        """A stopped beat needs attention even if nothing waits yet for the runs that it should have created."""
        engine, timeout = self._engine, get_heartbeat_timeout(self._engine, "tick")
        last_tick = job_heartbeats.get_last_heartbeat(engine, "tick")
        if last_tick and self._now - last_tick <= timeout:
            return None
        for flow, due_at, key in list_next_uncreated(engine, engine.catalog.names):
            if self._now - due_at > timeout:
                diagnostics = StepDiagnostics(engine)
                message = (
                    f"{flow}/{key} has been due since {diagnostics.format_time(flow, due_at)}, and beat has not ticked."
                )
                return Cause(SCHEDULER, message, diagnostics.scheduler_remedy, flow, key)
        return None

    def make_concern(self, concern_id: str, candidate: _Candidate) -> Concern | None:
        """Return None if the cause has cleared since the runs were read."""
        groups, affected_ids = candidate.groups, candidate.affected_ids
        if not (cause := candidate.cause or self._find_cause(groups[0])):
            return None
        held_counts = Counter(self._flows[run_id] for run_id in affected_ids - candidate.own_ids)
        return Concern(
            concern_id,
            cause,
            runs=len(candidate.own_ids) + sum(len(group.absent_keys) for group in groups) if groups else 1,
            held=dict(held_counts.most_common()),
            late=len(affected_ids & self._late_ids),
            is_broken=cause.kind in _BROKEN_KINDS,
            error_signature=groups[0].error_signature if groups else None,
        )

    def _add_wait(self, wait: Wait) -> None:
        condition, run_id = wait.condition, wait.condition.run_id
        if not isinstance(condition, Dependency):
            is_stranded = isinstance(condition, MissingCode) and run_id in self._stranded_ids
            if not is_stranded and not isinstance(condition, Sleep | NotDue):
                name = condition.name if isinstance(condition, Notification) else None
                self._add_member(condition.kind, self._flows[run_id], run_id, condition.node, name)
            return
        flow = condition.upstream_flow
        if wait.upstream_id is None:
            group = self._groups.setdefault(("absent", flow), _Group(_ABSENT_KINDS, flow, run_id))
            if not self._is_due_later(flow, condition.upstream_key):
                group.sample_run_id = group.sample_run_id if group.dependants_of_absent else run_id
                group.dependants_of_absent.add(run_id)
                group.absent_keys.add(condition.upstream_key)
            return
        self._dependants[wait.upstream_id].add(run_id)
        if wait.stale:
            self._add_member("stale", flow, wait.upstream_id)
        elif wait.state == "failed":
            self._add_failure(flow, wait.upstream_id, self._signatures.get(wait.upstream_id))
        elif wait.state == "cancelled":
            self._add_member(wait.state, flow, wait.upstream_id)

    def _check_due_later(self, flow: str, key: str) -> bool:
        timeline = self._engine.catalog.get_view(flow).timeline
        due = timeline.get_due_time(timeline.from_run_key(key)) if timeline and timeline.scheduled and key else None
        return due is not None and due.timestamp() > self._now

    def _add_failure(self, flow: str, run_id: int, signature: str | None) -> None:
        self._add_member("failed", flow, run_id, signature).error_signature = signature

    def _add_member(self, kind: str, flow: str, run_id: int, *discriminators: object) -> _Group:
        if (group_key := (kind, flow, *discriminators)) not in self._groups:
            self._groups[group_key] = _Group(frozenset([kind]), flow, run_id)
        self._groups[group_key].members.add(run_id)
        return self._groups[group_key]

    def _find_blocked(self, group: _Group) -> set[int]:
        blocked_ids = set(group.dependants_of_absent)
        unvisited = [*group.members, *blocked_ids]
        while unvisited:
            if added := self._dependants.get(unvisited.pop(), set()) - blocked_ids:
                blocked_ids |= added
                unvisited += added
        return blocked_ids - group.members

    def _find_cause(self, group: _Group) -> Cause | None:
        if not group.members and not group.dependants_of_absent:
            return None
        run = self._engine.database.runs.get([group.sample_run_id]).one
        causes = (cause for cause in self._analyzer.analyze(run) if cause.kind in group.kinds)
        if "stale" in group.kinds:  # the first stale run that it used may belong to another flow
            return next(causes, None)
        return next(
            (each for each in causes if each.flow == group.flow and (group.absent_keys or each.key == run.key)), None
        )
