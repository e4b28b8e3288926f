"""Concatenating parts, whole files and slices into one file."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

from celeryflow.files import storage
from celeryflow.files.assembly import Segment, publish_file
from celeryflow.files.errors import FileError
from celeryflow.files.reader import Progress, Reader, read
from celeryflow.files.references import FileVersion, Readable, Slice
from celeryflow.files.sections import SectionWriter
from celeryflow.files.spool import Spool
from celeryflow.files.template import Template, TemplateLike
from celeryflow.files.text_file import TextFile
from celeryflow.files.totals import Summary, Totals


def merge(
    parts: Iterable[Readable],
    url: storage.Url,
    template: TemplateLike,
    *,
    head: Mapping[str, Any] | None = None,
    tail: Mapping[str, Any] | None = None,
    check: bool = True,
    progress: Progress | None = None,
) -> Summary:
    """Write the rows of all inputs, in order, under one head and tail, and return the totals.

    Parts from `write_part` are copied without parsing. Whole files and slices are parsed and checked; with
    `check=False`, whole files are copied too and their declared totals are trusted. Other head and tail fields come
    from `head` and `tail`, or else from the last whole file.
    """
    template = Template.load(template)
    output = CombinedOutput(template, head, tail)
    segments: list[Segment | Slice] = []
    with closing(Spool()) as spool:
        for reader in output.open_inputs(parts, check=check, progress=progress):
            if declared_totals := reader.part_summary or (None if check else _get_declared_totals(reader)):
                reader.totals.add_summary(declared_totals)
                version = reader.get_version()
                segments.append(Slice(version.url, reader.start, reader.stop, 0, version.version, version.state))
                continue
            start = spool.size
            for block, groups in reader.decode_blocks():
                spool.append(reader.protocol.line_break.join([*reader.list_portable_lines(block, groups), b""]))
            segments.append(Segment.from_spool(spool, start))
        return output.publish(url, lambda: _open_segments(segments, template, progress))


class CombinedOutput:
    """The head, tail and totals of a file that is made from several."""

    def __init__(self, template: Template, head: Mapping[str, Any] | None, tail: Mapping[str, Any] | None) -> None:
        self._template, self._totals = template, Totals(template)
        self._head, self._tail = dict(head or {}), dict(tail or {})
        self._sections = SectionWriter(template.create_protocol(), head, tail)
        self._sections.validate_given_fields()

    def open_inputs(
        self, sources: Readable | Iterable[Readable], *, check: bool, progress: Progress | None
    ) -> Iterator[Reader]:
        """Open one input at a time. Its totals are added after the caller has read it."""
        identities = set()
        for source in [sources] if isinstance(sources, str | os.PathLike | Slice | FileVersion | Mapping) else sources:
            with read(source, self._template, check=check, progress=progress) as reader:
                identity = os.path.normpath(reader.url), reader.slice and (reader.start, reader.stop)
                if identity in identities:
                    raise FileError("This input is given twice, which would duplicate its rows.").add_location(
                        reader.name
                    )
                identities.add(identity)
                yield reader
            self._totals.add_summary(reader.summary)
            if reader.head:
                self._sections.head = self._template.select_copyable_fields(reader.head, "head") | self._head
            if reader.tail:
                self._sections.tail = self._template.select_copyable_fields(reader.tail, "tail") | self._tail

    def publish(self, url: storage.Url, open_segments: Callable[[], Iterable[Segment]]) -> Summary:
        try:
            head, tail = self._sections.encode_sections(self._totals)
        except FileError as error:
            raise error.add_location(storage.redact_url(url)) from None
        publish_file(url, self._template, head, open_segments, tail)
        return self._totals.summary


def _get_declared_totals(reader: Reader) -> dict[str, Any] | None:
    """Return a whole file's own totals, if it declares them all and its lines can be copied unchanged."""
    fields = {**(reader.head or {}), **(reader.tail or {})}
    if not reader.protocol.can_copy_lines(None) or not fields.keys() >= reader.summary.keys():
        return None
    return {key: fields[key] for key in reader.summary}


def _open_segments(segments: list[Segment | Slice], template: Template, progress: Progress | None) -> Iterator[Segment]:
    """Only one input is open at a time, however many there are."""
    for segment in segments:
        if isinstance(segment, Segment):
            yield segment
            continue
        with closing(TextFile(FileVersion(segment.url, segment.version, segment.state), template)) as file:
            yield Segment(file.source, segment.start, segment.stop)
        if progress:
            progress(segment.stop - segment.start)
