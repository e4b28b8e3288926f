"""What FTP and SFTP share: pooled connections, reconnection, and atomic writes by renaming."""

import atexit
import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from celeryflow.files.errors import FileError, create_changed_error
from celeryflow.files.storage.backends.base import Backend, DirectoryItem, create_file_type_error, create_temporary_path
from celeryflow.files.storage.streams import Entry, Sink, Source

DEFAULT_TIMEOUT_SECONDS = 30.0
_MAX_IDLE_CONNECTIONS = 2


class Connection(ABC):
    """An authenticated session, used by one thread at a time.

    A negative reply raises FileNotFoundError or PermissionError. Any other exception invalidates the session.
    """

    @abstractmethod
    def stat(self, path: str) -> Entry | None: ...

    @abstractmethod
    def read_range(self, path: str, start: int, stop: int) -> bytes: ...

    @abstractmethod
    def upload(self, path: str) -> AbstractContextManager[Callable[[bytes], object]]:
        """Provide a function that appends to a new file. The server has acknowledged every byte on exit."""

    @abstractmethod
    def list_directory(self, path: str) -> list[DirectoryItem]: ...

    @abstractmethod
    def is_directory(self, path: str) -> bool: ...

    @abstractmethod
    def create_directory(self, path: str) -> None: ...

    @abstractmethod
    def remove_directory(self, path: str) -> None: ...

    @abstractmethod
    def remove_file(self, path: str) -> None: ...

    @abstractmethod
    def rename(self, path: str, target_path: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


# Keyed by process id too: a forked child must neither use nor close its parent's sessions.
_idle_connections: defaultdict[tuple[int, str], list[Connection]] = defaultdict(list)


class ServerBackend(Backend):
    def __init__(self, connect: Callable[..., Connection], options: Mapping[str, Any]) -> None:
        self._connect, self._options = connect, options
        self._pool = _idle_connections[os.getpid(), repr((connect, sorted(options.items())))]

    def stat(self, path: str) -> Entry | None:
        return self.execute(lambda connection: connection.stat(path))

    def open_source(self, path: str) -> Source:
        return _ServerSource(self, path, self.stat_regular_file(path))

    def open_sink(self, path: str) -> Sink:
        self._prepare_target(path)
        return _ServerSink(self, path)

    def list_directory(self, path: str) -> list[DirectoryItem]:
        return self.execute(lambda connection: connection.list_directory(path))

    def remove_file(self, path: str) -> None:
        self.execute(lambda connection: connection.remove_file(path))

    def remove_tree(self, path: str) -> None:
        for name, is_directory in self.list_directory(path):
            with suppress(FileNotFoundError):  # another worker may be removing the same tree
                (self.remove_tree if is_directory else self.remove_file)(f"{path}/{name}")
        self.execute(lambda connection: connection.remove_directory(path))

    def move(self, path: str, target_path: str) -> None:
        self._prepare_target(target_path)
        with self.acquire_connection() as connection:  # no retry: a rename is not idempotent
            _replace_file(connection, path, target_path)

    def execute[T](self, operation: Callable[[Connection], T]) -> T:
        """Run an idempotent operation, and repeat it once on a new connection if its connection was lost."""
        is_connected = False
        try:
            with self.acquire_connection() as connection:
                is_connected = True
                return operation(connection)
        except ConnectionError, TimeoutError:
            if not is_connected:
                raise
        _close_connections(self._pool)
        with self.acquire_connection() as connection:
            return operation(connection)

    @contextmanager
    def acquire_connection(self) -> Iterator[Connection]:
        connection = _pop_connection(self._pool) or self._connect(**self._options)
        is_reusable = False
        try:
            yield connection
            is_reusable = True
        except FileNotFoundError, PermissionError:
            is_reusable = True
            raise
        finally:
            if is_reusable and len(self._pool) < _MAX_IDLE_CONNECTIONS:
                self._pool.append(connection)
            else:
                connection.close()

    def _prepare_target(self, path: str) -> None:
        if self.execute(lambda connection: connection.is_directory(path)):
            raise create_file_type_error()
        self.execute(lambda connection: _create_directories(connection, path.rpartition("/")[0]))


class _ServerSource(Source):
    """Holds no connection between reads, so it survives a server restart."""

    has_coarse_version = True

    def __init__(self, backend: ServerBackend, path: str, entry: Entry) -> None:
        self._backend, self._path, self.size, self.version = backend, path, entry.size, entry.version

    def _read_range(self, start: int, stop: int) -> bytes:
        data = self._backend.execute(lambda connection: connection.read_range(self._path, start, stop))
        if self._backend.stat_regular_file(self._path).version != self.version:
            raise create_changed_error()
        return data

    def close(self) -> None:
        pass


class _ServerSink(Sink):
    def __init__(self, backend: ServerBackend, path: str) -> None:
        self._backend, self._path, self._temporary_path = backend, path, create_temporary_path(path)
        self._size = 0
        with ExitStack() as stack:
            connection = stack.enter_context(backend.acquire_connection())
            self._send = stack.enter_context(connection.upload(self._temporary_path))
            self._upload = stack.pop_all()

    def _write_bytes(self, data: bytes) -> None:
        try:
            self._send(data)
        except BaseException as error:
            self._upload.__exit__(type(error), error, error.__traceback__)  # raises the translated error
            raise
        self._size += len(data)

    def commit(self) -> None:
        self._upload.close()
        if (stored_size := self._backend.stat_regular_file(self._temporary_path).size) != self._size:
            raise ConnectionError(f"the server stored {stored_size} of {self._size} bytes")
        with self._backend.acquire_connection() as connection:
            _replace_file(connection, self._temporary_path, self._path)

    def discard(self) -> None:
        try:
            self._upload.close()
        finally:
            self._backend.remove_file(self._temporary_path)


def create_login_error(host: str, option_names: str) -> FileError:
    return FileError(f"The server {host} rejected the login. Check the store's {option_names}.", kind="storage")


def _create_directories(connection: Connection, path: str) -> None:
    if not path or connection.is_directory(path):
        return
    _create_directories(connection, path.rpartition("/")[0])
    try:
        connection.create_directory(path)
    except PermissionError:
        if not connection.is_directory(path):  # unless another worker has just created it
            raise


def _replace_file(connection: Connection, path: str, target_path: str) -> None:
    """Some servers refuse to rename onto an existing file. That file is kept until its replacement is in place."""
    try:
        connection.rename(path, target_path)
    except PermissionError as error:
        backup_path = create_temporary_path(target_path)
        try:
            connection.rename(target_path, backup_path)
        except FileNotFoundError:
            raise error from None
        try:
            connection.rename(path, target_path)
        except FileNotFoundError, PermissionError:
            connection.rename(backup_path, target_path)
            raise
        connection.remove_file(backup_path)


def _pop_connection(pool: list[Connection]) -> Connection | None:
    with suppress(IndexError):  # atomic, unlike testing the list first
        return pool.pop()
    return None


def _close_connections(pool: list[Connection]) -> None:
    while connection := _pop_connection(pool):
        connection.close()


@atexit.register
def _close_idle_connections() -> None:
    for (process_id, _), pool in list(_idle_connections.items()):
        if process_id == os.getpid():
            _close_connections(pool)
