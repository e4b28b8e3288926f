"""Which code may execute a node of an earlier version, and how a run moves to the deployed graph."""

from dataclasses import dataclass

import pytest

from celeryflow import CeleryFlow, InvalidState, Needs
from celeryflow.engine.diagnostics.deployment import group_stranded_runs, preview_deployment
from celeryflow.model.compatibility import find_incompatibility

NOW = "2027-03-01"

on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)


@dataclass
class Order:
    discount: int = 0


def build_payment(payout=lambda gross: gross, *, name="payout", fee=None, flow_options=None, **options):
    """`gross` waits for a notification. Its result changes with each generation."""
    flows = CeleryFlow()
    flows.flow("rates").node(lambda: 1, name="rate")
    payment = flows.flow("payment", **flow_options or {})
    gross = payment.node(lambda ctx: ctx.wait_for("approved") + ctx.generation - 1, name="gross")
    if fee:
        payment.node(fee, name="fee")
    if predicate := options.pop("when", None):
        options["after"] = [gross.when(predicate)]
    payment.node(payout, name=name, **options)
    return flows


def get_fee():
    return 7


def start_payment(simulate_version, flows, *, approve=False):
    with simulate_version(flows, NOW) as simulation:
        flows["payment"].start(key="k")
        if approve:
            flows["payment"].notify("k", "approved", 100)
        simulation.drain()


def approve_payment(simulation, flows):
    flows["payment"].notify("k", "approved", 100)
    simulation.advance("1s")
    return flows["payment"].get("k")


@pytest.mark.parametrize(
    ("old", "new", "node", "reason"),
    [
        ({"fee": get_fee}, {"payout": lambda gross, fee: 0, "fee": get_fee}, "payout", "does not read its input 'fee'"),
        ({"fee": get_fee}, {"payout": lambda gross, fee=0: 0, "fee": get_fee}, "payout", "does not read its input"),
        (
            {"fee": get_fee, "after": ["fee"]},
            {"payout": lambda gross, fee: 0, "fee": get_fee},
            "payout",
            "does not read its input 'fee'",
        ),
        (
            {"payout": lambda ctx, gross: 0},
            {"payout": lambda ctx, gross: 0, "fee": get_fee, "after": ["fee"]},
            "payout",
            "does not declare its parent 'fee'",
        ),
        (
            {"payout": lambda ctx, gross: 0},
            {"payout": lambda ctx, gross: 0, "needs": [Needs("rates", pick="newest")]},
            "payout",
            "does not declare its need for 'rates'",
        ),
        ({}, {"flow_options": {"params": Order}}, "gross", "does not declare its param 'discount'"),
        ({}, {"when": bool}, "gross", "lacks the when() of its edge to 'payout'"),
        ({}, {"fee": get_fee, "after": ["fee"]}, "payout", None),
        ({}, {"max_retries": 3}, "payout", None),
    ],
)
def test_old_code_takes_no_node_whose_inputs_it_would_ignore(old, new, node, reason):
    old_spec, new_spec = (build_payment(**options)["payment"].code.spec for options in (old, new))

    actual = find_incompatibility(new_spec, old_spec, node, trusts_removals=False)

    assert actual is None if reason is None else actual.startswith(reason)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"payout": lambda gross, fee=0: gross - fee, "fee": get_fee}),
        ({"fee": get_fee}, {"payout": lambda gross, fee=0: gross - fee, "fee": get_fee}),
        ({"when": bool}, {}),
        ({"fee": get_fee, "after": ["fee"]}, {"fee": get_fee}),
        ({}, {"fee": get_fee, "after": ["fee"]}),
        ({}, {"when": lambda gross: 1 / 0}),
        ({}, {"payout": lambda ctx: ctx.result("gross"), "after": ["gross"]}),
    ],
)
def test_harmless_change_strands_no_run(simulate_version, old, new):
    start_payment(simulate_version, build_payment(**old))

    with simulate_version(flows := build_payment(**new), NOW) as simulation:
        assert preview_deployment(simulation.engine).stranded == []
        assert approve_payment(simulation, flows).result("payout") == 100


