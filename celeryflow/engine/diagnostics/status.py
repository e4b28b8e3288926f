"""The current state of flows, limits, queues, sites and workers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from celeryflow.domain.config import Worker, get_worker_name, parse_site_queue, select_live_workers
from celeryflow.domain.constraints import decode_admission_key
from celeryflow.domain.reports import RunSummary
from celeryflow.engine.core.engine import Engine
from celeryflow.model.specs import NodeSpec

_MAX_LISTED_WAITERS = 10


class FlowSummary(NamedTuple):
    recent: Sequence[RunSummary]  # newest first
    unfinished: int
    failed: int
    stale: int


@dataclass(frozen=True)
class SlotUser:
    """A node, or one lane of its shards, that holds a limit's slot or waits for one."""

    flow: str
    key: str
    node: str
    state: str  # running or stopping; queued or parked
    since: datetime | None
    worker: str | None = None


@dataclass(frozen=True)
class LimitStatus:
    name: str
    size: int | None  # None if nodes name it, but it was never set
    holders: Sequence[SlotUser]
    waiting: int
    waiters: Sequence[SlotUser]  # the first few, in order


@dataclass(frozen=True)
class QueueStatus:
    name: str  # a site's form of a queue is `queue@site`
    depth: int  # steps in the broker
    running: int
    parked: int  # steps that wait in the database
    cap: int | None
    workers: Sequence[str]
    slots: int
    oldest: datetime | None  # of the steps in the broker


@dataclass(frozen=True)
class SiteStatus:
    name: str
    state: str  # up, down, drained or failed_over
    served_by: str  # the site that now takes its work
    fallback: str | None
    workers: Sequence[str]
    slots: int
    depth: int
    running: int
    parked: int


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    queues: Sequence[str]
    slots: int
    busy: int
    site: str | None
    resources: Mapping[str, float]
    used: Mapping[str, float]  # what the nodes placed on it requested
    load: float  # the machine's measured CPU use, from 0 to 1
    memory: float  # likewise


def summarize_flows(engine: Engine, flows: Iterable[str], recent_count: int) -> dict[str, FlowSummary]:
    with engine.database.transaction(writes=False) as tx:
        recent = {flow: tx.reports.list_runs(flow, recent_count) for flow in flows}
        states = "active", "failed", "stale"
        counts = {flow: [tx.reports.count_runs(flow, state) for state in states] for flow in recent}
    return {flow: FlowSummary(runs.rows, *(count.one for count in counts[flow])) for flow, runs in recent.items()}


def list_limits(engine: Engine) -> list[LimitStatus]:
    database, sizes = engine.database, engine.get_config().limits
    parked_counts = {
        key: count for key, count in database.constraints.count_parked_by_key() if decode_admission_key(key).limit
    }
    with database.transaction(writes=False) as tx:
        slot_holders = tx.constraints.list_slot_holders()
        heads = [tx.constraints.get_head(key, _MAX_LISTED_WAITERS) for key in parked_counts]
    admitted = sorted(slot_holders, key=lambda each: (each.held_since or 0, each.run_id))
    parked = sorted(step for head in heads for step in head)
    run_ids = {each.run_id for each in admitted} | {step.run_id for step in parked}
    run_names = {run.id: (run.flow, run.key) for run in database.runs.get(run_ids)}
    holders: defaultdict[str | None, list[SlotUser]] = defaultdict(list)
    waiters: defaultdict[str | None, list[SlotUser]] = defaultdict(list)
    for each in admitted:
        users, worker = (waiters, None) if each.state == "queued" else (holders, get_worker_name(each.worker))
        user = SlotUser(*run_names[each.run_id], each.node, each.state, _to_datetime(each.held_since), worker)
        users[decode_admission_key(each.admission_key).limit].append(user)
    waiting_counts = Counter({name: len(queued) for name, queued in waiters.items()})
    for key, count in parked_counts.items():
        waiting_counts[decode_admission_key(key).limit] += count
    for step in parked:
        user = SlotUser(*run_names[step.run_id], step.node, "parked", _to_datetime(step.state_entered_at))
        waiters[decode_admission_key(step.admission_key).limit].append(user)
    names = filter(None, {*sizes, *holders, *waiters, *(node.limit for node in _list_nodes(engine))})
    return [
        LimitStatus(name, sizes.get(name), holders[name], waiting_counts[name], waiters[name][:_MAX_LISTED_WAITERS])
        for name in sorted(names)
    ]


