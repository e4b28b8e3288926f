"""Object stores and every other file system that fsspec supports."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import fsspec

from celeryflow.files.storage.backends.base import Backend, DirectoryItem, create_temporary_path
from celeryflow.files.storage.streams import TRANSFER_SIZE, Entry, FileSource, Sink, Source
from celeryflow.files.storage.urls import split_path

_ATOMIC_UPLOAD_PROTOCOLS = {"s3", "gs", "abfs"}
_TIMESTAMP_KEYS = ("mtime", "LastModified", "last_modified", "created")
# OSS rejects path-style requests, and the aws-chunked encoding that optional checksums use.
_OSS_CONFIG = frozendict(request_checksum_calculation="when_required", response_checksum_validation="when_required")


def create_fsspec_backend(url: str, options: Mapping[str, Any]) -> tuple[Backend, str]:
    if url.startswith(("s3://", "s3a://")) and _is_oss_endpoint(options):
        config = options.get("config_kwargs", {})
        s3_config = {"addressing_style": "virtual", **config.get("s3", {})}
        options = {**options, "config_kwargs": {**_OSS_CONFIG, **config, "s3": s3_config}}
    # Other workers write to the same store, so a cached listing would be stale.
    file_system, path = fsspec.url_to_fs(url, **{"use_listings_cache": False, **options})
    return FsspecBackend(file_system), path


class FsspecBackend(Backend):
    def __init__(self, file_system: Any) -> None:
        self.file_system = file_system
        protocols = [file_system.protocol] if isinstance(file_system.protocol, str) else file_system.protocol
        self._has_atomic_upload = not _ATOMIC_UPLOAD_PROTOCOLS.isdisjoint(protocols)

    def stat(self, path: str) -> Entry | None:
        return _convert_info(self.file_system.info(path))

    def open_source(self, path: str) -> Source:
        entry = self.stat_regular_file(path)
        file = self.file_system.open(path, "rb", cache_type="none")
        info = getattr(file, "details", None) or self.file_system.info(path)
        entry = _convert_info(info) or entry
        source = FileSource(file, entry.size, entry.version, is_local=False)
        source.has_coarse_version = not info.get("ETag") and entry.modified.is_integer()
        return source

    def open_sink(self, path: str) -> Sink:
        if self._has_atomic_upload:
            return _UploadSink(self.file_system.open(path, "wb", autocommit=False, block_size=2 * TRANSFER_SIZE))
        self._create_parent(path)
        return _TemporaryFileSink(self, path)

    def list_directory(self, path: str) -> list[DirectoryItem]:
        return [
            DirectoryItem(split_path(info["name"].rstrip("/"))[1], info["type"] == "directory")
            for info in self.file_system.ls(path, detail=True)
            if info["name"].strip("/") != path.strip("/")
        ]

    def remove_file(self, path: str) -> None:
        self.file_system.rm_file(path)

    def remove_tree(self, path: str) -> None:
        for file_path in self.file_system.find(path.rstrip("/") + "/"):  # rm() would expand `path` as a glob
            self.file_system.rm_file(file_path)

    def move(self, path: str, target_path: str) -> None:
        if not self._has_atomic_upload:
            self._create_parent(target_path)
        if self._has_atomic_upload or type(self.file_system).mv is fsspec.AbstractFileSystem.mv:
            self.file_system.cp_file(path, target_path)  # no native rename, and mv() would expand `path` as a glob
            self.file_system.rm_file(path)
        else:
            self.file_system.mv(path, target_path)

    def _create_parent(self, path: str) -> None:
        self.file_system.makedirs(path.rpartition("/")[0] or "/", exist_ok=True)


class _TemporaryFileSink(Sink):
    def __init__(self, backend: FsspecBackend, path: str) -> None:
        self._backend, self._path, self._temporary_path = backend, path, create_temporary_path(path)
        self._file = backend.file_system.open(self._temporary_path, "wb")

    def _write_bytes(self, data: bytes) -> None:
        self._file.write(data)

    def commit(self) -> None:
        self._file.close()
        self._backend.move(self._temporary_path, self._path)

    def discard(self) -> None:
        try:
            self._file.close()
        finally:
            self._backend.remove_file(self._temporary_path)


class _UploadSink(Sink):
    def __init__(self, file: Any) -> None:
        self._file = file

    def _write_bytes(self, data: bytes) -> None:
        self._file.write(data)

    def commit(self) -> None:
        self._file.close()
        self._file.commit()

    def discard(self) -> None:
        self._file.closed = True  # otherwise its finalizer would upload the buffer
        self._file.discard()


def _is_oss_endpoint(options: Mapping[str, Any]) -> bool:
    endpoint_url = (
        options.get("endpoint_url")
        or (options.get("client_kwargs") or {}).get("endpoint_url")
        or fsspec.config.conf.get("s3", {}).get("endpoint_url")
        or os.environ.get("AWS_ENDPOINT_URL_S3")
        or os.environ.get("AWS_ENDPOINT_URL", "")
    )
    return (urlsplit(endpoint_url).hostname or "").endswith(".aliyuncs.com")


def _convert_info(info: Mapping[str, Any]) -> Entry | None:
    if info["type"] != "file":
        return None
    timestamp: Any = next((info[key] for key in _TIMESTAMP_KEYS if info.get(key)), 0)
    if not isinstance(timestamp, int | float):
        timestamp = timestamp.timestamp() if hasattr(timestamp, "timestamp") else 0
    return Entry.create(info["size"], timestamp, info.get("ETag"))