def test_rollback_does_not_drop_a_condition(simulate_version):
    with simulate_version(build_payment(), NOW):
        pass
    start_payment(simulate_version, build_payment(when=lambda gross: gross < 10))

    with simulate_version(flows := build_payment(), NOW) as simulation:
        run = approve_payment(simulation, flows)
        assert [(cause.kind, cause.node) for cause in run.why()] == [("code", "gross")]


@pytest.mark.parametrize(
    ("new", "expected_nodes", "expected_result"),
    [
        ({"payout": lambda gross, fee: gross - fee, "fee": get_fee}, ["fee", "payout"], 93),
        ({"name": "transfer"}, ["transfer"], 100),
        ({"payout": lambda fee: fee, "fee": get_fee, "after": ["gross"]}, ["fee", "payout"], 7),
    ],
)
def test_stranded_run_is_named_and_can_be_upgraded(simulate_version, new, expected_nodes, expected_result):
    start_payment(simulate_version, build_payment())

    with simulate_version(flows := build_payment(**new), NOW) as simulation:
        run = flows["payment"].get("k")
        assert [(each.key, each.node) for each in preview_deployment(simulation.engine).stranded] == [("k", "payout")]
        assert [cause.node for cause in run.why() if cause.kind == "code"] == ["payout"]
        [cause] = approve_payment(simulation, flows).why()
        assert (cause.node, "`celeryflow upgrade payment k`" in cause.remedy) == ("payout", True)

        assert run.upgrade(dry_run=True) == expected_nodes
        assert list(run.nodes) == ["gross", "payout"]
        assert run.upgrade() == expected_nodes

        assert (run.wait().result(), run.nodes["gross"].attempts) == (expected_result, 1)
        assert group_stranded_runs(simulation.engine, ["payment"]) == []


@on_both_databases
def test_input_that_is_read_through_context_strands_instead_of_failing(simulate_version):
    start_payment(simulate_version, build_payment(lambda ctx, gross: gross))
    flows = build_payment(lambda ctx, gross: gross - ctx.result("fee"), fee=get_fee, after=["fee"])

    with simulate_version(flows, NOW) as simulation:
        run = approve_payment(simulation, flows)
        assert [cause.node for cause in group_stranded_runs(simulation.engine, ["payment"])] == ["payout"]
        assert flows.search(flow="payment").upgrade() == 1
        assert run.wait().result() == 93


@pytest.mark.parametrize(("limit", "expected_state"), [(10, "skipped"), (1_000, "succeeded")])
def test_upgrade_evaluates_new_condition_on_kept_result(simulate_version, limit, expected_state):
    start_payment(simulate_version, build_payment(lambda ctx, gross: ctx.wait_for("never")), approve=True)

    with simulate_version(flows := build_payment(when=lambda gross: gross < limit), NOW):
        run = flows["payment"].get("k")
        run.upgrade()
        assert (run.wait().state, run.nodes["payout"].state) == ("succeeded", expected_state)


@on_both_databases
def test_upgrade_ends_run_whose_last_node_was_removed(simulate_version):
    start_payment(simulate_version, build_payment(fee=lambda ctx: ctx.wait_for("never")), approve=True)

    with simulate_version(flows := build_payment(), NOW):
        run = flows["payment"].get("k")
        assert (run.upgrade(), run.state, run.result()) == ([], "succeeded", 100)
        with pytest.raises(InvalidState, match=r"rerun\(upgrade=True\)"):
            run.upgrade()


@on_both_databases
def test_upgrade_turns_split_into_plain_node_and_back(simulate_version):
    def build_version(is_split):
        flows = CeleryFlow()
        flow = flows.flow("payment")
        if is_split:
            flow.split(lambda: [1, 2], name="items").shard(lambda item: item)
        else:
            flow.node(lambda: [3], name="items")
        flow.node(lambda ctx, items: [ctx.wait_for("approved"), *items], name="payout")
        return flows

    start_payment(simulate_version, build_version(True))
    for is_split, expected_items in ((False, [3]), (True, [1, 2])):
        with simulate_version(flows := build_version(is_split), NOW) as simulation:
            run = flows["payment"].get("k")
            assert run.upgrade() == ["items", "payout"]
            simulation.drain()
            assert run.result("items") == expected_items


