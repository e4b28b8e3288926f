import os
from pathlib import Path

import pytest

from celeryflow import InvalidInput, InvalidState, Needs, files, recipes
from celeryflow.recipes import InFile, OutFolder
from tests.harness import wait_until

TEMPLATE = files.Template("SP", body=["id||Long"], tail=["end||default:END"])
RECIPES = {
    "import_file": lambda flow, source: recipes.import_file(flow, source, name="load")(lambda file: 1),
    "import_chunks": lambda flow, source: recipes.import_chunks(flow, source, name="load", size=1)(lambda chunk: 1),
    "reconcile": lambda flow, source: recipes.reconcile(flow, source, source, on="id", name="load")(lambda result: 1),
    "file_to_files": lambda flow, source: recipes.file_to_files(flow, source, OutFolder("out", TEMPLATE), name="load")(
        lambda chunk: []
    ),
}


def declare_sum(flow, url="day.txt", **options):
    source = InFile(url, TEMPLATE, **{"watch": "7d", "poll": "1h"} | options)
    return recipes.import_file(flow, source, name="load")(lambda file: sum(row["id"] for row in file))


def deliver(*ids, path="day.txt"):
    Path(path).write_text("".join(f"{value}\n" for value in (*ids, "END")))


@pytest.mark.parametrize("recipe", RECIPES)
def test_correction_marks_run_stale_until_rerun(recipe, flow, simulation):
    RECIPES[recipe](flow, InFile("day.txt", TEMPLATE, watch="7d", poll="1h"))
    deliver(1, 2)
    with simulation as sim:
        run = flow.start()
        sim.advance("1d")
        assert (run.state, run.stale) == ("succeeded", False)

        deliver(1, 30)
        sim.advance("1h")
        assert (run.state, run.stale) == ("succeeded", True)

        run.rerun()
        sim.advance("1d")
        assert (run.state, run.stale) == ("succeeded", False)


def test_correction_is_reported_and_propagates_to_dependants(flows, flow, simulation):
    load, report, events = declare_sum(flow), flows.flow("report", period="day", needs=[Needs(flow)]), []
    report.node(lambda ctx: ctx.upstream(flow)[0].result(load), name="copy")
    flows.on("run_stale")(lambda event: events.append(event.flow))
    deliver(1)
    with simulation as sim:
        run, dependant = flow.start(), report.start()
        sim.drain()
        deliver(20)
        sim.advance("3h")

        assert (run.stale, dependant.stale, sorted(events)) == (True, True, ["books", "report"])
        assert "day.txt was corrected" in str(run.why())
        assert "day.txt was corrected" in str(dependant.why())
        assert any("day.txt was corrected" in (entry.detail or "") for entry in run.history())
        run.rerun(cascade=True)
        assert (dependant.wait().result(), run.stale, dependant.stale) == (20, False, False)


def test_rerun_of_another_node_leaves_run_stale(flow, simulation):
    flow.node(lambda: 1, name="other", after=[declare_sum(flow)])
    deliver(1)
    with simulation as sim:
        run = flow.start().wait()
        deliver(20)
        sim.advance("1h")
        run.rerun("other")
        assert (run.wait().state, run.stale) == ("succeeded", True)


def test_accepted_correction_is_not_reported_again_but_next_one_is(flow, simulation):
    declare_sum(flow)
    deliver(1)
    with simulation as sim:
        run = flow.start().wait()
        for value in 20, 300:
            deliver(value)
            sim.advance("1h")
            assert run.accept() == [run]
            sim.advance("3h")
            assert not run.stale


def test_identical_incomplete_missing_or_late_file_is_no_correction(flows, flow, simulation):
    declare_sum(flow)
    deliver(1)
    with simulation as sim:
        run = flow.start().wait()
        for change in (
            lambda: os.utime("day.txt", (5, 5)),
            lambda: Path("day.txt").write_text("2\n"),
            Path("day.txt").unlink,
        ):
            change()
            sim.advance("2d")
        sim.advance("25h")
        assert flows["books_load_watch"].get(run.key).state == "succeeded"
        deliver(20)
        sim.advance("2h")
        assert not run.stale


def test_correction_needs_new_marker_in_partitioned_flow(flows, simulation):
    flow = flows.flow("funds", period="day", partitions={"fund": ["A", "B"]})
    declare_sum(flow, "{fund}.txt", marker=".ok")
    for fund in "AB":
        deliver(1, path=f"{fund}.txt")
        Path(f"{fund}.txt.ok").touch()
    with simulation as sim:
        runs = [flow.start(partition={"fund": fund}).wait() for fund in "AB"]
        os.utime("B.txt.ok", (0, 0))
        deliver(20, path="B.txt")
        sim.advance("2h")
        assert [run.stale for run in runs] == [False, False]
        Path("B.txt.ok").touch()
        sim.advance("1h")
        assert [run.stale for run in runs] == [False, True]


def test_correction_with_same_size_and_time_is_found_after_server_outage(server, flow, simulation):
    path = server.data_directory / "day.txt"
    declare_sum(flow, "partner://day.txt")
    deliver(1, path=path)
    with simulation as sim:
        run, status = flow.start().wait(), path.stat()
        server.stop()
        sim.advance("2h")
        deliver(2, path=path)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        server.start()
        sim.advance("1h")
        assert run.stale
        run.rerun()
        assert (run.wait().result(), run.stale) == (2, False)


def test_mark_stale_requires_succeeded_node_and_reason(flow, simulation):
    declare_sum(flow)
    with simulation as sim:
        run = flow.start()
        sim.drain()
        with pytest.raises(InvalidState, match="is waiting"):
            run.mark_stale("load", "the rates changed")
        with pytest.raises(InvalidInput, match="reason"):
            run.mark_stale("load", "")
        assert not run.stale


def test_worker_marks_run_stale_in_postgres(deploy, tmp_path):
    deployment = deploy(f"""
        from celeryflow import files, recipes

        flow = flows.flow("books")
        template = files.Template("SP", body=["id||Long"], tail=["end||default:END"])
        source = recipes.InFile({str(tmp_path / "day.txt")!r}, template, poll="0.2s", watch="1h")
        recipes.import_file(flow, source, name="load")(lambda file: sum(row["id"] for row in file))
    """)
    deliver(1)
    deployment.start_worker()
    run = deployment.module.flow.start()
    assert run.wait(60).result() == 1

    deliver(20)
    wait_until(lambda: run.stale, 60)

    assert "day.txt was corrected" in str(run.why())
    run.rerun()
    assert (run.wait(60).result(), run.stale) == (20, False)
