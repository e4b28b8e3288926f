"""The notations of numbers: with a decimal separator, or with implied decimals."""

import decimal
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from celeryflow.files.arrays import (
    Bytes,
    convert_matrix_to_texts,
    repeat_bytes,
    require_supported,
    slice_texts,
    view_field,
)
from celeryflow.files.errors import FileError, TemplateError

EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
MAX_INT64_DIGITS = 18

_SPACES = " \xa0\u202f\u2009"
_APOSTROPHES = "'\u2019"
_MINUS_SIGNS = "-\u2212"
_POSITIVE_OVERPUNCH, _NEGATIVE_OVERPUNCH = "{ABCDEFGHI", "}JKLMNOPQR"
_OVERPUNCH_TO_DIGIT = bytes.maketrans((_POSITIVE_OVERPUNCH + _NEGATIVE_OVERPUNCH).encode(), b"0123456789" * 2)
_NON_DIGITS = bytes(set(range(256)) - set(b"0123456789"))
_FOUR_DIGITS = np.frombuffer("".join(f"{number:04}" for number in range(10_000)).encode(), np.uint32)
_OVERPUNCH_HINT = "If its last character is a signed COBOL digit, add the column attribute overpunch."
_SIGN = f"[+{re.escape(_MINUS_SIGNS)}]"


class ParsedNumber(NamedTuple):
    """The value is the integer `digits`, times 10 to the power of `exponent - scale`."""

    is_negative: bool
    digits: str
    scale: int
    exponent: int | None = None
    is_grouped: bool = False
    has_decimal_separator: bool = False

    def convert_to_decimal(self) -> Decimal:
        return Decimal(f"{'-' * self.is_negative}{self.digits}E{(self.exponent or 0) - self.scale}")


class NumberFormat(ABC):
    """`match_text` must depend only on where a text has digits, not on their values: see `Shapes`."""

    integer_scale = 0  # of a text that consists of digits alone

    @abstractmethod
    def match_text(self, text: str) -> ParsedNumber | None: ...

    @abstractmethod
    def describe_mismatch(self, text: str) -> str:
        """Explain why `text` was rejected, and name the setting that would read it."""

    @abstractmethod
    def format_number(self, number: Decimal) -> str: ...

    @abstractmethod
    def format_units(self, units: Any, scale: int) -> pa.Array:
        """Vectorized `format_number` for int64 `units` that are divided by 10**scale."""

    def parse_number(self, text: str) -> ParsedNumber | None:
        number = self.match_text(text)
        return None if number is None or (number.is_grouped and number.digits[0] == "0") else number

    def extract_digits(self, data: Bytes) -> bytes:
        """Return the concatenated `digits` of valid texts that have no exponent."""
        return data.tobytes().translate(None, _NON_DIGITS)


