"""The clients of each kind of store, selected by URL scheme."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from celeryflow.files.errors import FileError
from celeryflow.files.storage.backends.base import Backend
from celeryflow.files.storage.backends.local import LocalBackend
from celeryflow.files.storage.urls import parse_server_url
lazy from celeryflow.files.storage.backends.ftp import FtpConnection
lazy from celeryflow.files.storage.backends.generic import create_fsspec_backend
lazy from celeryflow.files.storage.backends.server import ServerBackend
lazy from celeryflow.files.storage.backends.sftp import SftpConnection

__all__ = ["SERVER_SCHEMES", "Backend", "create_backend"]

SERVER_SCHEMES = ("ftp", "ftps", "sftp", "ssh")


def create_backend(url: str, options: Mapping[str, Any]) -> tuple[Backend, str]:
    """Return the backend for `url`, and the path within it."""
    scheme, separator, _ = url.partition("://")
    if not separator or scheme in ("file", "local"):
        return LocalBackend(), os.path.abspath(url.removeprefix(f"{scheme}://"))
    if scheme not in SERVER_SCHEMES:
        return create_fsspec_backend(url, options)
    address = parse_server_url(url)
    in_url = {"host": address.host, "port": address.port, "username": address.username, "password": address.password}
    options = {**options, **{name: value for name, value in in_url.items() if value is not None}}
    if scheme in ("ftp", "ftps"):
        return ServerBackend(FtpConnection, {"tls": scheme == "ftps", **options}), address.path
    if find_spec("paramiko") is None:
        raise FileError("SFTP needs the 'sftp' extra. In celeryflow's source directory run: pip install \".[sftp]\"")
    return ServerBackend(SftpConnection, options), address.path
