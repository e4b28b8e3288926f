"""From rows or Arrow columns to body lines."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from operator import is_
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.arrays import (
    FAST_PATH_ERRORS,
    Mask,
    create_texts,
    get_bytes,
    invert_permutation,
    require_supported,
    to_mask,
)
from celeryflow.files.codecs.base import Values, convert_to_list, filter_values
from celeryflow.files.columns import LAYOUT_KEY, Column, Layout
from celeryflow.files.errors import FileError
from celeryflow.files.protocols import Protocol
from celeryflow.files.protocols.base import MAX_LINE_SIZE
from celeryflow.files.protocols.layout_matching import evaluate_term
from celeryflow.files.totals import Totals


class Encoder:
    """Encodes lines, and accumulates their totals as a reader will compute them: after defaults and rounding."""

    def __init__(self, protocol: Protocol, rounding: str | None = None) -> None:
        self._protocol = protocol
        self._template = template = protocol.template
        has_row_count = protocol.has_row_count
        protocol.keeps_separator_rows = lambda: has_row_count
        self._codecs = {
            layout: [protocol.create_codec(column, rounding) for column in layout.columns]
            for layout in template.layouts
        }
        self.totals = Totals(template)

    def encode_columns(self, columns: Sequence[Values]) -> Any:
        """Return a buffer of lines, given a column for each of the template's `row_keys`."""
        names = self._template.row_keys
        try:
            groups = list(self._format_groups(dict(zip(names, columns, strict=True))))
            buffers = [self._protocol.join_rows(layout, texts) for layout, texts, _ in groups]
            lines = buffers[0] if len(groups) == 1 else self._interleave_lines(buffers, [rows for *_, rows in groups])
        except (FileError, *FAST_PATH_ERRORS):  # the scalar path also finds the first invalid row
            lists = map(convert_to_list, columns, names, strict=True)
            return self._encode_each_row([dict(zip(names, row, strict=True)) for row in zip(*lists, strict=True)])
        for layout, texts, _ in groups:
            self._add_to_totals(layout, texts)
        return lines

    def _format_groups(self, columns: Mapping[str, Values]) -> Iterator[tuple[Layout, list[pa.Array], Any]]:
        """Vectorized `_select_layout`. Yield each layout with its fields and a mask of its rows."""
        layouts = self._template.layouts
        if not self._template.has_layouts:
            yield (
                layouts[0],
                [codec.write_column(columns[codec.column.name]) for codec in self._codecs[layouts[0]]],
                None,
            )
            return
        is_null = {name: _find_nulls(values) for name, values in columns.items()}
        layout_names = columns[LAYOUT_KEY]
        if not isinstance(layout_names, pa.Array):
            require_supported({str, type(None)}.issuperset(map(type, layout_names)))
            layout_names = pa.array(layout_names, pa.string())
        is_unassigned = np.ones(len(layout_names), np.bool_)
        for layout in layouts:
            is_selected = is_unassigned.copy()
            if not is_null[LAYOUT_KEY].all():
                is_selected &= is_null[LAYOUT_KEY] | to_mask(pc.equal(layout_names, layout.name))
            for name in columns.keys() - {LAYOUT_KEY, *layout.names}:
                is_selected &= is_null[name]
            for column_index, term in layout.indexed_terms:
                if is_selected.any():
                    fields = self._codecs[layout][column_index].write_column(
                        filter_values(columns[term.column], is_selected)
                    )
                    is_selected[np.flatnonzero(is_selected)] = evaluate_term(term, fields)
            if is_selected.any():
                texts = [
                    codec.write_column(filter_values(columns[codec.column.name], is_selected))
                    for codec in self._codecs[layout]
                ]
                self._protocol.require_layout(layout, texts)
                is_unassigned &= ~is_selected
                yield layout, texts, is_selected
        require_supported(not is_unassigned.any())

    def _interleave_lines(self, buffers: list[Any], masks: list[Mask]) -> Any:
        data = np.concatenate([np.frombuffer(buffer, np.uint8) for buffer in buffers])
        lines = create_texts(np.append(0, np.flatnonzero(data == self._protocol.line_break[-1]) + 1), data)
        return get_bytes(lines.take(invert_permutation(list(map(np.flatnonzero, masks)))))

    def _encode_each_row(self, rows: Sequence[Mapping[str, Any]]) -> bytes:
        lines = []
        rows_by_layout: dict[Layout, list[list[str]]] = {}
        for row_number, row in enumerate(rows, self.totals.row_count + 1):
            try:
                layout, fields = self._select_layout(row)
                lines.append(self._join_fields(layout, fields))
            except FileError as error:
                error.row = row_number
                raise
            rows_by_layout.setdefault(layout, []).append(fields)
        for layout, field_rows in rows_by_layout.items():
            self._add_to_totals(layout, [pa.array(fields, pa.string()) for fields in zip(*field_rows, strict=True)])
        return self._protocol.line_break.join([*lines, b""])

    def _add_to_totals(self, layout: Layout, texts: list[pa.Array]) -> None:
        values = {
            codec.column.name: codec.read_column(fields)[1]
            for codec, fields in zip(self._codecs[layout], texts, strict=True)
            if codec.column.name in self.totals.used_column_names
        }
        self.totals.add_rows(layout, len(texts[0]), values)

    def _format_row(self, layout: Layout, row: Mapping[str, Any]) -> list[str]:
        return [codec.write_field(row.get(codec.column.name)) for codec in self._codecs[layout]]

    def _select_layout(self, row: Mapping[str, Any]) -> tuple[Layout, list[str]]:
        """A row keeps the layout that it names. Otherwise it takes the first that has its columns and reads back."""
        layouts = self._template.layouts
        if not self._template.has_layouts:
            return layouts[0], self._format_row(layouts[0], row)
        non_null_names = {name for name, value in row.items() if value is not None} - {LAYOUT_KEY}
        first_error = None
        for layout in layouts:
            if row.get(LAYOUT_KEY) in (None, layout.name) and non_null_names.issubset(layout.names):
                try:
                    fields = self._format_row(layout, row)
                    if self._protocol.find_layout(layout, fields) is layout:
                        return layout, fields
                except FileError as error:
                    first_error = first_error or error
        reason = "No layout both has all of this row's columns and is the first whose condition the row meets."
        raise first_error or FileError(reason, kind="no-layout", value=dict(row))

    def _join_fields(self, layout: Layout, fields: list[str]) -> bytes:
        try:
            line = self._protocol.join_row(layout, fields)
        except FileError as error:
            raise add_column_to_error(error, layout.columns, fields) from None
        check_line(self._protocol, line, layout.columns, fields)
        if self._protocol.is_blank_row(line):
            remedy = "Give it a value" + ", or give the template a totalCount" * self._protocol.is_separator_row(line)
            raise FileError(f"This row would be a blank line, which readers skip. {remedy}.", kind="bad-value")
        return line


