"""The API's responses and the metrics, on limited_flows databases."""

from prometheus_client.parser import text_string_to_metric_families

from celeryflow import Needs
from celeryflow.testing import simulate
from celeryflow.web.metrics import Metrics
from celeryflow.web.views.flows import get_overview
from celeryflow.web.views.grid import get_grid
from celeryflow.web.views.node import get_node_details
from celeryflow.web.views.run import get_run_details
from tests.web.declarations import declare_flow, fail_on

SCHEDULED = {"schedule": True, "covers": "current"}


def list_concerns(flows):
    values = get_overview(flows)["attention"]["concerns"]
    return [(each["cause"]["kind"], each["cause"]["key"], each["runs"], each["held"]) for each in values]


def list_states(page):
    return [(column["key"], column["state"]) for column in page["columns"]]


def read_samples(metrics):
    families = text_string_to_metric_families(metrics.render().decode())
    return {(each.name[11:], *each.labels.values()): each.value for family in families for each in family.samples}


def test_failure_is_one_concern_with_its_blocked_runs_across_flows(flows, simulated):
    daily = {"period": "day", "since": "2027-01-01", **SCHEDULED}
    ledger = declare_flow(flows, "ledger", fail_on("20270107"), sequential=True, **daily)
    declare_flow(flows, "report", needs=[Needs("ledger")], **daily)
    with simulated() as sim:
        sim.drain()
        assert list_concerns(flows) == [("failed", "20270107", 1, {"report": 4, "ledger": 3})]
        assert get_grid(flows, "report")["oldest_unfinished"]["causes"][0]["flow"] == "ledger"
        ledger.get("20270107").mark("work", "succeeded")
        sim.drain()
        assert list_concerns(flows) == []


def test_runs_with_same_cause_are_one_concern_and_sleep_is_none(flows, simulated):
    orders = declare_flow(flows, "orders", lambda ctx: ctx.wait_for("approved"))
    sleepers = declare_flow(flows, "sleepers", lambda ctx: ctx.sleep("1d"))
    with simulated() as sim:
        orders.start_many({"key": f"order-{n}"} for n in range(50))
        sleepers.start()
        sim.drain()
        assert list_concerns(flows) == [("notification", "order-0", 50, {})]


def test_pause_or_limit_is_one_concern_across_flows(flows, simulated):
    limited_flows = [declare_flow(flows, name, node_options={"limit": "db"}) for name in ("a", "b")]
    with simulated() as sim:
        flows.set_limit("db", 0)
        for flow in limited_flows:
            flow.start(key="1")
        sim.drain()
        assert list_concerns(flows) == [("limit", "1", 0, {"a": 1, "b": 1})]
        flows.pause()
        assert list_concerns(flows) == [("pause", "1", 0, {"a": 1, "b": 1})]


def test_missing_upstream_is_a_concern_only_when_due(flows, simulated):
    declare_flow(flows, "manual", period="day")
    declare_flow(flows, "hourly", period="hour", since="2027-01-10", **SCHEDULED)
    first = declare_flow(flows, "first", period="day", needs=[Needs("manual")])
    second = declare_flow(flows, "second", period="day", needs=[Needs("hourly")])
    with simulated() as sim:
        first.start("2027-01-09"), second.start("2027-01-10")
        sim.drain()
        assert list_concerns(flows) == [("missing", "20270109", 1, {"first": 1})]
        sim.advance("2h", scheduler=False)
        assert ("scheduler", "2027011011", 2, {"second": 1}) in list_concerns(flows)


def test_stopped_beat_is_a_concern_without_waiting_runs(flows, simulated):
    declare_flow(flows, "hourly", period="hour", since="2027-01-10 09:00", **SCHEDULED)
    with simulated() as sim:
        assert list_concerns(flows) == [("scheduler", "2027011009", 1, {})]
        sim.advance("30m")
        sim.advance("20m", scheduler=False)
        assert list_concerns(flows) == []
        sim.advance("20m", scheduler=False)
        assert list_concerns(flows) == [("scheduler", "2027011011", 1, {})]


