"""Values on every path through a flow."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas
import pytest
from pydantic import BaseModel

from celeryflow import CeleryFlow, InvalidInput, Needs, RunConflict
from celeryflow.testing import simulate
from tests.values.samples import Approved, Pair, Refused, Side

if TYPE_CHECKING:
    from collections.abc import Sequence

    from celeryflow import Context
    from tests.values.samples import Side as CheckedSide

type Decision = Approved | Refused
type Rows[T] = list[T]

UNANNOTATED = {"side": Side.BUY, "pair": Pair(Side.SELL), "nested": [(1, (2,))]}


class DecisionModel(BaseModel):
    decision: Decision


@dataclass
class DecisionParams:
    decision: Decision
    side: CheckedSide = Side.BUY


@pytest.fixture
def flows():
    return CeleryFlow()


@pytest.fixture
def simulation(flows):
    with simulate(flows, now="2027-01-02T10:00Z") as simulation:
        yield simulation


@pytest.fixture
def flow(flows, simulation):
    return flows.flow("example")


@pytest.mark.parametrize(
    "value",
    [Refused(5), Approved(5), {"amount": 5}, "buy", Side.BUY, [1], (1,)],
    ids=lambda value: type(value).__name__,
)
def test_union_member_keeps_class(flow, value):
    flow.node(lambda: value, name="review")

    @flow.node
    def pay(review: Decision | dict | Side | str | tuple[int, ...] | list[int]):
        return repr(review)

    assert flow.start().wait().result() == repr(value)


def test_unannotated_value_keeps_classes_on_every_path(flows, flow):
    received = {}
    split = flow.split(name="split")(lambda ctx: [ctx.params])
    split.shard(lambda item: received.setdefault("item", item))
    split.merge(lambda results: received.setdefault("shard result", next(results)))
    flow.node(lambda split: received.setdefault("result", split), name="child")
    flow.node(lambda ctx: received.setdefault("payload", ctx.wait_for("go")), name="notified")
    flow.node(lambda ctx: ctx.wait_for("never"), name="marked")
    flow.node(lambda marked: received.setdefault("mark", marked), name="after_mark")
    dependant = flows.flow("dependant", needs=[Needs("example")])
    dependant.node(lambda ctx: received.setdefault("upstream", ctx.upstream("example")[0].result("child")), name="read")

    run = flow.start(key="k", params=UNANNOTATED)
    flow.notify("k", "go", UNANNOTATED)
    run.mark("marked", "succeeded", UNANNOTATED)
    dependant.start(needs={"example": ["k"]}).wait()

    shard = run.nodes["split"].shards[0]
    assert len(received) == 6
    assert {repr(value) for value in [*received.values(), run.params, shard.item, shard.result]} == {repr(UNANNOTATED)}


def test_union_member_keeps_class_in_split(flow):
    @flow.split
    def decisions() -> Iterator[Decision]:
        yield from [Refused(5), Approved(5)]

    @decisions.shard
    def copy(item) -> Decision:
        return item

    run = flow.start().wait()

    assert run.result() == [Refused(5), Approved(5)]
    assert run.nodes["decisions"].shards[0].result == Refused(5)


@pytest.mark.parametrize("model", [DecisionModel, DecisionParams])
def test_union_member_keeps_class_in_params(flows, simulation, model):
    flow = flows.flow("example", params=model)
    flow.node(lambda ctx: repr(ctx.params.decision), name="read")
    flow.set_params(decision=Refused(1))

    assert flow.start().wait().result() == "Refused(amount=1)"
    assert flow.start(params={"decision": Refused(2)}).wait().result() == "Refused(amount=2)"


def test_repeated_start_accepts_tuple_stored_as_list(flow):
    flow.node(lambda: None, name="work")

    assert flow.start(key="k", params={"pair": [1, "buy"]}) == flow.start(key="k", params={"pair": (1, Side.BUY)})


def test_repeated_start_conflicts_if_only_class_differs(flow):
    flow.node(lambda: None, name="work")
    run = flow.start(key="k", params={"decisions": [Approved(5)]})

    assert flow.start(key="k", params={"decisions": [Approved(5)]}) == run
    with pytest.raises(RunConflict, match="decisions"):
        flow.start(key="k", params={"decisions": [Refused(5)]})


def test_ambiguous_dict_is_rejected(flow):
    @flow.node
    def review() -> Decision:
        return {"amount": 5}

    flow.node(lambda review: repr(review), name="pay")
    run = flow.start().wait()

    assert "matches Approved and Refused equally" in run.nodes["pay"].error
    with pytest.raises(InvalidInput, match="matches Approved and Refused equally"):
        run.mark("review", "succeeded", {"amount": 6})
    run.mark("review", "succeeded", Refused(6))
    assert run.wait().result() == "Refused(amount=6)"


def merge_alias(results: Rows[Side]):
    return results


def merge_optional(results: list[Side] | None):
    return results


def merge_bounded[T: list[Side]](results: T):
    return results


def merge_type_checking(results: Sequence[CheckedSide], ctx: Context):
    return results


def merge_collection(results: Collection[Side]):
    return results


def merge_tuple(results: tuple[Side, ...]):
    return results


def merge_iterable(results: Iterable[Side]):
    return [next(results), *results]


@pytest.mark.parametrize(
    "merge",
    [merge_alias, merge_optional, merge_bounded, merge_type_checking, merge_collection, merge_tuple, merge_iterable],
)
def test_merge_receives_annotated_collection(flow, merge):
    split = flow.split(name="sides")(lambda: ["buy", "sell"])
    split.shard(lambda item: item)
    split.merge(merge)

    assert flow.start().wait().result() == (tuple if merge is merge_tuple else list)(Side)


def test_nat_fails_without_retry_and_names_field(flow):
    flow.node(lambda: {"paid_at": pandas.NaT}, name="load", max_retries=3)

    node = flow.start().wait().nodes["load"]

    assert node.attempts == 1
    assert "UnstorableValue" in node.error
    assert "['paid_at'] is of type NaTType" in node.error
