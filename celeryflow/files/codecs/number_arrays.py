"""Vectorized conversion between number texts, int64 units and Arrow decimals."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.arrays import (
    compute_offsets,
    create_texts,
    get_validity,
    has_only_digits,
    reject_rows,
    require_supported,
    to_mask,
)
from celeryflow.files.codecs.number_formats import (
    MAX_INT64_DIGITS,
    NumberFormat,
    ParsedNumber,
)
from celeryflow.files.codecs.shapes import Shapes

MAX_DIGITS = 38  # on each side of the point, so that Arrow's widest decimal holds any mix of values
WIDEST_DECIMAL = pa.decimal256(2 * MAX_DIGITS, MAX_DIGITS)

_NULL_SHAPE = ParsedNumber(is_negative=False, digits="", scale=0)


class NumberArray:
    """The signs, digits and scales of an array of texts. Exponents and invalid texts are left to the scalar path."""

    def __init__(self, texts: pa.Array, number_format: NumberFormat) -> None:
        self._shapes = shapes = Shapes(texts)
        matches = [_match_shape(number_format, shape) for shape in shapes.distinct]
        if None in matches:
            reject_rows(shapes.expand([match is None for match in matches], np.bool_))
        self.numbers = [match for match in matches if match]
        self.max_scale = max(number.scale for number in self.numbers)
        self.max_integer_digits = max(len(number.digits) - number.scale for number in self.numbers)
        offsets = compute_offsets(shapes.expand([len(number.digits) for number in self.numbers], np.int32))
        data = np.frombuffer(number_format.extract_digits(shapes.data), np.uint8)
        self._validity = get_validity(texts)
        self._digits = create_texts(offsets, data, self._validity)
        if any(is_grouped := [number.is_grouped for number in self.numbers]):
            reject_rows(shapes.expand(is_grouped, np.bool_) & (data.take(offsets[:-1], mode="clip") == ord("0")))

    def get_scales(self) -> Any:
        return self._shapes.expand([number.scale for number in self.numbers], np.uint8)

    def convert_to_decimals(self, decimal_type: pa.DataType) -> pa.Array:
        shifts = [decimal_type.scale - number.scale for number in self.numbers]
        if self.max_integer_digits + decimal_type.scale > MAX_INT64_DIGITS or decimal_type.precision > MAX_DIGITS:
            units = self._add_sign_and_suffix(["0" * shift for shift in shifts])
            return units.cast(_get_integer_type(decimal_type)).view(decimal_type)
        units = self._digits.cast(pa.int64())
        factors = [
            (-1 if number.is_negative else 1) * 10**shift for number, shift in zip(self.numbers, shifts, strict=True)
        ]
        if set(factors) != {1}:
            units = pc.multiply(units, self._shapes.expand(factors, np.int64))
        return convert_units(units, decimal_type)

    def convert_to_plain_texts(self) -> pa.Array:
        """Return texts that `Decimal` and Arrow parse, each with its own scale."""
        return self._add_sign_and_suffix([f"E-{number.scale}" for number in self.numbers])

    def _add_sign_and_suffix(self, suffixes: list[str]) -> pa.Array:
        signs = self._shapes.expand_texts(["-" * number.is_negative for number in self.numbers])
        return pc.binary_join_element_wise(signs, self._digits, self._shapes.expand_texts(suffixes), "")


@lru_cache(maxsize=4096)
def _match_short_shape(number_format: NumberFormat, shape: str) -> ParsedNumber | None:
    number = number_format.match_text(shape) if shape else _NULL_SHAPE
    if not number or number.exponent is not None:
        return None
    return number if max(number.scale, len(number.digits) - number.scale) <= MAX_DIGITS else None


def _match_shape(number_format: NumberFormat, shape: str) -> ParsedNumber | None:
    return _match_short_shape(number_format, shape) if len(shape) <= 4 * MAX_DIGITS else None


def parse_plain_integers(texts: pa.Array) -> pa.Array | None:
    if has_only_digits(texts, or_bytes=b"-"):  # Arrow would accept 0x10
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.int64())
    return None


def _get_integer_type(decimal_type: pa.DataType) -> pa.DataType:
    return (pa.decimal128 if pa.types.is_decimal128(decimal_type) else pa.decimal256)(decimal_type.precision, 0)


def convert_units(units: pa.Array, decimal_type: pa.DataType) -> pa.Array:
    return units.cast(pa.decimal128(MAX_DIGITS, 0)).view(decimal_type)


def extract_units(values: pa.Array) -> tuple[pa.Array, int]:
    """Return integers or decimals as int64 multiples of 10**-scale, and the scale."""
    if pa.types.is_integer(values.type):
        return values.cast(pa.int64()), 0
    require_supported(pa.types.is_decimal(values.type) and 0 <= values.type.scale <= MAX_DIGITS)
    scale = values.type.scale
    if not pa.types.is_decimal128(values.type):
        values = values.cast(pa.decimal128(MAX_DIGITS, scale))
    units = values.view(pa.decimal128(MAX_DIGITS, 0))
    try:
        return units.cast(pa.int64()), scale
    except pa.ArrowInvalid:
        reject_rows(to_mask(pc.greater(pc.abs(units), pa.scalar(2**63 - 1, units.type))))
        raise
