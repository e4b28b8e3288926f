"""The time that each node of a run spent waiting, queued and running, in the node's current generation."""

import heapq
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from statistics import median
from typing import Literal, NamedTuple

from celeryflow.api.flows import CeleryFlow
from celeryflow.domain.state import IN_PROGRESS, HistoryRecord, LaneTimes, Step, StepState
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.runs.keys import get_run
from celeryflow.model.specs import FlowSpec
from celeryflow.web.views import JsonObject, Offset

_NODES_PER_PAGE = 40
_MAX_SEGMENTS = 200  # drawn for one node; its totals include all
_COMPARED_RUN_COUNT = 10
_PHASES = ("waiting", "queued", "running")


class _Segment(NamedTuple):
    phase: str
    at: float
    until: float
    label: str
    has_failed: bool = False


class _Lane(NamedTuple):
    times: LaneTimes
    until: float

    def get_totals(self) -> dict[str, float]:
        queued, running = self.times.queued_seconds, self.times.running_seconds
        waiting = max(0, self.until - self.times.created_at - queued - running)
        return {"waiting": round(waiting, 6), "queued": queued, "running": running}


@dataclass
class _NodeTimes:
    segments: list[_Segment] = field(default_factory=list)
    lanes: list[_Lane] = field(default_factory=list)
    totals: dict[str, float] = field(default_factory=lambda: dict.fromkeys(_PHASES, 0.0))

    def add_segment(self, segment: _Segment) -> None:
        self.segments.append(segment)
        self.totals[segment.phase] += segment.until - segment.at

    def add_lanes(self, lanes: Sequence[_Lane], *, has_failed: bool) -> None:
        """Lanes overlap, so the node's totals grow by those of the lane that ran longest."""
        self.lanes += lanes
        totals = max(lanes, key=lambda lane: lane.times.running_seconds).get_totals()
        for phase, seconds in totals.items():
            self.totals[phase] += seconds
        created_at, until = lanes[0].times.created_at, max(lane.until for lane in lanes)
        started_at = min(lane.times.first_started_at or until for lane in lanes)
        first_phase = (
            "queued" if totals["queued"] >= min(totals["waiting"], (started_at - created_at) / 2) else "waiting"
        )
        self.segments.append(_Segment(first_phase, created_at, started_at, "shards"))
        if any(lane.times.first_started_at for lane in lanes):
            self.segments.append(_Segment("running", started_at, until, "shards", has_failed))


def get_timeline(
    app: CeleryFlow,
    flow: str,
    *,
    key: str,
    sort: Literal["start", "waiting", "queued", "running"] | None = None,
    offset: Offset = 0,
) -> JsonObject:
    """By default, nodes are in the order of their start if they fit on one page, and otherwise slowest first."""
    engine = app.runtime.engine
    row = get_run(engine, flow, key)
    spec = engine.catalog.get_spec(flow, row.definition)
    nodes = {node: times for (_, node), times in _measure_nodes(engine, [row.id], spec.nodes).items()}
    starts = {node: min(segment.at for segment in times.segments) for node, times in nodes.items()}
    ends = {node: max(segment.until for segment in times.segments) for node, times in nodes.items()}
    order = sort or ("start" if len(nodes) <= _NODES_PER_PAGE else "running")
    ranked = sorted(nodes, key=lambda node: (0 if order == "start" else -nodes[node].totals[order], starts[node], node))
    page = ranked[offset:][:_NODES_PER_PAGE]
    usual_seconds = _compute_usual_seconds(engine, flow, row.id, page)
    return {
        "sort": order,
        "total": len(nodes),
        "start": min(starts.values(), default=None),
        "end": max(ends.values(), default=None),
        "critical_path": _find_critical_path(spec, ends),
        "rows": [_describe_row(node, nodes[node]) | {"usual_running": usual_seconds.get(node)} for node in page],
    }


def _describe_row(node: str, times: _NodeTimes) -> JsonObject:
    longest = heapq.nlargest(_MAX_SEGMENTS, times.segments, key=lambda segment: segment.until - segment.at)
    return {
        "node": node,
        **times.totals,
        "segments": [segment._asdict() for segment in sorted(longest, key=lambda segment: segment.at)],
        "segments_total": len(times.segments),
        "lanes": [lane.get_totals() for lane in times.lanes],
    }


