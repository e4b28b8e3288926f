"""Vectorized splitting of a block of delimited lines, with or without CSV's quoting."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.arrays import (
    CR,
    Bytes,
    FastPathUnsupported,
    Indices,
    Mask,
    create_byte_set,
    find_line_ends,
    get_lengths,
    require_supported,
    slice_texts,
)

QUOTE = ord('"')
_MAX_STRAY_QUOTES = 32  # in a block, beyond which one vectorized pass is faster than visiting each


class FieldIndex:
    """The byte range of every field. `first_fields` and `field_counts` have an element for each line."""

    def __init__(self, block: bytes, separator: int, *, is_quoted: bool = False) -> None:
        if not block.endswith((b"\n", b"\r")):
            block += b"\n"
        self._data = data = np.frombuffer(block, np.uint8)
        self._separator = separator
        is_delimiter = find_line_ends(data, has_cr=(has_cr := b"\r" in block))
        is_delimiter |= data == separator
        self._quote_count = 0
        if is_quoted and b'"' in block:
            is_quote = data == QUOTE
            self._quote_count = int(np.count_nonzero(is_quote))
            is_delimiter &= ~_mask_quoted_text(data, is_quote, is_delimiter, separator)
            require_supported(is_delimiter[-1])
        self._stops = stops = np.flatnonzero(is_delimiter)
        self._starts = np.empty_like(stops)
        self._starts[0] = 0
        np.add(stops[:-1], 1, out=self._starts[1:])
        last_fields = np.flatnonzero(data.take(stops) != separator)
        self.field_counts = np.diff(last_fields, prepend=-1)
        self.first_fields = last_fields - self.field_counts + 1
        self._line_starts, self._line_stops = self._starts.take(self.first_fields), stops.take(last_fields)
        if has_cr:
            self._line_stops -= (data.take(self._line_stops - 1) == CR) & (self._line_stops > self._line_starts)
            stops[last_fields] = self._line_stops

    def find_empty_lines(self, blank_bytes: bytes) -> Indices:
        """Return the indices of the lines that contain only separators and `blank_bytes`."""
        ignored = blank_bytes + bytes([self._separator]) + b"\r\n"
        candidates = np.flatnonzero(create_byte_set(ignored).take(self._data.take(self._line_starts)))
        lines = slice_texts(self._data, self._line_starts.take(candidates), self._line_stops.take(candidates))
        return candidates[get_lengths(pc.ascii_trim(lines, ignored.decode())) == 0] if len(lines) else candidates

    def remove_lines(self, line_indices: Indices) -> None:
        if len(line_indices):
            self.first_fields = np.delete(self.first_fields, line_indices)
            self.field_counts = np.delete(self.field_counts, line_indices)

    def get_column(self, field_index: Any, lines: Indices | None = None) -> pa.Array:
        """Return one field of each of `lines`, by default all. It is empty where a line is too short."""
        first_fields = self.first_fields if lines is None else self.first_fields.take(lines)
        field_counts = self.field_counts if lines is None else self.field_counts.take(lines)
        if (is_present := field_counts > field_index).all():
            fields = first_fields + field_index
            return slice_texts(self._data, self._starts.take(fields), self._stops.take(fields))
        fields = first_fields + field_index * is_present
        starts = self._starts.take(fields)
        return slice_texts(self._data, starts, np.where(is_present, self._stops.take(fields), starts))

    def remove_quoting(self) -> None:
        """Narrow each quoted field to its content, and collapse the doubled quotes in it."""
        if not self._quote_count:
            return
        data = self._data
        openings, first_bytes = _skip_padding(data, self._starts, 1, self._separator)
        is_quoted = first_bytes == QUOTE
        fields: Any = slice(None) if is_quoted.all() else np.flatnonzero(is_quoted)
        openings = openings[fields]
        closings, last_bytes = _skip_padding(data, self._stops[fields] - 1, -1, self._separator)
        require_supported((last_bytes == QUOTE).all() and (closings > openings).all())
        self._starts[fields], self._stops[fields] = openings + 1, closings
        if self._quote_count == 2 * len(openings):
            return
        is_inner_quote = data == QUOTE
        is_inner_quote[openings] = is_inner_quote[closings] = False
        inner_quotes = np.flatnonzero(is_inner_quote)
        owners = np.searchsorted(self._stops, inner_quotes, "right")
        is_escaped = is_quoted.take(owners)  # a quote in an unquoted field is data
        inner_quotes, owners = inner_quotes[is_escaped], owners[is_escaped]
        require_supported(np.array_equal(inner_quotes[0::2] + 1, inner_quotes[1::2]))
        if len(inner_quotes):
            self._data = np.frombuffer(_delete_bytes(data, inner_quotes[0::2]), np.uint8)
            deleted_counts = np.repeat(
                np.arange(len(owners) // 2 + 1), np.diff(owners[0::2], prepend=0, append=len(is_quoted))
            )
            self._stops -= deleted_counts
            self._starts[1:] -= deleted_counts[:-1]


def _mask_quoted_text(data: Bytes, is_quote: Mask, is_delimiter: Mask, separator: int) -> Mask:
    """Mark the bytes inside quoted fields. Quotes that are data are cleared in `is_quote`."""
    is_inside = _compute_parity(is_quote)
    cannot_open = is_quote.copy()
    cannot_open[0] = False
    cannot_open[1:] &= ~(is_delimiter[:-1] | is_quote[:-1])
    if not (false_openings := cannot_open & is_inside).any():
        return is_inside
    # Each stray quote inverts the parity after it, so the search alternates between the two.
    candidates, position = [false_openings, cannot_open ^ false_openings], 0
    for _ in range(_MAX_STRAY_QUOTES):
        position += int(candidates[0][position:].argmax())
        if not candidates[0][position]:
            return _compute_parity(is_quote)
        if int(data[position - 1]) in b" 	" and _is_at_field_start(data, np.array([position]), separator)[0]:
            position += 1
        else:
            while is_quote[position]:
                is_quote[position] = False
                candidates.reverse()
                position += 1
    boundaries = find_quote_boundaries(data, np.flatnonzero(data == QUOTE), separator)
    is_quote[:] = False
    is_quote[boundaries] = True
    return _compute_parity(is_quote)


def _compute_parity(mask: Mask) -> Mask:
    """A cumulative XOR, 64 elements at a time."""
    words = np.zeros(-(-len(mask) // 64), "<u8")
    bits = np.packbits(mask, bitorder="little")
    words.view(np.uint8)[: len(bits)] = bits
    for shift in 1, 2, 4, 8, 16, 32:
        words ^= words << shift
    words[1:] ^= -np.bitwise_xor.accumulate(words >> 63)[:-1]
    return np.unpackbits(words.view(np.uint8), count=len(mask), bitorder="little").view(np.bool_)


def find_quote_boundaries(data: Bytes, quotes: Indices, separator: int) -> Indices:
    """Return the positions among `quotes` that open and close quoted text, alternately. `data` ends in a line break."""
    # A run of quotes changes the state only if its length is odd. At the start of a field it toggles the state.
    # Elsewhere it closes a quoted field or is data, as in 5" pipe, and either way the state after it is outside.
    is_adjacent = np.diff(quotes, prepend=-2) == 1
    run_starts = np.flatnonzero(~is_adjacent)
    positions = quotes.take(run_starts.compress(np.diff(run_starts, append=len(quotes)) & 1))
    is_toggle = _is_at_field_start(data, positions, separator)
    toggle_counts = np.cumsum(is_toggle, dtype=np.int32)
    is_inside = (toggle_counts - np.maximum.accumulate(toggle_counts * ~is_toggle)) & 1
    return positions.compress(np.diff(is_inside, prepend=0) != 0)


def _is_at_field_start(data: Bytes, positions: Indices, separator: int) -> Mask:
    _, previous_bytes = _skip_padding(data, positions - 1, -1, separator)  # position -1 is the final line break
    return (previous_bytes == separator) | (previous_bytes == ord("\n")) | (previous_bytes == CR)


def _skip_padding(data: Bytes, positions: Indices, step: int, separator: int) -> tuple[Indices, Bytes]:
    """Move each position past spaces and tabs. Return the new positions, and the bytes at them."""
    tab = ord(" ") if separator == ord("\t") else ord("\t")
    values = data.take(positions)
    pending = np.flatnonzero((values == ord(" ")) | (values == tab))
    positions = positions.copy() if len(pending) else positions
    for _ in range(1024):
        if not len(pending):
            return positions, values
        positions[pending] = moved = positions.take(pending) + step
        values[pending] = moved_values = data.take(moved)
        pending = pending.compress((moved_values == ord(" ")) | (moved_values == tab))
    raise FastPathUnsupported


def _delete_bytes(data: Bytes, positions: Indices) -> bytes:
    marked = data.copy()
    marked[positions] = 0xFF  # never part of UTF-8
    return marked.tobytes().replace(b"\xff", b"")
