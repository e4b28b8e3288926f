"""Files whose lines cannot be found in their raw bytes: UTF-16, EBCDIC, or fixed records without line breaks.

Protocols see such a file as UTF-8 lines, and offsets refer to that view.
"""

import codecs
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from celeryflow.files.errors import FileError
from celeryflow.files.paging import ByteRange, PagedSource
from celeryflow.files.storage import Sink, Source
from celeryflow.files.storage.streams import TRANSFER_SIZE
from celeryflow.files.template_spec import NEXT_LINE, TemplateSpec

# An undecodable sequence becomes a lone surrogate, which is invalid UTF-8, so the error is reported with its line.
_MARK_INVALID = "celeryflow.mark_invalid"
codecs.register_error(_MARK_INVALID, lambda error: ("\udcff", error.end))


class Checkpoint(NamedTuple):
    """The decoder's state at the start of a page."""

    offset: int  # in the transcoded view
    pending_hex: str
    decoder_flags: int
    record_position: int


def needs_transcoding(template: TemplateSpec) -> bool:
    return template.encoding != template.line_encoding or not template.line_break


def _get_encodings(template: TemplateSpec) -> tuple[str, str]:
    """Return the file's encoding and the view's. Latin-1 passes bytes through, for widths that count bytes."""
    return ("latin-1", "latin-1") if template.encoding == template.line_encoding else (template.encoding, "utf-8")


class TranscodedSource(PagedSource):
    """Opening decodes the whole file once to find its size, unless a slice supplies `checkpoints`."""

    def __init__(
        self, inner: Source, template: TemplateSpec, record_width: int, checkpoints: dict[int, Checkpoint]
    ) -> None:
        super().__init__(inner)
        self._template, self._record_width = template, record_width
        self._file_encoding, self._view_encoding = _get_encodings(template)
        self._decoder = codecs.getincrementaldecoder(self._file_encoding)(_MARK_INVALID)
        pending, flags = self._decoder.getstate()
        self._checkpoints = {0: Checkpoint(0, pending.hex(), flags, 0), **checkpoints}
        self._index_checkpoints(decode_all=not checkpoints)

    def export_checkpoints(self, ranges: Iterable[ByteRange]) -> dict[int, Checkpoint]:
        page_ranges = [self._list_pages(*byte_range) for byte_range in ranges]
        indices = [index for pages in page_ranges for index in range(pages.start, pages.stop + 1)]
        return {index: self._checkpoints[index] for index in (*indices, self._page_count)}

    def convert_to_raw_range(self, start: int, stop: int) -> ByteRange:
        pages = self._list_pages(start, stop)
        return pages.start * self._page_size, pages.stop * self._page_size

    def _index_checkpoints(self, *, decode_all: bool) -> None:
        step = max(1, (1 << 20 if self.is_local else TRANSFER_SIZE) // self._page_size)
        for first in range(0, self._page_count * decode_all, step):
            self._read_pages(range(first, min(first + step, self._page_count)))
        self._page_indices = sorted(self._checkpoints)
        self._offsets = [self._checkpoints[index].offset for index in self._page_indices]
        self.size = self._offsets[-1]

    def _list_pages(self, start: int, stop: int) -> range:
        first = bisect_right(self._offsets, start) - 1
        last = max(bisect_left(self._offsets, min(stop, self.size)), first)
        pages = range(self._page_indices[first], self._page_indices[last])
        if len(pages) == last - first:
            return pages
        self._index_checkpoints(decode_all=True)  # outside the slice, as when an error's line number is counted
        return self._list_pages(start, stop)

    def _read_range(self, start: int, stop: int) -> bytes:
        pages = self._list_pages(start, stop)
        offset = start - self._checkpoints[pages.start].offset
        return self._read_pages(pages)[offset : offset + stop - start]

    def _convert_page(self, index: int, raw_page: bytes) -> bytes:
        offset, pending_hex, flags, position = self._checkpoints[index]
        self._decoder.setstate((bytes.fromhex(pending_hex), flags))
        try:
            text = self._decoder.decode(raw_page, index == self._page_count - 1)
        except UnicodeError as error:
            hint = " Without a byte order mark, name the byte order, as in UTF-16LE." * self._file_encoding.startswith(
                "utf"
            )
            raise FileError(f"The file is not {self._file_encoding}: {error}.{hint}", kind="encoding") from None
        if self._template.is_ebcdic:
            text = text.replace(NEXT_LINE, "\n")
        if width := self._record_width:
            text, position = _insert_line_breaks(text, width, position), (position + len(text)) % width
        page = text.encode(self._view_encoding, "surrogatepass")
        pending, flags = self._decoder.getstate()
        self._checkpoints[index + 1] = Checkpoint(offset + len(page), pending.hex(), flags, position)
        return page


class TranscodingSink(Sink):
    """Converts lines to the file's encoding. `commit` flushes the encoder; the owner of `inner` commits that."""

    def __init__(self, inner: Sink, template: TemplateSpec) -> None:
        file_encoding, view_encoding = _get_encodings(template)
        self._inner, self._line_break = inner, template.line_break
        self._decoder = codecs.getincrementaldecoder(view_encoding)()
        self._encoder = codecs.getincrementalencoder(file_encoding)()

    def _write_bytes(self, data: bytes) -> None:
        text = self._decoder.decode(data)
        if self._line_break in ("", NEXT_LINE):
            text = text.replace("\n", self._line_break)
        try:
            self._inner.write(self._encoder.encode(text))
        except UnicodeEncodeError as error:
            raise FileError(f"{error.encoding} has no {error.object[error.start]!r}.", kind="encoding") from None

    def commit(self) -> None:
        self._inner.write(self._encoder.encode("", True))

    def discard(self) -> None:
        pass


def _insert_line_breaks(text: str, width: int, position: int) -> str:
    """Add a line feed after each record. The first `position` characters of the first record precede `text`."""
    first_stop = width - position
    if len(text) < first_stop:
        return text
    encoding, dtype = ("ascii", np.uint8) if text.isascii() else ("utf-32-le", np.uint32)
    last_stop = len(text) - (len(text) - first_stop) % width
    records = np.frombuffer(text[first_stop:last_stop].encode(encoding, "surrogatepass"), dtype).reshape(-1, width)
    lines = np.full((len(records), width + 1), ord("\n"), dtype)
    lines[:, :width] = records
    return f"{text[:first_stop]}\n{lines.tobytes().decode(encoding, 'surrogatepass')}{text[last_stop:]}"
