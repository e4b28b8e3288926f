import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from celeryflow import CeleryFlow, Needs
from celeryflow.cli import main
from celeryflow.testing import simulate


@pytest.fixture
def flows():
    return CeleryFlow()


def declare_flow(flows, name, body=lambda: None, **options):
    flow = flows.flow(name, **options)
    flow.node(body, name="work")
    return flow


def test_early_run_does_not_freeze_period_partitions(flows):
    tenants = ["first"]
    flow = declare_flow(
        flows, "nightly", period="day", schedule=True, covers="previous", partitions={"tenant": lambda _: tenants}
    )
    with simulate(flows, now="2027-03-01 09:00") as sim:
        flow.start(at="2027-03-01", partition={"tenant": "first"})
        tenants.append("second")
        sim.advance("1d")
        assert {run.key for run in flow.runs()} == {"20270301/tenant=first", "20270301/tenant=second"}


def test_newest_shifted_to_weekend_selects_friday_run(flows):
    rates = declare_flow(flows, "rates", period="day", calendar=lambda day: day.weekday() < 5)
    needs = Needs(rates, pick="newest", shift="-1d")
    consumer = declare_flow(flows, "consumer", lambda ctx: ctx.upstream(rates)[0].key, period="day", needs=needs)
    with simulate(flows, now="2027-03-10") as sim:
        sim.stand_in(rates, "2027-03-04", last="2027-03-09")
        assert consumer.start(at="2027-03-08").wait().result() == "20270305"


def test_simulation_follows_caller_sqlalchemy_transaction(flows):
    flow = declare_flow(flows, "ship", lambda ctx: ctx.wait_for("paid"))
    with simulate(flows), sa.create_engine("sqlite://").connect() as connection:
        committed_run = flow.start(connection=connection)
        flow.notify(committed_run.key, "paid", 5, connection=connection)
        savepoint = connection.begin_nested()
        flow.start(key="rolled back", connection=connection)
        savepoint.rollback()
        assert flow.runs() == []
        connection.commit()
        assert (flow.runs(), committed_run.wait().result()) == ([committed_run], 5)


def test_split_started_at_is_when_items_were_yielded(flows):
    flow = flows.flow("close", max_retries=1, retry_delay="1m")
    split = flow.split(lambda: [1], name="work")
    split.shard(lambda item, ctx: 1 / (ctx.attempt - 1))
    with simulate(flows, now="2027-03-10") as sim:
        run, started_at = flow.start(), sim.now
        sim.advance("1h")
        assert started_at == run.nodes["work"].started_at < run.nodes["work"].ended_at


def test_calling_delay_on_node_suggests_start(flows):
    with pytest.raises(AttributeError, match=r"flow's start\(\)"):
        flows.flow("ship").node(lambda: None, name="work").delay()


@pytest.mark.parametrize(
    ("when", "expected_text"), [("today", "It is due at 2027-03-11 00:00"), ("2027-02-01", "before since")]
)
def test_cli_explains_why_run_does_not_exist(flows, when, expected_text):
    declare_flow(flows, "daily", period="day", schedule=True, covers="previous", since="2027-03-01")
    with simulate(flows, now="2027-03-10 12:00"):
        assert expected_text in CliRunner().invoke(main, ["why", "daily", when], obj=flows).output
