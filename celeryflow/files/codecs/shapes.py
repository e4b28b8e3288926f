"""Vectorized parsing by shape.

A text's shape is the text with every digit replaced by 0. A column has few distinct shapes, so the scalar grammar
validates each shape once, and numpy extracts the digits of all the rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from celeryflow.files.arrays import Indices, create_texts, get_bytes, get_offsets


class Shapes:
    """`distinct` lists the shapes of `texts`. Nulls have the shape "", or with `skip_nulls` are left out."""

    def __init__(self, texts: pa.Array, *, skip_nulls: bool = False) -> None:
        self.data = get_bytes(texts)
        self.offsets = get_offsets(texts) - get_offsets(texts)[0]
        if skip_nulls and texts.null_count:
            self.offsets = self.offsets[np.append(True, self.offsets[1:] > self.offsets[:-1])]
        self.row_count = len(self.offsets) - 1
        self._digits = self.data - ord("0")
        self._digits *= (self._digits < 10).view(np.uint8)
        masked = self.data - self._digits
        self._width = width = int(self.offsets[min(1, self.row_count)])
        self.indices: Indices | None = None  # into `distinct`, unless there is only one shape
        if (np.diff(self.offsets) == width).all() and (masked[width:] == masked[: len(masked) - width]).all():
            self.distinct = [masked[:width].tobytes().decode()]
        else:
            encoded = create_texts(self.offsets, masked).dictionary_encode()
            self.distinct, self.indices = encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp)

    def expand(self, values_by_shape: Sequence[Any], dtype: DTypeLike) -> Any:
        """Return each row's value, given each shape's."""
        if self.indices is None or len(set(values_by_shape)) == 1:
            return np.full(self.row_count, values_by_shape[0], dtype)
        return np.array(values_by_shape, dtype).take(self.indices)

    def expand_texts(self, texts_by_shape: Sequence[str]) -> pa.Array | str:
        if len(set(texts_by_shape)) == 1:
            return texts_by_shape[0]
        return pa.array(texts_by_shape, pa.string()).take(self.indices)

    def read_integers(self, spans_by_shape: Sequence[tuple[int, int]]) -> Any:
        """Parse the digits in one span of each row, given each shape's span. An empty span gives 0."""
        widths = [stop - start for start, stop in spans_by_shape]
        values = np.zeros(self.row_count, np.int32)
        if self.indices is None:
            matrix = self._digits.reshape(self.row_count, self._width)
            for position in range(*spans_by_shape[0]):
                values *= 10
                values += matrix[:, position]
            return values
        stops = self.offsets[:-1] + self.expand([stop for _, stop in spans_by_shape], np.intp)
        for distance in range(max(widths), 0, -1):
            digits = self._digits.take(stops - distance, mode="clip")
            if distance > min(widths):
                digits *= self.expand([width >= distance for width in widths], np.uint8)
            values *= 10
            values += digits
        return values
