"""FTP and FTPS through ftplib."""

import errno
import ftplib
import re
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from celeryflow.files.errors import FileError
from celeryflow.files.storage.backends.base import DirectoryItem
from celeryflow.files.storage.backends.server import DEFAULT_TIMEOUT_SECONDS, Connection, create_login_error
from celeryflow.files.storage.streams import Entry
from celeryflow.files.storage.urls import split_path

_RECEIVE_SIZE = 1 << 18
_UNSUPPORTED_COMMAND = ("500", "502", "504")
_ACCESS_DENIED = re.compile("(permission|access|access is) denied|not enough privileges", re.IGNORECASE)


class FtpConnection(Connection):
    def __init__(
        self,
        host: str,
        port: int | None = None,
        username: str | None = None,
        password: str | None = None,
        acct: str | None = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        encoding: str = "utf-8",
        tls: bool | str = False,
        ca_file: str | None = None,
        ssl_context: ssl.SSLContext | None = None,
        block_size: int | None = None,  # fsspec's options, which have no effect here
        tempdir: str | None = None,
    ) -> None:
        self._client = ftplib.FTP(timeout=timeout, encoding=encoding)
        is_implicit = isinstance(tls, str)
        if tls:
            try:
                context = ssl_context or ssl.create_default_context(cafile=ca_file)
            except OSError as error:
                raise FileError(f"Cannot load ca_file={ca_file!r}: {error}", kind="storage") from None
            client_class = _ImplicitTlsClient if is_implicit else _TlsClient
            self._client = client_class(context=context, timeout=timeout, encoding=encoding)
        try:
            with _translate_errors():
                self._client.connect(host, port or (990 if is_implicit else 21))
                self._log_in(host, username, password, acct)
        except BaseException:
            self.close()
            raise

    def _log_in(self, host: str, username: str | None, password: str | None, account: str | None) -> None:
        try:
            self._client.login(username or "", password or "", account or "")
        except ftplib.error_perm as error:
            if isinstance(self._client, ftplib.FTP_TLS) and not isinstance(self._client.sock, ssl.SSLSocket):
                raise FileError(f"The server {host} does not support TLS: {error}", kind="storage") from None
            raise create_login_error(host, "username and password") from None  # the reply may quote the password
        if isinstance(self._client, ftplib.FTP_TLS):
            self._client.prot_p()
        self._client.voidcmd("TYPE I")

    def stat(self, path: str) -> Entry | None:
        with _translate_errors():
            size = self._client.size(path) or 0
            digits, _, fraction = self._client.voidcmd(f"MDTM {path}")[4:].strip().partition(".")
        modified = datetime.strptime(digits, "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
        return Entry.create(size, modified + float(f"0.{fraction}"))

    def read_range(self, path: str, start: int, stop: int) -> bytes:
        data = bytearray()
        with _translate_errors():
            with self._client.transfercmd(f"RETR {path}", start or None) as channel:
                # Reading past `stop` lets a short remainder end normally.
                while len(data) < stop - start + _RECEIVE_SIZE and (received := channel.recv(_RECEIVE_SIZE)):
                    data += received
                if not received:
                    _shut_down_tls(channel)
            # Closing the data channel early aborts the transfer, which the server reports as a transient error.
            with suppress(*([ftplib.error_temp] if len(data) >= stop - start else [])):
                self._client.voidresp()
        return bytes(memoryview(data)[: stop - start])

    @contextmanager
    def upload(self, path: str) -> Iterator[Callable[[bytes], object]]:
        with _translate_errors(can_be_missing=False):
            with self._client.transfercmd(f"STOR {path}") as channel:
                yield lambda data: _send_all(channel, data)
                _shut_down_tls(channel)
            self._client.voidresp()

    def list_directory(self, path: str) -> list[DirectoryItem]:
        with _translate_errors():
            self._client.cwd(path)
            try:
                return self._list_with_mlsd()
            except ftplib.error_perm as error:
                if not str(error).startswith(_UNSUPPORTED_COMMAND):
                    raise
                names = [split_path(name)[1] for name in self._list_names()]
            finally:
                self._client.voidcmd("TYPE I")  # ftplib lists in ASCII mode
        return [DirectoryItem(name, self.is_directory(f"{path}/{name}")) for name in names if name not in (".", "..")]

    def _list_with_mlsd(self) -> list[DirectoryItem]:
        types = {name: facts.get("type", "").lower() for name, facts in self._client.mlsd()}
        return [
            DirectoryItem(name, item_type == "dir")
            for name, item_type in types.items()
            if item_type not in ("cdir", "pdir") and name not in (".", "..")
        ]

    def _list_names(self) -> list[str]:
        with suppress(ftplib.error_perm):
            return self._client.nlst("-a")  # includes hidden files
        return self._client.nlst()

    def is_directory(self, path: str) -> bool:
        with suppress(FileNotFoundError), _translate_errors():
            self._client.cwd(path)
            return True
        return False

    def create_directory(self, path: str) -> None:
        with _translate_errors(can_be_missing=False):
            self._client.mkd(path)

    def remove_directory(self, path: str) -> None:
        with _translate_errors():
            self._client.cwd("/")  # some servers refuse to remove the working directory
            self._client.rmd(path)

    def remove_file(self, path: str) -> None:
        self.stat(path)  # reply 550 to DELE does not distinguish a missing file from a protected one
        with _translate_errors(can_be_missing=False):
            self._client.delete(path)

    def rename(self, path: str, target_path: str) -> None:
        self.stat(path)
        with _translate_errors(can_be_missing=False):
            self._client.rename(path, target_path)

    def close(self) -> None:
        self._client.close()


class _TlsClient(ftplib.FTP_TLS):
    def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> tuple[socket.socket, int | None]:
        """Resume the control channel's TLS session on the data channel, as most servers require."""
        channel, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        assert isinstance(self.sock, ssl.SSLSocket)
        return self.context.wrap_socket(channel, server_hostname=self.host, session=self.sock.session), size


class _ImplicitTlsClient(_TlsClient):
    def getresp(self) -> Any:
        """Start TLS before the greeting is read."""
        if self.sock and not isinstance(self.sock, ssl.SSLSocket):
            self.sock = self.context.wrap_socket(self.sock, server_hostname=self.host)
            self.file = self.sock.makefile("r", encoding=self.encoding)
        return super().getresp()


def _send_all(channel: socket.socket, data: bytes) -> None:
    """A socket's timeout covers a whole `sendall`, which a large buffer on a slow link would exceed."""
    for offset in range(0, len(data), _RECEIVE_SIZE):
        channel.sendall(memoryview(data)[offset : offset + _RECEIVE_SIZE])


def _shut_down_tls(channel: socket.socket) -> None:
    if isinstance(channel, ssl.SSLSocket):
        with suppress(OSError):  # the final reply reports whether the transfer succeeded
            channel.unwrap()


@contextmanager
def _translate_errors(*, can_be_missing: bool = True) -> Iterator[None]:
    try:
        yield
    except ftplib.error_perm as error:
        if can_be_missing and str(error).startswith("550") and not _ACCESS_DENIED.search(str(error)):
            raise FileNotFoundError from None
        raise PermissionError(errno.EACCES, str(error)) from None
    except ssl.SSLCertVerificationError as error:
        reason = f"The server's TLS certificate is not trusted: {error.verify_message}. Set ca_file to its issuer."
        raise FileError(reason, kind="storage") from None
    except (ftplib.Error, EOFError, ssl.SSLError) as error:
        raise ConnectionError(str(error) or "the server closed the connection") from None
