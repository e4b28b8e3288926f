"""The errors of file operations, with their location in the file."""

from typing import Self

from celeryflow.errors import CeleryFlowError

_MAX_VALUE_LENGTH = 120


class FileError(CeleryFlowError):
    """A file cannot be read or written. The location attributes are None where they are unknown."""

    def __init__(self, reason: str, *, kind: str = "invalid", column: str | None = None, value: object = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.kind = kind
        self.column = column
        self.value = value
        self.file: str | None = None
        self.section: str | None = None
        self.line: int | None = None
        self.row: int | None = None
        self.offset: int | None = None  # a byte offset in the invalid line, unless that is the line last read

    @property
    def is_content_error(self) -> bool:
        """Whether the file's bytes caused the error, rather than its store or the caller."""
        return self.section is not None

    def add_location(
        self, file: str, section: str | None = None, *, line: int | None = None, row: int | None = None
    ) -> Self:
        """Set the location unless one is set: the innermost caller knows it most precisely."""
        if self.file is None:
            self.file, self.section, self.line, self.row = file, section, line, row
        return self

    def __str__(self) -> str:
        location = [self.file] if self.file else []
        if self.line is not None:
            location.append(f"line {self.line}")
        elif self.row is not None:
            location.append(f"row {self.row}")
        elif self.section:
            location.append(self.section)
        if self.column is not None:
            location.append(f"column {self.column!r}")
        if self.value is not None:
            location.append(f"value {abbreviate_value(self.value)}")
        return f"{', '.join(location)}: {self.reason}" if location else self.reason


class TemplateError(FileError):
    """A template is invalid."""


class FileMissing(FileError, LookupError):
    """The store responded that the file does not exist."""


class StoreUnavailable(FileError):
    """The store did not respond, so the file's state is unknown. A later retry may succeed."""

    store: object = None

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self.args, {**self.__dict__, "store": None}  # a store holds credentials


def create_changed_error() -> FileError:
    return FileError("The file was replaced after it was checked or opened.", kind="changed")


def abbreviate_value(value: object) -> str:
    """Return a `repr` of bounded length for an error message."""
    if isinstance(value, int) and value.bit_length() > 1000:
        return f"<an integer of {value.bit_length()} bits>"
    text = repr(value)
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[: _MAX_VALUE_LENGTH - 3]}..."