@dataclass(frozen=True)
class ExplicitFormat(NumberFormat):
    """`currency_symbol` is written before the digits or, if it starts with a space, after them."""

    decimal_separator: str = "."
    grouping_separator: str = ""
    currency_symbol: str = ""

    def __post_init__(self) -> None:
        for setting, value in vars(self).items():
            if not isinstance(value, str) or re.search(r"[0-9()+\-\x00-\x1f]", value):
                raise TemplateError(f"{setting}={value!r} must be text without digits, signs or parentheses.")
        separators = self.decimal_separator + self.grouping_separator
        if len(self.decimal_separator.strip()) != 1 or len(set(separators)) != len(separators) or len(separators) > 2:
            raise TemplateError(
                f"decimal_separator={self.decimal_separator!r} and grouping_separator={self.grouping_separator!r} "
                "must be two different characters."
            )

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        space = f"[{_SPACES}]*+"
        symbol = re.escape(self.currency_symbol.strip(_SPACES))
        currency = f"(?:{space}{symbol}{space})?" if symbol else ""
        integer = "[0-9]*+"
        if self.grouping_separator:
            forms = next((forms for forms in (_SPACES, _APOSTROPHES) if self.grouping_separator in forms), None)
            group = f"[{re.escape(forms or self.grouping_separator)}]"
            thousands, lakhs = (
                f"[0-9]{{1,3}}(?:{group}[0-9]{{3}})+",
                f"[0-9]{{1,2}}(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}",
            )
            integer = f"(?P<grouped>{thousands}|{lakhs})|{integer}"
        fraction = f"(?:{re.escape(self.decimal_separator)}(?P<fraction>[0-9]*+))?"
        digits = f"(?P<integer>{integer}){fraction}(?:[eE](?P<exponent>[+-]?[0-9]{{1,4}}))?"
        return re.compile(_add_sign_pattern(digits, currency))

    def match_text(self, text: str) -> ParsedNumber | None:
        match = self._regex.fullmatch(text)
        if not match or (is_negative := _is_negative(match)) is None:
            return None
        is_grouped = bool(self.grouping_separator and match["grouped"])
        integer, fraction = (
            re.sub("[^0-9]", "", match["integer"]) if is_grouped else match["integer"],
            match["fraction"],
        )
        if not (integer or fraction) or (self.currency_symbol and text.count(self.currency_symbol.strip(_SPACES)) > 1):
            return None
        exponent = None if match["exponent"] is None else int(match["exponent"])
        digits, scale = integer + (fraction or ""), len(fraction or "")
        return ParsedNumber(is_negative, digits, scale, exponent, is_grouped, fraction is not None)

    def describe_mismatch(self, text: str) -> str:
        if _OVERPUNCH_REGEX.fullmatch(text) and len(text) > 1:
            return _OVERPUNCH_HINT
        affixes = re.fullmatch(r"([^0-9]*)[0-9](?:.*[0-9])?([^0-9]*)", text[:200], re.DOTALL)
        symbol = "".join(affixes.groups()).strip(f"()+.,{_MINUS_SIGNS}{_SPACES}") if affixes else ""
        if not re.fullmatch(r"[A-Z]{0,3}[^\x00-\x7f]{0,2}\$?|kr|zł|Kč|Fr", symbol):
            symbol = ""
        settings_by_value: dict[Decimal, str] = {}
        for decimal_separator in dict.fromkeys([self.decimal_separator, ".", ","]):
            for grouping_separator in dict.fromkeys([self.grouping_separator, "", ",", ".", " ", "'"]):
                if decimal_separator != grouping_separator:
                    candidate = ExplicitFormat(decimal_separator, grouping_separator, symbol or self.currency_symbol)
                    if (number := candidate.parse_number(text)) and (number.scale or not number.has_decimal_separator):
                        settings_by_value.setdefault(number.convert_to_decimal(), self._describe_changes(candidate))
        if not settings_by_value:
            return f"It does not match {self._describe_changes(None)}."
        options = (f"{settings} to read it as {value:f}" for value, settings in settings_by_value.items())
        return f"Set {', or '.join(options)}."

    def _describe_changes(self, other: ExplicitFormat | None) -> str:
        keys = {
            "decimal_separator": "decimalSeparator",
            "grouping_separator": "groupingSeparator",
            "currency_symbol": "currencySymbol",
        }
        return " and ".join(
            f"{name}={getattr(other or self, name)!r} ({json_key})"
            for name, json_key in keys.items()
            if other is None or getattr(other, name) != getattr(self, name)
        )

    @cached_property
    def _affixes(self) -> tuple[str, str]:
        is_suffix = self.currency_symbol.startswith(tuple(_SPACES))
        return ("", self.currency_symbol) if is_suffix else (self.currency_symbol, "")

    def format_number(self, number: Decimal) -> str:
        integer, point, fraction = format(number.copy_abs(), ",f").partition(".")
        digits = integer.replace(",", self.grouping_separator) + (point and self.decimal_separator) + fraction
        return "-" * (number < 0) + digits.join(self._affixes)

    def format_units(self, units: Any, scale: int) -> pa.Array:
        digits, digit_counts = _format_digits(units, scale + 1)
        prefix, suffix = (affix.encode() for affix in self._affixes)
        # Lay out the longest number. The others are suffixes of it, so each row only starts at another position.
        row, integer_width = bytearray(b"-" + prefix), digits.shape[1] - scale
        first_digit_positions: list[int] = []
        segments, source = [], 0
        group_size = 3 if self.grouping_separator else integer_width
        while source < digits.shape[1]:
            is_fraction = source == integer_width
            if source:
                row += (self.decimal_separator if is_fraction else self.grouping_separator).encode()
            width = scale if is_fraction else (integer_width - source - 1) % group_size + 1
            segments.append((source, len(row), width))
            first_digit_positions += range(len(row), len(row) + width)
            row += b"0" * width
            source += width
        matrix = repeat_bytes(bytes(row + suffix), len(units))
        for source, target, width in segments:
            view_field(matrix, target, width)[:] = view_field(digits, source, width)
        data, row_width = matrix.reshape(-1), matrix.shape[1]
        row_starts = np.arange(0, len(data), row_width)
        starts = row_starts + np.array([0, *reversed(first_digit_positions)]).take(digit_counts)
        for byte in reversed(prefix):
            starts -= 1
            data[starts] = byte
        is_negative = units < 0
        starts -= is_negative
        data[starts[is_negative]] = ord("-")
        return slice_texts(data, starts, row_starts + row_width)


