"""FTP, FTPS and SFTP against real servers, and the requests that OSS receives."""

import multiprocessing
import os
import traceback
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from celeryflow import files
from celeryflow.files import FileError, StoreUnavailable, storage
from celeryflow.files.storage import Store
from celeryflow.files.storage.backends import create_backend
from tests.harness.file_servers import FtpsServer, SftpServer


def test_store_reconnects_after_server_restart(server):
    storage.write_bytes("partner://day.txt", b"0123456789")
    with storage.open_source("partner://day.txt") as source:
        assert source.read(0, 2) == b"01"
        server.stop()
        server.start()
        assert source.read(2, 4) == b"23"

    server.stop()
    with pytest.raises(StoreUnavailable):
        storage.exists("partner://day.txt")
    server.start()
    storage.write_bytes("partner://day.txt", b"new")
    assert storage.read_bytes("partner://day.txt") == b"new"


def test_ranges_of_large_file_are_read_on_one_connection(server):
    content = os.urandom(3 << 20)
    (server.data_directory / "large").write_bytes(content)
    with storage.open_source("partner://large") as source:
        for start, stop in (0, 10), (1 << 20, 2 << 20), (len(content) - 5, len(content)), (7, len(content)):
            assert source.read(start, stop) == content[start:stop]


def test_upload_interrupted_by_server_crash_keeps_old_file(server):
    def write_then_crash(sink):
        sink.write(b"x" * 100_000)
        server.stop()
        sink.write(b"x" * 100_000)

    storage.write_bytes("partner://day.txt", b"old")
    with pytest.raises(StoreUnavailable):
        storage.publish("partner://day.txt", write_then_crash)

    server.start()
    assert storage.list_files("partner://") == ["partner://day.txt"]
    assert storage.read_bytes("partner://day.txt") == b"old"


def test_unresponsive_server_times_out(server):
    store = Store(server.url, **server.options, timeout=1)
    server.freeze()
    try:
        with pytest.raises(StoreUnavailable):
            store.stat("day.txt")
    finally:
        server.thaw()


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_threads_and_forked_processes_use_their_own_connections(server):
    def write_and_read(number):
        storage.write_bytes(f"partner://new/{number}", b"%d" % number)
        return int(storage.read_bytes(f"partner://new/{number}"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_and_read, range(8))) == list(range(8))
    child = multiprocessing.get_context("fork").Process(target=write_and_read, args=[8])
    child.start()
    child.join(60)
    assert len(storage.list_files("partner://new")) == 9


def test_remove_folder_removes_hidden_files(server):
    storage.write_bytes("partner://parts/a/.hidden", b"")
    storage.remove_folder("partner://parts")
    assert list(server.data_directory.iterdir()) == []


def test_directory_is_not_replaced_by_file(server):
    storage.write_bytes("partner://day/a", b"")
    with pytest.raises(FileError, match="regular file"):
        storage.write_bytes("partner://day", b"")
    assert storage.list_files("partner://", "**") == ["partner://day/a"]


@pytest.mark.parametrize("check", [True, False])
def test_slice_detects_replacement_with_same_size_and_time(check, server, read_rows):
    template, path = files.Template("SP", body=["id||Long"]), server.data_directory / "day.txt"
    path.write_text("1\n2\n3\n4\n")
    slices, status = files.split("partner://day.txt", template, size=3, check=check), path.stat()
    assert read_rows(slices[0], template) == [{"id": 1}, {"id": 2}]

    path.write_text("3\n4\n1\n2\n")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    with pytest.raises(FileError, match="replaced"):
        read_rows(slices[1], template)


