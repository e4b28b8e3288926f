"""Temporary storage on disk."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celeryflow.files.errors import FileError
from celeryflow.files.storage import Source
from celeryflow.files.storage.streams import FileSource

_ITEMS_PER_PAGE = 4096


class Spool:
    """An anonymous temporary file, which even a killed process cannot leave behind."""

    def __init__(self) -> None:
        with _translate_errors():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed by close()
        self.size = 0

    def append(self, data: Any) -> None:
        with _translate_errors():
            self._file.seek(self.size)
            self.size += self._file.write(data)
            self._file.flush()

    def get_source(self) -> Source:
        return FileSource(self._file, self.size, is_local=True)

    def close(self) -> None:
        self._file.close()


class SpooledList[T]:
    """An append-only sequence of any size, which has a length and can be iterated."""

    def __init__(self) -> None:
        self._spool: Spool | None = None
        self._page_ranges: list[tuple[int, int]] = []
        self._buffer: list[T] = []

    def append(self, item: T) -> None:
        self._buffer.append(item)
        if len(self._buffer) == _ITEMS_PER_PAGE:
            if self._spool is None:
                self._spool = Spool()
                weakref.finalize(self, self._spool.close)
            start = self._spool.size
            self._spool.append(pickle.dumps(self._buffer))
            self._page_ranges.append((start, self._spool.size))
            self._buffer = []

    def __len__(self) -> int:
        return len(self._page_ranges) * _ITEMS_PER_PAGE + len(self._buffer)

    def __iter__(self) -> Iterator[T]:
        for start, stop in self._page_ranges:
            assert self._spool
            yield from pickle.loads(self._spool.get_source().read(start, stop))
        yield from self._buffer

    def __repr__(self) -> str:
        return f"<SpooledList of {len(self)} items>"


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = f"Cannot write a temporary file: {error}. Set TMPDIR to a directory with space for the whole file."
        raise FileError(reason, kind="storage") from error
