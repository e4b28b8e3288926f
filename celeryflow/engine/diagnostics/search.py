"""Search for runs across flows. Python, the command line and the dashboard all use these functions.

    run_filter = build_run_filter(engine, timezone, state="failed", ended_after="yesterday")
    total, first_page = count_runs(engine, run_filter), list_runs(engine, run_filter, 50)

`engine.operations.bulk` acts on the same filter.
"""

import heapq
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from itertools import chain
from typing import Any

from celeryflow.domain.search import FoundRun, RunFilter, RunPosition
from celeryflow.domain.state import UNBOUNDED_TIME
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.runs.keys import make_partition_filter
from celeryflow.errors import InvalidInput
from celeryflow.model.names import check_key, suggest_names
from celeryflow.periods import Timeline, When
from celeryflow.states import RunState
from celeryflow.store.search import is_index_ordered

STATES = (*map(str, RunState), "stale", "active")

_PAGE_SIZE = 1_000
_SCANNED_PER_RESULT = 20


def build_run_filter(
    engine: Engine,
    timezone: str,
    *,
    flow: str | None = None,
    state: str | None = None,
    key: str | None = None,
    error: str | None = None,
    ended_after: When | None = None,
    ended_before: When | None = None,
    partition: Mapping[str, Any] | None = None,
    first: When | None = None,
    last: When | None = None,
    backfill: str | None = None,
    run_ids: Collection[int] | None = None,
) -> RunFilter:
    """Validate a user's filters. None is no filter; an empty string is rejected, since it would match every run.

    Without `flow`, it searches this app's flows. `key` is a prefix and `error` a substring, both case-sensitive.
    A day or a month in `ended_after` or `ended_before` means its start: in the flow's time zone if `flow` has periods,
    and otherwise in `timezone`, which is the app's. `first` and `last` are an inclusive range of the periods of `flow`.
    `backfill` is a backfill's id, and `run_ids` an explicit selection.
    """
    if state is not None and state not in STATES:
        raise InvalidInput(f"No run has the state {state!r:.80}. {suggest_names(state, STATES)}")
    timeline = None if flow is None else engine.catalog.get_view(check_key(flow, "flow name")).timeline
    flows, partition_suffix = _select_flows(engine, flow, partition)
    now, parser = engine.get_datetime(), timeline or Timeline("day", timezone)
    after, before = _parse_time(parser, ended_after, now), _parse_time(parser, ended_before, now)
    if after is not None and before is not None and before <= after:
        raise InvalidInput(f"ended_before={ended_before} must be later than ended_after={ended_after}.")
    return RunFilter(
        flows,
        None if state is None else str(state),
        _check_text(key, "key"),
        _check_text(error, "error"),
        after,
        before,
        *parse_period_range(timeline, first, last, now),
        partition_suffix,
        _check_text(backfill, "backfill"),
        None if run_ids is None else tuple(sorted(run_ids)),
    )


def parse_period_range(
    timeline: Timeline | None, first: When | None, last: When | None, now: datetime
) -> tuple[float, float]:
    """Return the half-open range of the sort times of the periods from `first` to `last`."""
    start, end = -UNBOUNDED_TIME, UNBOUNDED_TIME
    if first is None and last is None:
        return start, end
    if timeline is None:
        raise InvalidInput("first= and last= select the periods of one flow. No flow is given, or it has no periods.")
    if first is not None:
        start = timeline.get_containing_period(timeline.parse_range(first, first, now)[0]).start.timestamp()
    if last is not None:
        end = timeline.parse_range(last, last, now)[1].timestamp()
    return start, end


def count_runs(engine: Engine, run_filter: RunFilter) -> int:
    with engine.database.transaction(writes=False) as tx:
        counts = [tx.search.count(flow, run_filter) for flow in run_filter.flows]
    return sum(count.one for count in counts)


def list_runs(
    engine: Engine, run_filter: RunFilter, limit: int, *, offset: int = 0, after: RunPosition | None = None
) -> list[FoundRun]:
    """Return one page, newest first: by the start of the period, or by creation for a flow without periods.

    `after` is the `position` of the previous page's last run. Its cost is constant, while that of `offset` is linear.
    """
    row_count, by_flow = offset + limit, dict[str, list[RunPosition]]()
    with engine.database.transaction(writes=False) as tx:
        if not is_index_ordered(run_filter):  # if most runs match, a short scan is cheaper than sorting them all
            scans = {
                flow: tx.search.scan_newest(flow, run_filter, after, row_count, row_count * _SCANNED_PER_RESULT)
                for flow in run_filter.flows
            }
            by_flow = {flow: rows for flow, scan in scans.items() if len(rows := scan.rows) == row_count}
        remaining = [flow for flow in run_filter.flows if flow not in by_flow]
        pages = [tx.search.list_positions(flow, run_filter, after, row_count) for flow in remaining]
        positions = heapq.nlargest(row_count, chain(*by_flow.values(), *pages))[offset:]
        return tx.search.get_runs([position.id for position in positions]).rows if positions else []


def iterate_runs(engine: Engine, run_filter: RunFilter) -> Iterator[FoundRun]:
    """Yield every match, newest first. Changing a run that was yielded neither skips nor repeats another."""
    after = None
    while True:
        page = list_runs(engine, run_filter, _PAGE_SIZE, after=after)
        yield from page
        if len(page) < _PAGE_SIZE:
            return
        after = page[-1].position


def _select_flows(engine: Engine, flow: str | None, partition: Mapping[str, Any] | None) -> tuple[tuple[str, ...], str]:
    """Return the flows that have the partitions of the filter, and the filter as a key suffix."""
    if flow is not None:
        flows = [flow]
    elif partition and isinstance(partition, Mapping):
        specs = [code.spec for code in engine.catalog.list_codes()]
        if not (flows := [spec.name for spec in specs if partition.keys() <= set(spec.partition_names)]):
            declared_names = {name for spec in specs for name in spec.partition_names}
            names = " and ".join(map(repr, partition))
            raise InvalidInput(f"No flow has the partition {names}. {suggest_names(names, declared_names)}")
    else:
        flows = list(engine.catalog.names)
    suffix = make_partition_filter(engine.catalog.get_view(flows[0]).spec, partition) if partition and flows else ""
    return tuple(sorted(flows)), suffix and check_key(suffix, "partition")


def _check_text(text: object, parameter: str) -> str | None:
    if text is None:
        return None
    if not isinstance(text, str) or not text or any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
        raise InvalidInput(f"{parameter}= must be non-empty Unicode text; got {text!r:.80}. Omit it to match any.")
    return text


def _parse_time(timeline: Timeline, when: When | None, now: datetime) -> float | None:
    if when is None:
        return None
    if isinstance(when, str) and when.strip().lower() == "now":
        when = now
    microseconds = when.microsecond if isinstance(when, datetime) else 0  # which a timeline discards
    return timeline.parse_range(when, when, now)[0].timestamp() + microseconds / 1e6
