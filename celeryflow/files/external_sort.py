"""An external merge sort of Arrow batches, in bounded memory."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.codecs.number_arrays import WIDEST_DECIMAL
from celeryflow.files.columns import Column
from celeryflow.files.decoder import RowGroup
from celeryflow.files.errors import FileError
from celeryflow.files.reader import Reader
from celeryflow.files.spool import Spool
from celeryflow.files.template import Template

RUN_SIZE = 1 << 25  # bytes that are sorted in memory
PAGE_SIZE = 1 << 16  # bytes that are read from a run at a time
FAN_IN = 256  # runs that are merged in one pass

type SortedRun = list[tuple[int, int]]  # the byte range of each page in the spool


class ExternalSorter:
    """Orders rows by all their columns, from left to right, with nulls last."""

    def __init__(self, *, descending: bool = False) -> None:
        self._descending = descending
        self._spool = Spool()
        self._runs: list[SortedRun] = []
        self._buffer: list[pa.RecordBatch] = []
        self._buffer_size = 0
        self._schema: pa.Schema = None

    def add_columns(self, columns: list[pa.Array]) -> None:
        batch = pa.RecordBatch.from_arrays(columns, [f"c{index}" for index in range(len(columns))])
        self._schema = batch.schema
        self._buffer.append(batch)
        self._buffer_size += batch.nbytes
        if self._buffer_size >= RUN_SIZE:
            self._runs.append(self._write_run([self._drain_buffer()]))

    def iterate_sorted(self) -> Iterator[pa.RecordBatch]:
        if not self._runs:
            return iter([self._drain_buffer()] if self._buffer else [])
        if self._buffer:
            self._runs.append(self._write_run([self._drain_buffer()]))
        while len(self._runs) > FAN_IN:
            run_count = min(FAN_IN, len(self._runs) - FAN_IN + 1)
            self._runs = [*self._runs[run_count:], self._write_run(self._merge_runs(self._runs[:run_count]))]
        return self._merge_runs(self._runs)

    def close(self) -> None:
        self._spool.close()

    def _drain_buffer(self) -> pa.RecordBatch:
        batch = pa.concat_batches(self._buffer)
        self._buffer, self._buffer_size = [], 0
        return self._sort_batch(batch)

    def _sort_batch(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        order = "descending" if self._descending else "ascending"
        return batch.take(pc.sort_indices(batch, [(name, order) for name in batch.schema.names]))

    def _write_run(self, batches: Iterable[pa.RecordBatch]) -> SortedRun:
        run = []
        for batch in batches:
            for page in _split_into_pages(batch):
                start = self._spool.size
                self._spool.append(page.serialize())
                run.append((start, self._spool.size))
        return run

    def _read_run(self, run: SortedRun) -> Iterator[pa.RecordBatch]:
        for start, stop in run:
            yield pa.ipc.read_record_batch(pa.py_buffer(self._spool.get_source().read(start, stop)), self._schema)

    def _merge_runs(self, runs: list[SortedRun]) -> Iterator[pa.RecordBatch]:
        """Advance the run whose last loaded key is smallest. Rows up to that key precede every unread row."""
        readers = [self._read_run(run) for run in runs]
        loaded_pages = [next(pages) for pages in readers]
        last_keys = [(self._create_key(page, -1), run_index) for run_index, page in enumerate(loaded_pages)]
        heapq.heapify(last_keys)
        while last_keys:
            loaded_size = 0
            while last_keys and loaded_size <= RUN_SIZE // 2:
                run_index = last_keys[0][1]
                if (page := next(readers[run_index], None)) is None:
                    heapq.heappop(last_keys)
                    continue
                heapq.heapreplace(last_keys, (self._create_key(page, -1), run_index))
                loaded_pages.append(page)
                loaded_size += page.nbytes
            rows = self._sort_batch(pa.concat_batches(loaded_pages))
            final_count = len(rows)
            if last_keys:
                final_count = bisect_right(range(len(rows)), last_keys[0][0], key=partial(self._create_key, rows))
            loaded_pages = [rows.slice(final_count)]
            yield rows.slice(0, final_count)

    def _create_key(self, batch: pa.RecordBatch, row_index: int) -> _SortKey:
        return _SortKey([column[row_index].as_py() for column in batch.columns], self._descending)


class _SortKey:
    """One row, which compares as Arrow sorts it."""

    def __init__(self, values: list[Any], descending: bool) -> None:
        self._values, self._descending = values, descending

    def __lt__(self, other: _SortKey) -> bool:
        for left, right in zip(self._values, other._values, strict=True):
            if left != right:
                return right is None or (left is not None and (left < right) != self._descending)
        return False


def _split_into_pages(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    row_count = max(1, PAGE_SIZE * len(batch) // max(batch.nbytes, 1))
    return (batch.slice(start, row_count) for start in range(0, len(batch), row_count))


def find_key_columns(template: Template, names: Sequence[str] | str) -> list[Column]:
    columns = {column.name: column for column in template.body}
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    if not names or not columns.keys() >= set(names):
        raise FileError(f"The key must be one or more of the body's columns: {', '.join(columns)}.", value=names)
    return [columns[name] for name in names]


def extract_keys_and_lines(
    reader: Reader, keys: Sequence[Column], block: bytes, groups: list[RowGroup]
) -> list[pa.Array]:
    """Return a block's typed keys, then its lines. Sorting lines rather than values keeps each row's bytes."""
    columns = reader.decoder.create_batch(groups, [key.name for key in keys]).columns
    key_columns = [values.cast(WIDEST_DECIMAL) if pa.types.is_decimal(values.type) else values for values in columns]
    return [*key_columns, pa.array(reader.list_portable_lines(block, groups), pa.binary())]
