"""Files by URL: a local path, an SFTP, FTP or fsspec URL, or `name://path` in a named store."""

import os
import re

from fsspec.utils import glob_translate

from celeryflow.files.errors import FileError
from celeryflow.files.storage.backends import SERVER_SCHEMES
from celeryflow.files.storage.failover import UNLIMITED_DEPTH, Failover, FailoverState
from celeryflow.files.storage.registry import get_named_stores, register, resolve_url
from celeryflow.files.storage.store import Store
from celeryflow.files.storage.streams import Entry, Producer, Sink, Source
from celeryflow.files.storage.urls import Url, join, join_path, make_absolute, parse_server_url, redact_url

__all__ = [
    "Entry",
    "Failover",
    "FailoverState",
    "Sink",
    "Source",
    "Store",
    "Url",
    "copy",
    "discard_folder",
    "exists",
    "get_named_stores",
    "join",
    "list_files",
    "make_absolute",
    "move",
    "open_source",
    "publish",
    "read_bytes",
    "redact_url",
    "register",
    "remove",
    "remove_folder",
    "resolve_url",
    "stat",
    "write_bytes",
]


def stat(url: Url) -> Entry | None:
    store, path = resolve_url(url)
    return store.stat(path)


def exists(url: Url) -> bool:
    """Whether the file exists. An outage raises `StoreUnavailable`."""
    return stat(url) is not None


def list_files(folder: Url, pattern: str = "*", *, partial: bool = False) -> list[str]:
    """Return the sorted URLs of the files that match a glob such as `*.txt` or `**/*.txt`, except hidden ones.

    While one store of a failover is unavailable this raises, unless `partial` accepts the other store's files alone.
    """
    store, path = resolve_url(folder)
    max_depth = UNLIMITED_DEPTH if "**" in pattern else pattern.count("/") + 1
    if isinstance(store, Failover):
        names = store.list_names(path, max_depth, partial=partial)
    else:
        names = store.list_names(path, max_depth)
    regex = re.compile(glob_translate(pattern))
    return [join_path(os.fspath(folder), name) for name in sorted(names) if regex.match(name)]


def remove(url: Url) -> None:
    """Remove a file, if it exists."""
    store, path = resolve_url(url)
    store.remove(path)


def remove_folder(folder: Url, *, partial: bool = False) -> None:
    """Remove a directory recursively, if it exists.

    While one store of a failover is unavailable this clears the other and then raises, unless `partial` is true.
    """
    store, path = _resolve_subdirectory(folder)
    if isinstance(store, Failover):
        store.remove_tree(path, partial=partial)
    else:
        store.remove_tree(path)


def discard_folder(folder: Url) -> None:
    """Remove a directory whose name is never reused. An unavailable store of a failover is cleared later."""
    store, path = _resolve_subdirectory(folder)
    if isinstance(store, Failover):
        store.discard_tree(path)
    else:
        store.remove_tree(path)


def move(url: Url, to: Url) -> None:
    """Rename a file within one disk or store. Readers of `to` never see a partial file."""
    (store, path), (target_store, target_path) = resolve_url(url), _resolve_target(to)
    if store is not target_store or _get_origin(path) != _get_origin(target_path):
        raise FileError("A file can be moved only within its store. Use copy().").add_location(redact_url(url))
    if path != target_path:
        store.move(path, target_path)


def open_source(url: Url) -> Source:
    store, path = resolve_url(url)
    return store.open_source(path)


def publish(url: Url, produce: Producer, *, mirror: bool = False) -> None:
    """Write a file atomically. `produce(sink)` writes the content, and is called again if a failover switches.

    With `mirror`, a failover that is not pinned writes it to both of its stores.
    """
    store, path = _resolve_target(url)
    if isinstance(store, Failover):
        store.publish(path, produce, mirror=mirror)
    else:
        store.publish(path, produce)


def read_bytes(url: Url) -> bytes:
    with open_source(url) as source:
        return source.read(0, source.size)


def write_bytes(url: Url, content: bytes) -> None:
    publish(url, lambda sink: sink.write(content))


def copy(url: Url, to: Url) -> None:
    with open_source(url) as source:
        publish(to, lambda sink: sink.copy(source, 0, source.size))


def _get_origin(url: str) -> tuple[str, str]:
    """Return the scheme and, if it has servers rather than buckets, the host."""
    scheme, _, remainder = redact_url(url).rpartition("://")
    return scheme, remainder.partition("/")[0] if scheme in SERVER_SCHEMES else ""


def _resolve_target(url: Url) -> tuple[Store | Failover, str]:
    if os.fspath(url).endswith("/"):
        raise FileError("The URL names a directory. Append a file name.").add_location(redact_url(url))
    return resolve_url(url)


def _resolve_subdirectory(directory: Url) -> tuple[Store | Failover, str]:
    store, path = resolve_url(directory)
    if not path.strip("/") or (_get_origin(path)[1] and parse_server_url(path).path == "/"):
        raise FileError("The URL is the root of a store. Name a directory in it.").add_location(redact_url(directory))
    return store, path
