import os
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest

from celeryflow import DefinitionError, files, recipes
from celeryflow.recipes import InFile, InFolder

INDEX = files.Template("DE", head=["totalCount||Long"], body=["name"])
IMPORTS = {
    "file": lambda flow, source: recipes.import_file(flow, source),
    "chunks": lambda flow, source: recipes.import_chunks(flow, source, size=100),
}


@dataclass
class Rate:
    percent: Decimal


def corrupt_amount(path):
    Path(path).write_bytes(Path(path).read_bytes().replace(b"1.25", b"1.26", 1))


def test_import_waits_for_file_and_why_names_it(flow, simulation, ledger_template, create_rows, write_file, tmp_path):
    @recipes.import_file(flow, InFile("in/{key}.txt", ledger_template))
    def load(file):
        return [file.head["total"], list(file)]

    with simulation as sim:
        run = flow.start()
        sim.advance("10m")
        assert run.state == "waiting"
        assert f"{tmp_path}/in/20270104.txt" in str(run.why())

        content = write_file(ledger_template, create_rows(3), "in/20270104.txt").read_bytes()
        Path("in/20270104.txt").write_bytes(content[:-9])
        sim.advance("1m")
        assert run.state == "waiting"

        Path("in/20270104.txt").write_bytes(content)
        sim.advance("30s")
        assert run.result() == [Decimal("6.75"), create_rows(3)]
        assert run.nodes["load"].attempts == 1


@pytest.mark.parametrize(
    ("evidence", "name"),
    [({"marker": ".ok"}, "day.txt.ok"), ({"marker": "{key}.done"}, "20270104.done"), ({"index": "list"}, "list")],
)
def test_complete_file_waits_for_marker_or_index(
    evidence, name, flow, simulation, ledger_template, create_rows, write_file
):
    recipes.import_file(flow, InFile("in/day.txt", ledger_template, index_template=INDEX, **evidence), name="load")(
        lambda file: 1
    )
    write_file(ledger_template, create_rows(3), "in/day.txt")

    with simulation as sim:
        run = flow.start()
        sim.advance("1m")
        assert (run.state, name in str(run.why())) == ("waiting", True)
        write_file(INDEX, [{"name": "day.txt"}], f"in/{name}")
        sim.advance("30s")
        assert run.state == "succeeded"


def test_missing_file_fails_at_timeout(flow, simulation, ledger_template):
    recipes.import_file(flow, InFile("in/day.txt", ledger_template, timeout="1h", poll="10m"), name="load")(
        lambda file: 1
    )

    with simulation as sim:
        run = flow.start()
        sim.advance("1h")
        assert "in/day.txt" in run.error
        assert "WaitTimeout" in run.error


def test_import_waits_through_store_outage(flow, simulation, ledger_template, create_rows, write_file, tmp_path):
    files.storage.register("nas", files.storage.Store(tmp_path / "mount"))
    recipes.import_file(flow, InFile("nas://day.txt", ledger_template), name="load")(lambda file: len(list(file)))

    with simulation as sim:
        run = flow.start()
        sim.advance("1m")
        write_file(ledger_template, create_rows(3), "mount/day.txt")
        sim.advance("30s")
        assert run.result() == 3


@pytest.mark.parametrize("recipe", IMPORTS)
def test_wrong_totals_fail_before_function_is_called(
    recipe, flow, simulation, ledger_template, create_rows, write_file
):
    imported = []

    @IMPORTS[recipe](flow, InFile("day.txt", ledger_template))
    def load(file):
        imported.extend(file)

    corrupt_amount(write_file(ledger_template, create_rows(30), "day.txt"))
    with simulation:
        run = flow.start().wait()
        assert "the head has total = 472.5" in run.error
        assert imported == []

        write_file(ledger_template, create_rows(30), "day.txt")
        run.retry_failed()
        assert (run.wait().state, imported) == ("succeeded", create_rows(30))


