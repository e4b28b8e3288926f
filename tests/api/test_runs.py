import asyncio
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import TYPE_CHECKING, Annotated
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pydantic
import pytest

from celeryflow import CeleryFlow, InvalidInput, InvalidState, NotFound, RunConflict, UnstorableValue
from celeryflow.testing import simulate

if TYPE_CHECKING:
    from numbers import Number

on_both_databases = pytest.mark.parametrize("sim", ["sqlite", "postgresql"], indirect=True)


class Side(Enum):
    BUY = "buy"


@dataclass
class Trade:
    side: Side
    amount: Decimal


class Terms(pydantic.BaseModel):
    rate: Decimal
    day: date = date(2027, 1, 1)


@dataclass
class PlainTerms:
    rate: Decimal
    day: date = date(2027, 1, 1)


EDGE_CASE_VALUES = {
    "money": Decimal("0.10"),
    "day": date(2027, 1, 2),
    "timestamp": datetime(2027, 11, 7, 1, 30, fold=1, tzinfo=ZoneInfo("America/New_York")),
    "id": UUID(int=5),
    "big": 10**40 + 1,
    "float": 1e22,
    "text": "a\0b \ud800 é 😀 \\u0000 '; DROP TABLE --",
    "keys": {1: "number", "1": "text", "__type__": "datetime"},
    "bytes": b"\0\xff",
}


@pytest.fixture
def echo(flow):
    flow.node(lambda ctx: ctx.params, name="echo")
    return flow


def test_start_is_idempotent_per_key(flow, run_to_end):
    calls = []
    flow.node(lambda: calls.append(1), name="pay")

    first, second = flow.start(key="order-17"), run_to_end(flow, key="order-17")
    third = run_to_end(flow, key="order-17")

    assert (first.is_new, second.is_new, third.is_new) == (True, False, False)
    assert first == third == flow.get("order-17")
    assert (calls, flow.runs(), flow.get("order-18")) == ([1], [first], None)


def test_start_without_key_creates_new_run(echo, run_to_end):
    assert echo.start().key != echo.start().key


def test_different_explicit_params_conflict_and_change_nothing(echo, run_to_end):
    run = echo.start(key="17", params={"amount": Decimal("1.5"), "note": "a"})

    assert echo.start(key="17") == echo.start(key="17", params={"note": "a", "amount": Decimal("1.50")}) == run
    for other in ({"amount": Decimal(2), "note": "a"}, {"note": "a"}):
        with pytest.raises(RunConflict, match="they differ in amount"):
            echo.start(key="17", params=other)
    assert run.wait().result() == {"amount": Decimal("1.5"), "note": "a"}


def test_only_explicit_params_can_conflict(flows, sim):
    class Payment(pydantic.BaseModel):
        cents: Annotated[int, pydantic.AfterValidator(lambda euros: euros * 100)]
        payee: str = pydantic.Field(alias="to")
        reference: UUID = pydantic.Field(default_factory=uuid4)

    pay = flows.flow("pay", params=Payment)
    pay.node(lambda ctx: ctx.params.cents, name="send")
    pay.set_params(cents=2)
    run = pay.start(key="17", params={"to": "A"})

    assert pay.start(key="17", params={"to": "A"}) == pay.start(key="17", params={"payee": "A", "cents": 2}) == run
    pay.set_params(cents=3)
    assert pay.start(key="17", params={"to": "A"}) == run
    for other, name in ({"to": "B"}, "payee"), ({"to": "A", "cents": 200}, "cents"):
        with pytest.raises(RunConflict, match=rf"\(they differ in {name}\)"):
            pay.start(key="17", params=other)
    assert run.wait().result() == 200


def test_start_many_returns_runs_in_request_order(echo, run_to_end):
    echo.start(key="b")

    runs = echo.start_many({"key": key} for key in "cbac")

    assert [(run.key, run.is_new) for run in runs] == [("c", True), ("b", False), ("a", True), ("c", False)]
    assert echo.start_many([]) == []


