"""Writing a file or a part, from rows or from Arrow batches."""

import decimal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, Self

import pyarrow as pa

from celeryflow.files import storage
from celeryflow.files.assembly import Segment, publish_file, publish_part
from celeryflow.files.codecs.base import Values
from celeryflow.files.encoder import Encoder
from celeryflow.files.errors import FileError, abbreviate_value
from celeryflow.files.reader import Reader
from celeryflow.files.sections import SectionWriter, format_part_header
from celeryflow.files.spool import Spool
from celeryflow.files.template import Template, TemplateLike
from celeryflow.files.totals import Summary

_MAX_BUFFERED_ROWS = 4096
_MAX_BATCH_ROWS = 1 << 15
_MAX_BATCH_SIZE = 1 << 21
_ROUNDING_MODES = [name for name in dir(decimal) if name.startswith("ROUND_")]


def write(
    url: storage.Url,
    template: TemplateLike,
    *,
    head: Mapping[str, Any] | None = None,
    tail: Mapping[str, Any] | None = None,
    check: bool = True,
    rounding: str | None = None,
    ignore_extra: bool = False,
) -> Writer:
    """Start a file. It is published, with its count and sums filled in, when the `with` block exits without an error.

    Totals given in `head` or `tail` must match the rows, unless `check` is false. `rounding`, such as
    `decimal.ROUND_HALF_UP`, lets numbers with implied decimals be rounded. `ignore_extra` lets rows have other keys.
    """
    template = Template.load(template)
    sections = SectionWriter(template.create_protocol(), head, tail, check=check, rounding=rounding)
    return Writer(url, template, sections, rounding=rounding, ignore_extra=ignore_extra)


def write_part(
    url: storage.Url,
    template: TemplateLike,
    *,
    rounding: str | None = None,
    ignore_extra: bool = False,
    mirror: bool = False,
) -> Writer:
    """Start a part: body rows with their totals, which `merge` concatenates without parsing the rows.

    With `mirror`, a failover writes it to both of its stores, so that the merge survives the loss of either.
    """
    return Writer(url, Template.load(template), None, rounding=rounding, ignore_extra=ignore_extra, mirror=mirror)