def list_queues(engine: Engine) -> list[QueueStatus]:
    config, workers = engine.get_config(), list_live_workers(engine)
    depths = {queue: (depth, oldest) for queue, depth, oldest in engine.reports.get_queue_depths()}
    running_counts, parked_counts = dict(engine.database.constraints.count_running_by_queue()), Counter[str]()
    for text, count in engine.database.constraints.count_parked_by_key():
        key = decode_admission_key(text)
        parked_counts[config.resolve_queue(key.queue, key.site)] += count
    served = {queue for worker in workers for queue in worker.profile.queues} - {"*"}
    declared = {config.resolve_queue(node.queue, node.site) for node in _list_nodes(engine)}
    statuses = []
    for name in sorted({*depths, *running_counts, *parked_counts, *served, *declared, *config.caps}):
        serving = _summarize_workers([worker for worker in workers if worker.serves(name)])
        (depth, oldest), cap = depths.get(name, (0, None)), config.caps.get(parse_site_queue(name)[0])
        counts = depth, running_counts.get(name, 0), parked_counts[name]
        statuses.append(QueueStatus(name, *counts, cap, *serving, _to_datetime(oldest)))
    return statuses


def list_sites(engine: Engine) -> list[SiteStatus]:
    config, workers, fallbacks = engine.get_config(), list_live_workers(engine), engine.settings.site_fallbacks
    queues_by_site: defaultdict[str | None, list[QueueStatus]] = defaultdict(list)
    for queue in list_queues(engine):
        queues_by_site[parse_site_queue(queue.name)[1]].append(queue)
    names = {
        *queues_by_site,
        *(worker.profile.site for worker in workers),
        *(node.site for node in _list_nodes(engine)),
    }
    for substitutes in (fallbacks, config.drains, config.failovers):
        names |= {*substitutes, *substitutes.values()}
    statuses = []
    for name in sorted(filter(None, names)):
        local = [worker for worker in workers if worker.profile.site == name or "*" in worker.profile.queues]
        state = "drained" if name in config.drains else "failed_over" if name in config.failovers else None
        queues, routing = queues_by_site[name], (config.resolve_site(name), fallbacks.get(name))
        counts = sum(q.depth for q in queues), sum(q.running for q in queues), sum(q.parked for q in queues)
        statuses.append(
            SiteStatus(name, state or ("up" if local else "down"), *routing, *_summarize_workers(local), *counts)
        )
    return statuses


def list_workers(engine: Engine) -> list[WorkerStatus]:
    used: defaultdict[str | None, dict[str, float]] = defaultdict(dict)
    for holder in engine.database.constraints.list_slot_holders():
        for name, amount in decode_admission_key(holder.admission_key).resources:
            used[holder.assigned_worker][name] = used[holder.assigned_worker].get(name, 0) + amount
    return [
        WorkerStatus(
            name, profile.queues, profile.slots, busy_count, profile.site, profile.resources, used[name], load, memory
        )
        for _, name, profile, busy_count, load, memory, _, _ in list_live_workers(engine)
    ]


def list_live_workers(engine: Engine) -> list[Worker]:
    return select_live_workers(engine.database.system.list_workers(), engine.clock.now())


def _summarize_workers(workers: Sequence[Worker]) -> tuple[list[str], int]:
    return [worker.name for worker in workers], sum(worker.profile.slots for worker in workers)


def _list_nodes(engine: Engine) -> list[NodeSpec]:
    return [node for code in engine.catalog.list_codes() for node in code.spec.nodes.values()]


def _to_datetime(timestamp: float | None) -> datetime | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC)
