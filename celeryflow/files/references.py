"""References to one version of a file, or to a slice of it, that can be stored as JSON."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from celeryflow.files import storage
from celeryflow.files.errors import FileError, abbreviate_value
from celeryflow.files.transcoding import Checkpoint


@dataclass(frozen=True)
class Slice:
    """Whole body lines of one version of a file, from offset `start` up to `stop`. `state` is opaque."""

    url: str
    start: int
    stop: int
    index: int = 0
    version: str = ""
    state: str = field(default="", repr=False)


@dataclass(frozen=True)
class FileVersion:
    """A whole file. Reading it raises if its metadata differs from `version`, or its content from `state`."""

    url: str
    version: str
    state: str = field(default="", repr=False)


@dataclass
class ReadState:
    """What one reader has learned about a file, for the readers of its slices."""

    checksums: dict[int, str] | None = None  # by page; None disables them
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    row_field_count: int | None = None
    keeps_separator_rows: bool | None = None

    def serialize(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @classmethod
    def deserialize(cls, text: str) -> Self:
        state = cls(**json.loads(text or "{}"))
        if state.checksums is not None:
            state.checksums = {int(index): checksum for index, checksum in state.checksums.items()}
        state.checkpoints = {int(index): Checkpoint(*values) for index, values in state.checkpoints.items()}
        return state


type Readable = storage.Url | Slice | FileVersion | Mapping[str, Any]


def parse_reference(source: Readable) -> Slice | FileVersion:
    if isinstance(source, Slice | FileVersion):
        return source
    if isinstance(source, str | os.PathLike):
        return FileVersion(os.fspath(source), "")
    try:
        return Slice(**source)
    except TypeError:
        raise FileError(f"Expected a path, a URL or a slice from split(), not {abbreviate_value(source)}.") from None
