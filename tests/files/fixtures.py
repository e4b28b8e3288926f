"""Fixtures for the tests of files and recipes."""

import uuid
from decimal import Decimal

import pytest

from celeryflow import files
from celeryflow.files import storage
from tests.harness.file_servers import FtpServer, FtpsServer, S3Server, SftpServer


@pytest.fixture
def ledger_template():
    """A DE template with a count and a sum in the head, and a marker as its tail."""
    return files.Template(
        "DE",
        head=["totalCount|Count|Long", "total|Total|BigDecimal"],
        body=["id|Id|Long|required", "name|Name", "amount|Amount|BigDecimal"],
        tail=["end|End|default:END"],
        sums=["total|amount"],
    )


@pytest.fixture
def create_rows():
    return lambda count, first=1: [
        {"id": number, "name": f"名{number}", "amount": Decimal(number) + Decimal("0.25")}
        for number in range(first, first + count)
    ]


@pytest.fixture
def save_file(tmp_path):
    """Return a function that writes text or bytes to a file."""

    def save(content, name="saved.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes rows to a URL, or to a name in the test's directory."""

    def write(template, rows, name="written.txt", **options):
        url = name if "://" in name else tmp_path / name
        with files.write(url, template, **options) as writer:
            writer.write_rows(rows)
        return url

    return write


@pytest.fixture
def read_rows():
    def read(source, template, **options):
        with files.read(source, template, **options) as reader:
            return list(reader)

    return read


def _create_server_fixture(server_class, scope):
    @pytest.fixture(scope=scope)
    def start_server():
        with pytest.MonkeyPatch.context() as patch, server_class() as server:
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
            yield server

    return start_server


s3 = _create_server_fixture(S3Server, "session")
ftp = _create_server_fixture(FtpServer, "session")
ftps = _create_server_fixture(FtpsServer, "session")
sftp = _create_server_fixture(SftpServer, "session")
stoppable_s3 = _create_server_fixture(S3Server, "function")


@pytest.fixture(params=["ftp", "ftps", "sftp"])
def server(request):
    """A file server whose new, empty directory is the store `partner://`. A test may stop it."""
    file_server = request.getfixturevalue(request.param)
    storage.register("partner", file_server.create_store())
    yield file_server
    file_server.start()


@pytest.fixture
def nas_directory(tmp_path):
    (tmp_path / "nas").mkdir()
    return tmp_path / "nas"


@pytest.fixture(params=["local", "memory", "s3", "failover", "ftp", "ftps", "sftp"])
def store_url(request, nas_directory):
    """The URL of an empty directory on each kind of store."""
    if request.param == "local":
        return str(nas_directory)
    if request.param == "memory":
        return f"memory://{uuid.uuid4().hex}"
    is_failover = request.param == "failover"
    store = request.getfixturevalue("s3" if is_failover else request.param).create_store()
    storage.register("tested", storage.Failover(store, storage.Store(nas_directory)) if is_failover else store)
    return "tested://day"


class Mount:
    """A directory that is unmounted inside a `with` block."""

    def __init__(self, path):
        self.path, self._hidden_path = path, path.with_suffix(".unmounted")
        path.mkdir()

    def __enter__(self):
        self.path.rename(self._hidden_path)

    def __exit__(self, *exception_info):
        self._hidden_path.rename(self.path)


@pytest.fixture
def mounts(tmp_path):
    return Mount(tmp_path / "primary"), Mount(tmp_path / "standby")


@pytest.fixture
def failover(mounts):
    store = storage.Failover(*(storage.Store(mount.path) for mount in mounts), retry_after=0)
    storage.register("vault", store)
    return store
