"""Control totals: the row count, sums and statistics, all exact."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.codecs import create_codec
from celeryflow.files.codecs.number_arrays import MAX_DIGITS, WIDEST_DECIMAL
from celeryflow.files.codecs.number_formats import EXACT, PLAIN_FORMAT, ExplicitFormat
from celeryflow.files.columns import ROW_COUNT_KEY, Column, Layout, Term
from celeryflow.files.errors import FileError
from celeryflow.files.template_spec import TemplateSpec

type Summary = dict[str, int | Decimal]
_SUM_HEADROOM_DIGITS = 10


@dataclass(frozen=True)
class Mismatch:
    key: str
    section: str
    declared: Any
    actual: int | Decimal

    def __str__(self) -> str:
        declared = "nothing" if self.declared is None else format_total(self.declared)
        return f"the {self.section} has {self.key} = {declared}, but the rows give {format_total(self.actual)}"


class Totals:
    """Running totals of the rows added so far."""

    def __init__(self, template: TemplateSpec) -> None:
        self._totals, self._number_format = template.totals, template.number_format
        integer_names = {column.name for column in template.body if column.type in ("Integer", "Long")}
        self.summary: Summary = {
            total.key: 0 if total.column is None or total.column in integer_names else Decimal(0)
            for total in self._totals
        }
        self.used_column_names = {total.column for total in self._totals} | {
            term.column for total in self._totals for term in total.condition
        }

    @property
    def row_count(self) -> int:
        return int(self.summary[ROW_COUNT_KEY])

    def add_rows(self, layout: Layout, row_count: int, columns: Mapping[str, pa.Array]) -> None:
        for total in self._totals:
            names = {term.column for term in total.condition} | ({total.column} if total.column else set())
            if names - columns.keys():
                continue
            masks = [self._evaluate_term(term, layout, columns[term.column]) for term in total.condition]
            mask = reduce(pc.and_, masks) if masks else None
            if total.column is None:
                self._add_amount(total.key, row_count if mask is None else mask.true_count)
            else:
                values = columns[total.column]
                self._add_amount(total.key, _sum_exactly(values if mask is None else values.filter(mask)))

    def add_summary(self, summary: Mapping[str, Any]) -> None:
        """Add another summary, whose decimals may be strings from JSON."""
        if summary.keys() != self.summary.keys():
            raise FileError(f"Expected the totals {', '.join(self.summary)}, but got {', '.join(summary) or 'none'}.")
        for key, value in summary.items():
            amount = Decimal(str(0 if value is None else value))
            is_integer = isinstance(self.summary[key], int) and amount == int(amount)
            self._add_amount(key, int(amount) if is_integer else amount)

    def find_mismatches(self, head: Mapping[str, Any] | None, tail: Mapping[str, Any] | None) -> list[Mismatch]:
        return [
            Mismatch(key, section, record[key], actual)
            for key, actual in self.summary.items()
            for section, record in (("head", head), ("tail", tail))
            if record and key in record and not _is_equal(record[key], actual)
        ]

    def _add_amount(self, key: str, amount: int | Decimal) -> None:
        current = self.summary[key]
        are_integers = isinstance(current, int) and isinstance(amount, int)
        self.summary[key] = current + amount if are_integers else EXACT.add(current, amount)

    def _evaluate_term(self, term: Term, layout: Layout, values: pa.Array) -> pa.Array:
        if term.stop is not None:
            return pc.equal(pc.utf8_slice_codeunits(values, term.start, term.stop), term.literal)
        literal = _parse_literal(layout.columns[layout.names.index(term.column)], term.literal, self._number_format)
        if pa.types.is_decimal(values.type):
            values, literal = values.cast(WIDEST_DECIMAL), literal.cast(WIDEST_DECIMAL)
        return pc.equal(values, literal[0])


def get_declared_row_count(*records: Mapping[str, Any] | None) -> int | None:
    """Return the first row count in a head or a tail."""
    for record in records:
        if record and ROW_COUNT_KEY in record:
            count = record[ROW_COUNT_KEY] or 0
            return None if isinstance(count, str) and not count.isdecimal() else int(count)
    return None


def create_mismatch_error(mismatches: list[Mismatch], remedy: str) -> FileError:
    return FileError(f"The control totals are wrong: {'; '.join(map(str, mismatches))}. {remedy}", kind="totals")


def format_total(number: object) -> str:
    return format(number, "f") if isinstance(number, Decimal) else str(number)


@cache
def _parse_literal(column: Column, literal: str, number_format: ExplicitFormat) -> pa.Array:
    codec = create_codec(column, number_format)
    return codec.convert_to_arrow([codec.parse_literal(literal)])


def _is_equal(declared: Any, actual: int | Decimal) -> bool:
    if isinstance(declared, float):
        return declared == float(actual)
    if isinstance(declared, str):  # a count in a text column
        return declared.lstrip("0") == str(actual).lstrip("0")
    return bool((declared or 0) == actual)


def _sum_exactly(values: pa.Array) -> int | Decimal:
    if pa.types.is_integer(values.type):
        return int(_sum_exactly(values.cast(pa.decimal128(MAX_DIGITS, 0))))
    if pa.types.is_decimal128(values.type) and (total := _sum_small_decimals(values)) is not None:
        return total
    if pa.types.is_floating(values.type):  # each float stands for its shortest decimal representation
        try:
            _, values = create_codec(Column("sum", "BigDecimal"), PLAIN_FORMAT).read_column(values.cast(pa.string()))
        except FileError:  # beyond a decimal's range
            return _sum_texts(values)
    # Arrow's sum overflows silently, so it is used only if the type has spare digits.
    bounds = [bound.as_py() or Decimal(0) for bound in pc.min_max(values).values()]
    if max(bound.adjusted() for bound in bounds) + values.type.scale < values.type.precision - _SUM_HEADROOM_DIGITS:
        return pc.sum(values, min_count=0).as_py()  # type: ignore[no-any-return]
    return _sum_texts(values)


def _sum_small_decimals(values: pa.Array) -> Decimal | None:
    """Sum in halves that cannot overflow. Return None unless every value fits 64 bits."""
    values = values.drop_null()
    if not len(values):
        return Decimal(0)
    words = np.frombuffer(values.buffers()[1], np.int64, 2 * len(values), 16 * values.offset)
    low_words, high_words = words[0::2].copy(), words[1::2]
    if sys.byteorder != "little" or not np.array_equal(low_words >> 63, high_words):
        return None
    units = (int((low_words >> 32).sum()) << 32) + int((low_words & 0xFFFFFFFF).sum())
    return Decimal(units).scaleb(-values.type.scale, EXACT)


def _sum_texts(values: pa.Array) -> Decimal:
    return reduce(EXACT.add, map(Decimal, values.drop_null().cast(pa.string()).to_pylist()), Decimal(0))
