"""Fixed-width lines, and the FIXED protocol, which has nothing else."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files import arrays
from celeryflow.files.arrays import CR, LF, Indices, require_supported
from celeryflow.files.codecs import Codec, create_codec
from celeryflow.files.codecs.number_formats import ImpliedFormat
from celeryflow.files.columns import NUMERIC_TYPES, Column, Layout
from celeryflow.files.errors import FileError, TemplateError
from celeryflow.files.protocols.base import MAX_LINE_SIZE, NextLine, Protocol
from celeryflow.files.protocols.layout_matching import FieldGroup, partition_by_layout
from celeryflow.files.template_spec import TemplateSpec

type Span = tuple[int, int]


def compute_spans(columns: Iterable[Column]) -> list[Span]:
    return list(pairwise(accumulate((column.width or 0 for column in columns), initial=0)))


class FixedWidthProtocol(Protocol):
    """Widths are in bytes or, if the encoding does not extend ASCII, in characters."""

    has_strict_numbers = False

    def __init__(self, template: TemplateSpec) -> None:
        super().__init__(template)
        self.markers.clear()
        self.add_marker("tail", template.tail)
        for column in self._list_columns_with_width():
            if column.width is None:
                raise TemplateError("This column needs a width in bytes, such as [16,2].", column=column.name)
        self._counts_characters = template.encoding != template.line_encoding
        self._unit = "characters" if self._counts_characters else "bytes"
        self._allows_short_rows = False
        self.detects_truncated_lines = True
        self._spans = {layout: compute_spans(layout.columns) for layout in template.layouts}
        self._widths = {layout: spans[-1][1] for layout, spans in self._spans.items()}
        if (width := max(self._widths.values())) + 2 > MAX_LINE_SIZE:
            raise TemplateError(f"A row would have {width} bytes, but a line may have at most {MAX_LINE_SIZE}.")

    def _list_columns_with_width(self) -> Sequence[Column]:
        return self.template.list_all_columns()

    def measure_line(self, line: bytes) -> int:
        return len(line.decode(errors="ignore") if self._counts_characters else line)

    def can_row_match_tail(self) -> bool:
        return True  # the tail's trailing spaces are optional, so its length proves nothing

    def create_codec(self, column: Column, rounding: str | None = None) -> Codec:
        if not column.width or column.implied is False:
            return super().create_codec(column, rounding)
        number_format = ImpliedFormat(column.scale, column.width, column.overpunch, self.has_strict_numbers, rounding)
        return create_codec(column, number_format)

    def split(self, line: bytes, section: str) -> list[str]:
        if section == "body":
            return self.split_row(line)[1]
        columns: Sequence[Column] = getattr(self.template, section)
        spans = compute_spans(columns)
        return self._split_line(line, columns, spans, spans[-1][1], allow_short=True, allow_padding=True)

    def split_row(self, line: bytes) -> tuple[Layout, list[str]]:
        for layout in self.template.layouts:
            if self._matches_layout(line, layout):
                spans, width = self._spans[layout], self._widths[layout]
                return layout, self._split_line(line, layout.columns, spans, width, allow_short=self._allows_short_rows)
        raise self.create_layout_error(line.decode(self.template.line_encoding, "backslashreplace"))

    def _matches_layout(self, line: bytes, layout: Layout) -> bool:
        for index, term in layout.indexed_terms:
            field = (self.decode(line) if self._counts_characters else line)[slice(*self._spans[layout][index])]
            if not term.matches(field if isinstance(field, str) else field.decode(self.template.encoding, "replace")):
                return False
        return True

    def _split_line(
        self,
        line: bytes,
        columns: Sequence[Column],
        spans: list[Span],
        width: int,
        *,
        allow_short: bool,
        allow_padding: bool = False,
    ) -> list[str]:
        if not width:  # a single column without a width
            return [self.decode(line, columns[0].name)]
        units = self.decode(line) if self._counts_characters else line
        length = len(units)
        # Only text can lose trailing spaces. A shorter number or date has been truncated.
        is_truncated = any(
            start < length < stop and column.type in NUMERIC_TYPES
            for column, (start, stop) in zip(columns, spans, strict=True)
        )
        is_too_long = length > width and (not allow_padding or units[width:].strip())
        if is_too_long or (length < width and (is_truncated or not allow_short)):
            reason = f"Expected a line of {width} {self._unit} in {self.template.encoding}, but found {length}."
            value = line.decode(self.template.line_encoding, "backslashreplace")
            raise FileError(reason + self._suggest_setting(length, width), kind="line-length", value=value)
        fields = [units[start:stop] for start, stop in spans]
        return [
            field if isinstance(field, str) else self.decode(field, column.name)
            for column, field in zip(columns, fields, strict=True)
        ]

    def _suggest_setting(self, length: int, width: int) -> str:
        return ""

    def join(self, fields: Sequence[str], section: str) -> bytes:
        return b"".join(map(self._pad_field, fields, getattr(self.template, section), strict=True))

    def join_row(self, layout: Layout, fields: Sequence[str]) -> bytes:
        return b"".join(map(self._pad_field, fields, layout.columns, strict=True))

    def find_layout(self, layout: Layout, fields: Sequence[str]) -> Layout | None:
        line = self.join_row(layout, fields)
        return next((candidate for candidate in self.template.layouts if self._matches_layout(line, candidate)), None)

    def _locate_field(self, layout: Layout, column_index: int) -> object:
        return self._spans[layout][column_index]

    def _extract_field(self, layout: Layout, columns: list[pa.Array], other: Layout, column_index: int) -> pa.Array:
        lines = _LineIndex(bytes(self.join_rows(layout, columns)), self)
        return lines.get_column(self._spans[other][column_index], np.arange(len(columns[0])))

    def _pad_field(self, field: str, column: Column) -> bytes:
        data = self.encode(field, column.name)
        length = len(field if self._counts_characters else data)
        if column.width and length > column.width:
            reason = (
                f"The value has {length} {self._unit} in {self.template.encoding}, but the column has {column.width}."
            )
            raise FileError(reason, kind="too-wide", column=column.name, value=field)
        padding = b" " * ((column.width or 0) - length)
        return padding + data if column.type in NUMERIC_TYPES else data + padding

    def split_rows(self, block: bytes) -> list[FieldGroup]:
        require_supported(all(self._widths.values()))
        lines = _LineIndex(self.convert_block_to_utf8(block) if self._counts_characters else block, self)
        if not len(lines.lengths):
            return []
        partition = partition_by_layout(
            self.template.layouts,
            len(lines.lengths),
            lambda layout, column_index, rows: lines.get_column(self._spans[layout][column_index], rows),
        )
        groups = []
        for layout, rows in partition:
            lengths, width, spans = lines.lengths.take(rows), self._widths[layout], self._spans[layout]
            require_supported(lengths.max() <= width)
            if lengths.min() < width:
                require_supported(self._allows_short_rows)
                for column, (start, stop) in zip(layout.columns, spans, strict=True):
                    require_supported(
                        column.type not in NUMERIC_TYPES or not ((lengths > start) & (lengths < stop)).any()
                    )
            groups.append(FieldGroup(layout, [lines.get_column(span, rows) for span in spans], rows))
        return groups

    def join_rows(self, layout: Layout, columns: list[pa.Array]) -> Any:
        width = self._widths[layout]
        require_supported(width and not len(arrays.find_null_rows(columns)))
        columns = [texts.fill_null("") for texts in columns]
        require_supported(all(arrays.find_rows_containing(texts, b"\r\n") is None for texts in columns))
        if self._counts_characters and not all(arrays.is_ascii(arrays.get_bytes(texts)) for texts in columns):
            return self._join_by_characters(layout, columns)
        matrix = np.empty((len(columns[0]), width + len(self.line_break)), np.uint8)
        for texts, column, (start, stop) in zip(columns, layout.columns, self._spans[layout], strict=True):
            if self.template.line_encoding != "utf-8" and not arrays.is_ascii(arrays.get_bytes(texts)):
                texts = arrays.transcode_texts(texts, "utf-8", self.template.encoding)
            lengths = arrays.get_lengths(texts)
            require_supported(lengths.max() <= stop - start)
            if lengths.min() < stop - start:
                texts = (pc.ascii_lpad if column.type in NUMERIC_TYPES else pc.ascii_rpad)(texts, stop - start, " ")
            arrays.view_field(matrix, start, stop - start)[:] = arrays.get_bytes(texts).view(f"V{stop - start}")
        for position, byte in enumerate(self.line_break, width):
            matrix[:, position] = byte
        return matrix.reshape(-1)

    def _join_by_characters(self, layout: Layout, columns: list[pa.Array]) -> Any:
        padded_columns = []
        for texts, column in zip(columns, layout.columns, strict=True):
            require_supported(pc.max(pc.utf8_length(texts)).as_py() <= column.width)
            padded_columns.append(
                (pc.utf8_lpad if column.type in NUMERIC_TYPES else pc.utf8_rpad)(texts, column.width, " ")
            )
        lines = pc.binary_join_element_wise(*padded_columns, self.line_break.decode(), "")
        return self.convert_block_from_utf8(arrays.get_bytes(lines))


class _LineIndex:
    """The start and length of each row of a block, in the protocol's unit."""

    def __init__(self, block: bytes, protocol: FixedWidthProtocol) -> None:
        if not block.endswith((b"\n", b"\r")):
            block += b"\n"
        template = protocol.template
        self._data = data = np.frombuffer(block, np.uint8)
        self._encoding = None if block.isascii() else template.line_encoding
        ends = np.flatnonzero(arrays.find_line_ends(data, has_cr=b"\r" in block))
        starts = np.concatenate([[0], ends[:-1] + 1])
        stops = ends - ((data.take(ends - 1) == CR) & (ends > starts))
        is_blank_byte = arrays.create_byte_set(protocol.blank_bytes + bytes([CR, LF]))
        candidates = np.flatnonzero(is_blank_byte.take(data.take(starts)))
        if len(candidates):
            texts = arrays.slice_texts(data, starts.take(candidates), stops.take(candidates))
            candidates = candidates[arrays.get_lengths(pc.ascii_trim(texts, protocol.blank_bytes.decode())) == 0]
            blank_lines = [line for line in candidates if protocol.is_blank_row(block[starts[line] : stops[line]])]
            starts, stops = np.delete(starts, blank_lines), np.delete(stops, blank_lines)
        self._character_offsets = None
        if self._encoding and template.encoding != template.line_encoding:
            self._character_offsets = np.flatnonzero((data & 0xC0) != 0x80)
            starts, stops = (np.searchsorted(self._character_offsets, offsets) for offsets in (starts, stops))
        self._starts, self.lengths = starts, stops - starts
        self._matrix = None  # of the whole block, if its lines are alike
        stride = int(ends[0]) + 1
        is_uniform = len(data) == stride * len(starts) == stride * len(ends) and (np.diff(starts) == stride).all()
        if self._character_offsets is None and is_uniform and (self.lengths == self.lengths[0]).all():
            self._matrix = data.reshape(-1, stride)

    def get_column(self, span: Span, rows: Indices) -> pa.Array:
        """Return a field of each of `rows` in UTF-8. It is shorter, or empty, where the line ends early."""
        start, stop = span
        if self._matrix is not None and stop <= self.lengths[0]:
            fields = arrays.view_field(self._matrix, start, stop - start)
            fields = fields.copy() if len(rows) == len(fields) else fields[rows]
            texts = arrays.convert_matrix_to_texts(fields.view(np.uint8).reshape(len(rows), -1))
        else:
            line_starts, lengths = self._starts.take(rows), self.lengths.take(rows)
            starts, stops = line_starts + np.minimum(lengths, start), line_starts + np.minimum(lengths, stop)
            if self._character_offsets is not None:
                return arrays.slice_texts(self._data, *map(self._character_offsets.take, (starts, stops)))
            texts = arrays.slice_texts(self._data, starts, stops)
        if self._encoding is None or arrays.is_ascii(arrays.get_bytes(texts)):
            return texts
        if self._encoding != "utf-8":
            return arrays.transcode_texts(texts, self._encoding, "utf-8")
        texts.validate(full=True)
        return texts


