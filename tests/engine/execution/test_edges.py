from datetime import timedelta

import pytest

from celeryflow import Fail, InvalidState, NotFound, Skip


@pytest.fixture
def flow(flows, sim, dispatch):
    return flows.flow("order", dispatch=dispatch)


def do_nothing():
    pass


def raise_skip():
    raise Skip


def raise_error():
    raise ValueError("no stock")


def get_states(run):
    return {name: node.state for name, node in run.nodes.items()}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("succeeded", ["satisfied", "satisfied", "unsatisfied", "unsatisfied", "satisfied"]),
        ("failed", ["blocked", "blocked", "blocked", "satisfied", "satisfied"]),
        ("upstream_failed", ["blocked", "blocked", "blocked", "satisfied", "satisfied"]),
        ("skipped", ["unsatisfied", "unsatisfied", "unsatisfied", "unsatisfied", "satisfied"]),
    ],
)
def test_edge_state_follows_edge_kind_and_source_state(flow, run_to_end, source, expected):
    flow.node(raise_error if source == "upstream_failed" else do_nothing, name="upstream")
    node = flow.node(
        {"failed": raise_error, "skipped": raise_skip}.get(source, lambda: 7), name="source", after=["upstream"]
    )
    edges = {
        "plain": node,
        "is_true": node.when(lambda result: result == 7),
        "is_false": node.when(lambda result: result != 7),
        "failed": node.failed(),
        "always": node.always(),
    }
    for name, edge in edges.items():
        flow.node(do_nothing, name=name, after=[edge])

    run = run_to_end(flow)

    target_states = {"satisfied": "succeeded", "unsatisfied": "skipped", "blocked": "upstream_failed"}
    assert run.nodes["source"].state == source
    assert [run.edges["source", name] for name in edges] == expected
    assert [run.nodes[name].state for name in edges] == [target_states[each] for each in expected]
    assert run.state == ("failed" if source.endswith("failed") else "succeeded")


def test_new_run_stores_unchecked_edges(flow):
    flow.node(do_nothing, name="a")
    flow.node(lambda a: None, name="b")

    run = flow.start()

    assert (run.state, run.edges) == ("running", {("a", "b"): "unchecked"})
    assert get_states(run) == {"a": "queued", "b": "pending"}


@pytest.mark.parametrize(
    ("parents", "expected_any", "expected_all"),
    [
        ((do_nothing, do_nothing), "succeeded", "succeeded"),
        ((do_nothing, raise_skip), "succeeded", "skipped"),
        ((raise_skip, raise_skip), "skipped", "skipped"),
        ((do_nothing, raise_error), "upstream_failed", "upstream_failed"),
        ((raise_skip, raise_error), "upstream_failed", "upstream_failed"),
    ],
)
def test_join_never_runs_on_partial_data(flow, run_to_end, parents, expected_any, expected_all):
    after = [flow.node(parent, name=f"p{number}") for number, parent in enumerate(parents)]
    for join in ("any", "all"):
        flow.node(do_nothing, name=join, after=after, join=join)
    flow.node(do_nothing, name="default", after=after)

    run = run_to_end(flow)

    assert [run.nodes[name].state for name in ("any", "all", "default")] == [expected_any, expected_all, expected_all]


def test_parameter_and_after_with_same_source_form_one_edge(flow, run_to_end):
    totals = flow.node(lambda ctx: ctx.params["difference"], name="totals")
    flow.node(lambda totals: f"off by {totals}", name="investigate", after=[totals.when(bool)])

    assert run_to_end(flow, params={"difference": 3}).result() == "off by 3"
    assert run_to_end(flow, params={"difference": 0}).edges == {("totals", "investigate"): "unsatisfied"}


def test_parent_without_result_passes_default_or_none(flow, run_to_end):
    flow.node(raise_skip)
    flow.node(raise_skip, name="other")
    flow.node(do_nothing)
    broken = flow.node(raise_error)

    @flow.node(join="any", after=[broken.always()])
    def report(raise_skip, raise_error, other="default", do_nothing="not used", unrelated=5):
        return [raise_skip, raise_error, other, do_nothing, unrelated]

    assert run_to_end(flow).result() == [None, None, "default", None, 5]


def test_after_passes_no_argument_but_ctx_result_reads_direct_parent(flow, run_to_end):
    flow.node(lambda: 1, name="grandparent")
    parent = flow.node(lambda grandparent: 2, name="parent")

    @flow.node(after=[parent])
    def child(ctx, **others):
        with pytest.raises(NotFound, match="not a direct parent"):
            ctx.result("grandparent")
        return [ctx.result("parent"), ctx.result(parent), others]

    assert run_to_end(flow).result() == [2, 2, {}]


def test_raising_predicate_fails_source_without_retry(flow, run_to_end):
    totals = flow.node(lambda: {"total": 1}, name="totals", max_retries=3)
    flow.node(do_nothing, name="investigate", after=[totals.when(lambda totals: totals["difference"])])

    run = run_to_end(flow)

    assert get_states(run) == {"totals": "failed", "investigate": "upstream_failed"}
    assert run.nodes["totals"].attempts == 1
    assert "edge to 'investigate' raised KeyError('difference')" in run.error


