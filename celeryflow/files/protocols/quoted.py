"""CSV: quoted fields, and columns matched by the labels in a header."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.arrays import (
    FastPathUnsupported,
    find_null_rows,
    find_rows_containing,
    get_bytes,
    merge_by_mask,
    require_supported,
)
from celeryflow.files.codecs import Codec
from celeryflow.files.codecs.text import SpreadsheetTextCodec, escape_formula
from celeryflow.files.columns import WHITESPACE, Column, Layout
from celeryflow.files.errors import FileError, TemplateError
from celeryflow.files.protocols.base import COMMON_SEPARATORS, NextLine
from celeryflow.files.protocols.csv_header import is_header, map_columns
from celeryflow.files.protocols.field_index import QUOTE, FieldIndex, find_quote_boundaries
from celeryflow.files.protocols.layout_matching import FieldGroup
from celeryflow.files.protocols.separated import SeparatedProtocol, is_blank
from celeryflow.files.template_spec import TemplateSpec

_MAX_TITLE_LINES = 100
_SUFFIX_SIZE = 1 << 12


class CsvProtocol(SeparatedProtocol):
    default_separator = ","
    allows_line_breaks_in_values = True
    maps_columns_by_name = True

    def __init__(self, template: TemplateSpec) -> None:
        super().__init__(template)
        if template.has_layouts:
            raise TemplateError("A CSV template has one body layout. For several, use SP.")
        if len(template.separator.encode()) != 1 or template.separator in '" \0':
            raise TemplateError("The separator of a CSV file is one ASCII character, and not a quote or a space.")
        self.has_head = template.has_header or bool(template.head)
        self.markers.clear()
        self.add_marker("tail", template.tail)
        self._field_indices: list[int | None] = list(range(len(template.body)))  # of each column in the file
        self._unnamed_indices: list[int] = []
        self._header_field_count = self._named_field_count = len(template.body)

        separator = f"\\x{ord(template.separator):02x}"
        padding = " *+" if template.separator == "\t" else r"[ \t]*+"
        delimiter = rf"[{separator}\r\n]"
        field = rf'(?:{padding}"(?:[^"]++|"")*+"|(?!{padding}"))[^{separator}\r\n]*+'
        line = rf"{field}(?:{separator}{field})*+(?:\r\n|\n|\r)"
        self._line_or_remainder = re.compile(rf"{line}|.+".encode(), re.DOTALL)
        self._terminated_lines = re.compile(rf"(?:{line})*+".encode())
        self._field = re.compile(
            rf'(?:{padding}"((?:[^"]++|"")*+)"{padding}|(?!{padding}")([^{separator}]*+))({separator}|\Z)'
        )
        self._unclosed_field = re.compile(rf'{padding}"(?:[^"]++|"")*+')
        # Whatever precedes it, the state after a single quote inside a field and before a delimiter is unquoted.
        self._closing_quote = re.compile(rf'[^{separator}\r\n \t"]"(?={padding}{delimiter})'.encode())
        negative_number = rf'-[0-9.]++"?(?:{delimiter}|\Z)'
        self._formula = re.compile(rf'{delimiter}(?:(?!{delimiter})[\x00-\x20"])*+(?!{negative_number})[-=+@]'.encode())
        self._special_character = re.compile(rf'["\r\n{separator}]')

    def can_row_match_tail(self) -> bool:
        return True  # the header decides how many fields a row has

    def create_codec(self, column: Column, rounding: str | None = None) -> Codec:
        if column.type == "String" and self.template.escape_formulas:
            return SpreadsheetTextCodec(column)
        codec = super().create_codec(column, rounding)
        codec.null_text = ""
        return codec

    def split_lines(self, block: bytes) -> list[bytes]:
        return self._line_or_remainder.findall(block) if b'"' in block else super().split_lines(block)

    def find_last_line_end(self, block: bytes) -> int:
        if b'"' not in block:
            return super().find_last_line_end(block)
        match = self._closing_quote.search(block, max(len(block) - _SUFFIX_SIZE, 0))
        with suppress(FastPathUnsupported):
            return (match and self._find_last_unquoted_line_end(block, match.end())) or (
                self._find_last_unquoted_line_end(block, 0)
            )
        match = self._terminated_lines.match(block)
        return match.end() if match else 0

    def _find_last_unquoted_line_end(self, block: bytes, start: int) -> int:
        """Search from `start`, which is outside any quoted field. Return 0 if there is none."""
        suffix = block[start:]
        data = np.frombuffer(suffix + b"\n", np.uint8)
        boundaries = find_quote_boundaries(data, np.flatnonzero(data == QUOTE), ord(self.template.separator))
        while end := super().find_last_line_end(suffix):
            if (boundary_count := int(np.searchsorted(boundaries, end))) % 2 == 0:
                return start + end
            suffix = suffix[: boundaries[boundary_count - 1]]
        return 0

    def can_copy_lines(self, block: bytes | None) -> bool:
        is_in_order = self._field_indices == list(range(self._header_field_count))
        if block is None or self.template.lenient or not is_in_order or not super().can_copy_lines(block):
            return False
        return not (self.template.escape_formulas and self._formula.search(b"\n" + block))

    def _split_fields(self, line: bytes) -> list[str]:
        text = self.decode(line)
        if '"' not in text:
            return text.split(self.template.separator)
        fields, position = [], 0
        while match := self._field.match(text, position):
            fields.append(match[2] if match[1] is None else match[1].replace('""', '"'))
            if not match[3]:
                return fields
            position = match.end()
        if self._unclosed_field.fullmatch(text, position):
            raise FileError("A quoted field has no closing quote.", kind="unclosed-quote", value=text[position:])
        reason = 'A quoted field must end with a quote and then the separator. Write a quote inside it as "".'
        raise FileError(reason, kind="quoting", value=text[position:])

    def _is_padded(self, fields: list[str]) -> bool:
        return self._named_field_count <= len(fields) != self._header_field_count

    def split(self, line: bytes, section: str) -> list[str]:
        fields = self._split_fields(line)
        if section != "body":
            return fields
        if not self.template.lenient:
            self.check_field_count(fields, self._header_field_count)
        elif not is_blank(fields[self._header_field_count :]):
            raise self.create_field_count_error(fields, self._header_field_count)
        fields += [""] * (self._header_field_count - len(fields))
        for index in self._unnamed_indices:
            if fields[index].strip(WHITESPACE):
                reason = f"Field {index + 1} has a value, but no label in the header. Label it, or remove it."
                raise FileError(reason, kind="field-count", value=fields[index])
        return ["" if index is None else fields[index] for index in self._field_indices]

    def create_field_count_error(self, fields: list[str], expected_count: int) -> FileError:
        error = super().create_field_count_error(fields, expected_count)
        if 1 < len(fields) < expected_count:
            error.reason += " If rows may omit their last fields, set lenient (relationReadRowCompatibility)."
        return error

    def join(self, fields: Sequence[str], section: str) -> bytes:
        fields = [
            '"' + text.replace('"', '""') + '"' if self._special_character.search(text) else text for text in fields
        ]
        if not any(fields):
            fields[0] = '""'  # distinguishes a row of nulls from an empty row
        return self.encode(self.template.separator.join(fields))

    def read_head(self, next_line: NextLine) -> Iterable[str]:
        if self.head_columns:
            yield from super().read_head(next_line)
        if self.template.has_header:
            self._read_header(next_line)

    def _read_header(self, next_line: NextLine) -> None:
        """Find the first line that names most of the columns, and skip any title above it."""
        title_lines: list[bytes] = []
        kind = "labels-mismatch"
        while len(title_lines) < _MAX_TITLE_LINES:
            try:
                line = self.read_next_line(next_line)
            except FileError as error:
                if error.kind != "head-missing" or not title_lines:
                    raise
                kind = "header-missing"
                break
            if self._try_header(line):
                if row := next(filter(self._is_typed_row, title_lines), None):
                    reason = "This row is above the header, where it would be skipped as a title. Move the header up."
                    raise FileError(reason, kind="labels-mismatch", value=self.decode(row))
                return
            title_lines.append(line)
        labels = ", ".join(column.label for column in self.template.body)
        reason = (
            f"Found no header that names the columns {labels}. If there is none, set has_header (hasHeader) to false."
        )
        missing = FileError(reason, kind=kind, value=self.decode(title_lines[0]))
        missing.offset = 0
        raise missing

    def _try_header(self, line: bytes) -> bool:
        template, text = self.template, self.decode(line)
        labels = []
        with suppress(FileError):
            labels = self._split_fields(line)
        if not is_header(labels, template.body):
            for separator in COMMON_SEPARATORS.replace(template.separator, ""):
                if is_header(text.replace('"', "").split(separator), template.body):
                    reason = f"The header is separated by {separator!r}. Set that as the separator (columnSplit)."
                    raise FileError(reason, kind="labels-mismatch", value=text)
            return False
        self._field_indices = map_columns(labels, template)
        self._header_field_count = len(labels)
        self._named_field_count = max(index for index, label in enumerate(labels) if label.strip(WHITESPACE)) + 1
        if not (template.ignore_other_columns or template.lenient):
            self._unnamed_indices = [index for index in range(len(labels)) if index not in self._field_indices]
        return True

    def _is_typed_row(self, line: bytes) -> bool:
        values = []
        with suppress(FileError):
            values = [value for value in self.parse_row(line) if value is not None]
        return len(values) > 1 and not all(isinstance(value, str) for value in values)

    def write_head(self, fields: Sequence[str]) -> list[bytes]:
        labels = [column.label for column in self.template.body]
        header = self.join(list(map(escape_formula, labels)) if self.template.escape_formulas else labels, "head")
        return ([self.join(fields, "head")] if self.head_columns else []) + [header] * self.template.has_header

    def split_rows(self, block: bytes) -> list[FieldGroup]:
        index = FieldIndex(self.convert_block_to_utf8(block), ord(self.template.separator), is_quoted=True)
        self._remove_empty_lines(index)
        if not (row_count := len(index.field_counts)):
            return []
        index.remove_quoting()
        if not self.template.lenient:
            require_supported((index.field_counts == (self.row_field_count or self._header_field_count)).all())
        surplus_indices = range(self._header_field_count, index.field_counts.max())
        self._require_empty_fields(index, [*self._unnamed_indices, *surplus_indices], None)
        fields = [
            pa.repeat("", row_count) if number is None else index.get_column(number) for number in self._field_indices
        ]
        return [FieldGroup(self.template.layouts[0], fields, None)]

    def join_rows(self, layout: Layout, columns: list[pa.Array]) -> Any:
        self._require_short_lines(columns * 2)  # quoting can double a value
        null_rows = find_null_rows(columns)
        if len(null_rows) or (data := self._join_with_csv_writer(columns)) is None:
            columns = list(map(self._quote_column, columns))
            if len(null_rows):
                columns[0] = pc.if_else(np.isin(np.arange(len(columns[0])), null_rows), '""', columns[0])
            data = get_bytes(self._join_columns(columns))
        return self.convert_block_from_utf8(data)

    def _quote_column(self, texts: pa.Array) -> pa.Array:
        needs_quotes = find_rows_containing(texts, b'"\r\n' + self._separator_bytes)
        if needs_quotes is None:
            return texts
        selected = texts.filter(needs_quotes)
        if find_rows_containing(selected, b'"') is not None:
            selected = pc.replace_substring(selected, '"', '""')
        quoted = pc.binary_join_element_wise('"', '"', selected)  # the value is the separator between two quotes
        return merge_by_mask(needs_quotes, quoted, texts.filter(~needs_quotes))

    def check_row_fields(self, fields: list[str], columns: Sequence[Column]) -> list[str]:
        return fields  # `split` has checked and reordered them