class FixedProtocol(FixedWidthProtocol):
    """FIXED: a head line, body lines of one or more layouts, and a tail line."""

    def __init__(self, template: TemplateSpec) -> None:
        super().__init__(template)
        self.add_marker("head", template.head[:1])
        self._allows_short_rows = template.lenient
        self.detects_truncated_lines = not template.lenient
        sections = [*(layout.columns for layout in template.layouts), *filter(None, [template.head, template.tail])]
        widths = {compute_spans(columns)[-1][1] for columns in sections}
        if (not template.line_break or template.blocking_factor > 1) and len(widths) > 1:
            reason = "With line_break='' or a blocking_factor, all records must have one width"
            raise TemplateError(f"{reason}, but they have {', '.join(map(str, sorted(widths)))}. Add filler columns.")
        self._filler_line = b"9" * max(widths)
        self.record_width = 0 if template.line_break else max(widths)

    def read_head(self, next_line: NextLine) -> Iterable[str]:
        return self.split(self.read_next_line(next_line), "head")

    def is_filler(self, line: bytes, columns: Sequence[Column] = ()) -> bool:
        return super().is_filler(line) or (self.template.blocking_factor > 1 and not line.strip(b"9"))

    def create_filler(self, line_count: int) -> bytes:
        return (self._filler_line + self.line_break) * (-line_count % self.template.blocking_factor)

    def _suggest_setting(self, length: int, width: int) -> str:
        if length >= 2 * width and self.template.line_break:
            return " If the file has no line breaks, set line_break (lineBreak) to ''."
        if length < width and not self.template.lenient:
            return " If lines omit their trailing spaces, set lenient (relationReadRowCompatibility)."
        return ""