def check_line(
    protocol: Protocol, line: bytes, columns: Sequence[Column], fields: Sequence[str], *, allow_line_breaks: bool = True
) -> None:
    if not (allow_line_breaks and protocol.allows_line_breaks_in_values) and (b"\n" in line or b"\r" in line):
        value = next((field for field in fields if "\n" in field or "\r" in field), line)
        reason = "Only the body of a CSV file can have a line break in a value. Remove it."
        raise add_column_to_error(FileError(reason, kind="bad-value", value=value), columns, fields)
    if len(line) + 2 > MAX_LINE_SIZE:
        raise FileError(f"This line would have {len(line)} bytes, but the limit is 1 MiB.", kind="line-too-long")


def add_column_to_error(error: FileError, columns: Sequence[Column], fields: Sequence[str]) -> FileError:
    """Name the column that caused an error which a protocol raised for a whole line."""
    cause = error.__context__
    for column, field in zip(columns, fields, strict=False):
        is_unencodable = isinstance(cause, UnicodeEncodeError) and cause.object[cause.start] in field
        if error.column is None and (field == error.value or is_unencodable):
            error.column, error.value = column.name, field
    return error


def _find_nulls(values: Values) -> Mask:
    if isinstance(values, pa.Array):
        return to_mask(values.is_null())
    return np.frombuffer(bytes(map(is_, values, repeat(None))), np.bool_)
