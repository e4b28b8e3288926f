from datetime import timedelta
from itertools import product
from random import Random

import pytest

from celeryflow import InvalidInput, NotFound
from celeryflow.engine.diagnostics import search


def list_names(runs):
    return [str(run) for run in runs]


def test_filter_combinations_match_reference_implementation(flows, declare_flow, errors, start_simulation, monkeypatch):
    monkeypatch.setattr(search, "_PAGE_SIZE", 3)
    monkeypatch.setattr(search, "_SCANNED_PER_RESULT", 2)
    declared, random = [declare_flow("orders"), declare_flow("refunds")], Random(1)
    sim, runs = start_simulation(), []
    for index in range(40):
        key = f"{random.choice(['eu', 'eu', 'eu', 'us'])}-{index}"
        if error := random.choice([None, None, TimeoutError("late"), PermissionError("denied")]):
            errors[key] = error
        runs.insert(0, random.choice(declared).start(key=key))
        if index % 9 == 0:
            runs[0].cancel()
        sim.advance("1h")
    runs.insert(0, declared[0].start(key="eu-active"))
    rows = [(run, run.state, run.error or "", run.ended_at) for run in runs]
    middle = sim.now - timedelta(hours=20)

    for flow, state, key, error, after, before in product(
        [None, "orders"],
        [None, "succeeded", "failed", "cancelled", "running"],
        [None, "eu-", "us-1"],
        [None, "Timeout"],
        [None, middle],
        [None, middle + timedelta(hours=5)],
    ):
        expected = [
            run
            for run, run_state, run_error, ended_at in rows
            if flow in (None, run.flow)
            and state in (None, run_state)
            and run.key.startswith(key or "")
            and (error or "") in run_error
            and (after is None or (ended_at and ended_at >= after))
            and (before is None or (ended_at and ended_at < before))
        ]
        found = flows.search(flow=flow, state=state, key=key, error=error, ended_after=after, ended_before=before)
        assert (list(found), len(found), bool(found)) == (expected, len(expected), bool(expected))


def test_search_is_lazy_sequence(flows, declare_flow, start_simulation):
    orders = declare_flow("orders")
    start_simulation()
    found = flows.search(orders)
    expected = [orders.start(key=f"order-{index}") for index in range(7)][::-1]

    assert [found[index] for index in range(-7, 7)] == expected * 2
    for selected in (
        slice(2, 5),
        slice(None, None, -2),
        slice(1, None, 3),
        slice(-3, 99),
        slice(9, None),
        slice(5, 99, 2),
        slice(10**30),
    ):
        assert found[selected] == expected[selected]
    assert list(reversed(found)) == expected[::-1]
    for index in 7, -8:
        with pytest.raises(IndexError):
            found[index]


def test_key_and_error_filters_are_literal(flows, declare_flow, errors, start_simulation):
    orders = declare_flow("orders")
    sim = start_simulation()
    for key in "a%b", "a_b", "axb", "A_b", "a'\\", "a😀":
        errors[key] = ValueError(key)
        orders.start(key=key)
    sim.drain()

    for text, key in ("a%", "a%b"), ("a_", "a_b"), ("a'\\", "a'\\"), ("a😀", "a😀"):
        assert list_names(flows.search(key=text)) == list_names(flows.search(error=text)) == [f"orders/{key}"]
    assert len(flows.search(key="a")) == 5


def test_relative_day_uses_time_zone_of_flow(flows, declare_flow, start_simulation):
    ledger = declare_flow("ledger", period="hour", timezone="Asia/Shanghai")
    sim = start_simulation("2027-01-10T15:00Z")
    ledger.start().wait()
    sim.advance("2h")

    assert len(flows.search(ended_after="today")) == 1
    assert len(flows.search("ledger", ended_after="today")) == 0
    assert len(flows.search("ledger", ended_after="yesterday", ended_before="today")) == 1
    assert len(flows.search(ended_before="now")) == 1


def test_partition_period_and_backfill_filters(flows, declare_flow, start_simulation):
    valuation = declare_flow("valuation", period="day", partitions={"fund": ["A", "AB"], "region": ["eu", "us"]})
    declare_flow("orders")
    start_simulation()
    flows["orders"].start(key="x/fund=A")
    valuation.start("2027-01-09", partition={"fund": "A", "region": "us"})
    backfill = valuation.backfill("2027-01-01", "2027-01-03")

    assert len(flows.search(partition={"fund": "A"})) == 7
    assert list_names(flows.search(valuation, partition={"region": "us", "fund": "A"}, first="2027-01-03")) == [
        "valuation/20270109/fund=A/region=us",
        "valuation/20270103/fund=A/region=us",
    ]
    assert len(flows.search(valuation, key="2027", last="2027-01-02")) == 8
    assert set(flows.search(backfill=backfill.id)) == set(backfill)


@pytest.mark.parametrize(
    ("filters", "error_type", "message"),
    [
        ({"flow": "odrers"}, NotFound, "Did you mean 'orders'"),
        ({"state": "faild"}, InvalidInput, "Did you mean 'failed'"),
        ({"key": ""}, InvalidInput, "key= must be non-empty"),
        ({"key": 17}, InvalidInput, "key= must be non-empty"),
        ({"error": "a\0b"}, InvalidInput, "error= must be"),
        ({"error": "\udc80"}, InvalidInput, "error= must be"),
        ({"ended_after": "last night"}, InvalidInput, "is not a time"),
        ({"ended_after": "today", "ended_before": "yesterday"}, InvalidInput, "must be later"),
        ({"partition": {"fund": "A"}}, InvalidInput, "No flow has the partition 'fund'"),
        ({"partition": "fund=A"}, InvalidInput, "takes a dict"),
        ({"first": "today"}, InvalidInput, "periods of one flow"),
    ],
)
@pytest.mark.parametrize("start_simulation", ["sqlite"], indirect=True)
def test_invalid_filter_is_rejected(flows, declare_flow, start_simulation, filters, error_type, message):
    declare_flow("orders")
    start_simulation()
    with pytest.raises(error_type, match=message):
        flows.search(**filters)
