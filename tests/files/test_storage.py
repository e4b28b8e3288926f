"""Storage operations on a local directory, on S3, FTP, FTPS and SFTP servers on loopback, and on a failover."""

import json
import os
import subprocess
import sys

import pytest
import s3fs

from celeryflow import files
from celeryflow.files import storage
from celeryflow.files.storage import Failover, Store


def test_split_merge_sort_and_compare_work_on_any_store(store_url, ledger_template, create_rows, read_rows):
    with files.write(f"{store_url}/in.txt", ledger_template) as writer:
        writer.write_rows(create_rows(30))
    parts = []
    for file_slice in files.split(f"{store_url}/in.txt", ledger_template, size=250):
        parts.append(storage.join(store_url, "parts", file_slice.index))
        with files.write_part(parts[-1], ledger_template) as writer:
            writer.write_rows(read_rows(file_slice, ledger_template))
    files.merge(parts[::-1], f"{store_url}/merged.txt", ledger_template)
    files.sort(f"{store_url}/merged.txt", f"{store_url}/sorted.txt", ledger_template, by="id")

    assert len(parts) == 2
    assert storage.read_bytes(f"{store_url}/sorted.txt") == storage.read_bytes(f"{store_url}/in.txt")
    assert files.compare(f"{store_url}/in.txt", f"{store_url}/merged.txt", ledger_template, on="id").matched == 30


def test_list_and_remove_work_on_any_store(store_url):
    for name in "b.txt", "a.txt", "a.ok", ".hidden.txt", "x[1]/c.txt", "x1/d.txt":
        storage.write_bytes(f"{store_url}/{name}", b"")

    assert storage.list_files(store_url, "*.txt") == [f"{store_url}/a.txt", f"{store_url}/b.txt"]
    assert storage.list_files(f"{store_url}/x[1]") == [f"{store_url}/x[1]/c.txt"]
    assert storage.list_files(f"{store_url}/nothing") == []
    assert not storage.exists(f"{store_url}/x1")
    for _ in range(2):
        storage.remove(f"{store_url}/a.txt")
        storage.remove_folder(f"{store_url}/x[1]")
    assert storage.list_files(store_url, "**/*.txt") == [f"{store_url}/b.txt", f"{store_url}/x1/d.txt"]
    with pytest.raises(files.FileMissing):
        storage.read_bytes(f"{store_url}/a.txt")


def test_move_replaces_target_on_any_store(store_url):
    storage.write_bytes(f"{store_url}/new[1]", b"new")
    storage.write_bytes(f"{store_url}/to/day", b"old")

    storage.move(f"{store_url}/new[1]", f"{store_url}/to/day")

    assert storage.list_files(store_url, "**") == [f"{store_url}/to/day"]
    assert storage.read_bytes(f"{store_url}/to/day") == b"new"
    with pytest.raises(files.FileMissing):
        storage.move(f"{store_url}/gone", f"{store_url}/to/day")


@pytest.mark.parametrize("size", [5, 17 << 20])
def test_failed_publish_keeps_old_file_on_any_store(size, store_url, tmp_path):
    def write_then_fail(sink):
        sink.write(b"x" * size)
        assert storage.read_bytes(f"{store_url}/a") == b"old"
        raise KeyError("stop")

    storage.write_bytes(f"{store_url}/a", b"old")
    with pytest.raises(KeyError):
        storage.publish(f"{store_url}/a", write_then_fail)

    assert storage.read_bytes(f"{store_url}/a") == b"old"
    assert not list(tmp_path.rglob(".celeryflow-*"))


def test_slice_fetches_only_its_range_and_file_fetches_few_ranges(s3, write_file, read_rows, monkeypatch):
    storage.register("tested", s3.create_store())
    template = files.Template("SP", body=["a", "b||Long"])
    rows = [{"a": "x" * 1000, "b": number} for number in range(18_000)]
    url = write_file(template, rows, "tested://big.txt")
    fetched, fetch = [], s3fs.S3File._fetch_range
    monkeypatch.setattr(s3fs.S3File, "_fetch_range", lambda *range_: fetched.append(range_[1:]) or fetch(*range_))

    assert read_rows(url, template) == rows
    assert len(fetched) < 8
    file_slice = files.split(url, template, size=4_000_000, check=False)[1]
    fetched.clear()
    assert len(read_rows(file_slice, template)) > 3000
    assert fetched == [(file_slice.start, file_slice.stop)]


def test_join_keeps_untrusted_names_in_directory(tmp_path):
    names = [
        "..",
        ".",
        "../x",
        "/etc/passwd",
        "a/b",
        "a%2Fb",
        "a\\b",
        "s3://x",
        "a::b",
        "*",
        "~",
        "\0",
        ".x",
        "a.",
        "北京",
    ]
    for name in names:
        storage.write_bytes(storage.join(tmp_path / "in", name), name.encode())

    assert os.listdir(tmp_path) == ["in"]
    assert sorted(storage.read_bytes(url).decode() for url in storage.list_files(tmp_path / "in")) == sorted(names)
    for name in "", "x" * 256:
        with pytest.raises(files.FileError, match="1 to 255 bytes"):
            storage.join(tmp_path, name)


def test_named_store_rejects_traversal_and_unknown_name(nas_directory):
    storage.register("tested", Store(nas_directory))
    with pytest.raises(files.FileError, match=r"cannot contain '\.\.'"):
        storage.write_bytes("tested://a/../../x", b"")
    with pytest.raises(files.FileError, match="no store named 'tsted'"):
        storage.exists("tsted://x")