class Writer:
    """Rows are buffered, so an invalid one may raise from a later call. Any error closes the writer."""

    def __init__(
        self,
        url: storage.Url,
        template: Template,
        sections: SectionWriter | None,
        *,
        rounding: str | None,
        ignore_extra: bool,
        mirror: bool = False,
    ) -> None:
        if rounding is not None and rounding not in _ROUNDING_MODES:
            raise FileError(f"rounding={rounding!r} is not a rounding mode. Use one of: {', '.join(_ROUNDING_MODES)}.")
        self.url, self.template = storage.make_absolute(url), template
        # The caller may change these until the file is closed.
        self.head, self.tail = (sections.head, sections.tail) if sections else ({}, {})
        self._name, self._sections = storage.redact_url(url), sections
        self._ignore_extra, self._mirror = ignore_extra, mirror
        self._encoder = Encoder(template.create_protocol(), rounding)
        self._names = names = template.row_keys
        self._name_set, self._column_count = set(names), len(names)
        self._get_values = itemgetter(*names) if len(names) > 1 else lambda row: (row[names[0]],)
        self._buffer: list[Any] = []  # the values of the buffered rows, concatenated
        self._buffer_limit = len(names) * _MAX_BUFFERED_ROWS
        self._error: BaseException | None = None
        self._is_closed = False
        storage.resolve_url(url)
        self._spool = Spool()
        if sections:
            with self._discard_on_error():
                sections.validate_given_fields()

    @property
    def summary(self) -> Summary:
        """The count, sums and statistics of the rows written so far."""
        if not self._is_closed:
            self._flush_rows()
        return dict(self._encoder.totals.summary)

    def write(self, row: Mapping[str, Any]) -> None:
        """Add a row. A column that it omits is null."""
        try:
            values = self._get_values(row) if type(row) is dict and len(row) == self._column_count else None
        except KeyError:
            values = None
        values = values or self._get_sparse_values(row)
        self._buffer += values
        if len(self._buffer) >= self._buffer_limit:
            self._flush_rows()

    def write_rows(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Add rows. Those of a `Reader` are copied by column, without creating dicts."""
        if isinstance(rows, Reader) and not rows.is_started and self._accepts_names(rows.template.row_keys):
            self._flush_rows()
            for _, groups in rows.decode_blocks():
                with self._discard_on_error():
                    self._append_columns(rows.decoder.create_lossless_columns(groups, self._names))
            return
        for row in rows:
            self.write(row)

    def write_batch(self, batch: pa.RecordBatch | pa.Table) -> None:
        """Add an Arrow record batch or table. Columns are matched by name."""
        self._flush_rows()
        with self._discard_on_error():
            if not isinstance(batch, pa.RecordBatch | pa.Table):
                raise FileError(f"Expected an Arrow record batch or table, not {type(batch).__name__}.")
            if len(set(batch.schema.names)) < batch.num_columns:
                raise FileError("Two columns of this batch have the same name.", value=batch.schema.names)
            self._reject_extra_names(batch.schema.names)
            for chunk in batch.to_batches() if isinstance(batch, pa.Table) else [batch]:
                step = max(1, min(_MAX_BATCH_ROWS, _MAX_BATCH_SIZE * len(chunk) // max(chunk.nbytes, 1)))
                for start in range(0, len(chunk), step):
                    self._append_columns([_get_column(chunk.slice(start, step), name) for name in self._names])

    def close(self) -> None:
        """Publish the file."""
        if self._is_closed and not self._error:
            return
        self._flush_rows()
        with self._discard_on_error():
            totals, body = self._encoder.totals, Segment.from_spool(self._spool)
            if self._sections:
                self._sections.head, self._sections.tail = self.head, self.tail
                head, tail = self._sections.encode_sections(totals)
                publish_file(self.url, self.template, head, lambda: [body], tail)
            else:
                publish_part(self.url, format_part_header(self.template, totals, body.stop), body, mirror=self._mirror)
        self.discard()

    def discard(self) -> None:
        """Close the writer without publishing. An existing file at the URL is unchanged."""
        self._is_closed, self._buffer_limit = True, 0
        self._spool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *exception_info: object) -> None:
        if exception_type is None:
            self.close()
        else:
            self.discard()

    def _accepts_names(self, names: Iterable[str]) -> bool:
        return self._ignore_extra or self._name_set.issuperset(names)

    def _get_sparse_values(self, row: Mapping[str, Any]) -> tuple[Any, ...]:
        if not ((type(row) is dict or isinstance(row, Mapping)) and self._accepts_names(row)):
            self._flush_rows()
            with self._discard_on_error():
                if not isinstance(row, Mapping):
                    raise FileError(f"A row is a dict of values by column name, not {abbreviate_value(row)}.")
                self._reject_extra_names(row)
        return tuple(map(row.get, self._names))

    def _reject_extra_names(self, names: Iterable[str]) -> None:
        for name in () if self._ignore_extra else names:
            if name not in self._name_set:
                reason = f"The body has no such column. Use {', '.join(self._names)}, or pass ignore_extra=True."
                error = FileError(reason, kind="unknown-column", column=name)
                raise error.add_location(self._name, "body", row=self._encoder.totals.row_count + 1)

    def _flush_rows(self) -> None:
        with self._discard_on_error():
            values, self._buffer = self._buffer, []
            if values:
                self._append_columns([values[index :: self._column_count] for index in range(self._column_count)])

    def _append_columns(self, columns: Sequence[Values]) -> None:
        self._spool.append(self._encoder.encode_columns(columns))

    @contextmanager
    def _discard_on_error(self) -> Iterator[None]:
        """After an error rows are missing, so the file must not be published even if the caller continues."""
        if self._is_closed:
            cause = f" after an error: {self._error}" if self._error else "."
            raise FileError(f"This writer was closed{cause}").add_location(self._name)
        try:
            yield
        except BaseException as error:
            self._error = error
            self.discard()
            if isinstance(error, FileError):
                error.add_location(self._name, "body" if error.row else None, row=error.row)
            raise


def _get_column(batch: pa.RecordBatch, name: str) -> pa.Array:
    if name not in batch.schema.names:
        return pa.nulls(len(batch))
    values = batch.column(name)
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
