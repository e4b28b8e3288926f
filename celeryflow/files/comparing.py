"""Reconciling two files by key."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.codecs import create_codec
from celeryflow.files.codecs.number_arrays import WIDEST_DECIMAL
from celeryflow.files.codecs.number_formats import PLAIN_FORMAT
from celeryflow.files.columns import Column
from celeryflow.files.decoder import Decoder, Row
from celeryflow.files.errors import FileError
from celeryflow.files.external_sort import ExternalSorter, extract_keys_and_lines, find_key_columns
from celeryflow.files.reader import Progress, read
from celeryflow.files.references import Readable
from celeryflow.files.spool import SpooledList
from celeryflow.files.template import Template, TemplateLike

MAX_ROWS_PER_KEY = 100_000
_LEFT, _RIGHT = 0, 1
_ROWS_PER_BATCH = 1 << 14


@dataclass(frozen=True)
class Difference:
    """Two rows with the same key, and the columns in which they differ."""

    key: Row
    columns: list[str]
    left: Row
    right: Row


@dataclass
class Comparison:
    """`missing` rows are only in the left file, and `extra` rows only in the right. `columns` were compared."""

    columns: list[str]
    matched: int = 0
    missing: SpooledList[Row] = field(default_factory=SpooledList)
    extra: SpooledList[Row] = field(default_factory=SpooledList)
    differing: SpooledList[Difference] = field(default_factory=SpooledList)

    @property
    def equal(self) -> bool:
        return not (self.missing or self.extra or self.differing)

    def __bool__(self) -> bool:
        return self.equal


def compare(
    left: Readable,
    right: Readable,
    template: TemplateLike,
    *,
    on: Sequence[str] | str,
    right_template: TemplateLike | None = None,
    ignore: Sequence[str] = (),
    check: bool = True,
    progress: Progress | None = None,
) -> Comparison:
    """Match the rows of two files, in any order, by the columns `on`, and compare their other columns by value.

    With a `right_template`, the columns that both have are compared. Within a key, equal rows match first.
    """
    templates = [Template.load(template), Template.load(template if right_template is None else right_template)]
    keys = [find_key_columns(side_template, on) for side_template in templates]
    key_types = list(map(_get_common_type, *keys, strict=False))
    result = Comparison(_list_compared_columns(templates, [ignore] if isinstance(ignore, str) else ignore))
    with closing(ExternalSorter()) as sorter:
        for side, source in enumerate([left, right]):
            with read(source, templates[side], check=check, progress=progress) as reader:
                for block, groups in reader.decode_blocks():
                    *key_columns, lines = extract_keys_and_lines(reader, keys[side], block, groups)
                    sides = pa.array(np.full(len(lines), side, np.int8))
                    sorter.add_columns([*map(pc.cast, key_columns, key_types, strict=False), lines, sides])
        batches = (
            batch.slice(start, _ROWS_PER_BATCH)
            for batch in sorter.iterate_sorted()
            for start in range(0, len(batch), _ROWS_PER_BATCH)
        )
        if templates[_LEFT].compute_fingerprint() == templates[_RIGHT].compute_fingerprint():
            batches = (_remove_identical_pairs(batch, result) for batch in batches)
        decoders = [Decoder(side_template.create_protocol()) for side_template in templates]
        rows = chain.from_iterable(_decode_rows(batch, decoders) for batch in batches)
        names = [key.name for key in keys[_LEFT]]
        for key, group in groupby(rows, lambda item: [item[1].get(name) for name in names]):
            _match_rows(dict(zip(names, key, strict=True)), group, result)
    return result


def _list_compared_columns(templates: list[Template], ignore: Sequence[str]) -> list[str]:
    left, right = ([column.name for column in template.body] for template in templates)
    for name in ignore:
        if name not in left + right:
            raise FileError(f"There is no such column to ignore. The body has: {', '.join(left)}.", column=name)
    return [name for name in left if name in right and name not in ignore]


def _get_common_type(left: Column, right: Column) -> pa.DataType:
    types = {create_codec(replace(column, default=None), PLAIN_FORMAT).arrow_type for column in (left, right)}
    if all(map(pa.types.is_integer, types)):
        return pa.int64()
    if all(pa.types.is_integer(key_type) or pa.types.is_decimal(key_type) for key_type in types):
        return WIDEST_DECIMAL
    if len(types) > 1:
        reason = f"This key is {' on one side and '.join(map(str, types))} on the other. Give it one type."
        raise FileError(reason, column=left.name)
    return types.pop()


def _remove_identical_pairs(batch: pa.RecordBatch, result: Comparison) -> pa.RecordBatch:
    """Most rows are byte-identical and now adjacent, so they need not be parsed again."""
    lines, sides = batch.columns[-2], batch.columns[-1].to_numpy()
    is_pair = pc.equal(lines[:-1], lines[1:]).to_numpy(zero_copy_only=False) & (sides[:-1] < sides[1:])
    result.matched += int(is_pair.sum())
    return batch.filter(~(np.append(is_pair, False) | np.append(False, is_pair)))


def _decode_rows(batch: pa.RecordBatch, decoders: list[Decoder]) -> Iterator[tuple[int, Row]]:
    lines, sides = batch.columns[-2:]
    rows = []
    for side, decoder in enumerate(decoders):
        block = b"\n".join([*lines.filter(pc.equal(sides, side)).to_pylist(), b""])
        rows.append(decoder.iterate_rows(decoder.decode_block(block)))
    return ((side, next(rows[side])) for side in sides.to_pylist())


def _match_rows(key: Row, rows: Iterable[tuple[int, Row]], result: Comparison) -> None:
    unmatched: list[defaultdict[tuple[Any, ...], deque[Row]]] = [defaultdict(deque), defaultdict(deque)]
    unmatched_count = 0
    for side, row in rows:
        values = tuple(map(row.get, result.columns))
        if equal_rows := unmatched[1 - side].get(values):
            equal_rows.popleft()
            if not equal_rows:
                del unmatched[1 - side][values]
            result.matched += 1
            unmatched_count -= 1
        else:
            unmatched[side][values].append(row)
            unmatched_count += 1
        if unmatched_count > MAX_ROWS_PER_KEY:
            reason = f"Over {MAX_ROWS_PER_KEY:,} rows share this key. Set on= to columns that identify a row."
            raise FileError(reason, value=key)
    left_rows, right_rows = (list(chain.from_iterable(side.values())) for side in unmatched)
    for left, right in zip(left_rows, right_rows, strict=False):
        columns = [name for name in result.columns if left.get(name) != right.get(name)]
        result.differing.append(Difference(key, columns, left, right))
    for row in left_rows[len(right_rows) :]:
        result.missing.append(row)
    for row in right_rows[len(left_rows) :]:
        result.extra.append(row)
