"""A file's metadata, and the open files that are read and written."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import IO, Self

from celeryflow.files.errors import create_changed_error

type ErrorTranslator = Callable[[], AbstractContextManager[None]]
TRANSFER_SIZE = 1 << 23


@dataclass(frozen=True)
class Entry:
    """A file's metadata. `version` changes with its size, modification time or ETag."""

    size: int
    modified: float
    version: str

    @classmethod
    def create(cls, size: int, modified: float, etag: str | None = None) -> Self:
        return cls(size, modified, f"{size}:{etag or modified}")


class Source(ABC):
    """An open file that is read by byte ranges."""

    size: int
    version = ""
    is_local = False
    has_coarse_version = False  # a replacement of equal size within one second keeps the same `version`
    descriptor: int | None = None
    translate_errors: ErrorTranslator = nullcontext

    def read(self, start: int, stop: int) -> bytes:
        with self.translate_errors():
            data = self._read_range(start, stop) if start < stop else b""
            if len(data) < stop - start:
                raise create_changed_error()
        return data

    @abstractmethod
    def _read_range(self, start: int, stop: int) -> bytes: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()


class FileSource(Source):
    """A source over a seekable file object."""

    def __init__(self, file: IO[bytes], size: int, version: str = "", *, is_local: bool) -> None:
        self._file, self.size, self.version, self.is_local = file, size, version, is_local
        self.descriptor = file.fileno() if is_local else None

    def _read_range(self, start: int, stop: int) -> bytes:
        self._file.seek(start)
        return self._file.read(stop - start)

    def close(self) -> None:
        self._file.close()


class Sink(ABC):
    """A file that is being written. It is invisible to readers until `commit`."""

    descriptor: int | None = None  # of an unbuffered local file
    translate_errors: ErrorTranslator = nullcontext

    def write(self, data: bytes) -> None:
        with self.translate_errors():
            self._write_bytes(data)

    def copy(self, source: Source, start: int, stop: int) -> None:
        if self.descriptor is not None and source.descriptor is not None:
            # If the kernel cannot copy the range, the loop below copies the remainder or raises the error.
            with suppress(OSError, AttributeError):
                while start < stop and (
                    copied_size := os.copy_file_range(source.descriptor, self.descriptor, stop - start, start)
                ):
                    start += copied_size
        for offset in range(start, stop, TRANSFER_SIZE):
            self.write(source.read(offset, min(offset + TRANSFER_SIZE, stop)))

    @abstractmethod
    def _write_bytes(self, data: bytes) -> None: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def discard(self) -> None: ...


type Producer = Callable[[Sink], object]
