import pytest

from celeryflow import DefinitionError, InvalidInput, Needs, Skip


@pytest.fixture
def declare_consumer(flows):
    """Declare a flow that returns the run keys which its need resolved to."""

    def declare_consumer(need, **options):
        flow = flows.flow("consumer", needs=[need], **options)

        @flow.node
        def work(ctx):
            return [run.key for run in ctx.upstream(need.flow)]

        return flow

    return declare_consumer


def is_weekday(day):
    return day.weekday() < 5


@pytest.mark.parametrize(
    ("period", "at", "upstream_period", "need", "first", "last", "run_count"),
    [
        ("day", "2027-03-08", "hour", {}, "2027030800", "2027030823", 24),
        ("5min", "2027-03-08 10:05", "day", {}, "20270308", "20270308", 1),
        ("5min", "2027-03-09 10:05", "day", {"shift": "-1d"}, "20270308", "20270308", 1),
        ("hour", "2027-03-09 00:00", "hour", {"shift": "-1h"}, "2027030823", "2027030823", 1),
        ("hour", "2027-03-08 10:00", "30min", {"shift": "+1h"}, "202703081100", "202703081130", 2),
        ("week", "2027W10", "day", {"shift": "-1w"}, "20270301", "20270305", 5),
        ("month", "202703", "day", {"shift": "-1mo"}, "20270201", "20270226", 20),
        ("day", "2027-03-08", "day", {"shift": "previous"}, "20270305", "20270305", 1),
        ("day", "2027-03-09", "day", {"span": "7d"}, "20270303", "20270309", 5),
        ("day", "2027-03-08", "hour", {"pick": "first"}, "2027030800", "2027030800", 1),
        ("month", "202702", "day", {"pick": "last"}, "20270226", "20270226", 1),
    ],
)
def test_run_waits_for_exactly_the_needed_periods(
    declare_flow, declare_consumer, start_simulation, period, at, upstream_period, need, first, last, run_count
):
    source = declare_flow("source", period=upstream_period, calendar=is_weekday)
    flow = declare_consumer(Needs(source, **need), period=period)
    sim = start_simulation()
    run = flow.start(at=at)

    *earlier_runs, last_run = source.backfill(first, last, dry_run=True)
    for each in earlier_runs:
        source.start(key=each.key)
    sim.drain()
    assert run.state == "waiting"
    source.start(key=last_run.key)

    upstream_keys = run.wait().result()
    assert (upstream_keys[0], upstream_keys[-1], len(upstream_keys)) == (first, last, run_count)


def test_since_previous_includes_days_excluded_by_calendar(declare_flow, declare_consumer, start_simulation):
    source = declare_flow("source", period="day")
    flow = declare_consumer(Needs(source, span="since_previous"), period="day", calendar=is_weekday)
    start_simulation().stand_in(source, "2027-03-01", last="2027-03-09")

    assert flow.start(at="2027-03-08").wait().result() == ["20270306", "20270307", "20270308"]


def test_late_upstream_run_releases_only_its_own_period(declare_flow, declare_consumer, start_simulation):
    source = declare_flow("source", period="day")
    flow = declare_consumer(Needs(source), period="day")
    start_simulation("2027-03-03T09:00")
    first, third = flow.start(at="2027-03-01"), flow.start()

    source.start(at="2027-03-01").wait()

    assert (first.state, third.state) == ("succeeded", "waiting")


@pytest.mark.parametrize(
    ("at", "need", "message", "optional_result"),
    [
        ("2027-03-06", {}, "finds no period", []),
        ("2027-03-02", {"span": "7d"}, "since=2027-03-01", ["20270301", "20270302"]),
    ],
)
@pytest.mark.parametrize("optional", [False, True])
def test_unsatisfiable_need_fails_node_unless_optional(
    declare_flow, declare_consumer, start_simulation, at, need, message, optional_result, optional
):
    source = declare_flow("source", period="day", since="2027-03-01", calendar=is_weekday)
    flow = declare_consumer(Needs(source, optional=optional, **need), period="day")
    start_simulation().stand_in(source, "2027-03-01", last="2027-03-05")

    run = flow.start(at=at).wait()

    if optional:
        assert run.result() == optional_result
    else:
        assert run.state == "failed"
        assert message in run.nodes["work"].error


def test_pick_newest_selects_latest_success_within_max_age(declare_flow, declare_consumer, start_simulation):
    table = declare_flow("table", period="day")
    flow = declare_consumer(Needs(table, pick="newest", max_age="2d"), period="hour")
    sim = start_simulation()
    sim.stand_in(table, "2027-03-01", last="2027-03-02")
    sim.stand_in(table, "2027-03-03", error="copy failed")
    sim.stand_in(table, "2027-03-09")

    assert flow.start(at="2027-03-03 10:00").wait().result() == ["20270302"]
    expired_run = flow.start(at="2027-03-07 10:00")
    sim.drain()
    assert "Run `celeryflow start table 20270307`" in str(expired_run.why())
    table.start(at="2027-03-06")
    assert expired_run.wait().result() == ["20270306"]


