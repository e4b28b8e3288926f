"""Admits parked steps in priority order, up to each constraint's available count.

It runs after each commit that parks a step or releases capacity, on the wait queues which that commit affected. The
sweeper runs it on all wait queues, in case that process died.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from celeryflow.domain.config import ALL_FLOWS
from celeryflow.domain.constraints import (
    SHARED,
    UNSHARED_KEYS,
    AdmissionKey,
    Capacity,
    Grant,
    KeyRange,
    decode_admission_key,
    get_key_range,
)
from celeryflow.domain.effects import RequestAdmission
from celeryflow.domain.placement import Offer, Placement, ResourceAllocator, least_loaded
from celeryflow.engine.core.engine import Engine, log
from celeryflow.engine.core.messages import build_stored_message
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.runs import run_slots
from celeryflow.store.constraints import ParkedStep, SlotUsage

_PAGE_SIZE = 500
_MAX_ROUNDS = 20
_MAX_ROUNDS_FOR_LOCKED_STEP = 4
_MAX_KEY_RANGES = 8
_SLOW_QUEUE_SECONDS = 2.0  # an admitted step that is not claimed within this time is delayed in its queue


class _Scope(NamedTuple):
    """The flows and limits whose wait queues are examined. None selects all."""

    flows: Collection[str] | None = None
    limits: Collection[str | None] | None = None

    def get_flow_ranges(self) -> list[KeyRange]:
        if self.flows is None or len(self.flows) > _MAX_KEY_RANGES:
            return [UNSHARED_KEYS]
        return [get_key_range(flow) for flow in self.flows]

    def get_shared_ranges(self) -> list[KeyRange]:
        if self.limits is None or len(self.limits) > _MAX_KEY_RANGES:
            return [get_key_range(SHARED)]
        return [get_key_range(SHARED, limit) for limit in self.limits]


def admit_steps(engine: Engine, requests: Collection[RequestAdmission] = (RequestAdmission(),)) -> bool:
    """Return True if it stopped with admissible steps left."""
    scope = _Scope(
        {each.flow for each in requests if each.flow} if all(each.flow for each in requests) else None,
        None if any(each.affects_all_limits for each in requests) else {each.limit for each in requests},
    )
    for index in range(_MAX_ROUNDS):
        with UnitOfWork(engine, durable=False) as unit:
            admission = _AdmissionRound(unit, scope, index)
            admission.run()
        if not admission.has_more:
            return False
        scope = admission.scope
    return True


def admit_if_any_parked(engine: Engine) -> int:
    return int(bool(engine.database.constraints.has_parked_steps().first) and admit_steps(engine))


class _AdmissionRound:
    """One transaction. A lock serializes them, so each sees all the steps that the previous one admitted."""

    def __init__(self, unit: UnitOfWork, scope: _Scope, index: int) -> None:
        self._unit, self._queries, self._index = unit, unit.tx.constraints, index
        self.scope, self.has_more = scope, False

    def run(self) -> None:
        unit = self._unit
        unit.tx.system.lock("admission")
        config_version = unit.tx.system.get_config_version()
        flow_queues = [self._queries.list_wait_queues(keys) for keys in self.scope.get_flow_ranges()]
        shared_queues, usage = self._read_shared_queues()
        config = unit.config = unit.engine.get_config_as_of(config_version.one, unit.tx)
        if ALL_FLOWS in config.paused:
            return
        decoded = {text: decode_admission_key(text) for texts in flow_queues for text in texts}
        unpaused = {text: key for text, key in decoded.items() if key.flow not in config.paused}
        moved, self.has_more = run_slots.move_to_shared_queues(unit, unpaused)
        if moved:
            if self.scope.limits is not None:
                limits = {*self.scope.limits, *(unpaused[step.admission_key].limit for step in moved)}
                self.scope = self.scope._replace(limits=limits)
            shared_queues, usage = self._read_shared_queues()
        if self.scope.limits is not None and any(key.resources for key in shared_queues.values()):
            self.scope = self.scope._replace(limits=None)  # all limits share the workers' resources
            shared_queues, usage = self._read_shared_queues()
        if shared_queues:
            self._admit(self._select_steps(shared_queues, _measure_capacity(unit, shared_queues.values(), usage)))

    def _read_shared_queues(self) -> tuple[dict[str, AdmissionKey], list[SlotUsage]]:
        ranges, slow_before = self.scope.get_shared_ranges(), self._unit.now - _SLOW_QUEUE_SECONDS
        queues = [self._queries.list_wait_queues(keys) for keys in ranges]
        usages = [self._queries.get_slot_usage(keys, slow_before) for keys in ranges]
        decoded = {text: decode_admission_key(text) for texts in queues for text in texts}
        return decoded, [each for usage in usages for each in usage]

    def _select_steps(self, queues: Mapping[str, AdmissionKey], capacity: Capacity) -> dict[ParkedStep, Grant]:
        sizes = {
            text: min(_PAGE_SIZE, capacity.get_page_size(key, _PAGE_SIZE) << self._index)
            for text, key in queues.items()
        }
        pages = [self._queries.get_head(text, size) for text, size in sizes.items() if size]
        steps, paused = sorted(step for page in pages for step in page), self._unit.config.paused
        blocked_queues = {step.admission_key for step in steps if step.flow in paused}
        if blocked_queues and run_slots.move_paused_to_own_queues(self._unit, blocked_queues):
            self.has_more = True
            return {}
        grants = {}
        for step in steps:
            key = queues[step.admission_key]
            sizes[step.admission_key] -= 1
            if step.flow not in paused and (grant := capacity.grant_step(key, step.flow, step.priority_rank)):
                grants[step] = grant
                if not sizes[step.admission_key] and capacity.get_available_count(key, step.priority_rank):
                    self.has_more = True  # the unread steps of this queue may outrank the remaining ones
                    break
        return grants

    def _admit(self, grants: Mapping[ParkedStep, Grant]) -> None:
        unit, admitted = self._unit, {}
        for step, grant in grants.items():
            key = decode_admission_key(step.admission_key)
            admitted[step] = self._queries.admit(step, grant, unit.now, takes_slot=bool(key.limit or key.resources))
        for step, statement in admitted.items():
            if row := statement.first:
                unit.work.messages.append(build_stored_message(unit.engine, row))
                run_slots.record_wait(unit, step)
            else:
                self.has_more |= self._index < _MAX_ROUNDS_FOR_LOCKED_STEP


def _measure_capacity(unit: UnitOfWork, keys: Collection[AdmissionKey], usages: Sequence[SlotUsage]) -> Capacity:
    engine, queries, config = unit.engine, unit.tx.constraints, unit.config
    capacity = Capacity(config)
    caps = {
        config.resolve_queue(key.queue, key.site): cap for key in keys if (cap := capacity.get_cap(key)) is not None
    }
    queued_counts = {queue: queries.count_queued_by_rank(queue, cap + 1) for queue, cap in caps.items()}
    running_counts = queries.count_running_by_queue() if caps else ()
    if not engine.dispatcher.is_single_process and any(key.resources for key in keys):
        placement = partial(_place_with_fallback, engine.placement)
        capacity.allocator = ResourceAllocator(unit.tx.system.list_workers(), unit.now, placement)
    for queue, count in running_counts:
        capacity.in_flight[queue].running = count
    for queue, counts in queued_counts.items():
        capacity.in_flight[queue].queued.update(dict(counts.rows))
    for usage in usages:
        key = decode_admission_key(usage.admission_key)
        if usage.state != "queued":
            capacity.add_running(key, usage.assigned_worker, usage.step_count)
            continue
        # A step that lost the race for a slot keeps its reservation, or steps on faster queues would starve it.
        keeps_slot = key.lost_slot_race and usage.slow_queue and config.count_slots(usage.slow_queue)
        slow_queue = None if keeps_slot else usage.slow_queue
        capacity.add_queued(key, usage.assigned_worker, usage.step_count, usage.priority_rank, slow_queue)
    return capacity


def _place_with_fallback(placement: Placement, request: Mapping[str, float], offers: Sequence[Offer]) -> Offer:
    """An error in the user's policy must neither stop admission nor fail the commit that requested it."""
    try:
        if (chosen := placement(request, list(offers))) in offers:
            return chosen
        log.error("The placement policy must return one of its offers; got %.200r. Using least_loaded.", chosen)
    except Exception:
        log.exception("The placement policy failed. Using least_loaded.")
    return least_loaded(request, offers)
