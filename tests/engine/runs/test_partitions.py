import pytest

from celeryflow import CeleryFlow, InvalidInput, Needs
from celeryflow.testing import simulate

DAILY_SCHEDULE = {"period": "day", "since": "2027-03-01", "schedule": True, "covers": "current"}


@pytest.fixture
def database(parametrized_database):
    return parametrized_database


def declare_consumer(flows, need, **options):
    flow = flows.flow("consumer", period="day", needs=[need], **options)
    flow.node(lambda ctx: [run.key for run in ctx.upstream(need.flow)], name="work")
    return flow


def declare_sequential_flow(flows, funds):
    flow = flows.flow("nav", sequential=True, partitions={"fund": funds}, **DAILY_SCHEDULE)
    flow.node(lambda ctx: ctx.previous and ctx.previous.key, name="work")
    return flow


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(
    ("match", "expected_for_a", "expected_for_b"),
    [
        (None, "A B P1 P2", "A B P1 P2"),
        ({"fund": "product"}, "A", "B"),
        ("fund:product(A|P1,P2);", "P1 P2", "B"),
        ("fund:product(A,B|P1);", "P1", "P1"),
        ("fund:product(A,B|P1,P2);", "P1 P2", "P1 P2"),
    ],
)
def test_match_maps_partitions_to_upstream_partitions(
    flows, declare_flow, start_simulation, is_dynamic, match, expected_for_a, expected_for_b
):
    products = ["A", "B", "P1", "P2"]
    source = declare_flow(
        "source", period="day", partitions={"product": (lambda _: products) if is_dynamic else products}
    )
    flow = declare_consumer(flows, Needs(source, match=match), partitions={"fund": ["A", "B"]})
    start_simulation()

    runs = [flow.start(partition={"fund": fund}) for fund in "AB"]
    source.backfill("2027-03-10", "2027-03-10")

    upstream_values = [" ".join(key.partition("=")[2] for key in run.wait().result()) for run in runs]
    assert upstream_values == [expected_for_a, expected_for_b]


def test_same_name_partitions_match_by_value_and_others_are_all_needed(flows, declare_flow, start_simulation):
    source = declare_flow("source", period="day", partitions={"fund": ["A", "B"], "region": [1, 2]})
    flow = declare_consumer(flows, Needs(source), partitions={"fund": ["A", "B"]})
    start_simulation().stand_in(source, "2027-03-10", partition={"fund": "A"})

    run_a, run_b = (flow.start(partition={"fund": fund}) for fund in "AB")

    assert run_a.wait().result() == ["20270310/fund=A/region=1", "20270310/fund=A/region=2"]
    assert run_b.state == "waiting"
    with pytest.raises(InvalidInput, match="Say which"):
        flow.start()


def test_period_retains_partition_values_and_accepts_new_value(declare_flow, start_simulation):
    funds = ["A", "B"]
    flow = declare_flow("nav", partitions={"fund": lambda period: funds}, **DAILY_SCHEDULE)
    sim = start_simulation("2027-03-01T00:00")
    sim.drain()

    funds[:] = ["C", "D"]
    assert [run.key[-1] for run in flow.backfill("2027-03-01", "2027-03-01")] == ["A", "B"]
    flow.start(partition={"fund": "C"})
    assert [run.key[-1] for run in flow.backfill("2027-03-01", "2027-03-01")] == ["A", "B", "C"]
    with pytest.raises(InvalidInput, match="no partition fund=Z"):
        flow.start(partition={"fund": "Z"})


def test_need_on_missing_upstream_partition_fails_with_reason(flows, declare_flow, start_simulation):
    source = declare_flow("source", period="day", partitions={"fund": lambda period: ["A"]})
    flow = declare_consumer(flows, Needs(source), partitions={"fund": ["B"]})
    start_simulation()

    run = flow.start(partition={"fund": "B"})
    source.start(partition={"fund": "A"})

    assert "no period of that flow has the partition" in run.wait().error


def test_previous_run_is_in_same_partition_when_values_change(flows, start_simulation):
    flow = declare_sequential_flow(flows, lambda period: list({1: "AB", 2: "A", 3: "ABC"}[period.date.day]))

    start_simulation("2027-03-03T00:00").drain()

    assert {run.key: run.result() for run in flow.runs(first="2027-03-03")} == {
        "20270303/fund=A": "20270302/fund=A",
        "20270303/fund=B": "20270301/fund=B",
        "20270303/fund=C": None,
    }


def test_new_partition_value_waits_until_earlier_periods_are_resolved(flows, start_simulation):
    flow = declare_sequential_flow(flows, lambda period: ["A"] if period.date.day == 2 else ["A", "B"])
    sim = start_simulation("2027-03-03T00:00")

    flow.start(at="2027-03-02", partition={"fund": "A"})
    third = flow.start(at="2027-03-03", partition={"fund": "B"})
    sim.drain(scheduler=False)
    assert third.state == "waiting"

    assert third.wait().result() == "20270301/fund=B"


def test_failure_blocks_only_its_own_partition(flows, start_simulation):
    flow = declare_sequential_flow(flows, ["A", "B"])
    sim = start_simulation("2027-03-02T00:00")
    sim.stub("nav.work", call=lambda ctx: 1 / (ctx.partition["fund"] == "B"))

    sim.drain()

    assert [run.state for run in flow.runs()] == ["failed", "succeeded", "waiting", "succeeded"]


def test_partition_value_added_by_deployment_starts_new_sequence(database, tmp_path):
    for funds, now in ((["A"], "2027-03-02T00:00"), (["A", "B"], "2027-03-02T12:00")):
        flows = CeleryFlow()
        flow = declare_sequential_flow(flows, funds)
        with simulate(flows, now, database or f"sqlite:///{tmp_path}/flows.db") as sim:
            sim.advance("36h" if "B" in funds else "1h")
            results = {run.key: run.result() for run in flow.runs(partition={"fund": "B"})}

    assert results == {"20270303/fund=B": None, "20270304/fund=B": "20270303/fund=B"}
