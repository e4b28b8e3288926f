"""Local disks and mounted network file systems."""

import os
import shutil
import stat
from contextlib import suppress

from celeryflow.files.storage.backends.base import Backend, DirectoryItem, create_file_type_error, create_temporary_path
from celeryflow.files.storage.streams import Entry, FileSource, Sink, Source


class LocalBackend(Backend):
    def stat(self, path: str) -> Entry | None:
        status = os.stat(path)
        return Entry.create(status.st_size, status.st_mtime) if stat.S_ISREG(status.st_mode) else None

    def open_source(self, path: str) -> Source:
        self.stat_regular_file(path)  # opening a pipe would block
        file = open(path, "rb")  # noqa: SIM115 - the source closes it
        status = os.fstat(file.fileno())
        entry = Entry.create(status.st_size, status.st_mtime)
        source = FileSource(file, entry.size, entry.version, is_local=True)
        source.has_coarse_version = status.st_mtime.is_integer()
        return source

    def open_sink(self, path: str) -> Sink:
        return _LocalSink(_prepare_target(path))

    def list_directory(self, path: str) -> list[DirectoryItem]:
        with os.scandir(path) as entries:
            return [DirectoryItem(entry.name, entry.is_dir()) for entry in entries]

    def remove_file(self, path: str) -> None:
        os.remove(path)

    def remove_tree(self, path: str) -> None:
        shutil.rmtree(path)

    def move(self, path: str, target_path: str) -> None:
        target_path = _prepare_target(target_path)
        _copy_permissions(target_path, path)
        os.replace(path, target_path)


class _LocalSink(Sink):
    def __init__(self, path: str) -> None:
        self._path, self._temporary_path = path, create_temporary_path(path)
        self._file = open(self._temporary_path, "xb")  # noqa: SIM115 - closed by commit or discard
        self.descriptor = self._file.fileno()
        _copy_permissions(path, self._temporary_path)

    def _write_bytes(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()

    def commit(self) -> None:
        os.fsync(self._file.fileno())  # otherwise a power failure could leave a truncated file under the new name
        self._file.close()
        os.replace(self._temporary_path, self._path)

    def discard(self) -> None:
        try:
            self._file.close()
        finally:
            os.remove(self._temporary_path)


def _prepare_target(path: str) -> str:
    """Resolve symbolic links and create the parent directory."""
    path = os.path.realpath(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise create_file_type_error()
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return path


def _copy_permissions(replaced_path: str, path: str) -> None:
    with suppress(OSError):  # usually no file is replaced
        shutil.copymode(replaced_path, path)
