"""Checking a file's lines and control totals, in one pass or slice by slice."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from celeryflow.files import storage
from celeryflow.files.errors import FileError
from celeryflow.files.reader import Progress, Reader, read
from celeryflow.files.references import Readable
from celeryflow.files.template import Template, TemplateLike
from celeryflow.files.totals import Mismatch, Summary, create_mismatch_error


@dataclass(frozen=True)
class Validation:
    """`summary` holds the totals of the rows. `error` describes the first invalid line, or the wrong totals."""

    summary: Summary
    details: list[Mismatch] = field(default_factory=list)
    error: FileError | None = None

    @property
    def valid(self) -> bool:
        return self.error is None

    @property
    def mismatches(self) -> list[str]:
        """The keys whose declared value differs from the summary."""
        return list(dict.fromkeys(mismatch.key for mismatch in self.details))

    def raise_if_invalid(self) -> Validation:
        if self.error:
            raise self.error
        return self

    def __bool__(self) -> bool:
        return self.valid


def validate(source: Readable, template: TemplateLike, *, progress: Progress | None = None) -> Validation:
    """Parse every line, up to the first invalid one, then compare every total. A slice has no totals to compare.

    An error in the content is returned. An error in accessing the file is raised.
    """
    return _validate_source(source, Template.load(template), None, progress)


def validate_totals(url: storage.Url, template: TemplateLike, summaries: Iterable[Mapping[str, Any]]) -> Validation:
    """Compare a file's declared totals with the summaries of all its slices, reading only its head and tail."""
    return _validate_source(url, Template.load(template), summaries, None)


def validate_reader(reader: Reader) -> None:
    """Read all rows of a reader that has `check=False`, and raise what `validate` would return."""
    deque(reader.decode_blocks(), maxlen=0)
    _compare_totals(reader).raise_if_invalid()


def _validate_source(
    source: Readable, template: Template, summaries: Iterable[Mapping[str, Any]] | None, progress: Progress | None
) -> Validation:
    reader = None
    try:
        with read(source, template, check=False, progress=progress) as reader:
            if summaries is None:
                deque(reader.decode_blocks(), maxlen=0)
            for summary in summaries or ():
                reader.totals.add_summary(summary)
    except FileError as error:
        if not error.is_content_error:
            raise
        return Validation(reader.summary if reader else {}, error=error)
    return _compare_totals(reader)


def _compare_totals(reader: Reader) -> Validation:
    if not (mismatches := reader.find_mismatches()):
        return Validation(reader.summary)
    error = create_mismatch_error(mismatches, "Ask the sender for a correct file.").add_location(reader.name)
    return Validation(reader.summary, mismatches, error)
