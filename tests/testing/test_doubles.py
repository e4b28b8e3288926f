import asyncio
import subprocess
import sys
from dataclasses import dataclass

import pytest

from celeryflow import DefinitionError, InvalidInput, InvalidState, Needs, NotFound


@dataclass
class Totals:
    difference: int


def test_stub_result_is_stored_and_resolves_edges(flows, start_simulation):
    flow = flows.flow("close")
    totals = flow.node(lambda: 1 / 0, name="totals")

    @flow.node(after=[totals.when(lambda totals: totals.difference)])
    def investigate(totals: Totals):
        return totals.difference

    stub = start_simulation().stub(totals, result=Totals(3))

    assert flow.start(key="a").wait().result() == 3
    assert stub.calls == ["a"]


def test_stub_raises_given_times_then_real_node_runs(flows, start_simulation):
    flow = flows.flow("job", max_retries=2)
    work = flow.node(lambda: "real", name="work")
    sim = start_simulation()
    sim.stub(work, raises=OSError, times=2)

    run = flow.start()
    sim.advance("1m")

    assert (run.result(), run.nodes["work"].attempts) == ("real", 3)


def test_stub_replaces_split_and_its_shards(flows, start_simulation):
    flow = flows.flow("job")
    interest = flow.split(lambda: 1 / 0, name="interest")
    interest.shard(lambda item: 1 / 0)
    flow.node(lambda interest: sum(interest), name="total")
    start_simulation().stub(interest, result=[1, 2])

    assert flow.start().wait().result() == 3


def test_stand_in_skips_nodes_and_needs_and_releases_consumers(flows, declare_flow, start_simulation, executions):
    source = declare_flow("source", period="hour", since="2027-01-01", sequential=True, needs=[Needs("future")])
    declare_flow("future", period="day", since="2027-06-01")
    flow = flows.flow("consumer", period="day", needs=[Needs(source)])
    flow.node(lambda ctx: sum(run.result() for run in ctx.upstream(source)), name="work")
    sim = start_simulation()
    run = flow.start()

    sim.stand_in(source, "2027-03-10", results={"work": 2})

    assert (run.wait().result(), executions) == (48, [])
    with pytest.raises(InvalidState, match="has ended already"):
        sim.stand_in(source, "2027-03-10 05:00")


def test_stand_in_accepts_foreign_flow(flows, start_simulation):
    flow = flows.flow("close", period="day", needs=[Needs("ledger", node="balance", pick="last")])
    flow.node(lambda ctx: ctx.upstream("ledger")[0].result("balance"), name="work")
    with pytest.raises(DefinitionError, match="ledger"):
        start_simulation()
    sim = start_simulation(foreign={"ledger": {"period": "5min"}})
    run = flow.start()

    (upstream,) = sim.stand_in("ledger", "2027-03-10 23:55", error="no file")
    assert "no file" in str(run.why())
    upstream.mark("balance", "succeeded", result=17)

    assert run.wait().result() == 17


def test_double_for_unknown_target_is_rejected(declare_flow, start_simulation):
    flow = declare_flow("job", period="day", since="2027-03-01")
    sim = start_simulation()

    with pytest.raises(NotFound, match=r"job\.work"):
        sim.stub("job.wrok")
    with pytest.raises(NotFound, match="foreign="):
        sim.stand_in("ledger", "2027-03-01")
    with pytest.raises(NotFound, match="Did you mean 'work'"):
        sim.stand_in(flow, "2027-03-01", {"wrok": 1})
    with pytest.raises(InvalidInput, match="no run for 2027-02-01"):
        sim.stand_in(flow, "2027-02-01")
    assert flow.runs() == []


def test_pytest_fixture_is_installed(simulate, flows, declare_flow):
    flow = declare_flow("feed", period="hour", schedule=True, covers="current")

    simulate(flows, now="2027-03-10T12:30").advance("2h")

    assert len(flow.runs(state="succeeded")) == 2


def test_pytest_plugin_imports_dependencies_lazily():
    script = "import sys, celeryflow.testing.plugin; print({'celery', 'sqlalchemy', 'pydantic'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_async_test_can_simulate_async_nodes(flows, start_simulation):
    flow = flows.flow("fetch")

    @flow.node
    async def page():
        return await asyncio.sleep(0, "text")

    async def async_test():
        start_simulation()
        return await asyncio.sleep(0, flow.start().wait().result())

    assert asyncio.run(async_test()) == "text"
