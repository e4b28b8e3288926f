"""Lists have true totals, and paging reaches every item."""

import pytest

from celeryflow import InvalidInput, Needs
from celeryflow.web.views.grid import get_grid
from celeryflow.web.views.node import get_node_details
from celeryflow.web.views.run import get_run_details
from tests.web.declarations import declare_flow


def test_all_attempts_of_a_node_are_reachable(flows, simulated):
    job = declare_flow(flows, "job", lambda ctx: 1 / (ctx.attempt == 25), {"max_retries": 30, "retry_delay": 0})
    with simulated():
        job.start(key="1").wait()
        pages = [get_node_details(flows, "job", key="1", node="work", history_offset=offset) for offset in (20, 0)]
    assert [page["history_total"] for page in pages] == [25, 25]
    assert [entry["attempt"] for page in pages for entry in page["history"]] == list(range(1, 26))


def test_all_related_runs_are_reachable(flows, simulated):
    daily = declare_flow(flows, "daily", period="day")
    hourly = declare_flow(flows, "hourly", period="hour", needs=[Needs("daily", span="3d")])
    total = declare_flow(flows, "total", period="month", needs=[Needs("hourly")])
    with simulated():
        daily.start("2026-12-01"), total.start("2026-12")
        hourly.backfill("2026-12-01", "2026-12-03")
        pages = [get_run_details(flows, "daily", key="20261201", needed_by_offset=offset) for offset in (0, 60)]
        last_page = get_run_details(flows, "total", key="202612", needs_offset=720)
    assert pages[0]["needed_by_total"] == len({run["key"] for page in pages for run in page["needed_by"]}) == 72
    assert (last_page["needs_total"], len(last_page["needs"])) == (744, 24)


def test_state_and_partition_filters_fill_a_page(flows, simulated):
    close = declare_flow(flows, "close", period="day", partitions={"fund": ["A", "B"], "side": ["in", "out"]})
    with simulated() as sim:
        close.backfill("2027-01-01", "2027-01-05")
        sim.drain()
        page = get_grid(flows, "close", state="succeeded", partition="fund=A/side=in", limit=5)
    assert (len(page["columns"]), page["run_count"], page["older"]) == (5, 5, None)


def test_mistyped_partition_value_is_not_shown_as_missing(flows, simulated):
    declare_flow(flows, "static", period="day", since="2027-01-01", partitions={"fund": ["bond"]})
    dynamic = declare_flow(flows, "dynamic", period="day", partitions={"fund": lambda period: ["bond"]})
    with simulated():
        with pytest.raises(InvalidInput, match="Did you mean 'bond'"):
            get_grid(flows, "static", partition="fund=bnd")
        dynamic.backfill("2027-01-01"), dynamic.backfill("2027-01-03")
        assert get_grid(flows, "dynamic", partition="fund=bnd")["columns"] == []
        assert len(get_grid(flows, "dynamic", partition="fund=bond")["columns"]) == 3


def test_missing_periods_of_a_flow_without_runs_are_listed_from_first(flows, simulated):
    declare_flow(flows, "manual", period="day")
    with simulated():
        columns = get_grid(flows, "manual", state="missing", first="20270108")["columns"]
    assert [column["key"] for column in columns] == ["20270108", "20270109", "20270110"]
