"""Exports while their worker is killed, and while their store fails."""

import os
import signal
from contextlib import ExitStack

import pytest
import s3fs

from celeryflow import recipes
from celeryflow.files import storage

EXPORT = """
    from celeryflow import files, recipes
    from celeryflow.files import storage

    flows = CeleryFlow(app, lease="2s", tick="0.2s")
    flow = flows.flow("books")
    TEMPLATE = files.Template("DE", head=["totalCount||Long"], body=["id||Long"])
    copy, stages = storage.Sink.copy, []

    def copy_and_stall(sink, *file_slice):
        copy(sink, *file_slice)
        if stages and stages[-1] in ("part 2, attempt 1", "whole, attempt 1"):
            block_until_released(stages[-1])

    storage.Sink.copy = copy_and_stall

    def head(ctx):
        stages.append(f"whole, attempt {ctx.attempt}")
        return {}

    @recipes.export_parts(flow, recipes.OutFile("out/day.txt", TEMPLATE, head=head), over=[1, 2, 3], parallelism=1)
    def export(source, ctx):
        stages.append(f"part {source}, attempt {ctx.attempt}")
        return [{"id": source * 10 + number} for number in range(10)]
"""


def test_export_killed_in_shard_and_merge_publishes_once(deploy, read_rows, monkeypatch):
    monkeypatch.setattr(storage.Sink, "copy", storage.Sink.copy)  # the module patches it, here as in the worker
    deployment = deploy(EXPORT)
    deployment.start_worker(concurrency=1)
    out = deployment.directory / "out"
    run = deployment.module.flow.start()

    for stage in "part 2, attempt 1", "whole, attempt 1":
        process = deployment.wait_until_blocked(stage, timeout=90)
        assert list(out.rglob("*.tmp"))
        assert storage.list_files(out, "**") == []
        os.kill(process, signal.SIGKILL)

    assert run.wait(90).state == "succeeded"
    assert os.listdir(out) == ["day.txt"]
    assert [row["id"] for row in read_rows(out / "day.txt", deployment.module.TEMPLATE)] == list(range(10, 40))


@pytest.mark.parametrize("stops_in", ["a part", "the merge", "the move"])
def test_export_survives_object_store_outage(
    stops_in,
    stoppable_s3,
    nas_directory,
    flow,
    simulation,
    ledger_template,
    create_rows,
    read_rows,
    list_tree,
    monkeypatch,
):
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    bucket = stoppable_s3.create_store()
    storage.register("vault", vault := storage.Failover(bucket, storage.Store(nas_directory)))
    calls, copy, move = [], storage.Sink.copy, storage.move

    def copy_and_stop(sink, *file_slice):
        copy(sink, *file_slice)
        if stops_in in calls:
            stoppable_s3.crash()

    def stop_and_move(url, to):
        stoppable_s3.crash()
        move(url, to)

    monkeypatch.setattr(storage.Sink, "copy", copy_and_stop)
    monkeypatch.setattr(storage, "move", stop_and_move)
    target = recipes.OutFile("vault://out/day.txt", ledger_template, head=lambda ctx: calls.append("the merge") or {})

    @recipes.export_parts(flow, target, over=[1, 11, 21])
    def export(first):
        if first == 11:
            assert len(stoppable_s3.client.find(f"{bucket.url}/out")) == 1
        calls.append("a part" if first == 11 else first)
        return create_rows(10, first)

    with simulation:
        run = flow.start().wait()
        assert (run.state, run.error) == ("succeeded", None)
    assert calls[:4] == [1, "a part", 21, "the merge"]
    assert (vault.read_state().active, list_tree("nas/out")) == ("standby", ["day.txt"])
    assert read_rows("vault://out/day.txt", ledger_template) == create_rows(30)


def test_next_export_removes_parts_from_recovered_store(failover, mounts, flow, simulation, ledger_template, list_tree):
    def head(ctx):
        if ctx.key == "20270104":
            outage.enter_context(mounts[0])
        return {}

    target = recipes.OutFile("vault://out/{key}.txt", ledger_template, head=head)
    recipes.export_parts(flow, target, over=[1, 2], name="export")(lambda source: [{"id": source}])

    with simulation:
        with ExitStack() as outage:
            assert flow.start("2027-01-04").wait().state == "succeeded"
        assert len(list_tree("primary/out")) == 3
        assert flow.start("2027-01-03").wait().state == "succeeded"
    assert (list_tree("primary/out"), list_tree("standby/out")) == ([], ["20270103.txt", "20270104.txt"])
