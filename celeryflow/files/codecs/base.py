"""Conversion between one column's values and their text."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.arrays import (
    FAST_PATH_ERRORS,
    FastPathUnsupported,
    Mask,
    get_bytes,
    merge_by_mask,
    reject_rows,
    replace_empty_with_null,
    require_supported,
)
from celeryflow.files.columns import WHITESPACE, Column
from celeryflow.files.errors import FileError

type Values = pa.Array | Sequence[Any]


def convert_to_list(values: Values, column_name: str) -> Sequence[Any]:
    if not isinstance(values, pa.Array):
        return values
    try:
        if pa.types.is_time64(values.type):
            values = values.cast(pa.time64("us"))  # to_pylist would drop nanoseconds
        return values.to_pylist()  # type: ignore[no-any-return]
    except (ValueError, OverflowError) as error:
        raise FileError(f"A value exceeds the supported precision or range: {error}", column=column_name) from None


def filter_values(values: Values, mask: Mask) -> Values:
    assert len(values) == len(mask)
    return values.filter(mask) if isinstance(values, pa.Array) else list(compress(values, mask.tobytes()))


def trim_fields(fields: pa.Array) -> pa.Array:
    """Trim whitespace, and replace empty fields with nulls."""
    has_whitespace = get_bytes(fields).min(initial=0xFF) <= 0x20
    return replace_empty_with_null(pc.ascii_trim(fields, WHITESPACE) if has_whitespace else fields)


class Codec:
    """`parse_text` and `format_value` define a type, one value at a time.

    `parse_array`, `format_array` and `format_list` are vectorized. They give the same result or raise one of
    FAST_PATH_ERRORS.
    """

    arrow_type: pa.DataType
    python_type: type
    null_text = ""
    trims_fields = True

    def __init__(self, column: Column) -> None:
        self.column = column
        self.default = None
        if default := (column.default or "").strip(WHITESPACE):
            self.default = self.parse_literal(default)

    def parse_text(self, text: str) -> Any:
        raise NotImplementedError

    def format_value(self, value: Any) -> str:
        raise NotImplementedError

    def parse_array(self, texts: pa.Array) -> pa.Array:
        raise FastPathUnsupported

    def format_array(self, values: pa.Array) -> pa.Array:
        raise FastPathUnsupported

    def format_list(self, values: Sequence[Any]) -> pa.Array:
        """Format values that are None or of exactly `python_type`."""
        return self.format_array(self.convert_to_arrow(values))

    def parse_literal(self, text: str) -> Any:
        """Parse text from a caller or a template, which need not be in the file's format."""
        return self.parse_text(text)

    def convert_to_arrow(self, values: Sequence[Any]) -> pa.Array:
        return pa.array(values, self.arrow_type)

    def convert_to_python(self, texts: pa.Array, values: pa.Array) -> list[Any]:
        return values.to_pylist()  # type: ignore[no-any-return]

    def convert_losslessly(self, texts: pa.Array, values: pa.Array) -> Values:
        """Return an Arrow array if it holds all that `convert_to_python` would, and otherwise that list."""
        return values

    def create_error(self, reason: str, value: object, kind: str = "bad-value") -> FileError:
        return FileError(reason, kind=kind, column=self.column.name, value=value)

    def create_type_error(self, value: object, expected: str) -> FileError:
        return self.create_error(f"A {self.column.type} column takes {expected}, not {type(value).__name__}.", value)

    def read_field(self, field: str) -> Any:
        text = field.strip(WHITESPACE) if self.trims_fields else field
        if text:
            return self.parse_text(text)
        self._check_nullable()
        return None

    def write_field(self, value: Any) -> str:
        if isinstance(value, str):
            text = value.strip(WHITESPACE)
            value = self.parse_literal(text) if text else None
        if value is None:
            value = self.default
        if value is not None:
            return self.format_value(value)
        self._check_nullable()
        return self.null_text

    def read_column(self, fields: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Return the trimmed texts of `fields`, and their values."""
        texts = trim_fields(fields) if self.trims_fields else fields
        try:
            require_supported(not (texts.null_count and self.column.required))
            return texts, self.parse_array(texts)
        except FAST_PATH_ERRORS as error:
            unsupported = error.rows if isinstance(error, FastPathUnsupported) else None
        if unsupported is None or unsupported.all():
            return texts, self._read_each(fields)
        scalar_values = self._read_each(fields.filter(unsupported))  # first, since it may widen `arrow_type`
        _, vector_values = self.read_column(fields.filter(~unsupported))
        return texts, merge_by_mask(unsupported, scalar_values.cast(vector_values.type), vector_values)

    def write_column(self, values: Values) -> pa.Array:
        """Return the field for each value. A null stands for an empty field."""
        try:
            if not isinstance(values, pa.Array):
                texts = self._format_exact_types(values)
            else:
                texts = values.cast(pa.string()) if values.type == pa.null() else self.format_array(values)
            null_text = self.write_field(None) if texts.null_count else ""
            return texts.fill_null(null_text) if null_text else texts
        except FAST_PATH_ERRORS as error:
            unsupported = error.rows if isinstance(error, FastPathUnsupported) else None
        if unsupported is None or unsupported.all():
            return self._write_each(values)
        scalar_texts = self._write_each(filter_values(values, unsupported))
        return merge_by_mask(unsupported, scalar_texts, self.write_column(filter_values(values, ~unsupported)))

    def _read_each(self, fields: pa.Array) -> pa.Array:
        encoded = fields.fill_null("").dictionary_encode()
        return self.convert_to_arrow(list(map(self.read_field, encoded.dictionary.to_pylist()))).take(encoded.indices)

    def _write_each(self, values: Values) -> pa.Array:
        return pa.array(list(map(self.write_field, convert_to_list(values, self.column.name))), pa.string())

    def _format_exact_types(self, values: Sequence[Any]) -> pa.Array:
        # Arrow would convert other types silently: a float to an int, a datetime to a date.
        exact_types = {self.python_type, type(None)}
        if not exact_types.issuperset(map(type, values)):
            reject_rows(np.array([type(value) not in exact_types for value in values]))
        return self.format_list(values)

    def _check_nullable(self) -> None:
        if self.column.required:
            raise self.create_error("A value is required, but the field is empty.", None, "required-missing")
