"""One store: a directory on a disk or a server, or a bucket."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from celeryflow.files.errors import FileError, FileMissing, StoreUnavailable
from celeryflow.files.storage.backends import Backend, create_backend
from celeryflow.files.storage.streams import Entry, Producer, Source
from celeryflow.files.storage.urls import Url, join_path, redact_url

_CALLER_ERRNOS = {errno.EINVAL, errno.ENAMETOOLONG, errno.ELOOP, errno.EMFILE, errno.EFBIG, errno.EXDEV}
# Each client library has its own classes for a broken connection, and none is imported here.
_OUTAGE_CLASS_NAMES = ("Connection", "Timeout", "HTTPClientError", "PayloadError")


class Store:
    """A root URL, and the options of its client, such as `endpoint_url` or `private_key`."""

    def __init__(self, url: Url = "", **options: Any) -> None:
        url = os.fspath(url).removeprefix("file://")
        self.url = os.path.abspath(url) if url and "://" not in url else url
        self._options = options

    def stat(self, path: str) -> Entry | None:
        with suppress(FileMissing), self._use_backend(path) as (backend, backend_path):
            return backend.stat(backend_path)
        return None

    def open_source(self, path: str) -> Source:
        with self._use_backend(path) as (backend, backend_path):
            source = backend.open_source(backend_path)
        source.translate_errors = partial(self._translate_errors, path)
        return source

    def list_names(self, directory: str, max_depth: int) -> list[str]:
        """Return the relative paths of the files under `directory`, except hidden ones."""
        items = []
        with suppress(FileMissing), self._use_backend(directory) as (backend, backend_path):
            items = [item for item in backend.list_directory(backend_path) if not item.name.startswith(".")]
        names = []
        for name, is_directory in items:
            if not is_directory:
                names.append(name)
            elif max_depth > 1:
                names += [f"{name}/{child}" for child in self.list_names(join_path(directory, name), max_depth - 1)]
        return names

    def remove(self, path: str) -> None:
        with suppress(FileMissing), self._use_backend(path) as (backend, backend_path):
            backend.remove_file(backend_path)

    def remove_tree(self, directory: str) -> None:
        with suppress(FileMissing), self._use_backend(directory) as (backend, backend_path):
            backend.remove_tree(backend_path)

    def publish(self, path: str, produce: Producer) -> None:
        """Write a file atomically."""
        with self._use_backend(path) as (backend, backend_path):
            sink = backend.open_sink(backend_path)
        sink.translate_errors = partial(self._translate_errors, path)
        try:
            produce(sink)
            with self._translate_errors(path):
                sink.commit()
        except BaseException:
            with suppress(Exception):  # the store may be unavailable, and the first error is the one to report
                sink.discard()
            raise

    def move(self, path: str, target_path: str) -> None:
        """Rename a file. Readers of `target_path` never see a partial file."""
        with self._use_backend(path) as (backend, backend_path):
            backend.move(backend_path, create_backend(join_path(self.url, target_path), self._options)[1])

    @contextmanager
    def _use_backend(self, path: str) -> Iterator[tuple[Backend, str]]:
        with self._translate_errors(path):
            if self._is_unmounted():
                raise FileNotFoundError
            yield create_backend(join_path(self.url, path), self._options)

    @contextmanager
    def _translate_errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            raise error.add_location(redact_url(join_path(self.url, path))) from None
        except Exception as error:
            url = join_path(self.url, path)
            translated = self._convert_error(error).add_location(redact_url(url))
            # A client library may quote the URL, with its credentials, in the error that would be chained.
            has_credentials = url != redact_url(url)
            translated.reason = translated.reason.replace(url, redact_url(url))
            translated.args = (translated.reason,)
            raise translated from None if has_credentials else error

    def _is_unmounted(self) -> bool:
        return bool(self.url) and "://" not in self.url and not os.path.isdir(self.url)

    def _convert_error(self, error: Exception) -> FileError:
        if self._is_unmounted():
            error = OSError(errno.ENODEV, f"its directory {self.url} does not exist.")
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            return FileMissing("There is no such file or directory.", kind="missing")
        cause = (isinstance(error, OSError) and error.strerror) or str(error) or type(error).__name__
        if type(error).__name__ == "FileExpired":  # s3fs found another ETag
            return FileError(cause, kind="changed")
        if not _is_outage(error):
            return FileError(f"Cannot access this file: {cause}", kind="storage")
        outage = StoreUnavailable(f"The store is unavailable: {cause}", kind="unavailable")
        outage.store = self
        return outage


def _is_outage(error: Exception) -> bool:
    """Whether the store failed to respond, as opposed to rejecting the request."""
    if isinstance(error, PermissionError | IsADirectoryError | FileExistsError):
        return False
    if isinstance(error, OSError):
        return error.errno not in _CALLER_ERRNOS
    return any(name in error_class.__name__ for error_class in type(error).__mro__ for name in _OUTAGE_CLASS_NAMES)