@pytest.mark.parametrize(
    ("invalid_request", "error"),
    [
        ({"key": "taken", "params": {"n": 2}}, RunConflict),
        ({"key": "fine", "params": {"n": 2}}, RunConflict),
        ({"key": ""}, InvalidInput),
        ({"params": {"n": object()}}, UnstorableValue),
        ({"kye": "x"}, InvalidInput),
        ("x", InvalidInput),
    ],
)
def test_start_many_is_atomic(echo, run_to_end, invalid_request, error):
    taken = echo.start(key="taken", params={"n": 1})

    with pytest.raises(error):
        echo.start_many([{"key": "fine", "params": {"n": 1}}, invalid_request])

    assert echo.runs() == [taken]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"key": ""}, "non-empty"),
        ({"key": 17}, "must be a non-empty string"),
        ({"key": "x" * 251}, "the limit is 250"),
        ({"key": "a\nb"}, "control characters"),
        ({"key": "a\0"}, "control characters"),
        ({"key": "\ud800"}, "control characters"),
        ({"key": " a"}, "surrounding spaces"),
        ({"at": "2027-01-02"}, "has no period"),
        ({"params": [1]}, "must be a dict"),
        ({"params": {1: 2}}, "string keys"),
        ({"params": {"file": open}}, r"the element at \['file'\]"),
        ({"params": {"text": "x" * (1 << 20)}}, "limit of 1,048,576 bytes"),
        ({"needs": {"ledger": ["1"]}}, "declares no Needs"),
        ({"needs": ["ledger"]}, "needs"),
        ({"connection": "default"}, "connection"),
    ],
)
def test_invalid_start_is_rejected_and_creates_no_run(echo, run_to_end, arguments, expected_message):
    with pytest.raises(InvalidInput, match=expected_message):
        echo.start(**arguments)

    assert echo.runs() == []


@on_both_databases
def test_printable_keys_round_trip(flow):
    flow.node(lambda ctx: ctx.key, name="name")
    keys = ["x" * 250, "a/b=c", 'quo"te\\', "{1,2}", "NULL", "%s :key @runs", "订单 😀", "A", "a"]

    runs = flow.start_many({"key": key, "params": {}} for key in keys)
    again = flow.start_many({"key": key, "params": {}} for key in keys)

    assert [run.wait().result() for run in runs] == keys
    assert not any(run.is_new for run in again)


def test_runs_are_listed_oldest_period_first_and_by_state(flows, run_to_end):
    daily = flows.flow("daily", period="day", timezone="Asia/Shanghai")
    daily.node(lambda ctx: 1 / (ctx.period.start.day - 2), name="divide")
    for day in ("2027-01-03", "2027-01-01T23:59", datetime(2027, 1, 1, 16, tzinfo=UTC)):
        run_to_end(daily, at=day)

    assert [run.key for run in daily.runs()] == ["20270101", "20270102", "20270103"]
    assert daily.runs(state="failed") == [daily.get("20270102")]
    with pytest.raises(InvalidInput, match="Did you mean 'failed'"):
        daily.runs(state="faild")


def test_run_handle_reads_current_state_and_wait_times_out(flow, sim):
    flow.node(lambda ctx: ctx.sleep("1h"), name="sleep")
    run = flow.start()
    nodes = run.nodes

    with pytest.raises(TimeoutError):
        run.wait(timeout=0.01)
    with pytest.raises(InvalidState, match=r"Call wait\(\) first"):
        run.result("sleep")
    assert (run.state, nodes["sleep"].state, run.ended_at) == ("waiting", "waiting", None)

    sim.advance("1h")

    assert (run.wait(), run.state, nodes["sleep"].state) == (run, "succeeded", "succeeded")
    assert run.ended_at - run.created_at == timedelta(hours=1)


def test_unknown_node_error_suggests_closest_name(echo, run_to_end):
    run = run_to_end(echo)

    with pytest.raises(NotFound, match="Did you mean 'echo'"):
        run.result("ecko")
    with pytest.raises(KeyError, match="Did you mean 'echo'"):
        run.nodes["ecko"]
    assert "ecko" not in run.nodes


