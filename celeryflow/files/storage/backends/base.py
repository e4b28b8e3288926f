"""The operations that a store needs from its client library."""

import uuid
from abc import ABC, abstractmethod
from typing import NamedTuple

from celeryflow.files.errors import FileError
from celeryflow.files.storage.streams import Entry, Sink, Source
from celeryflow.files.storage.urls import split_path


class DirectoryItem(NamedTuple):
    name: str
    is_directory: bool


class Backend(ABC):
    """A missing path raises FileNotFoundError. `Store` translates that and every other exception."""

    @abstractmethod
    def stat(self, path: str) -> Entry | None:
        """Return None for anything but a regular file."""

    @abstractmethod
    def open_source(self, path: str) -> Source: ...

    @abstractmethod
    def open_sink(self, path: str) -> Sink: ...

    @abstractmethod
    def list_directory(self, path: str) -> list[DirectoryItem]: ...

    @abstractmethod
    def remove_file(self, path: str) -> None: ...

    @abstractmethod
    def remove_tree(self, path: str) -> None: ...

    @abstractmethod
    def move(self, path: str, target_path: str) -> None:
        """Replace `target_path`, and create its directory if necessary."""

    def stat_regular_file(self, path: str) -> Entry:
        if (entry := self.stat(path)) is None:
            raise create_file_type_error()
        return entry


def create_file_type_error() -> FileError:
    return FileError("The path is a directory, a pipe or a device. Name a regular file.")


def create_temporary_path(path: str) -> str:
    """Return a unique hidden name in the directory of `path`."""
    return f"{split_path(path)[0]}.celeryflow-{uuid.uuid4().hex}.tmp"