@pytest.mark.parametrize("payout", [lambda gross, fee: gross - fee, lambda gross, fee=0: gross - fee])
def test_rerun_of_changed_node_requires_upgrade(simulate_version, payout):
    start_payment(simulate_version, build_payment(), approve=True)

    with simulate_version(flows := build_payment(payout, fee=get_fee), NOW):
        run = flows["payment"].get("k")
        with pytest.raises(InvalidState, match=r"'payout'.* upgrade=True"):
            run.rerun("payout")
        assert run.rerun("payout", upgrade=True, dry_run=True) == [run]
        assert (run.state, run.result()) == ("succeeded", 100)

        run.rerun("payout", upgrade=True)
        assert run.wait().result() == 93


@pytest.mark.parametrize("new", [{"name": "transfer"}, {"payout": lambda gross, fee: gross, "fee": get_fee}])
def test_retry_of_changed_node_requires_upgrade(simulate_version, new):
    start_payment(simulate_version, build_payment(lambda gross: 1 / 0), approve=True)

    with simulate_version(flows := build_payment(**new), NOW):
        run = flows["payment"].get("k")
        assert "`celeryflow retry payment k --upgrade`" in str(run.why())
        with pytest.raises(InvalidState, match="upgrade=True"):
            run.retry_failed()

        run.retry_failed(upgrade=True)
        assert (run.wait().state, run.result(), run.error) == ("succeeded", 100, None)


@on_both_databases
def test_cascade_is_refused_whole_or_upgrades_each_dependant(simulate_version):
    def build_version(has_fee):
        flows = CeleryFlow()
        ledger = flows.flow("ledger", period="day", since=NOW, sequential=True)
        ledger.node(lambda ctx: ctx.previous.result("balance") if ctx.previous else 0, name="opening")
        if has_fee:
            ledger.node(get_fee, name="fee")
        ledger.node(
            (lambda opening, fee: opening + 100 - fee) if has_fee else lambda opening: opening + 100, name="balance"
        )
        return flows

    with simulate_version(flows := build_version(False), "2027-03-04") as simulation:
        flows["ledger"].backfill(NOW, "2027-03-03")
        simulation.drain()

    with simulate_version(flows := build_version(True), "2027-03-04") as simulation:
        first, second, third = flows["ledger"].runs()
        first.rerun(upgrade=True)
        simulation.drain()
        assert "`celeryflow rerun ledger 20270302 --cascade --upgrade`" in str(third.why())
        with pytest.raises(InvalidState, match=r"ledger/20270302 .* upgrade=True"):
            first.rerun(cascade=True)
        assert first.state == "succeeded"

        second.rerun(cascade=True, upgrade=True)
        simulation.drain()
        assert [(run.result(), run.stale) for run in (first, second, third)] == [
            (93, False),
            (186, False),
            (279, False),
        ]


@on_both_databases
def test_run_of_removed_flow_can_be_found_and_cancelled(simulate_version):
    start_payment(simulate_version, build_payment())
    flows = CeleryFlow()
    flows.flow("rates").node(lambda: 1, name="rate")

    with simulate_version(flows, NOW) as simulation:
        [cause] = group_stranded_runs(simulation.engine, ["rates"])
        assert "`celeryflow cancel payment k`" in cause.remedy
        [run] = flows.search(flow="payment")
        assert cause.message in str(run.why())

        assert run.cancel()
        assert preview_deployment(simulation.engine).stranded == []


@pytest.mark.parametrize("dispatch", ["broker", "local"])
def test_attempt_that_outlasts_an_upgrade_continues_in_the_new_graph(simulate_version, dispatch):
    def build_version(last_node):
        flows = CeleryFlow()
        flow = flows.flow("payment", dispatch=dispatch)
        flow.node(lambda ctx: ctx.wait_for("approved") and ctx.run.upgrade(), name="gross")
        flow.node(lambda gross: gross, name=last_node)
        return flows

    start_payment(simulate_version, build_version("payout"))

    with simulate_version(flows := build_version("transfer"), NOW) as simulation:
        assert approve_payment(simulation, flows).result("transfer") == ["transfer"]
