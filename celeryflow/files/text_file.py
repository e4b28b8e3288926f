"""An open file's structure: its head, its tail, and the range of its body."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from celeryflow.files import storage
from celeryflow.files.errors import FileError
from celeryflow.files.paging import ChecksumSource
from celeryflow.files.references import FileVersion, ReadState, Slice
from celeryflow.files.scanner import PEEK_SIZE, Scanner
from celeryflow.files.sections import PART_PREFIX, parse_part_header, parse_record
from celeryflow.files.template import Template
from celeryflow.files.totals import Summary, get_declared_row_count
from celeryflow.files.transcoding import TranscodedSource, needs_transcoding

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
    (codecs.BOM_UTF8, "UTF-8"),
)


class RowCounts(NamedTuple):
    rows: int
    separator_rows: int  # not included in `rows`
    last_line: bytes  # with its line break


class TextFile:
    """With `use_checksums`, `export_state` identifies the content that has been read."""

    def __init__(self, reference: FileVersion | Slice, template: Template, *, use_checksums: bool = False) -> None:
        self.template, self.protocol = template, template.create_protocol()
        self.url, self.name = storage.make_absolute(reference.url), storage.redact_url(reference.url)
        self.head: dict[str, Any] | None = None
        self.tail: dict[str, Any] | None = None
        self.part_summary: Summary | None = None
        self.last_line = b""  # of the head or the tail, with its line break
        self._state = ReadState.deserialize(reference.state)
        self._are_sections_read = False
        self.protocol.row_field_count = self._state.row_field_count
        self.protocol.keeps_separator_rows = self._does_count_include_separator_rows
        self.source = storage.open_source(self.url)
        try:
            self._check_version(reference)
            self._wrap_source(use_checksums)
        except BaseException:
            self.close()
            raise
        self.scanner = Scanner(self.source, self.protocol)
        self.body_start, self.body_stop = 0, self.source.size

    def close(self) -> None:
        self.source.close()

    def _check_version(self, reference: FileVersion | Slice) -> None:
        if reference.version not in ("", self.source.version):
            event = "split. Split it again" if isinstance(reference, Slice) else "checked"
            raise FileError(f"The file has changed since it was {event}.", kind="changed").add_location(self.name)

    def _wrap_source(self, use_checksums: bool) -> None:
        self._checksum_source = self._transcoded_source = None
        if use_checksums or self._state.checksums is not None:
            self.source = self._checksum_source = ChecksumSource(self.source, self._state.checksums or {})
        # A part is stored as its lines, and is transcoded when it is merged.
        if needs_transcoding(self.template) and self._read_prefix() != PART_PREFIX:
            try:
                self._check_byte_order_mark()
                self.source = self._transcoded_source = TranscodedSource(
                    self.source, self.template, self.protocol.record_width, self._state.checkpoints
                )
            except FileError as error:
                raise error.add_location(self.name, "head", line=1) from None

    def export_state(self, start: int, stop: int) -> str:
        """Return the `state` with which the head, the tail and the body from `start` to `stop` can be read."""
        size = self.source.size
        ranges = [
            (0, min(self.body_start + PEEK_SIZE, size)),
            (start, stop),
            (max(self.body_stop - PEEK_SIZE, 0), size),
        ]
        state = ReadState(None, {}, self.protocol.row_field_count, self._state.keeps_separator_rows)
        if self._transcoded_source:
            state.checkpoints = self._transcoded_source.export_checkpoints(ranges)
            ranges = [self._transcoded_source.convert_to_raw_range(*byte_range) for byte_range in ranges]
        if self._checksum_source:
            state.checksums = self._checksum_source.export_checksums(ranges)
        return state.serialize()

    def read_sections(self) -> None:
        self.read_head()
        if self.template.tail and self.part_summary is None:
            self.read_tail()
        self.inspect_first_rows()
        self._are_sections_read = True

    def read_head(self) -> None:
        prefix = self._read_prefix()
        offset = self.body_start = len(codecs.BOM_UTF8) if prefix.startswith(codecs.BOM_UTF8) else 0
        lines = self.scanner.iterate_lines(offset, self.source.size)

        def read_line() -> bytes:
            nonlocal offset
            offset, line = next(lines, (self.body_start, b""))
            if not line:
                problem = "ends before its head does" if self.source.size else "is empty"
                raise FileError(f"The file {problem}. Its upload may be incomplete.", kind="head-missing")
            self.body_start, self.last_line = offset + len(line), line
            return line.rstrip(b"\r\n")

        try:
            if not self._transcoded_source:
                self._check_byte_order_mark(prefix)
            if prefix == PART_PREFIX:
                header = self.source.read(0, min(self.source.size, 1 << 16)).partition(b"\n")[0]
                self.body_start = len(header) + 1
                self.part_summary = parse_part_header(header, self.template, self.source.size - self.body_start)
            elif self.protocol.has_head:
                self.head = parse_record(self.protocol, "head", self.protocol.read_head(read_line)) or None
        except FileError as error:
            raise self.locate_error(error, "head", offset) from None

    def read_tail(self) -> None:
        offset = self.source.size
        tail_lines: list[tuple[int, bytes]] = []

        def read_line() -> bytes:
            nonlocal offset
            offset, line = tail_lines.pop()
            return line.rstrip(b"\r\n").rstrip(b"\x1a")

        try:
            lines = self._iterate_last_lines()
            for _ in range(self.protocol.tail_lines):
                if not (offset_and_line := next(lines, None)):
                    raise FileError("There are no lines left for it.", kind="tail-missing")
                tail_lines.append(offset_and_line)
            self.last_line, body_stop = tail_lines[0][1], tail_lines[-1][0]
            self.tail = parse_record(self.protocol, "tail", self.protocol.read_tail(read_line))
        except FileError as error:
            if error.file is None:
                error.reason = f"The file does not end with a valid tail, so it may be truncated. {error.reason}"
            raise self.locate_error(error, "tail", offset) from None
        self.body_stop = body_stop

    def inspect_first_rows(self) -> None:
        def read_lines() -> list[bytes]:
            with suppress(StopIteration):
                _, block = next(self.scanner.iterate_blocks(self.body_start, self.body_stop, PEEK_SIZE))
                return [line.rstrip(b"\r\n") for line in self.protocol.split_lines(block)]
            return []

        try:
            self.protocol.inspect_first_rows(read_lines)
        except FileError as error:
            if error.kind != "line-too-long":  # reported when the body is read
                raise

    def count_rows(self) -> RowCounts:
        """Count the body's rows without parsing them."""
        protocol, row_count, separator_row_count = self.template.create_protocol(), 0, 0
        block = b""
        for _, block in self.scanner.iterate_blocks(self.body_start, self.body_stop):
            lines = protocol.list_row_lines(block)
            row_count += len(lines)
            separator_row_count += sum(map(protocol.is_separator_row, lines))
        return RowCounts(
            row_count - separator_row_count, separator_row_count, b"".join(protocol.split_lines(block)[-1:])
        )

    def locate_error(self, error: FileError, section: str, offset: int, row: int | None = None) -> FileError:
        if error.file is not None:  # raised by the store, not by the content
            return error
        line = self.scanner.compute_line_number(offset if error.offset is None else error.offset)
        return error.add_location(self.name, section, line=line, row=row)

    def _read_prefix(self) -> bytes:
        return self.source.read(0, min(len(PART_PREFIX), self.source.size))

    def _check_byte_order_mark(self, prefix: bytes | None = None) -> None:
        prefix, encoding = prefix or self._read_prefix(), self.template.encoding
        name = next((name for mark, name in _BYTE_ORDER_MARKS if prefix.startswith(mark)), None)
        if name and not encoding.startswith(name.lower()):
            reason = f"The file is not {encoding}: it starts with the byte order mark of {name}."
            raise FileError(f"{reason} Set encoding (fileEncoding) to {name!r}.", kind="encoding")

    def _iterate_last_lines(self) -> Iterator[tuple[int, bytes]]:
        for offset, line in self.scanner.iterate_lines_backward(self.body_start, self.source.size):
            if not self.protocol.is_filler(line.rstrip(b"\r\n"), self.template.tail):
                yield offset, line

    def _does_count_include_separator_rows(self) -> bool:
        """Called at the first row of separators. Such rows are data only if the declared count includes them."""
        if self._state.keeps_separator_rows is None and not self.protocol.has_row_count:
            self._state.keeps_separator_rows = False
        if self._state.keeps_separator_rows is None:
            if not self._are_sections_read:
                self.read_sections()
            declared_count = get_declared_row_count(self.part_summary, self.head, self.tail)
            counts = self.count_rows()
            self._state.keeps_separator_rows = declared_count == counts.rows + counts.separator_rows
        return self._state.keeps_separator_rows
