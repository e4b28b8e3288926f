"""The dashboard after a deployment."""

from playwright.sync_api import expect

from celeryflow import CeleryFlow
from celeryflow.testing import simulate
from celeryflow.web.views.grid import get_grid

PAYMENT = """
    flow = flows.flow("payment")
    flow.node(lambda: 100, name="gross")
"""
VERSION_1 = f"""{PAYMENT}
    flow.node(lambda gross: gross, name="payout")
    flows.flow("legacy").node(lambda: None, name="work")
"""
VERSION_2 = f"""{PAYMENT}
    flow.node(lambda: 7, name="fee")
    flow.node(lambda gross, fee: gross - fee, name="payout")
"""


def test_grid_shows_each_period_with_the_partitions_that_it_had(tmp_path):
    for shop, now in (("a", "2027-03-01"), ("b", "2027-03-02 12:00")):
        flows = CeleryFlow()
        options = {"period": "day", "schedule": True, "covers": "current", "since": "2027-03-01"}
        flows.flow("sales", partitions={"shop": [shop]}, **options).node(lambda: None, name="count")
        with simulate(flows, now, f"sqlite:///{tmp_path}/flows.db") as simulation:
            simulation.advance("25h")
            grid, filtered = get_grid(flows, "sales"), get_grid(flows, "sales", partition=f"shop={shop}")

    assert grid["rows"] == ["shop=b", "shop=a"]
    assert [column["cells"] for column in grid["columns"]] == [*[[None, "succeeded"]] * 2, ["succeeded", None]]
    assert [column["key"] for column in filtered["columns"]] == ["20270303/shop=b"]


def test_stranded_runs_are_named_upgraded_and_cancelled(deploy, page):
    deployment = deploy(VERSION_1)
    for flow in deployment.flows:
        flow.start(key="k")
    deployment.rewrite(VERSION_2)
    deployment.start_worker(pool="threads")
    url = deployment.start_flower("--basic-auth=ops:secret").url

    page.goto(f"{url}/flows")
    attention = page.get_by_role("region", name="Needs attention", exact=True)
    expect(attention.get_by_role("listitem").filter(has_text="Node 'payout' of payment/k")).to_have_count(1)
    expect(attention).to_contain_text("no live worker has its flow")

    for flow, verb in (("payment", "Upgrade"), ("legacy", "Cancel run")):
        page.goto(f"{url}/flows/{flow}/run?key=k")
        page.get_by_role("button", name=verb, exact=True).click()
        page.get_by_role("dialog").get_by_role("button", name=verb, exact=True).click()
        expect(page.get_by_role("dialog")).to_have_count(0)

    assert deployment.module.flow.get("k").wait(60).result() == 93
    assert deployment.flows.search(flow="legacy")[0].state == "cancelled"