def test_context_exposes_key_period_partition_attempt_and_logger(flows, run_to_end, caplog):
    daily = flows.flow("daily", period="day", partitions={"fund": ["A"]})

    @daily.node
    def read_context(ctx):
        ctx.log.info("reading")
        return [ctx.key, ctx.period.end - ctx.period.start, ctx.partition, ctx.attempt, ctx.generation, ctx.previous]

    run = run_to_end(daily, at="2027-01-02", partition={"fund": "A"})

    assert run.result()[:5] == ["20270102/fund=A", timedelta(days=1), {"fund": "A"}, 1, 1]
    assert [(each.message.split()[-1], each.node) for each in caplog.records if each.name == "celeryflow.node"] == [
        ("reading", "read_context")
    ]


@on_both_databases
def test_values_round_trip_as_params_results_items_and_shard_results(flow):
    flow.node(lambda ctx: ctx.params, name="read")
    each = flow.split(lambda read: [read, *read.values()], name="each")
    each.shard(lambda item: item)
    flow.node(lambda each: each, name="last")

    run = flow.start(params=EDGE_CASE_VALUES).wait()

    assert repr(run.params) == repr(EDGE_CASE_VALUES)
    assert repr(run.result()) == repr([EDGE_CASE_VALUES, *EDGE_CASE_VALUES.values()])


def test_dataclasses_and_models_are_rebuilt_from_annotations(flow, run_to_end):
    trade, terms = Trade(Side.BUY, Decimal("1.10")), Terms(rate="0.5")

    @flow.node
    def trades():
        return [trade]

    @flow.node
    def agreed() -> Terms:
        return terms

    @flow.node
    def settle(trades: list[Trade], agreed, unused: Number = 0):
        assert (trades, agreed) == ([trade], terms)

    @flow.node
    def raw(agreed: dict):
        assert agreed == {"rate": Decimal("0.5"), "day": date(2027, 1, 1)}

    run = run_to_end(flow)

    assert run.error is None
    assert run.result(agreed) == terms


def test_value_that_violates_annotation_fails_receiving_node(flow, run_to_end):
    flow.node(lambda: {"side": "hold", "amount": 1}, name="trade")

    @flow.node
    def settle(trade: Trade): ...

    assert "['side'] is not a value of Side" in run_to_end(flow).nodes["settle"].error


def test_node_cannot_mutate_arguments_of_sibling(flows, dispatch, run_to_end):
    flow = flows.flow("shared", dispatch=dispatch)
    flow.node(lambda: [1], name="source")
    for name in ("left", "right"):
        flow.node(lambda source, ctx: [source.pop(), ctx.params.pop("n")], name=name)

    run = run_to_end(flow, params={"n": 2})

    assert run.result("left") == run.result("right") == [1, 2]


def make_nested_list(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("make", "expected_message"),
    [
        (object, "is of type object"),
        (lambda: (n for n in range(3)), "is of type generator"),
        (lambda: make_nested_list(5_000), "nested more than 100 levels"),
        (lambda: "x" * 50_000_000, "larger than the limit of 1,048,576 bytes"),
    ],
)
def test_unstorable_result_fails_node_without_retries(flow, run_to_end, make, expected_message):
    flow.node(lambda: make(), name="make", max_retries=2)

    node = run_to_end(flow).nodes["make"]

    assert (node.state, node.attempts) == ("failed", 1)
    assert "The result of node 'make'" in node.error
    assert expected_message in node.error


def test_max_value_size_can_be_increased():
    flows = CeleryFlow(max_value_size=4 << 20)
    flow = flows.flow("large")
    flow.node(lambda: "x" * (3 << 20), name="make")

    with simulate(flows):
        assert len(flow.start().wait().result()) == 3 << 20


@on_both_databases
def test_stored_error_is_masked_escaped_and_truncated(flow):
    @flow.node
    def connect():
        raise OSError("postgresql://me:" + "hunter" + "2@db/x \0 \ud800" + "!" * 100_000)

    run = flow.start().wait()

    assert run.error.startswith("connect: OSError: postgresql://me:***@db/x")
    assert len(run.error) < 3_000
    assert "hunter2" not in "".join(entry.traceback or "" for entry in run.history())


