"""Meeting wait conditions: an upstream run has ended, a notification has arrived, or a timer is due.

These commits do not wait for the disk. A crash that undoes one also undoes the later deletion of its outbox entry or
timer, so the work is repeated.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import replace
from functools import partial
from typing import NamedTuple

from celeryflow import values
from celeryflow.domain.conditions import (
    Dependency,
    Need,
    NewestRun,
    Notification,
    PartitionList,
    Poll,
    UnsatisfiableNeed,
)
from celeryflow.domain.lifecycle import ConditionMet
from celeryflow.domain.state import RunRow
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.flow_errors import process_items, record_error
from celeryflow.engine.core.isolation import CallFailed, InlineIsolator
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.runs.keys import resolve_key
from celeryflow.engine.runs.partitions import PartitionReader, select_matching
from celeryflow.model.names import check_key
from celeryflow.periods import When
from celeryflow.store.outbox import OutboxKind

_RETRY_DELAY_SECONDS = 10.0


class NewNotification(NamedTuple):
    flow: str
    key: str
    name: str
    payload: str


def wake_dependants(engine: Engine, flow: str, key: str) -> None:
    """Meet the conditions on this run, or on this period's list of partitions."""
    _meet_dependencies(engine, engine.database.conditions.find_candidates_on(flow, key))


def check_dependencies(engine: Engine, run_ids: Sequence[int]) -> None:
    """Meet those conditions of these runs whose upstream had ended before they were added."""
    with engine.database.transaction(writes=False, durable=False) as tx:
        tx.lineage.lock(shared=True)
        tx.conditions.wait_for_upstream_commits(run_ids)
        candidates = tx.conditions.find_candidates_in(run_ids)
    _meet_dependencies(engine, candidates)


def make_notification(engine: Engine, flow: str, key: When, name: str, payload: object) -> NewNotification:
    check_key(name, "notification name")
    text = values.encode(payload, f"The payload of {name!r}", engine.settings.max_value_size)
    return NewNotification(flow, resolve_key(engine.catalog.get_view(flow), key, engine.get_datetime()), name, text)


def send_notification(engine: Engine, notification: NewNotification, actor: str, connection: object = None) -> None:
    with engine.database.borrow(connection) as driver, UnitOfWork(engine, connection=driver) as unit:
        add_notifications(unit, [notification], actor)


def add_notifications(unit: UnitOfWork, notifications: Iterable[NewNotification], actor: str) -> None:
    for each in sorted(notifications, key=lambda each: each[:3]):  # a consistent lock order prevents deadlocks
        unit.tx.conditions.save_notification(*each, actor, unit.now)
        unit.add_outbox_entry(each.flow, OutboxKind.DELIVER_NOTIFICATION, json.dumps([each.key, each.name, actor]))


def deliver_notification(engine: Engine, flow: str, key: str, name: str, actor: str) -> None:
    row = engine.database.runs.get_by_key(flow, key).first
    if row is None or row.state != "active":
        return
    with UnitOfWork(engine, durable=False) as unit:
        run = unit.lock_run(row.id)
        run.update(notification_count=run.row.notification_count + 1)  # for an attempt that is about to suspend
        run.record_action("notify", actor, name)
        for condition in unit.tx.conditions.get_unmet(row.id):
            if is_awaited := isinstance(condition, Notification) and condition.name == name:
                # A rerun must discard the notification even before the node has read it.
                unit.tx.conditions.record_notification_use(row.id, condition.node, name)
            if is_awaited or isinstance(condition, Poll):
                run.apply(ConditionMet(condition))


def fire_timers(engine: Engine, limit: int) -> int:
    def fetch_run_ids(flows: list[str]) -> list[int]:
        return list(
            dict.fromkeys(engine.database.conditions.find_runs_with_due_timers(flows, engine.clock.now(), limit))
        )

    def fire_run_timers(run_id: int) -> None:
        with UnitOfWork(engine, durable=False) as unit:
            run = unit.lock_run(run_id)
            for condition in unit.tx.conditions.get_unmet(run_id, due_by=unit.now):
                run.apply(ConditionMet(condition))

    return process_items(engine, "Firing a timer", fetch_run_ids, partial(_get_flow, engine), fire_run_timers)


