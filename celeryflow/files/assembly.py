"""Concatenating a head, body segments and a tail into a file that is published atomically."""

import codecs
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from celeryflow.files import storage
from celeryflow.files.errors import FileError
from celeryflow.files.spool import Spool
from celeryflow.files.storage import Sink, Source
from celeryflow.files.template import Template
from celeryflow.files.transcoding import TranscodingSink, needs_transcoding


@dataclass(frozen=True)
class Segment:
    """Whole lines in an open file."""

    source: Source
    start: int
    stop: int

    @classmethod
    def from_spool(cls, spool: Spool, start: int = 0) -> Self:
        return cls(spool.get_source(), start, spool.size)


def publish_file(
    url: storage.Url, template: Template, head: bytes, open_segments: Callable[[], Iterable[Segment]], tail: bytes
) -> None:
    """`open_segments` is called again if a failover restarts the write on its other store."""
    line_break = template.create_protocol().line_break

    def write_content(destination: Sink) -> None:
        sink = TranscodingSink(destination, template) if needs_transcoding(template) else destination
        # Each line break is deferred until something follows it, since the last one may be omitted.
        sink.write(head.removesuffix(line_break))
        pending_break = line_break if head else b""
        for segment in open_segments():
            last_bytes = segment.source.read(max(segment.start, segment.stop - 2), segment.stop)
            stop = segment.stop - (len(last_bytes) - len(last_bytes.rstrip(b"\r\n")))
            if stop > segment.start:
                if (
                    not pending_break
                    and segment.source.read(segment.start, min(segment.start + 3, stop)) == codecs.BOM_UTF8
                ):
                    raise FileError("A file cannot start with U+FEFF, which readers skip. Remove it from the value.")
                sink.write(pending_break)
                sink.copy(segment.source, segment.start, stop)
                pending_break = line_break
        if tail:
            sink.write(pending_break + tail.removesuffix(line_break))
            pending_break = line_break
        if template.final_line_break:
            sink.write(pending_break)
        if sink is not destination:
            sink.commit()

    storage.publish(url, write_content)


def publish_part(url: storage.Url, header: bytes, body: Segment, *, mirror: bool) -> None:
    def write_content(sink: Sink) -> None:
        sink.write(header)
        sink.copy(body.source, body.start, body.stop)

    storage.publish(url, write_content, mirror=mirror)
