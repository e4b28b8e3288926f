"""SFTP through paramiko."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import paramiko

from celeryflow.files.errors import FileError
from celeryflow.files.storage.backends.base import DirectoryItem
from celeryflow.files.storage.backends.server import DEFAULT_TIMEOUT_SECONDS, Connection, create_login_error
from celeryflow.files.storage.streams import Entry

_WINDOW_SIZE = 1 << 24
_MAX_PENDING_READS = 64


class SftpConnection(Connection):
    """Connects only to a server whose key is in `known_hosts`. Other options go to `SSHClient.connect`."""

    def __init__(
        self,
        host: str,
        port: int = 22,
        private_key: str | os.PathLike[str] | None = None,
        passphrase: str | None = None,
        known_hosts: str | os.PathLike[str] = "~/.ssh/known_hosts",
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        **options: Any,
    ) -> None:
        if private_key is not None:
            options["pkey"] = _load_private_key(private_key, passphrase)
        use_default_keys = not options.keys() & {"password", "pkey", "key_filename"}
        defaults = dict.fromkeys(["timeout", "banner_timeout", "auth_timeout", "channel_timeout"], timeout)
        defaults |= dict.fromkeys(["allow_agent", "look_for_keys"], use_default_keys)
        self._ssh = paramiko.SSHClient()
        try:
            self._log_in(host, port, os.path.expanduser(known_hosts), defaults | options | {"passphrase": passphrase})
            with self._translate_errors():
                channel = self._get_transport().open_session(_WINDOW_SIZE, timeout=timeout)
                channel.settimeout(timeout)
                channel.invoke_subsystem("sftp")
                self._client = paramiko.SFTPClient(channel)
        except BaseException:
            self.close()
            raise

    def _log_in(self, host: str, port: int, known_hosts: str, options: dict[str, Any]) -> None:
        with suppress(FileNotFoundError):  # then every host is unknown
            self._ssh.load_system_host_keys(known_hosts)
        self._ssh.set_missing_host_key_policy(_RejectUnknownHost(known_hosts))
        try:
            self._ssh.connect(host, port, **options)
        except paramiko.BadHostKeyException as error:
            raise FileError(
                f"The host key of {host} has changed to {error.key.fingerprint}, so no credentials were sent. "
                f"If the server's operator confirms that fingerprint, replace its line in known_hosts={known_hosts!r}.",
                kind="host-key",
            ) from None
        except (paramiko.SSHException, EOFError) as error:
            transport = self._ssh.get_transport()
            if transport and transport.is_active() and transport.initial_kex_done and "timeout" not in str(error):
                raise create_login_error(host, "username, and password or private_key") from None
            raise ConnectionError(str(error) or "the server closed the connection") from None

    def stat(self, path: str) -> Entry | None:
        with self._translate_errors():
            attributes = self._client.stat(path)
        is_file = stat.S_ISREG(attributes.st_mode or stat.S_IFREG)
        return Entry.create(attributes.st_size or 0, float(attributes.st_mtime or 0)) if is_file else None

    def read_range(self, path: str, start: int, stop: int) -> bytes:
        with self._translate_errors(), self._client.open(path, "rb") as file:
            # Pipelined requests past the end of a truncated file would be retried one by one.
            size = min(stop, file.stat().st_size or 0) - start
            return b"".join(file.readv([(start, size)], _MAX_PENDING_READS)) if size > 0 else b""

    @contextmanager
    def upload(self, path: str) -> Iterator[Callable[[bytes], object]]:
        with self._translate_errors(), self._client.open(path, "wb") as file:
            file.set_pipelined()
            yield lambda data: file.write(memoryview(data))

    def list_directory(self, path: str) -> list[DirectoryItem]:
        with self._translate_errors():
            listing = self._client.listdir_attr(path)
        return [DirectoryItem(item.filename, stat.S_ISDIR(item.st_mode or 0)) for item in listing]

    def is_directory(self, path: str) -> bool:
        with suppress(FileNotFoundError), self._translate_errors():
            return stat.S_ISDIR(self._client.stat(path).st_mode or 0)
        return False

    def create_directory(self, path: str) -> None:
        with self._translate_errors():
            self._client.mkdir(path)

    def remove_directory(self, path: str) -> None:
        with self._translate_errors():
            self._client.rmdir(path)

    def remove_file(self, path: str) -> None:
        with self._translate_errors():
            self._client.remove(path)

    def rename(self, path: str, target_path: str) -> None:
        with suppress(PermissionError), self._translate_errors():  # an extension that some servers lack
            self._client.posix_rename(path, target_path)
            return
        with self._translate_errors():
            self._client.rename(path, target_path)

    def close(self) -> None:
        self._ssh.close()

    def _get_transport(self) -> paramiko.Transport:
        transport = self._ssh.get_transport()
        assert transport
        return transport

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (paramiko.SSHException, paramiko.SFTPError, EOFError) as error:
            raise ConnectionError(str(error) or "the server closed the connection") from None
        except FileNotFoundError, PermissionError, ConnectionError, TimeoutError:
            raise
        except OSError as error:  # paramiko raises this both for a negative reply and for a closed channel
            if self._get_transport().is_active() and not self._client.sock.closed:
                raise PermissionError(errno.EACCES, str(error)) from None
            raise ConnectionError(str(error)) from None


class _RejectUnknownHost(paramiko.MissingHostKeyPolicy):
    def __init__(self, known_hosts: str) -> None:
        self._known_hosts = known_hosts

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        raise FileError(
            f"known_hosts={self._known_hosts!r} has no host key for {hostname}. If the server's operator confirms "
            f"the fingerprint {key.fingerprint}, add this line: {hostname} {key.get_name()} {key.get_base64()}",
            kind="host-key",
        )


def _load_private_key(path: str | os.PathLike[str], passphrase: str | None) -> paramiko.PKey:
    try:
        password: Any = passphrase.encode() if passphrase else None
        return paramiko.PKey.from_path(os.path.expanduser(path), password)
    except Exception as error:
        # The message omits both values: `private_key` may have been given the key's text instead of its path.
        reason = f"Cannot load private_key ({type(error).__name__}). Give the key file's path, and its passphrase."
        raise FileError(reason, kind="storage") from None
