"""Every callback is awaited if it is async, or refused."""

import asyncio

import pytest

from celeryflow import CeleryFlow, InvalidInput, files, recipes
from celeryflow.recipes import OutFile
from celeryflow.testing import simulate

NAMES = files.Template("DE", head=["day", "totalCount||Long"], body=["name"])


def make_async(function):
    async def call(*arguments):
        await asyncio.sleep(0.001)
        return function(*arguments)

    return call


@pytest.mark.parametrize("is_async_node", [False, True])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_async_wait_predicate_is_awaited(flow, sim, is_async_node, is_wrapped):
    receipts = []
    get_receipt = make_async(lambda: receipts and receipts[0])

    def ship(ctx):
        return ctx.wait_until((lambda: get_receipt()) if is_wrapped else get_receipt)

    flow.node((lambda ctx: make_async(ship)(ctx)) if is_async_node else ship, name="ship")
    run = flow.start()
    sim.advance("2m")
    assert run.state == "waiting"
    receipts.append("R-1")
    sim.advance("1m")

    assert run.result() == "R-1"


def test_async_generator_is_refused_as_a_predicate(flow, run_to_end):
    async def is_paid():
        yield False

    flow.node(lambda ctx: bool(ctx.wait_until(is_paid)), name="ship")

    assert "is_paid is an async generator" in run_to_end(flow).error


def test_async_site_function_is_awaited(flow, run_to_end):
    sites = []
    get_site = make_async(lambda item: sites.append(item))
    flow.split(lambda: [1, 2], name="work", site=get_site).shard(lambda item: item)

    assert (run_to_end(flow).result(), sites) == ([1, 2], [1, 2])


@pytest.mark.parametrize("is_generator", [False, True])
def test_async_calendar_partitions_and_backfill_callbacks_are_awaited(flows, sim, is_generator):
    async def iterate_funds(period):
        yield "A"

    flow = flows.flow(
        "books",
        period="day",
        calendar=make_async(lambda day: day.day != 29),
        partitions={"fund": iterate_funds if is_generator else make_async(lambda period: ["A"])},
    )
    flow.node(lambda ctx: [ctx.period.start.day, ctx.partition["fund"]], name="work")
    backfill_ids, progress = [], []

    flow.backfill(
        "2026-12-28",
        "2026-12-30",
        began=make_async(backfill_ids.append),
        progress=make_async(lambda done, total: progress.append(done == total)),
    )
    sim.drain()

    assert sorted(run.result() for run in flow.runs()) == [[28, "A"], [30, "A"]]
    assert (len(backfill_ids), progress[-1]) == (1, True)


def test_async_placement_is_awaited(tmp_path):
    requests = []
    placement = make_async(lambda request, offers: requests.append(dict(request)) or offers[0])
    with CeleryFlow(database=f"sqlite:///{tmp_path}/flows.db", placement=placement) as flows:
        assert flows.runtime.engine.placement({"cpu": 1}, ["only"]) == "only"

    assert requests == [{"cpu": 1}]


def test_async_recipe_functions_are_awaited(flows, tmp_path):
    flow, path = flows.flow("export"), tmp_path / "names.txt"
    target = OutFile(make_async(lambda ctx: path), NAMES, head=make_async(lambda ctx: {"day": ctx.key}))

    @recipes.export_file(flow, target)
    async def names():
        yield {"name": "first"}

    with simulate(flows):
        assert flow.start(key="k").wait().error is None
    assert path.read_text().split() == ["day:k|totalCount:1", "name", "first"]


def test_async_file_progress_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="is async"):
        files.read(tmp_path / "names.txt", NAMES, progress=make_async(print))