def test_node_need_is_met_before_run_ends_and_blocks_only_its_node(flows, start_simulation):
    source, flow = flows.flow("source", period="day"), flows.flow("consumer", period="day")
    extract = source.node(lambda: 7, name="extract")
    source.node(lambda ctx, extract: ctx.wait_for("never"), name="publish")
    flow.node(lambda: None, name="prepare")
    flow.node(lambda ctx: ctx.upstream(source)[0].result(extract), name="use", needs=[Needs(source, node=extract)])
    flow.node(lambda ctx, use: len(ctx.upstream(source)), name="after_use")
    sim = start_simulation()

    run = flow.start()
    sim.drain()
    assert {name: node.state for name, node in run.nodes.items()} == {
        "prepare": "succeeded",
        "use": "waiting",
        "after_use": "pending",
    }
    upstream = source.start()

    assert (run.wait().result("use"), run.result("after_use"), upstream.state) == (7, 1, "waiting")


def test_upstream_excludes_runs_needed_only_by_other_nodes(flows, declare_flow, start_simulation):
    source, flow = declare_flow("source", period="day", calendar=is_weekday), flows.flow("consumer", period="day")
    flow.node(lambda: None, name="friday", needs=[Needs(source, shift="previous")])
    flow.node(lambda ctx, friday: len(ctx.upstream(source)), name="today", needs=[Needs(source, optional=True)])
    flow.node(lambda ctx: ctx.upstream(source), name="unrelated")
    start_simulation().stand_in(source, "2027-03-05")

    run = flow.start(at="2027-03-06").wait()

    assert run.result("today") == 0
    assert "Give 'unrelated' that need too" in run.nodes["unrelated"].error


def test_failed_upstream_blocks_consumer_unless_state_is_ended(declare_flow, start_simulation):
    source = declare_flow("source", period="day")
    strict = declare_flow("strict", period="day", needs=[Needs(source)])
    lenient = declare_flow("lenient", period="day", needs=[Needs(source, state="ended")])
    sim = start_simulation()
    sim.stub("source.work", raises=OSError("no disk"), times=1)
    upstream, strict_run, lenient_run = source.start(), strict.start(), lenient.start()

    sim.advance("1d")
    assert (strict_run.state, lenient_run.state) == ("waiting", "succeeded")
    assert "no disk" in str(strict_run.why())
    upstream.retry_failed()

    assert strict_run.wait().state == "succeeded"
    assert (strict_run.stale, lenient_run.stale) == (False, True)


def test_skipped_node_does_not_meet_need_and_why_reports_it(declare_flow, declare_consumer, start_simulation):
    source = declare_flow("source", period="day")
    flow = declare_consumer(Needs(source, node="work"), period="day")
    sim = start_simulation()
    sim.stub("source.work", raises=Skip)
    upstream, run = source.start(), flow.start()
    sim.drain()

    assert "was skipped. Run `celeryflow mark source 20270310 work succeeded`" in str(run.why())
    upstream.mark("work", "succeeded")
    assert run.wait().state == "succeeded"


def test_explicit_upstream_keys_override_derived_keys_after_rerun(declare_flow, declare_consumer, start_simulation):
    source = declare_flow("source", period="day")
    flow = declare_consumer(Needs(source), period="day")
    start_simulation().stand_in(source, "2027-03-01")

    run = flow.start(needs={"source": ["2027-03-01"]}).wait()
    run.rerun()

    assert run.wait().result() == ["20270301"]


def test_flows_without_periods_depend_on_explicit_keys(declare_flow, declare_consumer, start_simulation):
    order = declare_flow("order")
    flow = declare_consumer(Needs(order))
    sim = start_simulation()

    run = flow.start(needs={order: ["order-17", "a/b"]})
    order.start(key="order-17")
    sim.drain()
    assert "Run `celeryflow start order a/b`" in str(run.why())
    order.start(key="a/b")

    assert sorted(run.wait().result()) == ["a/b", "order-17"]
    with pytest.raises(InvalidInput, match="Say which runs"):
        flow.start()


@pytest.mark.parametrize(
    ("need", "message"),
    [
        (Needs("sorce"), "Did you mean 'source'"),
        (Needs("source", node="wrok"), "Did you mean 'work'"),
        (Needs("source", node="work", shift="+1h"), "cycle"),
        (Needs("source"), "cycle"),
        (Needs("source", shift="-1d", match="fund:product;"), "fund"),
    ],
)
def test_check_rejects_unsatisfiable_need(flows, declare_flow, need, message, tmp_path):
    flows.embed(f"sqlite:///{tmp_path}/flows.db")
    declare_flow("source", period="day", needs=[Needs("consumer")])
    declare_flow("consumer", period="day", needs=[need])

    with flows, pytest.raises(DefinitionError, match=message):
        flows.check()
