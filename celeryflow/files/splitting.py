"""Splitting a file's body into slices that workers read independently."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise

from celeryflow.files import storage
from celeryflow.files.errors import FileError
from celeryflow.files.reader import Progress, Reader
from celeryflow.files.references import Slice
from celeryflow.files.template import Template, TemplateLike


def split(
    url: storage.Url,
    template: TemplateLike,
    *,
    size: int = 1 << 24,
    check: bool = True,
    progress: Progress | None = None,
) -> list[Slice]:
    """Return slices of about `size` bytes, in order. Each extends to the end of a line, and an empty body gives one.

    The whole file is validated first, and the slices identify its content. With `check=False` only a few bytes around
    each boundary are read, unless the store's metadata cannot identify a version.
    """
    validate_slice_size(size)
    if not (use_checksums := check):
        with storage.open_source(url) as source:
            use_checksums = source.has_coarse_version
    with Reader(url, Template.load(template), progress=progress, use_checksums=use_checksums) as reader:
        if use_checksums:
            deque(reader.decode_blocks() if check else reader.read_blocks(), maxlen=0)
        return create_slices(reader, size)


def validate_slice_size(size: int) -> None:
    if not isinstance(size, int) or size < 1:
        raise FileError(f"size={size!r} must be a number of bytes, at least 1.")


def create_slices(reader: Reader, size: int) -> list[Slice]:
    find_boundaries = _scan_for_boundaries if reader.protocol.allows_line_breaks_in_values else _seek_boundaries
    offsets = [reader.start, *(offset for offset in find_boundaries(reader, size) if offset < reader.stop), reader.stop]
    return [
        Slice(reader.url, start, stop, index, reader.file.source.version, reader.file.export_state(start, stop))
        for index, (start, stop) in enumerate(pairwise(offsets))
    ]


def _seek_boundaries(reader: Reader, size: int) -> Iterator[int]:
    boundary = reader.start
    while boundary + size < reader.stop:
        try:
            offset, line_remainder = next(reader.file.scanner.iterate_lines(boundary + size, reader.stop))
        except FileError as error:
            raise reader.locate_error(error, boundary) from None
        yield (boundary := offset + len(line_remainder))


def _scan_for_boundaries(reader: Reader, size: int) -> Iterator[int]:
    boundary = reader.start
    for offset, block in reader.read_blocks():
        if offset + len(block) > boundary + size:
            for line in reader.protocol.split_lines(block):
                offset += len(line)
                if offset > boundary + size:
                    yield (boundary := offset)