def test_truncated_history_keeps_actions_and_failed_nodes(flows):
    wide = declare_flow(flows, "wide", fail_on("1"))
    for number in range(100):
        wide.node(lambda: None, name=f"n{number}")
    with simulate(flows):
        wide.start(key="1").wait()
        details = get_run_details(flows, "wide", key="1")
    nodes = {entry["node"] for entry in details["history"]}
    assert len(nodes) == 41
    assert {None, "work"} <= nodes
    assert details["history_left_out"] >= 61


def test_latest_failed_shard_attempts_are_listed_and_the_rest_counted(flows, simulated):
    wide = flows.flow("wide")
    wide.split(lambda: range(700), name="parts", parallelism=1).shard(lambda item: 1 / 0)
    with simulated():
        history = wide.start(key="1").wait().history()
        page, panel = get_run_details(flows, "wide", key="1"), get_node_details(flows, "wide", key="1", node="parts")

    assert len(page["history"]) + page["history_left_out"] == len(history)
    assert max(entry["shard"] or 0 for entry in page["history"]) == 699
    assert [entry["shard"] for entry in panel["history"]] == list(range(680, 700))


def test_chain_of_stale_runs_is_one_concern_named_after_its_first(flows, simulated):
    ledger = declare_flow(flows, "ledger", period="day", since="2027-01-06", sequential=True, **SCHEDULED)
    with simulated() as sim:
        sim.drain()
        ledger.get("20270107").rerun()
        sim.drain()
        assert list_concerns(flows) == [("stale", "20270108", 3, {})]
        assert [cell["state"] for cell in get_overview(flows)["flows"][0]["recent"]] == ["succeeded"] * 2 + [
            "stale"
        ] * 3


def test_old_failure_that_blocks_nothing_is_no_concern(flows, simulated):
    orders = declare_flow(flows, "orders", fail_on("1"))
    with simulated() as sim:
        orders.start(key="1").wait()
        assert list_concerns(flows) == [("failed", "1", 1, {})]
        sim.advance("8d")
        assert list_concerns(flows) == []
        assert get_overview(flows)["flows"][0]["counts"]["failed"] == 1


def test_grid_shows_missing_periods_and_omits_days_outside_the_calendar(flows, simulated):
    weekdays = {"period": "day", "since": "2027-01-01", "calendar": lambda day: day.weekday() < 5}
    close = declare_flow(flows, "close", fail_on("20270107"), **weekdays)
    with simulated() as sim:
        close.start("2027-01-04"), close.start("2027-01-07")
        sim.drain()
        page = get_grid(flows, "close")
        assert list_states(page) == [
            ("20270101", "missing"),
            ("20270104", "succeeded"),
            ("20270105", "missing"),
            ("20270106", "missing"),
            ("20270107", "failed"),
        ]
        assert [column["cells"] for column in page["columns"]] == [[None], ["succeeded"], [None], [None], ["failed"]]
        assert list_states(get_grid(flows, "close", state="failed")) == [("20270107", "failed")]
        assert list_states(get_grid(flows, "close", first="2027-01-06", last="2027-01-08"))[-1] == (
            "20270108",
            "missing",
        )


def test_paging_returns_each_column_once_under_every_filter(flows, simulated):
    close, orders = declare_flow(flows, "close", period="day", since="2027-01-01"), declare_flow(flows, "orders")

    def page_through(flow, **filters):
        keys, page = [], {"older": None}
        while page["older"] or not keys:
            page = get_grid(flows, flow, limit=2, before=page["older"], **filters)
            keys = [column["key"][-2:] for column in page["columns"]] + keys
        return " ".join(keys)

    with simulated() as sim:
        close.start_many({"at": f"2027-01-0{day}"} for day in (2, 3, 7))
        orders.start_many({"key": f"0{n}"} for n in range(5))  # all of one instant
        sim.drain()
        assert page_through("close") == "01 02 03 04 05 06 07"
        assert page_through("close", state="succeeded") == "02 03 07"
        assert page_through("close", state="missing") == "01 04 05 06"
        assert page_through("orders") == "00 01 02 03 04"