@pytest.mark.parametrize("recipe", IMPORTS)
def test_file_replaced_after_validation_is_not_read(
    recipe, flow, simulation, ledger_template, create_rows, write_file, monkeypatch
):
    imported, check = [], InFile.wait_until_valid

    def check_then_replace(*arguments):
        items = check(*arguments)
        corrupt_amount(write_file(ledger_template, create_rows(31), "day.txt"))
        return items

    monkeypatch.setattr(InFile, "wait_until_valid", check_then_replace)

    @IMPORTS[recipe](flow, InFile("day.txt", ledger_template))
    def load(file):
        imported.extend(file)

    write_file(ledger_template, create_rows(30), "day.txt")

    with simulation:
        assert "replaced after it was checked" in flow.start().wait().error
    assert imported == []


def test_file_modified_during_read_fails_import(flow, simulation, ledger_template, create_rows, write_file):
    @recipes.import_file(flow, InFile("day.txt", ledger_template))
    def load(file):
        list(file)
        with Path("day.txt").open("ab") as same_file:
            same_file.write(b"\n")

    write_file(ledger_template, create_rows(3), "day.txt")
    with simulation:
        assert "replaced" in flow.start().wait().error


def test_chunks_of_two_versions_are_never_mixed(flow, simulation, ledger_template, create_rows, write_file):
    imported = []

    @recipes.import_chunks(flow, InFile("day.txt", ledger_template), size=100, max_retries=3, parallelism=1)
    def load(chunk, ctx):
        imported.extend(row["id"] for row in chunk)
        if ctx.generation == 1:
            write_file(ledger_template, create_rows(40, first=101), "day.txt")

    write_file(ledger_template, create_rows(30), "day.txt")
    with simulation:
        run = flow.start().wait()
        assert "Rerun the node 'load'" in run.error
        assert max(imported) < 30

        imported.clear()
        run.rerun(load)
        assert (run.wait().state, imported) == ("succeeded", list(range(101, 141)))


def test_each_row_reaches_one_chunk_with_head_and_parents(flow, simulation, ledger_template, create_rows, write_file):
    @flow.node
    def rate():
        return Rate(Decimal(2))

    @recipes.import_chunks(flow, InFile("day.txt", ledger_template), size=100)
    async def load(chunk, rate: Rate):
        assert chunk.head["totalCount"] == 30
        return [row["id"] * rate.percent for row in chunk]

    @load.merge
    def concatenate(results):
        return [item for result in results for item in result]

    write_file(ledger_template, create_rows(30), "day.txt")
    with simulation:
        run = flow.start().wait()
        assert run.result(load) == list(range(2, 62, 2))
        assert run.nodes["load"].shards.total > 3


@pytest.mark.parametrize("by", ["name", lambda row: row["name"]])
def test_routed_import_groups_rows_by_database(by, flow, simulation, ledger_template, create_rows, write_file):
    rows = [row | {"name": f"db{row['id'] % 3}"} for row in create_rows(30)]
    databases = {"db0": [], "db1": [], "db2": []}

    @recipes.import_routed(flow, InFile("day.txt", ledger_template), by=by, size=100)
    def load(database, rows):
        databases[database] += rows
        return len(rows)

    write_file(ledger_template, rows, "day.txt")
    with simulation:
        assert sum(map(sum, flow.start().wait().result())) == 30
    assert databases == {name: [row for row in rows if row["name"] == name] for name in databases}


@pytest.mark.parametrize("evidence", [{"marker": "last"}, {"index": "last"}, {"count": 2, "pattern": "*.txt"}])
def test_folder_import_waits_for_all_files(evidence, flow, simulation, ledger_template, create_rows, write_file):
    @recipes.import_folder(flow, InFolder("in/{key}", ledger_template, index_template=INDEX, **evidence))
    def load(file):
        return len(list(file))

    write_file(ledger_template, create_rows(1), "in/20270104/a.txt")
    with simulation as sim:
        run = flow.start()
        sim.advance("1m")
        assert (run.state, "in/20270104" in str(run.why())) == ("waiting", True)

        write_file(ledger_template, create_rows(2), "in/20270104/b.txt")
        write_file(INDEX, [{"name": "a.txt"}, {"name": "b.txt"}], "in/20270104/last")
        sim.advance("30s")
        assert run.result() == [1, 2]


