"""From a block of body lines to typed columns. Rows and Arrow batches are two views of the same result."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from operator import setitem
from typing import Any

import numpy as np
import pyarrow as pa

from celeryflow.files.arrays import FAST_PATH_ERRORS, Indices, invert_permutation
from celeryflow.files.codecs import Codec
from celeryflow.files.codecs.base import Values, convert_to_list
from celeryflow.files.codecs.number_arrays import MAX_DIGITS
from celeryflow.files.columns import LAYOUT_KEY, Layout
from celeryflow.files.errors import FileError, TemplateError
from celeryflow.files.protocols import Protocol
from celeryflow.files.protocols.layout_matching import FieldGroup

Row = dict[str, Any]
_ROWS_PER_CHUNK = 2048  # few enough for their objects to stay in the CPU cache


@dataclass
class RowGroup:
    """The rows of a block that have one layout and one field count."""

    layout: Layout
    codecs: Sequence[Codec]
    texts: Sequence[pa.Array]
    columns: dict[str, pa.Array]
    row_indices: Indices | None  # in the block, or None for all rows

    def __len__(self) -> int:
        return len(self.texts[0])

    def create_rows(self, start: int, count: int, *, include_layout: bool) -> list[Row]:
        empty_row: Row = dict.fromkeys(self.columns)
        if include_layout:
            empty_row[LAYOUT_KEY] = self.layout.name
        rows = list(map(dict.copy, repeat(empty_row, min(count, len(self) - start))))
        for codec, texts, (name, values) in zip(self.codecs, self.texts, self.columns.items(), strict=False):
            objects = codec.convert_to_python(texts.slice(start, count), values.slice(start, count))
            deque(map(setitem, rows, repeat(name), objects), maxlen=0)  # a loop in C
        return rows

    def get_lossless_column(self, name: str) -> Values | None:
        if name not in self.columns:
            return pa.repeat(self.layout.name, len(self)) if name == LAYOUT_KEY else None
        index = self.layout.names.index(name)
        return self.codecs[index].convert_losslessly(self.texts[index], self.columns[name])


class Decoder:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol
        self._template = template = protocol.template
        codecs = {column: protocol.create_codec(column) for layout in template.layouts for column in layout.columns}
        self._codecs = {layout: [codecs[column] for column in layout.columns] for layout in template.layouts}
        self._codecs_by_name: dict[str, list[Codec]] = {}
        for column, codec in codecs.items():
            self._codecs_by_name.setdefault(column.name, []).append(codec)

    def decode_block(self, block: bytes) -> list[RowGroup]:
        """Raises `FileError` for any invalid line. `find_first_error` finds the first."""
        try:
            groups = self._protocol.split_rows(block) if block else []
        except FAST_PATH_ERRORS:
            groups = self._split_each_line(block)
        return list(map(self._parse_group, groups))

    def find_first_error(self, block: bytes) -> tuple[int, FileError]:
        """Return the offset of a block's first invalid line, and its error."""
        offset = 0
        for terminated_line in self._protocol.split_lines(block):
            if not self._protocol.is_blank_row(line := terminated_line.rstrip(b"\r\n")):
                try:
                    layout, fields = self._protocol.split_row(line)
                    for codec, field in zip(self._codecs[layout], fields, strict=False):
                        codec.read_field(field)
                except FileError as error:
                    return offset, error
            offset += len(terminated_line)
        raise AssertionError("The protocol's split_block rejected lines that its split accepts.")

    def iterate_rows(self, groups: list[RowGroup]) -> Iterator[Row]:
        has_layouts = self._template.has_layouts
        if len(groups) == 1:
            return chain.from_iterable(
                groups[0].create_rows(start, _ROWS_PER_CHUNK, include_layout=has_layouts)
                for start in range(0, len(groups[0]), _ROWS_PER_CHUNK)
            )
        rows = [row for group in groups for row in group.create_rows(0, len(group), include_layout=has_layouts)]
        return map(rows.__getitem__, _compute_file_order(groups).tolist() if groups else ())

    def create_batch(self, groups: list[RowGroup], names: Sequence[str] | None = None) -> pa.RecordBatch:
        """Return the columns of all layouts, or only `names`, with nulls where a row's layout lacks one."""
        schema = self.create_schema(names)
        batches = [
            pa.RecordBatch.from_arrays([_get_typed_column(group, field) for field in schema], schema=schema)
            for group in groups
        ]
        return batches[0] if len(batches) == 1 else pa.concat_batches(batches).take(_compute_file_order(groups))

    def create_lossless_columns(self, groups: list[RowGroup], names: Sequence[str]) -> list[Values]:
        """Like `create_batch`, but a column is a list where Arrow would lose each value's scale or UTC offset."""
        order = _compute_file_order(groups) if len(groups) > 1 else None
        return [_concatenate_column(groups, name, order) for name in names]

    def create_schema(self, names: Sequence[str] | None = None) -> pa.Schema:
        return pa.schema([(name, self._get_common_type(name)) for name in names or self._template.row_keys])

    def _get_common_type(self, name: str) -> pa.DataType:
        types = {codec.arrow_type for codec in self._codecs_by_name.get(name, ())} or {pa.string()}
        if len(types) == 1:
            return types.pop()
        if all(map(pa.types.is_decimal, types)):
            return pa.decimal256(2 * MAX_DIGITS, max(decimal_type.scale for decimal_type in types))
        if all(map(pa.types.is_integer, types)):
            return pa.int64()
        raise TemplateError("Layouts give this column different types, so it can be read only as rows.", column=name)

    def _split_each_line(self, block: bytes) -> list[FieldGroup]:
        groups: dict[tuple[Layout, int], tuple[list[int], list[list[str]]]] = {}
        for row_index, line in enumerate(self._protocol.list_row_lines(block)):
            layout, fields = self._protocol.split_row(line)
            row_indices, rows = groups.setdefault((layout, len(fields)), ([], []))
            row_indices.append(row_index)
            rows.append(fields)
        return [
            FieldGroup(layout, [pa.array(fields, pa.string()) for fields in zip(*rows, strict=True)], np.array(indices))
            for (layout, _), (indices, rows) in groups.items()
        ]

    def _parse_group(self, group: FieldGroup) -> RowGroup:
        codecs = self._codecs[group.layout]
        columns = [codec.read_column(fields) for codec, fields in zip(codecs, group.fields, strict=False)]
        texts, values = zip(*columns, strict=True)
        return RowGroup(
            group.layout, codecs, texts, dict(zip(group.layout.names, values, strict=False)), group.row_indices
        )


def _get_typed_column(group: RowGroup, field: pa.Field) -> pa.Array:
    if field.name in group.columns:
        values = group.columns[field.name]
        return values if values.type == field.type else values.cast(field.type)
    return pa.repeat(group.layout.name, len(group)) if field.name == LAYOUT_KEY else pa.nulls(len(group), field.type)


def _concatenate_column(groups: list[RowGroup], name: str, order: Indices | None) -> Values:
    parts = [group.get_lossless_column(name) for group in groups]
    types = {part.type if isinstance(part, pa.Array) else None for part in parts if part is not None} or {pa.null()}
    arrow_type = types.pop() if len(types) == 1 else None
    parts = [
        pa.nulls(len(group), arrow_type) if part is None else part for group, part in zip(groups, parts, strict=True)
    ]
    if order is None:
        return parts[0]
    if arrow_type is not None:
        return pa.concat_arrays(parts).take(order)
    values = list(chain.from_iterable(convert_to_list(part, name) for part in parts))
    return list(map(values.__getitem__, order.tolist()))


def _compute_file_order(groups: list[RowGroup]) -> Indices:
    return invert_permutation(
        [np.arange(len(group)) if group.row_indices is None else group.row_indices for group in groups]
    )