def test_publish_keeps_permissions_and_rejects_pipe(save_file, tmp_path):
    path = save_file("old")
    path.chmod(0o600)
    storage.write_bytes(path, b"new")
    assert path.stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(files.FileError, match="regular file"):
        storage.write_bytes(tmp_path / "pipe", b"")


def test_failover_restarts_write_when_store_stops(
    stoppable_s3, nas_directory, ledger_template, create_rows, read_rows, monkeypatch
):
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    bucket = stoppable_s3.create_store()
    storage.register("vault", failover := Failover(bucket, Store(nas_directory)))
    storage.write_bytes("vault://early.txt", b"on S3")
    assert bucket.stat("early.txt")
    write = storage.Sink.write

    def write_then_stop(sink, data):
        write(sink, data)
        stoppable_s3.crash()

    monkeypatch.setattr(storage.Sink, "write", write_then_stop)
    with files.write("vault://out/day.txt", ledger_template) as writer:
        writer.write_rows(create_rows(100))

    assert read_rows("vault://out/day.txt", ledger_template) == create_rows(100)
    assert os.listdir(nas_directory / "out") == ["day.txt"]
    assert (failover.read_state().active, failover.list_reachable_roles()) == ("standby", ["standby"])
    with pytest.raises(files.StoreUnavailable, match="primary store is unavailable"):
        storage.exists("vault://early.txt")


def test_missing_file_and_caller_errors_do_not_switch_failover(failover, mounts):
    (mounts[1].path / "there.txt").write_text("standby")
    (mounts[0].path / "folder").mkdir()

    assert storage.read_bytes("vault://there.txt") == b"standby"
    assert not storage.exists("vault://absent.txt")
    with pytest.raises(files.FileError, match="regular file"):
        storage.write_bytes("vault://folder", b"")
    with pytest.raises(ConnectionError):
        storage.publish("vault://x", lambda sink: (_ for _ in ()).throw(ConnectionError("the caller's database")))
    assert failover.read_state().active == "primary"


def test_stale_copy_is_ignored_after_store_recovers(failover, mounts):
    for name in "replaced", "removed", "parts/1":
        storage.write_bytes(f"vault://{name}", b"old")
    with mounts[0]:
        storage.write_bytes("vault://replaced", b"new")
        storage.remove("vault://removed")
        with pytest.raises(files.StoreUnavailable, match="its files in this directory remain"):
            storage.remove_folder("vault://parts")
    failover.switch_to("primary")
    storage.remove_folder("vault://parts")

    assert storage.read_bytes("vault://replaced") == b"new"
    assert storage.list_files("vault://", "**") == ["vault://replaced"]
    assert not storage.exists("vault://parts/1")
    storage.write_bytes("vault://parts/1", b"again")
    assert storage.read_bytes("vault://parts/1") == b"again"


def test_writers_concurrent_with_switch_keep_newest_file(failover, monkeypatch):
    invalidate, delayed = Failover._invalidate_other_copy, []
    monkeypatch.setattr(Failover, "_invalidate_other_copy", lambda *arguments: delayed.append(arguments))
    storage.write_bytes("vault://x", b"late")
    failover.switch_to("standby")
    storage.write_bytes("vault://x", b"retry")
    for arguments in delayed:
        invalidate(*arguments)
    assert storage.read_bytes("vault://x") == b"retry"


def test_listing_raises_while_one_store_is_unavailable(failover, mounts):
    storage.write_bytes("vault://in/a", b"")
    with mounts[1]:
        with pytest.raises(files.StoreUnavailable, match="missing from the list"):
            storage.list_files("vault://in")
        assert storage.list_files("vault://in", partial=True) == ["vault://in/a"]


def test_pinned_failover_raises_instead_of_switching(failover, mounts):
    failover.switch_to("standby", pin=True)
    with mounts[1], pytest.raises(files.StoreUnavailable):
        storage.write_bytes("vault://x", b"")
    assert not (mounts[0].path / "x").exists()


def test_outage_of_both_stores_does_not_switch(mounts):
    storage.register("vault", Failover(*(Store(mount.path) for mount in mounts)))
    with mounts[0], mounts[1], pytest.raises(files.StoreUnavailable, match="Both stores"):
        storage.write_bytes("vault://x", b"")
    storage.write_bytes("vault://x", b"")
    assert (mounts[0].path / "x").exists()


def test_failover_command_switches_running_process(s3, nas_directory):
    bucket = s3.create_store()
    storage.register("vault", Failover(bucket, Store(nas_directory)))
    definitions = {"vault": {"primary": {"url": bucket.url, **s3.options}, "standby": str(nas_directory)}}
    storage.write_bytes("vault://before", b"")

    program = "from celeryflow.cli.commands.files import file_group; file_group()"
    output = subprocess.check_output(
        [sys.executable, "-c", program, "failover", "vault", "--switch-to", "standby", "--json"],
        env={**os.environ, "CELERYFLOW_STORES": json.dumps(definitions)},
    )
    storage.write_bytes("vault://after", b"")

    assert json.loads(output)["reachable"] == ["primary", "standby"]
    assert (bucket.list_names("", 1), Store(nas_directory).list_names("", 1)) == (["before"], ["after"])
    assert storage.list_files("vault://") == ["vault://after", "vault://before"]