def _get_flow(engine: Engine, run_id: int) -> str:
    return engine.database.runs.get([run_id]).one.flow


def _meet_dependencies(engine: Engine, candidates: Iterable[tuple[int, int]]) -> None:
    ids_by_run: defaultdict[int, list[int]] = defaultdict(list)
    for run_id, condition_id in candidates:
        ids_by_run[run_id].append(condition_id)
    for run_id, ids in ids_by_run.items():
        try:
            InlineIsolator().call(run_id, partial(_meet_run_dependencies, engine, run_id, ids))
        except CallFailed as failure:  # the other runs continue, and the sweeper retries this one
            flow = _get_flow(engine, run_id)
            record_error(engine, flow, "Resolving a need", failure)
            with UnitOfWork(engine) as unit:
                unit.add_outbox_entry(flow, OutboxKind.CHECK_DEPENDENCIES, f"[{run_id}]", delay=_RETRY_DELAY_SECONDS)


def _meet_run_dependencies(engine: Engine, run_id: int, ids: list[int]) -> None:
    with UnitOfWork(engine, durable=False) as unit:
        unit.tx.lineage.lock(shared=True)
        run = unit.lock_run(run_id)
        dependencies = unit.tx.conditions.confirm_candidates(run_id, ids).rows
        run.get_nodes({each.node for each in dependencies if each.node})
        for dependency in dependencies:
            # An unsatisfiable need may have ended the node, or the run, since these were read.
            is_waiting = (
                run.get_nodes([dependency.node])[0].unmet_condition_count
                if dependency.node
                else run.row.unfinished_node_count
            )
            if is_waiting and (event := _resolve_dependency(unit, run.row, dependency)):
                run.apply(event)


def _resolve_dependency(unit: UnitOfWork, run: RunRow, dependency: Dependency) -> ConditionMet | None:
    if isinstance(dependency, PartitionList):
        return ConditionMet(dependency, expand_partitions(unit, run, dependency))
    if isinstance(dependency, NewestRun) and not dependency.upstream_key:
        key, is_stale, sort_time = unit.tx.conditions.find_newest_run(dependency).first or ("", True, 0.0)
        # If that run is rerun later, this one waits for it again rather than falling back to an older one.
        return None if is_stale else ConditionMet(replace(dependency, upstream_key=key, start=sort_time))
    return ConditionMet(dependency)


def expand_partitions(unit: UnitOfWork, run: RunRow, listed: PartitionList) -> Sequence[Dependency | UnsatisfiableNeed]:
    if listed.match is None:
        view = unit.engine.catalog.get_view(run.flow)
        return PartitionReader(unit.tx).find_previous_in_partition(view, run.partition_suffix, run.sort_time)
    flow, period_key, upstream_node, accepts_any_end_state = listed.upstream
    _, partitions = unit.tx.reports.get_partitions(flow, [period_key]).one
    suffixes = select_matching(partitions, listed.match)
    needs = [Need(flow, period_key + each, upstream_node, accepts_any_end_state, step=listed.step) for each in suffixes]
    if needs or listed.optional:
        return needs
    unit.flush()
    others = (
        each for each in unit.tx.conditions.get_all(run.id) if isinstance(each, Dependency) and each.id != listed.id
    )
    if any((other.step, other.upstream_flow) == (listed.step, flow) for other in others):
        return []
    partition = "".join(f" {name}={'|'.join(allowed)}" for name, allowed in listed.match.items())
    error = (
        f"Its need for {flow!r} cannot be met: no period of that flow has the partition{partition}. If it came late, "
        "backfill that partition and retry this run. Set optional=True if it is expected."
    )
    return [UnsatisfiableNeed(listed.node, error)]
