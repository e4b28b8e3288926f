"""Integers, exact decimals and floats, in any `NumberFormat`."""

import math
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.arrays import (
    FAST_PATH_ERRORS,
    get_validity,
    has_only_digits,
    insert_null_texts,
    merge_by_mask,
    reject_rows,
    replace_empty_with_null,
    require_supported,
    to_mask,
)
from celeryflow.files.codecs.base import Codec, Values
from celeryflow.files.codecs.number_arrays import (
    MAX_DIGITS,
    NumberArray,
    convert_units,
    extract_units,
    parse_plain_integers,
)
from celeryflow.files.codecs.number_formats import (
    EXACT,
    MAX_INT64_DIGITS,
    PLAIN_FORMAT,
    ExplicitFormat,
    ImpliedFormat,
    NumberFormat,
    ParsedNumber,
)
from celeryflow.files.codecs.shapes import Shapes
from celeryflow.files.columns import Column
from celeryflow.files.errors import FileError


class NumberCodec(Codec):
    null_text = "0"

    def __init__(self, column: Column, number_format: NumberFormat) -> None:
        self._format = number_format
        self._is_implied = isinstance(number_format, ImpliedFormat)
        if isinstance(number_format, ImpliedFormat):
            self.trims_fields = not number_format.is_strict
            if self.null_text or number_format.width:
                self.null_text = number_format.format_number(Decimal(0))
        super().__init__(column)

    def convert_to_decimal(self, value: Any) -> Decimal:
        """Convert a caller's value exactly."""
        if isinstance(value, np.integer):
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, int | Decimal):
            hint = "an int or a Decimal (floats are not exact)" if isinstance(value, float) else "an int or a Decimal"
            raise self.create_type_error(value, hint)
        if not (number := Decimal(value)).is_finite():
            raise self.create_error("The value is not a finite number.", value)
        return number

    def convert_from_decimal(self, number: Decimal) -> Any:
        """Convert to this column's type, or raise if it cannot hold `number`."""
        raise NotImplementedError

    def parse_text(self, text: str) -> Any:
        if not (number := self._format.parse_number(text)):
            raise self.create_error(f"This is not a number. {self._format.describe_mismatch(text)}", text)
        return self._convert_parsed(number, text)

    def parse_literal(self, text: str) -> Any:
        """Accept the plain notation and the template's, unless they disagree."""
        formats = [PLAIN_FORMAT] if self._is_implied else [PLAIN_FORMAT, self._format]
        numbers = [number for number_format in formats if (number := number_format.parse_number(text))]
        if not numbers:
            raise self.create_error(f"This is not a number. {formats[-1].describe_mismatch(text)}", text)
        first, last = numbers[0].convert_to_decimal(), numbers[-1].convert_to_decimal()
        if first != last:
            raise self.create_error(f"The text is ambiguous: {first} or {last}. Pass a Decimal or an int.", text)
        return self._convert_parsed(numbers[0], text)

    def _convert_parsed(self, number: ParsedNumber, text: str) -> Any:
        return self.convert_from_decimal(number.convert_to_decimal())

    def _format_number(self, value: Any, number_format: NumberFormat) -> str:
        number = self.convert_to_decimal(value)
        self.convert_from_decimal(number)
        try:
            return number_format.format_number(number)
        except FileError as error:
            raise self.create_error(error.reason, value) from None

    def _format_exact_array(self, values: pa.Array) -> pa.Array:
        units, scale = extract_units(values)
        return insert_null_texts(self._format.format_units(units.drop_null().to_numpy(), scale), get_validity(units))