def test_handled_failure_fails_run_and_other_branches_continue(flow, run_to_end):
    flow.node(do_nothing, name="handle_failure", after=[flow.node(raise_error).failed()])
    flow.node(do_nothing, name="unrelated", after=[flow.node(do_nothing)])

    run = run_to_end(flow)

    assert get_states(run) == {"raise_error": "failed"} | dict.fromkeys(
        ["handle_failure", "do_nothing", "unrelated"], "succeeded"
    )
    assert (run.state, run.error) == ("failed", "raise_error: ValueError: no stock")
    with pytest.raises(InvalidState, match="no stock"):
        run.result("raise_error")


@pytest.mark.parametrize("fail_fast", [False, True])
def test_cleanup_node_runs_once_after_one_branch_fails(flows, dispatch, run_to_end, fail_fast):
    flow, cleaned = flows.flow("three", dispatch=dispatch, fail_fast=fail_fast), []
    slow = flow.node(lambda ctx: ctx.sleep("1h"), name="slow")
    branches = [flow.node(raise_error), slow, flow.node(do_nothing, name="later", after=[slow])]
    flow.node(lambda: cleaned.append(True), name="clean", after=[branch.always() for branch in branches])

    run = run_to_end(flow)

    others = "cancelled" if fail_fast else "succeeded"
    assert get_states(run) == {"raise_error": "failed", "slow": others, "later": others, "clean": "succeeded"}
    assert (run.state, cleaned) == ("failed", [True])


def test_fail_fast_cancels_branch_that_has_failure_handler(flows, dispatch, run_to_end):
    flow = flows.flow("fast", dispatch=dispatch, fail_fast=True)
    flow.node(raise_error)
    slow = flow.node(lambda ctx: ctx.sleep("1h"), name="slow")
    flow.node(do_nothing, name="pay", after=[slow])
    flow.node(do_nothing, name="handle_failure", after=[slow.failed()])
    flow.node(do_nothing, name="ship", after=["raise_error"])

    assert get_states(run_to_end(flow)) == {
        "raise_error": "failed",
        "slow": "cancelled",
        "pay": "cancelled",
        "handle_failure": "skipped",
        "ship": "upstream_failed",
    }


def test_fail_fast_cancels_300_parallel_nodes(flows, dispatch, run_to_end):
    flow = flows.flow("wide", dispatch=dispatch, fail_fast=True)
    for number in range(300):
        flow.node(raise_error, name=f"n{number}")

    assert sorted(get_states(run_to_end(flow)).values()) == ["cancelled"] * 299 + ["failed"]


def test_skip_propagates_through_chain_deeper_than_recursion_limit(flow, run_to_end):
    node = flow.node(raise_skip)
    for number in range(1_500):
        node = flow.node(do_nothing, name=f"n{number}", after=[node])

    run = run_to_end(flow)

    assert (run.state, set(get_states(run).values()), run.result()) == ("succeeded", {"skipped"}, None)


def test_retries_back_off_exponentially_and_keep_idempotency_key(flow, sim):
    calls = []

    @flow.node(max_retries=3, retry_delay="1m")
    def flaky(ctx):
        calls.append((ctx.attempt, ctx.idempotency_key, sim.now))
        raise ConnectionError("busy")

    run = flow.start(key="17")
    sim.drain()
    assert (run.nodes["flaky"].state, run.nodes["flaky"].error) == ("retrying", "ConnectionError: busy")
    sim.advance("1h")

    attempts, keys, times = zip(*calls, strict=True)
    assert (attempts, set(keys)) == ((1, 2, 3, 4), {"order/17/flaky"})
    for earlier, later, minutes in zip(times, times[1:], (1, 2, 4), strict=False):
        assert timedelta(minutes=minutes) < later - earlier < timedelta(minutes=minutes * 1.25)
    assert (run.state, run.nodes["flaky"].attempts) == ("failed", 4)


@pytest.mark.parametrize(
    ("error", "options", "attempts", "state"),
    [
        (ValueError, {}, 1, "failed"),
        (ValueError, {"max_retries": 2}, 3, "failed"),
        (Fail, {"max_retries": 2}, 1, "failed"),
        (Skip, {"max_retries": 2}, 1, "skipped"),
        (SystemExit, {}, 1, "failed"),
        (ValueError, {"max_retries": 2, "autoretry_for": OSError}, 1, "failed"),
        (ConnectionError, {"max_retries": 2, "autoretry_for": [KeyError, OSError]}, 3, "failed"),
        (ValueError, {"max_retries": 2, "autoretry_for": ()}, 1, "failed"),
    ],
)
def test_only_autoretry_for_errors_are_retried(flow, run_to_end, error, options, attempts, state):
    @flow.node(**options)
    def node():
        raise error("why")

    status = run_to_end(flow).nodes["node"]

    assert (status.attempts, status.state) == (attempts, state)


def test_successful_retry_clears_error_and_keeps_history(flow, run_to_end):
    flow.node(lambda ctx: 1 / (ctx.attempt - 1), name="flaky", max_retries=1)

    run = run_to_end(flow)

    attempts = [entry for entry in run.history() if entry.kind == "attempt"]
    assert (run.state, run.error, run.nodes["flaky"].error, run.result()) == ("succeeded", None, None, 1)
    assert [(entry.attempt, entry.what) for entry in attempts] == [(1, "failed"), (2, "succeeded")]
    assert "ZeroDivisionError" in attempts[0].traceback
