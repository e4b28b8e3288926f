"""What the protocols with a separator share: empty rows, surplus separators, and vectorized joining."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from celeryflow.files.arrays import Bytes, Indices, get_lengths, require_supported
from celeryflow.files.codecs.base import trim_fields
from celeryflow.files.columns import WHITESPACE, Column
from celeryflow.files.errors import FileError
from celeryflow.files.protocols.base import MAX_LINE_SIZE, NextLine, Protocol
from celeryflow.files.protocols.field_index import FieldIndex
from celeryflow.files.template_spec import TemplateSpec


class SeparatedProtocol(Protocol):
    """Spreadsheets pad every line with separators to the width of the widest.

    Rows may have such empty surplus fields only if all of them do, since in a single row they are the sign of an
    unquoted separator that has shifted the values. `row_field_count` is then the field count of every row.
    """

    def __init__(self, template: TemplateSpec) -> None:
        super().__init__(template)
        self._separator_bytes = self.encode(template.separator)
        self._empty_row_bytes = self.blank_bytes + self._separator_bytes

    def is_separator_row(self, line: bytes) -> bool:
        if line.strip(self._empty_row_bytes) or not line.strip(self.blank_bytes):
            return False
        return not line.replace(self._separator_bytes, b"").strip(self.blank_bytes)

    def is_blank_row(self, line: bytes) -> bool:
        if line.strip(self._empty_row_bytes):
            return False
        return not self.keeps_separator_rows() if self.is_separator_row(line) else not line.strip(self.blank_bytes)

    def inspect_first_rows(self, read_lines: Callable[[], list[bytes]]) -> None:
        if self.template.lenient:
            return
        rows = []
        for line in read_lines():
            with suppress(FileError):  # reported when the row is read
                rows += [] if self.is_filler(line) else [self._split_fields(line)]
        if len(set(map(len, rows))) == 1 and any(map(self._is_padded, rows)):
            self.row_field_count = len(rows[0])

    def can_copy_lines(self, block: bytes | None) -> bool:
        return self.row_field_count is None

    def read_tail(self, next_line: NextLine) -> Iterable[str]:
        line, tail = next_line(), self.template.tail
        fields = self.split(line, "tail")
        has_marker = bool(tail[0].default) and fields[0].strip(WHITESPACE) == tail[0].default
        if len(fields) != len(tail) and not (has_marker or self.has_tail_marker) and self._is_row_like(line, fields):
            raise FileError("The last line is a body row.", kind="tail-missing", value=self.decode(line))
        return self.check_section_fields(fields, tail)

    def check_section_fields(self, fields: list[str], columns: Sequence[Column]) -> list[str]:
        return super().check_section_fields(
            fields[: len(columns)] if is_blank(fields[len(columns) :]) else fields, columns
        )

    def check_field_count(self, fields: list[str], column_count: int) -> None:
        """Check a row against the `column_count` of its layout or header."""
        expected_count = self.row_field_count or column_count
        if len(fields) != expected_count or not is_blank(fields[column_count:]):
            error = self.create_field_count_error(
                fields, column_count if len(fields) == expected_count else expected_count
            )
            if len(fields) > column_count:
                error.reason += " A value may contain the separator. Empty surplus fields must be in every row or none."
            raise error

    def _split_fields(self, line: bytes) -> list[str]:
        return self.split(line, "body")

    def _is_padded(self, fields: list[str]) -> bool:
        raise NotImplementedError

    def _is_row_like(self, line: bytes, fields: list[str]) -> bool:
        return self.is_valid_row(line) or (len(fields) == len(self.template.body) and self.template.lenient)

    def _remove_empty_lines(self, index: FieldIndex) -> None:
        lines = index.find_empty_lines(self.blank_bytes)
        has_separators = index.field_counts.take(lines) > 1
        if has_separators.any() and self._separator_bytes.strip(b" ") and self.keeps_separator_rows():
            lines = lines[~has_separators]
        index.remove_lines(lines)

    def _require_empty_fields(self, index: FieldIndex, field_indices: Iterable[int], lines: Indices | None) -> None:
        for field_index in field_indices:
            fields = index.get_column(field_index, lines)
            require_supported(trim_fields(fields).null_count == len(fields))

    def _join_with_csv_writer(self, columns: list[pa.Array]) -> Bytes | None:
        """Return None if a value contains a quote, a line break or the separator, which Arrow's writer refuses."""
        separator = self.template.separator
        if len(separator.encode()) > 1 or separator in '"\0' or len(columns) == 1:
            return None
        options = pyarrow.csv.WriteOptions(
            include_header=False,
            delimiter=separator,
            eol=self.line_break.decode(),
            quoting_style="none",
            batch_size=1 << 16,
        )
        stream = pa.BufferOutputStream()
        try:
            pyarrow.csv.write_csv(pa.record_batch(columns, [""] * len(columns)), stream, options)
        except pa.ArrowInvalid:
            return None
        return np.frombuffer(stream.getvalue(), np.uint8)

    def _join_columns(self, columns: list[pa.Array]) -> pa.Array:
        """Return the lines, with their line breaks."""
        last = pc.binary_join_element_wise(columns[-1], self.line_break.decode(), "", null_handling="replace")
        return pc.binary_join_element_wise(*columns[:-1], last, self.template.separator, null_handling="replace")

    def _require_short_lines(self, columns: list[pa.Array]) -> None:
        max_size = sum(int(get_lengths(texts).max()) + len(self._separator_bytes) for texts in columns)
        require_supported(max_size <= MAX_LINE_SIZE // 2 - 2)  # another encoding may need twice the bytes


def is_blank(fields: Iterable[str]) -> bool:
    return not any(field.strip(WHITESPACE) for field in fields)
