"""Sources that wrap another source page by page: to verify its content, or to transcode it."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable

from celeryflow.files.errors import create_changed_error
from celeryflow.files.storage import Source
from celeryflow.files.storage.streams import TRANSFER_SIZE

MIN_PAGE_SIZE = 1 << 16
_MAX_PAGE_COUNT = 4096  # bounds the metadata that a slice or a file version carries

type ByteRange = tuple[int, int]


class PagedSource(Source):
    def __init__(self, inner: Source) -> None:
        self._inner = inner
        self.size, self.version, self.is_local = inner.size, inner.version, inner.is_local
        self.has_coarse_version, self.translate_errors = inner.has_coarse_version, inner.translate_errors
        self._page_size = max(MIN_PAGE_SIZE, -(-inner.size // _MAX_PAGE_COUNT))
        self._page_count = -(-inner.size // self._page_size)
        self._cached_pages: dict[int, bytes] = {}

    def close(self) -> None:
        self._inner.close()

    @abstractmethod
    def _convert_page(self, index: int, raw_page: bytes) -> bytes: ...

    def _read_pages(self, indices: range) -> bytes:
        """Consecutive reads overlap by a page, so the pages of the previous read are cached."""
        pages = {index: self._cached_pages[index] for index in indices if index in self._cached_pages}
        if missing := [index for index in indices if index not in pages]:
            size, start = self._page_size, missing[0] * self._page_size
            data = self._inner.read(start, min((missing[-1] + 1) * size, self._inner.size))
            for index in missing:
                pages[index] = self._convert_page(index, data[index * size - start : (index + 1) * size - start])
        self._cached_pages = pages
        return b"".join(pages[index] for index in indices)


class ChecksumSource(PagedSource):
    """Records the checksum of each page when it is first read, and raises if a later read differs."""

    def __init__(self, inner: Source, checksums: dict[int, str]) -> None:
        super().__init__(inner)
        self._checksums = dict(checksums)

    def export_checksums(self, ranges: Iterable[ByteRange]) -> dict[int, str]:
        indices = (index for byte_range in ranges for index in self._list_pages(*byte_range))
        return {index: self._checksums[index] for index in indices if index in self._checksums}

    def _list_pages(self, start: int, stop: int) -> range:
        return range(start // self._page_size, -(-stop // self._page_size))

    def _read_range(self, start: int, stop: int) -> bytes:
        offset = start % self._page_size
        return self._read_pages(self._list_pages(start, stop))[offset : offset + stop - start]

    def _convert_page(self, index: int, raw_page: bytes) -> bytes:
        checksum = hashlib.sha256(raw_page).hexdigest()[:16]
        if self._checksums.setdefault(index, checksum) != checksum:
            raise create_changed_error()
        return raw_page


def read_checksums(source: Source) -> dict[int, str]:
    """Read a whole file, and return the checksum of each page."""
    checksum_source = ChecksumSource(source, {})
    for start in range(0, source.size, TRANSFER_SIZE):
        checksum_source.read(start, min(start + TRANSFER_SIZE, source.size))
    return checksum_source.export_checksums([(0, source.size)])


def combine_checksums(checksums: dict[int, str]) -> str:
    return hashlib.sha256(repr(sorted(checksums.items())).encode()).hexdigest()
