"""Finding lines in an open file: forward in blocks, backward from the end, and by number for an error."""

from collections.abc import Iterator

from celeryflow.files.errors import FileError
from celeryflow.files.protocols import Protocol
from celeryflow.files.protocols.base import MAX_LINE_SIZE
from celeryflow.files.storage import Source
from celeryflow.files.storage.streams import TRANSFER_SIZE

PEEK_SIZE = 1 << 13


class Scanner:
    def __init__(self, source: Source, protocol: Protocol) -> None:
        self._source, self._protocol = source, protocol
        self._buffer, self._buffer_offset = b"", 0

    def iterate_blocks(self, start: int, stop: int, size: int = MAX_LINE_SIZE) -> Iterator[tuple[int, bytes]]:
        """Yield blocks of whole lines with their offsets. No block exceeds MAX_LINE_SIZE, which enforces that limit."""
        while start < stop:
            block = self._read_whole_lines(start, stop, size) or self._read_whole_lines(start, stop, MAX_LINE_SIZE)
            if not block:
                raise self._create_line_size_error(start)
            yield start, block
            start += len(block)

    def iterate_lines(self, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        """Yield lines, with their offsets and line breaks, for a caller that needs only a few."""
        for offset, block in self.iterate_blocks(start, stop, PEEK_SIZE):
            for line in self._protocol.split_lines(block):
                yield offset, line
                offset += len(line)

    def iterate_lines_backward(self, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        """Like `iterate_lines`, from the end. Quotes are not interpreted."""
        size = PEEK_SIZE
        while start < stop:
            window_start = max(start, stop - size)
            lines = self._source.read(window_start, stop).splitlines(keepends=True)
            whole_lines = lines if window_start == start else lines[1:]
            if not whole_lines and size > MAX_LINE_SIZE:
                raise self._create_line_size_error(window_start)
            for line in reversed(whole_lines):
                stop -= len(line)
                yield stop, line
            size = MAX_LINE_SIZE + 1

    def compute_line_number(self, offset: int) -> int:
        """Lines are counted only to report an error, so that a slice need not know its first line's number."""
        line_number, last_byte = 1, b""
        for start in range(0, offset, TRANSFER_SIZE):
            data = self._source.read(start, min(start + TRANSFER_SIZE, offset))
            line_number += (
                data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n") - (last_byte + data[:1] == b"\r\n")
            )
            last_byte = data[-1:]
        return line_number

    def _read_whole_lines(self, start: int, stop: int, size: int) -> bytes:
        data = self._read_buffered(start, min(start + size, stop), stop)
        if start + size >= stop:
            return data
        if data.endswith(b"\r") and self._read_buffered(start + size, start + size + 1, stop) == b"\n":
            data = data[:-1]
        return data[: self._protocol.find_last_line_end(data)]

    def _read_buffered(self, start: int, stop: int, read_ahead_limit: int) -> bytes:
        """On a remote store each read is a request, so consecutive blocks are fetched together."""
        if not self._buffer_offset <= start <= stop <= self._buffer_offset + len(self._buffer):
            if self._source.is_local or stop - start < MAX_LINE_SIZE:
                return self._source.read(start, stop)
            self._buffer = self._source.read(start, min(start + TRANSFER_SIZE, read_ahead_limit))
            self._buffer_offset = start
        return self._buffer[start - self._buffer_offset : stop - self._buffer_offset]

    def _create_line_size_error(self, offset: int) -> FileError:
        hint = ", and that every quote is closed" if self._protocol.allows_line_breaks_in_values else ""
        if self._protocol.template.protocol == "FIXED":
            hint = ". If it has no line breaks, set line_break (lineBreak) to ''"
        error = FileError(f"This line exceeds the limit of 1 MiB. Check that this is a text file{hint}.")
        error.kind, error.offset = "line-too-long", offset
        return error