def test_partitions_are_rows_until_one_is_chosen(flows, simulated):
    def funds(period):
        return ["A", "B/2"] if period.key < "20270109" else ["A"]

    static = declare_flow(flows, "static", period="day", partitions={"fund": ["A", "B"], "side": ["in", "out"]})
    dynamic = declare_flow(flows, "dynamic", period="day", partitions={"fund": funds})
    with simulated() as sim:
        static.start("2027-01-09", partition={"fund": "B", "side": "in"})
        for day in ("2027-01-08", "2027-01-09"):
            dynamic.start(day, partition={"fund": "A"})
        sim.drain()
        page = get_grid(flows, "static", partition="side=in")
        assert page["rows"] == ["fund=A/side=in", "fund=B/side=in"]
        assert page["columns"][0]["cells"] == ["missing", "succeeded"]
        assert get_grid(flows, "static", partition="side=in/fund=B")["rows"] == ["work"]
        page = get_grid(flows, "dynamic")
        assert page["rows"] == ["fund=A", "fund=B%2F2"]
        assert [column["cells"] for column in page["columns"]] == [["succeeded", "missing"], ["succeeded", None]]
        assert [[cell["state"] for cell in flow["recent"]] for flow in get_overview(flows)["flows"]] == [
            ["missing"],
            ["missing", "succeeded"],
        ]


def test_period_that_is_not_due_is_not_missing(flows, simulated):
    declare_flow(flows, "close", period="day", since="2027-01-09", schedule="30 1 * * *", covers="previous")
    with simulated() as sim:
        assert list_states(get_grid(flows, "close")) == [("20270109", "missing"), ("20270110", "not_due")]
        sim.drain()
        assert list_states(get_grid(flows, "close")) == [("20270109", "succeeded"), ("20270110", "not_due")]
        assert get_overview(flows)["flows"][0]["next"]["key"] == "20270110"


def test_pruned_run_is_displayed_and_large_result_is_truncated(flows, simulated):
    orders = declare_flow(flows, "orders", lambda ctx: "x" * 200_000)
    with simulated() as sim:
        orders.start(key="1").wait()
        result = get_node_details(flows, "orders", key="1", node="work")["result"]
        assert (list(result), len(result["preview"])) == (["preview"], 50_000)
        sim.advance("2d")
        flows.prune("1d")
        assert get_run_details(flows, "orders", key="1")["pruned"]
        assert get_node_details(flows, "orders", key="1", node="work")["result"] is None
        assert get_grid(flows, "orders")["columns"][0]["cells"] == ["succeeded"]


def test_metrics_count_runs_and_measure_waits_without_key_labels(flows, simulated, monkeypatch):
    def body(ctx):
        fail_on("2027011008")(ctx)
        if ctx.key == "2027011009":
            ctx.wait_for("file")

    monkeypatch.setattr("celeryflow.web.metrics._CACHE_SECONDS", -1)
    ledger = declare_flow(flows, "ledger", body, period="hour", since="2027-01-10 06:00", deadline="2h", **SCHEDULED)
    with simulated() as sim:
        metrics = Metrics(flows)
        sim.drain()
        assert read_samples(metrics)["runs", "ledger", "succeeded"] == 3
        sim.advance("1h", scheduler=False)
        ledger.start("2027-01-10 13:00")
        values = read_samples(metrics)
        by_state = [values["runs", "ledger", state] for state in ("succeeded", "failed", "waiting", "running")]
        assert by_state == [3, 1, 1, 1]
        assert values["oldest_waiting_run_seconds", "ledger"] == values["last_tick_age_seconds",] == 3600
        assert values["schedule_lag_seconds", "ledger"] == 120
        assert values["late_runs", "ledger"] == values["queued_steps", "celery"] == values["up",] == 1
        assert ("run_duration_seconds", "ledger", "0.95") in values
        assert b"# TYPE celeryflow_run_duration_seconds summary" in metrics.render()
        assert "2027" not in str(list(values))
