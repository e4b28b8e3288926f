import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from celeryflow import ConfigurationError, Fail, InvalidState, Needs
from celeryflow.cli import main
from celeryflow.engine.maintenance import retention
from celeryflow.testing import simulate
from tests.harness import wait_until
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded, wait_for_sweeps, with_short_timeouts

NOW = "2027-03-01T12:00+00:00"
RUN_TABLES = ("steps", "edges", "shards", "wait_conditions", "history", "logs", "notifications")


def declare_daily_flow(flows, name, body=lambda ctx: ctx.key, **options):
    flow = flows.flow(name, period="day", **options)
    flow.node(name="work")(body)
    return flow


def list_pruned_keys(flow):
    return [run.key for run in flow.runs() if run.pruned]


def declare_sharded_flow(flows, count):
    flow = flows.flow("sharded")

    @flow.split(max_retries=1, retry_delay=1)
    def work(ctx):
        ctx.log.info("splitting")
        return range(count)

    @work.shard
    def fail_first_attempt(item, ctx):
        assert ctx.attempt > 1

    flow.node(name="after")(lambda ctx, work: ctx.wait_for("go"))
    flow.notify("k", "go")
    return flow


def test_tombstone_keeps_only_key_and_state(flows, any_database_url, execute_sql):
    with simulate(flows, NOW, any_database_url) as sim:
        flow = declare_sharded_flow(flows, 3)
        run = flow.start(key="k", params={"secret": 1})
        sim.advance("29d")
        assert flows.prune("30d") == {"sharded": 0}
        sim.advance("2d")
        assert flows.prune("30d", dry_run=True) == {"sharded": 1}
        assert run.result("work") == [None] * 3

        assert flows.prune("30d") == {"sharded": 1}

        repeated_start = flow.start(key="k")
        sim.drain()
        assert (
            repeated_start.is_new,
            repeated_start.state,
            repeated_start.pruned,
            repeated_start.nodes["work"].state,
        ) == (
            False,
            "succeeded",
            True,
            "succeeded",
        )
        for operation in (run.rerun, run.result, lambda: run.params, lambda: run.mark("work", "failed")):
            with pytest.raises(InvalidState, match="pruned"):
                operation()
    assert [table for table in RUN_TABLES if execute_sql(f"SELECT 1 FROM celeryflow_{table}")] == []


def test_nothing_is_pruned_without_keep(flows):
    plain, kept = declare_daily_flow(flows, "plain"), declare_daily_flow(flows, "kept", keep="10d")
    with simulate(flows, NOW) as sim:
        for flow in (plain, kept):
            flow.backfill("2027-01-01", "2027-01-03")
        sim.advance("400d")

        with pytest.raises(ConfigurationError, match="keep="):
            flows.prune(flow="plain")
        assert flows.prune() == {"kept": 2}
        assert list_pruned_keys(plain) == []


def test_needs_on_pruned_runs_still_resolve(flows, any_database_url):
    def work(ctx):
        if ctx.key == "20270102":
            raise Fail("no")

    source = declare_daily_flow(flows, "source", work)
    needs_run, needs_node = (
        declare_daily_flow(flows, "needs_run", needs=[Needs(source)]),
        declare_daily_flow(flows, "needs_node", needs=[Needs(source, node="work")]),
    )
    with simulate(flows, NOW, any_database_url) as sim:
        source.backfill("2027-01-01", "2027-01-03")
        sim.advance("2d")
        flows.prune("1d")
        assert list_pruned_keys(source) == ["20270101", "20270102"]

        runs = [flow.start(at=day) for flow in (needs_run, needs_node) for day in ("2027-01-01", "2027-01-02")]
        sim.drain()

        assert [run.state for run in runs] == ["succeeded", "waiting"] * 2


def test_upstream_run_is_retained_until_its_dependant_ends(flows, any_database_url):
    def work(ctx):
        ctx.wait_for("go")
        return ctx.upstream("source")[0].result()

    source = declare_daily_flow(flows, "source")
    dependant = declare_daily_flow(flows, "dependant", work, needs=[Needs(source)])
    with simulate(flows, NOW, any_database_url) as sim:
        source.backfill("2027-01-01", "2027-01-03")
        run = dependant.start(at="2027-01-01")
        sim.advance("2d")

        flows.prune("1d")
        assert list_pruned_keys(source) == ["20270102"]

        dependant.notify(run.key, "go")
        assert run.wait().result() == "20270101"
        flows.prune("1d")
        assert list_pruned_keys(source) == ["20270101", "20270102"]


def test_each_partition_retains_run_needed_by_next_sequential_run(flows, any_database_url):
    options = {"sequential": True, "since": "2027-01-01", "partitions": {"fund": ["A", "B"]}}
    flow = declare_daily_flow(
        flows, "sequential", lambda ctx: ctx.previous.result() + 1 if ctx.previous else 1, **options
    )

    def start(day, fund):
        return flow.start(at=f"2027-01-0{day}", partition={"fund": fund}).wait()

    with simulate(flows, NOW, any_database_url) as sim:
        for day, fund in (1, "A"), (2, "A"), (3, "A"), (1, "B"):
            start(day, fund)
        sim.advance("100d")

        flows.prune("1d")

        assert list_pruned_keys(flow) == ["20270101/fund=A", "20270102/fund=A"]
        assert (start(4, "A").result(), start(2, "B").result()) == (4, 2)


