"""Moves parked steps between their flow's own wait queues and the shared ones, under the admission lock."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from celeryflow.domain.constraints import SHARED, AdmissionKey, decode_admission_key, encode_admission_key
from celeryflow.domain.state import HistoryRecord
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.model.resources import format_resources
from celeryflow.store.constraints import ParkedStep

_BATCH_SIZE = 1_000
_MIN_RECORDED_WAIT_SECONDS = 0.05


def move_to_shared_queues(unit: UnitOfWork, queues: Mapping[str, AdmissionKey]) -> tuple[list[ParkedStep], bool]:
    """Move the steps of resumed flows and of runs that get a slot. Return them, and whether more may remain."""
    queries = unit.tx.constraints
    resumed = [queries.get_head(text, _BATCH_SIZE) for text, key in queues.items() if not key.max_active_runs]
    selected, has_more = _select_by_run_slot(unit, {text: key for text, key in queues.items() if key.max_active_runs})
    selected += (step for page in resumed for step in page)
    moved = _move_steps(unit, ((step, queues[step.admission_key].to_shared()) for step in selected))
    # The step's lock keeps its run from ending meanwhile, which would leak the slot.
    for run_id, flow in {(step.run_id, step.flow) for step in moved if queues[step.admission_key].max_active_runs}:
        queries.acquire_run_slot(run_id, flow)
    return moved, bool(moved) and (has_more or any(len(page.raw_rows) == _BATCH_SIZE for page in resumed))


def move_paused_to_own_queues(unit: UnitOfWork, queues: Collection[str]) -> bool:
    """The steps of paused flows would block these shared wait queues. Return whether any was moved."""
    pages = [unit.tx.constraints.get_head(text, _BATCH_SIZE, unit.config.paused.keys()) for text in queues]
    steps = [step for page in pages for step in page]
    return bool(_move_steps(unit, ((s, decode_admission_key(s.admission_key)._replace(flow=s.flow)) for s in steps)))


def record_wait(unit: UnitOfWork, step: ParkedStep) -> None:
    """Record in the run's history how long a step was in the wait queue that it now leaves."""
    if step.lane or unit.now - step.state_entered_at <= _MIN_RECORDED_WAIT_SECONDS:
        return
    key = decode_admission_key(step.admission_key)
    record = HistoryRecord(step.run_id, step.flow, "wait", "cap", step.state_entered_at, unit.now, step.node)
    if key.max_active_runs:
        record.what, record.detail = "max_active_runs", str(key.max_active_runs)
    elif key.flow != SHARED:
        record.what = "pause"
    elif key.limit:
        record.what, record.detail = "limit", key.limit
    elif key.resources:
        record.what, record.detail = "resources", format_resources(key.resources)
    else:
        record.detail = key.queue
    unit.record_history(record)


def _select_by_run_slot(unit: UnitOfWork, queues: Mapping[str, AdmissionKey]) -> tuple[list[ParkedStep], bool]:
    """Select the steps of the runs that hold a slot, and of the oldest runs for which one is free."""
    if not queues:
        return [], False
    queries, free_counts = unit.tx.constraints, {key.flow: _get_max_active_runs(unit, key) for key in queues.values()}
    slots = queries.list_run_slots(free_counts.keys()).rows
    for flow, _ in slots:
        free_counts[flow] -= 1
    page_sizes = {flow: min(free_count, _BATCH_SIZE) for flow, free_count in free_counts.items()}
    pages = [queries.get_head(text, page_sizes[key.flow]) for text, key in queues.items() if page_sizes[key.flow] > 0]
    heads: defaultdict[str, list[ParkedStep]] = defaultdict(list)
    for step in sorted(step for page in pages for step in page):
        heads[step.flow].append(step)
    run_ids, has_more = {run_id for _, run_id in slots}, False
    for flow, head in heads.items():
        added_ids = {step.run_id for step in head[: page_sizes[flow]]} - run_ids
        run_ids |= added_ids
        has_more |= len(head) >= page_sizes[flow] and len(added_ids) < free_counts[flow]
    return [step for step in queries.find_parked_in_runs(run_ids) if step.admission_key in queues], has_more


def _get_max_active_runs(unit: UnitOfWork, key: AdmissionKey) -> int:
    """The deployed value applies, so that raising it helps the runs that already wait."""
    code = unit.engine.catalog.get_code(key.flow)
    return (code.spec.max_active_runs if code else key.max_active_runs) or sys.maxsize


def _move_steps(unit: UnitOfWork, moves: Iterable[tuple[ParkedStep, AdmissionKey]]) -> list[ParkedStep]:
    updates = {step: unit.tx.constraints.change_key(step, encode_admission_key(key), unit.now) for step, key in moves}
    moved = [step for step, update in updates.items() if update.rows]
    for step in moved:
        record_wait(unit, step)
    return moved
