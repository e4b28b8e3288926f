"""The import recipes on FTP, FTPS and SFTP. The partner writes to the server's directory."""

import os
import sqlite3
import threading
import time

import pytest

from celeryflow import files, recipes
from celeryflow.recipes import InFile, InFolder, OutFile

TEMPLATE = files.Template("SP", body=["id||Long"], tail=["end||default:END", "total||Long"], sums=["total|id"])
CSV = files.Template("CSV", body=["id||Long"])
CONTENT = "1\n2\n3\n4\nEND|10\n"


@pytest.fixture
def path(server):
    return server.data_directory / "day.txt"


@pytest.fixture
def declare_import(flow):
    """Return a function that declares a sharded import, whose result is all the ids."""

    def declare(source, after_chunk=lambda ctx: None, **options):
        @recipes.import_chunks(flow, source, size=3, parallelism=1, **options)
        def load(chunk, ctx):
            ids = [row["id"] for row in chunk]
            after_chunk(ctx)
            return ids

        load.merge(lambda results: [value for ids in results for value in ids])

    return declare


def test_late_empty_and_half_uploaded_file_is_awaited(path, declare_import, flow, simulation):
    declare_import(InFile("partner://day.txt", TEMPLATE))
    with simulation as sim:
        run = flow.start()
        sim.advance("1m")
        assert "the file partner://day.txt" in str(run.why())
        for size in 0, 4, len(CONTENT) - 2:
            path.write_text(CONTENT[:size])
            sim.advance("30s")
            assert "day.txt is incomplete" in str(run.why())
        path.write_text(CONTENT)
        sim.advance("30s")
        assert run.result() == [1, 2, 3, 4]


def test_file_without_rows_is_imported(path, declare_import, flow, simulation):
    declare_import(InFile("partner://day.txt", TEMPLATE))
    path.write_text("END|0\n")
    with simulation:
        assert flow.start().wait().result() == []


def test_empty_file_with_marker_fails(path, declare_import, flow, simulation):
    declare_import(InFile("partner://day.txt", CSV, marker=".ok"))
    path.touch()
    path.with_name("day.txt.ok").touch()
    with simulation:
        assert "The file is empty" in flow.start().wait().error


def test_file_sent_again_beside_old_marker_is_awaited(path, declare_import, flow, simulation):
    declare_import(InFile("partner://day.txt", CSV, marker=".ok"))
    marker = path.with_name("day.txt.ok")
    marker.touch()
    os.utime(marker, (time.time() - 5,) * 2)
    path.write_text("id\n1\n2\n")
    with simulation as sim:
        run = flow.start()
        sim.advance("1m")
        assert "day.txt.ok is older than day.txt" in str(run.why())
        path.write_text("id\n1\n2\n3\n")
        marker.touch()
        sim.advance("30s")
        assert run.result() == [1, 2, 3]


def test_file_replaced_between_shards_fails_and_rerun_reads_new_file(path, declare_import, flow, simulation):
    def replace_file(ctx):
        if ctx.generation == 1:
            status = path.stat()
            path.write_text("3\n4\n1\n2\nEND|10\n")
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    declare_import(InFile("partner://day.txt", TEMPLATE), replace_file)
    path.write_text(CONTENT)
    with simulation:
        run = flow.start().wait()
        assert "was replaced" in run.error
        run.rerun()
        assert run.wait().result() == [3, 4, 1, 2]


def test_wrong_file_fails_and_corrected_file_is_imported_on_retry(path, declare_import, flow, simulation):
    declare_import(InFile("partner://day.txt", TEMPLATE))
    path.write_text(CONTENT.replace("3", "7"))
    with simulation:
        run = flow.start().wait()
        assert "total = 10, but the rows give 14" in run.error
        path.write_text(CONTENT)
        run.retry_failed()
        assert run.wait().result() == [1, 2, 3, 4]


def test_import_survives_restarts_while_waiting_and_between_shards(server, path, declare_import, flow, simulation):
    def restart_between_shards():  # in a thread of the test, since a node's child processes end with its attempt
        barrier.wait()
        server.restart(signal="SIGKILL")
        barrier.wait()

    barrier = threading.Barrier(2, timeout=60)
    threading.Thread(target=restart_between_shards).start()
    declare_import(InFile("partner://day.txt", TEMPLATE), lambda ctx: ctx.shard or (barrier.wait(), barrier.wait()))
    with simulation as sim:
        run = flow.start()
        sim.drain()
        server.stop()
        path.write_text(CONTENT)
        sim.advance("1m")
        assert "The store is unavailable" in str(run.why())
        server.start()
        sim.advance("30s")
        assert run.result() == [1, 2, 3, 4]


def test_directory_is_converted_and_exported_on_server(server, path, flow, simulation):
    source, target = InFolder("partner://", TEMPLATE, count=1), OutFile("partner://out/all.csv", CSV, marker=".ok")
    recipes.folder_to_file(flow, source, target, name="convert")(lambda file: file)
    path.write_text(CONTENT)
    with simulation:
        assert flow.start().wait().result("convert").rows == 4
    assert {path.name: path.read_text() for path in (server.data_directory / "out").iterdir()} == {
        "all.csv": "id\n1\n2\n3\n4\n",
        "all.csv.ok": "",
    }


def test_url_password_is_not_stored(ftp, declare_import, flows, flow, tmp_path):
    ftp.create_store()
    (ftp.data_directory / "day.txt").write_text(CONTENT)
    declare_import(InFile(ftp.url.replace("://", f"://partner:{ftp.options['password']}@") + "/day.txt", TEMPLATE))

    with flows.embed(f"sqlite:///{tmp_path}/state.db"):
        assert flow.start().wait(60).result() == [1, 2, 3, 4]

    dump = "".join(sqlite3.connect(tmp_path / "state.db").iterdump())
    assert ftp.url in dump
    assert "s3cr" not in dump
