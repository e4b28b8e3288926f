"""The base of all protocols: how fields form lines, and lines form a head and a tail."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from celeryflow.files.arrays import FastPathUnsupported, is_ascii, require_supported
from celeryflow.files.codecs import Codec, create_codec
from celeryflow.files.codecs.number_formats import ImpliedFormat
from celeryflow.files.columns import ROW_COUNT_KEY, WHITESPACE, Column, Layout
from celeryflow.files.errors import FileError
from celeryflow.files.protocols.layout_matching import FieldGroup, evaluate_term
from celeryflow.files.template_spec import NEXT_LINE, TemplateSpec

MAX_LINE_SIZE = 1 << 20  # in bytes, including the line break
COMMON_SEPARATORS = ",;\t|"
type NextLine = Callable[[], bytes]


class Protocol:
    """Subclass this and define `split` and `join`. Types, totals, slices and storage then work as for any protocol.

    Fields are text, and lines are bytes without their line break. Raise `FileError` for invalid input: the file name
    and the line number are added to it. One instance serves one file.
    """

    default_separator = "|"
    tail_lines = 1
    allows_line_breaks_in_values = False  # then a line's end can be found only by reading from the start
    maps_columns_by_name = False  # then a slice must read the head
    detects_truncated_lines = False
    record_width = 0  # of a file without line breaks

    def __init__(self, template: TemplateSpec) -> None:
        self.template = template
        self.head_columns = template.head
        self.has_head = bool(template.head)
        self.line_break = b"\n" if template.line_break in ("", NEXT_LINE) else template.line_break.encode()
        self.blank_bytes = bytes(set(b" \t\x1a") - set(template.separator.encode()) | {ord(" ")})
        self.markers: dict[tuple[str, str], str] = {}  # the mandatory text of a column, by section and column name
        # Set by the reader, which sees the whole file.
        self.row_field_count: int | None = None
        self.keeps_separator_rows: Callable[[], bool] = lambda: True
        if template.tail and (len(template.tail) == 1 or self.can_row_match_tail()):
            self.add_marker("tail", template.tail[:1])

    def split(self, line: bytes, section: str) -> list[str]:
        """Return the fields of one line of the "head", "body" or "tail"."""
        raise NotImplementedError

    def join(self, fields: Sequence[str], section: str) -> bytes:
        """The inverse of `split`."""
        raise NotImplementedError

    def read_head(self, next_line: NextLine) -> Iterable[str]:
        """Return the head's fields, consuming exactly the head's lines."""
        line = self.read_next_line(next_line, self.head_columns)
        return self.check_section_fields(self.split(line, "head"), self.head_columns)

    def write_head(self, fields: Sequence[str]) -> list[bytes]:
        return [self.join(fields, "head")]

    def read_tail(self, next_line: NextLine) -> Iterable[str]:
        """Return the tail's fields, from the file's last `tail_lines` lines."""
        return self.check_section_fields(self.split(next_line(), "tail"), self.template.tail)

    def write_tail(self, fields: Sequence[str]) -> list[bytes]:
        return [self.join(fields, "tail")]

    def split_block(self, block: bytes) -> list[pa.Array]:
        """Optional, for speed: `split` for many body lines, as a string array for each column."""
        raise FastPathUnsupported

    def join_block(self, columns: list[pa.Array]) -> Any:
        """Optional, for speed: `join` for many body rows, as a buffer in which each line has its line break."""
        raise FastPathUnsupported

    def decode(self, data: bytes, column: str | None = None) -> str:
        try:
            return data.decode(self.template.line_encoding)
        except UnicodeDecodeError as error:
            reason = (
                f"These bytes are not {self.template.encoding}. Set encoding (fileEncoding) to the file's, such as "
                "cp1252 for Western Windows, or GB18030 for the characters that GBK lacks."
            )
            invalid_bytes = data[error.start : error.end + 3]
            raise FileError(reason, kind="encoding", column=column, value=invalid_bytes) from None

    def encode(self, text: str, column: str | None = None) -> bytes:
        template = self.template
        try:
            data = text.encode(template.encoding)
            if template.encoding == template.line_encoding:
                return data
            if template.is_ebcdic and NEXT_LINE in text:
                position = text.index(NEXT_LINE)
                raise UnicodeEncodeError(template.encoding, text, position, position + 1, "a line break")
        except UnicodeEncodeError as error:
            reason = f"{template.encoding} has no {text[error.start]!r}. Use an encoding such as UTF-8 or GB18030."
            raise FileError(reason, kind="encoding", column=column, value=text) from None
        return text.encode(template.line_encoding)

    # The methods below are for the built-in protocols, and for the reader and the writer.

    @property
    def has_row_count(self) -> bool:
        return any(column.name == ROW_COUNT_KEY for column in self.head_columns + self.template.tail)

    @property
    def has_tail_marker(self) -> bool:
        return any(section == "tail" for section, _ in self.markers)

    def can_row_match_tail(self) -> bool:
        """Whether a body line can have the structure of the tail."""
        template = self.template
        return template.lenient or any(len(layout.columns) == len(template.tail) for layout in template.layouts)

    def add_marker(self, section: str, candidates: Sequence[Column]) -> None:
        """Make the first default among the text columns in `candidates` mandatory."""
        for column in candidates:
            if column.type in ("String", "DigitalChar") and (marker := (column.default or "").strip(WHITESPACE)):
                self.markers[section, column.name] = marker
                return

    def create_codec(self, column: Column, rounding: str | None = None) -> Codec:
        if column.implied or column.overpunch:
            return create_codec(column, ImpliedFormat(column.scale, overpunch=column.overpunch, rounding=rounding))
        return create_codec(column, self.template.number_format)

    def split_row(self, line: bytes) -> tuple[Layout, list[str]]:
        fields = self.split(line, "body")
        for layout in self.template.layouts:
            if layout.matches(fields):
                return layout, self.check_row_fields(fields, layout.columns)
        raise self.create_layout_error(fields)

    def join_row(self, layout: Layout, fields: Sequence[str]) -> bytes:
        return self.join(fields, "body")

    def split_rows(self, block: bytes) -> list[FieldGroup]:
        """Vectorized `split_row`."""
        require_supported(not self.template.has_layouts)
        return [FieldGroup(self.template.layouts[0], self.split_block(block), None)]

    def join_rows(self, layout: Layout, columns: list[pa.Array]) -> Any:
        """Vectorized `join_row`."""
        require_supported(not self.template.has_layouts)
        return self.join_block(columns)

    def find_layout(self, layout: Layout, fields: Sequence[str]) -> Layout | None:
        """Return the layout that a reader selects for a row that is written with `layout`."""
        return next((candidate for candidate in self.template.layouts if candidate.matches(fields)), None)

    def require_layout(self, layout: Layout, columns: list[pa.Array]) -> None:
        """Vectorized `find_layout`, for rows that meet the condition of `layout`."""
        for other in self.template.layouts[: self.template.layouts.index(layout)]:
            is_match = np.ones(len(columns[0]), np.bool_)
            if not self._are_conditions_exclusive(layout, other):
                for column_index, term in other.indexed_terms:
                    is_match &= evaluate_term(term, self._extract_field(layout, columns, other, column_index))
                require_supported(not is_match.any())

    def _are_conditions_exclusive(self, layout: Layout, other: Layout) -> bool:
        return any(
            self._locate_field(layout, index) == self._locate_field(other, other_index)
            and (term.start, term.stop) == (other_term.start, other_term.stop)
            and term.literal != other_term.literal
            for index, term in layout.indexed_terms
            for other_index, other_term in other.indexed_terms
        )

    def _locate_field(self, layout: Layout, column_index: int) -> object:
        return column_index

    def _extract_field(self, layout: Layout, columns: list[pa.Array], other: Layout, column_index: int) -> pa.Array:
        """Return what `other` would read as its column `column_index` from rows that are written with `layout`."""
        return columns[column_index] if column_index < len(columns) else pa.nulls(len(columns[0]), pa.string())

    def inspect_first_rows(self, read_lines: Callable[[], list[bytes]]) -> None:
        """Learn `row_field_count` from the first lines of the body."""

    def create_filler(self, line_count: int) -> bytes:
        """Return the lines that follow the tail of a file with `line_count` lines."""
        return b""

    def split_lines(self, block: bytes) -> list[bytes]:
        """Return the lines of a block, with their line breaks."""
        return block.splitlines(keepends=True)

    def find_last_line_end(self, block: bytes) -> int:
        """Return the size of a block's terminated lines."""
        after_lf = block.rfind(b"\n") + 1
        return max(after_lf, block.rfind(b"\r", after_lf) + 1)

    def list_row_lines(self, block: bytes) -> list[bytes]:
        """Return the lines that contain a row, without their line breaks."""
        lines = (line.rstrip(b"\r\n") for line in self.split_lines(block))
        return [line for line in lines if not self.is_blank_row(line)]

    def can_copy_lines(self, block: bytes | None) -> bool:
        """Whether body lines can go into another file unchanged. None stands for lines that have not been read."""
        return True

    def is_blank_row(self, line: bytes) -> bool:
        return not line.strip(self.blank_bytes)

    def is_separator_row(self, line: bytes) -> bool:
        """Whether a line consists of separators, as spreadsheets save an empty row."""
        return False

    def is_filler(self, line: bytes, columns: Sequence[Column] = ()) -> bool:
        """Whether a line is skipped where the line of a head or tail with `columns` is expected."""
        if not line.strip(self.blank_bytes):
            return True
        return self.is_separator_row(line) and not (columns and all(map(_can_be_written_empty, columns)))

    def is_valid_row(self, line: bytes) -> bool:
        with suppress(FileError):
            self.parse_row(line)
            return True
        return False

    def parse_row(self, line: bytes) -> list[Any]:
        layout, fields = self.split_row(line)
        return [
            self.create_codec(column).read_field(field) for column, field in zip(layout.columns, fields, strict=False)
        ]

    def read_next_line(self, next_line: NextLine, columns: Sequence[Column] = ()) -> bytes:
        while self.is_filler(line := next_line(), columns):
            pass
        return line

    def check_row_fields(self, fields: list[str], columns: Sequence[Column]) -> list[str]:
        if len(fields) != len(columns) and not self.template.lenient:
            raise self.create_field_count_error(fields, len(columns))
        return fields[: len(columns)]

    def check_section_fields(self, fields: list[str], columns: Sequence[Column]) -> list[str]:
        return Protocol.check_row_fields(self, fields, columns)

    def create_field_count_error(self, fields: list[str], expected_count: int) -> FileError:
        line = self.template.separator.join(fields)
        reason = f"Expected {expected_count} fields separated by {self.template.separator!r}, but found {len(fields)}."
        for separator in COMMON_SEPARATORS:
            if len(fields) == 1 and line.count(separator) == expected_count - 1:
                reason += f" The file seems to use {separator!r}: set that as the separator (columnSplit)."
        return FileError(reason, kind="field-count", value=line)

    def create_layout_error(self, value: object) -> FileError:
        names = ", ".join(layout.name for layout in self.template.layouts)
        return FileError(f"This row meets the condition of no layout ({names}).", kind="no-layout", value=value)

    def convert_block_to_utf8(self, block: bytes) -> bytes:
        """Raises one of FAST_PATH_ERRORS if the block is not valid in the template's encoding."""
        if block.isascii():
            return block
        if self.template.line_encoding != "utf-8":
            return block.decode(self.template.line_encoding).encode()
        pa.array([block], pa.binary()).view(pa.string()).validate(full=True)
        return block

    def convert_block_from_utf8(self, data: Any) -> Any:
        return data if self.template.encoding == "utf-8" or is_ascii(data) else self.encode(str(data, "utf-8"))


def check_label(label: str, expected_label: str, column: Column) -> None:
    if label.strip(WHITESPACE) != expected_label:
        reason = f"Expected exactly the label {expected_label!r}. Check that this is the template for this file."
        raise FileError(reason, kind="labels-mismatch", column=column.name, value=label)


def _can_be_written_empty(column: Column) -> bool:
    return not (column.required or column.default or column.type in ("Integer", "Long", "BigDecimal"))
