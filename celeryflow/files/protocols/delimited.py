"""SP, DE and CM: fields joined by a separator, with no quoting."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from celeryflow.files.arrays import Indices, find_null_rows, find_rows_containing, get_bytes, require_supported
from celeryflow.files.columns import Column, Layout
from celeryflow.files.errors import FileError, TemplateError
from celeryflow.files.protocols.base import NextLine, check_label
from celeryflow.files.protocols.field_index import FieldIndex
from celeryflow.files.protocols.layout_matching import FieldGroup, partition_by_layout
from celeryflow.files.protocols.separated import SeparatedProtocol, is_blank
from celeryflow.files.template_spec import TemplateSpec

_SUBSTITUTE_SEPARATORS = b"\x1f\x1e\x1d\x1c"


class SpProtocol(SeparatedProtocol):
    """SP: values only."""

    def __init__(self, template: TemplateSpec) -> None:
        super().__init__(template)
        self.detects_truncated_lines = "body" in template.ends_with_separator and not template.lenient
        for setting, value in asdict(template.number_format).items():
            if value == template.separator and (setting, value) != ("decimal_separator", "."):
                raise TemplateError(f"{setting}={value!r} is also the separator. Use CSV, which quotes such values.")

    def split(self, line: bytes, section: str) -> list[str]:
        fields = self.decode(line).split(self.template.separator)
        leading, trailing = self._count_edge_separators(section)
        if len(fields) <= leading + trailing or not is_blank(fields[:leading] + fields[len(fields) - trailing :]):
            edges = " and ".join(["start"] * leading + ["end"] * trailing)
            reason = f"Lines of the {section} must {edges} with {self.template.separator!r}."
            raise FileError(reason, kind="field-count", value=self.decode(line))
        return fields[leading : len(fields) - trailing]

    def join(self, fields: Sequence[str], section: str) -> bytes:
        leading, trailing = self._count_edge_separators(section)
        separator = self.template.separator
        fields = [""] * leading + list(fields) + [""] * trailing
        text = separator.join(fields)
        if (parsed_fields := text.split(separator)) != fields:
            invalid_field = next(field for field, parsed in zip(fields, parsed_fields, strict=False) if field != parsed)
            reason = f"Part of the value would be read as the separator {separator!r}. Change either, or use CSV."
            raise FileError(reason, kind="bad-value", value=invalid_field)
        return self.encode(text)

    def check_row_fields(self, fields: list[str], columns: Sequence[Column]) -> list[str]:
        if not self.template.lenient:
            self.check_field_count(fields, len(columns))
            if len(fields) < len(columns):
                raise self.create_field_count_error(fields, len(columns))
        return fields[: len(columns)]

    def _is_padded(self, fields: list[str]) -> bool:
        layout = next((layout for layout in self.template.layouts if layout.matches(fields)), None)
        return layout is not None and len(fields) > len(layout.columns)

    def split_rows(self, block: bytes) -> list[FieldGroup]:
        block, separator = self.convert_block_to_utf8(block), self.template.separator.encode()
        if len(separator) > 1:
            substitute = next((bytes([byte]) for byte in _SUBSTITUTE_SEPARATORS if byte not in block), b"")
            require_supported(substitute)
            block, separator = block.replace(separator, substitute), substitute
        index = FieldIndex(block, separator[0])
        self._remove_empty_lines(index)
        if not (row_count := len(index.field_counts)):
            return []
        leading, trailing = self._count_edge_separators("body")
        require_supported(index.field_counts.min() > leading + trailing)
        edges: list[Any] = [0] * leading + [index.field_counts - 1] * trailing
        self._require_empty_fields(index, edges, None)
        index.first_fields += leading
        index.field_counts -= leading + trailing
        if not self.template.has_layouts:
            return list(self._extract_fields(index, self.template.layouts[0], None))
        partition = partition_by_layout(
            self.template.layouts, row_count, lambda _, field_index, rows: index.get_column(field_index, rows)
        )
        return [group for layout, rows in partition for group in self._extract_fields(index, layout, rows)]

    def _extract_fields(self, index: FieldIndex, layout: Layout, rows: Indices | None) -> Iterator[FieldGroup]:
        field_counts = index.field_counts if rows is None else index.field_counts.take(rows)
        column_count = len(layout.columns)
        if not self.template.lenient:
            expected_count = self.row_field_count or column_count
            require_supported(expected_count >= column_count and (field_counts == expected_count).all())
            self._require_empty_fields(index, range(column_count, expected_count), rows)
        if field_counts.min() >= column_count:
            yield FieldGroup(layout, [index.get_column(number, rows) for number in range(column_count)], rows)
            return
        field_counts = np.minimum(field_counts, column_count)
        for field_count in np.flatnonzero(np.bincount(field_counts)):
            subset = np.flatnonzero(field_counts == field_count)
            subset = subset if rows is None else rows.take(subset)
            yield FieldGroup(layout, [index.get_column(number, subset) for number in range(field_count)], subset)

    def join_rows(self, layout: Layout, columns: list[pa.Array]) -> Any:
        can_write_null_rows = len(columns) > 1 and self.has_row_count and self._separator_bytes.strip(b" ")
        require_supported(can_write_null_rows or not len(find_null_rows(columns)))
        leading, trailing = self._count_edge_separators("body")
        edge = [pa.repeat("", len(columns[0]))] if leading or trailing else []
        fields = edge * leading + columns + edge * trailing
        self._require_short_lines(fields)
        if (data := self._join_with_csv_writer(fields)) is None:
            self._check_values(columns)
            data = get_bytes(self._join_columns(fields))
        return self.convert_block_from_utf8(data)

    def _check_values(self, columns: list[pa.Array]) -> None:
        """Let `join` check only the rows in which a value could contain a part of the separator."""
        separator = self.template.separator.encode()
        is_suspect = np.zeros(len(columns[0]), np.bool_)
        for texts in columns:
            require_supported(find_rows_containing(texts, b"\r\n") is None)
            if (
                rows := find_rows_containing(texts, separator[:1] if separator.isascii() else separator[-1:])
            ) is not None:
                is_suspect |= rows
        if is_suspect.any():
            for fields in zip(*(texts.filter(is_suspect).fill_null("").to_pylist() for texts in columns), strict=True):
                self.join(fields, "body")

    def _count_edge_separators(self, section: str) -> tuple[int, int]:
        return int(section in self.template.starts_with_separator), int(section in self.template.ends_with_separator)


class _LabelledProtocol(SpProtocol):
    def __init__(self, template: TemplateSpec) -> None:
        super().__init__(template)
        if template.has_layouts and template.head:
            raise TemplateError(f"A {template.protocol} head labels one body layout. Use SP, or remove the head.")

    def _read_labels(self, next_line: NextLine, columns: Sequence[Column], section: str) -> None:
        line = self.read_next_line(next_line)
        try:
            labels = self.check_section_fields(self.split(line, section), columns)
        except FileError as error:
            error.kind = "labels-mismatch" if error.kind == "field-count" else error.kind
            raise
        for column, label in zip(columns, labels, strict=False):
            check_label(label, column.label, column)

    def _write_labels(self, columns: Sequence[Column], section: str) -> bytes:
        return self.join([column.label for column in columns], section)


class DeProtocol(_LabelledProtocol):
    """DE: a head of `label:value` fields, then the body's labels."""

    def read_head(self, next_line: NextLine) -> Iterable[str]:
        fields = self.check_section_fields(self.split(self.read_next_line(next_line), "head"), self.head_columns)
        for column, field in zip(self.head_columns, fields, strict=False):
            *label_parts, value = field.split(":", column.label.count(":") + 1)
            if len(label_parts) <= column.label.count(":"):
                reason = f"Expected {column.label + ':'!r} and then the value."
                raise FileError(reason, kind="labels-mismatch", column=column.name, value=field)
            check_label(":".join(label_parts), column.label, column)
            yield value
        self._read_labels(next_line, self.template.body, "body")

    def write_head(self, fields: Sequence[str]) -> list[bytes]:
        labelled_fields = [f"{column.label}:{field}" for column, field in zip(self.head_columns, fields, strict=True)]
        return [self.join(labelled_fields, "head"), self._write_labels(self.template.body, "body")]


class CmProtocol(_LabelledProtocol):
    """CM: a line of labels above the head, the body and the tail."""

    tail_lines = 2

    def read_head(self, next_line: NextLine) -> Iterable[str]:
        self._read_labels(next_line, self.head_columns, "head")
        yield from super().read_head(next_line)
        self._read_labels(next_line, self.template.body, "head")

    def write_head(self, fields: Sequence[str]) -> list[bytes]:
        head_labels = self._write_labels(self.head_columns, "head")
        return [head_labels, self.join(fields, "head"), self._write_labels(self.template.body, "head")]

    def read_tail(self, next_line: NextLine) -> Iterable[str]:
        self._read_labels(next_line, self.template.tail, "tail")
        return self.check_section_fields(self.split(next_line(), "tail"), self.template.tail)

    def write_tail(self, fields: Sequence[str]) -> list[bytes]:
        return [self._write_labels(self.template.tail, "tail"), self.join(fields, "tail")]