@pytest.mark.parametrize("model", [Terms, PlainTerms])
def test_params_model_validates_at_start_and_is_passed_to_nodes(flows, run_to_end, model):
    flow = flows.flow("priced", params=model)
    flow.node(lambda ctx: [type(ctx.params).__name__, ctx.params.rate], name="read")

    for params, expected_message in [
        (None, "rate: Field required"),
        ({"rate": "x"}, "rate: "),
        ({"rat": 1}, "mean 'rate'"),
    ]:
        with pytest.raises(InvalidInput, match=expected_message):
            flow.start(params=params)
    assert flow.runs() == []

    run = run_to_end(flow, key="1", params={"rate": "0.5"})
    assert run.result() == [model.__name__, Decimal("0.5")]
    assert run.params == model(rate=Decimal("0.5"))
    assert flow.start(key="1", params=model(rate=Decimal("0.5"))) == run


def test_start_with_existing_key_does_not_require_params(flows, run_to_end):
    flow = flows.flow("priced", params=Terms)
    flow.node(lambda: None, name="read")
    run = flow.start(key="1", params={"rate": 1})

    assert flow.start(key="1") == run


class Generated(pydantic.BaseModel):
    amount: int
    reference: UUID = pydantic.Field(default_factory=uuid4)


def test_generated_default_is_stored_at_start_and_does_not_conflict(flows, run_to_end):
    flow = flows.flow("priced", params=Generated)
    flow.node(lambda ctx: ctx.params.reference, name="read")

    run = run_to_end(flow, key="1", params={"amount": 1})

    assert run.result() == run.params.reference
    assert flow.start(key="1", params={"amount": 1}) == run


def test_start_many_generates_defaults_per_run(flows, run_to_end):
    flow = flows.flow("priced", params=Generated)
    flow.node(lambda: None, name="read")
    flow.set_params(amount=1)

    first, second = flow.start_many([{}, {}])

    assert first.params.reference != second.params.reference


class Cents(pydantic.BaseModel):
    amount: int

    @pydantic.field_validator("amount")
    @classmethod
    def convert_to_cents(cls, amount):
        return amount * 100


@dataclass(frozen=True)
class PlainCents:
    amount: int

    def __post_init__(self):
        object.__setattr__(self, "amount", self.amount * 100)


class Basket(pydantic.BaseModel):
    prices: list[Cents]
    tags: Annotated[list[str], pydantic.BeforeValidator(lambda text: text.split(","))]


@pytest.mark.parametrize("value", [Cents(amount=2), PlainCents(2), Basket(prices=[{"amount": 2}], tags="a,b")])
def test_result_is_not_validated_twice(flow, run_to_end, value):
    @flow.node
    def make() -> type(value):
        return value

    assert run_to_end(flow).result() == value


def test_result_annotated_as_base_class_is_not_validated_twice(flow, run_to_end):
    class Fee(Cents): ...

    @flow.node
    def make() -> Cents:
        return Fee(amount=2)

    assert run_to_end(flow).result().amount == 200


def test_root_model_is_not_validated_twice(flow, run_to_end):
    @flow.node
    def make() -> pydantic.RootModel[list[Cents]]:
        return pydantic.RootModel[list[Cents]]([{"amount": 2}])

    assert run_to_end(flow).result().root[0].amount == 200


def test_plain_data_is_still_validated_by_the_model_that_receives_it(flow, run_to_end):
    flow.node(lambda: {"amount": "2"}, name="price")

    @flow.node
    def take(price: Cents):
        return price.amount

    assert run_to_end(flow).result() == 200


def test_async_functions_work_in_every_role(flow, run_to_end):
    @flow.node
    async def count(ctx):
        await asyncio.sleep(0)
        ctx.sleep("1m")
        return 3

    async def is_positive(count):
        return count > 0

    @flow.split(after=[count.when(is_positive)])
    async def numbers(count):
        for number in range(count):
            await asyncio.sleep(0)
            yield number

    @numbers.shard
    async def square(item):
        return item**2

    @numbers.merge
    async def total(results):
        return sum(results)

    assert run_to_end(flow).result() == 5
    assert asyncio.run(square(3)) == 9
