"""Arrow string arrays as raw bytes, for the vectorized paths."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type Bytes = NDArray[np.uint8]
type Mask = NDArray[np.bool_]
type Indices = NDArray[Any]

LF, CR = 10, 13

# glibc returns freed memory to the kernel above twice the largest block that it has freed. Freeing a large block once
# stops it from doing so after each block of lines, which would cost a fifth of the reading time in page faults.
np.empty(1 << 24, np.uint8)


class FastPathUnsupported(Exception):
    """A vectorized path cannot handle its input, so the scalar path must. `rows`, if given, marks the values."""

    def __init__(self, rows: Mask | None = None) -> None:
        self.rows = rows


FAST_PATH_ERRORS = (FastPathUnsupported, pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError, OverflowError)


def require_supported(condition: object) -> None:
    if not condition:
        raise FastPathUnsupported


def reject_rows(is_unsupported: Mask) -> None:
    """Send the marked values, and only those, to the scalar path."""
    if is_unsupported.any():
        raise FastPathUnsupported(is_unsupported)


def get_offsets(texts: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, texts.offset * 4)


def get_lengths(texts: pa.Array) -> NDArray[np.int32]:
    offsets = get_offsets(texts)
    return offsets[1:] - offsets[:-1]


def get_bytes(texts: pa.Array) -> Bytes:
    """Return the concatenated texts without copying."""
    offsets = get_offsets(texts)
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def get_validity(values: pa.Array) -> Mask | None:
    return to_mask(values.is_valid()) if values.null_count else None


def to_mask(booleans: pa.Array) -> Mask:
    mask: Mask = (booleans.fill_null(False) if booleans.null_count else booleans).to_numpy(zero_copy_only=False)
    return mask


def count_byte(data: Bytes, byte: int) -> int:
    return int(np.count_nonzero(data == byte))


def is_ascii(data: Bytes) -> bool:
    return bool(data.max(initial=0) < 128)


def has_only_digits(texts: pa.Array, *, or_bytes: bytes = b"") -> bool:
    data = get_bytes(texts)
    is_allowed = (data - ord("0")) < 10
    for byte in or_bytes:
        is_allowed |= data == byte
    return bool(is_allowed.all())


def create_byte_set(members: bytes) -> Mask:
    """Return a lookup table that is true at each byte in `members`."""
    table = np.zeros(256, np.bool_)
    table[list(members)] = True
    return table


def find_rows_containing(texts: pa.Array, members: bytes) -> Mask | None:
    """Mark the texts that contain any byte in `members`. Return None if none does."""
    data = get_bytes(texts)
    is_member = data == members[0]
    for byte in members[1:]:
        is_member |= data == byte
    if not is_member.any():
        return None
    offsets, rows = get_offsets(texts), np.zeros(len(texts), np.bool_)
    rows[np.searchsorted(offsets, np.flatnonzero(is_member) + offsets[0], "right") - 1] = True
    return rows


def create_texts(offsets: Indices, data: Any, validity: Mask | None = None) -> pa.Array:
    bitmap = None if validity is None else pa.py_buffer(np.packbits(validity, bitorder="little"))
    buffers = [bitmap, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def compute_offsets(lengths: Indices) -> NDArray[np.int32]:
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def slice_texts(data: Bytes, starts: Indices, stops: Indices) -> pa.Array:
    """Copy ascending, disjoint byte ranges of `data` into a string array."""
    if not len(starts):
        return pa.array([], pa.string())
    # Every other element of this array is a range, and the ones between are the gaps.
    offsets = np.empty(2 * len(starts), np.int32)
    offsets[0::2], offsets[1::2] = starts, stops
    return pc.take(create_texts(offsets, data), np.arange(0, len(offsets), 2, dtype=np.int32), boundscheck=False)


def convert_matrix_to_texts(matrix: Bytes) -> pa.Array:
    row_count, width = matrix.shape
    return create_texts(np.arange(0, (row_count + 1) * width, width, dtype=np.int32), matrix.reshape(-1))


def repeat_bytes(row: bytes, row_count: int) -> Bytes:
    """Return a writable matrix in which every row is `row`."""
    return np.frombuffer(bytearray(row) * row_count, np.uint8).reshape(row_count, len(row))


def view_field(matrix: Bytes, start: int, width: int) -> NDArray[np.void]:
    """View adjacent bytes of each row as one item, which numpy copies far faster than single bytes."""
    return matrix[:, start : start + width].view(f"V{width}")[:, 0]


def replace_empty_with_null(texts: pa.Array) -> pa.Array:
    validity = get_lengths(texts) > 0
    if texts.null_count:
        validity &= to_mask(texts.is_valid())
    return texts if validity.all() else create_texts(get_offsets(texts), texts.buffers()[2] or b"", validity)


def insert_null_texts(texts: pa.Array, validity: Mask | None) -> pa.Array:
    """Place `texts` at the true positions of `validity`, and nulls at the others."""
    if validity is None:
        return texts
    return create_texts(get_offsets(texts).take(compute_offsets(validity)), texts.buffers()[2] or b"", validity)


def invert_permutation(index_groups: Sequence[Indices]) -> Indices:
    """Return the order that restores concatenated groups of rows to the positions in `index_groups`."""
    positions = np.concatenate(index_groups)
    order = np.empty(len(positions), np.int32)
    order[positions] = np.arange(len(positions), dtype=np.int32)
    return order


def merge_by_mask(mask: Mask, where_true: pa.Array, where_false: pa.Array) -> pa.Array:
    """Invert the partition of an array by `mask`."""
    order = invert_permutation([np.flatnonzero(mask), np.flatnonzero(~mask)])
    return pa.concat_arrays([where_true, where_false]).take(order)


def find_line_ends(data: Bytes, *, has_cr: bool) -> Mask:
    """Mark the last byte of each LF, CRLF or CR."""
    is_end: Mask = data == LF
    if has_cr:
        is_lone_cr = data == CR
        is_lone_cr[:-1] &= ~is_end[1:]
        is_end |= is_lone_cr
    return is_end


def transcode_texts(texts: pa.Array, source_encoding: str, target_encoding: str) -> pa.Array:
    """Convert texts between encodings that extend ASCII. A character split between two texts raises UnicodeError."""
    lines = get_bytes(pc.binary_join_element_wise(texts, "\n", ""))
    transcoded = str(lines.data, source_encoding).encode(target_encoding)
    data = np.frombuffer(transcoded, np.uint8)
    stops = np.flatnonzero(data == LF)
    require_supported(len(stops) == len(texts))
    return slice_texts(data, np.concatenate([[0], stops[:-1] + 1]), stops)


def find_null_rows(columns: Iterable[pa.Array]) -> Indices:
    """Return the indices of the rows whose fields are all null or empty."""
    is_null: Any = np.True_
    for texts in columns:
        is_null = is_null & (pc.binary_length(texts).fill_null(0).to_numpy() == 0)
        if not is_null.any():
            break
    return np.flatnonzero(is_null)