class IntegerCodec(NumberCodec):
    """Integers are often identifiers, so they are written without grouping or a currency symbol."""

    python_type = int

    def __init__(self, column: Column, number_format: NumberFormat) -> None:
        self.arrow_type = pa.int32() if column.type == "Integer" else pa.int64()
        self._limit = 1 << (self.arrow_type.bit_width - 1)
        super().__init__(column, number_format)

    def convert_from_decimal(self, number: Decimal) -> int:
        if not -self._limit <= number < self._limit:
            raise self.create_error(f"The value is out of range for {self.column.type}. Use a wider type.", str(number))
        if number != int(number):
            raise self.create_error("This is not an integer. Make the column a BigDecimal.", str(number))
        return int(number)

    def _convert_parsed(self, number: ParsedNumber, text: str) -> Any:
        # Spreadsheets round a long identifier to 1.23457E+11, and "1.000" may be a thousand.
        if number.has_decimal_separator or number.exponent is not None:
            reason = "This is not an integer. Make the column a BigDecimal, or set grouping_separator."
            raise self.create_error(reason, text)
        return super()._convert_parsed(number, text)

    def format_value(self, value: Any) -> str:
        if self._is_implied:
            return self._format_number(value, self._format)
        return str(self.convert_from_decimal(self.convert_to_decimal(value)))

    def parse_array(self, texts: pa.Array) -> pa.Array:
        if not self._format.integer_scale and (integers := parse_plain_integers(texts)) is not None:
            return integers.cast(self.arrow_type)
        array = NumberArray(texts, self._format)
        require_supported(not any(number.has_decimal_separator for number in array.numbers))
        require_supported(array.max_integer_digits + array.max_scale <= MAX_DIGITS)
        decimals = array.convert_to_decimals(pa.decimal128(MAX_DIGITS, array.max_scale))
        return decimals.cast(self.arrow_type)  # raises if a fraction would be lost

    def format_array(self, values: pa.Array) -> pa.Array:
        require_supported(pa.types.is_integer(values.type))
        values = values.cast(self.arrow_type)
        return self._format_exact_array(values) if self._is_implied else values.cast(pa.string())


class DecimalCodec(NumberCodec):
    python_type = Decimal

    def __init__(self, column: Column, number_format: NumberFormat) -> None:
        # The type only widens, so a file whose amounts have a fixed scale has one schema.
        self.arrow_type = pa.decimal128(MAX_DIGITS, column.scale)
        self._integer_digits = 0
        super().__init__(column, number_format)

    def convert_from_decimal(self, number: Decimal) -> Decimal:
        if number.adjusted() >= MAX_DIGITS or _get_scale(number) > MAX_DIGITS:
            reason = f"A decimal may have at most {MAX_DIGITS} digits on each side of its point."
            raise self.create_error(reason, str(number))
        return number

    def format_value(self, value: Any) -> str:
        return self._format_number(value, self._format)

    def convert_to_arrow(self, values: Sequence[Any]) -> pa.Array:
        numbers = [value for value in values if value is not None]
        integer_digits = max((number.adjusted() + 1 for number in numbers), default=0)
        self._widen_type(integer_digits, max(map(_get_scale, numbers), default=0))
        texts = [None if value is None else format(value, "f") for value in values]
        return pa.array(texts, pa.string()).cast(self.arrow_type)

    def convert_to_python(self, texts: pa.Array, values: pa.Array) -> list[Any]:
        """Convert the texts, because each value keeps its own scale."""
        if self._is_implied:
            return _create_decimals(values.cast(pa.string()))
        if self._format == PLAIN_FORMAT:
            with suppress(ArithmeticError):  # a trailing sign or parentheses
                return _create_decimals(texts)
        try:
            return _create_decimals(NumberArray(texts, self._format).convert_to_plain_texts())
        except FAST_PATH_ERRORS:
            return [text and self.parse_text(text) for text in texts.to_pylist()]

    def convert_losslessly(self, texts: pa.Array, values: pa.Array) -> Values:
        with suppress(*FAST_PATH_ERRORS):
            scales = {number.scale for number in NumberArray(texts, self._format).numbers if number.digits}
            if scales <= {values.type.scale}:
                return values
        return self.convert_to_python(texts, values)

    def parse_array(self, texts: pa.Array) -> pa.Array:
        scale = self._format.integer_scale
        if self.arrow_type == pa.decimal128(MAX_DIGITS, scale) and (units := parse_plain_integers(texts)) is not None:
            self._widen_type(MAX_INT64_DIGITS + 1 - scale, scale)
            return convert_units(units, self.arrow_type)
        array = NumberArray(texts, self._format)
        self._widen_type(array.max_integer_digits, array.max_scale)
        return array.convert_to_decimals(self.arrow_type)

    def _widen_type(self, integer_digits: int, scale: int) -> None:
        self._integer_digits, scale = max(self._integer_digits, integer_digits), max(self.arrow_type.scale, scale)
        is_narrow = self._integer_digits + scale <= MAX_DIGITS
        self.arrow_type = pa.decimal128(MAX_DIGITS, scale) if is_narrow else pa.decimal256(2 * MAX_DIGITS, scale)

    def format_array(self, values: pa.Array) -> pa.Array:
        return self._format_exact_array(values)

    def format_list(self, values: Sequence[Any]) -> pa.Array:
        texts = replace_empty_with_null(
            pa.array(["" if value is None else str(value) for value in values], pa.string())
        )
        array = NumberArray(texts, PLAIN_FORMAT)
        if self._format == PLAIN_FORMAT:
            if any(number.is_negative for number in array.numbers):
                reject_rows(to_mask(pc.equal(pc.ascii_rtrim(texts, "0."), "-")))  # negative zero
            return texts
        require_supported(array.max_integer_digits + array.max_scale <= MAX_DIGITS)
        decimals = array.convert_to_decimals(pa.decimal128(MAX_DIGITS, array.max_scale))
        return self.format_array(decimals) if self._is_implied else self._format_by_scale(decimals, array.get_scales())

    def _format_by_scale(self, decimals: pa.Array, scales: Any) -> pa.Array:
        has_first_scale = scales == scales[0]
        texts = self.write_column(decimals.filter(has_first_scale).cast(pa.decimal128(MAX_DIGITS, int(scales[0]))))
        if has_first_scale.all():
            return texts
        other_texts = self._format_by_scale(decimals.filter(~has_first_scale), scales[~has_first_scale])
        return merge_by_mask(has_first_scale, texts, other_texts)


