"""Failures are grouped by node, exception type and location, for runs and for shards."""

import traceback

import pytest

from celeryflow import Fail
from celeryflow.domain.error_signatures import compute_error_signature
from celeryflow.web.actions.bulk import apply_to_runs
from celeryflow.web.views.flows import get_overview
from celeryflow.web.views.node import get_node_details
from celeryflow.web.views.search import SearchFilters, search_runs
from tests.web.declarations import declare_flow


def raise_by_number(number):
    if number % 6 < 3:
        raise TimeoutError(f"no response for {number}")
    if number % 6 < 5:
        raise PermissionError(f"denied for {number}")
    raise TimeoutError(f"no response for {number}")


def raise_chained():
    try:
        {}["a"]
    except KeyError as error:
        raise OSError("first line\nSecond: line") from error


def raise_group():
    try:
        raise_by_number(3)
    except PermissionError as error:
        raise ExceptionGroup("tasks", [error]) from None


def raise_fail():
    raise Fail("customer17: unknown")


@pytest.mark.parametrize(
    ("function", "expected_type", "expected_function"),
    [
        (raise_chained, "OSError", "raise_chained"),
        (raise_group, "PermissionError", "raise_by_number"),
        (raise_fail, "Fail", "raise_fail"),
    ],
)
def test_signature_names_the_final_exception_and_its_frame(function, expected_type, expected_function):
    with pytest.raises((OSError, ExceptionGroup, Fail)) as caught:
        function()
    signature = compute_error_signature(str(caught.value), "".join(traceback.format_exception(caught.value)))
    exception_type, _, location, _, function_name = signature.split()
    assert (exception_type.rpartition(".")[2], function_name) == (expected_type, expected_function)
    assert location.startswith("test_failure_groups.py:")


def test_signature_without_a_meaningful_location_is_the_type():
    frames = 'Traceback:\n  File "a.py", line 3, in f\nSoftTimeLimitExceeded\n'
    assert compute_error_signature("TimeLimitExceeded: Node 'a' exceeded", frames) == "TimeLimitExceeded"
    assert compute_error_signature("Marked failed by ops.") == "No exception"


def test_runs_are_grouped_by_signature_and_one_group_is_retried(flows, simulated):
    orders = declare_flow(flows, "orders", lambda ctx: raise_by_number(int(ctx.key)))
    with simulated() as sim:
        orders.start_many({"key": str(number)} for number in range(12))
        sim.drain()
        concerns = get_overview(flows)["attention"]["concerns"]
        assert [(each["error_signature"].split()[:2], each["runs"]) for each in concerns] == [
            (["work:", "TimeoutError"], 6),
            (["work:", "PermissionError"], 4),
            (["work:", "TimeoutError"], 2),
        ]
        members = search_runs(flows, concern=concerns[1]["id"])
        assert sorted(int(run["key"]) for run in members["runs"]) == [3, 4, 9, 10]

        response = apply_to_runs(flows, "ops", lambda *_: None, "retry", SearchFilters(concern=concerns[1]["id"]))
        assert response["summary"] == "Retried 4 runs."
        assert len(flows.search(state="failed")) == 8
        assert search_runs(flows, concern=concerns[1]["id"])["total"] == 0


def test_failed_shards_are_grouped_with_tracebacks_and_paged(flows, simulated):
    wide = flows.flow("wide")
    wide.split(lambda: range(500), name="parts").shard(lambda item: item < 440 or raise_by_number(item))
    with simulated():
        wide.start(key="1").wait()
        groups = get_node_details(flows, "wide", key="1", node="parts")["failure_groups"]
        pages = [
            get_node_details(flows, "wide", key="1", node="parts", signature=groups[0]["signature"], shards_offset=n)
            for n in (0, 20)
        ]
        [concern] = get_overview(flows)["attention"]["concerns"]

    assert [group["count"] for group in groups] == [30, 20, 10]
    assert all(group["traceback"].strip().endswith(f"for {group['first_shard']}") for group in groups)
    indexes = [shard["index"] for page in pages for shard in page["failed_shards"]]
    assert indexes == [number for number in range(440, 500) if number % 6 < 3]
    assert concern["error_signature"] == f"parts: {groups[0]['signature']}"


def test_every_failed_flow_is_listed_across_pages(flows, simulated):
    failing = [declare_flow(flows, f"flow_{number}", lambda: 1 / 0) for number in range(25)]
    with simulated() as sim:
        for flow in failing:
            flow.start()
        sim.drain()
        pages = [get_overview(flows, offset=offset)["attention"] for offset in (0, 20)]
    assert [(page["total"], len(page["concerns"])) for page in pages] == [(25, 20), (25, 5)]
    assert len({concern["cause"]["flow"] for page in pages for concern in page["concerns"]}) == 25


def test_failure_ranks_above_a_backfill_behind_a_limit(flows, simulated):
    close = declare_flow(flows, "close", node_options={"limit": "db"}, period="day")
    orders = declare_flow(flows, "orders", lambda: 1 / 0)
    with simulated() as sim:
        flows.set_limit("db", 0)
        close.backfill("2027-01-01", "2027-01-08")
        orders.start()
        sim.drain()
        kinds = [concern["cause"]["kind"] for concern in get_overview(flows)["attention"]["concerns"]]
    assert kinds == ["failed", "limit"]


def test_signature_follows_the_error_after_another_node_is_marked(flows, simulated):
    job = flows.flow("job")
    job.node(lambda: 1 / 0, name="first")
    job.node(lambda: {}["a"], name="second")
    with simulated():
        run = job.start(key="1").wait()
        run.mark(run.error.partition(":")[0], "succeeded")
        [concern] = get_overview(flows)["attention"]["concerns"]
        assert run.error.startswith(concern["error_signature"])
