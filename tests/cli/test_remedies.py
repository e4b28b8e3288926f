"""Each command that `why` suggests is run as it is printed, and must clear the cause."""

import re

import pytest

from celeryflow import Needs, Skip


@pytest.fixture
def apply_remedy(cli):
    def apply_remedy(sim, run, kind, choice=0):
        sim.drain()
        [cause] = cli(["why", str(run), "--json"])["causes"]
        assert cause["kind"] == kind
        cli(re.sub(r" N$", " 5", re.findall("`celeryflow (.*?)`", cause["remedy"])[choice]))
        sim.drain()
        assert (run.state, run.stale) == ("succeeded", False)

    return apply_remedy


@pytest.mark.parametrize("key", ["plain", "it's a key", "pwd=1", "-5", "a/b=c", "10:05"])
def test_remedy_clears_notification(flows, start_simulation, apply_remedy, key):
    flows.flow("f").node(lambda ctx: ctx.wait_for("approved"), name="ask")
    apply_remedy(start_simulation(), flows["f"].start(key=key), "notification")


@pytest.mark.parametrize(("needed_node", "error_type"), [(None, OSError), ("fetch", OSError), ("fetch", Skip)])
def test_remedy_clears_failed_or_skipped_upstream(flows, start_simulation, apply_remedy, needed_node, error_type):
    @flows.flow("up", period="day").node
    def fetch(ctx):
        if ctx.attempt == 1:
            raise error_type

    flows.flow("down", period="day", needs=[Needs("up", node=needed_node)]).node(lambda: 1, name="use")
    sim = start_simulation()
    flows["up"].start()
    apply_remedy(sim, flows["down"].start(), "failed")


@pytest.mark.parametrize(
    ("partitions", "pick"),
    [(None, "all"), (None, "newest"), (["A b"], "all"), (["A"], "newest"), (lambda period: ["A"], "all")],
)
@pytest.mark.parametrize("day", ["today", "yesterday"])
def test_remedy_clears_missing_upstream(flows, start_simulation, apply_remedy, partitions, pick, day):
    options = {"partitions": {"fund": partitions}} if partitions else {}
    flows.flow("up", period="day", **options).node(lambda: 1, name="fetch")
    flows.flow("down", period="day", needs=[Needs("up", pick=pick)]).node(lambda: 1, name="use")
    apply_remedy(start_simulation(), flows["down"].start(day), "missing")


def rerun_upstream_after_use(flows, sim, **options):
    flows["up"].start()
    dependant = flows["down"].start().wait()
    flows["up"].get("today").rerun(**options)
    return sim, dependant


@pytest.mark.parametrize("choice", [0, -1])
def test_remedy_clears_stale_run(flows, start_simulation, apply_remedy, choice):
    flows.flow("up", period="day").node(lambda: 1, name="fetch")
    flows.flow("down", period="day", needs=[Needs("up")]).node(lambda: 1, name="use")
    apply_remedy(*rerun_upstream_after_use(flows, start_simulation()), "stale", choice)


@pytest.mark.parametrize("choice", [0, 1])
def test_remedy_clears_manual_rerun(flows, start_simulation, apply_remedy, choice):
    flows.flow("up", period="day").node(lambda: 1, name="fetch")
    flows.flow("down", period="day", needs=[Needs("up")]).node(lambda: 1, name="pay", rerun="manual")
    apply_remedy(*rerun_upstream_after_use(flows, start_simulation(), cascade=True), "operator", choice)


@pytest.mark.parametrize("pauses_all_flows", [False, True])
def test_remedy_clears_pause(flows, start_simulation, apply_remedy, pauses_all_flows):
    flows.flow("f").node(lambda: 1, name="work")
    sim = start_simulation()
    (flows if pauses_all_flows else flows["f"]).pause()
    apply_remedy(sim, flows["f"].start(), "pause")


def test_remedy_clears_full_limit(flows, start_simulation, apply_remedy):
    flows.flow("f").node(lambda: 1, name="work", limit="db")
    sim = start_simulation()
    flows.set_limit("db", 0)
    apply_remedy(sim, flows["f"].start(), "limit", -1)