def test_interrupted_prune_is_completed_by_next_prune(flows, any_database_url, execute_sql, monkeypatch):
    monkeypatch.setattr(retention, "_DELETE_ROW_COUNT", 4)
    with simulate(flows, NOW, any_database_url) as sim:
        flow = declare_sharded_flow(flows, 14)
        flow.start(key="k")
        sim.advance("2d")

        remaining_counts = []
        for batch_count in range(2, 6):
            interrupted = retention.prune_runs(sim.engine, flow.code, 86_400)
            list(zip(range(batch_count), interrupted, strict=False))
            remaining_counts.append(len(execute_sql("SELECT 1 FROM celeryflow_shards")))
        flows.prune("1d")

    assert remaining_counts == [14, 6, 0, 0]
    assert [table for table in RUN_TABLES if execute_sql(f"SELECT 1 FROM celeryflow_{table}")] == []


def test_prune_command_reports_run_counts(flows):
    def invoke_prune(*arguments):
        return CliRunner().invoke(main, ["prune", *arguments], obj=flows)

    flow = declare_daily_flow(flows, "close")
    with simulate(flows, NOW) as sim:
        flow.backfill("2027-01-01", "2027-01-03")
        sim.advance("2d")

        assert invoke_prune().exit_code != 0
        assert "close" in invoke_prune("clsoe", "--keep", "1d").output
        assert invoke_prune("--keep", "1d", "--dry-run").output == "close: would prune 2 runs.\n"
        assert json.loads(invoke_prune("close", "--keep", "1d", "--json").output) == {
            "dry_run": False,
            "runs": {"close": 2},
        }
        assert invoke_prune("--keep", "1d").output == "close: pruned 0 runs.\n"


@pytest.mark.slow
def test_year_of_five_minute_runs_is_pruned_while_scheduling_continues(deploy):
    now = datetime.now(UTC)
    first = (now - timedelta(days=365)).replace(minute=0, second=0, microsecond=0)
    deployment = deploy(
        with_short_timeouts(f"""
        flow = flows.flow("ledger", period="5min", schedule=True, covers="current", since="{first}", keep="30d")
        flow.node(name="work")(lambda ctx: record(ctx.key))
        other = flows.flow("other")
        other.node(name="work")(lambda: None)
        """)
    )
    deployment.module.other.start()
    deployment.module.flow.start(at=now)
    # Executing these runs would take minutes, so they are inserted. The scheduler must catch up on the last day.
    ((inserted_count,),) = deployment.run_sql(
        """WITH old AS (
            INSERT INTO celeryflow_runs (flow, key, definition, sort_time, partition_suffix, created_at, ended_at,
                state)
            SELECT 'ledger', to_char(to_timestamp(at) AT TIME ZONE 'UTC', 'YYYYMMDDHH24MI'), definition, at, '', at, at,
                'succeeded'
            FROM generate_series(%s::bigint, %s::bigint, 300) AS at, celeryflow_flows WHERE name = 'ledger'
            RETURNING id, sort_time),
        steps AS (INSERT INTO celeryflow_steps (run_id, node, lane, flow, sort_time, state)
            SELECT id, 'work', 0, 'ledger', sort_time, 'succeeded' FROM old)
        UPDATE celeryflow_flows SET scheduled_until = (SELECT max(sort_time) FROM old) WHERE name = 'ledger'
        RETURNING (SELECT count(*) FROM old)""",
        int(first.timestamp()),
        int(first.timestamp()) + 364 * 86_400,
    )
    deployment.start_beat()
    deployment.start_worker()
    count_expired = "SELECT count(*) FROM celeryflow_runs WHERE NOT pruned AND ended_at < %s"

    while deployment.run_sql(count_expired, now.timestamp() - 30 * 86_400) != [(0,)]:
        assert_succeeded(deployment.module.other.start())
        wait_for_sweeps(deployment, 0)

    wait_until(lambda: len(deployment.get_records()) >= 288, TIMEOUT_SECONDS)
    assert deployment.run_sql("SELECT count(*) FROM celeryflow_runs WHERE pruned")[0][0] in range(
        335 * 288, 335 * 288 + 15
    )
    assert deployment.run_sql(
        "SELECT max(n) FROM (SELECT count(*) AS n FROM celeryflow_runs GROUP BY xmin::text, pruned HAVING pruned) AS t"
    ) == [(500,)]
    assert not deployment.module.flow.start(at=first).is_new
    assert min(deployment.get_records())[0] > f"{first + timedelta(days=364):%Y%m%d%H%M}"
    assert inserted_count > 100_000
