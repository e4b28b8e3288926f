"""Vectorized selection of each row's layout."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.arrays import Indices, Mask, get_bytes, is_ascii, require_supported, to_mask
from celeryflow.files.codecs.base import trim_fields
from celeryflow.files.columns import Layout, Term


class FieldGroup(NamedTuple):
    """The rows of a block that have one layout and one field count, as a string array for each column."""

    layout: Layout
    fields: Sequence[pa.Array]
    row_indices: Indices | None  # in the block, or None for all rows


def evaluate_term(term: Term, fields: pa.Array) -> Mask:
    """Vectorized `Term.matches`."""
    if term.stop is None:
        return to_mask(pc.equal(trim_fields(fields), term.literal))
    if is_ascii(get_bytes(fields)):  # much faster than counting characters
        return to_mask(
            pc.equal(pc.binary_slice(fields.view(pa.binary()), term.start, term.stop), term.literal.encode())
        )
    return to_mask(pc.equal(pc.utf8_slice_codeunits(fields, term.start, term.stop), term.literal))


def partition_by_layout(
    layouts: Sequence[Layout], row_count: int, read_field: Callable[[Layout, int, Indices], pa.Array]
) -> Iterator[tuple[Layout, Indices]]:
    """Yield each layout with the indices of its rows. `read_field(layout, column_index, rows)` extracts a column."""
    remaining = np.arange(row_count)
    for layout in layouts:
        is_match = np.ones(len(remaining), np.bool_)
        for column_index, term in layout.indexed_terms:
            is_match &= evaluate_term(term, read_field(layout, column_index, remaining))
        if is_match.all():
            yield layout, remaining
            return
        if is_match.any():
            yield layout, remaining.compress(is_match)
            remaining = remaining.compress(~is_match)
    require_supported(False)