class FloatCodec(NumberCodec):
    """Floats are written with the template's decimal separator, and without grouping or a currency symbol."""

    arrow_type = pa.float64()
    python_type = float
    null_text = ""

    def convert_to_decimal(self, value: Any) -> Decimal:
        if isinstance(value, float):
            return super().convert_to_decimal(Decimal(repr(float(value))))
        number = super().convert_to_decimal(value)
        if Decimal(repr(float(number))) != number:
            raise self.create_error("A float cannot represent the value exactly. Make the column a BigDecimal.", value)
        return number

    def convert_from_decimal(self, number: Decimal) -> float:
        if not math.isfinite(value := float(number)) or (number and not value):
            raise self.create_error("The value is out of range for a float.", str(number))
        return value

    def format_value(self, value: Any) -> str:
        """Use Java's notation: 3.0, 1.0E-4, 1.2345678E7."""
        if not isinstance(self._format, ExplicitFormat):
            return self._format_number(value, self._format)
        number = self.convert_to_decimal(value).normalize(EXACT)
        exponent = 0 if not number or -3 <= number.adjusted() < 7 else number.adjusted()
        digits = format(number.scaleb(-exponent, EXACT), "f")
        text = digits + ("" if "." in digits else ".0") + (f"E{exponent}" if exponent else "")
        return text.replace(".", self._format.decimal_separator)

    def parse_array(self, texts: pa.Array) -> pa.Array:
        if self._format == PLAIN_FORMAT and has_only_digits(texts, or_bytes=b".+-E"):
            # With two digits in the exponent, no value can overflow or underflow.
            shapes = Shapes(texts, skip_nulls=True).distinct
            if all(len(shape) < 200 and not shape.partition("E")[2].endswith("000") for shape in shapes):
                with suppress(pa.ArrowInvalid):
                    return texts.cast(pa.float64())
        return NumberArray(texts, self._format).convert_to_plain_texts().cast(pa.float64())

    def format_array(self, values: pa.Array) -> pa.Array:
        require_supported(values.type == pa.float64())
        texts = values.cast(pa.string())
        if not isinstance(self._format, ExplicitFormat):
            array = NumberArray(texts, PLAIN_FORMAT)
            require_supported(array.max_integer_digits + array.max_scale <= MAX_DIGITS)
            return self._format_exact_array(array.convert_to_decimals(pa.decimal128(MAX_DIGITS, array.max_scale)))
        magnitudes = np.abs(values.fill_null(0).to_numpy())
        reject_rows(~((magnitudes == 0) | ((magnitudes >= 1e-3) & (magnitudes < 1e7))))
        require_supported(has_only_digits(texts, or_bytes=b".-"))
        texts = pc.if_else(pc.match_substring(texts, "."), texts, pc.binary_join_element_wise(texts, ".0", ""))
        separator = self._format.decimal_separator
        return texts if separator == "." else pc.replace_substring(texts, ".", separator)


def _create_decimals(texts: pa.Array) -> list[Any]:
    if texts.null_count:
        return [text and EXACT.create_decimal(text) for text in texts.to_pylist()]
    return list(map(EXACT.create_decimal, texts.to_pylist()))


def _get_scale(number: Decimal) -> int:
    return -int(number.as_tuple().exponent)