def _measure_nodes(
    engine: Engine, run_ids: Collection[int], nodes: Collection[str]
) -> dict[tuple[int, str], _NodeTimes]:
    """Omit the nodes that have not been reached."""
    with engine.database.transaction(writes=False) as tx:
        records, steps = (
            tx.inspection.get_timed_records(run_ids, nodes),
            tx.inspection.get_steps_of_nodes(run_ids, nodes),
        )
    records_by_node, steps_by_node = defaultdict(list), defaultdict(list)
    for record in records:
        records_by_node[record.run_id, record.node].append(record)
    for step in steps:
        steps_by_node[step.run_id, step.node].append(step)
    now = engine.clock.now()
    measured = {key: _measure_node(rows[0], rows[1:], records_by_node[key], now) for key, rows in steps_by_node.items()}
    return {key: times for key, times in measured.items() if times.segments}


def _measure_node(step: Step, lane_steps: Sequence[Step], records: Sequence[HistoryRecord], now: float) -> _NodeTimes:
    times, lanes = _NodeTimes(), list[_Lane]()
    # A wait for admission has no generation, but it follows the records of all earlier generations.
    outdated = (
        index for index, record in enumerate(records, 1) if (record.generation or step.generation) < step.generation
    )
    for record in records[max(outdated, default=0) :]:
        if record.what == "lane" and record.detail:
            lanes.append(_Lane(LaneTimes(*json.loads(record.detail)), record.at))
        elif record.until is not None:
            times.add_segment(_convert_record(record, record.until))
    for segment in _iterate_current_segments(step, now):
        times.add_segment(segment)
    lanes += [_Lane(LaneTimes.measure(lane, now), lane.ended_at or now) for lane in lane_steps if lane.lane_times]
    for _, group in groupby(lanes, key=lambda lane: lane.times.created_at):  # a retry creates new lanes
        chord = list(group)
        times.add_lanes(chord, has_failed=step.state == StepState.FAILED and chord[-1] is lanes[-1])
    return times


def _convert_record(record: HistoryRecord, until: float) -> _Segment:
    if record.kind == "interval":
        return _Segment(record.what, record.at, until, "until a wait" if record.what == "running" else record.what)
    if record.kind == "wait":
        label = f"{record.what}: {record.detail:.200}" if record.detail else record.what
        return _Segment("queued" if record.what == "queue" else "waiting", record.at, until, label)
    label = f"attempt {record.attempt}: {record.what}"
    return _Segment("running", record.at, until, label, has_failed=record.what in ("failed", "lost"))


def _iterate_current_segments(step: Step, now: float) -> Iterator[_Segment]:
    """Yield those that only the step's row shows: a success writes no history record."""
    if (entered_at := step.state_entered_at) is None or step.state == StepState.SHARDING:
        return
    if step.started_at and step.state in (StepState.RUNNING, StepState.SUCCEEDED, StepState.SKIPPED):
        yield _Segment("queued", min(entered_at, step.started_at), step.started_at, f"queue: {step.queue}")
        yield _Segment("running", step.started_at, step.ended_at or now, f"attempt {step.attempt}: {step.state}")
    elif step.state in IN_PROGRESS:
        yield _Segment("queued" if step.state == StepState.QUEUED else "waiting", entered_at, now, "until now")


def _find_critical_path(spec: FlowSpec, ends: Mapping[str, float]) -> list[str]:
    """Start at the node that ended last, and follow each node's parent that ended last."""
    candidates = [node for node in ends if not _find_timed(spec.children, node, ends)]
    path: list[str] = []
    while candidates:
        path.append(max(candidates, key=lambda node: (ends[node], node)))
        candidates = _find_timed(spec.parents, path[-1], ends)
    return path[::-1]


def _find_timed(neighbours: Mapping[str, Collection[str]], node: str, timed: Collection[str]) -> list[str]:
    """Return the nearest parents or children in `timed`, passing through nodes that did not run."""
    visited, unvisited = set[str](), [node]
    while unvisited:
        added = set(neighbours[unvisited.pop()]) - visited
        visited |= added
        unvisited += (name for name in added if name not in timed)
    return [name for name in visited if name in timed]


def _compute_usual_seconds(engine: Engine, flow: str, run_id: int, nodes: Collection[str]) -> dict[str, float]:
    """Return each node's median running time in the newest other runs that succeeded."""
    newest = engine.reports.list_runs(flow, _COMPARED_RUN_COUNT + 1, state="succeeded")
    samples: defaultdict[str, list[float]] = defaultdict(list)
    run_ids = [run.id for run in newest if run.id != run_id][:_COMPARED_RUN_COUNT]
    for (_, node), times in _measure_nodes(engine, run_ids, nodes).items():
        samples[node].append(times.totals["running"])
    return {node: median(seconds) for node, seconds in samples.items()}
