from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from celeryflow import files, recipes
from celeryflow.recipes import Exported, InFile, InFolder, OutFile, OutFolder
from celeryflow.testing import simulate

NAMES = files.Template("DE", head=["day", "totalCount||Long"], body=["name"])


@dataclass
class Range:
    first: int
    count: int


def test_parts_merge_in_order_and_are_removed(flow, simulation, ledger_template, create_rows, read_rows, list_tree):
    @flow.node
    def count():
        return 5

    def list_ranges(count):
        return [Range(1 + count * number, count) for number in range(3)]

    @recipes.export_parts(
        flow, OutFile("out/{period:%Y/%m}/{key}.txt", ledger_template, marker=".ok"), over=list_ranges
    )
    def export(source: Range):
        assert not Path("out/2027/01/20270104.txt").exists()
        rows = create_rows(source.count, source.first)
        return [pa.RecordBatch.from_pylist(rows[:2]), *rows[2:]]

    @recipes.export_file(flow, OutFile("out/index", NAMES, head=lambda ctx: {"day": ctx.key}))
    def index(export: Exported):
        yield {"name": export.name}

    with simulation:
        run = flow.start().wait()
        assert run.state == "succeeded"
        assert run.result(export).totals == {"totalCount": 15, "total": Decimal("123.75")}
        assert read_rows(run.result(export).url, ledger_template) == create_rows(15)
    assert Path("out/index").read_text().split() == ["day:20270104|totalCount:1", "name", "20270104.txt"]
    assert list_tree("out") == ["2027", "2027/01", "2027/01/20270104.txt", "2027/01/20270104.txt.ok", "index"]


def test_export_without_items_writes_valid_empty_file(flow, simulation, ledger_template, read_rows, list_tree):
    recipes.export_parts(flow, OutFile("out/day.txt", ledger_template), over=[], name="export")(lambda source: [])

    with simulation:
        assert flow.start().wait().result("export").rows == 0
    assert (list_tree("out"), read_rows("out/day.txt", ledger_template)) == (["day.txt"], [])


def test_function_returning_none_fails_export(flow, simulation, ledger_template):
    recipes.export_file(flow, OutFile("out/day.txt", ledger_template), name="export")(lambda: None)

    with simulation:
        assert "Yield its rows" in flow.start().wait().error
    assert not Path("out/day.txt").exists()


def test_failed_export_publishes_nothing_and_retry_has_no_duplicates(
    flow, simulation, ledger_template, create_rows, read_rows, list_tree
):
    calls = []

    @recipes.export_parts(flow, OutFile("out/day.txt", ledger_template), over=[1, 11, 21])
    def export(first, ctx):
        calls.append(first)
        yield from create_rows(10, first)
        if (first, ctx.attempt) == (11, 1):
            raise ConnectionError("the database is unavailable")

    with simulation:
        run = flow.start().wait()
        assert (run.state, files.storage.list_files("out", "**")) == ("failed", [])
        run.retry_failed()
        assert run.wait().state == "succeeded"
    assert (sorted(calls), list_tree("out"), read_rows("out/day.txt", ledger_template)) == (
        [1, 11, 11, 21],
        ["day.txt"],
        create_rows(30),
    )


def test_rerun_with_fewer_parts_discards_old_parts(
    flow, simulation, ledger_template, create_rows, read_rows, list_tree
):
    def list_sources(ctx):
        return [1, 2, 3] if ctx.generation == 1 else [7]

    @recipes.export_parts(flow, OutFile("out/day.txt", ledger_template), over=list_sources)
    def export(first):
        assert first != 3
        return create_rows(1, first)

    with simulation:
        run = flow.start().wait()
        assert len(list_tree("out")) == 3
        run.rerun()
        assert run.wait().state == "succeeded"
    assert (list_tree("out"), read_rows("out/day.txt", ledger_template)) == (["day.txt"], create_rows(1, 7))


@pytest.mark.parametrize("stalled_in", ["shard", "head", "move"])
def test_invalidate_other_copyd_attempt_neither_publishes_nor_leaves_part(
    stalled_in, flow, simulation, ledger_template, create_rows, read_rows, list_tree, monkeypatch
):
    stalls = [stalled_in]

    def stall(stage):
        """Rerun the export to completion while the first attempt is blocked at `stage`."""
        if stage in stalls:
            stalls.clear()
            run.rerun()
            assert run.wait().state == "succeeded"
        return {}

    move = files.storage.move
    monkeypatch.setattr(files.storage, "move", lambda url, to: stall("move") or move(url, to))

    @recipes.export_parts(flow, OutFile("out/day.txt", ledger_template, head=lambda ctx: stall("head")), over=[1])
    def export(source, ctx):
        yield from create_rows(ctx.generation)
        stall("shard")

    with simulation as sim:
        run = flow.start()
        sim.drain()
        assert (run.state, run.generation) == ("succeeded", 2)
    assert (list_tree("out"), read_rows("out/day.txt", ledger_template)) == (["day.txt"], create_rows(2))