@pytest.mark.parametrize("escape", [str, lambda password: quote(password, safe="")], ids=["raw", "escaped"])
def test_url_password_is_used_and_absent_from_errors(escape, ftp):
    ftp.create_store()
    password = escape(ftp.options["password"])
    url = ftp.url.replace("://", f"://partner:{password}@")
    storage.write_bytes(f"{url}/day.txt", b"x")

    for failing_url in f"{url}/missing.txt", url.replace("word", "wrong") + "/day.txt":
        with pytest.raises(FileError) as error_info:
            storage.read_bytes(failing_url)
        assert ftp.url in str(error_info.value)
        assert "s3cr" not in "".join(traceback.format_exception(error_info.value))
    assert "rejected the login" in str(error_info.value)


def test_ftps_rejects_untrusted_certificate(ftps):
    ftps.create_store()
    with pytest.raises(FileError, match=r"certificate is not trusted.*ca_file"):
        Store(ftps.url).stat("day.txt")


def test_ftps_does_not_fall_back_to_plain_ftp(ftp):
    ftp.create_store()
    with pytest.raises(FileError, match="does not support TLS"):
        Store(ftp.url.replace("ftp:", "ftps:"), **ftp.options).stat("day.txt")


def test_implicit_tls_is_supported():
    with FtpsServer(is_implicit=True) as server:
        storage.register("partner", server.create_store())
        storage.write_bytes("partner://day.txt", b"x")
        assert storage.read_bytes("partner://day.txt") == b"x"


def test_sftp_rejects_changed_and_unknown_host_keys(tmp_path):
    with SftpServer() as server:
        store = server.create_store()
        assert store.stat("day.txt") is None
        server.stop()
        server.replace_host_key()
        server.start()

        with pytest.raises(FileError, match=r"host key of 127\.0\.0\.1 has changed"):
            store.stat("day.txt")
        with pytest.raises(FileError, match="has no host key") as error_info:
            Store(server.url, **server.options | {"known_hosts": tmp_path / "known_hosts"}).stat("day.txt")
        assert "Accepted" not in server.logs(since_start=True)

        (tmp_path / "known_hosts").write_text(str(error_info.value).partition("add this line: ")[2])
        assert Store(server.url, **server.options | {"known_hosts": tmp_path / "known_hosts"}).stat("day.txt") is None


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"passphrase": "wrong-secret"}, "Cannot load private_key"),
        ({"private_key": "-----BEGIN wrong-secret"}, "Cannot load private_key"),
        ({"private_key": None, "password": "wrong-secret"}, "rejected the login"),
    ],
)
def test_sftp_login_error_is_permanent_and_omits_secrets(options, expected_message, sftp):
    sftp.create_store()
    with pytest.raises(FileError, match=expected_message) as error_info:
        Store(sftp.url, **sftp.options | options).stat("day.txt")
    assert not isinstance(error_info.value, StoreUnavailable)
    assert "wrong-secret" not in "".join(traceback.format_exception(error_info.value))


def test_sftp_replaces_file_without_posix_rename():
    with SftpServer(denied_requests="posix-rename") as server:
        storage.register("partner", server.create_store())
        for content in b"old", b"new":
            storage.write_bytes("partner://day.txt", content)
        assert [path.read_bytes() for path in server.data_directory.iterdir()] == [b"new"]


def test_oss_request_is_virtual_hosted_and_not_chunked(monkeypatch):
    class RequestCaptured(Exception):
        pass

    def capture_request(request, **_):
        raise RequestCaptured(request)  # before any connection is opened

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    options = {"endpoint_url": "https://oss-cn-hangzhou.aliyuncs.com", "key": "dummy", "secret": "dummy"}
    backend, path = create_backend("s3://fund-files/day.txt", options)
    backend.file_system.connect().meta.events.register("before-send.s3", capture_request)

    with pytest.raises(RequestCaptured) as error_info:
        backend.file_system.pipe_file(path, b"x")

    (request,) = error_info.value.args
    assert request.url == "https://fund-files.oss-cn-hangzhou.aliyuncs.com/day.txt"
    assert [name for name in request.headers if "trailer" in name.lower() or "encoding" in name.lower()] == []
