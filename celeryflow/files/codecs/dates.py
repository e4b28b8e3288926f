"""Dates and times, read strictly."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.arrays import (
    compute_offsets,
    convert_matrix_to_texts,
    create_texts,
    get_validity,
    insert_null_texts,
    repeat_bytes,
    require_supported,
    view_field,
)
from celeryflow.files.codecs.base import Codec, Values
from celeryflow.files.codecs.date_patterns import MONTH_NAMES, DatePattern, suggest_patterns
from celeryflow.files.codecs.shapes import Shapes
from celeryflow.files.columns import Column

_ISO_REGEX = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:]+(\.[0-9]{1,6})?(Z|[+-][0-9]{2}:[0-9]{2})?)?")
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTH_NAMES, 1)}
_DEFAULT_PARTS = frozendict(y=1970, M=1, d=1, H=0, m=0, s=0, S=0)  # S is in microseconds
_FIRST_TWO_DIGIT_YEAR = 1969
_MINUTES_PER_DAY = 1440
_MICROSECONDS_PER_DAY = 86_400_000_000
_MIN_DAY, _MAX_DAY = -719_162, 2_932_896  # years 1 to 9999, in days since 1970

type Parts = dict[str, Any]  # by pattern letter, an int or an array of them; X is the UTC offset in minutes


class DateCodec(Codec):
    """Values are dates, times or datetimes, according to the pattern. With XXX they have a UTC offset."""

    def __init__(self, column: Column) -> None:
        self._pattern = pattern = DatePattern(column.pattern or "")
        self._symbols = pattern.symbols
        self._has_offset = "X" in self._symbols
        self._unit, self._microseconds_per_unit = ("us", 1) if self._symbols.get("S") == "SSSSSS" else ("ms", 1000)
        if not pattern.has_time:
            self.python_type, self.arrow_type = date, pa.date32()
        elif pattern.has_date:
            self.python_type, self.arrow_type = datetime, pa.timestamp(self._unit, "UTC" if self._has_offset else None)
        else:
            self.python_type, self.arrow_type = time, pa.time64("us") if self._unit == "us" else pa.time32("ms")
        literals = "".join(token.text for token in pattern.tokens if not token.is_field)
        self._is_vectorizable = not re.search(r"[0-9\0]", literals)
        super().__init__(column)

    def parse_text(self, text: str) -> date | time:
        if not (match := self._pattern.regex.fullmatch(text)):
            patterns = " or ".join(f"Date:{pattern}" for pattern in suggest_patterns(text))
            hint = f"Set the column's type to {patterns}." if patterns else "Correct the value or the pattern."
            raise self.create_error(f"The value does not match the pattern {self.column.pattern}. {hint}", text)
        parts, is_in_range = self._read_parts(lambda name: int(match[name] or 0), lambda derive: derive(match))
        try:
            if not is_in_range:
                raise ValueError("the hour or the UTC offset is out of range")
            zone = timezone(timedelta(minutes=parts["X"])) if self._has_offset else None
            value = datetime(*(parts[letter] for letter in "yMdHmsS"), tzinfo=zone)  # type: ignore[misc]
        except ValueError as error:
            raise self.create_error(f"There is no such date or time: {error}.", text) from None
        return value.date() if self.python_type is date else value.time() if self.python_type is time else value

    def _read_parts(
        self, read_digits: Callable[[str], Any], read_text: Callable[[Callable[[re.Match[str]], int]], Any]
    ) -> tuple[Parts, Any]:
        """Combine the regex's groups into parts, as scalars or arrays. Also return whether hh and XXX are valid."""
        groups = self._pattern.regex.groupindex
        parts: Parts = {letter: read_digits(letter) for letter in "yMdHmsS" if letter in groups}
        is_in_range: Any = True
        if self._symbols.get("y") == "yy":
            parts["y"] = (parts["y"] + 1900 - _FIRST_TWO_DIGIT_YEAR) % 100 + _FIRST_TWO_DIGIT_YEAR
        if "month_name" in groups:
            parts["M"] = read_text(lambda match: _MONTH_NUMBERS[match["month_name"][:3].lower()])
        if "h" in groups:
            hour = read_digits("h")
            is_in_range = (hour >= 1) & (hour <= 12)
            parts["H"] = hour - 12 * (hour == 12) + read_text(lambda match: 12 * (match["a"][0] in "Pp"))
        if "S" in groups:
            parts["S"] *= self._microseconds_per_unit
        if self._has_offset:
            hours, minutes = read_digits("offset_hours"), read_digits("offset_minutes")
            is_in_range = is_in_range & (hours < 24) & (minutes < 60)
            parts["X"] = (hours * 60 + minutes) * read_text(lambda match: -1 if match["offset_sign"] == "-" else 1)
        return {**_DEFAULT_PARTS, **parts}, is_in_range

    def parse_literal(self, text: str) -> date | time:
        if _ISO_REGEX.fullmatch(text) and not self._pattern.regex.fullmatch(text):
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        return self.parse_text(text)

    def format_value(self, value: Any) -> str:
        if not isinstance(value, time if self.python_type is time else date) or value != value:  # pandas' NaT
            raise self.create_type_error(value, f"a {self.python_type.__name__}")
        timestamp = _convert_to_datetime(value)
        if (timestamp.tzinfo is not None) != self._has_offset:
            reason = "The pattern has no XXX. Add it, or convert to local time and use .replace(tzinfo=None)."
            raise self.create_error("A pattern with XXX needs a tzinfo." if self._has_offset else reason, value)
        parts = dict(zip("yMdHmsS", (*timestamp.timetuple()[:6], timestamp.microsecond), strict=True))
        parts["X"] = int((timestamp.utcoffset() or timedelta()) / timedelta(minutes=1))
        text = "".join(
            "".join(_get_table(symbol)[index].decode() for symbol, index in _list_lookups(token.text, parts))
            if token.is_field
            else token.text
            for token in self._pattern.tokens
        )
        # Subtraction, because == is always false for a time in a repeated hour of another zone.
        if _convert_to_datetime(self.parse_text(text)) - timestamp:
            reason = f"The pattern {self.column.pattern} cannot represent the whole value. Truncate it first."
            raise self.create_error(reason, value)
        return text

    def convert_to_python(self, texts: pa.Array, values: pa.Array) -> list[Any]:
        if self._has_offset:  # each value keeps its own offset
            return [text and self.parse_text(text) for text in texts.to_pylist()]
        return values.to_numpy(zero_copy_only=False).tolist()  # type: ignore[no-any-return]

    def convert_losslessly(self, texts: pa.Array, values: pa.Array) -> Values:
        return self.convert_to_python(texts, values) if self._has_offset else values

    def parse_array(self, texts: pa.Array) -> pa.Array:
        if texts.null_count == len(texts):
            return pa.nulls(len(texts), self.arrow_type)
        require_supported(self._is_vectorizable)
        shapes = Shapes(texts, skip_nulls=True)
        matches = [match for shape in shapes.distinct if (match := self._pattern.regex.fullmatch(shape))]
        require_supported(len(matches) == len(shapes.distinct))
        parts, is_in_range = self._read_parts(
            lambda name: shapes.read_integers([match.span(name) for match in matches]),
            lambda derive: shapes.expand(list(map(derive, matches)), np.int32),
        )
        require_supported(np.all(is_in_range))
        values: Any = _compute_days(parts) if self._pattern.has_date else 0
        if self._pattern.has_time:
            require_supported(np.max(parts["H"]) < 24 and np.max(parts["m"]) < 60 and np.max(parts["s"]) < 60)
            seconds = (parts["H"] * 60 + parts["m"] - parts.get("X", 0)) * 60 + parts["s"]
            values = (values * np.int64(86_400) + seconds) * (1_000_000 // self._microseconds_per_unit)
            values = values + parts["S"] // self._microseconds_per_unit
        if (validity := get_validity(texts)) is not None:
            values = values.take(np.cumsum(validity) - 1)
        integers = values.astype(f"i{self.arrow_type.byte_width}", copy=False)
        return pa.array(integers, mask=None if validity is None else ~validity).view(self.arrow_type)

    def format_array(self, values: pa.Array) -> pa.Array:
        if self.python_type is time:
            require_supported(pa.types.is_time(values.type))
            values = values.cast(pa.time64("us")).view(pa.timestamp("us"))
        is_timestamp = pa.types.is_timestamp(values.type)
        require_supported(is_timestamp or values.type == pa.date32())
        require_supported(bool(is_timestamp and values.type.tz) == self._has_offset)
        if not self._has_offset:
            return self._format_local_times(values, 0)
        local_times = pc.local_timestamp(values)
        offsets = _convert_to_microseconds(local_times) - _convert_to_microseconds(values)
        require_supported(not (offsets % 60_000_000).any())
        return self._format_local_times(local_times, offsets // 60_000_000)

    def format_list(self, values: Sequence[Any]) -> pa.Array:
        if self.python_type is date:
            return self.format_array(pa.array(values, pa.date32()))
        if not self._has_offset:
            require_supported(not any(value.tzinfo for value in values if value is not None))
            return self.format_array(
                pa.array(values, pa.time64("us") if self.python_type is time else pa.timestamp("us"))
            )
        offsets = [value.utcoffset() for value in values if value is not None]
        require_supported(None not in offsets)
        minutes = np.array([offset.total_seconds() for offset in offsets]) / 60
        require_supported(not (minutes % 1).any())
        local_times = pa.array([value and value.replace(tzinfo=None) for value in values], pa.timestamp("us"))
        return self._format_local_times(local_times, minutes.astype(np.int32))

    def _format_local_times(self, values: pa.Array, offset_minutes: Any) -> pa.Array:
        if values.null_count == len(values):
            return pa.nulls(len(values), pa.string())
        require_supported(self._is_vectorizable)
        parts = self._split_into_parts(values) | {"X": offset_minutes}
        row, lookups = b"", []
        for token in self._pattern.tokens:
            if not token.is_field:
                row += token.text.encode()
                continue
            for symbol, indices in _list_lookups(token.text, parts):
                lookups.append((len(row), _get_table(symbol), indices))
                row += bytes(_get_table(symbol).itemsize)
        matrix = repeat_bytes(row, len(values) - values.null_count)
        for position, table, indices in lookups:
            view_field(matrix, position, table.itemsize)[:] = table.view(f"V{table.itemsize}").take(indices)
        if matrix.min():
            return insert_null_texts(convert_matrix_to_texts(matrix), get_validity(values))
        # numpy pads the shorter entries of a table with NUL.
        lengths = np.full(len(matrix), len(row), np.int32)
        for _, table, indices in lookups:
            lengths -= (table.itemsize - np.strings.str_len(table)).astype(np.int32).take(indices)
        texts = create_texts(compute_offsets(lengths), matrix.tobytes().translate(None, b"\0"))
        return insert_null_texts(texts, get_validity(values))

    def _split_into_parts(self, values: pa.Array) -> Parts:
        """Split the values that are not null, provided that the pattern represents all of their parts."""
        parts: Parts = dict(_DEFAULT_PARTS)
        if values.type == pa.date32():
            days = values.drop_null().view(pa.int32()).to_numpy()
        else:
            microseconds = _convert_to_microseconds(values)
            days, microseconds = _divide(microseconds, _MICROSECONDS_PER_DAY)
            seconds, parts["S"] = _divide(microseconds, 1_000_000)
            minutes, parts["s"] = _divide(seconds.astype(np.int32), 60)
            parts["H"], parts["m"] = _divide(minutes, 60)
        require_supported(days.min() >= _MIN_DAY and days.max() <= _MAX_DAY)
        if days.any():
            parts |= _split_days(days)
        letters = {"H" if letter == "h" else letter for letter in self._symbols}
        require_supported(all(np.all(parts[letter] == _DEFAULT_PARTS[letter]) for letter in parts.keys() - letters))
        require_supported(self._unit == "us" or not np.any(_divide(parts["S"], 1000)[1]))
        if self._symbols.get("y") == "yy":
            require_supported(np.all((parts["y"] - _FIRST_TWO_DIGIT_YEAR) // 100 == 0))
        return parts


def _divide(dividend: Any, divisor: int) -> tuple[Any, Any]:
    """`divmod`, which numpy does not vectorize as it does `//`."""
    quotient = dividend // divisor
    return quotient, dividend - quotient * divisor


def _convert_to_datetime(value: Any) -> datetime:
    if isinstance(value, datetime):
        return value
    return datetime.combine(date(1970, 1, 1), value) if isinstance(value, time) else datetime.combine(value, time())


def _convert_to_microseconds(timestamps: pa.Array) -> Any:
    """Raises ArrowInvalid if nanoseconds would be lost. Nulls are left out."""
    return timestamps.drop_null().cast(pa.timestamp("us", timestamps.type.tz)).view(pa.int64()).to_numpy()


@cache
def _get_month_starts() -> Any:
    """Return the first day of each month in days since 1970, indexed by `12 * year + month - 1`."""
    return np.arange("0000-01", "10000-02", dtype="datetime64[M]").astype("datetime64[D]").astype(np.int32)


def _compute_days(parts: Parts) -> Any:
    require_supported(min(np.min(parts[letter]) for letter in "yMd") >= 1 and np.max(parts["M"]) <= 12)
    month_indices = np.asarray(parts["y"] * 12 + parts["M"] - 1, np.intp)
    days = _get_month_starts().take(month_indices) + parts["d"] - 1
    require_supported(np.all(days < _get_month_starts().take(month_indices + 1)))
    return days


def _split_days(days: Any) -> Parts:
    """Convert each distinct day once, if the range of days is smaller than the array."""
    first_day, last_day = int(days.min()), int(days.max())
    is_dense = last_day - first_day < len(days)
    distinct_days = np.arange(first_day, last_day + 1) if is_dense else days
    month_indices = distinct_days.astype("datetime64[D]").astype("datetime64[M]").astype(np.intp) + 1970 * 12
    years, months = _divide(month_indices, 12)
    parts = {"y": years, "M": months + 1, "d": distinct_days - _get_month_starts().take(month_indices) + 1}
    indices = (days - first_day).astype(np.intp)
    return {letter: part.take(indices) for letter, part in parts.items()} if is_dense else parts


def _list_lookups(symbol: str, parts: Parts) -> list[tuple[str, Any]]:
    """Return the tables whose entries make up a field, each with the index into it."""
    if symbol[0] == "S":
        milliseconds, microseconds = _divide(parts["S"], 1000)
        return [("SSS", milliseconds), ("SSS", microseconds)][: len(symbol) // 3]
    if symbol == "XXX":
        return [(symbol, parts["X"] + _MINUTES_PER_DAY)]
    return [(symbol, parts["H" if symbol[0] in "ha" else symbol[0]])]


@cache
def _get_table(symbol: str) -> Any:
    """Return a field's text for each value of its part."""
    match symbol:
        case "yyyy" | "yy":
            texts = [f"{year:04}"[-len(symbol) :] for year in range(10_000)]
        case "MMMM" | "MMM":
            texts = [name if symbol == "MMMM" else name[:3] for name in ("", *MONTH_NAMES)]
        case "hh" | "h":
            texts = [f"{hour % 12 or 12:0{len(symbol)}}" for hour in range(24)]
        case "a":
            texts = ["AM"] * 12 + ["PM"] * 12
        case "XXX":
            offsets = range(-_MINUTES_PER_DAY, _MINUTES_PER_DAY)
            texts = [f"{'+-'[offset < 0]}{abs(offset) // 60:02}:{abs(offset) % 60:02}" for offset in offsets]
            texts[_MINUTES_PER_DAY] = "Z"
        case _:
            texts = [f"{number:0{len(symbol)}}" for number in range(1000 if symbol == "SSS" else 60)]
    return np.array(texts, np.bytes_)
