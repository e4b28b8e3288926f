import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from celeryflow import Fail, Skip
from celeryflow.engine.execution import invoke


@pytest.fixture
def flow(flows, sim, dispatch):
    return flows.flow("close", dispatch=dispatch)


@dataclass
class Account:
    number: int


def test_split_shards_and_merge_form_one_node(flow, run_to_end):
    flow.node(lambda: 10, name="rate")

    @flow.split(parallelism=3)
    def interest(ctx, rate):
        yield from range(rate, rate + 50)

    @interest.shard
    def accrue(item, ctx, rate):
        return [ctx.shard, item * rate, ctx.idempotency_key]

    @interest.merge
    def total(results, rate):
        assert isinstance(results, Iterator)
        return list(results)

    run = run_to_end(flow, key="17")

    assert list(run.nodes) == ["rate", "interest"]
    assert run.result() == [[n, (n + 10) * 10, f"close/17/interest.{n}"] for n in range(50)]
    assert (len(run.nodes["interest"].shards), run.nodes["interest"].shards.succeeded) == (50, 50)
    assert run.nodes["rate"].shards is None


def test_item_and_results_parameters_may_have_any_name_and_position(flow, run_to_end):
    flow.node(lambda: 10, name="rate")
    interest = flow.split(lambda: [1, 2], name="interest")
    interest.shard(lambda rate, balance: rate * balance)
    interest.merge(lambda rate, amounts: [rate, *amounts])

    assert run_to_end(flow).result() == [10, 10, 20]


def test_result_without_merge_is_list_and_may_exceed_max_value_size(flow, run_to_end):
    pages = flow.split(lambda: ["a", "b", "c"], name="pages")
    pages.shard(lambda item: item * 500_000)
    flow.node(lambda pages: [len(page) for page in pages], name="count", after=[pages.when(lambda all: len(all) == 3)])

    run = run_to_end(flow)

    assert run.result("count") == [500_000] * 3
    assert [page[0] for page in run.result("pages")] == ["a", "b", "c"]


@pytest.mark.parametrize(("has_merge", "expected"), [(True, 0), (False, [])])
def test_split_with_zero_items_succeeds(flow, run_to_end, has_merge, expected):
    empty = flow.split(lambda: range(0), name="empty")
    empty.shard(lambda item: 1 / 0)
    if has_merge:
        empty.merge(lambda results: sum(results))

    run = run_to_end(flow)

    assert (run.state, run.result()) == ("succeeded", expected)


def test_items_and_results_are_converted_to_annotated_types(flow, run_to_end):
    accounts = flow.split(lambda: [Account(1), Account(2)], name="accounts")

    @accounts.shard
    def increment(item: Account):
        return Account(item.number + 1)

    @accounts.merge
    def last(results: list[Account]) -> Account:
        return results[-1]

    assert run_to_end(flow).result() == Account(3)


def test_retry_executes_only_failed_shards(flow, run_to_end):
    calls, failing_items = Counter(), {3, 7}

    @flow.split(max_retries=1)
    def interest():
        calls["split"] += 1
        return range(10)

    @interest.shard
    def accrue(item, ctx):
        calls[item] += 1
        if item in failing_items or (item == 5 and ctx.attempt == 1):
            raise ValueError(f"account {item}")
        return item

    run = run_to_end(flow)
    shards = run.nodes["interest"].shards

    assert run.error == "interest: 2 of 10 shards failed. Shard 3: ValueError: account 3"
    assert [(each.index, each.attempts, each.item) for each in shards.failures()] == [(3, 2, 3), (7, 2, 7)]
    assert (shards.succeeded, shards.failed, shards[5].attempts, shards[-1].result) == (8, 2, 2, 9)

    failing_items.clear()
    run.retry_failed()

    assert run.wait().result() == list(range(10))
    assert calls == dict.fromkeys([*range(10), "split"], 1) | {3: 3, 5: 2, 7: 3}


def test_failed_merge_is_retried_without_shards(flow, run_to_end):
    calls = []
    interest = flow.split(lambda: range(3), name="interest", max_retries=1)
    interest.shard(lambda item: calls.append(item) or item)
    interest.merge(lambda results, ctx: sum(results) / (ctx.attempt - 1))

    assert run_to_end(flow).result() == 3
    assert sorted(calls) == [0, 1, 2]


def test_skipped_shard_has_no_result_and_fail_is_not_retried(flow, run_to_end):
    numbers = flow.split(lambda ctx: ctx.params["items"], name="numbers", max_retries=3)

    @numbers.shard
    def check(item):
        if item in ("skip", "fail"):
            raise Skip if item == "skip" else Fail("refused")
        return item

    assert run_to_end(flow, params={"items": [1, "skip", None]}).result() == [1, None]
    assert run_to_end(flow, params={"items": ["fail"]}).nodes["numbers"].shards[0].attempts == 1


def test_shard_cannot_mutate_arguments_of_next_shard(flow, run_to_end):
    flow.node(lambda: [1], name="rates")
    flow.split(lambda: range(20), name="each").shard(lambda item, rates, ctx: rates.pop() + ctx.params["more"].pop())

    assert run_to_end(flow, params={"more": [1]}).result() == [2] * 20


def test_partially_failed_split_leaves_no_shards(flow, run_to_end, monkeypatch):
    monkeypatch.setattr(invoke, "_CHUNK_SHARD_COUNT", 4)
    processed = []

    @flow.split(max_retries=1)
    def items(ctx):
        if ctx.attempt == 1:
            yield from ["stale"] * 10
            raise ConnectionError
        yield from ["fresh"] * 5

    items.shard(lambda item: processed.append(item))

    assert len(run_to_end(flow).result()) == 5
    assert processed == ["fresh"] * 5


@pytest.mark.parametrize(
    ("items", "expected_message"),
    [
        (None, "returned a NoneType. Yield its items"),
        ("abc", "returned a str"),
        ({"a": 1}, "returned a dict"),
        ([1, object()], "An item of node 'items' cannot be stored"),
        (range(1_000_001), "more than 1,000,000 items"),
        (range(10**30), "more than 1,000,000 items"),
    ],
)
def test_invalid_split_fails_without_retry_and_runs_no_shard(flow, run_to_end, items, expected_message):
    processed = []
    flow.split(lambda: items, name="items", max_retries=2).shard(lambda item: processed.append(item))

    node = run_to_end(flow).nodes["items"]

    assert expected_message in node.error
    assert (node.attempts, len(node.shards), processed) == (1, 0, [])


def test_infinite_split_stops_at_max_shards(flow, run_to_end, monkeypatch):
    monkeypatch.setattr(invoke, "MAX_SHARDS", 1_000)
    flow.split(lambda: itertools.count(), name="items").shard(lambda item: None)

    assert "more than 1,000 items" in run_to_end(flow).error


def test_shards_reset_by_upstream_retry_get_new_generation(flow, run_to_end):
    posted = []
    check = flow.node(lambda ctx: 1 / (ctx.attempt - 1), name="check")
    post = flow.split(lambda: [1, 0], name="post", after=[check.always()])
    post.shard(lambda item, ctx: posted.append((1 / item, ctx.generation)))
    run = run_to_end(flow)

    run.retry_failed()
    run.wait()

    assert posted == [(1, 1), (1, 2)]
