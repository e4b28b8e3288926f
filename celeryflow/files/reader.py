"""Reading a file, a part or a slice, as rows or as Arrow batches."""

import inspect
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Self

import pyarrow as pa

from celeryflow.errors import InvalidInput
from celeryflow.files.decoder import Decoder, Row, RowGroup
from celeryflow.files.encoder import Encoder
from celeryflow.files.errors import FileError
from celeryflow.files.references import FileVersion, Readable, Slice, parse_reference
from celeryflow.files.template import Template, TemplateLike
from celeryflow.files.text_file import TextFile
from celeryflow.files.totals import Mismatch, Summary, Totals, create_mismatch_error

type Progress = Callable[[int], object]


def read(source: Readable, template: TemplateLike, *, check: bool = True, progress: Progress | None = None) -> Reader:
    """Open a file, a part or a slice.

    After the last row of a whole file, its declared count and sums are checked, unless `check` is false.
    `progress` is called with the size in bytes of each block that has been read.
    """
    return Reader(source, Template.load(template), check=check, progress=progress)


class Reader:
    """Iterate over it for rows, or over `batches()` for Arrow. Like a file, it can be read only once."""

    def __init__(
        self,
        source: Readable,
        template: Template,
        *,
        check: bool = True,
        progress: Progress | None = None,
        use_checksums: bool = False,
    ) -> None:
        if inspect.iscoroutinefunction(progress):
            raise InvalidInput(
                f"progress={progress!r} is async, and file operations cannot await it. Pass a plain def."
            )
        reference = parse_reference(source)
        self.template, self.totals = template, Totals(template)
        self.slice = reference if isinstance(reference, Slice) else None
        self.is_started = False
        self._check, self._progress = check, progress
        self._rows: Iterator[Row] | None = None
        self.file = file = TextFile(reference, template, use_checksums=use_checksums)
        self.url, self.name, self.protocol = file.url, file.name, file.protocol
        try:
            if not (self.slice and self.slice.state):
                file.read_sections()
            elif self.protocol.maps_columns_by_name:
                file.read_head()
            self.start, self.stop = self._get_range()
            self.decoder = Decoder(self.protocol)
        except BaseException:
            self.close()
            raise
        self.head, self.tail = (None, None) if self.slice else (file.head, file.tail)
        self.part_summary = None if self.slice else file.part_summary

    @property
    def summary(self) -> Summary:
        """The count, sums and statistics of the rows that have been read."""
        return dict(self.totals.summary)

    def __iter__(self) -> Iterator[Row]:
        if self._rows is None:
            self._rows = chain.from_iterable(self.decoder.iterate_rows(groups) for _, groups in self.decode_blocks())
        return self._rows

    def __next__(self) -> Row:
        return next(iter(self))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the rows as Arrow record batches, each from about 1 MiB of the file."""
        return (self.decoder.create_batch(groups) for _, groups in self.decode_blocks())

    def table(self) -> pa.Table:
        """Read all rows into memory, with one schema even if later decimals needed a wider type."""
        batches = list(self.batches())
        schema = self.decoder.create_schema()
        return pa.Table.from_batches([batch.cast(schema) for batch in batches], schema)

    def decode_blocks(self) -> Iterator[tuple[bytes, list[RowGroup]]]:
        """Yield each block with its typed columns. The rows before an invalid line are yielded before its error."""
        if self.is_started:
            raise FileError("This reader has been read already. Open the file again.").add_location(self.name)
        self.is_started = True
        for offset, block in self.read_blocks():
            error, is_last_line = None, False
            try:
                groups = self.decoder.decode_block(block)
            except FileError:
                valid_size, error = self.decoder.find_first_error(block)
                remaining_lines = block[valid_size:].strip().splitlines()
                is_last_line = offset + len(block) == self.stop and len(remaining_lines) == 1
                block = block[:valid_size]
                groups = self.decoder.decode_block(block)
            for group in groups:
                self.totals.add_rows(group.layout, len(group), group.columns)
            if groups:
                yield block, groups
            if error:
                if is_last_line and not self.template.tail and not self.slice:
                    error.reason += " If this last line is a trailer, declare it as the template's tail."
                raise self.locate_error(error, offset + len(block))
        if self._check and (mismatches := self.find_mismatches()):
            remedy = "Ask the sender for a correct file, or pass check=False."
            raise create_mismatch_error(mismatches, remedy).add_location(self.name)

    def read_blocks(self) -> Iterator[tuple[int, bytes]]:
        try:
            for offset, block in self.file.scanner.iterate_blocks(self.start, self.stop):
                yield offset, block
                if self._progress:
                    self._progress(len(block))
        except FileError as error:
            raise self.locate_error(error, self.start) from None

    def list_portable_lines(self, block: bytes, groups: list[RowGroup]) -> list[bytes]:
        """Return a block's rows as lines that have the same meaning in any file of this template."""
        if self.protocol.can_copy_lines(block):
            return self.protocol.list_row_lines(block)
        protocol = self.template.create_protocol()
        columns = self.decoder.create_lossless_columns(groups, self.template.row_keys)
        return protocol.list_row_lines(bytes(Encoder(protocol).encode_columns(columns)))

    def find_mismatches(self) -> list[Mismatch]:
        return self.totals.find_mismatches(self.part_summary or self.head, self.tail)

    def get_version(self) -> FileVersion:
        """Return a reference to the version of the file that has been read."""
        return FileVersion(self.url, self.file.source.version, self.file.export_state(self.start, self.stop))

    def locate_error(self, error: FileError, offset: int) -> FileError:
        return self.file.locate_error(error, "body", offset, None if self.slice else self.totals.row_count + 1)

    def close(self) -> None:
        self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def _get_range(self) -> tuple[int, int]:
        if not self.slice:
            return self.file.body_start, self.file.body_stop
        if not 0 <= self.slice.start <= self.slice.stop <= self.file.source.size:
            reason = "The file has changed since it was split. Split it again."
            raise FileError(reason, kind="changed").add_location(self.name)
        return self.slice.start, self.slice.stop