def test_cancelled_export_publishes_nothing(flow, simulation, ledger_template, create_rows):
    target = OutFile("out/day.txt", ledger_template, head=lambda ctx: ctx.run.cancel() and {})
    recipes.export_file(flow, target, name="export")(lambda: create_rows(3))

    with simulation:
        assert flow.start().wait().state == "cancelled"
    assert not Path("out/day.txt").exists()


def test_folder_to_file_concatenates_inputs(
    flow, simulation, ledger_template, create_rows, write_file, read_rows, list_tree
):
    @recipes.folder_to_file(flow, InFolder("in", ledger_template, count=2), OutFile("out/all.txt", ledger_template))
    def join(file):
        return file.batches()

    write_file(ledger_template, create_rows(2, 4), "in/b.txt")
    write_file(ledger_template, create_rows(3), "in/a.txt")
    with simulation:
        assert flow.start().wait().result(join).rows == 5
    assert (list_tree("out"), read_rows("out/all.txt", ledger_template)) == (["all.txt"], create_rows(5))


def test_folder_to_files_publishes_after_all_shards(
    flow, simulation, ledger_template, create_rows, write_file, read_rows
):
    target = OutFolder("out", NAMES, marker="done")

    @recipes.folder_to_files(flow, InFolder("in", ledger_template, count=2), target, rename=str.upper)
    def convert(file, ctx):
        assert (ctx.shard, ctx.attempt) != (1, 1)
        return ({"name": row["name"]} for row in file)

    write_file(ledger_template, create_rows(1), "in/a.txt")
    write_file(ledger_template, [], "in/b.txt")
    with simulation:
        run = flow.start().wait()
        assert files.storage.list_files("out") == []
        run.retry_failed()
        assert [(item.name, item.rows) for item in run.wait().result(convert)] == [("A.TXT", 1), ("B.TXT", 0)]
    assert files.storage.list_files("out") == ["out/A.TXT", "out/B.TXT", "out/done"]
    assert read_rows("out/A.TXT", NAMES) == [{"name": "名1"}]


def test_file_to_files_partitions_rows_and_rerun_removes_obsolete_files(
    flow, simulation, ledger_template, create_rows, write_file, read_rows, list_tree
):
    @recipes.file_to_files(
        flow, InFile("day.txt", ledger_template), OutFolder("out", ledger_template, marker=".ok"), size=100
    )
    def partition(chunk, ctx):
        for row in chunk:
            yield f"{row['id'] % (4 - ctx.generation)}.txt", row

    write_file(ledger_template, create_rows(30), "day.txt")
    write_file(ledger_template, [], "out/of-another-run.txt")
    with simulation:
        run = flow.start().wait()
        assert read_rows("out/2.txt", ledger_template) == create_rows(30)[1::3]
        run.rerun()
        run.wait()
    assert read_rows("out/1.txt", ledger_template) == create_rows(30)[::2]
    manifest, *visible = list_tree("out")
    assert (manifest[-5:], visible) == (".json", ["0.txt", "0.txt.ok", "1.txt", "1.txt.ok", "of-another-run.txt"])


@pytest.mark.parametrize("value", ["..", "../../up", "a/b", "/rooted", "a\\b", "~", ".hidden", "x::y", "*"])
def test_path_values_cannot_escape_directory(value, flows, ledger_template, create_rows, write_file, tmp_path):
    keyed = flows.flow("keyed")
    daily = flows.flow("daily", period="day", partitions={"fund": [value]})
    recipes.export_file(keyed, OutFile("a/b/keys/{key}", ledger_template), name="by_key")(list)
    recipes.export_file(keyed, OutFile("a/b/params/{name}", ledger_template), name="by_param")(list)
    recipes.export_file(daily, OutFile("a/b/funds/{fund}", ledger_template), name="by_fund")(list)
    partition = recipes.file_to_files(
        daily, InFile("day.txt", ledger_template), OutFolder("a/b/names", ledger_template), name="by_name"
    )
    partition(lambda chunk: ((value, row) for row in chunk))
    write_file(ledger_template, create_rows(1), "day.txt")

    with simulate(flows):
        assert keyed.start(key=value, params={"name": value}).wait().state == "succeeded"
        assert daily.start(partition={"fund": value}).wait().state == "succeeded"
    directories = [Path(url).relative_to(tmp_path).parent for url in files.storage.list_files(tmp_path, "**")]
    assert list(map(str, directories)) == ["a/b/funds", "a/b/keys", "a/b/names", "a/b/params", "."]


def test_unknown_path_field_error_suggests_name(flows, ledger_template):
    daily = flows.flow("daily", period="day", partitions={"fund": ["A"]})
    recipes.export_file(daily, OutFile("out/{fnud}.txt", ledger_template), name="export")(list)

    with simulate(flows):
        assert "Did you mean 'fund'?" in daily.start(partition={"fund": "A"}).wait().error