def test_folder_import_waits_for_indexed_file(flow, simulation, ledger_template, create_rows, write_file):
    recipes.import_folder(flow, InFolder("in", ledger_template, index="list", index_template=INDEX), name="load")(
        lambda file: 1
    )
    write_file(INDEX, [{"name": "a.txt"}], "in/list")

    with simulation as sim:
        run = flow.start()
        sim.advance("1m")
        assert run.state == "waiting"
        write_file(ledger_template, create_rows(1), "in/a.txt")
        os.utime("in/list", (0, 0))
        sim.advance("30s")
        assert "list is older than a.txt" in str(run.why())
        Path("in/list").touch()
        sim.advance("30s")
        assert run.result() == [1]


def test_folder_with_marker_may_be_empty(flow, simulation, ledger_template):
    recipes.import_folder(flow, InFolder("in", ledger_template, marker="done"), name="load")(lambda file: 1)
    files.storage.write_bytes("in/done", b"")

    with simulation:
        assert flow.start().wait().result() == []


def test_one_invalid_file_fails_folder_import(flow, simulation, ledger_template, create_rows, write_file):
    imported = []
    recipes.import_folder(flow, InFolder("in", ledger_template, count=2), name="load")(
        lambda file: imported.extend(file)
    )
    write_file(ledger_template, create_rows(3), "in/a.txt")
    corrupt_amount(write_file(ledger_template, create_rows(3), "in/b.txt"))

    with simulation:
        assert "b.txt" in flow.start().wait().error
    assert imported == []


def test_reconcile_waits_for_both_files_and_reports_differences(
    flow, simulation, ledger_template, create_rows, write_file
):
    @recipes.reconcile(flow, InFile("ours.txt", ledger_template), InFile("theirs.txt", ledger_template), on="id")
    def count_differences(comparison):
        return [
            [row["id"] for row in comparison.missing],
            [row["id"] for row in comparison.extra],
            len(comparison.differing),
        ]

    write_file(ledger_template, create_rows(4), "ours.txt")
    with simulation as sim:
        run = flow.start()
        sim.drain()
        assert "theirs.txt" in str(run.why())
        write_file(ledger_template, [*create_rows(3, first=3), create_rows(2)[1] | {"name": "other"}], "theirs.txt")
        sim.advance("30s")
        assert run.result() == [[1], [5], 1]


def test_reconcile_rejects_wrong_totals(flow, simulation, ledger_template, create_rows, write_file):
    recipes.reconcile(
        flow, InFile("a.txt", ledger_template), InFile("b.txt", ledger_template), on="id", name="count_differences"
    )(lambda comparison: 1)
    write_file(ledger_template, create_rows(3), "a.txt")
    corrupt_amount(write_file(ledger_template, create_rows(3), "b.txt"))

    with simulation:
        assert "b.txt" in flow.start().wait().error


def test_decorated_function_stays_callable(flow, ledger_template):
    @recipes.import_routed(flow, InFile("day.txt", ledger_template), by="name")
    def load(database, rows):
        return database, len(rows)

    assert load("east", [{}]) == ("east", 1)


def test_invalid_declarations_raise_definition_error(flow, ledger_template):
    with pytest.raises(DefinitionError, match="Nothing shows when this directory is complete"):
        InFolder("in", ledger_template, marker=".ok")
    with pytest.raises(DefinitionError, match="Double a literal brace"):
        InFile("in/{key", ledger_template)
    with pytest.raises(DefinitionError, match="a truncated file looks whole"):
        InFile("day.csv", files.Template("CSV", body=["a"]))
    with pytest.raises(DefinitionError, match=r"no column 'nmae'\. Did you mean 'name'"):
        recipes.import_routed(flow, InFile("day.txt", ledger_template), by="nmae")
    with pytest.raises(DefinitionError, match=r"must take file first"):
        recipes.import_file(flow, InFile("day.txt", ledger_template))(lambda ctx: 1)