@dataclass(frozen=True)
class ImpliedFormat(NumberFormat):
    """A number times 10**scale, padded with zeros to `width`: -1.23 in [6,2] is -00123, or 00012L with overpunch."""

    integer_scale: int
    width: int = 0
    overpunch: bool = False
    is_strict: bool = False  # only digits, after a minus sign if negative
    rounding: str | None = None

    def match_text(self, text: str) -> ParsedNumber | None:
        if self.overpunch and (match := _OVERPUNCH_REGEX.fullmatch(text)):
            digits = match[0].encode().translate(_OVERPUNCH_TO_DIGIT).decode()
            return ParsedNumber(text[-1] in _NEGATIVE_OVERPUNCH, digits, self.integer_scale)
        match = _IMPLIED_REGEX.fullmatch(text)
        if not match or (is_negative := _is_negative(match)) is None:
            return None
        if self.is_strict and text.removeprefix("-") != match["digits"]:
            return None
        return ParsedNumber(is_negative, match["digits"], self.integer_scale)

    def describe_mismatch(self, text: str) -> str:
        if not self.overpunch and _OVERPUNCH_REGEX.fullmatch(text):
            return _OVERPUNCH_HINT
        expectation = (
            f"The column takes {'zero-padded ' * self.is_strict}digits with {self.integer_scale} implied decimals"
        )
        if re.search("[.,]", text) and not self.overpunch:
            return f"{expectation}. For a decimal separator, add the column attribute implied:false."
        return f"{expectation}."

    def extract_digits(self, data: Bytes) -> bytes:
        return data.tobytes().translate(_OVERPUNCH_TO_DIGIT).translate(None, _NON_DIGITS)

    def format_number(self, number: Decimal) -> str:
        units = number.scaleb(self.integer_scale, EXACT)
        rounded = int(units.to_integral_value(self.rounding, EXACT))
        if rounded != units and not self.rounding:
            reason = f"The value has more than {self.integer_scale} decimals. Round it, or pass rounding= to write()."
            raise FileError(reason, kind="bad-value")
        if not self.overpunch:
            return f"{rounded:0{self.width or 1}d}"
        digits = f"{abs(rounded):0{self.width or 1}d}"
        return digits[:-1] + (_NEGATIVE_OVERPUNCH if rounded < 0 else _POSITIVE_OVERPUNCH)[int(digits[-1])]

    def format_units(self, units: Any, scale: int) -> pa.Array:
        require_supported(abs(scale - self.integer_scale) <= MAX_INT64_DIGITS)
        factor = 10 ** abs(scale - self.integer_scale)
        if scale > self.integer_scale:
            require_supported(not (units % factor).any())
            units = units // factor
        else:
            require_supported(max(int(units.max(initial=0)), -int(units.min(initial=0))) * factor < 2**63)
            units = units * factor
        if not self.width and not self.overpunch:
            return pa.array(units).cast(pa.string())
        is_negative = units < 0
        digits, digit_counts = _format_digits(units, 1, self.width)
        matrix = np.ascontiguousarray(digits)
        if self.overpunch:
            letters = np.frombuffer((_POSITIVE_OVERPUNCH + _NEGATIVE_OVERPUNCH).encode(), np.uint8)
            matrix[:, -1] = letters.take(matrix[:, -1] - ord("0") + is_negative * np.uint8(10))
        else:
            require_supported((matrix[is_negative, 0] == ord("0")).all())
            matrix[is_negative, 0] = ord("-")
        if self.width:
            require_supported(matrix.shape[1] == self.width)
            return convert_matrix_to_texts(matrix)
        stops = np.arange(1, len(matrix) + 1) * matrix.shape[1]
        return slice_texts(matrix.reshape(-1), stops - digit_counts, stops)


def _add_sign_pattern(digits: str, currency: str = "") -> str:
    prefix = rf"{currency}(?P<open>\()?(?P<leading>{_SIGN})?{currency}"
    return rf"{prefix}{digits}{currency}(?P<trailing>{_SIGN})?(?(open)\)){currency}"


def _is_negative(match: re.Match[str]) -> bool | None:
    """Return None if the text has more than one sign."""
    signs = [sign for sign in match.group("open", "leading", "trailing") if sign]
    return None if len(signs) > 1 else signs not in ([], ["+"])


def _format_digits(units: Any, min_digit_count: int, min_width: int = 0) -> tuple[Bytes, Any]:
    """Return the zero-padded digits of each absolute value as a matrix, and each value's digit count."""
    require_supported(units.min(initial=0) > -(2**63))
    remainder = np.abs(units)
    max_digit_count = max(len(str(remainder.max(initial=0))), min_digit_count)
    digit_counts = np.full(len(units), min_digit_count, np.uint8)
    for exponent in range(min_digit_count, max_digit_count):
        digit_counts += remainder >= 10**exponent
    width = max(max_digit_count, min_width)
    groups = np.full((len(units), -(-width // 4)), _FOUR_DIGITS[0])
    for index in range(1, -(-min(max_digit_count, 19) // 4) + 1):
        quotient = remainder // 10_000
        groups[:, -index] = _FOUR_DIGITS.take(remainder - quotient * 10_000)
        remainder = quotient
    return groups.view(np.uint8)[:, -width:], digit_counts


_IMPLIED_REGEX = re.compile(_add_sign_pattern("(?P<digits>[0-9]++)"))
_OVERPUNCH_REGEX = re.compile("[0-9]*+[{}A-R]")
PLAIN_FORMAT = ExplicitFormat()
